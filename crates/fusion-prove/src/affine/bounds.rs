//! Bounds on an expression, from the intervals of its atoms.
//!
//! Adding those up loses too much where a value and its quotient cancel. So each multiple of a
//! quotient is also tried as the value less a remainder:
//!
//! ```text
//! x - 64 * (x / 64), for x below 4096       by its atoms: -4032 to 4095
//! 64 * (x / 64) is x - r, for r below 64    so the sum is r: 0 to 63
//! ```
//!
//! Quotients that cancel in other ways are left to [`nesting`](super::nesting).
//!
//! A value can cancel against a choice too, as the start of a chunk does against its ragged end. So a
//! sum with one choice is also bounded case by case: `min(x + 64, 1000) - x` is at most 64.

use crate::{Affine, Atom, Condition, Interval};

/// Multiplying by no more than this does not wrap a coefficient.
const SMALL: u128 = 1 << 32;

impl Affine {
    /// Bounds on its values.
    pub fn interval(&self) -> Interval {
        let rough = self.interval_by_atoms();
        (self.interval_by_cases()).map_or(rough, |cases| rough.intersection(cases))
    }

    /// If just one term has a choice, on one comparison, and is that choice or its quotient.
    fn interval_by_cases(&self) -> Option<Interval> {
        let mut with_choice = self.terms.iter().filter(|(atom, _)| has_choice(atom));
        let (Some((atom, factor)), None, 2..) =
            (with_choice.next(), with_choice.next(), self.terms.len())
        else {
            return None;
        };
        let rest = self.minus(&Self::from_term(atom).times(*factor));
        match atom {
            // The rest moves into the quotient.
            Atom::Floor(value, divisor, _)
                if factor.unsigned_abs() == 1 && divisor.unsigned_abs() <= SMALL =>
            {
                let whole = value.plus(&rest.times(factor * divisor));
                let Interval { low, high } = whole.interval_by_cases()?;
                let is_exact = low > i128::MIN && high < i128::MAX;
                let quotient = Interval::new(low.div_euclid(*divisor), high.div_euclid(*divisor));
                is_exact.then(|| quotient.times(*factor))
            }
            Atom::Choice(choice, _)
                if factor.unsigned_abs() <= SMALL
                    && let (Condition::NotNegative(test), then, otherwise) = &**choice =>
            {
                // In a minimum, this multiple of the test is the distance between the two cases.
                let scale = then
                    .minus(otherwise)
                    .times(*factor)
                    .step()
                    .checked_div(test.step())
                    .filter(|it| it.unsigned_abs() <= SMALL)?;
                let case = |value: &Self, not_negative: &Self| {
                    let (sum, slack) =
                        (rest.plus(&value.times(*factor)), not_negative.times(scale));
                    let low = sum.minus(&slack).interval_by_atoms().low;
                    let high = sum.plus(&slack).interval_by_atoms().high;
                    sum.interval_by_atoms()
                        .intersection(Interval::new(low, high))
                };
                Some(case(then, test).hull(case(otherwise, &test.times(-1).shifted(-1))))
            }
            _ => None,
        }
    }

    /// The sum of its terms' bounds.
    pub(crate) fn interval_by_terms(&self) -> Interval {
        self.terms
            .iter()
            .fold(Interval::point(self.constant), |total, (atom, factor)| {
                total.plus(atom.interval().times(*factor))
            })
    }

    pub(super) fn interval_by_atoms(&self) -> Interval {
        let plain = Self::interval_by_terms;
        if self.terms.len() < 2 || self.quotients().next().is_none() {
            return plain(self);
        }
        let nested = [self.interval_by_digits(), self.interval_as_quotient()];
        let mut best = (nested.into_iter().flatten()).fold(plain(self), Interval::intersection);
        let mut floors: Vec<_> = self
            .terms
            .iter()
            .filter(|(atom, _)| matches!(atom, Atom::Floor(..)))
            .collect();
        floors.sort_by_key(|(atom, factor)| {
            std::cmp::Reverse(atom.interval().times(*factor).width())
        });
        let (mut sum, mut slack) = (None, Interval::point(0));
        for (atom, _) in floors {
            let current: &Self = sum.as_ref().unwrap_or(self);
            let (Atom::Floor(value, divisor, _), Some(&(_, factor))) =
                (atom, current.terms.iter().find(|(each, _)| each == atom))
            else {
                continue;
            };
            if factor % divisor != 0 {
                continue;
            }
            let quotient = Self::from_term(atom).times(factor);
            let trial = current
                .minus(&quotient)
                .plus(&value.times(factor / divisor));
            let trial_slack = slack.plus(Interval::new(0, divisor - 1).times(-factor / divisor));
            let interval = plain(&trial).plus(trial_slack);
            let is_better = interval.width() <= plain(current).plus(slack).width();
            best = best.intersection(interval);
            if is_better {
                (sum, slack) = (Some(trial), trial_slack);
            }
        }
        best
    }
}

/// Whether it is a choice, or the quotient of a sum with one.
fn has_choice(atom: &Atom) -> bool {
    match atom {
        Atom::Var(..) => false,
        Atom::Floor(value, ..) => value
            .terms
            .iter()
            .any(|it| matches!(it.0, Atom::Choice(..))),
        Atom::Choice(..) => true,
    }
}
