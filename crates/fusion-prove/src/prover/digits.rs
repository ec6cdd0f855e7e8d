//! Writes an offset as a plain sum of digits, so that division leads from a byte back to an item.
//!
//! A variable is cut wherever the offset divides it:
//!
//! ```text
//! x % 16 + 1024 * (x / 16)     with x = 16q + r, is r + 1024q
//!                              so the offset e has q = e / 1024 and r = e % 1024
//! ```
//!
//! This only makes a guess, which its callers have isl check.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::{Affine, Atom, Dim, Footprint, Interval, OpaqueId, Var, gcd};

/// The values of the ids. A range is often rounded up past the end of a row, behind a guard.
pub(super) fn guarded_ids(footprint: &Footprint) -> BTreeMap<Var, Interval> {
    let last = footprint.ids().map(|ids| ids.high.max(0));
    Dim::ALL
        .map(|dim| (Var::Id(dim), Interval::new(0, last[dim.index()])))
        .into()
}

/// An offset and its variables as expressions in digits. Digit `n` is `Var::Opaque(OpaqueId(n))`.
pub(super) struct Digits<'a> {
    pub offset: Affine,
    pub values: BTreeMap<Var, Affine>,
    /// Each digit as an expression in the variables.
    meanings: Vec<Affine>,
    /// The values that such an expression takes.
    bounds: &'a dyn Fn(&Affine) -> Interval,
}

impl<'a> Digits<'a> {
    /// Joining digits and cutting them again could go on for ever.
    const MOST: usize = 32;

    /// Starts with a digit for each of `vars`, and cuts them until the offset divides none. The
    /// offset must have no other variable.
    pub(super) fn cut(
        offset: &Affine,
        vars: BTreeMap<Var, Interval>,
        bounds: &'a dyn Fn(&Affine) -> Interval,
    ) -> Option<Self> {
        if offset.mentions(&|var| !vars.contains_key(&var)) {
            return None;
        }
        let mut digits = Self {
            offset: Affine::default(),
            values: BTreeMap::new(),
            meanings: Vec::new(),
            bounds,
        };
        for (var, values) in vars {
            let digit = digits.add(Affine::var(var, values));
            digits.values.insert(var, digit);
        }
        digits.offset = offset.substituted(&|var, _| digits.values.get(&var).cloned());
        while let Some((divisor, dividend)) = greatest_division(&digits.offset) {
            match dividend.terms() {
                _ if digits.meanings.len() > Self::MOST => return None,
                [(Atom::Var(digit, _), 1)] => digits.split(*digit, &dividend, divisor),
                _ => digits.join(&dividend)?,
            }
        }
        Some(digits)
    }

    /// A new digit, or its value if it has only one.
    fn add(&mut self, meaning: Affine) -> Affine {
        let digit = Var::Opaque(OpaqueId(self.meanings.len()));
        let values = (self.bounds)(&meaning);
        self.meanings.push(meaning);
        Affine::var(digit, values)
    }

    fn meaning(&self, value: &Affine) -> Affine {
        value.substituted(&|var, _| match var {
            Var::Opaque(OpaqueId(digit)) => Some(self.meanings[digit].clone()),
            _ => None,
        })
    }

    /// Replaces `digit` by the quotient and the remainder of `dividend`, which is it plus a constant.
    fn split(&mut self, digit: Var, dividend: &Affine, divisor: i128) {
        let whole = self.meaning(dividend);
        let (quotient, remainder) = (
            self.add(whole.floor(divisor)),
            self.add(whole.modulo(divisor)),
        );
        let sum = quotient.times(divisor).plus(&remainder);
        self.replace(&[(digit, sum.shifted(-dividend.constant_term()))]);
    }

    /// Replaces the digits of a sum, such as the flat id `x + 16y`, by one that stands for it all.
    fn join(&mut self, sum: &Affine) -> Option<()> {
        let places = Places::apart(sum, 1).filter(|places| places.stride == 1)?;
        let joined = self.add(self.meaning(&sum.shifted(-places.start)));
        self.replace(&places.digits(joined));
        Some(())
    }

    pub(super) fn replace(&mut self, values: &[(Var, Affine)]) {
        for value in self.values.values_mut().chain([&mut self.offset]) {
            *value = value.substituted(&|var, _| {
                let found = values.iter().find(|(digit, _)| *digit == var);
                found.map(|(_, value)| value.clone())
            });
        }
    }
}

/// The greatest divisor of a plain sum within `value`, with that sum. Once `x` is `64q + r`, `x / 4`
/// is `16q + r / 4`, while the other order leaves a quotient of two digits.
fn greatest_division(value: &Affine) -> Option<(i128, Rc<Affine>)> {
    let division = |(atom, _): &(Atom, i128)| match atom {
        Atom::Floor(sum, divisor, _) if sum.is_linear() => Some((*divisor, sum.clone())),
        Atom::Floor(inner, ..) => greatest_division(inner),
        _ => None,
    };
    value.terms().iter().filter_map(division).max()
}

/// A sum of digits as a number system: its values are `start + stride * n`, for `n` below `count`.
pub(super) struct Places {
    pub start: i128,
    pub stride: i128,
    pub count: i128,
    /// Whether each place reaches past all the smaller ones together.
    are_apart: bool,
    /// The coefficient, the variable and the values of each digit, the least significant first.
    terms: Vec<(i128, Var, Interval)>,
}

impl Places {
    /// If the sum is plain, and the strides alone show that its values lie `length` or more apart.
    pub(super) fn apart(sum: &Affine, length: i128) -> Option<Self> {
        Self::of(sum, length).filter(|places| places.are_apart && places.stride >= length)
    }

    /// If the sum is plain. A constant has the stride `length`.
    pub(super) fn of(sum: &Affine, length: i128) -> Option<Self> {
        let term = |(atom, factor): &(Atom, i128)| match atom {
            Atom::Var(var, values) => Some((*factor, *var, *values)),
            _ => None,
        };
        let mut terms: Vec<_> = sum.terms().iter().map(term).collect::<Option<_>>()?;
        terms.sort_by_key(|(factor, ..)| factor.unsigned_abs());
        let (mut stride, mut span, mut are_apart) = (0, 0i128, true);
        for (factor, _, values) in &terms {
            let step = factor.checked_abs()?;
            are_apart &= step > span;
            span = span.checked_add(step.checked_mul(values.width())?)?;
            stride = gcd(stride, step);
        }
        let stride = if terms.is_empty() { length } else { stride };
        Some(Self {
            start: sum.interval().low,
            stride,
            count: span / stride + 1,
            are_apart,
            terms,
        })
    }

    /// The digits of the value numbered `number`. One with a negative coefficient counts down.
    /// Where places overlap, the greater takes all that it can.
    pub(super) fn digits(&self, mut number: Affine) -> Vec<(Var, Affine)> {
        let digit = |&(factor, var, values): &(i128, Var, Interval)| {
            let place = factor.abs() / self.stride;
            let steps = number.floor(place).times(factor.signum());
            number = number.modulo(place);
            let first = if factor > 0 { values.low } else { values.high };
            (var, steps.shifted(first))
        };
        self.terms.iter().rev().map(digit).collect()
    }
}
