//! Floating-point functions that are exact, or are put together from others.

use std::f64::consts::PI;

use super::{Formula, native};
use crate::term::Term;

/// Computed in `float` or `double`.
pub(super) const FUNCTIONS: &[(&str, Formula)] = &[
    ("fabs", |x, _, _| x.abs()),
    ("copysign", |x, y, _| x.copy_sign(y)),
    ("sqrt", |x, _, _| x.sqrt()),
    ("rsqrt", |x, _, _| x.number(1.0) / x.sqrt()),
    ("recip", |x, _, _| x.number(1.0) / x),
    ("divide", |x, y, _| x / y),
    ("floor", |x, _, _| x.floor()),
    ("ceil", |x, _, _| x.float_intrinsic("llvm.ceil", &[])),
    ("trunc", |x, _, _| x.float_intrinsic("llvm.trunc", &[])),
    ("round", |x, _, _| x.float_intrinsic("llvm.round", &[])),
    ("rint", |x, _, _| x.nearest()),
    ("nearbyint", |x, _, _| x.nearest()),
    ("fmin", |x, y, _| x.min(y)),
    ("fmax", |x, y, _| x.max(y)),
    ("min", |x, y, _| x.min(y)),
    ("max", |x, y, _| x.max(y)),
    ("clamp", |x, low, high| x.max(low).min(high)),
    ("saturate", |x, _, _| x.max(0.0).min(1.0)),
    ("minmag", |x, y, _| {
        x.min(y)
            .unless(x.abs().below(y.abs()), x)
            .unless(x.abs().above(y.abs()), y)
    }),
    ("maxmag", |x, y, _| {
        x.max(y)
            .unless(x.abs().above(y.abs()), x)
            .unless(x.abs().below(y.abs()), y)
    }),
    ("fdim", |x, y, _| (x - y).unless(x.at_most(y), 0.0)),
    ("fmod", |x, y, _| x % y),
    ("degrees", |x, _, _| x * (180.0 / PI)),
    ("radians", |x, _, _| x * (PI / 180.0)),
    ("mix", |x, y, share| (-x + y).fma(share, x)),
    ("step", |edge, x, _| {
        edge.number(1.0).unless(edge.above(x), 0.0)
    }),
    ("smoothstep", |low, high, x| {
        let t = ((-low + x) / (-low + high)).max(0.0).min(1.0);
        t * t * t.fma(-2.0, 3.0)
    }),
    ("sign", |x, _, _| {
        x.number(1.0)
            .copy_sign(x)
            .unless(x.is(0.0), x)
            .unless(x.is_nan(), 0.0)
    }),
    ("modf.fraction", |x, _, _| {
        (x - x.float_intrinsic("llvm.trunc", &[]))
            .unless(x.is_infinite(), 0.0)
            .copy_sign(x)
    }),
];

/// Computed in `double`, whatever the type.
pub(super) const IN_DOUBLE: &[(&str, Formula)] = &[
    ("acospi", |x, _, _| native::call("acos", x, x) / PI),
    ("asinpi", |x, _, _| native::call("asin", x, x) / PI),
    ("atanpi", |x, _, _| native::call("atan", x, x) / PI),
    ("atan2pi", |y, x, _| native::call("atan2", y, x) / PI),
    ("rcbrt", |x, _, _| {
        x.number(1.0) / native::call("cbrt", x, x)
    }),
    ("rhypot", |x, y, _| {
        x.number(1.0) / native::call("hypot", x, y)
    }),
    ("normcdf", |x, _, _| {
        native::call("erfc", x * -std::f64::consts::FRAC_1_SQRT_2, x) * 0.5
    }),
    ("ilogb", |x, _, _| {
        native::call("logb", x, x)
            .signed(true)
            .int(32)
            .unless(x.is_nan(), i32::MAX)
    }),
    ("frexp.exponent", |x, _, _| exponent(x).signed(true).int(32)),
    ("frexp.mantissa", |x, _, _| {
        native::call("ldexp", x, -exponent(x))
    }),
    ("remquo.quotient", |x, y, _| {
        native::call("quotient", x, y).signed(true).int(32)
    }),
    ("lgamma.sign", |x, _, _| {
        native::call("gamma_sign", x, x).signed(true).int(32)
    }),
];

/// Computed in the argument's own type, since the answer depends on its precision.
pub(super) const ON_BITS: &[(&str, Formula)] = &[
    ("fma", |x, y, z| x.fma(y, z)),
    ("mad", |x, y, z| x.fma(y, z)),
    ("nextafter", |x, y, _| {
        let bits = x.bits();
        let moved = (x.below(y) ^ x.sign_bit())
            .choose(bits + 1, bits - 1)
            .bits_as(x.ty());
        let smallest = bits.number(1).bits_as(x.ty()).copy_sign(y);
        moved
            .unless(x.is(0.0), smallest)
            .unless(x.is(y), y)
            .unless(x.is_nan() | y.is_nan(), x + y)
    }),
    ("fract.fraction", |x, _, _| {
        let almost_one = (x.number(1.0).bits() - 1).bits_as(x.ty());
        let fraction = x - x.floor();
        fraction
            .unless(fraction.above(almost_one), almost_one)
            .unless(x.is_infinite() | x.is(0.0), x.number(0.0).copy_sign(x))
    }),
];

pub(super) const RELATIONS: &[(&str, Formula)] = &[
    ("isequal", |x, y, _| x.is(y)),
    ("isnotequal", |x, y, _| x.differs(y)),
    ("isgreater", |x, y, _| x.above(y)),
    ("isgreaterequal", |x, y, _| x.at_least(y)),
    ("isless", |x, y, _| x.below(y)),
    ("islessequal", |x, y, _| x.at_most(y)),
    ("islessgreater", |x, y, _| x.below(y) | x.above(y)),
    ("isordered", |x, y, _| x.is(x) & y.is(y)),
    ("isunordered", |x, y, _| x.is_nan() | y.is_nan()),
    ("isfinite", |x, _, _| is_finite(x)),
    ("isinf", |x, _, _| x.is_infinite()),
    ("isnan", |x, _, _| x.is_nan()),
    ("isnormal", |x, _, _| {
        is_finite(x) & (x.bits() & x.number(f64::INFINITY).bits()).differs(0)
    }),
    ("signbit", |x, _, _| x.sign_bit()),
];

/// The functions that give each of two results.
pub(super) const PAIRS: &[(&str, (&str, &str))] = &[
    ("fract", ("fract.fraction", "floor")),
    ("modf", ("modf.fraction", "trunc")),
    ("frexp", ("frexp.mantissa", "frexp.exponent")),
    ("sincos", ("sin", "cos")),
    ("remquo", ("remainder", "remquo.quotient")),
    ("lgamma_r", ("lgamma", "lgamma.sign")),
];

fn is_finite(x: Term<'_>) -> Term<'_> {
    x.abs().below(f64::INFINITY)
}

/// The power of two that `frexp` takes out.
fn exponent(x: Term<'_>) -> Term<'_> {
    (native::call("logb", x, x) + 1.0).unless(x.is(0.0) | !is_finite(x), 0.0)
}
