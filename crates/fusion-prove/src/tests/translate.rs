//! From the model to the crate's expressions, and from those to numbers.

use super::model::{Access, Domain, Expr, Point, Test};
use crate::{
    Affine, Atom, Condition, Dim, Footprint, FootprintId, Interval, LoopId, OpaqueId, Prover, Var,
};

/// The variable for each place of a [`Point`].
pub const VARS: [Var; 7] = [
    Var::Id(Dim::X),
    Var::Id(Dim::Y),
    Var::Id(Dim::Z),
    Var::Counter(LoopId::from_raw_unchecked(0)),
    Var::Counter(LoopId::from_raw_unchecked(1)),
    Var::Scalar(0),
    Var::Opaque(OpaqueId(0)),
];

impl Domain {
    pub fn shape(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.size(axis) as u64)
    }

    pub fn affine(&self, expr: &Expr) -> Affine {
        match expr {
            Expr::Number(number) => i128::from(*number).into(),
            Expr::Unknown(unknown) => {
                let (low, high) = self.0[*unknown].clone().into_inner();
                Affine::var(VARS[*unknown], Interval::new(low.into(), high.into()))
            }
            Expr::Times(value, factor) => self.affine(value).times((*factor).into()),
            Expr::Quotient(value, divisor) => self.affine(value).floor((*divisor).into()),
            Expr::Remainder(value, divisor) => self.affine(value).modulo((*divisor).into()),
            Expr::Sum(both) => self.affine(&both[0]).plus(&self.affine(&both[1])),
            Expr::Min(both) => self.affine(&both[0]).minimum(&self.affine(&both[1])),
            Expr::Max(both) => self.affine(&both[0]).maximum(&self.affine(&both[1])),
            Expr::Select(select) => Affine::choice(
                self.condition(&select.0),
                self.affine(&select.1),
                self.affine(&select.2),
            ),
        }
    }

    pub fn condition(&self, test: &Test) -> Condition {
        match test {
            Test::Always => Condition::True,
            Test::Less(left, right) => Condition::less(&self.affine(left), &self.affine(right)),
            Test::Equal(left, right) => Condition::equal(&self.affine(left), &self.affine(right)),
            Test::Not(test) => self.condition(test).not(),
            Test::And(both) => self.condition(&both[0]).and(self.condition(&both[1])),
            Test::Or(both) => self.condition(&both[0]).or(self.condition(&both[1])),
        }
    }
}

impl Access {
    pub fn footprint(&self) -> Footprint {
        Footprint {
            shape: self.domain.shape(),
            when: self.domain.condition(&self.when),
            offset: self.domain.affine(&self.offset),
            length: self.domain.affine(&self.length),
            limit: self.limit as u64,
        }
    }
}

impl Prover {
    pub(super) fn intern_access(&self, access: &Access) -> FootprintId {
        self.intern(access.footprint())
    }

    pub(super) fn intern_all(&self, accesses: &[Access]) -> Vec<FootprintId> {
        accesses
            .iter()
            .map(|access| self.intern_access(access))
            .collect()
    }
}

/// The value of one of the crate's expressions. Each atom must stay within its interval.
pub fn value(affine: &Affine, point: &Point) -> i64 {
    let term = |(atom, factor): &(Atom, i128)| {
        let (value, interval) = match atom {
            Atom::Var(var, interval) => {
                let place = VARS.iter().position(|each| each == var).unwrap();
                (point[place], interval)
            }
            Atom::Floor(inner, divisor, interval) => {
                (value(inner, point).div_euclid(*divisor as i64), interval)
            }
            Atom::Choice(choice, interval) if holds(&choice.0, point) => {
                (value(&choice.1, point), interval)
            }
            Atom::Choice(choice, interval) => (value(&choice.2, point), interval),
        };
        assert!(
            is_within(value, *interval),
            "{atom:?} is {value} at {point:?}"
        );
        value * *factor as i64
    };
    affine.terms().iter().map(term).sum::<i64>() + affine.constant_term() as i64
}

pub fn holds(condition: &Condition, point: &Point) -> bool {
    match condition {
        Condition::True => true,
        Condition::False => false,
        Condition::NotNegative(affine) => value(affine, point) >= 0,
        Condition::Zero(affine) => value(affine, point) == 0,
        Condition::All(parts) => parts.iter().all(|part| holds(part, point)),
        Condition::Any(parts) => parts.iter().any(|part| holds(part, point)),
    }
}

pub fn is_within(value: i64, interval: Interval) -> bool {
    (interval.low..=interval.high).contains(&value.into())
}
