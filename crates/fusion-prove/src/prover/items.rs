//! Which items of a launch touch the same bytes.
//!
//! One access's relation from items to bytes, and then the other's backwards, relates the items that
//! meet. What is left after the pairs within one item or group are taken out decides the scope:
//!
//! ```text
//! t[x] and t[x]            meet only for x = x'                 Scope::Item
//! t[x] and t[x / 64 * 64]  meet only for x / 64 = x' / 64       Scope::Group, in groups of 64
//! t[x] and t[x + 1]        meet for x = 64 and x' = 63          Scope::Grid
//! ```

use super::guess::meet_across;
use super::{FootprintId, Prover};
use crate::isl::{Budget, Query, Relation};
use crate::{Condition, Interval, Var};

/// The narrowest set of work-items within which two accesses can meet at one byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// They never meet.
    None,
    /// Only an item's own accesses meet.
    Item,
    /// Only those of items in one work-group do.
    Group,
    /// Those of any two items may.
    Grid,
    /// isl ran out of its budget.
    Unknown,
}

/// The size of the blocks of items that count as one: groups, or `[1, 1, 1]` for items.
pub type Unit = [u64; 3];

/// The size of a rectangle of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Its height.
    pub rows: u64,
    /// The bytes in each row.
    pub width: u64,
}

impl Prover {
    /// Where two accesses of one launch can meet. `group` is its group size, if it has one.
    pub fn scope(&self, first: FootprintId, second: FootprintId, group: Option<Unit>) -> Scope {
        let [first, second] = [first, second].map(|id| {
            self.possibles
                .get(id, || self.intern(self.footprint(id).possible()))
        });
        self.scopes
            .get((first.min(second), first.max(second), group), || {
                let [one, other] = [first, second].map(|id| self.footprint(id));
                if one.tiles_like(&other) {
                    return Scope::Item;
                }
                if !one.residues().may_meet(other.residues()) {
                    return Scope::None;
                }
                let unit = group.unwrap_or([1; 3]);
                if meet_across(&one, &other, unit) || meet_across(&other, &one, unit) {
                    return Scope::Grid;
                }
                self.exact_scope([first, second], group)
                    .unwrap_or(Scope::Unknown)
            })
    }

    fn exact_scope(&self, ids: [FootprintId; 2], group: Option<Unit>) -> Option<Scope> {
        let [left, right] = ids.map(|id| self.footprint(id).shape);
        let shape = [0, 1, 2].map(|axis| left[axis].max(right[axis]));
        let [left, right] = ids.map(|id| self.relation(id));
        let (never_meet, meetings) = self.query(Budget::Whole, |query| {
            let meetings = query.load(&left).then(&query.load(&right).reversed());
            (meetings.is_empty(), meetings.store())
        });
        let within = |unit| {
            self.query(Budget::Whole, |query| {
                let strangers = self.strangers(query, shape, unit);
                query.load(&meetings).intersection(&strangers).is_empty()
            })
        };
        Some(match group {
            _ if never_meet? => Scope::None,
            _ if within([1; 3])? => Scope::Item,
            Some(group) if within(group)? => Scope::Group,
            _ => Scope::Grid,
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
                    && !self.footprint(read).mentions(&Var::is_opaque)
                {
                    return true;
                }
                let [own, shared] = [own, shared].map(|writes| self.certain_union(writes));
                let mut rest = self.relation(read);
                if let Some(own) = own {
                    rest = self.query(Budget::Whole, |query| {
                        query.load(&rest).without(&query.load(&own)).store()
                    });
                }
                let is_covered = self.query(Budget::Whole, |query| {
                    let (members, rest) = (self.members(query, unit), query.load(&rest));
                    match shared {
                        Some(shared) => members
                            .then(&rest)
                            .is_subset(&members.then(&query.load(&shared))),
                        None => rest.is_empty(),
                    }
                });
                is_covered == Some(true)
            })
    }

    /// The smallest rectangle that holds the bytes of any one unit, when the buffer is seen as rows
    /// of `pitch` bytes, or as one row. Rows and columns modulo its size then keep those bytes apart.
    pub fn tile(&self, accesses: &[FootprintId], unit: Unit, pitch: Option<u64>) -> Option<Extent> {
        let bytes = self.with_union(accesses, |bytes| bytes.store())?;
        let place = pitch.map_or("{ [b] -> [0, b] }".to_owned(), |pitch| {
            format!("{{ [b] -> [r, c] : b = {pitch}r + c and 0 <= c < {pitch} }}")
        });
        let [rows, width] = self.query(Budget::Whole, |query| {
            let places = self
                .members(query, unit)
                .then(&query.load(&bytes))
                .then(&query.parse(&place));
            let distances = places.reversed().then(&places).differences();
            [0, 1].map(|output| u64::try_from(distances.greatest(output)? + 1).ok())
        });
        Some(Extent {
            rows: rows?,
            width: width?,
        })
    }

    /// A length within which all the bytes of any one unit lie. It is far cheaper than [`Self::tile`],
    /// and as short if all units lay their bytes out alike.
    pub fn width(&self, accesses: &[FootprintId], unit: Unit) -> Option<u64> {
        let all: Vec<_> = accesses
            .iter()
            .map(|&id| self.footprint(id).possible())
            .collect();
        let first = all
            .first()
            .filter(|first| all.iter().all(|it| it.shape == first.shape))?;
        // Any place that depends only on the unit will do to measure from.
        let origin = first.offset.substituted(&|var, values| match var {
            Var::Id(dim) => {
                let size = unit[dim.index()].into();
                Some(first.id(dim).floor(size).times(size))
            }
            _ => (!var.is_uniform()).then(|| values.low.into()),
        });
        let mut whole = None::<Interval>;
        for each in all.iter().filter(|each| each.when != Condition::False) {
            let distance = each.offset.minus(&origin);
            let starts = match each.when {
                Condition::True => distance.interval(),
                _ if distance.as_constant().is_some() => distance.interval(),
                _ => self.bounds(each.shape, &each.when, &distance)?,
            };
            let bytes = starts.plus(Interval::new(0, each.length.interval().high));
            whole = Some(whole.map_or(bytes, |whole| whole.hull(bytes)));
        }
        whole?.width().try_into().ok()
    }

    /// An id along x beyond which no item makes an access.
    pub fn last_item(&self, id: FootprintId) -> Option<u64> {
        self.last_items.get(id, || {
            let footprint = self.footprint(id).possible();
            if footprint.tightened().when == Condition::True || !footprint.is_light() {
                return footprint.ids()[0].high.try_into().ok();
            }
            let bytes = self.relation(id);
            let items = self.query(Budget::Whole, |query| query.load(&bytes).reversed().store());
            let last = self.query(Budget::Small, |query| query.load(&items).greatest(0));
            last?.try_into().ok()
        })
    }

    /// From each unit to its items.
    fn members<'query>(&self, query: &'query Query, [x, y, z]: Unit) -> Relation<'query> {
        let inside = format!("0 <= x - {x}i < {x} and 0 <= y - {y}j < {y} and 0 <= z - {z}k < {z}");
        self.parse(query, format!("{{ [i, j, k] -> [x, y, z] : {inside} }}"))
    }

    /// The pairs of items of `shape` that are in different units.
    fn strangers<'query>(
        &self,
        query: &'query Query,
        shape: [u64; 3],
        unit: Unit,
    ) -> Relation<'query> {
        let differs: String = (0..3)
            .zip(unit)
            .filter(|&(axis, size)| size < shape[axis])
            .map(|(axis, size)| format!(" or floor(a{axis} / {size}) != floor(b{axis} / {size})"))
            .collect();
        self.parse(
            query,
            format!("{{ [a0, a1, a2] -> [b0, b1, b2] : false{differs} }}"),
        )
    }
}
