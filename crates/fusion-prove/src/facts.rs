//! What follows from a condition at a glance, without isl.
//!
//! ```text
//! x - 5 >= 0                    implies x - 1 >= 0, and so decides  x > 0 ? a : b
//! (c ? x : 0) - 1 >= 0          rules out the second side of that choice
//! (x + 7) / 8 - i - 1 >= 0      is  x - 8i - 1 >= 0
//! ```

use crate::{Affine, Atom, Condition};

impl Condition {
    /// Whether `claim` is seen to hold wherever this does.
    pub fn implies(&self, claim: &Self) -> bool {
        match (self, claim) {
            (_, Self::True) => true,
            (_, Self::All(claims)) => claims.iter().all(|claim| self.implies(claim)),
            (Self::All(facts), _) => facts.iter().any(|fact| fact.implies(claim)),
            _ if self == claim => true,
            (_, Self::Any(claims)) => claims.iter().any(|claim| self.implies(claim)),
            (Self::NotNegative(fact), Self::NotNegative(claim)) => {
                fact.terms() == claim.terms() && fact.constant_term() <= claim.constant_term()
            }
            _ => false,
        }
    }

    /// `left >= right`, multiplied out if the sides differ by one quotient.
    pub fn at_least_undivided(left: &Affine, right: &Affine) -> Self {
        let value = left.minus(right);
        Self::at_least(&value.undivided().unwrap_or(value), &0.into())
    }

    /// Whether it is seen to fail if `atom` has that value.
    fn rules_out(&self, atom: &Atom, value: &Affine) -> bool {
        self.parts().iter().any(|fact| match fact {
            Self::NotNegative(sum) if sum.factor(atom) != 0 => {
                let change = value
                    .minus(&Affine::from_term(atom))
                    .times(sum.factor(atom));
                sum.plus(&change).interval().high < 0
            }
            _ => false,
        })
    }
}

impl Affine {
    /// An expression that is equal where `facts` hold, without the choices that they are seen to make.
    pub fn given(&self, facts: &Condition) -> Self {
        self.with_choices(&mut |atom, (condition, then, otherwise)| {
            if facts.implies(condition) || facts.rules_out(atom, otherwise) {
                Some(then.given(facts))
            } else if facts.implies(&condition.not()) || facts.rules_out(atom, then) {
                Some(otherwise.given(facts))
            } else {
                None
            }
        })
    }
}
