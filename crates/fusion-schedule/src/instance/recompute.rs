//! Replaces an instance's loads by the computation that another instance stored there.
//!
//! The caller proves that the loads see that store, and that its inputs are still the same.

use std::collections::HashSet;
use std::rc::Rc;

use fusion_core::{Error, offset_from};
use fusion_llvm::{Builder, Function, IntPredicate, Opcode, Value};
use fusion_prove::Inverse;

use super::player::{Player, element_at};
use super::{Derived, Instance, Recipe};
use crate::compilation::{Compilation, InstanceId};
use crate::summary::{AccessId, Memory};

/// Which loads are computed as which stores.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Recomputation {
    pub producer: InstanceId,
    pub records: Vec<Record>,
}

/// The bytes that each item of the producer stores in one place: a number, a vector, or some fields.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Record {
    /// Each `store`, with the byte at which it starts. They are in one block, outside any loop.
    pub fields: Vec<(AccessId, u64)>,
    pub bytes: u64,
    pub inverse: Rc<Inverse>,
    /// Each `load`, with the number of even parts of the record, of which it loads one.
    pub loads: Vec<(AccessId, u64)>,
}

impl<'ctx> Instance<'ctx> {
    /// The producer's parameters follow this instance's own.
    pub(crate) fn recomputing(
        &self,
        cx: &Compilation<'_, 'ctx>,
        producer: &Self,
        how: &Recomputation,
    ) -> Result<Derived<'ctx>, Error> {
        self.derive(Recipe::Recomputing(how.clone()), || {
            let evaluators = how.records.iter().map(|each| producer.evaluator(cx, each));
            let Some(evaluators) = evaluators.collect::<Option<Vec<_>>>() else {
                return Ok(None);
            };
            let extra: Vec<_> = producer
                .function
                .params()
                .iter()
                .map(|it| it.ty())
                .collect();
            let (module, copy) = (cx.module, self.copy(cx, &extra));
            let params = copy.function.params();
            for (record, evaluator) in how.records.iter().zip(evaluators) {
                for &(load, parts) in &record.loads {
                    let load = &self.summary.accesses[load];
                    let Memory::Param(base) = load.memory else {
                        continue;
                    };
                    let (load, base) = (copy.values[&load.instruction], params[base]);
                    let slot = module
                        .build_at_start(copy.function.entry())
                        .alloca_bytes(record.bytes, load.alignment());
                    let builder = module.build_before(load);
                    let evaluate = |element| {
                        let own = &params[params.len() - extra.len()..];
                        builder.call(evaluator, &[own, &[element, slot]].concat());
                    };
                    if parts == 1 {
                        evaluate(element_at(&builder, &record.inverse, base, load.operand(0)));
                    } else {
                        let [element, byte] = place_of(&builder, record, base, load.operand(0));
                        evaluate(element);
                        let part = pick(&builder, record, parts, [load, slot, byte]);
                        builder.store(part, slot, 1);
                    }
                    load.set_operand(0, slot);
                }
            }
            // A copy now computes, and must do so as the producer does.
            let mut modes = self.modes.clone();
            if let (None, Some(needed)) = (&modes.requirements, &producer.modes.requirements) {
                needed.state_modes(copy.function);
                modes.requirements = Some(needed.only_modes());
            }
            self.with_players(cx, copy.function, modes).map(Some)
        })
    }

    /// A player that puts in its slot the record of its element, and stores nothing else.
    fn evaluator(&self, cx: &Compilation<'_, 'ctx>, record: &Record) -> Option<Function<'ctx>> {
        let (module, ir, player) = (
            cx.module,
            cx.module.ir(),
            Player::new(cx, self, &record.inverse)?,
        );
        let (function, in_copy) = (player.copy.function, &player.copy.values);
        let mut kept = Vec::new();
        for &(store, start) in &record.fields {
            let store = in_copy[&self.summary.accesses[store].instruction];
            let field = (module.build_before(store)).byte_offset(player.slot, ir.i64(start));
            store.set_operand(1, field);
            store.set_alignment(1);
            kept.push(store);
        }
        let writes = self.summary.accesses.iter().filter(|access| access.writes);
        let others: HashSet<_> = writes.map(|access| in_copy[&access.instruction]).collect();
        others
            .into_iter()
            .filter(|other| !kept.contains(other))
            .for_each(|other| other.erase());

        // The element is known to be written, so the guards around the stores can go.
        let builder = module.build_at_start(function.entry());
        let was_stored = builder.alloca(ir.int(1), 1);
        builder.store(ir.int(1).constant(0), was_stored, 1);
        module
            .build_before(kept[0])
            .store(ir.int(1).constant(1), was_stored, 1);
        let mut returns = function.instructions();
        returns.retain(|instruction| instruction.is(Opcode::Return));
        let [done, never] = ["done", "never"].map(|name| function.append_block(name));
        for old in returns {
            builder.move_before(old);
            builder.branch(builder.load(ir.int(1), was_stored, 1), done, never);
            old.erase();
        }
        module.build_at_end(done).ret(None);
        module.build_at_end(never).unreachable();

        player.renumber(cx, self.range, &record.inverse);
        player.finish(cx);
        Some(function)
    }
}

/// The number of the record that `pointer` leads into, and the byte within it.
fn place_of<'ctx>(
    builder: &Builder<'_, 'ctx>,
    record: &Record,
    base: Value<'ctx>,
    pointer: Value<'ctx>,
) -> [Value<'ctx>; 2] {
    let [start, stride] =
        [record.inverse.start, record.inverse.stride].map(|it| builder.ir().i64(it as u64));
    let bytes = builder.sub(offset_from(builder, base, pointer), start);
    [Opcode::UDiv, Opcode::URem].map(|opcode| builder.binary(opcode, bytes, stride))
}

/// What `load` would give from that `byte` of the slot. Loading all parts and selecting one keeps
/// the slot in registers.
fn pick<'ctx>(
    builder: &Builder<'_, 'ctx>,
    record: &Record,
    parts: u64,
    [load, slot, byte]: [Value<'ctx>; 3],
) -> Value<'ctx> {
    let part = |start| builder.load(load.ty(), builder.byte_offset(slot, start), 1);
    (1..parts).fold(builder.load(load.ty(), slot, 1), |earlier, index| {
        let start = builder.ir().i64(index * record.bytes / parts);
        builder.select(
            builder.compare(IntPredicate::EQ, byte, start),
            part(start),
            earlier,
        )
    })
}
