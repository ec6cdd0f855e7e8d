//! Which bytes a launch touches, whichever item does it.
//!
//! ```text
//! t[2x] on floats, for x below 100, has the hull 0..796 and fills no range
//! with t[2x + 1] it fills 0..800
//! in a buffer of 400 bytes, 795 is a stray byte
//! ```

use std::ops::Range;

use super::{FootprintId, Prover};
use crate::isl::{Budget, System};
use crate::{Condition, Dim, Footprint, Interval, Var, gcd};

impl Prover {
    /// A range of the buffer that holds every byte that may be touched.
    pub fn hull(&self, id: FootprintId) -> Range<u64> {
        self.hulls.get(id, || {
            let mut footprint = self.footprint(id).possible();
            // Some value of the scalars is likely to pass any test of them.
            footprint.when = footprint.when.without(&Var::is_uniform);
            let footprint = footprint.tightened();
            if footprint.when == Condition::False {
                return 0..0;
            }
            let rough = footprint.rough_bounds();
            let is_close = footprint.when == Condition::True
                && (footprint.offset.is_linear() || footprint.buffer().contains(rough));
            let bounds = if is_close || !footprint.is_light() {
                Some(rough)
            } else {
                self.narrowed(id, rough)
            };
            let clip = |byte: i128| byte.clamp(0, footprint.limit.into()) as u64;
            bounds.map_or(0..0, |bounds| clip(bounds.low)..clip(bounds.high + 1))
        })
    }

    /// The first and the last byte, or the `rough` one where isl cannot tell. `None` if there is none.
    fn narrowed(&self, id: FootprintId, rough: Interval) -> Option<Interval> {
        let bytes = self.relation(id);
        self.query(Budget::Small, |query| {
            let bytes = query.load(&bytes);
            (bytes.is_empty() != Some(true)).then(|| {
                Interval::new(
                    bytes.least(0).map_or(rough.low, i128::from),
                    bytes.greatest(0).map_or(rough.high, i128::from),
                )
            })
        })
    }

    /// The range that these writes fill for sure, if they fill their whole hull.
    pub fn filled(&self, writes: &[FootprintId]) -> Option<Range<u64>> {
        self.filled.get(writes.to_vec(), || {
            let hull = writes
                .iter()
                .map(|&id| self.hull(id))
                .reduce(|all, one| all.start.min(one.start)..all.end.max(one.end))?;
            if let [only] = self.coalesced(writes)[..]
                && let footprint = self.footprint(only).tightened()
                && footprint.when == Condition::True
                && let Some(touched) = footprint.tiling()
            {
                let is_inside = footprint.buffer().contains(footprint.rough_bounds());
                return (is_inside && touched == i128::from(hull.end - hull.start)).then_some(hull);
            }
            let is_light = writes.iter().all(|&id| self.footprint(id).is_light());
            let has_loop = writes
                .iter()
                .any(|&id| self.footprint(id).mentions(&Var::is_counter));
            if (has_loop || !is_light)
                && let Some(is_filled) = self.fills_by_guess(&hull, writes)
            {
                return is_filled.then_some(hull);
            }
            if !is_light {
                return None;
            }
            let written = self.with_union(&self.certain(writes), |all| all.image().store())?;
            let all = format!("{{ [] -> [b] : {} <= b < {} }}", hull.start, hull.end);
            let is_filled = self.query(Budget::Small, |query| {
                query.parse(&all).is_subset(&query.load(&written))
            });
            is_filled?.then_some(hull)
        })
    }

    /// Whether each byte of `range` has a writer, if a guess of that writer settles it.
    fn fills_by_guess(&self, range: &Range<u64>, writes: &[FootprintId]) -> Option<bool> {
        let first = self.footprint(*writes.first()?);
        let (start, bytes) = (
            range.start.into(),
            range.end.checked_sub(range.start)?.into(),
        );
        let length = gcd(first.length.as_constant()?, bytes);
        let count = u64::try_from(bytes.checked_div(length)?)
            .ok()
            .filter(|&it| it > 0)?;
        let any = Footprint::anywhere([count, 1, 1], first.limit);
        let read = Footprint {
            offset: any.id(Dim::X).times(length).shifted(start),
            length: length.into(),
            ..any
        };
        self.by_guess(self.intern(read), &self.certain(writes))
    }

    /// A byte outside the buffer that is touched for sure, whatever the scalars are.
    pub fn stray_byte(&self, id: FootprintId) -> Option<i64> {
        self.strays.get(id, || {
            let footprint = self.footprint(id).certain().tightened();
            let inside = footprint.buffer();
            if inside.contains(footprint.rough_bounds())
                || footprint.when == Condition::False
                || footprint.mentions(&Var::is_uniform)
            {
                return None;
            }
            let system = System::new(&footprint, false);
            let bytes = self.query(Budget::Whole, |query| query.relate(&system).store());
            let outside = format!("{{ [b] -> [b] : b < 0 or b > {} }}", inside.high);
            self.query(Budget::Whole, |query| {
                let bytes = query.load(&bytes);
                if bytes.then(&self.parse(query, outside)).is_empty()? {
                    return None;
                }
                bytes
                    .greatest(0)
                    .filter(|&byte| i128::from(byte) > inside.high)
                    .or_else(|| bytes.least(0).filter(|&byte| byte < 0))
            })
        })
    }
}
