//! Guards that are taken for bounds.
//!
//! The driver turns a first test such as `(int)id < n` into the end of its loop over items, and
//! ignores how narrow the cast is. So `(uchar)id == 3` runs one item, and not one in every 256. LLVM
//! makes such casts of `id % 256`, once a width is a constant. The driver does not look through an
//! `xor`, so the id gets one with a zero that the driver cannot fold.

use std::collections::HashSet;

use fusion_llvm::{Function, Module, Opcode, Value};

use super::{hidden, is_id};

/// Respells the low 8 or 16 bits of ids, where they are tested.
pub(super) fn hide_ids<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    for low in function.instructions() {
        if keeps_low_bits(low)
            && is_tested(low, &mut HashSet::new())
            && has_id(low.operand(0), &mut HashSet::new())
        {
            let (builder, whole) = (&module.build_before(low), low.operand(0));
            let same = builder.binary(Opcode::Xor, whole, hidden::zero(builder, whole.ty()));
            low.set_operand(0, same);
        }
    }
}

/// The driver's own LLVM makes a cast of a mask too.
fn keeps_low_bits(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::Trunc) => matches!(instruction.ty().int_bits(), Some(8 | 16)),
        Some(Opcode::And) => matches!(instruction.operand(1).as_unsigned(), Some(0xff | 0xffff)),
        _ => false,
    }
}

/// Whether the driver can follow a test back through an instruction.
fn is_followed(value: Value) -> bool {
    use Opcode::*;
    matches!(value.opcode(), Some(Add | Sub | Or | Trunc | ZExt | SExt))
}

fn is_tested<'ctx>(value: Value<'ctx>, seen: &mut HashSet<Value<'ctx>>) -> bool {
    value.users().into_iter().any(|user| {
        user.is(Opcode::ICmp)
            || user.is(Opcode::Switch)
            || (is_followed(user) && seen.insert(user) && is_tested(user, seen))
    })
}

/// Whether a value is a sum with a global or local id in it.
fn has_id<'ctx>(value: Value<'ctx>, seen: &mut HashSet<Value<'ctx>>) -> bool {
    if is_followed(value) {
        return seen.insert(value) && value.operands().into_iter().any(|it| has_id(it, seen));
    }
    is_id(value)
}
