//! OpenCL C's math on `nvptx`, held to the specification's bounds and special values.
//!
//! The libraries are linked as for PTX and run on the host device. The oracle is that device's own
//! math, which works in `double` and shares nothing with them. The hardware's approximate
//! instructions are exact there, so where those may appear is checked by name.

use std::fmt::Write;

use crate::pipeline::{AMDGCN, Job, NVPTX};
use crate::run::noise;

/// The error that OpenCL allows in ulp, and expressions of the floats `x` and `y` and the integer
/// `n`. `V` is a vector of two, and `f`, `i`, `fs` and `is` take second results.
const BOUNDS: &[(u64, &str)] = &[
    (
        0,
        "ceil(x); floor(x); rint(x); round(x); trunc(x); fabs(x); copysign(x, y); fdim(x, y); fma(x, y, x)",
    ),
    (
        0,
        "fmod(x, y); remainder(x, y); nextafter(x, y); ldexp(x, n); logb(x); ilogb(x)",
    ),
    // Either zero is right for the lesser of two.
    (
        0,
        "fmin(x, y) + 0; fmax(x, y) + 0; minmag(x, y) + 0; maxmag(x, y) + 0",
    ),
    (
        0,
        "fract(x, &f); (fract(x, &f), f); modf(x, &f); (modf(x, &f), f); frexp(x, &i); (frexp(x, &i), i)",
    ),
    (0, "remquo(x, y, &i); isnan(remquo(x, y, &i)) ? 0 : i % 128"),
    (
        0,
        "(lgamma_r(x, &i), isfinite(x) && (x > 0 || x != floor(x)) ? i : 0)",
    ),
    (
        0,
        "remquo((V)x, (V)y, &is).y; (remquo((V)x, (V)y, &is), isnan(fmod(x, y)) ? 0 : is.y % 128); fract((V)x, &fs).x",
    ),
    (2, "cbrt(x); log1p(x); rsqrt(x)"),
    (
        3,
        "exp(x); exp2(x); exp10(x); expm1(x); log(x); log2(x); log10(x); sqrt(x)",
    ),
    (
        4,
        "acos(x); acosh(x); asin(x); asinh(x); cos(x); cosh(x); cospi(x); hypot(x, y)",
    ),
    (
        4,
        "sin(x); sinh(x); sinpi(x); sincos(x, &f); (sincos(x, &f), f)",
    ),
    (
        5,
        "acospi(x); asinpi(x); atan(x); atanh(x); atanpi(x); tan(x); tanh(x)",
    ),
    (6, "atan2(x, y); atan2pi(x, y); tanpi(x)"),
    (
        16,
        "erf(x); erfc(x); pow(x, y); pown(x, n); powr(x, y); rootn(x, n); tgamma(x)",
    ),
    (
        16,
        "pow((V)x, (V)y).x; pown((V)x, (int2)n).y; rootn((V)x, (int2)n).y; tanpi((V)x).x",
    ),
];

/// Triples of `x`, `y` and `n`: each special value with each other, and then numbers of all sizes.
fn inputs(least: f64, most: f64) -> Vec<(f64, f64, i32)> {
    let sizes = [
        0.0,
        0.5,
        1.0,
        1.5,
        2.0,
        3.0,
        1e9,
        least,
        least * 1001.0,
        most,
        f64::INFINITY,
    ];
    let special: Vec<_> = (sizes.iter().flat_map(|&it| [it, -it]).chain([f64::NAN])).collect();
    let counts = [
        0,
        1,
        -1,
        2,
        -2,
        3,
        -3,
        130,
        -130,
        -149,
        -1074,
        i32::MAX,
        i32::MIN,
    ];
    let pairs = special
        .iter()
        .flat_map(|&x| special.iter().map(move |&y| (x, y)));
    let mut all: Vec<_> = (pairs
        .zip(counts.into_iter().cycle())
        .map(|((x, y), n)| (x, y, n)))
    .collect();
    all.extend(
        special
            .iter()
            .flat_map(|&x| counts.map(|n| (x, n.into(), n))),
    );
    for (index, words) in noise(1500).as_chunks::<3>().0.iter().enumerate() {
        let [x, y, z] = words.map(|it| f64::from(it.cast_signed()) / 2f64.powi(31));
        all.push(match index % 4 {
            0 => (x, y * 8.0, (z * 20.0) as i32),
            1 => (x * 100.0, y, (z * 20.0) as i32),
            2 => (1.0 + x * 1e-4, y * 1e5, (z * 5e5) as i32),
            _ => (x * most.powf(z), y * most.powf(-z * x), (z * 300.0) as i32),
        });
    }
    all
}

/// Asserts that each expression is within its bound on all `inputs`, in the type `ty`.
fn assert_within(ty: &str, bounds: &[(u64, &str)], inputs: &[(f64, f64, i32)]) {
    let rows = bounds
        .iter()
        .flat_map(|&(ulp, list)| list.split("; ").map(move |it| (ulp, it)));
    let rows: Vec<_> = rows.collect();
    let stride = 3 + rows.len();
    let mut text = format!(
        "kernel void k(global double *w) {{
        w += get_global_id(0) * {stride}; {ty} x = w[0], y = w[1], f; int n = w[2], i; w += 3;
        typedef {ty}2 V; V fs; int2 is;"
    );
    for (_, expression) in &rows {
        write!(text, "*w++ = {expression};").unwrap();
    }
    let job = Job::opencl(NVPTX, &(text + "}"));
    let mut numbers = vec![0.0; inputs.len() * stride];
    for (row, &(x, y, n)) in numbers.chunks_mut(stride).zip(inputs) {
        row[..3].copy_from_slice(&[x, y, n.into()]);
    }
    let words = numbers
        .iter()
        .flat_map(|it| [it.to_bits() as u32, (it.to_bits() >> 32) as u32]);
    let words: Vec<_> = words.collect();
    let [got, wanted] = [Job::run_completed, Job::run_untouched].map(|run| {
        let words = run(&job, (&[inputs.len() as u64], &[1]), &words);
        let number =
            |&[low, high]: &[u32; 2]| f64::from_bits(u64::from(high) << 32 | u64::from(low));
        words.as_chunks().0.iter().map(number).collect::<Vec<_>>()
    });
    let place = |x: f64| match ty {
        "float" => (x as f32).to_bits().into(),
        _ => x.to_bits(),
    };
    let mut misses = String::new();
    for (column, &(ulp, expression)) in rows.iter().enumerate() {
        let results = (got.iter().zip(&wanted)).skip(3 + column).step_by(stride);
        let wrong = results
            .zip(inputs)
            .filter(|&((&got, &wanted), _)| match () {
                () if got.is_nan() || wanted.is_nan() => got.is_nan() != wanted.is_nan(),
                () => place(got).abs_diff(place(wanted)) > ulp,
            });
        for ((got, wanted), input) in wrong.take(4) {
            writeln!(
                misses,
                "{expression} of {input:?} is {got:e}, not {wanted:e}"
            )
            .unwrap();
        }
    }
    assert!(misses.is_empty(), "{misses}");
}

#[test]
fn float_math_meets_opencls_bounds() {
    assert_within(
        "float",
        BOUNDS,
        &inputs(f32::from_bits(1).into(), f32::MAX.into()),
    );
}

#[test]
fn double_math_meets_opencls_bounds() {
    assert_within("double", BOUNDS, &inputs(f64::from_bits(1), f64::MAX));
}

#[test]
fn half_math_meets_its_bound() {
    const HALF: &str = "half_cos(x); half_sin(x); half_tan(x); half_exp(y); half_exp2(y); half_exp10(y); \
        half_log(x); half_log2(x); half_log10(x); half_powr(x, y); half_divide(x, y); half_recip(x); \
        half_rsqrt(x); half_sqrt(x)";
    let near_zeros = (1..200).map(|it| f64::from(it) * std::f64::consts::FRAC_PI_2);
    let xs = near_zeros.chain([1e-6, 0.9999, 1.0001, 65536.0]);
    let inputs: Vec<_> = xs.map(|x| (x, x.sin() * 3.0 + 0.5, 0)).collect();
    assert_within("float", &[(8192, HALF)], &inputs);
}

#[test]
fn only_native_math_uses_instructions_that_bound_the_absolute_error() {
    let cases = [
        (NVPTX, "sin", "sin.approx"),
        (NVPTX, "cos", "cos.approx"),
        (NVPTX, "tan", "sin.approx"),
        (NVPTX, "log", "lg2.approx"),
        (NVPTX, "log2", "lg2.approx"),
        (NVPTX, "log10", "lg2.approx"),
        (AMDGCN, "sin", "v_sin_f32"),
        (AMDGCN, "cos", "v_cos_f32"),
    ];
    for (target, function, instruction) in cases {
        for (prefix, expected) in [("half", false), ("native", true)] {
            let text =
                format!("kernel void k(global float *f) {{ *f = {prefix}_{function}(*f); }}");
            let assembly = Job::opencl(target, &text).checked_assembly();
            assert_eq!(assembly.contains(instruction), expected, "{text}");
        }
    }
}
