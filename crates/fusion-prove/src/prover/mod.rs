//! Questions about footprints, answered by isl and remembered.
//!
//! Each question has a safe answer, which it gives when isl runs out of its budget. Cheap tests on
//! strides and intervals come first.

mod inverse;
mod rounds;

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;
use std::rc::Rc;

pub use self::inverse::Inverse;
use crate::formula::System;
use crate::isl::{Isl, Relation};
use crate::{Affine, Condition, Footprint, Interval, LoopId, Var};

/// A footprint that a [`Prover`] knows. Equal footprints have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FootprintId(usize);

/// The narrowest set of work-items within which two accesses can meet at one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    None,
    Item,
    Group,
    Grid,
    /// isl ran out of its budget.
    Unknown,
}

/// The size of the blocks of items that count as one: groups, or `[1, 1, 1]` for items.
pub type Unit = [u64; 3];

/// The size of a rectangle of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub rows: u64,
    pub width: u64,
}

/// Remembered answers.
pub struct Memo<K, V>(RefCell<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(&self, key: K, compute: impl FnOnce() -> V) -> V {
        if let Some(known) = self.0.borrow().get(&key) {
            return known.clone();
        }
        let value = compute();
        self.0.borrow_mut().insert(key, value.clone());
        value
    }
}

struct Known {
    footprint: Rc<Footprint>,
    relation: OnceCell<Relation>,
}

#[derive(Default)]
pub struct Prover {
    isl: OnceCell<Isl>,
    known: RefCell<Vec<Rc<Known>>>,
    ids: Memo<Rc<Footprint>, FootprintId>,
    hulls: Memo<FootprintId, Range<u64>>,
    filled: Memo<Vec<FootprintId>, Option<Range<u64>>>,
    scopes: Memo<(FootprintId, FootprintId, Option<Unit>), Scope>,
    covers: Memo<(FootprintId, Vec<FootprintId>, Vec<FootprintId>, Unit), bool>,
    possibles: Memo<FootprintId, FootprintId>,
    fixed: Memo<String, Relation>,
    strays: Memo<FootprintId, Option<i64>>,
    last_items: Memo<FootprintId, Option<u64>>,
    inverses: Memo<FootprintId, Option<Rc<Inverse>>>,
    equal_meetings: Memo<(FootprintId, FootprintId, Vec<LoopId>), bool>,
}

impl Prover {
    pub fn intern(&self, footprint: Footprint) -> FootprintId {
        let footprint = Rc::new(footprint);
        self.ids.get(footprint.clone(), || {
            let mut known = self.known.borrow_mut();
            known.push(Rc::new(Known {
                footprint,
                relation: OnceCell::new(),
            }));
            FootprintId(known.len() - 1)
        })
    }

    pub fn footprint(&self, id: FootprintId) -> Rc<Footprint> {
        self.known.borrow()[id.0].footprint.clone()
    }

    /// A range that holds every byte that may be touched.
    pub fn hull(&self, id: FootprintId) -> Range<u64> {
        self.hulls.get(id, || {
            let mut footprint = self.footprint(id).possible();
            // Some value of the scalars is likely to pass any test of them.
            footprint.when = footprint.when.without(&Var::is_uniform);
            let footprint = footprint.tightened();
            let mut bounds = footprint.rough_bounds();
            if footprint.when == Condition::False {
                return 0..0;
            }
            let inside = Interval::new(0, i128::from(footprint.limit) - 1);
            let is_close = footprint.when == Condition::True
                && (footprint.offset.is_linear() || inside.contains(bounds));
            if !is_close && footprint.is_light() {
                let bytes = self.relation(id);
                self.isl().begin_side_question();
                if bytes.is_empty() == Some(true) {
                    return 0..0;
                }
                bounds = Interval::new(
                    bytes.least(0).map_or(bounds.low, i128::from),
                    bytes.greatest(0).map_or(bounds.high, i128::from),
                );
            }
            let clip = |byte: i128| byte.clamp(0, footprint.limit.into()) as u64;
            clip(bounds.low)..clip(bounds.high + 1)
        })
    }

    /// The range that these writes fill for sure, if they fill their whole hull.
    pub fn filled(&self, writes: &[FootprintId]) -> Option<Range<u64>> {
        self.filled.get(writes.to_vec(), || {
            let hull = writes
                .iter()
                .map(|&id| self.hull(id))
                .reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))?;
            if let [only] = writes
                && let footprint = self.footprint(*only).tightened()
                && footprint.when == Condition::True
                && let Some(touched) = footprint.tiling()
            {
                let bounds = footprint.rough_bounds();
                let is_inside = bounds.low >= 0 && bounds.high < footprint.limit.into();
                return (is_inside && touched == i128::from(hull.end - hull.start)).then_some(hull);
            }
            if !writes.iter().all(|&id| self.footprint(id).is_light()) {
                return None;
            }
            let written = self.certain_union(writes)?.image();
            self.isl().begin_side_question();
            let all = self.isl().relation(&format!(
                "{{ [] -> [b] : {} <= b < {} }}",
                hull.start, hull.end
            ));
            all.is_subset(&written)?.then_some(hull)
        })
    }

    /// An id along x beyond which no item makes an access.
    pub fn last_item(&self, id: FootprintId) -> Option<u64> {
        self.last_items.get(id, || {
            let footprint = self.footprint(id).possible();
            if footprint.tightened().when == Condition::True || !footprint.is_light() {
                return footprint.ids()[0].high.try_into().ok();
            }
            let items = self.relation(id).reversed();
            self.isl().begin_side_question();
            items.greatest(0)?.try_into().ok()
        })
    }

    /// A byte outside the buffer that is touched for sure, whatever the scalars are.
    pub fn stray_byte(&self, id: FootprintId) -> Option<i64> {
        self.strays.get(id, || {
            let footprint = self.footprint(id).certain().tightened();
            let inside = Interval::new(0, i128::from(footprint.limit) - 1);
            if inside.contains(footprint.rough_bounds())
                || footprint.when == Condition::False
                || footprint.mentions(&Var::is_uniform)
            {
                return None;
            }
            let bytes = self.parse(&footprint, false);
            let outside = format!("{{ [b] -> [b] : b < 0 or b > {} }}", inside.high);
            if bytes.then(&self.fixed(outside)).is_empty()? {
                return None;
            }
            bytes
                .greatest(0)
                .filter(|&byte| i128::from(byte) > inside.high)
                .or_else(|| bytes.least(0).filter(|&byte| byte < 0))
        })
    }

    /// Where two accesses of one launch can meet. `group` is its group size, if it has one.
    pub fn scope(&self, first: FootprintId, second: FootprintId, group: Option<Unit>) -> Scope {
        let [first, second] = [first, second].map(|id| {
            self.possibles
                .get(id, || self.intern(self.footprint(id).possible()))
        });
        self.scopes
            .get((first.min(second), first.max(second), group), || {
                let (left, right) = (self.footprint(first), self.footprint(second));
                if left.tiles_like(&right) {
                    return Scope::Item;
                }
                let shape = [0, 1, 2].map(|axis| left.shape[axis].max(right.shape[axis]));
                let (left, right) = (self.relation(first), self.relation(second));
                let meetings = left.then(&right.reversed());
                let within = |unit| {
                    meetings
                        .intersection(&self.strangers(shape, unit))
                        .is_empty()
                };
                let scope = || {
                    Some(match group {
                        _ if meetings.is_empty()? => Scope::None,
                        _ if within([1; 3])? => Scope::Item,
                        Some(group) if within(group)? => Scope::Group,
                        _ => Scope::Grid,
                    })
                };
                scope().unwrap_or(Scope::Unknown)
            })
    }

    /// Whether each byte that an item may read is surely written by that item in `own`, or by some
    /// item of its unit in `shared`.
    pub fn is_covered(
        &self,
        read: FootprintId,
        own: &[FootprintId],
        shared: &[FootprintId],
        unit: Unit,
    ) -> bool {
        self.covers
            .get((read, own.to_vec(), shared.to_vec(), unit), || {
                if own.iter().chain(shared).any(|&write| write == read)
                    && !self
                        .footprint(read)
                        .mentions(&|var| matches!(var, Var::Opaque(_)))
                {
                    return true;
                }
                let (own, shared, mut rest) = (
                    self.certain_union(own),
                    self.certain_union(shared),
                    self.relation(read),
                );
                if let Some(own) = own {
                    rest = rest.without(&own);
                }
                let members = self.members(unit);
                shared.map_or_else(
                    || rest.is_empty(),
                    |shared| members.then(&rest).is_subset(&members.then(&shared)),
                ) == Some(true)
            })
    }

    /// Whether each byte that one launch may read is surely written by another.
    pub fn is_written(&self, read: FootprintId, write: FootprintId) -> bool {
        let needed = self.hull(read);
        let holds_all =
            |filled: Range<u64>| filled.start <= needed.start && needed.end <= filled.end;
        self.filled(&[write]).is_some_and(holds_all)
            || self.certain_union(&[write]).is_some_and(|written| {
                let read = self.relation(read);
                self.isl().begin_side_question();
                read.image().is_subset(&written.image()) == Some(true)
            })
    }

    /// The smallest tile of this pitch in which no two bytes of one unit land on each other.
    pub fn tile(&self, accesses: &[FootprintId], unit: Unit, pitch: Option<u64>) -> Option<Extent> {
        let bytes = self.union(accesses)?;
        let place = pitch.map_or("{ [b] -> [0, b] }".to_owned(), |pitch| {
            format!("{{ [b] -> [r, c] : b = {pitch}r + c and 0 <= c < {pitch} }}")
        });
        let places = self
            .members(unit)
            .then(&bytes)
            .then(&self.isl().relation(&place));
        let distances = places.reversed().then(&places).differences();
        let [rows, width] =
            [0, 1].map(|output| u64::try_from(distances.greatest(output)? + 1).ok());
        Some(Extent {
            rows: rows?,
            width: width?,
        })
    }

    /// The least and the greatest value of an expression, for the items of `shape` for which `when` holds.
    pub fn bounds(&self, shape: [u64; 3], when: &Condition, value: &Affine) -> Option<Interval> {
        let values = self.values(shape, when, value);
        Some(Interval::new(
            values.least(0)?.into(),
            values.greatest(0)?.into(),
        ))
    }

    /// Whether a condition is proved to hold for no item of `shape`.
    pub fn is_never(&self, shape: [u64; 3], condition: &Condition) -> bool {
        self.values(shape, condition, &0.into()).is_empty() == Some(true)
    }

    /// Whether the items for which `key` is equal all agree on a condition.
    pub fn is_uniform(&self, shape: [u64; 3], condition: &Condition, key: &Affine) -> bool {
        let keys = |when| self.values(shape, when, key).image();
        keys(condition)
            .intersection(&keys(&condition.not()))
            .is_empty()
            == Some(true)
    }

    /// From the items of `shape` for which `when` holds to the values of an expression.
    fn values(&self, shape: [u64; 3], when: &Condition, value: &Affine) -> Relation {
        let footprint = Footprint {
            when: when.clone(),
            offset: value.clone(),
            ..Footprint::anywhere(shape, 0)
        };
        self.parse(&footprint, false)
    }

    fn isl(&self) -> &Isl {
        self.isl.get_or_init(Isl::new)
    }

    /// From items to bytes. This starts a new budget, so a question fetches its relations first.
    fn relation(&self, id: FootprintId) -> Relation {
        let known = self.known.borrow()[id.0].clone();
        let relation = known
            .relation
            .get_or_init(|| self.parse(&known.footprint.possible(), true));
        self.isl().begin();
        relation.clone()
    }

    fn parse(&self, footprint: &Footprint, in_bounds: bool) -> Relation {
        self.isl().begin();
        self.isl().relate(&System::new(footprint, in_bounds))
    }

    fn union(&self, ids: &[FootprintId]) -> Option<Relation> {
        let relations: Vec<_> = ids.iter().map(|&id| self.relation(id)).collect();
        relations.into_iter().reduce(|all, one| all.union(&one))
    }

    fn certain_union(&self, ids: &[FootprintId]) -> Option<Relation> {
        let certain = ids
            .iter()
            .map(|&id| self.footprint(id).certain())
            .filter(|footprint| footprint.when != Condition::False);
        self.union(
            &certain
                .map(|footprint| self.intern(footprint))
                .collect::<Vec<_>>(),
        )
    }

    /// A relation that is asked for often. It has a budget of its own, and starts a new one.
    fn fixed(&self, text: String) -> Relation {
        self.isl().begin();
        self.fixed.get(text.clone(), || self.isl().relation(&text))
    }

    /// From each unit to its items.
    fn members(&self, [x, y, z]: Unit) -> Relation {
        self.fixed(format!("{{ [i, j, k] -> [x, y, z] : 0 <= x - {x}i < {x} and 0 <= y - {y}j < {y} and 0 <= z - {z}k < {z} }}"))
    }

    /// The pairs of items of `shape` that are in different units.
    fn strangers(&self, shape: [u64; 3], unit: Unit) -> Relation {
        let mut differences = vec!["false".to_owned()];
        for (axis, size) in unit
            .into_iter()
            .enumerate()
            .filter(|&(axis, size)| size < shape[axis])
        {
            differences.push(format!(
                "floor(a{axis} / {size}) != floor(b{axis} / {size})"
            ));
        }
        self.fixed(format!(
            "{{ [a0, a1, a2] -> [b0, b1, b2] : {} }}",
            differences.join(" or ")
        ))
    }
}
