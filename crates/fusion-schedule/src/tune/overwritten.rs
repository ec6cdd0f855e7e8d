//! Removes the stores that the same item overwrites before anything can read them.
//!
//! LLVM misses those whose addresses are spelt otherwise, as when one stage stores four floats and
//! the next stores a `float4` over them.

use fusion_llvm::{Opcode, Place, TypeKind, Value};
use fusion_prove::Affine;

use super::synchronizes;
use crate::compilation::Compilation;
use crate::summary::{BlockId, Values};

/// How many later stores each is compared with.
const MOST_STORES: usize = 16;

/// What one load or store touches.
struct Span {
    param: usize,
    offset: Affine,
    bytes: i128,
}

/// `values` stays up to date, since a store has no value.
pub(super) fn remove<'ctx>(cx: &Compilation<'_, 'ctx>, values: &mut Values<'ctx>) {
    for (position, block) in values.flow.blocks.clone().into_iter_enumerated() {
        let instructions = block.instructions();
        if instructions
            .iter()
            .filter(|it| it.is(Opcode::Store))
            .count()
            < 2
        {
            continue;
        }
        let is_unshared = |param| {
            block
                .function()
                .attributes(Place::Param(param))
                .has("noalias")
        };
        // The later stores of the block, with no read of their bytes from here to them.
        let mut later = Vec::<Span>::new();
        for instruction in instructions.into_iter().rev() {
            let is_store = instruction.is(Opcode::Store);
            if synchronizes(cx, instruction) {
                later.clear();
            } else if is_store || instruction.is(Opcode::Load) {
                match (Span::of(cx, values, instruction, position), is_store) {
                    (Some(span), true) if later.iter().any(|it| it.contains(&span)) => {
                        made!(cx, DropOverwritten);
                        instruction.erase();
                    }
                    (span, true) => {
                        later.drain(..later.len().saturating_sub(MOST_STORES - 1));
                        later.extend(span);
                    }
                    (Some(span), false) => later.retain(|it| match it.distance_to(&span) {
                        Some(distance) => distance >= it.bytes || distance <= -span.bytes,
                        None => it.param != span.param && is_unshared(it.param),
                    }),
                    (None, false) => later.clear(),
                }
            }
        }
    }
}

impl Span {
    fn of<'ctx>(
        cx: &Compilation<'_, 'ctx>,
        values: &mut Values<'ctx>,
        access: Value<'ctx>,
        block: BlockId,
    ) -> Option<Self> {
        let (operand, ty) = access.memory_operand()?;
        let (param, offset) = values.at(access.operand(operand), block).split_base()?;
        let bytes = cx.module.layout().store_size(ty).into();
        // An aggregate's padding is not stored.
        let is_whole = !matches!(ty.kind(), TypeKind::Array { .. } | TypeKind::Struct { .. });
        is_whole.then_some(Self {
            param,
            offset,
            bytes,
        })
    }

    /// From its first byte to the other's, if that is the same for all items.
    fn distance_to(&self, other: &Self) -> Option<i128> {
        let distance = other.offset.minus(&self.offset).as_constant();
        // Addresses wrap, so a huge distance may stand for a small one.
        distance.filter(|&it| self.param == other.param && i64::try_from(it).is_ok())
    }

    fn contains(&self, other: &Self) -> bool {
        (self.distance_to(other)).is_some_and(|it| it >= 0 && it + other.bytes <= self.bytes)
    }
}
