//! Functions that kernels call in this process, all in `double`.

use std::f64::consts::PI;

use fusion_llvm::Place;

use crate::abi::mark_pure;
use crate::term::Term;

type Native = extern "C" fn(f64, f64) -> f64;

const PREFIX: &str = "host.math.";

macro_rules! natives {
    ($($name:ident($x:ident, $y:pat) = $body:expr;)*) => {
        const FUNCTIONS: &[(&str, Native)] = &[$({
            extern "C" fn $name($x: f64, $y: f64) -> f64 {
                $body
            }
            (concat!("host.math.", stringify!($name)), $name)
        }),*];
    };
}

natives! {
    acos(x, _) = x.acos();
    acosh(x, _) = if x < 1.0 { f64::NAN } else { libm::acosh(x) };
    asin(x, _) = x.asin();
    asinh(x, _) = libm::asinh(x);
    atan(x, _) = x.atan();
    atan2(y, x) = y.atan2(x);
    atanh(x, _) = libm::atanh(x);
    cbrt(x, _) = x.cbrt();
    cos(x, _) = x.cos();
    cosh(x, _) = x.cosh();
    cospi(x, _) = cos_pi(x);
    erf(x, _) = libm::erf(x);
    erfc(x, _) = libm::erfc(x);
    exp(x, _) = x.exp();
    exp10(x, _) = 10f64.powf(x);
    exp2(x, _) = x.exp2();
    expm1(x, _) = x.exp_m1();
    gamma_sign(x, _) = if x <= 0.0 && x.fract() == 0.0 { 0.0 } else { libm::lgamma_r(x).1.into() };
    hypot(x, y) = x.hypot(y);
    j0(x, _) = libm::j0(x);
    j1(x, _) = libm::j1(x);
    ldexp(x, n) = libm::scalbn(x, n as i32);
    lgamma(x, _) = libm::lgamma(x);
    log(x, _) = x.ln();
    log10(x, _) = x.log10();
    log1p(x, _) = x.ln_1p();
    log2(x, _) = x.log2();
    logb(x, _) = if x.is_finite() && x != 0.0 { libm::ilogb(x).into() } else { x.abs().ln() };
    pow(x, y) = x.powf(y);
    pown(x, n) = x.powf(n);
    powr(x, y) = if x > 0.0 && x.is_finite() && y.is_finite() { x.powf(y) } else { (y * x.ln()).exp() };
    quotient(x, y) = (libm::remquo(x, y).1 % 128).into();
    remainder(x, y) = libm::remainder(x, y);
    rootn(x, n) = root(x, n);
    scalbn(x, n) = libm::scalbn(x, n as i32);
    sin(x, _) = x.sin();
    sinh(x, _) = x.sinh();
    sinpi(x, _) = sin_pi(x);
    tan(x, _) = x.tan();
    tanh(x, _) = x.tanh();
    tanpi(x, _) = sin_pi(x) / cos_pi(x);
    tgamma(x, _) = libm::tgamma(x);
    y0(x, _) = libm::y0(x);
    y1(x, _) = libm::y1(x);
}

pub(super) fn has(name: &str) -> bool {
    FUNCTIONS
        .iter()
        .any(|(symbol, _)| symbol.strip_prefix(PREFIX) == Some(name))
}

/// Calls one of them. A function of one argument ignores `y`.
pub(super) fn call<'a>(name: &str, x: Term<'a>, y: Term<'a>) -> Term<'a> {
    let (builder, double) = (x.call.builder, x.call.ir().double());
    let function = builder.module().declare(
        &format!("{PREFIX}{name}"),
        double.function(&[double, double]),
    );
    mark_pure(function.attributes(Place::Function), builder.ir());
    x.with(builder.call(function, &[x.double().value, y.double().value]))
}

/// Their symbols and addresses, and those of helpers that older C run-time libraries lack.
pub(crate) fn imports() -> impl Iterator<Item = (&'static str, usize)> {
    // A `bfloat` is returned in the low bits of the register that a `float` would be in.
    extern "C" fn from_float(x: f32) -> f32 {
        f32::from_bits(half::bf16::from_f32(x).to_bits().into())
    }
    extern "C" fn from_double(x: f64) -> f32 {
        f32::from_bits(half::bf16::from_f64(x).to_bits().into())
    }
    let helpers = [
        ("__truncsfbf2", from_float as *const () as usize),
        ("__truncdfbf2", from_double as *const () as usize),
    ];
    FUNCTIONS
        .iter()
        .map(|&(symbol, function)| (symbol, function as usize))
        .chain(helpers)
}

fn sin_pi(x: f64) -> f64 {
    let near = libm::remainder(x, 2.0);
    let folded = if near.abs() > 0.5 {
        1f64.copysign(near) - near
    } else {
        near
    };
    if folded == 0.0 {
        0f64.copysign(x)
    } else {
        (PI * folded).sin()
    }
}

fn cos_pi(x: f64) -> f64 {
    let near = libm::remainder(x, 2.0).abs();
    if near < 0.25 {
        (PI * near).cos()
    } else {
        (PI * (0.5 - near)).sin()
    }
}

fn root(x: f64, n: f64) -> f64 {
    let odd = n % 2.0 != 0.0;
    if n == 0.0 || (x < 0.0 && !odd) {
        return f64::NAN;
    }
    // 1/n is rounded, which one step of Newton's method makes up for.
    let guess = x.abs().powf(n.recip());
    let half_power = guess.powf(n / 2.0);
    let better = guess + guess * (x.abs() / half_power / half_power - 1.0) / n;
    let magnitude = if better.is_finite() { better } else { guess };
    if odd {
        magnitude.copysign(x)
    } else {
        magnitude
    }
}
