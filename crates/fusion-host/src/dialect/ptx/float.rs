//! Floating-point instructions, and the modifiers that act on their operands and results.

use super::modifiers::has;
use crate::library::{self, Rounding};
use crate::table::find;
use crate::term::Term;

/// A floating-point instruction of PTX, with its modifiers in `name`. Approximate ones are exact here.
pub(in crate::dialect) fn float_instruction<'a>(name: &str, args: &[Term<'a>]) -> Option<Term<'a>> {
    #[rustfmt::skip]
    const FUNCTIONS: &[(&str, &str)] = &[
        ("ex2", "exp2"), ("lg2", "log2"), ("sin", "sin"), ("cos", "cos"), ("tanh", "tanh"), ("rsqrt", "rsqrt"),
        ("min", "fmin"), ("max", "fmax"), ("fmin", "fmin"), ("fmax", "fmax"), ("abs", "fabs"), ("fabs", "fabs"),
        ("floor", "floor"), ("ceil", "ceil"), ("trunc", "trunc"), ("round", "rint"), ("saturate", "saturate"),
    ];
    let (call, operation) = (args.first()?.call, name.split('.').next()?);
    let lane = |index| {
        let args: Vec<_> = args
            .iter()
            .map(|arg| flush(name, arg.lane(index)))
            .collect();
        let result = match (operation, find(FUNCTIONS, operation)) {
            // It has the sign first.
            ("copysign", _) => args.get(1)?.copy_sign(args[0]),
            (_, Some(function @ ("fmin" | "fmax"))) => {
                let magnitudes = args
                    .iter()
                    .map(|&x| if has(name, "abs") { x.abs() } else { x });
                let best = magnitudes.reduce(|x, y| {
                    if function == "fmin" {
                        x.min(y)
                    } else {
                        x.max(y)
                    }
                })?;
                if has(name, "xorsign") {
                    let differ = args[0].sign_bit() ^ args.get(1)?.sign_bit();
                    best.unless(differ & !best.is_nan(), -best)
                } else {
                    best
                }
            }
            (_, Some(function)) => library::apply(call, function, &args)?,
            ("neg", _) => -args[0],
            ("mad", _) => library::rounded_operation("fma", &args, Rounding::in_name(name)?)?,
            _ => library::rounded_operation(
                operation,
                &args,
                Rounding::in_name(name).unwrap_or(Rounding::Nearest),
            )?,
        };
        let keeps_nan = name.to_lowercase().contains(".nan");
        Some(finish(
            name,
            args.iter()
                .filter(|_| keeps_nan)
                .fold(result, |result, arg| result.unless(arg.is_nan(), f64::NAN)),
        ))
    };
    Some(
        call.vector(
            (0..args[0].lane_count())
                .map(lane)
                .collect::<Option<Vec<_>>>()?,
        ),
    )
}

/// Applies `.ftz`.
pub(super) fn flush<'a>(name: &str, x: Term<'a>) -> Term<'a> {
    if !name.contains(".ftz") || !x.is_float() {
        return x;
    }
    x.unless(
        (x.bits() & x.number(f64::INFINITY).bits()).is(0),
        x.number(0.0).copy_sign(x),
    )
}

/// Applies the modifiers that act on a floating-point result.
pub(super) fn finish<'a>(name: &str, x: Term<'a>) -> Term<'a> {
    let x = flush(name, x);
    match () {
        _ if !x.is_float() => x,
        _ if has(name, "sat") => x.max(0.0).min(1.0),
        _ if has(name, "relu") => x.unless(x.below(0.0), 0.0),
        _ => x,
    }
}

/// `testp`, for which zero is normal.
pub(super) fn test<'a>(property: &str, x: Term<'a>) -> Option<Term<'a>> {
    let is_finite = !(x.is_nan() | x.is_infinite());
    let is_subnormal = flush(".ftz", x).is(0.0) & !x.is(0.0);
    Some(match property {
        "finite" => is_finite,
        "infinite" => x.is_infinite(),
        "number" => !x.is_nan(),
        "notanumber" => x.is_nan(),
        "normal" => is_finite & !is_subnormal,
        "subnormal" => is_subnormal,
        _ => return None,
    })
}
