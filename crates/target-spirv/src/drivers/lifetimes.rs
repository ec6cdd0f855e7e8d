//! Private arrays that lose their initial values.
//!
//! The driver runs a group's items in a loop. Unless an array's life starts inside that loop, a
//! fill such as that of `int a[8] = {x}` moves out of it, and the vectorized items then get copies
//! of the array that nobody has filled.

use fusion_llvm::{Function, Module, Opcode};

/// Says that each private variable lives from the start of the function to its end.
pub(super) fn state<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    let mut variables = function.entry().instructions();
    variables.retain(|it| it.is(Opcode::Alloca) && it.operand(0).as_unsigned() == Some(1));
    let ends: Vec<_> = (function.blocks().into_iter())
        .filter_map(|block| block.terminator().filter(|it| it.is(Opcode::Return)))
        .collect();
    for variable in variables {
        let starts = variable.next().map(|place| ("llvm.lifetime.start", place));
        let stops = ends.iter().map(|&place| ("llvm.lifetime.end", place));
        for (marker, place) in starts.into_iter().chain(stops) {
            (module.build_before(place)).call_intrinsic(marker, &[variable.ty()], &[variable]);
        }
    }
}
