//! The atomic functions of OpenCL 1 and 2. All are sequentially consistent here.

use fusion_llvm::{AtomicOrdering, AtomicRMWBinOp as Update};

use crate::table::find;
use crate::term::{Call, Term, width};

/// The update for unsigned, signed and floating-point operands.
const UPDATES: &[(&str, [Update; 3])] = &[
    ("add", [Update::Add, Update::Add, Update::FAdd]),
    ("sub", [Update::Sub, Update::Sub, Update::FSub]),
    ("min", [Update::UMin, Update::Min, Update::FMin]),
    ("max", [Update::UMax, Update::Max, Update::FMax]),
    ("and", [Update::And; 3]),
    ("or", [Update::Or; 3]),
    ("xor", [Update::Xor; 3]),
    ("xchg", [Update::Xchg; 3]),
    ("exchange", [Update::Xchg; 3]),
    ("store", [Update::Xchg; 3]),
    ("init", [Update::Xchg; 3]),
];

pub(super) fn lower<'a>(call: &'a Call<'a>, name: &str, args: &[Term<'a>]) -> Option<Term<'a>> {
    let name = name
        .strip_prefix("atomic_")
        .or(name.strip_prefix("atom_"))?;
    let (name, pointer) = (
        name.trim_start_matches("fetch_")
            .trim_end_matches("_explicit"),
        *args.first()?,
    );
    match name {
        "cmpxchg" => Some(pointer.compare_exchange(call.arg(1), call.arg(2)).0),
        "compare_exchange_strong" | "compare_exchange_weak" => {
            let (expected, new) = (call.arg(1), call.arg(2));
            let (old, replaced) = pointer.compare_exchange(expected.load(new.ty()), new);
            // Only a failure writes the expected value.
            let (expected, unused) = (expected.to(call.ir().pointer(0)), call.scratch(16));
            expected.unless(replaced, unused).store(old);
            Some(replaced)
        }
        _ => apply(name, pointer, args.get(1).copied()),
    }
}

/// An operation by its OpenCL name. It gives the old value.
pub(in crate::dialect) fn apply<'a>(
    name: &str,
    pointer: Term<'a>,
    operand: Option<Term<'a>>,
) -> Option<Term<'a>> {
    let call = pointer.call;
    Some(match name {
        "inc" => pointer.atomic(Update::Add, call.nothing().number(1)),
        "dec" => pointer.atomic(Update::Sub, call.nothing().number(1)),
        "flag_test_and_set" => pointer.atomic(Update::Xchg, call.int(32, 1)).differs(0),
        "flag_clear" => pointer.atomic(Update::Xchg, call.int(32, 0)),
        "load" => {
            let bits = width(call.result()).filter(|bits| [16, 32, 64].contains(bits))?;
            let load = pointer.load(call.result());
            load.value.set_alignment(bits / 8);
            load.value
                .set_ordering(AtomicOrdering::SequentiallyConsistent);
            load
        }
        _ => {
            let operand = operand?;
            let kind = if operand.is_float() {
                2
            } else {
                usize::from(operand.is_signed)
            };
            pointer.atomic(find(UPDATES, name)?[kind], operand)
        }
    })
}
