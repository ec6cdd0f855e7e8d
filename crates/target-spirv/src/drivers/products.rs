//! Multiples of an id that stop growing.
//!
//! The driver steps a product such as `(int)id * 31` from one vector of items to the next, in place of
//! multiplying. Where other code takes a 64-bit vector of the same id, as `a[(id + 1) / 2]` does, it
//! takes that step for zero, and all vectors of a group get the products of the first. It does so only
//! for a constant factor, so the factor gets a zero added that the driver cannot fold.

use std::collections::HashSet;

use fusion_core::backend::lane_count;
use fusion_llvm::{Function, Module, Opcode, Value};

use super::{hidden, is_id};

/// Respells the constant factors of ids, where the product is narrower than the id or is cut so.
pub(super) fn hide_factors<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    let instructions = function.instructions();
    let ids: Vec<_> = instructions
        .iter()
        .copied()
        .filter(|&it| is_id(it))
        .collect();
    // A kernel that computes with `int` alone is safe, and its addresses keep their plain strides.
    let is_safe = |user: Value| user.is(Opcode::Trunc) || user.is(Opcode::GetElementPtr);
    if ids.iter().flat_map(|id| id.users()).all(is_safe) {
        return;
    }
    let multiples = reach(ids, Value::users);
    let is_narrow = |it: &Value| it.ty().scalar().int_bits() < Some(64);
    let narrow = multiples.iter().copied().filter(is_narrow).collect();
    let cut = reach(narrow, Value::operands);
    for product in instructions {
        if product.is(Opcode::Mul)
            && product.operand(1).is_constant()
            && multiples.contains(&product)
            && cut.contains(&product)
        {
            let (builder, factor) = (&module.build_before(product), product.operand(1));
            let (ty, mut zeros) = (factor.ty(), hidden::zero(builder, factor.ty().scalar()));
            if ty != ty.scalar() {
                let insert = |all, lane| builder.insert_lane(all, zeros, builder.ir().i32(lane));
                zeros = (0..lane_count(ty)).fold(factor, insert);
            }
            product.set_operand(1, builder.add(zeros, factor));
        }
    }
}

/// Some values, and those that they lead to in one direction by operations that keep a stride.
fn reach<'ctx>(
    mut work: Vec<Value<'ctx>>,
    next: impl Fn(Value<'ctx>) -> Vec<Value<'ctx>>,
) -> HashSet<Value<'ctx>> {
    use Opcode::*;
    let keeps_stride = |value: &Value| {
        matches!(
            value.opcode(),
            Some(Add | Sub | Or | Mul | Shl | Trunc | ZExt | SExt | Phi)
                | Some(InsertElement | ExtractElement | ShuffleVector)
        )
    };
    let mut seen = HashSet::new();
    while let Some(value) = work.pop() {
        if seen.insert(value) {
            work.extend(next(value).into_iter().filter(keeps_stride));
        }
    }
    seen
}
