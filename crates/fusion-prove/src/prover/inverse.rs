//! Which item touches each element: the inverse of an access's index map.
//!
//! The ids are cut into digits until the offset is a plain sum of them. If each stride then reaches
//! past all the smaller ones together, division reads the digits back from an element's number:
//!
//! ```text
//! t[i + i / 10]       with i = 10q + r, touches the element e = 11q + r
//!                     so q = e / 11 and r = e % 11
//!                     and the item is i = 10 * (e / 11) + e % 11
//! ```
//!
//! isl checks the result, so nothing rests on the construction being right.

use std::rc::Rc;

use super::{FootprintId, Prover};
use crate::{Affine, Atom, Condition, Dim, Footprint, Interval, OpaqueId, Var, gcd};

/// Which item touches each element, for an access in which no two items touch the same one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inverse {
    /// The byte at which element 0 starts. It may lie outside the buffer if no item touches it.
    pub start: i128,
    /// The bytes from one element to the next: at least the access's length.
    pub stride: i128,
    /// Every item that makes the access touches one element below this.
    pub elements: u64,
    /// The ids of the item that touches an element, whose number is `Var::Id(Dim::X)` here. For an
    /// element that no item touches they may be anything.
    pub ids: [Affine; 3],
}

impl Prover {
    /// Which item touches each element, if the length is constant, the offset depends only on the
    /// ids, and the items for which `when` can hold are proved to touch different elements.
    pub fn inverse(&self, id: FootprintId) -> Option<Rc<Inverse>> {
        self.inverses.get(id, || {
            let footprint = self.footprint(id).possible();
            let length = footprint.length.as_constant().filter(|&bytes| bytes > 0)?;
            if footprint.offset.mentions(&|var| !matches!(var, Var::Id(_))) {
                return None;
            }
            // Digits that count from 0 give the simplest ids. Only if those overlap is isl asked
            // which values the guards let through.
            let roughly = |digit: &Affine| digit.interval();
            let exactly = |digit: &Affine| {
                self.bounds(footprint.shape, &footprint.when, digit)
                    .unwrap_or_else(|| digit.interval())
            };
            let attempt = |bounds: &dyn Fn(&Affine) -> Interval| {
                Digits::cut(&footprint, bounds)?
                    .inverse(length)
                    .filter(|inverse| self.inverts(inverse, &footprint))
            };
            attempt(&roughly).or_else(|| attempt(&exactly)).map(Rc::new)
        })
    }

    /// Whether every item that makes the access is proved to touch an element that leads back to it.
    fn inverts(&self, inverse: &Inverse, footprint: &Footprint) -> bool {
        let bytes = footprint.offset.shifted(-inverse.start);
        let element = bytes.floor(inverse.stride);
        let leads_back = Dim::ALL.map(|dim| {
            let found = inverse.ids[dim.index()].substituted(&|_, _| Some(element.clone()));
            Condition::equal(&found, &footprint.id(dim))
        });
        let is_element = [
            Condition::equal(&bytes, &element.times(inverse.stride)),
            Condition::at_least(&element, &0.into()),
            Condition::less(&element, &i128::from(inverse.elements).into()),
        ];
        is_element.iter().chain(&leads_back).all(|claim| {
            let broken = footprint.when.clone().and(claim.not());
            broken == Condition::False || self.is_never(footprint.shape, &broken)
        })
    }
}

/// An offset and the ids as expressions in digits. Digit `n` is `Var::Opaque(OpaqueId(n))`.
struct Digits<'a> {
    offset: Affine,
    ids: [Affine; 3],
    /// Each digit as an expression in the ids.
    meanings: Vec<Affine>,
    /// The values that such an expression takes.
    bounds: &'a dyn Fn(&Affine) -> Interval,
}

impl<'a> Digits<'a> {
    /// Joining digits and cutting them again could go on for ever.
    const MOST: usize = 32;

    /// Starts with a digit for each id, and cuts them until the offset divides none.
    fn cut(footprint: &Footprint, bounds: &'a dyn Fn(&Affine) -> Interval) -> Option<Self> {
        let mut digits = Self {
            offset: Affine::default(),
            ids: Default::default(),
            meanings: Vec::new(),
            bounds,
        };
        // A range is often rounded up past the end of a row, behind a guard.
        let last = footprint.ids().map(|ids| ids.high.max(0));
        digits.ids = Dim::ALL.map(|dim| {
            let ids = Interval::new(0, last[dim.index()]);
            digits.add(Affine::var(Var::Id(dim), ids))
        });
        digits.offset = footprint.offset.substituted(&|var, _| match var {
            Var::Id(dim) => Some(digits.ids[dim.index()].clone()),
            _ => None,
        });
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
        let places = Places::of(sum, 1).filter(|places| places.stride == 1)?;
        let joined = self.add(self.meaning(&sum.shifted(-places.start)));
        self.replace(&places.digits(joined));
        Some(())
    }

    fn replace(&mut self, values: &[(Var, Affine)]) {
        for value in self.ids.iter_mut().chain([&mut self.offset]) {
            *value = value.substituted(&|var, _| {
                let found = values.iter().find(|(digit, _)| *digit == var);
                found.map(|(_, value)| value.clone())
            });
        }
    }

    fn inverse(mut self, length: i128) -> Option<Inverse> {
        let places = Places::of(&self.offset, length)?;
        let element = Affine::var(Var::Id(Dim::X), Interval::new(0, places.count - 1));
        self.replace(&places.digits(element));
        // A digit that is left makes no difference to the offset.
        if self.ids.iter().any(Affine::has_opaque) {
            return None;
        }
        Some(Inverse {
            start: places.start,
            stride: places.stride,
            elements: places.count.try_into().ok()?,
            ids: self.ids,
        })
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
struct Places {
    start: i128,
    stride: i128,
    count: i128,
    /// The coefficient, the variable and the values of each digit, the least significant first.
    terms: Vec<(i128, Var, Interval)>,
}

impl Places {
    /// If the sum is plain, and the strides alone show that its values lie `length` or more apart.
    fn of(sum: &Affine, length: i128) -> Option<Self> {
        let term = |(atom, factor): &(Atom, i128)| match atom {
            Atom::Var(var, values) => Some((*factor, *var, *values)),
            _ => None,
        };
        let mut terms: Vec<_> = sum.terms().iter().map(term).collect::<Option<_>>()?;
        terms.sort_by_key(|(factor, ..)| factor.unsigned_abs());
        let (mut stride, mut span) = (0, 0i128);
        for (factor, _, values) in &terms {
            let step = factor.checked_abs().filter(|&step| step > span)?;
            span = span.checked_add(step.checked_mul(values.width())?)?;
            stride = gcd(stride, step);
        }
        let stride = if terms.is_empty() { length } else { stride };
        (stride >= length).then(|| Self {
            start: sum.interval().low,
            stride,
            count: span / stride + 1,
            terms,
        })
    }

    /// The digits of the value numbered `number`. One with a negative coefficient counts down.
    fn digits(&self, mut number: Affine) -> Vec<(Var, Affine)> {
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
