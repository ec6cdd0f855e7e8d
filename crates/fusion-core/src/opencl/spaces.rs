//! `to_global`, `to_local` and `to_private`, which ask where a generic pointer points.

use fusion_llvm::{Builder, Module, Value};

use crate::Spaces;
use crate::backend::undefined;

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
