//! `sycl-cp`: parameters with a known value become that value.

use fusion_core::Error;
use fusion_llvm::{
    Builder, Function, Layout, Linkage, Module, Opcode, Place, Type, TypeKind, Value,
};

use crate::signature::{self, Fate};
use crate::stub::CONSTANTS;
use crate::{Warnings, info, module_info, set_module_info};

/// Replaces each parameter that has bytes in `!sycl.kernel.constants` by the value that they are
/// in the module's data layout. One that cannot be replaced stays, with a warning.
pub fn propagate_constants(module: &Module) -> Result<Warnings, Error> {
    let (mut infos, mut warnings) = (module_info(module)?, Warnings::new());
    for kernel in module.definitions() {
        let Some(entries) = signature::list(kernel, CONSTANTS) else {
            if kernel.value().metadata(CONSTANTS).is_some() {
                let name = kernel.name();
                warnings.push(format!(
                    "!{CONSTANTS} of `{name}` must have one entry for each parameter"
                ));
            }
            continue;
        };
        let mut fates = Fate::unchanged(kernel);
        let builder = module.build_at_start(kernel.entry());
        for (index, entry) in entries.into_iter().enumerate() {
            let Some(bytes) = entry.as_bytes().filter(|bytes| !bytes.is_empty()) else {
                continue;
            };
            match replace(&builder, kernel, index, &bytes) {
                Ok(()) => fates[index].ty = None,
                Err(reason) => {
                    warnings.push(format!(
                        "Failed to propagate argument {index} of function {}: {reason}",
                        kernel.name()
                    ));
                    signature::set_entry(kernel, CONSTANTS, index, module.ir().metadata_string(""));
                }
            }
        }
        if fates.iter().any(|fate| fate.ty.is_none()) {
            warnings.extend(info::missing(&infos, &kernel.name()));
            kernel.value().set_metadata(CONSTANTS, None);
            signature::rebuild(module, kernel, &fates, &mut infos);
        }
    }
    set_module_info(module, &infos);
    Ok(warnings)
}

fn replace<'ctx>(
    builder: &Builder<'_, 'ctx>,
    kernel: Function<'ctx>,
    index: usize,
    bytes: &[u8],
) -> Result<(), String> {
    signature::check_changeable(kernel)?;
    let (param, attributes) = (
        kernel.params()[index],
        kernel.attributes(Place::Param(index)),
    );
    let [by_value, by_reference] =
        ["byval", "byref"].map(|name| attributes.get(name).and_then(|it| it.as_type()));
    let ty = by_value.or(by_reference).unwrap_or(param.ty());
    let layout = builder.module().layout();
    let size = layout.size(ty);
    if !(layout.store_size(ty)..=size).contains(&(bytes.len() as u64)) {
        return Err(format!("`{ty}` has {size} bytes, not {}", bytes.len()));
    }
    let mut bytes = bytes.to_vec();
    bytes.resize(size as usize, 0);
    let constant = decode(builder, ty, &bytes)
        .ok_or_else(|| format!("A constant cannot be of type `{ty}`"))?;

    let stated = attributes.get("align").and_then(|it| it.as_number());
    let alignment = (stated.unwrap_or(1) as u32).max(layout.alignment(ty));
    param.replace_uses_with(match param.ty().address_space() {
        Some(space) if by_value.is_some() => {
            builder.to_space(on_stack(builder, constant, &bytes, alignment), space)
        }
        // Memory that is passed by reference is constant, and no stack is in that address space.
        Some(space) => in_variable(builder.module(), &bytes, space, alignment),
        None => constant,
    });
    Ok(())
}

/// The members of an array or struct, each with its offset.
fn members<'ctx>(layout: Layout, ty: Type<'ctx>) -> Option<Vec<(usize, Type<'ctx>)>> {
    Some(match ty.kind() {
        TypeKind::Struct(fields) => (fields.into_iter().enumerate())
            .map(|(index, field)| (layout.field_offset(ty, index) as usize, field))
            .collect(),
        // The length of an array of nothing is bounded by no input.
        TypeKind::Array(..) if layout.size(ty) == 0 => Vec::new(),
        TypeKind::Array(element, length) => (0..length)
            .map(|index| ((index * layout.size(element)) as usize, element))
            .collect(),
        _ => return None,
    })
}

/// The constant at the start of `bytes`, which are little-endian as on every target.
fn decode<'ctx>(builder: &Builder<'_, 'ctx>, ty: Type<'ctx>, bytes: &[u8]) -> Option<Value<'ctx>> {
    let (ir, layout) = (builder.ir(), builder.module().layout());
    let bytes = &bytes[..layout.store_size(ty) as usize];
    let parts = match ty.kind() {
        TypeKind::Int(..=64) | TypeKind::Half | TypeKind::BFloat => None,
        TypeKind::Float | TypeKind::Double => None,
        TypeKind::Int(_) => {
            let all = byte_constants(ty, bytes);
            let all = ir.int(8).vector(bytes.len() as u32).aggregate(&all);
            let whole = builder.cast(Opcode::BitCast, all, ir.int(bytes.len() as u32 * 8));
            return Some(builder.resize(whole, ty));
        }
        TypeKind::Vector(lane, lanes) if lane.is_float() || lane.int_bits()? % 8 == 0 => {
            let step = layout.store_size(lane) as usize;
            Some((0..lanes as usize).map(|it| (it * step, lane)).collect())
        }
        TypeKind::Array(..) if bytes.is_empty() => return Some(ty.zero()),
        _ => Some(members(layout, ty)?),
    };
    let Some(parts) = parts else {
        let bits = (bytes.iter()).rfold(0, |high, &low| high << 8 | u64::from(low));
        let unused = 64 - ty.int_bits().unwrap_or(64);
        return Some(ty.constant_from_bits(bits << unused >> unused));
    };
    let parts = (parts.into_iter()).map(|(offset, part)| decode(builder, part, &bytes[offset..]));
    Some(ty.aggregate(&parts.collect::<Option<Vec<_>>>()?))
}

fn byte_constants<'ctx>(any: Type<'ctx>, bytes: &[u8]) -> Vec<Value<'ctx>> {
    let byte = any.ir().int(8);
    bytes.iter().map(|&it| byte.constant(it.into())).collect()
}

/// A private copy of a constant, stored member by member so that later passes can fold it.
fn on_stack<'ctx>(
    builder: &Builder<'_, 'ctx>,
    constant: Value<'ctx>,
    bytes: &[u8],
    alignment: u32,
) -> Value<'ctx> {
    let (ir, layout, whole) = (builder.ir(), builder.module().layout(), constant.ty());
    let alignment = alignment.max(8);
    let slot = builder.alloca(whole, alignment);
    let mut padding: Vec<_> = byte_constants(whole, bytes).into_iter().map(Some).collect();
    let mut work = vec![(0, constant, vec![ir.i32(0)])];
    while let Some((start, value, path)) = work.pop() {
        let Some(members) = members(layout, value.ty()) else {
            let pointer = builder.element_pointer(whole, slot, &path, true);
            let known = 1 << (start | alignment as usize).trailing_zeros();
            builder.store(value, pointer, layout.alignment(value.ty()).min(known));
            padding[start..][..layout.store_size(value.ty()) as usize].fill(None);
            continue;
        };
        for (index, (offset, _)) in members.into_iter().enumerate().rev() {
            let member = value.element(index as u32).expect("a constant aggregate");
            let path = [&path[..], &[ir.i32(index as u32)]].concat();
            work.push((start + offset, member, path));
        }
    }
    // The type of a union is that of one member, in whose padding another may have data.
    for (offset, byte) in padding.into_iter().enumerate() {
        if let Some(byte) = byte {
            builder.store(byte, builder.byte_offset(slot, ir.i64(offset as u64)), 1);
        }
    }
    slot
}

fn in_variable<'ctx>(
    module: &Module<'ctx>,
    bytes: &[u8],
    space: u32,
    alignment: u32,
) -> Value<'ctx> {
    let ty = module.ir().int(8).array(bytes.len() as u64);
    let variable = module.add_global("argument", ty, space);
    variable.set_linkage(Linkage::Internal);
    variable.set_constant(true);
    variable.set_initializer(ty.aggregate(&byte_constants(ty, bytes)));
    variable.value().set_alignment(alignment);
    variable.value()
}
