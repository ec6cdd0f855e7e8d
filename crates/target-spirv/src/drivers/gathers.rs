//! Loads that go astray.
//!
//! To gather four-byte elements by a masked index, as in `tile[(id + 1) & 63]`, the vectorizer
//! narrows the index to 32 bits and takes the lanes out in pairs. After a barrier that a branch can
//! skip, it forgets to clear the upper lane of each pair, and reads far out of bounds. An address
//! that is computed as an integer is never narrowed.

use std::collections::HashSet;

use fusion_core::opencl::declared_symbol;
use fusion_llvm::{Block, Builder, Function, Module, Opcode, Value};

use crate::arch::SPACES;

/// Respells the masked loads of a function in which a barrier can be skipped.
pub(super) fn widen<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    if !can_skip_barrier(function) {
        return;
    }
    for load in function.instructions() {
        if is_masked_load(module, load) {
            let (builder, pointer) = (&module.build_before(load), load.operand(0));
            let address = address_of(builder, pointer);
            load.set_operand(0, builder.cast(Opcode::IntToPtr, address, pointer.ty()));
        }
    }
}

fn can_skip_barrier(function: Function) -> bool {
    // The driver does group functions with barriers too.
    let waits = |symbol: String| {
        ["ControlBarrier", "work_group_", "__spirv_Group"]
            .iter()
            .any(|part| symbol.contains(part))
    };
    function.blocks().into_iter().any(|block| {
        let mut symbols = block.instructions().into_iter().filter_map(declared_symbol);
        symbols.any(waits) && can_return_without(block)
    })
}

fn can_return_without(skipped: Block) -> bool {
    let (mut work, mut seen) = (vec![skipped.function().entry()], HashSet::from([skipped]));
    while let Some(block) = work.pop() {
        if seen.insert(block) {
            if block.terminator().is_some_and(|end| end.is(Opcode::Return)) {
                return true;
            }
            work.extend(block.successors());
        }
    }
    false
}

fn is_masked_load(module: &Module, load: Value) -> bool {
    if !load.is(Opcode::Load) || module.layout().store_size(load.ty()) != 4 {
        return false;
    }
    let pointer = load.operand(0);
    let is_shared = [SPACES.global, SPACES.constant, SPACES.local]
        .map(Some)
        .contains(&pointer.ty().address_space());
    is_shared && pointer.is(Opcode::GetElementPtr) && has_mask(pointer, &mut HashSet::new())
}

/// Whether the arithmetic that leads to a value drops high bits somewhere.
fn has_mask<'ctx>(value: Value<'ctx>, seen: &mut HashSet<Value<'ctx>>) -> bool {
    match value.opcode() {
        Some(Opcode::And | Opcode::URem | Opcode::SRem) => true,
        Some(Opcode::ZExt) if value.operand(0).is(Opcode::Trunc) => true,
        None | Some(Opcode::Load | Opcode::Call) => false,
        Some(_) => seen.insert(value) && value.operands().into_iter().any(|it| has_mask(it, seen)),
    }
}

fn address_of<'ctx>(builder: &Builder<'_, 'ctx>, pointer: Value<'ctx>) -> Value<'ctx> {
    let (ir, word) = (builder.ir(), builder.ir().int(64));
    if !pointer.is(Opcode::GetElementPtr) {
        let address = builder.cast(Opcode::PtrToInt, pointer, word);
        return if address.is_constant_expression() {
            builder.instruction_for(address)
        } else {
            address
        };
    }
    let (fixed, scaled) = pointer.element_offsets(builder.module().layout());
    let offsets = (scaled.into_iter())
        .map(|(index, size)| builder.mul(builder.resize_signed(index, word), ir.i64(size)));
    (offsets.chain([ir.i64(fixed)]))
        .filter(|offset| !offset.is_zero())
        .fold(address_of(builder, pointer.operand(0)), |sum, offset| {
            builder.add(sum, offset)
        })
}
