//! Quotients and remainders by constants.
//!
//! What divides evenly moves out of a quotient, and a remainder is written with its quotient. So
//! the same digit of an id is the same atom wherever it occurs, and digits add up again:
//!
//! ```text
//! (x + 128y + 64) / 64         is  x / 64 + 2y + 1
//! x % 64                       is  x - 64 * (x / 64)
//! 64 * (x / 64) + x % 64       is  x
//! ```

use std::rc::Rc;

use crate::{Affine, Atom, Interval, gcd};

impl Affine {
    /// The quotient by a positive number, rounded down.
    pub fn floor(&self, divisor: i128) -> Self {
        let (whole, rest): (Vec<_>, Vec<_>) = self
            .terms
            .iter()
            .cloned()
            .partition(|(_, factor)| factor % divisor == 0);
        let whole = Self {
            terms: whole,
            constant: self.constant - self.constant.rem_euclid(divisor),
        }
        .map_numbers(|number| number / divisor);
        let rest = Self {
            terms: rest,
            constant: self.constant.rem_euclid(divisor),
        };
        let quotient = |interval: Interval| {
            Interval::new(
                interval.low.div_euclid(divisor),
                interval.high.div_euclid(divisor),
            )
        };
        if let exact = quotient(self.interval())
            && exact.width() == 0
        {
            return exact.low.into();
        }
        // One sign for the first term, so that `(255 - x) / 256` and `x / 256` share an atom.
        if rest.terms.first().is_some_and(|(_, factor)| *factor < 0) {
            return whole.minus(&rest.times(-1).shifted(divisor - 1).floor(divisor));
        }
        let (interval, common) = (quotient(rest.interval()), gcd(rest.step(), divisor));
        let (rest, divisor) = (
            rest.map_numbers(|number| number.div_euclid(common)),
            divisor / common,
        );
        whole.plus(&match (&rest.terms[..], rest.constant) {
            ([], _) => Self::default(),
            ([(Atom::Floor(inner, first, _), 1)], 0) if first.checked_mul(divisor).is_some() => {
                inner.floor(first * divisor)
            }
            _ => Atom::Floor(Rc::new(rest), divisor, interval).into(),
        })
    }

    /// The remainder by a positive number, from 0.
    pub fn modulo(&self, divisor: i128) -> Self {
        self.minus(&self.floor(divisor).times(divisor))
    }

    /// If it adds or subtracts one quotient: a value without that, which is negative just when it is.
    pub(crate) fn undivided(&self) -> Option<Self> {
        let mut quotients = self.quotients().filter(|it| it.1.unsigned_abs() == 1);
        match (quotients.next()?, quotients.next()) {
            ((atom @ Atom::Floor(value, divisor, _), _), None) => {
                self.numerator(atom, value, *divisor)
            }
            _ => None,
        }
    }

    /// The value within `range`, whose size is a power of two, that is equal modulo that size.
    pub fn wrapped(&self, range: Interval) -> Self {
        self.shifted(-range.low)
            .modulo(range.width() + 1)
            .shifted(range.low)
    }
}
