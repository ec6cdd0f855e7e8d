//! The bytes that each work-item touches in one access.
//!
//! An opaque value gives a footprint two readings. `if (flags[x]) t[x] = 0` *may* write every `t[x]`,
//! which is [`Footprint::possible`], and *must* write none, which is [`Footprint::certain`].

use crate::isl::System;
use crate::{Affine, Atom, Condition, Dim, Interval, OpaqueId, Var};

/// Item `(x, y, z)` of `shape` touches `length` bytes from `offset`, for all values of the loop
/// counters and some values of the opaque variables for which `when` holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Footprint {
    /// The number of items along each dimension.
    pub shape: [u64; 3],
    /// When the access is made.
    pub when: Condition,
    /// Its first byte, from the start of the buffer.
    pub offset: Affine,
    /// Its size in bytes.
    pub length: Affine,
    /// The size of the buffer. Launches are taken to stay in bounds, so nothing lies outside it.
    pub limit: u64,
}

impl Footprint {
    /// The largest buffer, in bytes.
    pub const NO_LIMIT: u64 = 1 << 44;

    /// What any item may touch when nothing is known.
    pub fn anywhere(shape: [u64; 3], limit: u64) -> Self {
        Self {
            shape,
            when: Condition::True,
            offset: Self::any_offset(),
            length: 1.into(),
            limit,
        }
    }

    /// An offset of which nothing is known.
    fn any_offset() -> Affine {
        Affine::var(
            Var::Opaque(OpaqueId(usize::MAX)),
            Interval::new(0, Self::NO_LIMIT.into()),
        )
    }

    /// Whether any part of it uses a variable that `wanted` picks.
    pub fn mentions(&self, wanted: &impl Fn(Var) -> bool) -> bool {
        self.when.mentions(wanted) || self.offset.mentions(wanted) || self.length.mentions(wanted)
    }

    /// Whether isl can be expected to find useful extremes, and soon. That takes far longer than to
    /// tell whether two footprints meet.
    pub(crate) fn is_light(&self) -> bool {
        const MOST_HIDDEN: usize = 5;
        let is_tested = |var| self.when.mentions(&|each| each == var);
        let is_free =
            (self.offset).mentions(&|var| var.is_uniform() || (var.is_opaque() && !is_tested(var)));
        !is_free && System::new(self, false).hidden_count() <= MOST_HIDDEN
    }

    /// See [`Affine::substituted`]. The shape stays.
    pub fn substituted(&self, value: &impl Fn(Var, Interval) -> Option<Affine>) -> Self {
        Self {
            when: self.when.substituted(value),
            offset: self.offset.substituted(value),
            length: self.length.substituted(value),
            ..*self
        }
    }

    /// The part that is touched for sure, whatever the opaque values are.
    pub(crate) fn certain(&self) -> Self {
        let known = !self.offset.has_opaque() && !self.length.has_opaque();
        Self {
            when: if known {
                self.when.certain()
            } else {
                Condition::False
            },
            ..self.clone()
        }
    }

    /// All that may be touched, without the conditions on data that say nothing about where.
    pub(crate) fn possible(&self) -> Self {
        let is_data = self.offset.has_opaque() || self.length.has_opaque();
        Self {
            when: if is_data {
                self.when.clone()
            } else {
                self.when.without(&Var::is_opaque)
            },
            ..self.clone()
        }
    }

    /// The bytes of the buffer.
    pub(crate) fn buffer(&self) -> Interval {
        Interval::new(0, i128::from(self.limit) - 1)
    }

    /// The id of any item of the shape.
    pub(crate) fn id(&self, dim: Dim) -> Affine {
        let last = i128::from(self.shape[dim.index()]) - 1;
        Affine::var(Var::Id(dim), Interval::new(0, last))
    }

    /// The ids that the plainest guards, such as `x < 1000`, let through.
    pub fn ids(&self) -> [Interval; 3] {
        let mut ids = self
            .shape
            .map(|size| Interval::new(0, i128::from(size) - 1));
        for part in self.when.parts() {
            if let Condition::NotNegative(value) = part
                && let [(Atom::Var(Var::Id(axis), _), slope)] = *value.terms()
            {
                let (ids, edge) = (
                    &mut ids[axis.index()],
                    value.constant_term().div_euclid(slope.abs()),
                );
                *ids = ids.intersection(if slope > 0 {
                    Interval::new(-edge, ids.high)
                } else {
                    Interval::new(0, edge)
                });
            }
        }
        ids
    }

    /// The same bytes, from just the items that those guards let through, numbered from 0.
    pub(crate) fn tightened(&self) -> Self {
        let ids = self.ids();
        if ids.iter().any(|ids| ids.width() < 0) {
            return Self {
                when: Condition::False,
                ..self.clone()
            };
        }
        let moved = self.substituted(&|var, _| match var {
            Var::Id(axis) => {
                let ids = ids[axis.index()];
                Some(Affine::var(var, Interval::new(0, ids.width())).shifted(ids.low))
            }
            _ => None,
        });
        Self {
            shape: ids.map(|ids| ids.width() as u64 + 1),
            ..moved
        }
    }

    /// Bounds on the bytes, without regard to `when` or the limit.
    pub(crate) fn rough_bounds(&self) -> Interval {
        self.offset
            .interval()
            .plus(Interval::new(0, self.length.interval().high - 1))
    }
}
