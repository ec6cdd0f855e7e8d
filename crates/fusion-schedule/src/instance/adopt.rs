//! Runs the items of a *guest* instance inside a *host* instance, at the host's own accesses.
//!
//! ```text
//! guest: t[i] = 2 * x[i]          host: for (j = id; j < n; j += size) sum += t[j]
//! both:  for (j = id; j < n; j += size) { v = 2 * x[j]; t[j] = v; sum += v; }
//! ```
//!
//! [`prove_adoption`](crate::proof::prove_adoption) shows that this runs each item once, and in time.

use std::rc::Rc;

use fusion_core::Error;
use fusion_llvm::{Function, IntPredicate};
use fusion_prove::{Condition, Inverse};

use super::indices::Writer;
use super::player::{Player, element_at};
use super::{Derived, Instance, Recipe};
use crate::compilation::{Compilation, InstanceId};
use crate::summary::{AccessId, Memory};

/// When the guest was to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Side {
    Before,
    After,
}

/// Where a guest's items run.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Adoption {
    pub guest: InstanceId,
    pub side: Side,
    /// The guest's `load` or `store` whose elements number its items.
    pub key: AccessId,
    pub inverse: Rc<Inverse>,
    /// The host's loads and stores at which they run, each with the elements that it touches.
    pub sites: Vec<(AccessId, u32)>,
    /// Which elements have an item, unless all do that the sites touch.
    pub guard: Option<Condition>,
    /// Whether the value goes between the key and the site in a register.
    pub forwards: bool,
}

impl<'ctx> Instance<'ctx> {
    /// The guest's parameters follow this instance's own.
    pub(crate) fn adopting(
        &self,
        cx: &Compilation<'_, 'ctx>,
        guest: &Self,
        how: &Adoption,
    ) -> Result<Derived<'ctx>, Error> {
        self.derive(Recipe::Adopting(how.clone()), || {
            let Some(player) = guest.player(cx, how) else {
                return Ok(None);
            };
            let extra: Vec<_> = guest.function.params().iter().map(|it| it.ty()).collect();
            let (module, ir, copy) = (cx.module, cx.module.ir(), self.copy(cx, &extra));
            let params = copy.function.params();
            for &(site, elements) in &how.sites {
                let site = &self.summary.accesses[site];
                let (access, Memory::Param(base)) = (copy.values[&site.instruction], site.memory)
                else {
                    continue;
                };
                let (operand, ty) = access
                    .memory_operand()
                    .expect("a site is a load or a store");
                let alignment = module.layout().alignment(ty).max(access.alignment());
                let slot = module
                    .build_at_start(copy.function.entry())
                    .alloca(ty, alignment);
                let builder = module.build_before(match how.side {
                    Side::Before => access,
                    Side::After => access.next().expect("a block ends in a terminator"),
                });
                let first = element_at(
                    &builder,
                    &how.inverse,
                    params[base],
                    access.operand(operand),
                );
                match how.side {
                    Side::Before if how.forwards => access.set_operand(operand, slot),
                    Side::After if how.forwards => {
                        builder.store(access.operand(0), slot, alignment);
                    }
                    _ => {}
                }
                for index in 0..u64::from(elements) {
                    let element = builder.add(
                        first,
                        ir.i64(index + u64::from(planted!(cx, ShiftIndexMap))),
                    );
                    let part = builder.byte_offset(slot, ir.i64(index * how.inverse.stride as u64));
                    builder.call(
                        player,
                        &[&params[params.len() - extra.len()..], &[element, part]].concat(),
                    );
                }
            }
            let mut modes = self.modes.clone();
            if let Some(needed) = &guest.modes.requirements {
                needed.state_modes(copy.function);
                (modes.requirements.get_or_insert_with(|| needed.clone())).merge(needed);
            }
            self.with_players(cx, copy.function, modes).map(Some)
        })
    }

    fn player(&self, cx: &Compilation<'_, 'ctx>, how: &Adoption) -> Option<Function<'ctx>> {
        let player = Player::new(cx, self, &how.inverse)?;
        let (function, key) = (
            player.copy.function,
            self.summary.accesses[how.key].instruction,
        );
        let key = player.copy.values[&key];
        match how.side {
            Side::Before if how.forwards => {
                cx.module
                    .build_before(key)
                    .store(key.operand(0), player.slot, 1);
            }
            Side::After if how.forwards => {
                key.set_operand(0, player.slot);
                key.set_alignment(1);
            }
            _ => {}
        }
        player.renumber(cx, self.range, &how.inverse);
        if let Some(guard) = &how.guard {
            let body = function.entry();
            let [entry, test, done] =
                ["entry", "test", "done"].map(|name| function.append_block(name));
            entry.move_before(body);
            let builder = cx.module.build_at_end(entry);
            let end = builder.ir().i64(how.inverse.elements);
            builder.branch(
                builder.compare(IntPredicate::ULT, player.element, end),
                test,
                done,
            );
            builder.move_to_end(done);
            builder.ret(None);
            builder.move_to_end(test);
            let Some(has_item) = Writer::new(&builder, player.elements).condition(guard) else {
                function.erase();
                return None;
            };
            builder.branch(has_item, body, done);
        }
        player.finish(cx);
        Some(function)
    }
}
