//! LLVM's own intrinsics, and the C functions that front ends leave calls of.

use crate::abi::Service;
use crate::library;
use crate::table::find;
use crate::term::{Call, Term};

/// Intrinsics that every processor's backend handles, with an outcome that LLVM defines exactly.
#[rustfmt::skip]
const NATIVE: &[&str] = &[
    "abs", "annotation", "assume", "bitreverse", "bswap", "ceil", "copysign", "ctlz", "ctpop", "cttz",
    "dbg", "donothing", "expect", "experimental.noalias", "fabs", "floor", "fma", "fptosi", "fptoui",
    "fshl", "fshr", "invariant", "is", "launder", "lifetime", "masked", "maximum", "memcpy", "memmove",
    "memset", "minimum", "nearbyint", "objectsize", "ptr", "ptrmask", "rint", "round", "roundeven",
    "sadd", "scmp", "sideeffect", "smax", "smin", "smul", "sqrt", "sshl", "ssub", "stackrestore",
    "stacksave", "strip", "trunc", "uadd", "ucmp", "umax", "umin", "umul", "ushl", "usub", "var", "vector",
];

/// Intrinsics that the library computes, so that they give the same bits in every loop.
#[rustfmt::skip]
const LIBRARY: &[(&str, &str)] = &[
    ("acos", "acos"), ("asin", "asin"), ("atan", "atan"), ("atan2", "atan2"), ("cos", "cos"),
    ("cosh", "cosh"), ("exp", "exp"), ("exp10", "exp10"), ("exp2", "exp2"), ("ldexp", "ldexp"),
    ("log", "log"), ("log10", "log10"), ("log2", "log2"), ("maximumnum", "fmax"), ("maxnum", "fmax"),
    ("minimumnum", "fmin"), ("minnum", "fmin"), ("pow", "pow"), ("powi", "pown"), ("sin", "sin"),
    ("sinh", "sinh"), ("tan", "tan"), ("tanh", "tanh"),
];

/// Whether an intrinsic needs no replacing.
pub(crate) fn runs_as_it_is(name: &str) -> bool {
    let starts = |name: &str, root| {
        name.strip_prefix(root)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    name.strip_prefix("llvm.")
        .is_some_and(|name| NATIVE.iter().any(|root| starts(name, root)))
}

pub(super) fn lower<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    let Some(intrinsic) = call.name().strip_prefix("llvm.") else {
        return match call.name() {
            "printf" => Some(print(call)),
            "abort" | "__assertfail" | "__assert_fail" => Some(call.service(Service::Trap, &[])),
            _ => None,
        };
    };
    let rounded = |name| Some(call.library(name)?.signed(true));
    Some(match intrinsic.split('.').next()? {
        "fmuladd" => call.arg(0).fma(call.arg(1), call.arg(2)),
        "trap" | "debugtrap" | "ubsantrap" => call.service(Service::Trap, &[]),
        "arithmetic" | "canonicalize" => call.arg(0),
        "prefetch" => call.nothing(),
        "readcyclecounter" | "readsteadycounter" => call.service(Service::Clock, &[]),
        "lrint" | "llrint" => rounded("rint")?,
        "lround" | "llround" => rounded("round")?,
        "convert" if intrinsic.starts_with("convert.to.fp16") => {
            call.arg(0).to(call.ir().half()).bits()
        }
        "convert" if intrinsic.starts_with("convert.from.fp16") => {
            call.arg(0).bits_as(call.ir().half())
        }
        name @ ("frexp" | "modf" | "sincos") => {
            call.structure(&library::pair(call, name, &call.args())?)
        }
        name => call.library(find(LIBRARY, name)?)?,
    })
}

/// `printf`. The arguments are promoted and laid out as for CUDA's `vprintf`, vectors lane by lane.
pub(super) fn print<'a>(call: &'a Call<'a>) -> Term<'a> {
    let promote = |lane: Term<'a>| match lane.ty().int_bits() {
        Some(..=32) => lane.int(32),
        _ if lane.is_float() => lane.double().bits(),
        _ => lane.int(64),
    };
    let values: Vec<_> = call
        .args()
        .into_iter()
        .skip(1)
        .flat_map(Term::lanes)
        .map(promote)
        .collect();
    let (packed, mut end) = (call.scratch(8 * values.len() as u64), 0u64);
    for value in values {
        let size = u64::from(value.width() / 8);
        let start = end.next_multiple_of(size);
        packed
            .step(call.ir().int(8), call.int(64, start))
            .store(value);
        end = start + size;
    }
    call.service(Service::Print, &[call.arg(0), packed]);
    call.nothing()
}
