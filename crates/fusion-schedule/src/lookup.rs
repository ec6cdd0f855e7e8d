//! A *lookup* picks one of some values by an index. It takes the place of a load from a table.
//!
//! It stays one call until the kernel is tuned, so that the proofs see all entries at once, and
//! stages share it. Its entries are read as *runs*, of equal values or of numbers that step evenly:
//!
//! ```text
//! entries  0 1 2 3 0 1 2 0 0        is    index < 4 ? index : index < 7 ? index - 4 : 0
//! ```

use std::ops::RangeInclusive;

use fusion_core::neutral;
use fusion_llvm::{Builder, Function, IntPredicate, Module, Value};

/// Up to so many runs, a `select` for each takes less time than branches.
const MOST_SELECTS: usize = 8;

/// The entries `start + step * (index - first)`, for the indices from `first` to `last`.
#[derive(Clone, Copy)]
pub(crate) struct Run<'ctx> {
    pub first: usize,
    pub last: usize,
    pub start: Value<'ctx>,
    /// It is 0 unless the entries are integer constants.
    pub step: i128,
}

/// An integer constant. Narrow ones in tables are mostly unsigned.
pub(crate) fn number(entry: Value) -> Option<i128> {
    match entry.ty().int_bits()? {
        ..=16 => entry.as_unsigned().map(i128::from),
        _ => entry.as_signed().map(i128::from),
    }
}

/// The runs of the entries at some indices. A part of a run is one run again.
pub(crate) fn runs<'ctx>(
    entries: &[Value<'ctx>],
    indices: RangeInclusive<usize>,
) -> Vec<Run<'ctx>> {
    let (mut runs, (mut first, end)) = (Vec::new(), indices.into_inner());
    let rise = |index: usize| match (entries[index - 1], entries[index]) {
        (before, own) if before == own => Some(0),
        (before, own) => Some(number(own)? - number(before)?),
    };
    while first <= end {
        let step = (first < end).then(|| rise(first + 1)).flatten();
        let even = (first + 1..=end).take_while(|&index| step.is_some() && rise(index) == step);
        let (last, step) = match (even.last(), step) {
            // Any two numbers step evenly, and the second more likely starts a run of its own.
            (Some(last), Some(step)) if step == 0 || last > first + 1 || last == end => {
                (last, step)
            }
            _ => (first, 0),
        };
        runs.push(Run {
            first,
            last,
            start: entries[first],
            step,
        });
        first = last + 1;
    }
    runs
}

/// Rewrites each lookup as a binary search among its runs. Returns whether there was one.
pub(crate) fn lower<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) -> bool {
    let mut found = false;
    for call in function.instructions() {
        let Some((index, entries)) = neutral::as_lookup(call) else {
            continue;
        };
        let (builder, runs) = (
            &module.build_before(call),
            runs(&entries, 0..=entries.len() - 1),
        );
        let value = if runs.len() <= MOST_SELECTS {
            search(builder, index, &runs)
        } else {
            // The search needs blocks of its own. The way around them is never taken.
            let mut searched = None;
            builder.unless(module.ir().int(1).zero(), call, || {
                searched = Some((search(builder, index, &runs), builder.block()));
            });
            let (value, end) = searched.expect("it has been built");
            let phi = builder.phi(call.ty());
            for from in call.block().predecessors() {
                phi.add_incoming(if from == end { value } else { entries[0] }, from);
            }
            phi
        };
        call.replace_and_erase(value);
        found = true;
    }
    found
}

/// For more than [`MOST_SELECTS`] runs, the builder must be at the end of an open block.
fn search<'ctx>(
    builder: &Builder<'_, 'ctx>,
    index: Value<'ctx>,
    runs: &[Run<'ctx>],
) -> Value<'ctx> {
    let ty = runs[0].start.ty();
    let position = |run: &Run| builder.ir().i64(run.first as u64);
    match runs {
        [run] if run.step == 0 => return run.start,
        [run] => {
            let steps = builder.resize(builder.sub(index, position(run)), ty);
            return builder.add(run.start, builder.mul(steps, ty.constant(run.step as u64)));
        }
        _ => {}
    }
    let (low, high) = runs.split_at(runs.len() / 2);
    let is_low = builder.compare(IntPredicate::SLT, index, position(&high[0]));
    if runs.len() <= MOST_SELECTS {
        let [low, high] = [low, high].map(|half| search(builder, index, half));
        return builder.select(is_low, low, high);
    }
    let function = builder.block().function();
    let [then, otherwise, join] = ["low", "high", "found"].map(|it| function.append_block(it));
    builder.branch(is_low, then, otherwise);
    let ways = [(then, low), (otherwise, high)].map(|(block, half)| {
        builder.move_to_end(block);
        let way = (search(builder, index, half), builder.block());
        builder.jump(join);
        way
    });
    builder.move_to_end(join);
    let phi = builder.phi(ty);
    (ways.into_iter()).for_each(|(value, from)| phi.add_incoming(value, from));
    phi
}
