//! What calls do: LLVM's own intrinsics are known here, and the target is asked about the rest.

use fusion_llvm::{Opcode, Value};

use crate::{Effect, Target, Touch, as_block_access, neutral};

/// Intrinsics that only compute, or only inform the optimizer: the word after `llvm.`.
const PURE: &[&str] = &[
    "abs",
    "acos",
    "annotation",
    "arithmetic",
    "asin",
    "assume",
    "atan",
    "atan2",
    "bitreverse",
    "bswap",
    "canonicalize",
    "ceil",
    "convert",
    "copysign",
    "cos",
    "cosh",
    "ctlz",
    "ctpop",
    "cttz",
    "dbg",
    "donothing",
    "exp",
    "exp10",
    "exp2",
    "expect",
    "fabs",
    "floor",
    "fma",
    "fmuladd",
    "fptosi",
    "fptoui",
    "fptrunc",
    "frexp",
    "fshl",
    "fshr",
    "is",
    "ldexp",
    "lifetime",
    "llrint",
    "llround",
    "log",
    "log10",
    "log2",
    "lrint",
    "lround",
    "maximum",
    "maximumnum",
    "maxnum",
    "minimum",
    "minimumnum",
    "minnum",
    "modf",
    "nearbyint",
    "objectsize",
    "pow",
    "powi",
    "prefetch",
    "ptrmask",
    "rint",
    "round",
    "roundeven",
    "sadd",
    "scmp",
    "sin",
    "sincos",
    "sinh",
    "smax",
    "smin",
    "smul",
    "sqrt",
    "sshl",
    "ssub",
    "tan",
    "tanh",
    "trunc",
    "uadd",
    "ucmp",
    "umax",
    "umin",
    "umul",
    "ushl",
    "usub",
    "var",
    "vector",
];

/// What an instruction does if it is a call of anything but a function with a body.
pub fn effect_of(target: &dyn Target, instruction: Value) -> Option<Effect> {
    if instruction.is(Opcode::Invoke) || instruction.is(Opcode::CallBr) {
        return Some(Effect::Unknown);
    }
    if !instruction.is(Opcode::Call) {
        return None;
    }
    let Some(callee) = instruction.callee() else {
        return Some(if instruction.inline_assembly().is_some() {
            target.effect(instruction)
        } else {
            Effect::Unknown
        });
    };
    if !callee.is_declaration() {
        return None;
    }
    let copy = as_block_access(instruction)
        .map(|(_, pointers)| (pointers, instruction.operand(2).as_unsigned()))
        .or_else(|| Some((2, Some(neutral::AsyncCopy::of(instruction)?.bytes.into()))));
    if let Some((pointers, bytes)) = copy {
        return Some(Effect::Memory(
            (0..pointers)
                .map(|argument| Touch {
                    argument,
                    bytes,
                    reads: argument == 1,
                    writes: argument == 0,
                })
                .collect(),
        ));
    }
    let name = callee.name();
    let family = name
        .strip_prefix("llvm.")
        .and_then(|rest| rest.split('.').next())
        .filter(|_| callee.is_intrinsic());
    Some(if neutral::as_barrier(instruction).is_some() {
        Effect::WorkGroup
    } else if neutral::as_query(instruction).is_some()
        || neutral::as_lookup(instruction).is_some()
        || crate::poison::is_conversion(instruction)
        || family.is_some_and(|family| PURE.contains(&family))
        || name == "llvm.experimental.noalias.scope.decl"
    {
        Effect::Pure
    } else if matches!(family, Some("trap" | "debugtrap" | "ubsantrap")) {
        // Like output, a trap must happen, and the work before it need not.
        Effect::Print
    } else {
        target.effect(instruction)
    })
}
