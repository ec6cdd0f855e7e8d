//! What a kernel takes and requires, as its own target lays it out.

use std::ops::Range;

use fusion_llvm::{Function, Layout, Module, Place, Type, TypeKind};
use fusion_plan::ElementType;

use crate::Dialect;

const MOST_PARAMETER_BYTES: u64 = 1 << 20;

pub(crate) struct Kernel {
    pub parameters: Vec<Parameter>,
    pub required_group: Option<[u64; 3]>,
    /// For launches that state no size.
    pub subgroup: u32,
}

pub(crate) struct Parameter {
    /// Its type, for messages.
    pub ty: String,
    /// Its place among the bytes of all arguments.
    pub bytes: Range<usize>,
    /// Whether the kernel takes the address of those bytes.
    pub in_memory: bool,
    pub leaves: Vec<Leaf>,
}

/// A number or pointer in a parameter.
pub(crate) struct Leaf {
    pub bytes: Range<usize>,
    pub kind: LeafKind,
    /// Front ends spell out some padding as an array of bytes, which a plan need not fill.
    pub may_be_padding: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LeafKind {
    Number(ElementType),
    Pointer,
    LocalPointer,
    GenericPointer,
}

impl Kernel {
    pub(super) fn read<'ctx>(
        module: &Module<'ctx>,
        dialect: &Dialect,
        function: Function<'ctx>,
    ) -> Result<Self, String> {
        let (layout, mut parameters, mut end) = (module.layout(), Vec::new(), 0u64);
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
            let mut leaves = Vec::new();
            collect(layout, dialect, ty, start, &mut leaves).map_err(|ty| {
                format!(
                    "parameter {} has the type `{ty}`, which the host device cannot pass",
                    index + 1
                )
            })?;
            parameters.push(Parameter {
                ty: ty.to_string(),
                bytes: start as usize..end as usize,
                in_memory: pointee.is_some(),
                leaves,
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

/// Adds the leaves of `ty`, or gives a type that a plan cannot fill.
fn collect<'ctx>(
    layout: Layout<'ctx>,
    dialect: &Dialect,
    ty: Type<'ctx>,
    start: u64,
    leaves: &mut Vec<Leaf>,
) -> Result<(), Type<'ctx>> {
    if let Some(members) = members(layout, ty) {
        let first = leaves.len();
        members.into_iter().try_for_each(|(offset, member)| {
            collect(layout, dialect, member, start + offset, leaves)
        })?;
        if matches!(ty.kind(), TypeKind::Array(element, _) if element.int_bits() == Some(8)) {
            leaves[first..]
                .iter_mut()
                .for_each(|leaf| leaf.may_be_padding = true);
        }
        return Ok(());
    }
    let kind = match ty.kind() {
        TypeKind::Int(1 | 8) => LeafKind::Number(ElementType::I8),
        TypeKind::Int(16) => LeafKind::Number(ElementType::I16),
        TypeKind::Int(32) => LeafKind::Number(ElementType::I32),
        TypeKind::Int(64) => LeafKind::Number(ElementType::I64),
        TypeKind::Half => LeafKind::Number(ElementType::F16),
        TypeKind::BFloat => LeafKind::Number(ElementType::Bf16),
        TypeKind::Float => LeafKind::Number(ElementType::F32),
        TypeKind::Double => LeafKind::Number(ElementType::F64),
        TypeKind::Pointer(space) if space == dialect.local_space => LeafKind::LocalPointer,
        TypeKind::Pointer(1) => LeafKind::Pointer,
        TypeKind::Pointer(_) => LeafKind::GenericPointer,
        _ => return Err(ty),
    };
    leaves.push(Leaf {
        bytes: start as usize..(start + layout.store_size(ty)) as usize,
        kind,
        may_be_padding: false,
    });
    Ok(())
}
