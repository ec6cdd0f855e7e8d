//! What a kernel takes and requires, as its own target lays it out.

use std::ops::Range;

use fusion_llvm::{Function, Layout, Module, Place, Type, TypeKind};
use fusion_plan::ElementType;
use fusion_runtime::args::Parameter;

use crate::Dialect;

const MOST_PARAMETER_BYTES: u64 = 1 << 20;

pub(crate) struct Kernel {
    pub parameters: Vec<Parameter>,
    /// One for each parameter.
    pub slots: Vec<Slot>,
    pub required_group: Option<[u64; 3]>,
    /// For launches that state no size.
    pub subgroup: u32,
}

pub(crate) struct Slot {
    /// A parameter's place among the bytes of all arguments.
    pub bytes: Range<usize>,
    /// Whether the kernel takes the address of those bytes.
    pub in_memory: bool,
}

impl Kernel {
    pub(super) fn read<'ctx>(
        module: &Module<'ctx>,
        dialect: &Dialect,
        function: Function<'ctx>,
    ) -> Result<Self, String> {
        if let Some(problem) = function.passed_limit() {
            return Err(problem);
        }
        let (layout, mut parameters, mut slots, mut end) =
            (module.layout(), Vec::new(), Vec::new(), 0u64);
        for (index, parameter) in function.params().into_iter().enumerate() {
            let attributes = function.attributes(Place::Param(index));
            let pointee = attributes
                .get("byval")
                .or(attributes.get("byref"))
                .and_then(|attribute| attribute.as_type());
            let ty = pointee.unwrap_or(parameter.ty());
            let stated = pointee
                .and(attributes.get("align"))
                .and_then(|attribute| attribute.as_number());
            let start = end.next_multiple_of(stated.unwrap_or(1).max(layout.alignment(ty).into()));
            end = start.saturating_add(layout.size(ty));
            if end > MOST_PARAMETER_BYTES {
                return Err(format!(
                    "the parameters pass the host device's limit of {MOST_PARAMETER_BYTES} bytes"
                ));
            }
            parameters.push(describe(layout, dialect, ty));
            slots.push(Slot {
                bytes: start as usize..end as usize,
                in_memory: pointee.is_some(),
            });
        }
        let numbers = |key| {
            function
                .value()
                .metadata(key)?
                .items()?
                .into_iter()
                .map(|item| item.as_unsigned())
                .collect::<Option<Vec<_>>>()
        };
        let subgroup = numbers("intel_reqd_sub_group_size")
            .and_then(|sizes| u32::try_from(*sizes.first()?).ok());
        Ok(Self {
            parameters,
            slots,
            required_group: numbers("reqd_work_group_size")
                .map(|sizes| [0, 1, 2].map(|d| sizes.get(d).copied().unwrap_or(1))),
            subgroup: subgroup.unwrap_or_else(|| (dialect.subgroup)(function)),
        })
    }
}

/// The members of an aggregate or vector, with their offsets.
pub(super) fn members<'ctx>(
    layout: Layout<'ctx>,
    ty: Type<'ctx>,
) -> Option<Vec<(u64, Type<'ctx>)>> {
    let repeat = |element, count: u64| {
        let size = layout.size(element);
        (0..if size == 0 { 0 } else { count })
            .map(|index| (index * size, element))
            .collect()
    };
    match ty.kind() {
        TypeKind::Struct(fields) => Some(
            fields
                .into_iter()
                .enumerate()
                .map(|(index, field)| (layout.field_offset(ty, index), field))
                .collect(),
        ),
        TypeKind::Array(element, count) => Some(repeat(element, count)),
        TypeKind::Vector(lane, count) => Some(repeat(lane, count.into())),
        _ => None,
    }
}

fn describe<'ctx>(layout: Layout<'ctx>, dialect: &Dialect, ty: Type<'ctx>) -> Parameter {
    if let Some(members) = members(layout, ty) {
        let fields = members.into_iter().flat_map(|(start, member)| {
            match describe(layout, dialect, member) {
                Parameter::Aggregate { fields, .. } => fields
                    .into_iter()
                    .map(|(offset, field)| (start + offset, field))
                    .collect(),
                // Front ends keep some pointers of an aggregate as integers.
                Parameter::Integer(8) => vec![(start, Parameter::Word)],
                field => vec![(start, field)],
            }
        });
        return Parameter::Aggregate {
            bytes: layout.size(ty),
            fields: fields.collect(),
        };
    }
    match ty.kind() {
        TypeKind::Int(_) => Parameter::Integer(layout.size(ty)),
        TypeKind::Half => Parameter::Number(ElementType::F16),
        TypeKind::BFloat => Parameter::Number(ElementType::Bf16),
        TypeKind::Float => Parameter::Number(ElementType::F32),
        TypeKind::Double => Parameter::Number(ElementType::F64),
        TypeKind::Pointer(space) if space == dialect.local_space => Parameter::Local,
        TypeKind::Pointer(_) if layout.size(ty) == 8 => Parameter::Pointer,
        _ => Parameter::Handle,
    }
}
