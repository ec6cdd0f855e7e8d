//! Writes the code of a coarsened kernel.
//!
//! The lanes may branch differently, so the blocks are laid out one after the other, each with a
//! *mask* that says which lanes run it, and phis become selects. A block then reads:
//!
//! ```text
//! if (all lanes run it)   each instruction for all lanes, with vector accesses
//! else                    for each lane that runs it, its loads; then for each, the rest
//! ```
//!
//! The second half is left out where the lanes always agree, and the first where they seldom will.

use std::collections::{HashMap, HashSet};

use fusion_core::neutral::{self, Query};
use fusion_core::{Arithmetic, Axis, IrArithmetic};
use fusion_llvm::{Builder, Function, IntPredicate, Opcode, Value};

use super::super::instructions::{both, copy_with, is_speculatable, not};
use super::Coarsening;
use super::guards::Agreement;
use super::vectors::{self, Form, Part};
use crate::compilation::Compilation;
use crate::summary::{BlockId, Flow, Values, work};

/// The most work that is cheaper to do in all lanes than to guard.
const TRIFLE: u64 = 8;

impl<'ctx> Coarsening<'ctx> {
    /// Gives the kernel a new entry. The old blocks stay behind, out of reach.
    pub(in crate::tune::gpu) fn emit(
        &self,
        cx: &Compilation<'_, 'ctx>,
        kernel: Function<'ctx>,
        values: &Values<'ctx>,
    ) {
        let entry = kernel.append_block("bundles");
        entry.move_before(kernel.entry());
        let mut emitter = Emitter {
            plan: self,
            flow: &values.flow,
            builder: &cx.module.build_at_end(entry),
            lanes: (0..self.bundle.lanes() as usize).collect(),
            carried: vectors::carried(&self.forms),
            copies: HashMap::new(),
            masks: HashMap::new(),
        };
        for run in values.instructions().chunk_by(|a, b| a.0 == b.0) {
            let body = run[..run.len() - 1].iter().map(|&(_, it)| it);
            let (phis, body): (Vec<_>, Vec<_>) = body.partition(|it| it.is(Opcode::Phi));
            emitter.block(run[0].0, &phis, &body);
        }
        emitter.builder.ret(None);
    }
}

struct Emitter<'s, 'ctx> {
    plan: &'s Coarsening<'ctx>,
    flow: &'s Flow<'ctx>,
    builder: &'s Builder<'s, 'ctx>,
    lanes: Vec<usize>,
    carried: HashSet<Part<'ctx>>,
    /// What each old instruction is in each lane, as far as the lane has run it.
    copies: HashMap<Part<'ctx>, Value<'ctx>>,
    masks: HashMap<BlockId, Vec<Value<'ctx>>>,
}

impl<'ctx> Emitter<'_, 'ctx> {
    fn block(&mut self, block: BlockId, phis: &[Value<'ctx>], body: &[Value<'ctx>]) {
        let (builder, agreement) = (self.builder, self.plan.agreements[&block]);
        let lanes = self.lanes.clone();
        let mask: Vec<_> = match agreement {
            Agreement::Always => vec![self.runs(block, 0); lanes.len()],
            _ => lanes.iter().map(|&lane| self.runs(block, lane)).collect(),
        };
        self.masks.insert(block, mask.clone());
        for (&phi, &lane) in phis
            .iter()
            .flat_map(|it| lanes.iter().map(move |lane| (it, lane)))
        {
            self.merge(block, phi, lane);
        }

        let together = |this: &mut Self| this.together(body);
        let is_trifle = body.iter().all(|&it| is_speculatable(it))
            && body.iter().map(|&it| work(it)).sum::<u64>() <= TRIFLE;
        match agreement {
            _ if is_trifle => together(self),
            Agreement::Always if mask[0].as_unsigned() == Some(1) => together(self),
            Agreement::Always => self.branch(mask[0], body, together, |_| {}),
            Agreement::Mostly(_) => {
                let all = (mask[1..].iter()).fold(mask[0], |all, &it| both(builder, all, it));
                self.branch(all, body, together, |this| this.one_by_one(body, &mask));
            }
            Agreement::Unknown => self.one_by_one(body, &mask),
        }
    }

    fn in_lane(&self, value: Value<'ctx>, lane: usize) -> Value<'ctx> {
        if value.is_instruction() {
            self.copies[&(value, lane)]
        } else {
            value
        }
    }

    fn math(&self) -> IrArithmetic<'_, '_, 'ctx> {
        IrArithmetic {
            builder: self.builder,
            range: self.plan.bundle.threads,
        }
    }

    /// Whether a lane runs a block. That is never poison.
    fn runs(&self, block: BlockId, lane: usize) -> Value<'ctx> {
        let (flow, builder, bundle) = (self.flow, self.builder, &self.plan.bundle);
        let truth = builder.ir().int(1);
        if flow.predecessors[block].is_empty() {
            return bundle.ragged_axes().fold(truth.constant(1), |all, axis| {
                let end = builder.ir().i64(bundle.items.global()[axis.index()]);
                let id = bundle.id(&self.math(), lane, axis);
                both(builder, all, builder.compare(IntPredicate::ULT, id, end))
            });
        }
        if flow.always_reaches(flow.anchor(block), block) {
            return self.masks[&flow.anchor(block)][lane];
        }
        flow.predecessors[block]
            .iter()
            .fold(truth.zero(), |any, &from| {
                builder.binary(Opcode::Or, self.goes(from, block, lane), any)
            })
    }

    /// Whether a lane runs `from`, and goes on to `to`.
    fn goes(&self, from: BlockId, to: BlockId, lane: usize) -> Value<'ctx> {
        let (builder, runs) = (self.builder, self.masks[&from][lane]);
        let end = self.flow.blocks[from].terminator();
        let Some((end, selector)) = end.and_then(|end| Some((end, end.condition()?))) else {
            return runs;
        };
        let selector = self.in_lane(selector, lane);
        let any = |ways: &mut dyn Iterator<Item = Value<'ctx>>| {
            ways.fold(runs.ty().zero(), |any, it| {
                builder.binary(Opcode::Or, it, any)
            })
        };
        let ways = if end.is(Opcode::Switch) {
            let is_case = |case| builder.compare(IntPredicate::EQ, selector, case);
            let cases: Vec<_> = end.switch_cases().into_iter().map(is_case).collect();
            [vec![not(builder, any(&mut cases.iter().copied()))], cases].concat()
        } else {
            vec![selector, not(builder, selector)]
        };
        let ways = ways.into_iter().zip(&self.flow.successors[from]);
        let taken = any(&mut ways.filter(|(_, next)| **next == to).map(|(way, _)| way));
        both(builder, runs, taken)
    }

    /// A phi as a choice by the way that a lane came.
    fn merge(&mut self, block: BlockId, phi: Value<'ctx>, lane: usize) {
        let mut merged = None;
        for (value, from) in phi.incoming() {
            let Some(from) = self.flow.position(from).filter(|_| !value.is_undefined()) else {
                continue;
            };
            let value = self.in_lane(value, lane);
            merged = Some(merged.map_or(value, |others| {
                (self.builder).select(self.goes(from, block, lane), value, others)
            }));
        }
        self.copies
            .insert((phi, lane), merged.unwrap_or(phi.ty().undef()));
    }

    /// An `if` and its `else`, which each make some lanes' copies of `instructions`.
    fn branch(
        &mut self,
        condition: Value<'ctx>,
        instructions: &[Value<'ctx>],
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let (builder, lanes) = (self.builder, self.lanes.clone());
        let blocks = ["then", "else", "join"].map(|it| builder.block().function().append_block(it));
        builder.branch(condition, blocks[0], blocks[1]);
        let parts: Vec<_> = (instructions.iter().filter(|it| !it.ty().is_void()))
            .flat_map(|&it| lanes.iter().map(move |&lane| (it, lane)))
            .collect();
        let before: Vec<_> = (parts.iter())
            .filter_map(|part| Some((*part, *self.copies.get(part)?)))
            .collect();
        let finish = |this: &mut Self| {
            let take = |part: &Part<'ctx>| this.copies.remove(part).unwrap_or(part.0.ty().poison());
            let made: Vec<_> = parts.iter().map(take).collect();
            this.copies.extend(before.iter().copied());
            (made, builder.jump(blocks[2]).block())
        };
        builder.move_to_end(blocks[0]);
        then(self);
        let (first, first_end) = finish(self);
        builder.move_to_end(blocks[1]);
        otherwise(self);
        let (second, second_end) = finish(self);

        builder.move_to_end(blocks[2]);
        let inside: HashSet<_> = instructions.iter().collect();
        // Later blocks may share any load.
        let outlives = |it: Value<'ctx>| {
            it.is(Opcode::Load) || it.users().iter().any(|user| !inside.contains(user))
        };
        let mut phis = HashMap::new();
        for (&part, pair) in parts.iter().zip(first.into_iter().zip(second)) {
            if pair.0 != pair.1 && outlives(part.0) {
                let phi = phis.entry(pair).or_insert_with(|| {
                    let phi = builder.phi(pair.0.ty());
                    phi.add_incoming(pair.0, first_end);
                    phi.add_incoming(pair.1, second_end);
                    phi
                });
                self.copies.insert(part, *phi);
            }
        }
    }

    /// Runs each lane under its own guard. All lanes' loads go out before the first lane waits.
    fn one_by_one(&mut self, body: &[Value<'ctx>], mask: &[Value<'ctx>]) {
        let is_own_load = |it: &Value<'ctx>| it.is(Opcode::Load) && body.contains(it);
        let waits =
            |it: &Value<'ctx>| it.is(Opcode::Store) || it.operands().iter().any(is_own_load);
        let early = &body[..body.iter().position(waits).unwrap_or(body.len())];
        let loads = early
            .iter()
            .rposition(is_own_load)
            .map_or(0, |last| last + 1);
        for half in [&body[..loads], &body[loads..]] {
            for (lane, &runs) in mask.iter().enumerate().filter(|_| !half.is_empty()) {
                let alone = |this: &mut Self| {
                    for &instruction in half {
                        this.copy(instruction, lane, &mut HashMap::new());
                    }
                };
                self.branch(runs, half, alone, |_| {});
            }
        }
    }

    /// Runs all lanes in lockstep.
    fn together(&mut self, body: &[Value<'ctx>]) {
        for &instruction in body {
            let mut made = HashMap::new();
            for lane in 0..self.lanes.len() {
                let part = (instruction, lane);
                match self.plan.forms.get(&part) {
                    Some(Form::Vector(position, parts)) => self.vector(part, *position, parts),
                    Some(Form::Same(first)) if instruction.is(Opcode::Load) => {
                        self.copies.insert(part, self.copies[first]);
                    }
                    _ if self.carried.contains(&part) => {}
                    _ => self.copy(instruction, lane, &mut made),
                }
            }
        }
    }

    /// `made` has the instruction's other copies by their operands, so that lanes can share them.
    fn copy(
        &mut self,
        instruction: Value<'ctx>,
        lane: usize,
        made: &mut HashMap<Vec<Value<'ctx>>, Value<'ctx>>,
    ) {
        let copy = if let Some((query, axis)) = neutral::as_query(instruction) {
            self.answer(query, axis, lane)
        } else {
            let operands = instruction.operands().into_iter();
            *made
                .entry(operands.map(|it| self.in_lane(it, lane)).collect())
                .or_insert_with_key(|operands| copy_with(self.builder, instruction, operands))
        };
        self.copies.insert((instruction, lane), copy);
    }

    fn answer(&self, query: Query, axis: Axis, lane: usize) -> Value<'ctx> {
        let (bundle, math) = (&self.plan.bundle, self.math());
        let id = bundle.id(&math, lane, axis);
        match (query, bundle.items.local()) {
            (Query::LocalId, Some(local)) => math.remainder(id, local[axis.index()]),
            (Query::GroupId, Some(local)) => math.divide(id, local[axis.index()]),
            _ => id,
        }
    }

    /// Makes the accesses of `parts`, among which `own` is at `position`.
    fn vector(&mut self, own: Part<'ctx>, position: usize, parts: &[Part<'ctx>]) {
        let (builder, ir, access) = (self.builder, self.builder.ir(), own.0);
        let (operand, ty) = access.memory_operand().expect("it is a load or a store");
        let (bytes, vector) = (
            builder.module().layout().size(ty),
            ty.vector(parts.len() as u32),
        );
        let back = ir.i64((position as u64 * bytes).wrapping_neg());
        let pointer = builder.byte_offset(self.in_lane(access.operand(operand), own.1), back);
        let alignment = bytes as u32 * parts.len() as u32;
        let elements = (0..).map(|index| ir.i32(index)).zip(parts);
        if access.is(Opcode::Load) {
            let loaded = builder.load(vector, pointer, alignment);
            let copies = elements.map(|(index, &part)| (part, builder.extract_lane(loaded, index)));
            self.copies.extend(copies);
        } else {
            let stored = elements.fold(vector.poison(), |stored, (index, &(_, lane))| {
                builder.insert_lane(stored, self.in_lane(access.operand(0), lane), index)
            });
            builder.store(stored, pointer, alignment);
        }
    }
}
