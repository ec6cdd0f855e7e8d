//! Sums of variables, rounded-down quotients and choices: what isl can reason about exactly.
//!
//! Every variable carries the interval that it stays in, and every operation simplifies by those. For
//! `x` below 64, `x / 64` is 0 and `min(x, 100)` is `x`. Numbers are mathematical integers, and
//! where a machine's wrap around, [`Affine::wrapped`] says so.

mod bounds;
mod choice;
mod display;
mod division;
mod idioms;
mod nesting;

use std::rc::Rc;

use crate::{Condition, Interval, Var};

/// What a coefficient multiplies. The intervals hold wherever the expression is used.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    /// A variable.
    Var(Var, Interval),
    /// A quotient by a number above 1, rounded down.
    Floor(Rc<Affine>, i128, Interval),
    /// The first value if the condition holds, else the second.
    Choice(Rc<(Condition, Affine, Affine)>, Interval),
}

impl Atom {
    fn interval(&self) -> Interval {
        match self {
            Self::Var(_, interval) | Self::Floor(_, _, interval) | Self::Choice(_, interval) => {
                *interval
            }
        }
    }
}

/// A sum in a normal form: sorted atoms with coefficients that are not 0, and a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Affine {
    terms: Vec<(Atom, i128)>,
    constant: i128,
}

impl From<i128> for Affine {
    fn from(constant: i128) -> Self {
        Self {
            terms: Vec::new(),
            constant,
        }
    }
}

impl From<Atom> for Affine {
    fn from(atom: Atom) -> Self {
        let interval = atom.interval();
        let is_number = interval.width() == 0 && !matches!(atom, Atom::Var(Var::Base(_), _));
        if is_number {
            interval.low.into()
        } else {
            Self {
                terms: vec![(atom, 1)],
                constant: 0,
            }
        }
    }
}

/// The greatest common divisor, which is not negative. That of 0 and 0 is 0.
pub fn gcd(left: i128, right: i128) -> i128 {
    if right == 0 {
        left.abs()
    } else {
        gcd(right, left % right)
    }
}

impl Affine {
    /// A few hundred numbers below this can be added without overflow.
    const GREAT: i128 = 1 << 118;

    /// A variable that stays within `interval`, or its value if that leaves only one.
    pub fn var(var: Var, interval: Interval) -> Self {
        Atom::Var(var, interval).into()
    }

    /// One atom as it is.
    pub fn from_term(atom: &Atom) -> Self {
        Self {
            terms: vec![(atom.clone(), 1)],
            constant: 0,
        }
    }

    /// The address in a pointer parameter.
    pub fn base(param: usize) -> Self {
        Self::var(Var::Base(param), Interval::point(0))
    }

    /// The atoms with their coefficients.
    pub fn terms(&self) -> &[(Atom, i128)] {
        &self.terms
    }

    /// What is added to the terms.
    pub fn constant_term(&self) -> i128 {
        self.constant
    }

    /// Its value, if it has no terms.
    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The coefficient of a variable itself, leaving aside its uses within other atoms.
    pub fn coefficient(&self, wanted: Var) -> i128 {
        self.terms
            .iter()
            .find(|(atom, _)| matches!(atom, Atom::Var(var, _) if *var == wanted))
            .map_or(0, |&(_, factor)| factor)
    }

    /// The coefficient of an atom.
    pub(crate) fn factor(&self, wanted: &Atom) -> i128 {
        let term = self.terms.iter().find(|(atom, _)| atom == wanted);
        term.map_or(0, |&(_, factor)| factor)
    }

    /// The sum without the variables that `unwanted` picks. Their uses within other atoms stay.
    pub fn without(&self, unwanted: impl Fn(Var) -> bool) -> Self {
        let terms = self
            .terms
            .iter()
            .filter(|(atom, _)| !matches!(atom, Atom::Var(var, _) if unwanted(*var)));
        Self {
            terms: terms.cloned().collect(),
            constant: self.constant,
        }
    }

    /// An address as the one parameter that it starts from, and the offset.
    pub fn split_base(&self) -> Option<(usize, Self)> {
        let offset = self.without(|var| matches!(var, Var::Base(_)));
        match self.minus(&offset).terms() {
            [(Atom::Var(Var::Base(param), _), 1)] if !offset.has_base() => Some((*param, offset)),
            _ => None,
        }
    }

    /// Whether it is a sum of variables alone.
    pub fn is_linear(&self) -> bool {
        self.terms
            .iter()
            .all(|(atom, _)| matches!(atom, Atom::Var(..)))
    }

    /// A number that divides the difference of any two of its values, or 0 for a constant.
    pub fn step(&self) -> i128 {
        self.terms
            .iter()
            .fold(0, |step, &(_, factor)| gcd(step, factor))
    }

    /// Whether its coefficients show that `divisor` divides all its values.
    pub fn is_multiple_of(&self, divisor: i128) -> bool {
        gcd(self.step(), self.constant) % divisor == 0
    }

    /// Whether it uses a variable that `wanted` picks, at any depth.
    pub fn mentions(&self, wanted: &impl Fn(Var) -> bool) -> bool {
        self.terms.iter().any(|(atom, _)| match atom {
            Atom::Var(var, _) => wanted(*var),
            Atom::Floor(value, ..) => value.mentions(wanted),
            Atom::Choice(choice, _) => {
                choice.0.mentions(wanted) || choice.1.mentions(wanted) || choice.2.mentions(wanted)
            }
        })
    }

    /// Whether it is an address, or is made from one.
    pub fn has_base(&self) -> bool {
        self.mentions(&|var| matches!(var, Var::Base(_)))
    }

    /// Whether it uses a value that is not understood.
    pub fn has_opaque(&self) -> bool {
        self.mentions(&Var::is_opaque)
    }

    /// The number of atoms, at any depth.
    pub fn weight(&self) -> usize {
        let weigh = |(atom, _): &(Atom, i128)| match atom {
            Atom::Var(..) => 1,
            Atom::Floor(value, ..) => 1 + value.weight(),
            Atom::Choice(choice, _) => {
                1 + choice.0.weight() + choice.1.weight() + choice.2.weight()
            }
        };
        self.terms.iter().map(weigh).sum()
    }

    // Coefficients wrap at 2^128. That is exact modulo 2^64, which is all that machine integers
    // need, and values that are read as numbers are far smaller.

    /// The sum.
    pub fn plus(&self, other: &Self) -> Self {
        let mut terms = self.terms.clone();
        for (atom, factor) in &other.terms {
            match terms.binary_search_by(|(each, _)| each.cmp(atom)) {
                Ok(at) => terms[at].1 = terms[at].1.wrapping_add(*factor),
                Err(at) => terms.insert(at, (atom.clone(), *factor)),
            }
        }
        terms.retain(|&(_, factor)| factor != 0);
        Self {
            terms,
            constant: self.constant.wrapping_add(other.constant),
        }
    }

    /// The difference.
    pub fn minus(&self, other: &Self) -> Self {
        self.plus(&other.times(-1))
    }

    /// The sum with a constant.
    pub fn shifted(&self, by: i128) -> Self {
        Self {
            terms: self.terms.clone(),
            constant: self.constant.wrapping_add(by),
        }
    }

    /// The product with a constant.
    pub fn times(&self, factor: i128) -> Self {
        self.map_numbers(|number| number.wrapping_mul(factor))
    }

    /// The product with a constant, if neither its coefficients nor its values come near wrapping.
    pub fn checked_times(&self, factor: i128) -> Option<Self> {
        let add = |sum: u128, (atom, each): &(Atom, i128)| {
            let Interval { low, high } = atom.interval();
            let most = low.unsigned_abs().max(high.unsigned_abs()).max(1);
            sum.checked_add(most.checked_mul(each.unsigned_abs())?)
        };
        let most = (self.terms.iter()).try_fold(self.constant.unsigned_abs(), add)?;
        (most.checked_mul(factor.unsigned_abs())? < Self::GREAT.unsigned_abs())
            .then(|| self.times(factor))
    }

    /// An expression that is equal modulo `2^bits`, with small coefficients.
    pub fn truncated(&self, bits: u32) -> Self {
        self.map_numbers(|number| match number << (128 - bits) >> (128 - bits) {
            // Half the modulus is its own negative, and the positive one keeps sums in range.
            half if half == -(1 << (bits - 1)) && number > 0 => -half,
            small => small,
        })
    }

    fn map_numbers(&self, change: impl Fn(i128) -> i128) -> Self {
        let terms = self
            .terms
            .iter()
            .map(|(atom, factor)| (atom.clone(), change(*factor)))
            .filter(|&(_, factor)| factor != 0);
        Self {
            terms: terms.collect(),
            constant: change(self.constant),
        }
    }

    /// The expression with the variables for which `value` gives something replaced by that.
    pub fn substituted(&self, value: &impl Fn(Var, Interval) -> Option<Self>) -> Self {
        self.terms
            .iter()
            .fold(self.constant.into(), |sum: Self, (atom, factor)| {
                let replaced = match atom {
                    Atom::Var(var, interval) => {
                        value(*var, *interval).unwrap_or_else(|| atom.clone().into())
                    }
                    Atom::Floor(inner, divisor, _) => inner.substituted(value).floor(*divisor),
                    Atom::Choice(choice, _) => Self::choice(
                        choice.0.substituted(value),
                        choice.1.substituted(value),
                        choice.2.substituted(value),
                    ),
                };
                sum.plus(&replaced.times(*factor))
            })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::Dim;

    const SIDE: i128 = 12;

    /// An expression over two ids, with its value at each of their points.
    fn expression() -> impl Strategy<Value = (Affine, Vec<i128>)> {
        let id = |axis: Dim| {
            let values = (0..SIDE * SIDE).map(|point| {
                if axis == Dim::X {
                    point % SIDE
                } else {
                    point / SIDE
                }
            });
            (
                Affine::var(Var::Id(axis), Interval::new(0, SIDE - 1)),
                values.collect::<Vec<_>>(),
            )
        };
        let leaf = prop_oneof![
            Just(id(Dim::X)),
            Just(id(Dim::Y)),
            (-20..20i128).prop_map(|n| (n.into(), vec![n; (SIDE * SIDE) as usize]))
        ];
        leaf.prop_recursive(5, 24, 2, |inner| {
            (0..8, inner.clone(), inner, 1..13i128).prop_map(
                |(operation, (a, left), (b, right), n)| {
                    let (expression, value): (_, &dyn Fn(i128, i128) -> i128) = match operation {
                        0 => (a.plus(&b), &|a, b| a + b),
                        1 => (a.minus(&b.times(n)), &|a, b| a - b * n),
                        2 => (a.floor(n), &|a, _| a.div_euclid(n)),
                        3 => (a.modulo(n), &|a, _| a.rem_euclid(n)),
                        4 => (a.minimum(&b), &|a, b| a.min(b)),
                        5 => (a.maximum(&b), &|a, b| a.max(b)),
                        6 => (
                            a.times(n).truncated(4).wrapped(Interval::of_width(4, true)),
                            &|a, _| (a * n + 8).rem_euclid(16) - 8,
                        ),
                        _ => (
                            Affine::choice(Condition::equal(&a, &b).not(), a.times(n), b.times(2)),
                            &|a, b| if a == b { b * 2 } else { a * n },
                        ),
                    };
                    (
                        expression,
                        left.iter().zip(right).map(|(&a, b)| value(a, b)).collect(),
                    )
                },
            )
        })
    }

    proptest! {
        #[test]
        fn simplified_expressions_keep_their_values_and_bounds((expression, values) in expression()) {
            let interval = expression.interval();
            for (point, value) in (0..).zip(values) {
                let at = expression.substituted(&|var, _| Some(Affine::from(if var == Var::Id(Dim::X) { point % SIDE } else { point / SIDE })));
                prop_assert_eq!(at.as_constant(), Some(value));
                prop_assert!(interval.contains(Interval::point(value)));
            }
        }
    }

    #[test]
    fn the_rounds_in_a_chunk_with_a_ragged_end_are_few() {
        let id = Affine::var(Var::Id(Dim::X), Interval::new(0, 65535));
        let start = id.floor(64).times(4096);
        let end = start.shifted(4096).minimum(&4_193_305.into());
        let rounds = end
            .minus(&start)
            .minus(&id.modulo(64))
            .shifted(63)
            .floor(64);
        assert_eq!(rounds.interval().high, 64);
    }

    #[test]
    fn the_rounds_of_a_group_in_a_ragged_row_are_few() {
        let id = Affine::var(Var::Id(Dim::X), Interval::new(0, 719_871));
        let last = id.modulo(64).times(-1).shifted(99).floor(64);
        assert_eq!(last.interval(), Interval::new(0, 1));
    }

    #[test]
    fn group_and_lane_add_up_to_the_id() {
        let id = Affine::var(Var::Id(Dim::X), Interval::new(0, 4095));
        assert_eq!(id.floor(64).times(64).plus(&id.modulo(64)), id);
        assert_eq!(id.modulo(64).interval(), Interval::new(0, 63));
    }
}
