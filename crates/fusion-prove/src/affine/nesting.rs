//! Bounds on sums in which quotients cancel against each other, or against their dividends.
//!
//! Nested divisions cut a number into digits, and a permuted index weighs those anew. Taking the
//! digits out again, from the lowest up, leaves each with its own small range:
//!
//! ```text
//! x % 8 + 100 * (x / 8 % 4) + 10 * (x / 32)     is  x + 92 * (x / 8) - 390 * (x / 32)
//! without x - 8 * (x / 8), which is 0 to 7          100 * (x / 8) - 390 * (x / 32)
//! without 100 times x / 8 % 4, or 0 to 300          10 * (x / 32)
//! ```
//!
//! And a sum with a quotient is itself a quotient: `x - x / 7` is `(6x + 6) / 7`, so it is not negative.

use crate::{Affine, Atom, Interval};

impl Affine {
    /// If it has terms of both signs, and more quotients than that of a remainder.
    pub(super) fn interval_by_digits(&self) -> Option<Interval> {
        let has_sign = |sign| self.terms.iter().any(|it| it.1.signum() == sign);
        let is_remainder = || match self.quotients().next() {
            Some((Atom::Floor(value, divisor, _), factor))
                if let Some((lowest, 1)) = value.lowest() =>
            {
                self.factor(lowest).checked_mul(-divisor) == Some(*factor)
            }
            _ => false,
        };
        if !has_sign(1) || !has_sign(-1) || (self.quotients().nth(1).is_none() && is_remainder()) {
            return None;
        }
        let mut quotients: Vec<_> = self.quotients().map(|(atom, _)| atom).collect();
        quotients.sort_by_cached_key(|atom| grain(atom));
        let (mut sum, mut digits) = (self.clone(), Interval::point(0));
        let mut best = sum.interval_by_terms();
        for quotient in quotients {
            let take_out = |(dividend, radix): (Self, i128)| {
                let (lowest, unit) = dividend.lowest()?;
                let factor = sum.factor(lowest);
                let weight = (factor != 0 && factor % unit == 0).then(|| factor / unit)?;
                let digit = dividend.minus(&Self::from_term(quotient).times(radix));
                let values = Interval::new(0, radix - 1).times(weight);
                Some((sum.minus(&digit.checked_times(weight)?), values))
            };
            let taken = sum.dividends(quotient).find_map(take_out);
            if let Some((rest, values)) = taken {
                (sum, digits) = (rest, digits.plus(values));
                best = best.intersection(sum.interval_by_terms().plus(digits));
            }
        }
        Some(best)
    }

    /// If it adds or subtracts a quotient, and has a term of its dividend with the other sign, or a
    /// quotient of the same terms, as in `(x + 28) / 64 - x / 64`.
    pub(super) fn interval_as_quotient(&self) -> Option<Interval> {
        let mut single = self.quotients().filter(|it| it.1.unsigned_abs() == 1);
        single
            .find_map(|(quotient, sign)| {
                self.dividends(quotient).find_map(|(dividend, radix)| {
                    let cancels = (dividend.terms.iter())
                        .any(|(atom, unit)| self.factor(atom).signum() == -unit.signum() * sign);
                    let is_twin = |(atom, factor): &(Atom, i128)| {
                        matches!(atom, Atom::Floor(other, divisor, _)
                            if (*factor, *divisor) == (-sign, radix) && other.terms == dividend.terms)
                    };
                    let cancels = cancels || self.terms.iter().any(is_twin);
                    let whole = cancels.then(|| self.numerator(quotient, &dividend, radix))??;
                    Some((whole, radix))
                })
            })
            .map(|(whole, radix)| {
                let Interval { low, high } = whole.interval_by_atoms();
                Interval::new(low.div_euclid(radix), high.div_euclid(radix))
            })
    }

    /// Its terms that are quotients.
    pub(super) fn quotients(&self) -> impl Iterator<Item = &(Atom, i128)> {
        (self.terms.iter()).filter(|(atom, _)| matches!(atom, Atom::Floor(..)))
    }

    /// The ways to read `quotient` as a value and a divisor: by each finer quotient of this sum, as
    /// `x / 32` is `x / 8 / 4`, and last as it is written.
    pub(super) fn dividends(&self, quotient: &Atom) -> impl Iterator<Item = (Self, i128)> {
        let written = match quotient {
            Atom::Floor(value, divisor, _) => Some((value, *divisor)),
            _ => None,
        };
        written.into_iter().flat_map(|(value, divisor)| {
            let finer = self.terms.iter().filter_map(move |(atom, _)| match atom {
                Atom::Floor(other, part, _) if *part < divisor && divisor % part == 0 => {
                    let gap = value.minus(other);
                    let gap =
                        (gap.is_multiple_of(*part)).then(|| gap.map_numbers(|it| it / part))?;
                    Some((gap.plus(&Self::from_term(atom)), divisor / part))
                }
                _ => None,
            });
            finer.chain(std::iter::once_with(move || ((**value).clone(), divisor)))
        })
    }

    /// What gives this sum when it is divided by `radix`. It must have the term `quotient`, which is
    /// `dividend / radix`, with a coefficient of 1 or -1.
    pub(super) fn numerator(&self, quotient: &Atom, dividend: &Self, radix: i128) -> Option<Self> {
        let sign = self.factor(quotient);
        let rest = self.minus(&Self::from_term(quotient).times(sign));
        let whole = (rest.checked_times(radix)?).plus(&dividend.checked_times(sign)?);
        Some(whole.shifted(if sign < 0 { radix - 1 } else { 0 }))
    }

    /// The term with the least coefficient, which moves it in the finest steps.
    fn lowest(&self) -> Option<(&Atom, i128)> {
        let lowest = self.terms.iter().min_by_key(|it| it.1.unsigned_abs());
        lowest.map(|(atom, factor)| (atom, *factor))
    }
}

/// About how many steps of a variable make one step of an atom.
fn grain(atom: &Atom) -> u128 {
    match atom {
        Atom::Floor(value, divisor, _) if let Some((lowest, unit)) = value.lowest() => {
            grain(lowest).saturating_mul(divisor.unsigned_abs()) / unit.unsigned_abs()
        }
        _ => 1,
    }
}
