//! Moves loads up, past the stores and the arithmetic at which a thread would wait for earlier ones.
//!
//! ```text
//! if (i < n) m[i] = f(m[i]);          if (i < k) early = v[i];
//! if (i < k) v[i] = g(v[i]);    ->    if (i < n) m[i] = f(m[i]);
//!                                     if (i < k) v[i] = g(early);
//! ```
//!
//! A load takes its guards along, so it runs exactly when it did, and cannot stray out of bounds.
//! It stops at a barrier, a store that may touch its bytes, and where registers run out. It passes
//! only those loops that a branch can skip, such as the one that `sin` has for huge arguments.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use fusion_core::neutral::{self, Query};
use fusion_core::{Axis, Error, optimize};
use fusion_llvm::{Block, Builder, Function, Opcode, Value};
use fusion_prove::{Condition, Interval, Var};

use super::instructions::{Access, both, copy_with, is_speculatable, not};
use super::registers::{Pressure, registers_of};
use crate::compilation::Compilation;
use crate::summary::{BlockId, Values};
use crate::tune::synchronizes;

/// The most instructions that one load passes, the most proofs in one round, and the most terms in
/// one proof. They bound the time that compiling takes.
const FURTHEST: usize = 1024;
const MOST_PROOFS: u32 = 64;
const HEAVIEST: usize = 12;

/// The longest chain of loads, each of which needs the one before, that moves as a whole.
const LONGEST_CHAIN: usize = 3;

/// A branch's condition, and the value that it has on the way to a load.
type Guard<'ctx> = (Value<'ctx>, bool);

struct Move<'ctx> {
    load: Value<'ctx>,
    before: Value<'ctx>,
    /// Innermost first.
    guards: Vec<Guard<'ctx>>,
    /// The instructions on its way that its address and guards need, last first.
    slice: Vec<Value<'ctx>>,
}

/// Keeps the live data within `registers`. Returns whether it moved any load.
pub(super) fn hoist<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    values: &mut Values<'ctx>,
    registers: u64,
) -> Result<bool, Error> {
    for round in 0..LONGEST_CHAIN {
        let moves = Planner::new(cx, values, registers).moves();
        if moves.is_empty() {
            return Ok(round > 0);
        }
        apply(cx, moves);
        made!(cx, Hoist);
        optimize::fold(cx.module, kernel, &cx.machine)?;
        *values = Values::new(cx, kernel, values.range);
    }
    Ok(true)
}

/// Where a guarded load meets an undefined value in a phi, LLVM would move the phi's user in under
/// the guard, and the thread would wait there. It does not if the other value is one that it cannot
/// fold, so that becomes the bits of an id. Nothing reads them.
pub(super) fn keep_uses_outside<'ctx>(cx: &Compilation<'_, 'ctx>, kernel: Function<'ctx>) {
    let is_loaded = |value: Value| {
        value.is(Opcode::Load)
            || value.is(Opcode::ExtractElement) && value.operand(0).is(Opcode::Load)
    };
    let builder = &cx.module.build_at_start(kernel.entry());
    for phi in kernel.blocks().into_iter().flat_map(Block::phis) {
        let (ty, operands) = (phi.ty(), phi.operands());
        let is_number = ty.is_float() || ty.int_bits().is_some();
        if is_number && operands.iter().any(|&it| is_loaded(it)) {
            for index in (0..operands.len()).filter(|&index| operands[index].is_undefined()) {
                let id = neutral::query(builder, Query::LocalId, Axis::X);
                let bits = ty
                    .int_bits()
                    .unwrap_or(8 * cx.module.layout().size(ty) as u32);
                let bits = builder.resize(id, builder.ir().int(bits));
                phi.set_operand(index, builder.cast(Opcode::BitCast, bits, ty));
            }
        }
    }
}

/// A *place* is an index into `instructions`.
struct Planner<'s, 'a, 'ctx> {
    cx: &'s Compilation<'a, 'ctx>,
    values: &'s Values<'ctx>,
    instructions: Vec<(BlockId, Value<'ctx>)>,
    places: HashMap<BlockId, Range<usize>>,
    accesses: Vec<Option<Access<'ctx>>>,
    /// For each place, whether nothing passes it, and whether a thread may wait there.
    is_fence: Vec<bool>,
    is_wait: Vec<bool>,
    /// The registers that are still free at each place.
    room: Vec<u64>,
    proofs_left: u32,
}

/// One load on its way up.
struct Climb<'ctx> {
    place: usize,
    needed: HashSet<Value<'ctx>>,
    guards: Vec<Guard<'ctx>>,
    slice: Vec<Value<'ctx>>,
    passed: Vec<usize>,
    /// The best move so far, with how many of `passed` it passes.
    best: Option<(Move<'ctx>, usize)>,
}

impl<'s, 'a, 'ctx> Planner<'s, 'a, 'ctx> {
    fn new(cx: &'s Compilation<'a, 'ctx>, values: &'s mut Values<'ctx>, registers: u64) -> Self {
        let (instructions, pressure) = (values.instructions(), Pressure::new(cx, values));
        let mut places = HashMap::new();
        for (place, &(block, _)) in instructions.iter().enumerate() {
            places.entry(block).or_insert(place..place).end = place + 1;
        }
        let each = || instructions.iter().map(|&(_, instruction)| instruction);
        let waits = |it: Value<'ctx>| {
            !it.is(Opcode::Phi) && !it.is(Opcode::Load) && pressure.needs_data(it)
        };
        let room = (pressure.live.iter()).map(|&live| registers.saturating_sub(live));
        Self {
            cx,
            accesses: (instructions.iter())
                .map(|&(block, it)| Access::of(cx, values, block, it))
                .collect(),
            is_fence: each().map(|it| synchronizes(cx, it)).collect(),
            is_wait: each().map(waits).collect(),
            room: room.collect(),
            values,
            instructions,
            places,
            proofs_left: MOST_PROOFS,
        }
    }

    fn moves(mut self) -> Vec<Move<'ctx>> {
        let mut moves = Vec::new();
        for place in 0..self.instructions.len() {
            let is_wanted = |access: &&Access<'ctx>| !access.is_store && access.is_global(self.cx);
            let Some(load) = self.accesses[place].as_ref().filter(is_wanted) else {
                continue;
            };
            let registers = registers_of(self.cx, load.ty);
            let mut climb = Climb {
                place,
                needed: HashSet::from([load.pointer]),
                guards: Vec::new(),
                slice: Vec::new(),
                passed: Vec::new(),
                best: None,
            };
            if !self.is_fence[place] {
                self.climb(&mut climb, registers);
            }
            if let Some((best, count)) = climb.best {
                (climb.passed[..count].iter()).for_each(|&place| self.room[place] -= registers);
                moves.push(best);
            }
        }
        moves
    }

    /// Goes up from dominator to dominator, until something is in the way.
    fn climb(&mut self, climb: &mut Climb<'ctx>, registers: u64) -> Option<()> {
        let (flow, (mut block, _)) = (&self.values.flow, self.instructions[climb.place]);
        let (mut places, mut has_waited) = (self.places[&block].start..climb.place, false);
        loop {
            for place in places.rev() {
                has_waited |= self.pass(climb, place, registers)?;
                let before = self.instructions[place].1;
                if std::mem::take(&mut has_waited) {
                    let found = Move {
                        load: self.instructions[climb.place].1,
                        before,
                        guards: climb.guards.clone(),
                        slice: climb.slice.clone(),
                    };
                    climb.best = Some((found, climb.passed.len()));
                }
            }
            if flow.predecessors[block].is_empty() || flow.headed_by(block).is_some() {
                return None;
            }
            let above = flow.direct_anchor(block)?;
            if !flow.always_reaches(above, block) {
                let guard = self.guard(above, block)?;
                climb.needed.insert(guard.0);
                climb.guards.push(guard);
            }
            for side in self.blocks_between(above, block) {
                // Threads that wait in code which excludes the load gain nothing.
                let conditions = [side, self.instructions[climb.place].0]
                    .map(|block| self.values.condition(block))
                    .map(|it| it.without(&|var| !matches!(var, Var::Id(_))));
                if !conditions.contains(&Condition::True)
                    && self.is_never(&Condition::all(conditions))
                {
                    return None;
                }
                for place in self.places[&side].clone().rev() {
                    has_waited |= self.pass(climb, place, registers)?;
                }
            }
            (block, places) = (above, self.places[&above].clone());
        }
    }

    /// Takes the load past one instruction, if it can. Gives whether that spares it a wait.
    fn pass(&mut self, climb: &mut Climb<'ctx>, place: usize, registers: u64) -> Option<bool> {
        let instruction = self.instructions[place].1;
        if self.is_fence[place] || self.room[place] < registers || climb.passed.len() == FURTHEST {
            return None;
        }
        climb.passed.push(place);
        if climb.needed.contains(&instruction) {
            is_speculatable(instruction).then_some(())?;
            climb.needed.extend(instruction.operands());
            climb.slice.push(instruction);
            return Some(false);
        }
        if self.accesses[place].as_ref().is_some_and(|it| it.is_store) {
            return self.are_apart(climb.place, place).then_some(true);
        }
        let is_own_guard = |guard: &Guard| instruction.operands().contains(&guard.0);
        Some(self.is_wait[place] && !climb.guards.iter().any(is_own_guard))
    }

    /// The branch that leads from `above` straight to `block`, if that is the only way there.
    fn guard(&self, above: BlockId, block: BlockId) -> Option<Guard<'ctx>> {
        let flow = &self.values.flow;
        let branch = flow.blocks[above].terminator()?;
        (branch.is(Opcode::Br) && flow.predecessors[block] == [above])
            .then_some((branch.condition()?, flow.successors[above][0] == block))
    }

    /// The blocks on the ways from `above` to `block`, last first.
    fn blocks_between(&self, above: BlockId, block: BlockId) -> Vec<BlockId> {
        let (flow, mut found, mut work) = (&self.values.flow, BTreeSet::new(), vec![block]);
        while let Some(next) = work.pop() {
            for &from in &flow.predecessors[next] {
                if from != above && found.insert(from) {
                    work.push(from);
                }
            }
        }
        found.into_iter().rev().collect()
    }

    /// Whether the accesses at two places share no byte, in one item and one round of the load's loop.
    fn are_apart(&mut self, load: usize, store: usize) -> bool {
        let loops = [load, store].map(|it| self.values.flow.loop_of[self.instructions[it].0]);
        let (Some(load), Some(store)) = (&self.accesses[load], &self.accesses[store]) else {
            return false;
        };
        if !load.may_share_array(self.cx, store) {
            return true;
        }
        if loops[0] != loops[1] {
            return false;
        }
        // A small distance is the same modulo 2^32, where the wrapping of 32-bit indices drops out.
        let distance = store.offset.minus(&load.offset).truncated(32);
        let distance = distance.wrapped(Interval::of_width(32, true));
        let overlap = Condition::less(&distance, &load.bytes.into())
            .and(Condition::less(&(-store.bytes).into(), &distance));
        load.param.is_some() && store.param.is_some() && self.is_never(&overlap)
    }

    fn is_never(&mut self, condition: &Condition) -> bool {
        if !(1..=HEAVIEST).contains(&condition.weight()) || self.proofs_left == 0 {
            return *condition == Condition::False;
        }
        self.proofs_left -= 1;
        (self.cx.prover).is_never(self.values.range.global(), condition)
    }
}

fn apply<'ctx>(cx: &Compilation<'_, 'ctx>, moves: Vec<Move<'ctx>>) {
    // The old loads stay until the end, since later moves may name them.
    let mut replaced = Vec::new();
    for batch in moves.chunk_by(|a, b| a.before == b.before && a.guards == b.guards) {
        let Move { before, guards, .. } = &batch[0];
        let (builder, mut copies) = (&cx.module.build_before(*before), Copies::default());
        for &instruction in batch.iter().flat_map(|each| each.slice.iter().rev()) {
            copies.add(builder, instruction);
        }
        let mut loads = Vec::new();
        let always = builder.ir().int(1).constant(1);
        let runs = guards.iter().rev().fold(always, |runs, &(guard, holds)| {
            let guard = copies.of(guard);
            both(
                builder,
                runs,
                if holds { guard } else { not(builder, guard) },
            )
        });
        let mut load = || loads.extend(batch.iter().map(|each| copies.add(builder, each.load)));
        if guards.is_empty() {
            load();
        } else {
            builder.unless(not(builder, runs), *before, load);
            for load in &mut loads {
                let phi = builder.phi(load.ty());
                for from in before.block().predecessors() {
                    let skipped = (from != load.block()).then(|| load.ty().poison());
                    phi.add_incoming(skipped.unwrap_or(*load), from);
                }
                *load = phi;
            }
        }
        replaced.extend(batch.iter().map(|each| each.load).zip(loads));
    }
    for (old, new) in replaced {
        old.replace_and_erase(new);
    }
}

/// The copies that have been made in one place, by their originals.
#[derive(Default)]
struct Copies<'ctx>(HashMap<Value<'ctx>, Value<'ctx>>);

impl<'ctx> Copies<'ctx> {
    fn of(&self, value: Value<'ctx>) -> Value<'ctx> {
        self.0.get(&value).copied().unwrap_or(value)
    }

    fn add(&mut self, builder: &Builder<'_, 'ctx>, instruction: Value<'ctx>) -> Value<'ctx> {
        let operands = instruction.operands().into_iter();
        let operands: Vec<_> = operands.map(|operand| self.of(operand)).collect();
        *(self.0.entry(instruction)).or_insert_with(|| copy_with(builder, instruction, &operands))
    }
}
