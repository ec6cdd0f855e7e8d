//! What a [lookup](crate::lookup) gives, as an expression.

use std::ops::RangeInclusive;

use fusion_llvm::Value;
use fusion_prove::{Affine, Condition, Interval};

use super::flow::BlockId;
use super::values::Values;
use crate::lookup::{self, Run};

/// With more runs, a choice among them would be too heavy for isl. A choice among pointers is taken
/// apart before it gets there.
const MOST_NUMBERS: usize = 4;
const MOST_POINTERS: usize = 32;

/// The places among `count` entries that an index can name.
pub(super) fn window(index: &Affine, count: usize) -> RangeInclusive<usize> {
    let Interval { low, high } = index.interval();
    let clamp = |end: i128| end.clamp(0, count as i128 - 1) as usize;
    clamp(low)..=clamp(high)
}

impl<'ctx> Values<'ctx> {
    pub(super) fn lookup(
        &mut self,
        index: Value<'ctx>,
        entries: &[Value<'ctx>],
        at: BlockId,
    ) -> Option<Affine> {
        let index = self.number_at(index, at, true)?;
        let window = window(&index, entries.len());
        let runs = lookup::runs(entries, window.clone());
        let is_pointer = entries[0].ty().address_space().is_some();
        if runs.len()
            <= if is_pointer {
                MOST_POINTERS
            } else {
                MOST_NUMBERS
            }
        {
            return Some(self.choose(&index, &runs, at));
        }
        let bounds = entries[window].iter().map(|&entry| {
            let value = self.entry(entry, at);
            (!value.has_base()).then(|| value.interval())
        });
        let bounds: Vec<_> = bounds.collect::<Option<_>>()?;
        Some(self.opaque_within(bounds.into_iter().reduce(Interval::hull)?))
    }

    fn entry(&mut self, entry: Value<'ctx>, at: BlockId) -> Affine {
        lookup::number(entry).map_or_else(|| self.at(entry, at), Affine::from)
    }

    fn choose(&mut self, index: &Affine, runs: &[Run<'ctx>], at: BlockId) -> Affine {
        let (low, high) = runs.split_at(runs.len() / 2);
        let steps = index.shifted(-(high[0].first as i128));
        if low.is_empty() {
            return self
                .entry(high[0].start, at)
                .plus(&steps.times(high[0].step));
        }
        let [low, high] = [low, high].map(|half| self.choose(index, half, at));
        Affine::choice(Condition::less(&steps, &0.into()), low, high)
    }
}
