//! Makes a fused kernel faster with what its exact range says about its indices, and then
//! for its kind of device: [`cpu`] and [`edges`] for a CPU, and [`gpu`] for a GPU.

mod counter;
mod cpu;
mod cuts;
mod edges;
mod gpu;
mod overwritten;
mod sharpen;
mod stride;
mod unroll;

use fusion_core::{Effect, Error, NdRange, Processor, Tuning, effect_of, optimize};
use fusion_llvm::{Function, Opcode, Value};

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
/// instead. It may leave calls that are marked for inlining. `range` is `frame` with idle items added.
/// `loop_items` is the size of the launch whose loop to a run-time bound was flattened, if there is one.
pub(crate) fn tune<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    range: NdRange,
    frame: NdRange,
    loop_items: Option<u64>,
) -> Result<NdRange, Error> {
    if (cx.profile.processor, loop_items) == (Processor::Cpu, None)
        && let Some(rows) = cpu::rows::restore(cx, kernel, range, frame)?
    {
        let rows = tune_over(cx, kernel, rows, None)?;
        return cpu::rows::pad(cx, kernel, rows);
    }
    tune_over(cx, kernel, range, loop_items)
}

fn tune_over<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    mut range: NdRange,
    loop_items: Option<u64>,
) -> Result<NdRange, Error> {
    let mut values = Values::new(cx, kernel, range);
    overwritten::remove(cx, &mut values);
    if sharpen::sharpen(cx, &mut values) {
        optimize::fold(cx.module, kernel, &cx.machine)?;
        values = Values::new(cx, kernel, range);
    }
    let is_independent = !(kernel.instructions().into_iter()).any(|it| synchronizes(cx, it));
    if cx.profile.processor == Processor::Cpu
        && is_independent
        && loop_items.is_none()
        && let Some(tiles) = cpu::tiles::range(cx, &mut values)
    {
        made!(cx, Tile);
        (range, values) = (tiles, Values::new(cx, kernel, tiles));
    }
    let strided = (loop_items.filter(|_| is_independent))
        .and_then(|items| stride::restride(cx, kernel, &values, items));
    match (cx.profile.processor, strided) {
        _ if cx.target.tuning() == Tuning::None => Ok(strided.unwrap_or(range)),
        (Processor::Gpu, None) => gpu::tune(cx, kernel, values),
        (Processor::Gpu, Some(range)) => {
            optimize::kernel(cx.module, kernel, &cx.machine)?;
            gpu::tune(cx, kernel, Values::new(cx, kernel, range))
        }
        (_, None) if is_independent => Ok(edges::split(cx, kernel, values)?.unwrap_or(range)),
        _ => Ok(strided.unwrap_or(range)),
    }
}

/// Whether an instruction may wait for other items, or show what they did.
fn synchronizes(cx: &Compilation, instruction: Value) -> bool {
    instruction.is_atomic()
        || instruction.is_volatile()
        || instruction.is(Opcode::Call) && effect_of(cx.target, instruction) != Some(Effect::Pure)
}
