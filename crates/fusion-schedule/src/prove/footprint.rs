//! The bytes that each work-item touches in one access.

use fusion_core::{Axis, Remapper};

use crate::symbolic::{Affine, AnyItem, Atom, Condition, Interval, Var};

/// Item `(x, y, z)` of `shape` touches `length` bytes from `offset`, for all values of the loop
/// counters and some values of the opaque variables for which `when` holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Footprint {
    pub shape: [u64; 3],
    pub when: Condition,
    pub offset: Affine,
    pub length: Affine,
    /// The size of the buffer. Launches are taken to stay in bounds, so nothing lies outside it.
    pub limit: u64,
}

impl Footprint {
    /// The largest buffer, in bytes.
    pub(crate) const NO_LIMIT: u64 = 1 << 44;

    /// What any item may touch when nothing is known.
    pub(crate) fn anywhere(shape: [u64; 3], limit: u64) -> Self {
        Self {
            shape,
            when: Condition::True,
            offset: Self::any_offset(),
            length: 1.into(),
            limit,
        }
    }

    pub(crate) fn any_offset() -> Affine {
        Affine::var(
            Var::Opaque(usize::MAX),
            Interval::new(0, Self::NO_LIMIT.into()),
        )
    }

    pub(crate) fn mentions(&self, wanted: &impl Fn(Var) -> bool) -> bool {
        self.when.mentions(wanted) || self.offset.mentions(wanted) || self.length.mentions(wanted)
    }

    pub(crate) fn substituted(&self, value: &impl Fn(Var, Interval) -> Option<Affine>) -> Self {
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

    /// The same bytes, by the items of the fused launch that play this footprint's items.
    pub(crate) fn remapped(&self, remapper: &Remapper) -> Self {
        let item = AnyItem(remapper.fused());
        let mut moved = self.substituted(&|var, _| {
            if let Var::Id(axis) = var {
                Some(remapper.position(&item, axis))
            } else {
                None
            }
        });
        if let Some(guard) = remapper.guard(&item) {
            let [start, end] =
                [guard.start, guard.end].map(|bound| Affine::from(i128::from(bound)));
            moved.when = Condition::all([
                moved.when,
                Condition::at_least(&guard.id, &start),
                Condition::less(&guard.id, &end),
            ]);
        }
        Self {
            shape: remapper.fused().global(),
            ..moved
        }
    }

    /// Bounds on the bytes, without regard to `when` or the limit.
    pub(crate) fn rough_bounds(&self) -> Interval {
        self.offset
            .interval()
            .plus(Interval::new(0, self.length.interval().high - 1))
    }

    /// If no two items or rounds can touch one byte, by the strides alone: whether together they
    /// leave no gap.
    pub(super) fn tiling(&self) -> Option<bool> {
        let mut strides = self.strides()?;
        strides.sort_unstable();
        let (mut covered, mut dense) = (self.length.as_constant()?, true);
        for (stride, steps) in strides {
            if stride < covered {
                return None;
            }
            dense &= stride == covered;
            covered = covered.checked_add(stride.checked_mul(steps)?)?;
        }
        Some(dense)
    }

    /// The offset as a sum of independent counts: the stride and the last value of each. An id that
    /// is divided, as into group and lane, counts as its digits.
    fn strides(&self) -> Option<Vec<(i128, i128)>> {
        let (mut strides, mut quotients) = (Vec::new(), <[Vec<(i128, i128)>; 3]>::default());
        for (atom, factor) in self.offset.terms() {
            match atom {
                Atom::Var(Var::Counter(_), interval) => {
                    strides.push((factor.abs(), interval.width()))
                }
                Atom::Var(Var::Id(_), _) => {}
                Atom::Floor(inner, divisor, _)
                    if let ([(Atom::Var(Var::Id(axis), _), 1)], 0) =
                        (inner.terms(), inner.constant_term()) =>
                {
                    quotients[axis.index()].push((*divisor, *factor));
                }
                _ => return None,
            }
        }
        for (axis, mut quotients) in Axis::ALL.into_iter().zip(quotients) {
            quotients.sort_unstable();
            quotients.push((self.shape[axis.index()].into(), 0));
            let (mut place, mut stride) = (1, self.offset.coefficient(Var::Id(axis)));
            for (next, factor) in quotients {
                let radix = (next % place == 0).then_some(next / place)?;
                strides.extend((radix > 1).then_some((stride.abs(), radix - 1)));
                (place, stride) = (next, stride.checked_mul(radix)?.checked_add(factor)?);
            }
        }
        Some(strides)
    }
}
