//! Math functions that several libraries have, each under a symbol of its own.

use std::path::Path;

use fusion_llvm::{CallingConvention, FastMath, Machine, Module, Opcode, Type, TypeKind, Value};

use super::{Builtin, declared_symbol, split_mangled};
use crate::backend::{
    call_named, from_lanes, lane, lane_count, link_library, listed, mark_pure, shaped_like,
    undefined,
};
use crate::{Effect, Error};

/// Functions of one float that mean the same in C, in OpenCL C and in the vendors' libraries.
const UNARY: &str = "
    acos acosh asin asinh atan atanh cbrt cos cosh cospi erf erfc exp exp10 exp2 expm1 lgamma log
    log10 log1p log2 logb round rsqrt sin sinh sinpi tan tanh tgamma";

/// Likewise, of two.
const BINARY: &str = "atan2 fdim fmod hypot nextafter pow remainder";

/// Likewise, of a float and an `int`.
const SCALING: &str = "ldexp pown";

/// Likewise, with a pointer for a second result.
const TWO_RESULTS: &str = "frexp modf remquo";

/// Those that [`Builtin::raise`] turns into instructions.
const EXACT: &str = "ceil copysign fabs floor fma fmax fmin rint sqrt trunc";

/// The type that a library's function computes in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// `float`
    Single,
    /// `double`
    Double,
}

/// The OpenCL C twin of a function of C's `math.h`, such as `expf`.
pub fn c_function(name: &str) -> Option<Builtin> {
    let names = [Some(name), name.strip_suffix('f')];
    names.into_iter().flatten().find_map(|name| {
        let name = match name {
            "powi" => "pown",
            "scalbn" => "ldexp",
            "nearbyint" => "rint",
            name => name,
        };
        let tables = [UNARY, BINARY, SCALING, TWO_RESULTS, EXACT];
        (tables.iter().any(|table| listed(table, name))).then(|| Builtin::new(name, false))
    })
}

/// The symbol that OpenCL C gives a function which [`respell_math`] names.
pub fn symbol(name: &str, precision: Precision) -> String {
    let ty = match precision {
        Precision::Single => "f",
        Precision::Double => "d",
    };
    let plain = name.trim_start_matches("native_");
    let rest = match plain {
        "frexp" => "Pi".to_owned(),
        "modf" => format!("P{ty}"),
        "remquo" => format!("{ty}Pi"),
        _ if listed(SCALING, plain) => "i".to_owned(),
        _ if listed(BINARY, plain) => ty.to_owned(),
        _ => String::new(),
    };
    format!("_Z{}{name}{ty}{rest}", name.len())
}

/// The symbol of the function that does for one lane what a call does for each lane of its floats.
#[doc(hidden)]
pub fn symbol_for_lane(call: Value) -> Option<String> {
    let (symbol, lane) = (declared_symbol(call)?, call.ty().scalar());
    let (name, _) = split_mangled(&symbol)?;
    let letter = match lane.kind() {
        TypeKind::Float => "f",
        TypeKind::Double => "d",
        _ => return None,
    };
    let (plain, arguments) = (name.trim_start_matches("native_"), call.arguments());
    let tables = [UNARY, BINARY, EXACT, "clamp max min"];
    let is_lanewise = tables.iter().any(|table| listed(table, plain))
        && (arguments.iter()).all(|it| it.ty() == call.ty() || it.ty() == lane);
    is_lanewise.then(|| format!("_Z{}{name}{}", name.len(), letter.repeat(arguments.len())))
}

/// Links the math functions of the libclc library at `path`. Its other functions stay undefined,
/// because its index queries are wrong under some runtimes.
pub fn link_math(module: &Module, machine: &Machine, path: &Path) -> Result<(), Error> {
    link_library(module, machine, path, |function| {
        let (builtin, calls) = (Builtin::from_symbol(&function.name()), function.calls());
        (builtin.zip(calls.first())).is_some_and(|(builtin, &call)| {
            matches!(builtin.effect(call), Effect::Pure | Effect::Memory(_))
        })
    })
}

/// Has the builtins on halves compute in floats, for a library that lacks them. That is no less
/// precise, except for those left out, which look at the bits.
pub fn widen_halves(module: &Module) {
    const BITWISE: &str = "bitselect isnormal nan nextafter select shuffle shuffle2";
    let ir = module.ir();
    let is_half = |ty: Type| ty.scalar() == ir.half();
    for function in undefined(module) {
        let symbol = function.name();
        let Some((name, types)) = split_mangled(&symbol) else {
            continue;
        };
        if !types.contains("Dh") || listed(BITWISE, name) || name.starts_with("convert_half") {
            continue;
        }
        let wide_symbol = format!("_Z{}{name}{}", name.len(), types.replace("Dh", "f"));
        for call in function.calls() {
            if Builtin::new(name, false).effect(call) != Effect::Pure {
                continue;
            }
            let (builder, ty) = (&module.build_before(call), call.ty());
            let (result, back) = match ty.scalar().int_bits() {
                _ if is_half(ty) => (shaped_like(ir.float(), ty), Opcode::FPTrunc),
                // A comparison gives lanes as wide as those that it compares.
                Some(16) if !name.starts_with("convert_") => {
                    (shaped_like(ir.int(32), ty), Opcode::Trunc)
                }
                _ => (ty, Opcode::BitCast),
            };
            let arguments = call.arguments().into_iter().map(|it| match it.ty() {
                ty if is_half(ty) => builder.cast(Opcode::FPExt, it, shaped_like(ir.float(), ty)),
                _ => it,
            });
            let arguments: Vec<_> = arguments.collect();
            let wide = call_named(
                builder,
                &wide_symbol,
                CallingConvention::C,
                result,
                &arguments,
            );
            call.replace_and_erase(builder.cast(back, wide, ty));
        }
    }
}

/// Redirects math to the library that will be linked, lane by lane. That covers LLVM's intrinsics
/// and `frem`, for which GPU backends have no library to call. Special values that the libraries
/// miss are mended on the way.
///
/// `builtin` tells which function a symbol is. `spell` is given a call and its function's name in
/// OpenCL C, with `native_` in front if it may be approximate, and returns the symbol to call.
pub fn respell_math(
    module: &Module,
    builtin: impl Fn(&str) -> Option<Builtin>,
    spell: impl Fn(Value, &str, Precision) -> Option<String>,
) {
    let ir = module.ir();
    super::edges::mend(module);
    for call in module
        .definitions()
        .into_iter()
        .flat_map(|it| it.instructions())
    {
        let Some((name, arguments)) = math_call(call, &builtin) else {
            continue;
        };
        let narrow = call.ty().scalar();
        let (precision, wide) = match narrow.kind() {
            TypeKind::Double => (Precision::Double, narrow),
            _ => (Precision::Single, ir.float()),
        };
        let symbol = spell(call, &name, precision);
        let Some(symbol) = symbol.filter(|it| Some(it) != declared_symbol(call).as_ref()) else {
            continue;
        };
        let builder = &module.build_before(call);
        let result = from_lanes(builder, call.ty(), |index| {
            let lanes = arguments
                .iter()
                .map(|&argument| match lane(builder, argument, index) {
                    value if value.ty() == narrow => builder.cast(Opcode::FPExt, value, wide),
                    value if value.ty().address_space().is_some() => builder.to_space(value, 0),
                    value => value,
                });
            let lanes: Vec<_> = lanes.collect();
            let result = call_named(builder, &symbol, CallingConvention::C, wide, &lanes);
            if !listed(TWO_RESULTS, &name) && !symbol.starts_with("llvm.") {
                mark_pure(result);
            }
            builder.cast(Opcode::FPTrunc, result, narrow)
        });
        call.replace_and_erase(result);
    }
}

fn math_call<'ctx>(
    call: Value<'ctx>,
    builtin: impl Fn(&str) -> Option<Builtin>,
) -> Option<(String, Vec<Value<'ctx>>)> {
    let ty = call.ty();
    if call.is(Opcode::FRem) {
        return Some(("fmod".to_owned(), call.operands()));
    }
    let symbol = declared_symbol(call).filter(|_| ty.scalar().is_float())?;
    let name = match symbol.strip_prefix("llvm.") {
        Some(rest) => c_function(rest.split('.').next()?)?.name,
        None => builtin(&symbol)?.name,
    };
    let loose = name.strip_prefix("native_").or(name.strip_prefix("half_"));
    let (plain, arguments) = (loose.unwrap_or(&name), call.arguments());
    let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
    if !has_signature(plain, ty, &types) {
        return None;
    }
    // `half_` allows 8192 ulp. The hardware's sines and logarithms bound only the absolute error,
    // which near a zero is far more.
    let approximate = name.starts_with("native_")
        || loose.is_some() && listed("exp exp10 exp2 rsqrt", plain)
        || (call.fast_math()).is_some_and(|flags| flags.contains(FastMath::APPROXIMATE));
    let native = approximate && listed("cos exp exp10 exp2 log log10 log2 rsqrt sin tan", plain);
    let prefix = if native { "native_" } else { "" };
    Some((format!("{prefix}{plain}"), arguments))
}

fn has_signature(name: &str, ty: Type, arguments: &[Type]) -> bool {
    let is_whole = matches!(ty.kind(), TypeKind::Float | TypeKind::Double);
    match *arguments {
        [only] => only == ty && listed(UNARY, name),
        [first, second] if first == ty && second == ty => {
            // The next half is not the next float, rounded.
            listed(BINARY, name) && (is_whole || name != "nextafter")
        }
        [first, count] if first == ty && count.scalar().int_bits() == Some(32) => {
            listed(SCALING, name) && [1, lane_count(ty)].contains(&lane_count(count))
        }
        [first, .., pointer] if first == ty && pointer.address_space().is_some() => {
            is_whole && listed(TWO_RESULTS, name)
        }
        _ => false,
    }
}
