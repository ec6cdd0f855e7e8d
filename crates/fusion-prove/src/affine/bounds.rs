//! Bounds on an expression, from the intervals of its atoms.
//!
//! Adding those up loses too much where a value and its quotient cancel. So each multiple of a
//! quotient is also tried as the value less a remainder:
//!
//! ```text
//! x - 64 * (x / 64), for x below 4096       by its atoms: -4032 to 4095
//! 64 * (x / 64) is x - r, for r below 64    so the sum is r: 0 to 63
//! ```

use crate::{Affine, Atom, Interval};

impl Affine {
    /// Bounds on its values.
    pub fn interval(&self) -> Interval {
        let plain = |sum: &Self| {
            sum.terms
                .iter()
                .fold(Interval::point(sum.constant), |total, (atom, factor)| {
                    total.plus(atom.interval().times(*factor))
                })
        };
        let mut best = plain(self);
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
