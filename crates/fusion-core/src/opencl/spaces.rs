//! `to_global`, `to_local` and `to_private`, which ask where a generic pointer points.

use fusion_llvm::{Builder, Module, Value};

use super::{declared_symbol, split_mangled};
use crate::Spaces;
use crate::backend::undefined;

/// The address space that a call of one of them asks about, in OpenCL C's spelling or in SYCL's.
#[doc(hidden)]
pub fn asked_space(call: Value, spaces: Spaces) -> Option<u32> {
    let symbol = declared_symbol(call)?;
    let name = split_mangled(&symbol).map_or(&*symbol, |(name, _)| name);
    let space = (name.strip_prefix("__to_"))
        .or_else(|| name.strip_prefix("__spirv_GenericCastToPtrExplicit_To"))?;
    match &*space.to_ascii_lowercase() {
        "global" => Some(spaces.global),
        "local" => Some(spaces.local),
        "private" => Some(spaces.private),
        _ => None,
    }
}

/// Rewrites the calls with `cast`, which gives a generic pointer in the address space with that
/// number if it points there, and otherwise null.
pub fn lower_space_casts<'ctx>(
    module: &Module<'ctx>,
    spaces: Spaces,
    cast: impl Fn(&Builder<'_, 'ctx>, Value<'ctx>, u32) -> Value<'ctx>,
) {
    for function in undefined(module) {
        let space = match &*function.name() {
            "__to_global" => spaces.global,
            "__to_local" => spaces.local,
            "__to_private" => spaces.private,
            _ => continue,
        };
        for call in function.calls() {
            if let [pointer] = call.arguments()[..]
                && pointer.ty().address_space() == Some(spaces.generic)
                && let Some(result) = call.ty().address_space()
            {
                let builder = &module.build_before(call);
                call.replace_and_erase(builder.to_space(cast(builder, pointer, space), result));
            }
        }
    }
}
