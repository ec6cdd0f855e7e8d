//! Makes a fused kernel faster with what its exact range says about its indices.

mod cpu;
mod cuts;
mod edges;
mod sharpen;
mod stride;
mod unroll;
mod widen;

use fusion_core::{Effect, Error, NdRange, Processor, Tuning, effect_of, optimize};
use fusion_llvm::{Function, Opcode};

use crate::compilation::Compilation;
use crate::summary::Values;

/// Does for an optimized kernel what a vendor's compiler or driver would, whether it is fused,
/// understood or neither. Its range stays.
pub(crate) fn match_vendors<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    range: NdRange,
) -> Result<(), Error> {
    if unroll::may_help(kernel) && unroll::mark(cx, &mut Values::new(cx, kernel, range)) {
        optimize::unroll(cx.module, kernel, &cx.machine)?;
    }
    if cx.profile.processor == Processor::Cpu {
        cpu::conflicts::avoid(cx, kernel, range);
    }
    Ok(())
}

/// Tunes an optimized kernel whose every effect is known, and gives the range to launch it over
/// instead. It may leave calls that are marked for inlining. `loop_items` is the size of the launch
/// whose loop to a run-time bound was flattened, if there is one.
pub(crate) fn tune<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    range: NdRange,
    loop_items: Option<u64>,
) -> Result<NdRange, Error> {
    let range = match (cx.profile.processor, loop_items) {
        (Processor::Cpu, None) => cpu::rows::restore(cx, kernel, range)?.unwrap_or(range),
        _ => range,
    };
    let mut values = Values::new(cx, kernel, range);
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
