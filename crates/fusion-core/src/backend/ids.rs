//! Lowering neutral queries and barriers, from whichever registers a target has.

use fusion_llvm::{Builder, Function, IntPredicate, Module, Opcode, Place, Value};

use crate::neutral::{self, Fences, Query};
use crate::{Axis, NdRange};

/// What a target's hardware tells a work-item.
pub trait Registers {
    /// The answer to a query as an unsigned integer of any width, or `None` to have it computed
    /// from other answers. Local ids, group ids and the group size must be given, and either the
    /// global size or the group count.
    fn read<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        query: Query,
        axis: Axis,
    ) -> Option<Value<'ctx>>;

    /// Whether LLVM should be told the bounds of the ids. A driver that cannot be told in turn
    /// loses by it: it no longer sees a stride once `255 - id` has become `id ^ 255`.
    fn states_bounds(&self) -> bool {
        true
    }

    /// Makes the whole group wait.
    fn barrier(&self, builder: &Builder, fences: Fences);
}

/// Does [`Target::lower`](crate::Target::lower).
pub fn lower<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    range: Option<&NdRange>,
    registers: &dyn Registers,
) {
    for call in function.instructions() {
        if let Some((query, axis)) = neutral::as_query(call) {
            let builder = &module.build_before(call);
            let answers = Answers {
                builder,
                range,
                registers,
                axis,
            };
            call.replace_and_erase(answers.get(query));
        } else if let Some(fences) = neutral::as_barrier(call) {
            registers.barrier(&module.build_before(call), fences);
            call.erase();
        }
    }
}

#[derive(Clone, Copy)]
struct Answers<'a, 'ctx> {
    builder: &'a Builder<'a, 'ctx>,
    range: Option<&'a NdRange>,
    registers: &'a dyn Registers,
    axis: Axis,
}

impl<'ctx> Answers<'_, 'ctx> {
    fn get(self, query: Query) -> Value<'ctx> {
        let ir = self.builder.ir();
        if let Some(number) = self.constant(query) {
            return ir.i64(number);
        }
        let Some(value) = self.registers.read(self.builder, query, self.axis) else {
            return self.derive(query);
        };
        if let Some((end, bits)) = self.end(query).zip(value.ty().int_bits())
            && value.is(Opcode::Call)
            && self.registers.states_bounds()
            && u128::from(end) < 1 << bits
        {
            let fact = ir.range_attribute(bits, 0..end);
            value.call_attributes(Place::Result).add(fact);
        }
        self.builder.resize(value, ir.int(64))
    }

    fn constant(self, query: Query) -> Option<u64> {
        let (range, index) = (self.range?, self.axis.index());
        let global = range.global()[index];
        match query {
            Query::GlobalSize => Some(global),
            Query::LocalSize | Query::GroupCount if global == 1 => Some(1),
            Query::LocalSize => Some(range.local()?[index]),
            Query::GroupCount => Some(range.groups()?[index]),
            Query::GlobalOffset => Some(0),
            Query::Dimensions => Some(range.dimensions() as u64),
            Query::GlobalId | Query::LocalId | Query::GroupId => {
                (self.end(query)? == 1).then_some(0)
            }
        }
    }

    /// A number that an id stays below.
    fn end(self, query: Query) -> Option<u64> {
        let size = match query {
            Query::GlobalId => Query::GlobalSize,
            Query::LocalId => Query::LocalSize,
            Query::GroupId => Query::GroupCount,
            _ => return None,
        };
        self.constant(size)
            .or_else(|| self.constant(Query::GlobalSize))
    }

    fn derive(self, query: Query) -> Value<'ctx> {
        let (builder, ir) = (self.builder, self.builder.ir());
        match query {
            Query::GlobalId => self.global_id(),
            Query::GlobalSize => {
                builder.mul(self.get(Query::GroupCount), self.get(Query::LocalSize))
            }
            Query::GroupCount => {
                let size = self.get(Query::LocalSize);
                let padded = builder.add(self.get(Query::GlobalSize), builder.sub(size, ir.i64(1)));
                builder.binary(Opcode::UDiv, padded, size)
            }
            Query::GlobalOffset => ir.i64(0),
            // Hardware that is not told can only see which axes are in use.
            Query::Dimensions => [Axis::Y, Axis::Z]
                .into_iter()
                .fold(ir.i64(1), |fewer, axis| {
                    let size = Self { axis, ..self }.get(Query::GlobalSize);
                    let used = builder.compare(IntPredicate::UGT, size, ir.i64(1));
                    builder.select(used, ir.i64(axis.index() as u64 + 1), fewer)
                }),
            Query::LocalId | Query::GroupId | Query::LocalSize => {
                panic!("a target must answer {}", query.name())
            }
        }
    }

    fn global_id(self) -> Value<'ctx> {
        let (builder, ir) = (self.builder, self.builder.ir());
        let end = self.end(Query::GlobalId).unwrap_or(NdRange::MOST_ITEMS);
        let bits = if end < 1 << 32 { 32 } else { 64 };
        let [group, size, local] = [Query::GroupId, Query::LocalSize, Query::LocalId]
            .map(|query| builder.resize(self.get(query), ir.int(bits)));
        let first = builder.mul(group, size);
        let id = builder.add(first, local);
        for step in [first, id] {
            step.set_no_wrap(end < 1 << (bits - 1), true);
        }
        let id = builder.resize(id, ir.int(64));
        match self.get(Query::GlobalOffset) {
            offset if offset.is_zero() => id,
            offset => builder.add(id, offset),
        }
    }
}
