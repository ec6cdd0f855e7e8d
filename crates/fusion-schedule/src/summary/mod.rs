//! What an instance does to memory, by work-item, and what it needs of its group.

mod conditional;
mod control;
mod divergence;
mod drift;
mod exits;
mod flow;
mod inductions;
mod lookups;
mod operations;
mod pieces;
mod provenance;
mod reader;
mod rounds;
mod values;
mod wide;
mod work;

use std::rc::Rc;

use fusion_core::{Loop, NdRange};
use fusion_llvm::{Function, Global, SourceLine, Value};
use fusion_prove::{Footprint, LoopId};
use index_vec::IndexVec;

use divergence::Team;
pub(crate) use flow::{BlockId, Flow};
use pieces::Pieces;
pub(crate) use provenance::{is_stray_prefetch, is_unshared};
use reader::Reader;
pub(crate) use values::Values;
pub(crate) use work::work;

use crate::Obstacle;
use crate::compilation::Compilation;

index_vec::define_index_type! {
    /// A place in [`Summary::accesses`].
    pub(crate) struct AccessId = u32;
}

pub(crate) struct Summary<'ctx> {
    /// The accesses that other launches can observe, in the order of their blocks.
    pub accesses: IndexVec<AccessId, Access<'ctx>>,
    pub loops: IndexVec<LoopId, LoopSummary<'ctx>>,
    /// Whether an access can follow a later one of the list only within one of `loops`.
    pub is_structured: bool,
    pub group_use: GroupUse,
    /// What in it is not understood, so that it may touch anything and must run as it is.
    pub unknown: Option<Obstacle>,
    /// The pointer parameters whose addresses may be kept.
    pub escaping: Vec<usize>,
    /// Whether only some items of a group may reach one of its barriers or warp operations.
    pub may_diverge: bool,
    /// Whether it has barriers, fences, atomics or volatile accesses, through which other items'
    /// writes become visible.
    pub synchronizes: bool,
    /// Whether it calls a work-group function, which takes local memory of its own.
    pub has_collective: bool,
    /// A rough count of the instructions of one item.
    pub work: u64,
    /// The same for the rounds of its loops, and for the barriers that it passes.
    pub rounds: u64,
    pub barriers: u64,
    /// The same for the operations that a CPU's driver cannot mask, where neighbours may part ways.
    pub guarded_scalars: u64,
    /// What an item holds throughout: its arrays, and the values that its loops carry.
    pub private_bytes: u64,
}

/// How much an instance depends on the way its range is cut into groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum GroupUse {
    None,
    /// It asks for local or group ids, which can be computed under any mapping.
    Ids,
    /// Its items meet at barriers or in local memory.
    Together,
    /// It uses sub-groups or work-group functions, which also depend on the shape of a group.
    Shape,
}

/// The memory that an access is to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Memory<'ctx> {
    Param(usize),
    /// A program-scope variable.
    Variable(Global<'ctx>),
    /// What `printf` writes to.
    Output,
}

pub(crate) struct Access<'ctx> {
    pub memory: Memory<'ctx>,
    pub footprint: Footprint,
    pub reads: bool,
    pub writes: bool,
    /// Whether it is a plain load or store that only ever goes to `memory`, so that it can be
    /// promoted or left out, and touches all that its footprint says.
    pub is_plain: bool,
    pub instruction: Value<'ctx>,
    pub operand: usize,
    /// The loops around it, innermost first.
    pub loops: Vec<LoopId>,
    pub line: Option<Rc<SourceLine>>,
}

pub(crate) struct LoopSummary<'ctx> {
    pub blocks: Loop<'ctx>,
    pub most_rounds: u64,
    /// What the cost model takes for its rounds.
    pub usual_rounds: u64,
}

impl<'ctx> Summary<'ctx> {
    pub(crate) fn new(
        cx: &Compilation<'_, 'ctx>,
        function: Function<'ctx>,
        range: NdRange,
        subgroup: Option<u32>,
    ) -> Self {
        let mut values = Values::new(cx, function, range);
        let pieces = Pieces::new(cx, function, &mut values);
        let loops = values
            .flow
            .loops
            .iter()
            .zip(&values.rounds)
            .map(|(each, rounds)| LoopSummary {
                blocks: Loop {
                    header: values.flow.blocks[each.header],
                    latch: values.flow.blocks[each.latch],
                },
                most_rounds: rounds.highest as u64 + 1,
                usual_rounds: work::usual_rounds(cx, range, rounds),
            });
        let params = function.params();
        let escaping = (0..params.len()).filter(|&index| {
            params[index].ty().address_space().is_some()
                && provenance::escapes(cx.target, params[index])
        });
        let summary = Self {
            accesses: IndexVec::new(),
            loops: loops.collect(),
            is_structured: values.flow.is_structured,
            group_use: GroupUse::None,
            unknown: None,
            escaping: escaping.collect(),
            may_diverge: false,
            synchronizes: false,
            has_collective: false,
            work: 0,
            rounds: 0,
            barriers: 0,
            guarded_scalars: 0,
            private_bytes: 0,
        };
        let mut reader = Reader {
            cx,
            values,
            pieces,
            params,
            summary,
            barriers: Vec::new(),
            warp_operations: Vec::new(),
        };
        for block in reader.values.flow.blocks.indices() {
            for instruction in reader.values.flow.blocks[block].instructions() {
                reader.read(instruction, block);
            }
        }
        let Reader {
            mut values,
            mut summary,
            barriers,
            warp_operations,
            ..
        } = reader;
        work::count(cx, &values, &barriers, &mut summary);
        let group = range.group_items().unwrap_or(1);
        let warp = subgroup.or(cx.limits.subgroup).map_or(group, u64::from);
        summary.may_diverge = [
            (barriers, Team::Group(group)),
            (warp_operations, Team::SubGroup(warp.max(1))),
        ]
        .into_iter()
        .any(|(operations, team)| {
            !operations.is_empty()
                && divergence::may_diverge(&mut values, cx.target, &cx.prover, &operations, team)
        });
        summary
    }

    /// How often one item usually makes an access.
    pub(crate) fn usual_repeats(&self, access: &Access) -> u64 {
        self.usual_rounds(access.loops.iter().copied())
    }

    fn usual_rounds(&self, nest: impl Iterator<Item = LoopId>) -> u64 {
        nest.fold(1, |all, id| all.saturating_mul(self.loops[id].usual_rounds))
    }
}
