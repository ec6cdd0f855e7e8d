//! Whether two accesses meet only in the same item and the same round of some loops.
//!
//! Each side gets its own copy of the ids, counters and opaque values. isl then looks for a meeting
//! in which one id or counter differs from its copy:
//!
//! ```text
//! t[x + 64i] against itself, for x below 64
//! x + 64i = x' + 64i' has no solution with x < x', and none with i < i'
//! so each element belongs to one item and one round
//! ```

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::{FootprintId, Prover};
use crate::{Affine, Condition, Dim, Footprint, Interval, LoopId, OpaqueId, Var};

impl Prover {
    /// Whether two accesses of one kernel are proved to touch one byte only in the same item, and
    /// with equal values of each of `counters`. Other counters and opaque values are independent on
    /// the two sides, and run-time scalars are shared. A counter that a footprint does not mention
    /// may have any value there.
    ///
    /// With one footprint on both sides, this asks whether the access is one-to-one.
    pub fn meet_only_when_equal(
        &self,
        first: FootprintId,
        second: FootprintId,
        counters: &[LoopId],
    ) -> bool {
        let key = (first.min(second), first.max(second), counters.to_vec());
        self.equal_meetings.get(key, || {
            let [left, right] = [first, second].map(|id| self.footprint(id).possible());
            let counters = counters.iter().map(|&id| Var::Counter(id));
            let has_stride = |counter| left.offset.coefficient(counter) != 0;
            if left.tiles_like(&right) && counters.clone().all(has_stride) {
                return true;
            }
            let left = Side::new(&left, 0);
            let right = Side::new(&right, left.copies.len());
            let meet = left.meets(&right);
            let is_never = |also: Condition| self.is_never([1; 3], &meet.clone().and(also));
            let mut vars = Dim::ALL.map(Var::Id).into_iter().chain(counters);
            vars.all(
                |var| match (left.copies.get(&var), right.copies.get(&var)) {
                    (Some(one), Some(other)) => {
                        is_never(Condition::less(one, other))
                            && (first == second || is_never(Condition::less(other, one)))
                    }
                    _ => is_never(Condition::True),
                },
            )
        })
    }
}

/// A footprint with unknowns of its own in place of all but the run-time scalars.
struct Side {
    footprint: Footprint,
    copies: BTreeMap<Var, Affine>,
}

impl Side {
    /// The copies are opaque values, numbered from `first`.
    fn new(footprint: &Footprint, first: usize) -> Self {
        let values = RefCell::new(BTreeMap::<Var, Interval>::new());
        footprint.substituted(&|var, interval| {
            if !var.is_uniform() {
                let mut values = values.borrow_mut();
                let known = values.entry(var).or_insert(interval);
                *known = known.hull(interval);
            }
            None
        });
        let mut values = values.into_inner();
        values.extend(Dim::ALL.map(|dim| (Var::Id(dim), footprint.id(dim).interval())));
        let copy =
            |(number, (var, values))| (var, Affine::var(Var::Opaque(OpaqueId(number)), values));
        let copies: BTreeMap<_, _> = (first..).zip(values).map(copy).collect();
        Self {
            footprint: footprint.substituted(&|var, _| copies.get(&var).cloned()),
            copies,
        }
    }

    /// That both touch one byte of the buffer: each of the three ranges starts before each ends.
    fn meets(&self, other: &Self) -> Condition {
        let sides = [&self.footprint, &other.footprint];
        let limit = sides[0].limit.min(sides[1].limit);
        let ranges = sides.map(|side| (side.offset.clone(), side.offset.plus(&side.length)));
        let buffer = [(0.into(), i128::from(limit).into())];
        let ranges = || ranges.iter().chain(&buffer);
        let overlaps = ranges()
            .flat_map(|(start, _)| ranges().map(move |(_, end)| Condition::less(start, end)));
        Condition::all(overlaps.chain(sides.map(|side| side.when.clone())))
    }
}
