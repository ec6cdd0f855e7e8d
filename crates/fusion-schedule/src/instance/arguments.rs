//! Matches a launch's arguments with its kernel's parameters.

use fusion_core::Spaces;
use fusion_llvm::{Function, Ir, Layout, Place, Type, TypeKind};
use fusion_plan::args::{self, Bound, Parameter};
use fusion_plan::{Arg, ElementType, Plan, ScalarId};

use super::Binding;
use super::formulas::{Computed, Splitter};

/// The most numbers and pointers in one by-value argument.
const MOST_FIELDS: usize = 1 << 16;

/// An argument without the names of its buffers and scalars, which are [`Binding`]s in order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Given<'ctx> {
    /// A pointer this many bytes into a buffer.
    Buffer(u64),
    Null,
    Local,
    /// A number or an aggregate: its fixed bytes, and what goes over them.
    Value {
        ty: Type<'ctx>,
        bytes: Vec<u8>,
        holes: Vec<Hole<'ctx>>,
    },
}

/// A field of a value that is not fixed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Hole<'ctx> {
    pub at: u64,
    pub ty: Type<'ctx>,
    pub filling: Filling,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Filling {
    /// A pointer this many bytes into a buffer.
    Buffer(u64),
    /// A scalar of this type. Until all its uses are known, that is the type this use would like.
    Scalar(ElementType),
    /// A number that depends on the round.
    Number(Computed),
    /// A pointer that many elements into a buffer, each of this size.
    View(Computed, u64),
}

impl Filling {
    pub(super) fn has_binding(self) -> bool {
        !matches!(self, Self::Number(_))
    }
}

/// The type of a parameter that is passed in memory.
pub(super) fn in_memory(kernel: Function, index: usize) -> Option<Type> {
    ["byval", "byref"]
        .into_iter()
        .find_map(|name| kernel.attributes(Place::Param(index)).get(name)?.as_type())
}

/// The type of each parameter, or of what it points to if it is passed in memory.
fn parameter_types(kernel: Function) -> Vec<Type> {
    let params = kernel.params().into_iter().enumerate();
    let types = params.map(|(index, param)| in_memory(kernel, index).unwrap_or(param.ty()));
    types.collect()
}

/// What a kernel takes, as the scheduler matches a launch's arguments with it.
pub fn parameters(kernel: Function, layout: Layout, spaces: Spaces) -> Vec<Parameter> {
    let parameter = |(index, ty): (usize, Type)| {
        let fields = fields_of(ty, layout);
        let is_pointer = ty.address_space().is_some() && in_memory(kernel, index).is_none();
        if is_pointer || (fields[..] == [(0, ty)] && ty.address_space().is_none()) {
            return describe(ty, layout, spaces);
        }
        let field = |(at, ty): (u64, Type)| match ty.int_bits() {
            // Front ends keep the pointers in aggregates as integers too.
            Some(64) => (at, Parameter::Word),
            _ => (at, describe(ty, layout, spaces)),
        };
        Parameter::Aggregate {
            bytes: layout.size(ty),
            fields: fields.into_iter().map(field).collect(),
        }
    };
    let types = parameter_types(kernel).into_iter();
    types.enumerate().map(parameter).collect()
}

fn fields_of<'ctx>(ty: Type<'ctx>, layout: Layout) -> Vec<(u64, Type<'ctx>)> {
    let mut fields = Vec::new();
    list_fields(ty, 0, layout, &mut fields);
    fields
}

pub(super) fn bind<'ctx>(
    plan: &Plan,
    kernel: Function<'ctx>,
    splitter: &mut Splitter,
    layout: Layout,
    spaces: Spaces,
) -> Result<(Vec<Given<'ctx>>, Vec<Binding>), String> {
    let types = parameter_types(kernel);
    let mut fields: Vec<_> = types.iter().map(|&ty| fields_of(ty, layout)).collect();
    let parameters = parameters(kernel, layout, spaces);
    let (launch, counts) = (splitter.launch, splitter.all_counts);
    let (launch_args, stand_ins) = (&launch.args, launch.args_with(&[]));
    let bound = args::bind(plan, &stand_ins, &parameters).map_err(|error| error.to_string())?;
    args::check_rounds(plan, launch, counts, &parameters).map_err(|error| error.to_string())?;

    for ((arg, parameter), fields) in stand_ins.iter().zip(&parameters).zip(&mut fields) {
        if let Ok(Some(own)) = args::untyped_fields(plan, arg, parameter) {
            let ty = |field| match field {
                Parameter::Number(ty) => ir_type(kernel.ir(), ty),
                _ => kernel.ir().int(64),
            };
            *fields = own
                .fields
                .into_iter()
                .map(|(at, it)| (at, ty(it)))
                .collect();
        }
    }

    let (mut given, mut bindings) = (Vec::new(), Vec::new());
    for (index, bound) in bound.into_iter().enumerate() {
        let bound = match bound {
            // A view that moves is a value with one hole.
            Bound::Buffer(_) if launch.formula_of(leaves(&launch_args[index])[0]).is_some() => {
                Bound::Bytes {
                    bytes: vec![0; layout.size(types[index]) as usize],
                    pointers: Vec::new(),
                }
            }
            bound => bound,
        };
        given.push(match bound {
            Bound::Buffer(address) => {
                bindings.push(Binding::Buffer(address.buffer));
                Given::Buffer(address.offset)
            }
            Bound::Null => Given::Null,
            Bound::Local(bytes) => {
                // Enough for the widest vector that fits.
                bindings.push(Binding::Local {
                    bytes,
                    alignment: bytes.next_power_of_two().clamp(16, 128) as u32,
                });
                Given::Local
            }
            Bound::Bytes { mut bytes, .. } => {
                let mut holes = Vec::new();
                for (arg, &(at, ty)) in leaves(&launch_args[index]).into_iter().zip(&fields[index])
                {
                    let (binding, filling) = match (arg, launch.formula_of(arg)) {
                        (&Arg::Buffer { buffer, .. }, Some(formula)) => {
                            let size = plan.buffers[buffer.0].ty.size();
                            let filling = Filling::View(splitter.add(formula, None)?, size);
                            (Some(Binding::Buffer(buffer)), filling)
                        }
                        (_, Some(formula)) => (
                            None,
                            Filling::Number(splitter.add(formula, float_type(ty))?),
                        ),
                        (&Arg::Buffer { buffer, offset }, None) => (
                            Some(Binding::Buffer(buffer)),
                            Filling::Buffer(offset * plan.buffers[buffer.0].ty.size()),
                        ),
                        (&Arg::Scalar(scalar), None) => (
                            Some(Binding::Scalar(scalar)),
                            Filling::Scalar(wanted_type(
                                plan,
                                scalar,
                                ty,
                                layout,
                                is_unsigned(kernel, index),
                            )),
                        ),
                        _ => continue,
                    };
                    bytes[at as usize..][..layout.store_size(ty) as usize].fill(0);
                    bindings.extend(binding);
                    holes.push(Hole { at, ty, filling });
                }
                Given::Value {
                    ty: types[index],
                    bytes,
                    holes,
                }
            }
        });
    }
    Ok((given, bindings))
}

fn leaves(arg: &Arg) -> Vec<&Arg> {
    match arg {
        Arg::Fields(fields) => fields.iter().flat_map(leaves).collect(),
        _ => vec![arg],
    }
}

/// Lists the numbers and pointers in a type, with their offsets.
fn list_fields<'ctx>(ty: Type<'ctx>, at: u64, layout: Layout, fields: &mut Vec<(u64, Type<'ctx>)>) {
    let mut repeat = |element, count: u64| {
        for index in 0..count.min(MOST_FIELDS as u64) {
            if fields.len() <= MOST_FIELDS {
                list_fields(element, at + index * layout.size(element), layout, fields);
            }
        }
    };
    match ty.kind() {
        TypeKind::Array(element, count) => repeat(element, count),
        TypeKind::Vector(element, count) => repeat(element, count.into()),
        TypeKind::Struct(members) => members.into_iter().enumerate().for_each(|(index, member)| {
            list_fields(member, at + layout.field_offset(ty, index), layout, fields)
        }),
        _ => fields.push((at, ty)),
    }
}

/// The IR's type for a plan's.
pub(crate) fn ir_type(ir: Ir, ty: ElementType) -> Type {
    match ty {
        ElementType::F16 => ir.half(),
        ElementType::Bf16 => ir.bfloat(),
        ElementType::F32 => ir.float(),
        ElementType::F64 => ir.double(),
        _ => ir.int(ty.size() as u32 * 8),
    }
}

fn float_type(ty: Type) -> Option<ElementType> {
    match ty.kind() {
        TypeKind::Half => Some(ElementType::F16),
        TypeKind::BFloat => Some(ElementType::Bf16),
        TypeKind::Float => Some(ElementType::F32),
        TypeKind::Double => Some(ElementType::F64),
        _ => None,
    }
}

fn describe(ty: Type, layout: Layout, spaces: Spaces) -> Parameter {
    match ty.kind() {
        _ if let Some(float) = float_type(ty) => Parameter::Number(float),
        TypeKind::Int(1 | 8 | 16 | 32 | 64) => Parameter::Integer(layout.size(ty)),
        TypeKind::Int(_) => Parameter::Opaque(Some(layout.size(ty))),
        TypeKind::Pointer(space) if space == spaces.local => Parameter::Local,
        TypeKind::Pointer(_) => Parameter::Pointer,
        _ => Parameter::Handle,
    }
}

/// Whether OpenCL's notes on a parameter say that it is unsigned. The IR's types do not.
fn is_unsigned(kernel: Function, index: usize) -> bool {
    let names = kernel
        .value()
        .metadata("kernel_arg_base_type")
        .and_then(|node| node.items());
    names
        .and_then(|names| names.get(index)?.as_string())
        .is_some_and(|name| name.starts_with('u'))
}

fn wanted_type(
    plan: &Plan,
    scalar: ScalarId,
    ty: Type,
    layout: Layout,
    unsigned: bool,
) -> ElementType {
    let value = plan.scalars[scalar.0].value;
    let integer = |signed| {
        ElementType::ALL.into_iter().find(|each| {
            !each.is_float() && each.size() == layout.size(ty) && each.is_signed() == signed
        })
    };
    let fits = |ty: &ElementType| value.number.to_bits(*ty).is_some();
    value
        .ty
        .or(float_type(ty))
        .or(integer(!unsigned).filter(fits))
        .or(integer(unsigned))
        .unwrap_or(ElementType::I64)
}

/// A type for a scalar that holds only numbers that both uses can take.
pub(super) fn common_type(left: ElementType, right: ElementType) -> ElementType {
    let (narrow, wide) = if left.size() <= right.size() {
        (left, right)
    } else {
        (right, left)
    };
    match (narrow.is_float(), wide.is_float()) {
        _ if left == right => left,
        (false, _) => narrow,
        (true, true) => ElementType::F64,
        (true, false) => wide,
    }
}
