//! What a private variable holds, if it is filled at fixed places before anything reads it.

use std::collections::HashMap;

use fusion_core::as_block_access;
use fusion_llvm::{Builder, Layout, Opcode, Type, Value};

use crate::compilation::Compilation;
use crate::summary::Flow;

/// CUDA allows no larger arguments.
const MOST_BYTES: u64 = 1 << 15;

pub(super) struct Table<'ctx> {
    pub variable: Value<'ctx>,
    cells: Vec<Cell<'ctx>>,
    pub loads: Vec<Value<'ctx>>,
    /// The `memcpy`s that read it.
    pub copies: Vec<Value<'ctx>>,
}

/// One byte.
#[derive(Clone, Copy, PartialEq)]
enum Cell<'ctx> {
    Fixed(u8),
    /// The byte of a value with this number.
    Part(Value<'ctx>, usize),
}

impl<'ctx> Table<'ctx> {
    /// `None` unless plain loads and copies are all that reads the variable, and each write comes before each.
    pub(super) fn new(
        cx: &Compilation<'_, 'ctx>,
        flow: &Flow<'ctx>,
        variable: Value<'ctx>,
    ) -> Option<Self> {
        let layout = cx.module.layout();
        let count = variable.operand(0).as_unsigned()?;
        let bytes = layout.size(variable.allocated_type()).checked_mul(count)?;
        let (reads, writes) = accesses(flow, variable).filter(|_| bytes <= MOST_BYTES)?;
        // What is never written may hold any bits.
        let mut cells = vec![Cell::Fixed(0); bytes as usize];
        for write in writes {
            let (pointer, value, length) = if write.is(Opcode::Store) {
                let value = write.operand(0);
                (write.operand(1), value, layout.store_size(value.ty()))
            } else {
                write.operand(1).as_unsigned()?;
                (
                    write.operand(0),
                    write.operand(1),
                    write.operand(2).as_unsigned()?,
                )
            };
            let start = fixed_offset(layout, pointer)?;
            let written = cells.get_mut(start..)?.get_mut(..length as usize)?;
            for (index, cell) in written.iter_mut().enumerate() {
                *cell = match value.as_unsigned() {
                    Some(bits) if write.is(Opcode::Store) => {
                        Cell::Fixed((bits >> (8 * index)) as u8)
                    }
                    Some(byte) => Cell::Fixed(byte as u8),
                    None => Cell::Part(value, index),
                };
            }
        }
        let (loads, copies) = reads.into_iter().partition(|it| it.is(Opcode::Load));
        Some(Self {
            variable,
            cells,
            loads,
            copies,
        })
    }

    pub(super) fn bytes(&self) -> u64 {
        self.cells.len() as u64
    }

    /// Whether any load is of a pointer, or of an integer that can hold one.
    pub(super) fn may_give_address(&self) -> bool {
        let mut types = self.loads.iter().map(|load| load.ty());
        types.any(|ty| ty.address_space().is_some() || ty.int_bits() == Some(64))
    }

    /// Replaces a copy by stores of what it reads, if it goes between fixed places in private memory.
    pub(super) fn spell_out(&self, cx: &Compilation<'_, 'ctx>, copy: Value<'ctx>) -> Option<()> {
        let (builder, layout) = (&cx.module.build_before(copy), cx.module.layout());
        let [to, from] = [0, 1].map(|operand| fixed_offset(layout, copy.operand(operand)));
        let (to, from, length) = (to?, from?, copy.operand(2).as_unsigned()? as usize);
        let variable = Some(base_of(copy.operand(0))).filter(|it| it.is(Opcode::Alloca))?;
        let alignment =
            |at: usize| 1 << ((to + at) | variable.alignment() as usize).trailing_zeros();
        let (mut values, mut at) = (Vec::new(), 0);
        while at < length {
            let words = [8, 4, 2, 1]
                .into_iter()
                .filter(|&bytes| bytes <= alignment(at));
            let types = match self.cells.get(from + at)? {
                Cell::Part(value, _) => vec![value.ty()],
                Cell::Fixed(_) => words.map(|bytes| builder.ir().int(8 * bytes)).collect(),
            };
            let mut fitting =
                (types.into_iter()).filter(|&ty| at + layout.store_size(ty) as usize <= length);
            let value = fitting.find_map(|ty| self.value_at(builder, from + at, ty))?;
            values.push((at, value));
            at += layout.store_size(value.ty()) as usize;
        }
        for (at, value) in values {
            let place = builder.byte_offset(variable, builder.ir().i64((to + at) as u64));
            builder.store(value, place, alignment(at));
        }
        copy.erase();
        Some(())
    }

    /// The one value, of any type, that lies where a `ty` at `start` would.
    pub(super) fn value_at(
        &self,
        builder: &Builder<'_, 'ctx>,
        start: usize,
        ty: Type<'ctx>,
    ) -> Option<Value<'ctx>> {
        let layout = builder.module().layout();
        let length = layout.store_size(ty);
        let cells = self.cells.get(start..)?.get(..length as usize)?;
        if let Cell::Part(value, _) = *cells.first()? {
            let is_whole = (cells.iter().enumerate()).all(|(at, &it)| it == Cell::Part(value, at));
            return (is_whole && layout.store_size(value.ty()) == length).then_some(value);
        }
        let bits = cells.iter().rev().try_fold(0, |bits, cell| match *cell {
            Cell::Fixed(byte) => Some(bits << 8 | u64::from(byte)),
            Cell::Part(..) => None,
        });
        (bits.filter(|_| length <= 8)).map(|it| builder.ir().int(8 * length as u32).constant(it))
    }
}

/// The reads of a variable, and its stores and `memset`s in the order in which they run.
fn accesses<'ctx>(
    flow: &Flow<'ctx>,
    variable: Value<'ctx>,
) -> Option<(Vec<Value<'ctx>>, Vec<Value<'ctx>>)> {
    let (mut is_write, mut work) = (HashMap::new(), vec![variable]);
    while let Some(pointer) = work.pop() {
        for user in pointer.users() {
            let name = user.callee().map(|it| it.name()).unwrap_or_default();
            let writes = match (user.opcode()?, as_block_access(user)) {
                (Opcode::GetElementPtr | Opcode::AddrSpaceCast, _) => {
                    work.push(user);
                    continue;
                }
                _ if name.starts_with("llvm.lifetime.") => continue,
                _ if user.is_volatile() || user.is_atomic() => return None,
                (Opcode::Load, _) => false,
                (Opcode::Store, _) if user.operand(0) != pointer => true,
                (_, Some((_, 1))) => true,
                (_, Some(_)) if user.operand(0) != pointer => false,
                _ => return None,
            };
            is_write.insert(user, writes);
        }
    }
    let (mut reads, mut writes, mut filled) = (Vec::new(), Vec::new(), None);
    for (block, code) in flow.blocks.iter_enumerated() {
        for user in code.instructions() {
            match is_write.get(&user) {
                None => {}
                _ if !flow.is_structured => return None,
                _ if filled.is_some_and(|it| !flow.dominates(it, block)) => return None,
                Some(false) => reads.push(user),
                Some(true) if !reads.is_empty() => return None,
                Some(true) => {
                    writes.push(user);
                    filled = Some(block);
                }
            }
        }
    }
    Some((reads, writes))
}

/// What a pointer is stepped or cast from.
pub(super) fn base_of(mut pointer: Value) -> Value {
    while pointer.is(Opcode::GetElementPtr) || pointer.is(Opcode::AddrSpaceCast) {
        pointer = pointer.operand(0);
    }
    pointer
}

/// The bytes from its base to a pointer: a constant, and indices with their sizes.
pub(super) fn offset_of<'ctx>(
    layout: Layout,
    mut pointer: Value<'ctx>,
) -> (i128, Vec<(Value<'ctx>, i128)>) {
    let (mut start, mut terms) = (0i64, Vec::new());
    while pointer.is(Opcode::GetElementPtr) || pointer.is(Opcode::AddrSpaceCast) {
        if pointer.is(Opcode::GetElementPtr) {
            let (fields, indices) = pointer.element_offsets(layout);
            start = start.wrapping_add(fields.cast_signed());
            for (index, size) in indices {
                match index.as_signed() {
                    Some(index) => {
                        start = start.wrapping_add(index.wrapping_mul(size.cast_signed()))
                    }
                    None => terms.push((index, size.into())),
                }
            }
        }
        pointer = pointer.operand(0);
    }
    (start.into(), terms)
}

fn fixed_offset(layout: Layout, pointer: Value) -> Option<usize> {
    let (start, terms) = offset_of(layout, pointer);
    usize::try_from(start).ok().filter(|_| terms.is_empty())
}

/// A value's bits as a type of the same size, if a cast gives just those.
pub(super) fn convert<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    builder: &Builder<'_, 'ctx>,
    value: Value<'ctx>,
    to: Type<'ctx>,
) -> Option<Value<'ctx>> {
    let (from, spaces) = (value.ty(), cx.target.spaces());
    let is_number = |ty: Type| ty.is_float() || ty.int_bits().is_some_and(|bits| bits % 8 == 0);
    // A buffer has one address in all of these.
    let is_flat = |space| [spaces.global, spaces.generic, spaces.constant].contains(&space);
    let opcode = match (from.address_space(), to.address_space()) {
        _ if from == to => return Some(value),
        (Some(own), Some(other)) if is_flat(own) && is_flat(other) => Opcode::AddrSpaceCast,
        (Some(_), None) if to.int_bits().is_some() && is_number(to) => Opcode::PtrToInt,
        (None, Some(_)) if from.int_bits().is_some() && is_number(from) => Opcode::IntToPtr,
        (None, None) if is_number(from.scalar()) && is_number(to.scalar()) => Opcode::BitCast,
        _ => return None,
    };
    Some(builder.cast(opcode, value, to))
}
