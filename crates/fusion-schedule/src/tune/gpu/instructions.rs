//! What the steps need to know of single instructions.

use fusion_core::{neutral, poison};
use fusion_llvm::{Builder, Opcode, Type, Value};
use fusion_prove::Affine;

use crate::compilation::Compilation;
use crate::summary::{BlockId, Values, is_unshared};

/// A load or a store.
#[derive(Clone)]
pub(super) struct Access<'ctx> {
    pub is_store: bool,
    pub pointer: Value<'ctx>,
    pub ty: Type<'ctx>,
    pub bytes: i128,
    /// The parameter that it goes through, if that is known. Distinct ones never overlap.
    pub param: Option<usize>,
    /// In bytes from that parameter. Without one it is the whole address.
    pub offset: Affine,
}

impl<'ctx> Access<'ctx> {
    pub(super) fn of(
        cx: &Compilation<'_, 'ctx>,
        values: &mut Values<'ctx>,
        block: BlockId,
        instruction: Value<'ctx>,
    ) -> Option<Self> {
        let (operand, ty) = instruction.memory_operand()?;
        let pointer = instruction.operand(operand);
        let address = values.at(pointer, block);
        let (param, offset) = address.split_base().unzip();
        Some(Self {
            is_store: !instruction.is(Opcode::Load),
            pointer,
            ty,
            bytes: cx.module.layout().size(ty).into(),
            param,
            offset: offset.unwrap_or(address),
        })
    }

    /// Whether it surely goes to a buffer or to constants, and not to local or private memory.
    pub(super) fn is_global(&self, cx: &Compilation<'_, 'ctx>) -> bool {
        let spaces = cx.target.spaces();
        let mut origin = self.pointer;
        while origin.is(Opcode::GetElementPtr) || origin.is(Opcode::AddrSpaceCast) {
            origin = origin.operand(0);
        }
        match origin.ty().address_space() {
            Some(space) if space == spaces.global || space == spaces.constant => true,
            space => space == Some(spaces.generic) && self.param.is_some(),
        }
    }

    /// Whether the two may go to the same array.
    pub(super) fn may_share_array(&self, cx: &Compilation<'_, 'ctx>, other: &Self) -> bool {
        if let Some((own, others)) = self.param.zip(other.param) {
            return own == others;
        }
        let spaces = cx.target.spaces();
        let is_on_chip = |access: &Self| {
            let space = access.pointer.ty().address_space();
            let is_named = space == Some(spaces.local) || space == Some(spaces.private);
            is_named && space != Some(spaces.generic) || is_unshared(access.pointer, spaces)
        };
        !(self.is_global(cx) && is_on_chip(other) || other.is_global(cx) && is_on_chip(self))
    }
}

/// Whether it may run where it would not have, at worst with poison for its result.
pub(super) fn is_speculatable(instruction: Value) -> bool {
    use Opcode::*;
    match instruction.opcode() {
        Some(UDiv | SDiv | URem | SRem) => instruction.operand(1).as_signed() > Some(0),
        Some(Call) => {
            let name = instruction.callee().map(|it| it.name()).unwrap_or_default();
            let word = name
                .strip_prefix("llvm.")
                .and_then(|it| it.split('.').next());
            neutral::as_query(instruction).is_some()
                || neutral::as_lookup(instruction).is_some()
                || poison::is_conversion(instruction)
                || matches!(
                    word,
                    Some("smin" | "smax" | "umin" | "umax" | "usub" | "abs")
                )
        }
        Some(Phi | Alloca) | None => false,
        _ => instruction.memory_operand().is_none() && !instruction.ty().is_void(),
    }
}

/// A copy of an instruction, with other operands.
pub(super) fn copy_with<'ctx>(
    builder: &Builder<'_, 'ctx>,
    instruction: Value<'ctx>,
    operands: &[Value<'ctx>],
) -> Value<'ctx> {
    let copy = builder.copy(instruction);
    for (index, &operand) in operands.iter().enumerate() {
        copy.set_operand(index, operand);
    }
    copy
}

/// `first && second`, where the second may be poison unless the first holds.
pub(super) fn both<'ctx>(
    builder: &Builder<'_, 'ctx>,
    first: Value<'ctx>,
    second: Value<'ctx>,
) -> Value<'ctx> {
    match (first.as_unsigned(), second.as_unsigned()) {
        (Some(1), _) => second,
        (_, Some(1)) => first,
        _ => builder.select(first, second, first.ty().zero()),
    }
}

pub(super) fn not<'ctx>(builder: &Builder<'_, 'ctx>, condition: Value<'ctx>) -> Value<'ctx> {
    builder.binary(Opcode::Xor, condition, condition.ty().constant(1))
}
