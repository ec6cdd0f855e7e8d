//! Replaces an instance's loads by the computation that another instance stored there.
//!
//! The caller proves that the loads see that store, and that its inputs are still the same.

use std::collections::HashSet;
use std::rc::Rc;

use fusion_core::Error;
use fusion_llvm::{Function, Opcode};
use fusion_prove::Inverse;

use super::player::{Player, element_at};
use super::{Derived, Instance, Recipe};
use crate::compilation::{Compilation, InstanceId};
use crate::summary::{AccessId, Memory};

/// Which loads are computed as which stores.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Recomputation {
    pub producer: InstanceId,
    pub stores: Vec<RecomputedStore>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct RecomputedStore {
    /// A `store` of the producer, outside any loop.
    pub store: AccessId,
    pub inverse: Rc<Inverse>,
    /// Each is a `load` of one whole element of it.
    pub loads: Vec<AccessId>,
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
            let evaluators = how.stores.iter().map(|each| producer.evaluator(cx, each));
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
            for (how, evaluator) in how.stores.iter().zip(evaluators) {
                let store = producer.summary.accesses[how.store].instruction;
                let stored = store.operand(0).ty();
                for load in how.loads.iter().map(|&id| &self.summary.accesses[id]) {
                    let Memory::Param(base) = load.memory else {
                        continue;
                    };
                    let load = copy.values[&load.instruction];
                    let alignment = (module.layout().alignment(stored))
                        .max(store.alignment())
                        .max(load.alignment());
                    let slot = module
                        .build_at_start(copy.function.entry())
                        .alloca(stored, alignment);
                    let builder = module.build_before(load);
                    let element = element_at(&builder, &how.inverse, params[base], load.operand(0));
                    builder.call(
                        evaluator,
                        &[&params[params.len() - extra.len()..], &[element, slot]].concat(),
                    );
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

    /// A player that puts in its slot what the store stores to its element, and stores nothing else.
    fn evaluator(
        &self,
        cx: &Compilation<'_, 'ctx>,
        how: &RecomputedStore,
    ) -> Option<Function<'ctx>> {
        let (module, ir, player) = (
            cx.module,
            cx.module.ir(),
            Player::new(cx, self, &how.inverse)?,
        );
        let (function, in_copy) = (player.copy.function, &player.copy.values);
        let kept = in_copy[&self.summary.accesses[how.store].instruction];
        kept.set_operand(1, player.slot);
        let writes = self.summary.accesses.iter().filter(|access| access.writes);
        let others: HashSet<_> = writes.map(|access| in_copy[&access.instruction]).collect();
        others
            .into_iter()
            .filter(|&other| other != kept)
            .for_each(|other| other.erase());

        // The element is known to be written, so the guards around the store can go.
        let builder = module.build_at_start(function.entry());
        let was_stored = builder.alloca(ir.int(1), 1);
        builder.store(ir.int(1).constant(0), was_stored, 1);
        module
            .build_before(kept)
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

        player.renumber(cx, self.range, &how.inverse);
        player.finish(cx);
        Some(function)
    }
}
