//! Tells from remainders alone that two accesses never touch one byte.
//!
//! A kernel with a thousand accesses to the fields of one structure has a million pairs of them,
//! whose ranges all overlap. This test is a few instructions for each.
//!
//! ```text
//! t[3x] on floats        touches bytes that leave 0 to 3 when divided by 12
//! t[6x + 4] on floats    touches those that leave 16 to 19 of 24, and so 4 to 7 of 12
//! ```

use crate::{Footprint, gcd};

/// The bytes from `start + k * period` on, `length` of them, for every integer `k`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Residues {
    period: u64,
    start: u64,
    length: u64,
}

impl Residues {
    /// Every byte.
    pub const ALL: Self = Self {
        period: 1,
        start: 0,
        length: 1,
    };

    /// Whether some byte may be among both.
    pub fn may_meet(self, other: Self) -> bool {
        let (period, [one, two]) = if self.period == other.period {
            (self.period, [self.start, other.start])
        } else {
            let period = gcd(self.period.into(), other.period.into()) as u64;
            (period, [self.start % period, other.start % period])
        };
        let ahead = |from: u64, to: u64| {
            if to < from {
                period - (from - to)
            } else {
                to - from
            }
        };
        ahead(one, two) < self.length || ahead(two, one) < other.length
    }
}

impl Footprint {
    /// Residues that hold every byte that may be touched.
    pub fn residues(&self) -> Residues {
        let step = self.offset.step();
        match (
            u64::try_from(step),
            u64::try_from(self.length.interval().high),
        ) {
            (Ok(period @ 1..), Ok(length)) => Residues {
                period,
                start: self.offset.constant_term().rem_euclid(step) as u64,
                length,
            },
            _ => Residues::ALL,
        }
    }
}
