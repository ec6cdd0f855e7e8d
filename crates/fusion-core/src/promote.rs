//! Sending accesses to other memory than their pointers name.

use std::collections::HashMap;

use fusion_llvm::{Builder, Function, FunctionCopy, Module, Opcode, Type, Value};

use crate::neutral::AsyncCopy;
use crate::{Loop, Promotion, Slot, Tile};

/// Applies promotions to a copy of the kernel that they name.
pub(crate) struct Promoter<'a, 'ctx> {
    module: &'a Module<'ctx>,
    copy: &'a FunctionCopy<'ctx>,
    counters: HashMap<Loop<'ctx>, Value<'ctx>>,
    /// Calls that had to be made anew, by the original that they stand for.
    replaced: HashMap<Value<'ctx>, Value<'ctx>>,
}

impl<'a, 'ctx> Promoter<'a, 'ctx> {
    pub(crate) fn new(module: &'a Module<'ctx>, copy: &'a FunctionCopy<'ctx>) -> Self {
        Self {
            module,
            copy,
            counters: HashMap::new(),
            replaced: HashMap::new(),
        }
    }

    pub(crate) fn apply(&mut self, promotion: &Promotion<'ctx>, home: Value<'ctx>, alignment: u32) {
        let access = *self
            .replaced
            .get(&promotion.access)
            .unwrap_or(&self.copy.values[&promotion.access]);
        let builder = self.module.build_before(access);
        let number = |number: i64| builder.ir().i64(number as u64);
        let (offset, steps) = match &promotion.slot {
            Slot::Counted { start, loops } => {
                let offset = loops.iter().fold(number(*start), |sum, &(each, stride)| {
                    builder.add(sum, builder.mul(self.counter(each), number(stride)))
                });
                (
                    offset,
                    loops
                        .iter()
                        .fold(*start as u64, |bits, &(_, stride)| bits | stride as u64),
                )
            }
            Slot::Wrapped { base, tile } => {
                let offset = offset_from(
                    &builder,
                    self.copy.function.params()[*base],
                    access.operand(promotion.operand),
                );
                (
                    wrap(&builder, offset, *tile),
                    tile.width | tile.pitch.unwrap_or(0),
                )
            }
        };
        let access = set_pointer(
            self.module,
            access,
            promotion.operand,
            builder.byte_offset(home, offset),
        );
        if access.memory_operand().is_some() {
            access.set_alignment(
                access
                    .alignment()
                    .min(1 << (steps | u64::from(alignment)).trailing_zeros()),
            );
        }
        self.replaced.insert(promotion.access, access);
    }

    /// The number of rounds that a loop has completed.
    fn counter(&mut self, original: Loop<'ctx>) -> Value<'ctx> {
        *self.counters.entry(original).or_insert_with(|| {
            let Loop { header, latch } = original.in_copy(self.copy);
            let ir = self.module.ir();
            let counter = self.module.build_at_start(header).phi(ir.int(64));
            let next = self
                .module
                .build_before(latch.terminator().expect("a latch branches"))
                .add(counter, ir.i64(1));
            next.set_no_wrap(true, true);
            for from in header.predecessors() {
                counter.add_incoming(if from == latch { next } else { ir.i64(0) }, from);
            }
            counter
        })
    }
}

impl<'ctx> Loop<'ctx> {
    /// The same loop in a copy of its function.
    pub fn in_copy(self, copy: &FunctionCopy<'ctx>) -> Self {
        Self {
            header: copy.block(self.header),
            latch: copy.block(self.latch),
        }
    }
}

/// Whether a promotion can be applied to `kernel`.
pub(crate) fn is_valid<'ctx>(kernel: Function<'ctx>, promotion: &Promotion<'ctx>) -> bool {
    let access = promotion.access;
    let slot_fits = match &promotion.slot {
        Slot::Counted { loops, .. } => loops.iter().all(|(each, _)| {
            each.header.function() == kernel && each.latch.successors().contains(&each.header)
        }),
        Slot::Wrapped { base, tile } => {
            kernel
                .params()
                .get(*base)
                .is_some_and(|base| base.ty().address_space().is_some())
                && tile.rows > 0
                && tile.width > 0
                && tile.pitch != Some(0)
        }
    };
    access.is_instruction()
        && access.block().function() == kernel
        && can_set_pointer(access, promotion.operand)
        && slot_fits
}

/// The name of the intrinsic that a call of `llvm.memcpy`, `llvm.memmove` or `llvm.memset` calls,
/// and how many of its first arguments are pointers. It writes through the first.
pub fn as_block_access(instruction: Value) -> Option<(&'static str, usize)> {
    let name = instruction.callee()?.name();
    let known = [("llvm.memcpy", 2), ("llvm.memmove", 2), ("llvm.memset", 1)];
    known.into_iter().find(|(intrinsic, _)| {
        name.strip_prefix(intrinsic).is_some_and(|rest| {
            rest.starts_with(".p") && !rest.starts_with(".pattern") || rest.starts_with(".inline.")
        })
    })
}

/// Whether [`set_pointer`] can change this operand.
pub fn can_set_pointer(access: Value, operand: usize) -> bool {
    access
        .memory_operand()
        .is_some_and(|(pointer, _)| pointer == operand)
        || as_block_access(access).is_some_and(|(_, pointers)| operand < pointers)
        || (operand == 1 && AsyncCopy::of(access).is_some())
}

/// Gives an access another pointer, in any address space. Returns the access, which is a new
/// instruction if it is a call.
pub fn set_pointer<'ctx>(
    module: &Module<'ctx>,
    access: Value<'ctx>,
    operand: usize,
    pointer: Value<'ctx>,
) -> Value<'ctx> {
    // Hardware copies only from global memory in the background, and a copy may as well end at once.
    if let Some(AsyncCopy { bytes, .. }) = AsyncCopy::of(access) {
        let (builder, word) = (module.build_before(access), module.ir().int(32));
        let ty = match bytes / 4 {
            1 => word,
            words => word.vector(words),
        };
        let load = builder.load(ty, pointer, bytes);
        builder.store(load, access.operand(0), bytes);
        access.erase();
        return load;
    }
    let Some((intrinsic, pointers)) = as_block_access(access) else {
        access.set_operand(operand, pointer);
        return access;
    };
    let mut arguments = access.arguments();
    arguments[operand] = pointer;
    let overloads: Vec<_> = arguments[..pointers]
        .iter()
        .chain([&arguments[2]])
        .map(|argument| argument.ty())
        .collect();
    let call = module
        .build_before(access)
        .call_intrinsic(intrinsic, &overloads, &arguments);
    access.erase();
    call
}

/// The `i64` number of bytes from `base` to `pointer`, which is derived from it.
pub fn offset_from<'ctx>(
    builder: &Builder<'_, 'ctx>,
    base: Value<'ctx>,
    mut pointer: Value<'ctx>,
) -> Value<'ctx> {
    let (ir, layout) = (builder.ir(), builder.module().layout());
    let mut offset = ir.i64(0);
    while pointer.is(Opcode::GetElementPtr) || pointer.is(Opcode::AddrSpaceCast) {
        if pointer.is(Opcode::GetElementPtr) {
            let (constant, scaled) = pointer.element_offsets(layout);
            offset = builder.add(offset, ir.i64(constant));
            for (index, size) in scaled {
                offset = builder.add(
                    offset,
                    builder.mul(builder.resize_signed(index, ir.int(64)), ir.i64(size)),
                );
            }
        }
        pointer = pointer.operand(0);
    }
    if pointer == base {
        return offset;
    }
    let base = pointer
        .ty()
        .address_space()
        .map_or(base, |space| builder.to_space(base, space));
    let address = |pointer| builder.cast(Opcode::PtrToInt, pointer, ir.int(64));
    builder.add(offset, builder.sub(address(pointer), address(base)))
}

fn wrap<'ctx>(builder: &Builder<'_, 'ctx>, offset: Value<'ctx>, tile: Tile) -> Value<'ctx> {
    let apply = |opcode, value, number| builder.binary(opcode, value, builder.ir().i64(number));
    let Some(pitch) = tile.pitch else {
        return apply(Opcode::URem, offset, tile.width);
    };
    let row = apply(Opcode::URem, apply(Opcode::UDiv, offset, pitch), tile.rows);
    let column = apply(Opcode::URem, apply(Opcode::URem, offset, pitch), tile.width);
    builder.add(apply(Opcode::Mul, row, tile.width), column)
}

/// An address for a buffer that is never accessed: aligned, and far from every real one.
pub(crate) fn absent_buffer<'ctx>(
    builder: &Builder<'_, 'ctx>,
    number: u16,
    ty: Type<'ctx>,
) -> Value<'ctx> {
    builder.cast(
        Opcode::IntToPtr,
        builder.ir().i64(1 << 62 | u64::from(number) << 44),
        ty,
    )
}
