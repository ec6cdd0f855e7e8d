//! One of two values, by a condition. A common factor and a common base address stay outside, so
//! `c ? p + 8x : p + 4` is `p + 4 * (c ? 2x : 1)`, which still shows its buffer and its alignment.

use std::rc::Rc;

use crate::{Affine, Atom, Condition, Interval, Var, gcd};

/// A condition, the value where it holds, and the value elsewhere.
type Choice = (Condition, Affine, Affine);

impl Affine {
    /// `condition ? then : otherwise`
    pub fn choice(condition: Condition, then: Self, otherwise: Self) -> Self {
        let interval = then.interval().hull(otherwise.interval());
        Self::bounded_choice(condition, then, otherwise, interval)
    }

    fn bounded_choice(
        condition: Condition,
        then: Self,
        otherwise: Self,
        interval: Interval,
    ) -> Self {
        match condition {
            Condition::True => then,
            Condition::False => otherwise,
            _ if then == otherwise => then,
            // Bases stay outside, where they can be taken off. Their interval would hide them.
            _ if then.has_base() || otherwise.has_base() => {
                let base = then.minus(&then.without(|var| matches!(var, Var::Base(_))));
                let (left, right) = (then.minus(&base), otherwise.minus(&base));
                if left.has_base() || right.has_base() {
                    return Self::from_term(&Atom::Choice(
                        Rc::new((condition, then, otherwise)),
                        interval,
                    ));
                }
                base.plus(&Self::choice(condition, left, right))
            }
            _ => {
                let common = [&then, &otherwise].iter().fold(0, |common, side| {
                    gcd(gcd(common, side.step()), side.constant)
                });
                let [then, otherwise] =
                    [then, otherwise].map(|side| side.map_numbers(|number| number / common));
                let interval = Interval::new(
                    interval.low.div_euclid(common),
                    interval.high.div_euclid(common),
                );
                Self::from(Atom::Choice(
                    Rc::new((condition, then, otherwise)),
                    interval,
                ))
                .times(common)
            }
        }
    }

    /// The expression with the choices for which `value` gives something replaced by that. They may
    /// be within quotients, and a quotient with two values, as most wrapping is, counts as one.
    pub fn with_choices(&self, value: &mut dyn FnMut(&Atom, &Choice) -> Option<Self>) -> Self {
        let mut sum = self.clone();
        for (atom, factor) in &self.terms {
            let replaced = match atom {
                Atom::Var(..) => None,
                Atom::Choice(choice, _) => value(atom, choice),
                Atom::Floor(inner, divisor, Interval { low, high }) => {
                    let changed = inner.with_choices(value);
                    if changed != **inner {
                        Some(changed.floor(*divisor))
                    } else if high - low == 1 {
                        let is_high = Condition::at_least(inner, &(high * divisor).into());
                        value(atom, &(is_high, (*high).into(), (*low).into()))
                    } else {
                        None
                    }
                }
            };
            if let Some(replaced) = replaced {
                sum = sum.plus(&replaced.minus(&Self::from_term(atom)).times(*factor));
            }
        }
        sum
    }

    /// The lesser of two.
    pub fn minimum(&self, other: &Self) -> Self {
        let (left, right) = (self.interval(), other.interval());
        let interval = Interval::new(left.low.min(right.low), left.high.min(right.high));
        if left.low >= right.high {
            return other.clone();
        }
        Self::bounded_choice(
            Condition::at_least(other, self),
            self.clone(),
            other.clone(),
            interval,
        )
    }

    /// The greater of two.
    pub fn maximum(&self, other: &Self) -> Self {
        self.times(-1).minimum(&other.times(-1)).times(-1)
    }
}
