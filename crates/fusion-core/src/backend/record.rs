//! Index queries that are spelled as loads from a record in memory.
//!
//! Optimizers split and merge such loads, so each is rebuilt from the bytes it covers.

use fusion_llvm::{Builder, Function, IntPredicate, Layout, Module, Opcode, Type, Value};

use super::from_lanes;

/// Memory that describes the launch.
pub trait Record {
    /// The offset and size in bytes of the known field that holds this byte.
    fn field_at(&self, byte: u64) -> Option<(u64, u64)>;

    /// The value of the field at an offset, as an integer of any width.
    fn read<'ctx>(&self, builder: &Builder<'_, 'ctx>, offset: u64) -> Value<'ctx>;

    /// Whether it holds only x, y and z, so that any index into it is 0, 1 or 2.
    fn is_triple(&self) -> bool;
}

/// Where a load reads.
enum Address<'ctx, R> {
    Byte(R, u64),
    /// A condition, and the addresses for true and false.
    Either(Value<'ctx>, Box<[Self; 2]>),
    /// An index, and the addresses for 0, 1 and 2.
    Indexed(Value<'ctx>, Box<[Self; 3]>),
}

/// How many steps back from a load its record may lie.
const DEPTH: u32 = 8;

/// Replaces the loads of known fields. `record` tells which pointers are the start of a record.
pub fn raise_loads<'ctx, R: Record>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    record: impl Fn(Value<'ctx>) -> Option<R>,
) {
    let layout = module.layout();
    let mut loads = function.instructions();
    loads.retain(|load| load.is(Opcode::Load) && is_plain(load.ty().scalar()));
    for load in loads {
        let search = Search {
            layout,
            record: &record,
            bytes: layout.store_size(load.ty()),
        };
        let pointer = load.operand(0);
        if let Some(address) = search.address(pointer, 0, DEPTH) {
            let value = read(&module.build_before(load), &address, load.ty());
            load.replace_and_erase(value);
            erase_if_unused(pointer, &record);
        }
    }
}

fn is_plain(ty: Type) -> bool {
    ty.is_float() || matches!(ty.int_bits(), Some(8 | 16 | 32 | 64 | 128))
}

struct Search<'a, 'ctx, R> {
    layout: Layout<'ctx>,
    record: &'a dyn Fn(Value<'ctx>) -> Option<R>,
    bytes: u64,
}

impl<'ctx, R: Record> Search<'_, 'ctx, R> {
    fn address(&self, pointer: Value<'ctx>, offset: u64, depth: u32) -> Option<Address<'ctx, R>> {
        if let Some(record) = (self.record)(pointer) {
            let mut bytes = offset..offset.checked_add(self.bytes)?;
            let known = bytes.all(|byte| record.field_at(byte).is_some());
            return known.then_some(Address::Byte(record, offset));
        }
        let depth = depth.checked_sub(1)?;
        let from = |operand, offset| self.address(pointer.operand(operand), offset, depth);
        match pointer.opcode()? {
            Opcode::AddrSpaceCast | Opcode::BitCast => from(0, offset),
            Opcode::Select => {
                let arms = [from(1, offset)?, from(2, offset)?];
                Some(Address::Either(pointer.operand(0), arms.into()))
            }
            Opcode::GetElementPtr => {
                let (fields, mut variable) = pointer.element_offsets(self.layout);
                let mut offset = offset.wrapping_add(fields);
                variable.retain(|&(index, stride)| {
                    let steps = index.as_signed().unwrap_or(0).cast_unsigned();
                    offset = offset.wrapping_add(steps.wrapping_mul(stride));
                    index.as_signed().is_none()
                });
                let (index, stride) = match variable[..] {
                    [] => return from(0, offset),
                    [only] => only,
                    _ => return None,
                };
                let at = |index: u64| from(0, offset.wrapping_add(index.wrapping_mul(stride)));
                if index.is(Opcode::Select) {
                    let arm = |arm| at(index.operand(arm).as_signed()?.cast_unsigned());
                    if let Some(arms) = arm(1).zip(arm(2)) {
                        return Some(Address::Either(index.operand(0), Box::new(arms.into())));
                    }
                }
                let first = at(0)?;
                let fits = matches!(&first, Address::Byte(record, 0) if record.is_triple()
                    && record.field_at(0) == Some((0, stride)));
                if !fits {
                    return None;
                }
                Some(Address::Indexed(index, [first, at(1)?, at(2)?].into()))
            }
            _ => None,
        }
    }
}

fn read<'ctx, R: Record>(
    builder: &Builder<'_, 'ctx>,
    address: &Address<'ctx, R>,
    ty: Type<'ctx>,
) -> Value<'ctx> {
    match address {
        Address::Byte(record, offset) => {
            let bytes = builder.module().layout().store_size(ty.scalar());
            from_lanes(builder, ty, |lane| {
                let bits = read_bytes(builder, record, offset + u64::from(lane) * bytes, bytes);
                builder.cast(Opcode::BitCast, bits, ty.scalar())
            })
        }
        Address::Either(condition, arms) => {
            let [then, otherwise] = arms.each_ref().map(|arm| read(builder, arm, ty));
            builder.select(*condition, then, otherwise)
        }
        Address::Indexed(index, arms) => {
            let [x, y, z] = arms.each_ref().map(|arm| read(builder, arm, ty));
            let is = |axis| builder.compare(IntPredicate::EQ, *index, index.ty().constant(axis));
            builder.select(is(0), x, builder.select(is(1), y, z))
        }
    }
}

fn read_bytes<'ctx>(
    builder: &Builder<'_, 'ctx>,
    record: &impl Record,
    start: u64,
    bytes: u64,
) -> Value<'ctx> {
    let ir = builder.ir();
    let ty = ir.int(bytes as u32 * 8);
    let shift = |opcode, value: Value<'ctx>, bytes: u64| match bytes {
        0 => value,
        _ => builder.binary(opcode, value, value.ty().constant(bytes * 8)),
    };
    let mut fields: Vec<_> = (start..start + bytes)
        .filter_map(|byte| record.field_at(byte))
        .collect();
    fields.dedup();
    let pieces = fields.into_iter().map(|(offset, size)| {
        let field = builder.resize(record.read(builder, offset), ir.int(size as u32 * 8));
        let wanted = shift(Opcode::LShr, field, start.saturating_sub(offset));
        let wanted = builder.resize(wanted, ty);
        shift(Opcode::Shl, wanted, offset.saturating_sub(start))
    });
    pieces
        .reduce(|low, high| builder.binary(Opcode::Or, low, high))
        .unwrap_or(ty.zero())
}

/// A record's address that stayed behind would count as a query that nobody understood.
fn erase_if_unused<'ctx, R>(pointer: Value<'ctx>, record: &impl Fn(Value<'ctx>) -> Option<R>) {
    let mut work = vec![pointer];
    while let Some(pointer) = work.pop() {
        let is_address = record(pointer).is_some()
            || matches!(
                pointer.opcode(),
                Some(
                    Opcode::GetElementPtr
                        | Opcode::AddrSpaceCast
                        | Opcode::BitCast
                        | Opcode::Select
                )
            );
        if is_address && pointer.is_instruction() && pointer.users().is_empty() {
            work.extend(pointer.operands());
            work.retain(|&other| other != pointer);
            pointer.erase();
        }
    }
}
