//! Which way the choices in an expression go, where some facts hold.
//!
//! ```text
//! n - i > 64 ? i + 64 : n      is  i + 64  where i + 64 < n
//! r == 0 ? x : x + 64r         is  x + 64r, since the sides agree where the first is taken
//! ```
//!
//! One expression takes many questions, so each gets the small budget and is remembered.

use super::Prover;
use super::values::values;
use crate::isl::Budget;
use crate::{Affine, Atom, Condition, Interval};

impl Prover {
    /// Whether a condition holds for no item of `shape`. `None` unless isl soon tells.
    pub fn is_impossible(&self, shape: [u64; 3], condition: Condition) -> Option<bool> {
        if condition == Condition::False {
            return Some(true);
        }
        self.impossible.get((shape, condition.clone()), || {
            self.query(Budget::Small, |query| {
                values(query, shape, &condition, &0.into()).is_empty()
            })
        })
    }

    /// An expression that is equal where `facts` hold, without the choices that go
    /// one way there, or make no difference. `None` if isl ran out of its budget.
    pub fn simplified(&self, shape: [u64; 3], facts: &Condition, value: &Affine) -> Option<Affine> {
        let mut has_lasted = true;
        let value = value.with_choices(&mut |_, choice| {
            let made = has_lasted
                .then(|| self.made(shape, facts, choice))
                .flatten();
            has_lasted = made.is_some();
            made?
        });
        has_lasted.then_some(value)
    }

    /// The value of a choice, if one expression serves for both sides. `None` as for `simplified`.
    fn made(
        &self,
        shape: [u64; 3],
        facts: &Condition,
        (condition, then, otherwise): &(Condition, Affine, Affine),
    ) -> Option<Option<Affine>> {
        let [holds, fails] = [condition.clone(), condition.not()].map(|it| it.and(facts.clone()));
        for (other, side) in [(&fails, then), (&holds, otherwise)] {
            if self.is_impossible(shape, other.clone())? {
                return self.simplified(shape, facts, side).map(Some);
            }
        }
        let then = self.simplified(shape, &holds, then)?;
        let otherwise = self.simplified(shape, &fails, otherwise)?;
        let gap = then.minus(&otherwise);
        // A test with two values says itself how much of the gap to add.
        if let (Some(gap), Condition::NotNegative(test)) = (gap.as_constant(), condition)
            && test.interval() == Interval::new(-1, 0)
            && !test
                .terms()
                .iter()
                .any(|it| matches!(it.0, Atom::Choice(..)))
            && gap.abs() > 1
        {
            return Some(Some(then.plus(&test.times(gap))));
        }
        // isl takes every address for 0.
        if gap.has_base() || gap.as_constant().is_some_and(|gap| gap != 0) {
            return Some(None);
        }
        let differ = Condition::equal(&gap, &0.into()).not();
        for (other, side) in [(fails, then), (holds, otherwise)] {
            if self.is_impossible(shape, other.and(differ.clone()))? {
                return Some(Some(side));
            }
        }
        Some(None)
    }
}
