//! Sending the accesses of a buffer to an array.
//!
//! Pointers that step by whole elements keep their types, and wrap the element's index. Behind any
//! other step, each access wraps its whole offset in bytes.

use fusion_core::{offset_from, set_pointer};
use fusion_llvm::{Builder, Module, Opcode, Type, Value};

use super::check::Uses;
use crate::Promotion;

/// A pointer into a known element of the array.
#[derive(Clone, Copy)]
struct Element<'ctx> {
    pointer: Value<'ctx>,
    /// The element, as an `i64` below the array's length. `None` at the start of the buffer.
    index: Option<Value<'ctx>>,
    /// Bytes into it.
    within: i64,
}

struct Rewriter<'a, 'ctx> {
    module: &'a Module<'ctx>,
    array: Value<'ctx>,
    promotion: Promotion,
}

/// `uses` are those of `buffer`, and have no calls.
pub(super) fn rewrite<'ctx>(
    module: &Module<'ctx>,
    buffer: Value<'ctx>,
    array: Value<'ctx>,
    promotion: Promotion,
    uses: &Uses<'ctx>,
) {
    let rewriter = Rewriter {
        module,
        array,
        promotion,
    };
    let start = Element {
        pointer: array,
        index: None,
        within: 0,
    };
    let (mut work, mut replaced) = (vec![(buffer, Some(start))], Vec::new());
    while let Some((pointer, element)) = work.pop() {
        for mut user in pointer.users() {
            if user.is(Opcode::GetElementPtr) {
                let next = element.and_then(|element| rewriter.step(user, element));
                work.push((user, next));
                replaced.push((user, next));
                continue;
            }
            if let Some(&alignment) = uses.alignments.get(&user) {
                user.set_alignment(alignment);
            }
            while let Some(operand) = user.operands().iter().position(|&it| it == pointer) {
                let builder = module.build_before(user);
                let wrapped = element.map(|it| it.pointer).unwrap_or_else(|| {
                    let size = promotion.elements * promotion.element_bytes;
                    let offset = offset_from(&builder, buffer, pointer);
                    builder.byte_offset(array, remainder(&builder, offset, size))
                });
                user = set_pointer(module, user, operand, wrapped);
            }
        }
    }
    for (old, new) in replaced.into_iter().rev() {
        let name = old.name();
        old.erase();
        new.iter().for_each(|new| new.pointer.set_name(&name));
    }
}

impl<'ctx> Rewriter<'_, 'ctx> {
    /// Repeats a `getelementptr` in the array, if it is known which element that leads to.
    fn step(&self, step: Value<'ctx>, from: Element<'ctx>) -> Option<Element<'ctx>> {
        let (ir, builder) = (self.module.ir(), self.module.build_before(step));
        let size = self.promotion.element_bytes as i64;
        let (fields, scaled) = step.element_offsets(self.module.layout());
        let bytes_of = |indices: &[(Value, u64)]| {
            (indices.iter()).try_fold(fields as i64, |sum, (index, stride)| {
                sum.checked_add(index.as_signed()?.checked_mul(*stride as i64)?)
            })
        };
        let (ty, indices) = (step.source_element_type(), &step.operands()[1..]);
        let inside =
            |bytes: i64| (from.within.checked_add(bytes)).filter(|it| (0..size).contains(it));

        if let Some(within) = bytes_of(&scaled).and_then(inside) {
            return Some(Element {
                pointer: builder.element_pointer(ty, from.pointer, indices, true),
                within,
                ..from
            });
        }
        let (&(first, stride), rest) = scaled.split_first().filter(|_| from.within == 0)?;
        // An `inbounds` step from the start of a buffer cannot go back.
        let is_forward = from.index.is_none() && step.is_in_bounds();
        let (ty, count, within, rest) = if stride == size as u64 {
            (ty, first, bytes_of(rest).and_then(inside)?, &indices[1..])
        } else {
            let bytes = bytes_of(&scaled).filter(|bytes| bytes % size == 0)?;
            (
                self.element_type(),
                ir.i64((bytes / size) as u64),
                0,
                &[][..],
            )
        };
        let (base, index) = if self.promotion.elements == 1 {
            (from.pointer, ir.i64(0))
        } else {
            (self.array, self.advance(&builder, from, count, is_forward))
        };
        let indices = [&[index], rest].concat();
        Some(Element {
            pointer: builder.element_pointer(ty, base, &indices, true),
            index: Some(index),
            within,
        })
    }

    /// The index of the element that lies `count` after `from`.
    fn advance(
        &self,
        builder: &Builder<'_, 'ctx>,
        from: Element<'ctx>,
        count: Value<'ctx>,
        is_forward: bool,
    ) -> Value<'ctx> {
        let (ir, length) = (builder.ir(), self.promotion.elements);
        // A constant shows its own sign, and does go back if the pointer is into a larger allocation.
        let is_forward = is_forward && count.as_signed().is_none();
        let is_safe = is_forward || length.is_power_of_two() || is_natural(count, 4);
        let mut count = builder.resize_signed(count, ir.int(64));
        if !is_safe {
            let rest = builder.binary(Opcode::SRem, count, ir.i64(length));
            count = builder.add(rest, ir.i64(length));
        }
        let sum = from.index.map_or(count, |index| builder.add(index, count));
        remainder(builder, sum, length)
    }

    fn element_type(&self) -> Type<'ctx> {
        let (ir, bytes) = (self.module.ir(), self.promotion.element_bytes);
        let is_plain = bytes <= 128 && self.module.layout().size(ir.int(bytes as u32 * 8)) == bytes;
        if is_plain {
            ir.int(bytes as u32 * 8)
        } else {
            ir.int(8).array(bytes)
        }
    }
}

fn remainder<'ctx>(builder: &Builder<'_, 'ctx>, value: Value<'ctx>, by: u64) -> Value<'ctx> {
    builder.binary(Opcode::URem, value, builder.ir().i64(by))
}

/// Whether an integer is sure not to be negative, looking at most `depth` operations back.
fn is_natural(value: Value, depth: u32) -> bool {
    let both = || depth > 0 && (0..2).all(|side| is_natural(value.operand(side), depth - 1));
    match value.opcode() {
        Some(Opcode::ZExt) => true,
        // A negative number, taken as unsigned, is too large to double.
        Some(Opcode::Mul) if value.has_no_signed_wrap() => {
            (value.has_no_unsigned_wrap() && value.operand(1).as_signed() > Some(1)) || both()
        }
        Some(Opcode::Add) => value.has_no_signed_wrap() && both(),
        _ => value.as_signed() >= Some(0),
    }
}
