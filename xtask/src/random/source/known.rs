//! What the language says of a value: exactly this, anything in an interval, or nothing.
//!
//! The driver gives the right values, but cannot say which of them are the only right ones. So each
//! kernel is also evaluated here, one element at a time. An operation on intervals is tried at the
//! points where it can be extreme, and the result is the hull of those.
//!
//! For `x = INT_MAX`, `x + 1` is the wrapped sum if it is stored, and open if it is compared in the
//! same launch. The next launch reads ordinary bits.

use std::cmp::Ordering;

use fusion_plan::ElementType::{F32, U16};
use fusion_plan::Number;

use super::excused::is_excused;
use super::language::{Mode, Type};
use super::operation::{Accuracy, Conversion, Meaning, Operation, Rounding, saturate};

/// What this processor's math library and our own rounding may add to an error.
const OWN_ULPS: i32 = 2;
/// An interval that is wider, in proportion, would compare nothing.
const WIDEST: f64 = 0.01;
/// The coarsest error that relaxed math allows its functions on small arguments.
const RELAXED_ERROR: f64 = 1.0 / 1024.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Known {
    /// A NaN stands for every NaN.
    Exact(Number),
    /// A float from one end to the other, where -0 is less than +0.
    Between(f64, f64),
    Open,
}

/// A value inside a launch, where the compiler may still make use of how it came about.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub known: Known,
    has_overflowed: bool,
    is_rounded: bool,
}

impl From<Known> for Value {
    fn from(known: Known) -> Self {
        Self {
            known,
            has_overflowed: false,
            is_rounded: false,
        }
    }
}

impl std::fmt::Display for Known {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exact(number) => write!(f, "{number}"),
            Self::Between(low, high) => write!(f, "{low:?} to {high:?}"),
            Self::Open => write!(f, "open"),
        }
    }
}

impl std::str::FromStr for Known {
    type Err = std::num::ParseFloatError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match (text.split_once(" to "), text.parse()) {
            _ if text == "open" => Self::Open,
            (Some((low, high)), _) => Self::Between(low.parse()?, high.parse()?),
            (None, Ok(integer)) => Self::Exact(Number::Int(integer)),
            (None, Err(_)) => Self::Exact(Number::Float(text.parse()?)),
        })
    }
}

impl Known {
    /// Whether a value is among those that this stands for.
    pub fn admits(self, number: Number) -> bool {
        match (self, number) {
            (Self::Exact(Number::Float(known)), Number::Float(x)) => {
                known.to_bits() == x.to_bits() || known.is_nan() && x.is_nan()
            }
            (Self::Exact(known), _) => known == number,
            (Self::Between(low, high), _) => {
                let x = number.to_f64();
                low.total_cmp(&x).is_le() && x.total_cmp(&high).is_le()
            }
            (Self::Open, _) => true,
        }
    }

    fn ends(self) -> Vec<Number> {
        match self {
            Self::Exact(number) => vec![number],
            Self::Between(low, high) => vec![Number::Float(low), Number::Float(high)],
            Self::Open => Vec::new(),
        }
    }

    /// What covers all these numbers.
    fn hull(numbers: &[Number]) -> Self {
        let Some(&first) = numbers.first() else {
            return Self::Open;
        };
        if numbers.iter().all(|&it| Self::Exact(first).admits(it)) {
            return Self::Exact(first);
        }
        let mut floats: Vec<_> = numbers.iter().map(|it| it.to_f64()).collect();
        floats.sort_by(f64::total_cmp);
        let (low, high) = (floats[0], floats[floats.len() - 1]);
        let is_narrow = high - low <= WIDEST * low.abs().min(high.abs()).max(1.0);
        match first {
            Number::Float(_) if is_narrow && (high - low).is_finite() => Self::Between(low, high),
            _ => Self::Open,
        }
    }
}

impl Mode {
    /// What a kernel with these options may make of a value that it reads or computes.
    pub fn blur(&self, ty: Type, known: Known) -> Known {
        if !ty.element.is_float() {
            return known;
        }
        let mut ends = known.ends();
        let any = |test: &dyn Fn(f64) -> bool| ends.iter().any(|end| test(end.to_f64()));
        if self.assumes_finite && any(&|x| !x.is_finite()) {
            return Known::Open;
        }
        if self.flushes_denormals && any(&|x| x != 0.0 && x.abs() < ty.least_normal())
            || self.ignores_zero_sign && any(&|x| x == 0.0)
        {
            ends.extend([-0.0, 0.0].map(Number::Float));
        }
        Known::hull(&ends)
    }

    /// The result of an operation on operands of type `ty`.
    pub fn apply(&self, operation: Operation, ty: Type, operands: &[Value]) -> Value {
        let wraps = matches!(operation, Operation::Expression(_, Meaning::Wrapping(_)));
        let rounds = match operation {
            Operation::Expression(_, Meaning::Float(_, accuracy)) => !matches!(
                accuracy,
                Accuracy::Exact | Accuracy::Sign | Accuracy::Extreme
            ),
            Operation::Expression(_, meaning) => matches!(meaning, Meaning::MultiplyAdd { .. }),
            _ => false,
        };
        let read = |operand: &Value| {
            let is_reassociated = operand.is_rounded && rounds && self.is_relaxed;
            match operand.has_overflowed && !wraps || is_reassociated {
                true => Known::Open,
                false => self.blur(ty, operand.known),
            }
        };
        let known: Vec<_> = operands.iter().map(read).collect();
        let result = operation.result(ty);
        let outcome = match operation {
            // Only the value that is chosen matters.
            Operation::Expression(_, Meaning::Choice(holds)) => {
                match self.decide(holds, ty, [operands[0], operands[1]]) {
                    Some(is_first) => known[if is_first { 2 } else { 3 }],
                    None => Known::Open,
                }
            }
            _ => self.on_intervals(operation, ty, &known),
        };
        let overflows = match (operation, &known[..]) {
            (Operation::Expression(_, Meaning::Wrapping(work)), _) => overflows(work, ty, &known),
            _ => false,
        };
        Value {
            known: self.blur(result, outcome),
            has_overflowed: overflows || wraps && operands.iter().any(|it| it.has_overflowed),
            is_rounded: rounds
                || result.element.is_float() && operands.iter().any(|it| it.is_rounded),
        }
    }

    /// Whether a relation holds, unless that is open.
    pub fn decide(&self, holds: [bool; 4], ty: Type, operands: [Value; 2]) -> Option<bool> {
        let relation = Operation::Expression("", Meaning::Relation(holds));
        match self.apply(relation, ty, &operands).known {
            Known::Exact(truth) => Some(truth != Number::Int(0)),
            _ => None,
        }
    }

    fn on_intervals(&self, operation: Operation, ty: Type, operands: &[Known]) -> Known {
        let needs_exact = matches!(
            operation,
            Operation::Expression(_, Meaning::Float(_, Accuracy::Periodic(_)))
        );
        // Inside an interval, a result can turn only at zero or where two operands meet.
        let mut turns = [-0.0, 0.0].map(Number::Float).to_vec();
        turns.extend(operands.iter().flat_map(|operand| operand.ends()));
        let mut points = vec![[Number::Int(0); 4]];
        for (index, &operand) in operands.iter().enumerate() {
            let choices = match operand {
                Known::Exact(number) => vec![number],
                Known::Between(..) if !needs_exact => {
                    let inside = turns.iter().filter(|&&turn| operand.admits(turn));
                    inside.copied().collect()
                }
                _ => return Known::Open,
            };
            let with = |mut point: [Number; 4], choice| {
                point[index] = choice;
                point
            };
            let extended = (points.iter())
                .flat_map(|&point| choices.iter().map(move |&choice| with(point, choice)));
            points = extended.collect();
        }
        let results = points.into_iter().map(|it| self.at(operation, ty, it));
        match results.collect::<Option<Vec<_>>>() {
            Some(results) => Known::hull(&results.concat()),
            None => Known::Open,
        }
    }

    /// The extremes of what an operation may give for these operands, or `None` if that is open.
    fn at(&self, operation: Operation, ty: Type, point: [Number; 4]) -> Option<Vec<Number>> {
        if is_excused(self, operation, ty, point) {
            return None;
        }
        let result = operation.result(ty);
        let integers = point.map(|number| number.to_integer().unwrap_or(0));
        let ([a, b, ..], [x, y, z, _]) = (integers, point.map(Number::to_f64));
        let truth = |holds: bool| i128::from(holds) * if ty.lanes == 1 { 1 } else { -1 };
        let floats = |floats: Vec<f64>| floats.into_iter().map(Number::Float).collect();
        let meaning = match operation {
            Operation::Expression(_, meaning) => meaning,
            Operation::Convert(how) => return Some(vec![convert(how, point[0], result)?]),
            Operation::Reinterpret if x.is_nan() => return None,
            Operation::Reinterpret => {
                return Some(vec![result.wrap(point[0].to_bits(ty.element)?.into())]);
            }
        };
        let integer = match meaning {
            Meaning::Wrapping(work) => work(a, b),
            Meaning::Division(_) if b == 0 || (a, b) == (ty.limits().0, -1) => return None,
            Meaning::Division(work) => work(a, b),
            Meaning::Integer(work) | Meaning::Magnitude(work) => work(integers, ty),
            Meaning::Class(test) => truth(test(x)),
            Meaning::Relation(holds) | Meaning::Choice(holds) => {
                let order = match ty.element.is_float() {
                    true => x.partial_cmp(&y),
                    false => Some(a.cmp(&b)),
                };
                truth(holds[order.map_or(3, |order| (order as isize + 1) as usize)])
            }
            Meaning::Float(work, accuracy) => {
                return (self.rounded(ty, [x, y], work(x, y), accuracy)).map(floats);
            }
            Meaning::MultiplyAdd { must_fuse } => {
                let mut results = vec![match ty.element {
                    F32 => (x as f32).mul_add(y as f32, z as f32).into(),
                    _ => x.mul_add(y, z),
                }];
                if !must_fuse || self.is_relaxed {
                    let product = self.blur(ty, Known::Exact(Number::Float(ty.round(x * y))));
                    let ends = Some(product.ends()).filter(|ends| !ends.is_empty())?;
                    results.extend(ends.iter().map(|end| ty.round(end.to_f64() + z)));
                }
                return Some(floats(results));
            }
        };
        Some(vec![result.wrap(integer)])
    }

    /// The extremes that a function with this accuracy may give in place of `truth`.
    fn rounded(
        &self,
        ty: Type,
        operands: [f64; 2],
        truth: f64,
        accuracy: Accuracy,
    ) -> Option<Vec<f64>> {
        let nearest = ty.round(truth);
        let all = |test: fn(f64) -> bool| operands.into_iter().all(test);
        let is_moderate = |x: f64| x == 0.0 || (1e-9..1e9).contains(&x.abs());
        let ulps = match accuracy {
            Accuracy::Sign if operands[1].is_nan() => return None,
            Accuracy::Extreme if operands == [0.0; 2] => return Some(operands.into()),
            Accuracy::Exact | Accuracy::Sign | Accuracy::Extreme | Accuracy::Sum => 0,
            Accuracy::Product => i32::from(self.contracts),
            _ if self.is_relaxed && !all(is_moderate) => return None,
            Accuracy::Quotient if ty.element == F32 || self.is_relaxed => 3 + OWN_ULPS,
            Accuracy::Quotient => 0,
            // Relaxed math bounds only some functions, and only on part of their domains.
            Accuracy::Periodic(_) if self.is_relaxed && !(0.01..3.0).contains(&operands[0]) => {
                return None;
            }
            Accuracy::Periodic(0) if self.is_relaxed => return None,
            Accuracy::Monotonic(_) | Accuracy::Periodic(_) if self.is_relaxed => {
                let error = RELAXED_ERROR * nearest.abs().max(1.0);
                let ends = [nearest - error, nearest + error].map(|end| ty.round(end));
                return (all(|x| x.abs() <= 3.0) && nearest.is_finite()).then_some(ends.into());
            }
            Accuracy::Periodic(0) => 0,
            Accuracy::Monotonic(ulps) | Accuracy::Periodic(ulps) => ulps + OWN_ULPS,
        };
        // An infinity is exact unless a finite result has just overflowed.
        let is_far = ty.element == F32 && ty.round(truth / 2.0).is_infinite();
        let is_special = operands[0] == 0.0 || !all(f64::is_finite);
        if nearest.is_infinite() && (is_far || is_special) && accuracy != Accuracy::Product {
            return Some(vec![nearest]);
        }
        Some(vec![ty.step(nearest, -ulps), ty.step(nearest, ulps)])
    }
}

/// Whether a sum or product has undefined behaviour. Narrow scalars are computed as `int`.
fn overflows(work: fn(i128, i128) -> i128, ty: Type, operands: &[Known]) -> bool {
    let operand = |index: usize| match operands.get(index) {
        Some(&Known::Exact(Number::Int(number))) => number,
        _ => 0,
    };
    let result = work(operand(0), operand(1));
    match ty.lanes == 1 && ty.bits() < 32 {
        true => ty.element == U16 && result > i32::MAX.into(),
        false => ty.element.is_signed() && result != saturate(result, ty),
    }
}

fn convert(how: Conversion, number: Number, to: Type) -> Option<Number> {
    if to.element.is_float() {
        let (nearest, error) = match number {
            Number::Int(n) if to.element == F32 => ((n as f32).into(), (n as f32 as i128).cmp(&n)),
            Number::Int(n) => (n as f64, (n as f64 as i128).cmp(&n)),
            Number::Float(x) => {
                let error = to.round(x).partial_cmp(&x);
                (to.round(x), error.unwrap_or(Ordering::Equal))
            }
        };
        let forbidden = match how.rounding {
            None | Some(Rounding::Even) => Ordering::Equal,
            Some(Rounding::Zero) if nearest < 0.0 => Ordering::Less,
            Some(Rounding::Up) => Ordering::Less,
            Some(Rounding::Zero) if nearest == 0.0 => Ordering::Equal,
            Some(Rounding::Zero | Rounding::Down) => Ordering::Greater,
        };
        let ulps = if error == forbidden { error as i32 } else { 0 };
        return Some(Number::Float(to.step(nearest, -ulps)));
    }
    let (whole, is_float) = match (number, how.rounding) {
        (Number::Int(n), _) => (n, false),
        (Number::Float(x), _) if x.is_nan() && !how.saturates => return None,
        (Number::Float(x), None | Some(Rounding::Zero)) => (x as i128, true),
        (Number::Float(x), Some(Rounding::Even)) => (x.round_ties_even() as i128, true),
        (Number::Float(x), Some(Rounding::Up)) => (x.ceil() as i128, true),
        (Number::Float(x), Some(Rounding::Down)) => (x.floor() as i128, true),
    };
    match saturate(whole, to) {
        nearest if how.saturates => Some(Number::Int(nearest)),
        nearest if is_float && nearest != whole => None,
        _ => Some(to.wrap(whole)),
    }
}

#[cfg(test)]
mod tests {
    use fusion_plan::ElementType::{self, I32};

    use super::*;
    use crate::random::source::language::MODES;
    use crate::random::source::operation::Family;

    fn apply(mode: &str, family: Family, element: ElementType, operands: &[Value]) -> Value {
        let mode = MODES.iter().find(|it| it.name == mode).unwrap();
        let ty = Type { element, lanes: 1 };
        mode.apply(Operation::pick(family, 0, ty), ty, operands)
    }

    fn int(number: i32) -> Value {
        Known::Exact(Number::Int(number.into())).into()
    }

    #[test]
    fn an_overflow_is_open_until_it_is_stored() {
        let sum = apply("strict", Family::Join, I32, &[int(i32::MAX - 1), int(2)]);
        assert_eq!(sum.known, int(i32::MIN).known);
        let choose = |value| {
            let operands = [value, int(0), int(1), int(2)];
            apply("strict", Family::Comparison, I32, &operands).known
        };
        assert_eq!(choose(sum), Known::Open);
        assert_eq!(choose(sum.known.into()), int(1).known);
    }

    #[test]
    fn an_open_quotient_matters_only_where_it_is_chosen() {
        let quotient = apply("strict", Family::Partial, I32, &[int(1), int(0)]);
        let choose = |value| {
            let operands = [int(value), int(0), quotient, int(2)];
            apply("strict", Family::Comparison, I32, &operands).known
        };
        assert_eq!([choose(-1), choose(1)], [Known::Open, int(2).known]);
    }

    #[test]
    fn a_logarithm_is_near_its_value_and_a_nan_is_open_only_in_fast_math() {
        let log = |mode, x| {
            let operand = Known::Exact(Number::Float(x)).into();
            apply(mode, Family::Partial, F32, &[operand]).known
        };
        let admits = |x: f32| log("strict", 2.0).admits(Number::Float(x.into()));
        assert!(admits(std::f32::consts::LN_2.next_up()) && !admits(0.69316));
        assert!(!log("strict", -1.0).admits(Number::Float(1.0)));
        assert_eq!(log("fast", -1.0), Known::Open);
    }
}
