//! Conditions over [`Affine`] expressions, with negations pushed down to the comparisons.
//!
//! The constructors decide what the intervals decide, flatten and sort. For `x` from 0 to 99,
//! `x < 100 and x != 0` is the one comparison `x - 1 >= 0`. With no negation above a comparison, making
//! one true can only make the whole true more often, which `without` and `certain` rely on.

use crate::{Affine, Interval, Var};

/// Something that holds for some values of the variables.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Condition {
    /// It always holds.
    True,
    /// It never does.
    False,
    /// The value is 0 or more.
    NotNegative(Affine),
    /// The value is 0.
    Zero(Affine),
    /// Every part holds.
    All(Vec<Condition>),
    /// Some part holds.
    Any(Vec<Condition>),
}

impl Condition {
    /// `left >= right`
    pub fn at_least(left: &Affine, right: &Affine) -> Self {
        Self::not_negative(left.minus(right))
    }

    /// `left < right`
    pub fn less(left: &Affine, right: &Affine) -> Self {
        Self::not_negative(right.minus(left).shifted(-1))
    }

    /// `left == right`
    pub fn equal(left: &Affine, right: &Affine) -> Self {
        Self::zero(left.minus(right))
    }

    /// That a value lies in a range.
    pub(crate) fn within(value: &Affine, range: Interval) -> Self {
        Self::at_least(value, &range.low.into()).and(Self::at_least(&range.high.into(), value))
    }

    fn not_negative(value: Affine) -> Self {
        match value.interval() {
            Interval { low: 0.., .. } => Self::True,
            Interval { high: ..0, .. } => Self::False,
            _ => Self::NotNegative(value),
        }
    }

    fn zero(value: Affine) -> Self {
        match value.interval() {
            Interval { low: 1.., .. } | Interval { high: ..0, .. } => Self::False,
            // One side is enough, and its negation is then no disjunction.
            Interval { low: 0, .. } => Self::not_negative(value.times(-1)),
            Interval { high: 0, .. } => Self::not_negative(value),
            _ => Self::Zero(value),
        }
    }

    /// That both hold.
    pub fn and(self, other: Self) -> Self {
        Self::all([self, other])
    }

    /// That one or both hold.
    pub fn or(self, other: Self) -> Self {
        Self::any([self, other])
    }

    /// That every part holds.
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts = parts.into_iter().flat_map(|part| {
            if let Self::All(inner) = part {
                inner
            } else {
                vec![part]
            }
        });
        Self::join(parts, Self::True, Self::All)
    }

    /// That some part holds.
    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts = parts.into_iter().flat_map(|part| {
            if let Self::Any(inner) = part {
                inner
            } else {
                vec![part]
            }
        });
        Self::join(parts, Self::False, Self::Any)
    }

    fn join(parts: impl Iterator<Item = Self>, neutral: Self, make: fn(Vec<Self>) -> Self) -> Self {
        let mut parts: Vec<_> = parts.filter(|part| *part != neutral).collect();
        parts.sort();
        parts.dedup();
        let decisive = neutral.not();
        if parts.contains(&decisive)
            || (parts.len() > 1
                && parts
                    .iter()
                    .any(|part| parts.binary_search(&part.not()).is_ok()))
        {
            return decisive;
        }
        if parts.len() > 1 {
            make(parts)
        } else {
            parts.pop().unwrap_or(neutral)
        }
    }

    /// Conditions that all hold just when it does.
    pub(crate) fn parts(&self) -> &[Self] {
        match self {
            Self::All(parts) => parts,
            _ => std::slice::from_ref(self),
        }
    }

    /// Its negation.
    pub fn not(&self) -> Self {
        match self {
            Self::True => Self::False,
            Self::False => Self::True,
            Self::NotNegative(value) => Self::NotNegative(value.times(-1).shifted(-1)),
            Self::Zero(value) => Self::Any(sorted(
                [value.shifted(-1), value.times(-1).shifted(-1)].map(Self::NotNegative),
            )),
            Self::All(parts) => Self::Any(sorted(parts.iter().map(Self::not))),
            Self::Any(parts) => Self::All(sorted(parts.iter().map(Self::not))),
        }
    }

    /// A condition that implies this one whatever the opaque values are.
    pub(crate) fn certain(&self) -> Self {
        self.map(&|value, make| {
            if value.has_opaque() {
                Self::False
            } else {
                make(value.clone())
            }
        })
    }

    /// A condition that this one implies, without the comparisons of some variables.
    pub fn without(&self, unwanted: &impl Fn(Var) -> bool) -> Self {
        self.map(&|value, make| {
            if value.mentions(unwanted) {
                Self::True
            } else {
                make(value.clone())
            }
        })
    }

    /// See [`Affine::substituted`].
    pub fn substituted(&self, value: &impl Fn(Var, Interval) -> Option<Affine>) -> Self {
        self.map(&|inner, make| make(inner.substituted(value)))
    }

    /// Rebuilds it, with each comparison given to `change` as its expression and its constructor.
    fn map(&self, change: &impl Fn(&Affine, fn(Affine) -> Self) -> Self) -> Self {
        match self {
            Self::True | Self::False => self.clone(),
            Self::NotNegative(value) => change(value, Self::not_negative),
            Self::Zero(value) => change(value, Self::zero),
            Self::All(parts) => Self::all(parts.iter().map(|part| part.map(change))),
            Self::Any(parts) => Self::any(parts.iter().map(|part| part.map(change))),
        }
    }

    /// Whether every expression that it compares is accepted.
    pub fn compares_only(&self, accept: &dyn Fn(&Affine) -> bool) -> bool {
        match self {
            Self::True | Self::False => true,
            Self::NotNegative(value) | Self::Zero(value) => accept(value),
            Self::All(parts) | Self::Any(parts) => {
                parts.iter().all(|part| part.compares_only(accept))
            }
        }
    }

    /// Whether it uses a variable that `wanted` picks.
    pub fn mentions(&self, wanted: &impl Fn(Var) -> bool) -> bool {
        !self.compares_only(&|value| !value.mentions(wanted))
    }

    /// The number of atoms, at any depth.
    pub fn weight(&self) -> usize {
        match self {
            Self::True | Self::False => 0,
            Self::NotNegative(value) | Self::Zero(value) => value.weight(),
            Self::All(parts) | Self::Any(parts) => parts.iter().map(Self::weight).sum(),
        }
    }
}

fn sorted(parts: impl IntoIterator<Item = Condition>) -> Vec<Condition> {
    let mut parts: Vec<_> = parts.into_iter().collect();
    parts.sort();
    parts
}
