//! Replaces an instance's loads by the computation that another instance stored there.
//!
//! The caller proves that the loads see that store, and that its inputs are still the same.

use fusion_core::{Axis, Error, NdRange, offset_from, optimize, rewrite_queries};
use fusion_llvm::{Function, Opcode};
use fusion_prove::{Affine, Var};

use super::indices;
use super::{Derived, Instance, Recipe};
use crate::compilation::Compilation;
use crate::item::{AnyItem, id_along};
use crate::summary::{Access, AccessId, GroupUse, Memory};

/// Which item of an instance writes which element.
struct Elements {
    /// The byte at which element 0 starts.
    start: i128,
    /// Bytes from one element to the next.
    stride: i128,
    /// A range with one item for each element.
    range: NdRange,
    /// The ids of the item that writes the element `x` of `range`.
    writer: [Affine; 3],
}

impl Elements {
    fn of(store: &Access) -> Option<Self> {
        // A range is often rounded up past the end of a row, behind a guard.
        let (offset, last) = (
            &store.footprint.offset,
            store.footprint.ids().map(|ids| ids.high),
        );
        let mut axes: Vec<_> = Axis::ALL
            .into_iter()
            .filter(|axis| last[axis.index()] > 0)
            .map(|axis| (offset.coefficient(id_along(axis)), axis))
            .collect();
        axes.sort_unstable();
        let start = offset
            .without(|var| matches!(var, Var::Id(_)))
            .as_constant()?;
        let length = store.footprint.length.as_constant()?;
        let stride = axes.first().map_or(length, |&(stride, _)| stride);
        let mut covered = length;
        for &(step, axis) in &axes {
            if step < covered || step % stride != 0 {
                return None;
            }
            covered += step * last[axis.index()];
        }
        let elements = NdRange::new(
            &[u64::try_from((covered - length) / stride + 1).ok()?],
            None,
            &[],
        )
        .ok()?;
        let (mut writer, mut rest) = (<[Affine; 3]>::default(), AnyItem(elements).id(Axis::X));
        for &(step, axis) in axes.iter().rev() {
            (writer[axis.index()], rest) = (rest.floor(step / stride), rest.modulo(step / stride));
        }
        Some(Self {
            start,
            stride,
            range: elements,
            writer,
        })
    }
}

impl<'ctx> Instance<'ctx> {
    /// The instance with `loads` computed as `producer` computes `store`, all given by their places in
    /// the summaries. The producer's parameters follow this instance's own.
    pub(crate) fn recomputing(
        &self,
        cx: &Compilation<'_, 'ctx>,
        loads: &[AccessId],
        producer: &Self,
        store: AccessId,
    ) -> Result<Derived<'ctx>, Error> {
        self.derive(
            Recipe::Recomputing {
                loads: loads.to_vec(),
                producer: producer.id,
                store,
            },
            || {
                let (module, store) = (cx.module, &producer.summary.accesses[store]);
                let loads: Vec<_> = loads
                    .iter()
                    .map(|&load| &self.summary.accesses[load])
                    .collect();
                let is_pure = producer.summary.group_use <= GroupUse::Ids
                    && !producer.summary.synchronizes
                    && store.loops.is_empty();
                let Some(elements) =
                    Elements::of(store).filter(|_| is_pure && store.instruction.is(Opcode::Store))
                else {
                    return Ok(None);
                };
                let is_element = |load: &&Access| {
                    load.instruction.is(Opcode::Load)
                        && load.footprint.length == store.footprint.length
                        && load
                            .footprint
                            .offset
                            .shifted(-elements.start)
                            .is_multiple_of(elements.stride)
                };
                if !loads.iter().all(is_element) {
                    return Ok(None);
                }

                let evaluator = producer.evaluator(cx, store, &elements);
                let extra: Vec<_> = producer
                    .function
                    .params()
                    .iter()
                    .map(|param| param.ty())
                    .collect();
                let copy = self.copy(cx, &extra);
                let params = copy.function.params();
                let (stored, ir) = (store.instruction.operand(0).ty(), module.ir());
                for load in loads {
                    let Memory::Param(base) = load.memory else {
                        continue;
                    };
                    let load = copy.values[&load.instruction];
                    let alignment = module
                        .layout()
                        .alignment(stored)
                        .max(store.instruction.alignment())
                        .max(load.alignment());
                    let slot = module
                        .build_at_start(copy.function.entry())
                        .alloca(stored, alignment);
                    let builder = module.build_before(load);
                    let bytes = builder.sub(
                        offset_from(&builder, params[base], load.operand(0)),
                        ir.i64(elements.start as u64),
                    );
                    let element =
                        builder.binary(Opcode::SDiv, bytes, ir.i64(elements.stride as u64));
                    element.set_exact();
                    builder.call(
                        evaluator,
                        &[&params[params.len() - extra.len()..], &[element, slot]].concat(),
                    );
                    load.set_operand(0, slot);
                }
                copy.function.set_linkage(fusion_llvm::Linkage::External);
                // A copy now computes, and must do so as the producer does.
                let mut modes = self.modes.clone();
                if let (None, Some(needed)) = (&modes.requirements, &producer.modes.requirements) {
                    needed.state_modes(copy.function);
                    modes.requirements = Some(needed.only_modes());
                }
                module.run_passes("always-inline", Some(&cx.machine))?;
                Instance::new(cx, copy.function, self.range, modes).map(Some)
            },
        )
    }

    /// A function of this instance's parameters, an element's number and a pointer, which stores there
    /// what `store` stores to that element, and nothing else.
    fn evaluator(
        &self,
        cx: &Compilation<'_, 'ctx>,
        store: &Access<'ctx>,
        elements: &Elements,
    ) -> Function<'ctx> {
        let (module, ir) = (cx.module, cx.module.ir());
        let copy = self.copy(cx, &[ir.int(64), ir.pointer(cx.target.spaces().private)]);
        let (function, own) = (copy.function, self.function.params().len());
        let (element, slot, kept) = (
            function.params()[own],
            function.params()[own + 1],
            copy.values[&store.instruction],
        );
        kept.set_operand(1, slot);
        let others: std::collections::HashSet<_> = self
            .summary
            .accesses
            .iter()
            .filter(|access| access.writes)
            .map(|access| copy.values[&access.instruction])
            .collect();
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
        let returns: Vec<_> = function
            .instructions()
            .into_iter()
            .filter(|instruction| instruction.is(Opcode::Return))
            .collect();
        let (done, never) = (
            function.append_block("done"),
            function.append_block("never"),
        );
        for old in returns {
            builder.move_before(old);
            builder.branch(builder.load(ir.int(1), was_stored, 1), done, never);
            old.erase();
        }
        module.build_at_end(done).ret(None);
        module.build_at_end(never).unreachable();

        indices::renumber(cx, function, self.range, &elements.writer, elements.range);
        indices::simplify(cx, function, elements.range);
        rewrite_queries(module, function, &|_, _, _| Some(element));
        optimize::mark_for_inlining(function);
        function
    }
}
