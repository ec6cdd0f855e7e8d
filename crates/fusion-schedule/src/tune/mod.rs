//! Makes a fused kernel faster with what its exact range says about its indices.

mod cuts;
mod edges;
mod sharpen;
mod stride;
mod unroll;
mod widen;

use fusion_core::{Effect, Error, NdRange, Tuning, effect_of, optimize};
use fusion_llvm::{Function, Opcode};

use crate::compilation::Compilation;
use crate::summary::Values;

/// Tunes an optimized kernel whose every effect is known, and gives the range to launch it over
/// instead. It may leave calls that are marked for inlining. `loop_items` is the size of the launch
/// whose loop to a run-time bound was flattened, if there is one.
pub(crate) fn tune<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    range: NdRange,
    loop_items: Option<u64>,
) -> Result<NdRange, Error> {
    let mut values = Values::new(cx, kernel, range);
    if unroll::mark(cx, &values) {
        optimize::unroll(cx.module, kernel, &cx.machine)?;
        values = Values::new(cx, kernel, range);
    }
    if sharpen::sharpen(cx, &mut values) {
        optimize::fold(cx.module, kernel, &cx.machine)?;
        values = Values::new(cx, kernel, range);
    }
    if !items_are_independent(cx, kernel) {
        return Ok(range);
    }
    if let Some(range) = loop_items.and_then(|items| stride::restride(cx, kernel, &values, items)) {
        return Ok(range);
    }
    let tuned = match cx.target.tuning() {
        Tuning::SplitEdges => edges::split(cx, kernel, values)?,
        Tuning::WidenAccesses => widen::widen(cx, kernel, values),
        _ => None,
    };
    Ok(tuned.unwrap_or(range))
}

/// Whether no item waits for another or can tell when another runs.
fn items_are_independent(cx: &Compilation, kernel: Function) -> bool {
    kernel.instructions().into_iter().all(|instruction| {
        let is_plain_call = || effect_of(cx.target, instruction) == Some(Effect::Pure);
        !instruction.is_atomic()
            && !instruction.is_volatile()
            && (!instruction.is(Opcode::Call) || is_plain_call())
    })
}
