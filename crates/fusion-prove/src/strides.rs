//! Tells from the strides alone that no two items or rounds of an access touch one byte.
//!
//! That is so if each stride reaches past all the smaller ones together. Most accesses are of this
//! kind, and need no isl.
//!
//! ```text
//! t[x + 100y] on floats, for x below 100 and y below 5
//! x takes 99 steps of 4 bytes, the length, and with that covers 400
//! y takes 4 steps of 400 bytes, which is no less, so 2000 different bytes are touched
//! ```

use crate::{Atom, Dim, Footprint, Var};

impl Footprint {
    /// Whether both have the same offset and length, and no two items or rounds touch one byte.
    pub(crate) fn tiles_like(&self, other: &Self) -> bool {
        self.offset == other.offset && self.length == other.length && self.tiling().is_some()
    }

    /// If no two items or rounds can touch one byte, by the strides alone: how many bytes they
    /// touch together.
    pub(crate) fn tiling(&self) -> Option<i128> {
        let mut strides = self.strides()?;
        strides.sort_unstable();
        let length = self.length.as_constant()?;
        let (mut covered, mut touched) = (length, length);
        for (stride, steps) in strides {
            if stride < covered {
                return None;
            }
            touched = touched.checked_mul(steps + 1)?;
            covered = covered.checked_add(stride.checked_mul(steps)?)?;
        }
        Some(touched)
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
        for (axis, mut quotients) in Dim::ALL.into_iter().zip(quotients) {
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
