//! The common transcendental functions of `float` and `half`, as code without branches.
//!
//! A loop that holds them vectorizes, and does the same exact operations in every lane, so the
//! result does not depend on whether it did. They work in `double`, to about 35 bits.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_10, LOG2_E, LOG10_2, TAU};

use super::Formula;
use crate::term::Term;

pub(super) const FUNCTIONS: &[(&str, Formula)] = &[
    ("exp", |x, _, _| exp2(x * LOG2_E)),
    ("exp2", |x, _, _| exp2(x)),
    ("exp10", |x, _, _| exp2(x * LOG2_10)),
    ("expm1", |x, _, _| exp_minus_one(x)),
    ("log", |x, _, _| log2(x) * LN_2),
    ("log2", |x, _, _| log2(x)),
    ("log10", |x, _, _| log2(x) * LOG10_2),
    ("log1p", |x, _, _| {
        (log2(x + 1.0) * LN_2).unless(x.abs().below(1e-5), x * x.fma(-0.5, 1.0))
    }),
    ("pow", |x, y, _| power(x, y)),
    ("pown", |x, y, _| power(x, y)),
    ("powr", |x, y, _| exp2(y * log2(x))),
    ("sin", |x, _, _| sine(turns(x)).unless(x.is(0.0), x)),
    ("cos", |x, _, _| cosine(turns(x))),
    ("tan", |x, _, _| {
        let turns = turns(x);
        (sine(turns) / cosine(turns)).unless(x.is(0.0), x)
    }),
    ("cosh", |x, _, _| {
        let grown = exp2(x.abs() * LOG2_E);
        (grown + grown.number(1.0) / grown) * 0.5
    }),
    ("sinh", |x, _, _| {
        let grown = exp_minus_one(x.abs());
        ((grown + grown / (grown + 1.0)) * 0.5).copy_sign(x)
    }),
    ("tanh", |x, _, _| {
        let grown = exp_minus_one(x.abs() * 2.0);
        (grown / (grown + 2.0)).copy_sign(x)
    }),
];

/// The polynomial with these coefficients, the constant one first.
fn polynomial<'a>(x: Term<'a>, coefficients: impl DoubleEndedIterator<Item = f64>) -> Term<'a> {
    coefficients
        .rev()
        .map(|c| x.number(c))
        .reduce(|sum, c| sum.fma(x, c))
        .unwrap_or(x)
}

fn factorial(n: i32) -> f64 {
    (1..=n).map(f64::from).product()
}

/// Splits `2^x` into `scale * (1 + excess)`.
fn exp2_parts(x: Term<'_>) -> (Term<'_>, Term<'_>) {
    // Adding this rounds to an integer, which then stands in the lowest bits.
    const SHIFT: f64 = (3u64 << 51) as f64;
    let x = x
        .unless(x.above(300.0), 300.0)
        .unless(x.below(-300.0), -300.0);
    let shifted = x + SHIFT;
    let fraction = x - (shifted - SHIFT);
    let scale = ((shifted.bits() + 1023) << 52).bits_as(x.ty());
    (
        scale,
        fraction * polynomial(fraction, (1..=9).map(|n| LN_2.powi(n) / factorial(n))),
    )
}

fn exp2(x: Term<'_>) -> Term<'_> {
    let (scale, excess) = exp2_parts(x);
    scale.fma(excess, scale)
}

fn exp_minus_one(x: Term<'_>) -> Term<'_> {
    let (scale, excess) = exp2_parts(x * LOG2_E);
    scale.fma(excess, scale - 1.0).unless(x.is(0.0), x)
}

fn log2(x: Term<'_>) -> Term<'_> {
    // x = 2^exponent * mantissa, with the mantissa within a factor of √2 of 1.
    let exponent = (x.bits() - FRAC_1_SQRT_2.to_bits()).signed(true) >> 52;
    let mantissa = (x.bits() - (exponent << 52)).bits_as(x.ty());
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(s * s, (0..8).map(|n| 2.0 * LOG2_E / f64::from(2 * n + 1)));
    let result = s.fma(series, exponent.int(32));
    result
        .unless(!x.below(f64::INFINITY), x)
        .unless(x.is(0.0), f64::NEG_INFINITY)
        .unless(x.below(0.0), f64::NAN)
}

fn power<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let is_whole = |y: Term<'a>| y.floor().is(y);
    let magnitude = exp2(y * log2(x.abs()));
    magnitude
        .unless(x.sign_bit() & is_whole(y) & !is_whole(y * 0.5), -magnitude)
        .unless(x.below(0.0) & !x.is_infinite() & !is_whole(y), f64::NAN)
        .unless(y.is(0.0) | x.is(1.0) | (x.is(-1.0) & y.is_infinite()), 1.0)
}

/// The angle in full turns, less the nearest whole number of them.
fn turns(x: Term<'_>) -> Term<'_> {
    // The digits of 1/2π, 28 bits at a time, so that the product of each with a `float` is exact.
    const DIGITS: [u32; 7] = [
        0x28be60d, 0xb939105, 0x4a7f09d, 0x5f47d4d, 0x377036d, 0x8a5664f, 0x10e4107,
    ];
    (1..)
        .zip(DIGITS)
        .fold(x.number(0.0), |sum, (place, digits)| {
            let sum = x.fma(f64::from(digits) * 2f64.powi(-28 * place), sum);
            sum - sum.nearest()
        })
}

/// The sine of up to half a turn either way.
fn sine(turns: Term<'_>) -> Term<'_> {
    let t = turns.unless(
        turns.abs().above(0.25),
        turns.number(0.5).copy_sign(turns) - turns,
    );
    t * polynomial(
        t * t,
        (0..8).map(|n| (-1f64).powi(n) * TAU.powi(2 * n + 1) / factorial(2 * n + 1)),
    )
}

fn cosine(turns: Term<'_>) -> Term<'_> {
    sine(-turns.abs() + 0.25)
}
