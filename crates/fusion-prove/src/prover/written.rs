//! Whether some writes surely touch each byte that a read may.
//!
//! "Each byte has a writer" is dear for isl, which must eliminate the writer's ids. It is cheap once
//! the writer is named. So the writer of a byte is [guessed](super::guess), and isl only looks for a
//! byte for which the guess is wrong.

use std::rc::Rc;

use super::guess::Copies;
use super::values::values;
use super::{FootprintId, Prover};
use crate::isl::Budget;
use crate::{Affine, Condition, Footprint, Interval, OpaqueId, Var, gcd};

/// Which part of a long read is meant. No kernel has so many opaque values.
const PART: Var = Var::Opaque(OpaqueId(usize::MAX - 1));

impl Prover {
    /// Whether each byte that one launch may read is surely written by another, in one of `writes`.
    /// `None` if isl ran out of its budget.
    pub fn is_written(&self, read: FootprintId, writes: &[FootprintId]) -> Option<bool> {
        self.written.get((read, writes.to_vec()), || {
            let needed = self.hull(read);
            if let [only] = writes
                && let Some(filled) = self.filled(&[*only])
                && filled.start <= needed.start
                && needed.end <= filled.end
            {
                return Some(true);
            }
            let writes = self.certain(writes);
            if let Some(answer) = self.by_guess(read, &writes) {
                return Some(answer);
            }
            let Some(written) = self.with_union(&writes, |all| all.store()) else {
                return Some(false);
            };
            let read = self.relation(read);
            // Several writes are often a loop and its remainder, which no guess fits.
            let budget = match writes[..] {
                [_] => Budget::Small,
                _ => Budget::Whole,
            };
            self.query(budget, |query| {
                let [read, written] = [read, written].map(|bytes| query.load(&bytes).image());
                read.is_subset(&written)
            })
        })
    }

    /// The answer, if the guess is right, or the first byte for which it is wrong has no writer.
    pub(crate) fn by_guess(&self, read: FootprintId, writes: &[FootprintId]) -> Option<bool> {
        let read = self.footprint(read).possible();
        let copies = Copies::new(writes.iter().map(|&id| self.footprint(id)).collect())?;
        if copies.all.iter().any(|copy| copy.limit < read.limit) {
            return None;
        }
        // All offsets and lengths are multiples of this, so one byte stands for that many.
        let length = read.length.as_constant().filter(|&bytes| bytes > 0)?;
        let unit = [&read.offset, &copies.offset]
            .iter()
            .flat_map(|offset| [offset.step(), offset.constant_term()])
            .fold(gcd(length, copies.length), gcd);
        let part = Affine::var(PART, Interval::new(0, length / unit - 1));
        let byte = read.offset.plus(&part.times(unit));
        let is_read = read
            .when
            .clone()
            .and(Condition::within(&byte, read.buffer()));
        let errors = copies.errors(&byte, &copies.guess(&byte)?);
        let mut errors = errors.into_iter().map(|it| is_read.clone().and(it));
        let Some(error) = errors.find(|it| !self.is_never(read.shape, it)) else {
            return Some(true);
        };
        let missed = self.query(Budget::Small, |query| {
            values(query, read.shape, &error, &byte).least(0)
        })?;
        let misses = |copy: &Rc<Footprint>| {
            let distance = copy.offset.times(-1).shifted(missed.into());
            let touches = Condition::within(&distance, Interval::new(0, copies.length - 1));
            self.is_never(copy.shape, &copy.when.clone().and(touches))
        };
        copies.all.iter().all(misses).then_some(false)
    }
}
