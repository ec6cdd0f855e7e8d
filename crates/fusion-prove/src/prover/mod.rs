//! Questions about footprints, answered by isl and remembered.
//!
//! | Module | Asks |
//! |---|---|
//! | `bytes` | Which bytes a launch touches, whichever item does it |
//! | `written` | Whether one launch writes all that another reads |
//! | `items` | Which items touch the same bytes |
//! | `rounds` | The same for the rounds of loops |
//! | `inverse` | Which item touches a given element |
//! | `values` | What an expression or a condition can be |
//! | `choices` | Which way the choices in an expression go |
//!
//! Cheap tests on strides and intervals come first. Then a footprint becomes a relation from items to
//! bytes, such as `{ [x, y, z] -> [b] : 0 <= x < 100 and 4x <= b < 4x + 4 }`, and the question
//! becomes one about relations: whether one is empty, or a part of another.

mod bytes;
mod choices;
mod digits;
mod guess;
mod inverse;
mod items;
mod rounds;
mod values;
mod written;

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

pub use self::inverse::Inverse;
pub use self::items::{Extent, Scope, Unit};
use crate::isl::{Allowance, Budget, Isl, Query, Relation, Stored, System};
use crate::{Condition, Footprint, LoopId, Memo};

/// A footprint that a [`Prover`] knows. Equal footprints have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FootprintId(usize);

/// Answers questions about footprints.
///
/// Each question has a safe answer, which it gives when isl runs out of its budget: `false`, `None`,
/// a wider range or [`Scope::Unknown`].
#[derive(Default)]
pub struct Prover {
    allowance: Allowance,
    isl: OnceCell<Isl>,
    footprints: RefCell<Vec<Rc<Footprint>>>,
    ids: Memo<Rc<Footprint>, FootprintId>,
    possibles: Memo<FootprintId, FootprintId>,
    relations: Memo<FootprintId, Stored>,
    parsed: Memo<String, Stored>,

    hulls: Memo<FootprintId, Range<u64>>,
    filled: Memo<Vec<FootprintId>, Option<Range<u64>>>,
    written: Memo<(FootprintId, Vec<FootprintId>), Option<bool>>,
    strays: Memo<FootprintId, Option<i64>>,
    scopes: Memo<(FootprintId, FootprintId, Option<Unit>), Scope>,
    covers: Memo<(FootprintId, Vec<FootprintId>, Vec<FootprintId>, Unit), bool>,
    last_items: Memo<FootprintId, Option<u64>>,
    equal_meetings: Memo<(FootprintId, FootprintId, Vec<LoopId>), bool>,
    impossible: Memo<([u64; 3], Condition), Option<bool>>,
    inverses: Memo<FootprintId, Option<Rc<Inverse>>>,
}

impl Prover {
    /// The id by which to ask about a footprint.
    pub fn intern(&self, footprint: Footprint) -> FootprintId {
        let footprint = Rc::new(footprint);
        self.ids.get(footprint.clone(), || {
            let mut footprints = self.footprints.borrow_mut();
            footprints.push(footprint);
            FootprintId(footprints.len() - 1)
        })
    }

    /// The footprint for which this prover gave out an id.
    pub fn footprint(&self, id: FootprintId) -> Rc<Footprint> {
        self.footprints.borrow()[id.0].clone()
    }

    fn query<T>(&self, budget: Budget, work: impl FnOnce(&Query) -> T) -> T {
        let isl = self.isl.get_or_init(|| Isl::new(self.allowance));
        isl.query(budget, work)
    }

    /// From items to the bytes of the buffer that they may touch. Building it is a query of its
    /// own, so that what a question can afford does not depend on which came before.
    fn relation(&self, id: FootprintId) -> Stored {
        self.relations.get(id, || {
            let system = System::new(&self.footprint(id).possible(), true);
            self.query(Budget::Whole, |query| query.relate(&system).store())
        })
    }

    /// Asks about the union of some footprints' relations, if there are any.
    fn with_union<T>(&self, ids: &[FootprintId], work: impl FnOnce(Relation) -> T) -> Option<T> {
        let ids = self.coalesced(ids).into_iter();
        let relations: Vec<_> = ids.map(|id| self.relation(id)).collect();
        let (first, others) = relations.split_first()?;
        Some(self.query(Budget::Whole, |query| {
            let add = |all, one| Relation::union(&all, &query.load(one));
            work(others.iter().fold(query.load(first), add))
        }))
    }

    /// The same bytes for each item, with one footprint for those that lie end to end, as the fields
    /// of a structure do.
    pub(crate) fn coalesced(&self, ids: &[FootprintId]) -> Vec<FootprintId> {
        if ids.len() < 2 {
            return ids.to_vec();
        }
        let mut all: Vec<_> = ids
            .iter()
            .map(|&id| (*self.footprint(id)).clone())
            .collect();
        all.sort_by(|one, other| {
            let [one, other] =
                [one, other].map(|it| (it.offset.terms(), &it.when, it.offset.constant_term()));
            one.cmp(&other)
        });
        all.dedup_by(|next, whole| {
            let (Some(first), Some(second)) =
                (whole.length.as_constant(), next.length.as_constant())
            else {
                return false;
            };
            let follows = first.min(second) > 0
                && (next.shape, next.limit, &next.when) == (whole.shape, whole.limit, &whole.when)
                && next.offset == whole.offset.shifted(first);
            if follows {
                whole.length = (first + second).into();
            }
            follows
        });
        if all.len() == ids.len() {
            return ids.to_vec();
        }
        all.into_iter().map(|it| self.intern(it)).collect()
    }

    /// The parts of some footprints that are touched for sure, leaving out the empty ones.
    fn certain(&self, ids: &[FootprintId]) -> Vec<FootprintId> {
        ids.iter()
            .map(|&id| self.footprint(id).certain())
            .filter(|footprint| footprint.when != Condition::False)
            .map(|footprint| self.intern(footprint))
            .collect()
    }

    /// From items to the bytes that they surely touch in some of these footprints.
    fn certain_union(&self, ids: &[FootprintId]) -> Option<Stored> {
        self.with_union(&self.certain(ids), |all| all.store())
    }

    /// A relation in isl's notation that is asked for often. The first query to do so pays.
    fn parse<'query>(&self, query: &'query Query, text: String) -> Relation<'query> {
        query.load(&self.parsed.get(text.clone(), || query.parse(&text).store()))
    }
}

#[cfg(test)]
impl Prover {
    /// A prover whose every query gets this many operations.
    pub(crate) fn with_budget(operations: u32) -> Self {
        let (whole, small) = (operations, operations);
        Self {
            allowance: Allowance { whole, small },
            ..Self::default()
        }
    }

    pub(crate) fn has_run_out(&self) -> bool {
        self.isl.get().is_some_and(|isl| isl.has_run_out.get())
    }

    pub(crate) fn has_used_isl(&self) -> bool {
        self.isl.get().is_some()
    }
}
