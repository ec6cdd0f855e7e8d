//! Unrolls the loops that load, so that [`hoist`](super::hoist) can issue the loads of many rounds
//! before the arithmetic of the first. The emptier the device is, the more rounds that takes.

use std::collections::HashMap;

use fusion_core::{Error, optimize};
use fusion_llvm::{Function, Value};
use fusion_prove::LoopId;

use super::instructions::Access;
use super::registers::{Occupancy, Pressure, registers_of};
use crate::compilation::Compilation;
use crate::summary::{Values, work};
use crate::tune::counter::end_by_counter;
use crate::tune::synchronizes;

/// The registers' worth of loads that a thread has on their way when the device is full.
const SHALLOW: u64 = 8;

/// From this depth on, the launch leaves most of the device's registers unused.
const DEEP: u64 = 4 * SHALLOW;

/// The most work in an unrolled loop. Heavier rounds hide a load's wait by themselves.
const MOST_WORK: u64 = 1024;

pub(super) fn deepen<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    values: &mut Values<'ctx>,
    occupancy: &Occupancy,
) -> Result<(), Error> {
    let deep = SHALLOW.saturating_mul(occupancy.capacity) / values.range.items();
    // The rounds that are left over get a loop of their own, which is long too after a deep one.
    let depths = [deep.max(SHALLOW)].into_iter();
    for (turn, depth) in depths
        .chain((deep > SHALLOW).then_some(SHALLOW))
        .enumerate()
    {
        let mut counts = counts(cx, values, depth, occupancy.registers);
        counts.retain(|&(_, latch, _)| turn > 0 || !is_kept_rolled(latch));
        if counts.is_empty() {
            break;
        }
        for (id, latch, count) in counts {
            end_by_counter(cx, values, id);
            latch.mark_loop_with("llvm.loop.unroll.count", Some(count as u32));
        }
        if depth >= DEEP {
            cx.target.allow_all_registers(kernel);
        }
        optimize::unroll_by_count(cx.module, kernel, &cx.machine)?;
        made!(cx, Deepen);
        *values = Values::new(cx, kernel, values.range);
    }
    Ok(())
}

/// One round of a loop.
#[derive(Default)]
struct Round {
    /// In registers.
    loaded: u64,
    live: u64,
    work: u64,
    /// Whether it has a barrier or a loop, which loads do not move past.
    is_fenced: bool,
}

/// The loops to unroll, each with the branch at its end and its number of rounds. They then load
/// about `depth` registers.
fn counts<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    values: &mut Values<'ctx>,
    depth: u64,
    registers: u64,
) -> Vec<(LoopId, Value<'ctx>, u64)> {
    if values.flow.loops.is_empty() {
        return Vec::new();
    }
    let mut rounds = HashMap::<LoopId, Round>::new();
    let live = Pressure::new(cx, values).live;
    for ((block, instruction), live) in values.instructions().into_iter().zip(live) {
        let Some(id) = values.flow.loop_of[block] else {
            continue;
        };
        if let Some(parent) = values.flow.loops[id].parent {
            rounds.entry(parent).or_default().is_fenced = true;
        }
        let round = rounds.entry(id).or_default();
        let load = Access::of(cx, values, block, instruction);
        let load = load.filter(|it| !it.is_store && it.is_global(cx));
        round.loaded += load.map_or(0, |it| registers_of(cx, it.ty));
        round.live = round.live.max(live);
        round.work += work(instruction);
        round.is_fenced |= synchronizes(cx, instruction);
    }
    let loops = values.flow.loops.iter_enumerated();
    let counts = loops.filter_map(|(id, each)| {
        let round = rounds.get(&id).filter(|round| !round.is_fenced)?;
        let room = registers.saturating_sub(round.live);
        let count = (depth.min(room).checked_div(round.loaded)?)
            .min(MOST_WORK / round.work)
            .min(values.rounds[id].highest as u64 + 1);
        // The rounds that are left over then take no division to count.
        let count = 1 << count.checked_ilog2()?;
        (count > 1).then_some((id, values.flow.blocks[each.latch].terminator()?, count))
    });
    counts.collect()
}

/// Whether the source forbids unrolling the loop that a branch ends.
fn is_kept_rolled(latch: Value) -> bool {
    let properties = latch.metadata("llvm.loop").and_then(|it| it.items());
    (properties.into_iter().flatten())
        .filter_map(|property| property.items()?.first()?.as_string())
        .any(|name| name == "llvm.loop.unroll.disable")
}
