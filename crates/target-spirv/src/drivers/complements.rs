//! Complements that come out as garbage.
//!
//! With AVX-512, the driver moves scalar code such as `out[i] = ~min(a[i], b[i])` to vector
//! registers, and encodes the instruction that should set all bits of one as a comparison into a
//! mask. So the `xor` takes whatever the register held. It gets its bits from a value instead that
//! the driver cannot tell to be a constant.

use std::collections::HashSet;

use fusion_core::opencl::declared_symbol;
use fusion_llvm::{Function, Module, Opcode, Value};

use super::hidden;

/// Respells the complements of data that is computed with a minimum or a maximum. Those of ids
/// stay, since the driver must see through addresses to vectorize them.
pub(super) fn hide_ones<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    for not in function.instructions() {
        let is_complement = not.is(Opcode::Xor)
            && matches!(not.ty().int_bits(), Some(32 | 64))
            && not.operand(1).as_signed() == Some(-1);
        if !is_complement {
            continue;
        }
        let (before, after) = (reach(not, Value::operands), reach(not, Value::users));
        let is_data = before
            .iter()
            .any(|it| it.is(Opcode::Load) || it.is(Opcode::Phi));
        if is_data && before.union(&after).any(|&it| picks(it)) {
            let builder = &module.build_before(not);
            let ones = builder.add(hidden::zero(builder, not.ty()), not.operand(1));
            not.set_operand(1, ones);
        }
    }
}

/// The values that arithmetic leads to from `start`, in one direction.
fn reach<'ctx>(
    start: Value<'ctx>,
    next: impl Fn(Value<'ctx>) -> Vec<Value<'ctx>>,
) -> HashSet<Value<'ctx>> {
    use Opcode::*;
    let (mut seen, mut work) = (HashSet::new(), next(start));
    while let Some(value) = work.pop() {
        let computes = matches!(
            value.opcode(),
            Some(Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr)
        );
        if seen.insert(value) && (computes || picks(value)) {
            work.extend(next(value));
        }
    }
    seen
}

/// Whether a value may be a minimum or a maximum to the driver.
fn picks(value: Value) -> bool {
    let names_bound = |symbol: String| ["min", "max", "clamp"].iter().any(|it| symbol.contains(it));
    value.is(Opcode::Select)
        || value.is(Opcode::Call) && declared_symbol(value).is_some_and(names_bound)
}
