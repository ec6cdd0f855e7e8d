//! What the search has chosen, as plain data. [`realize`](crate::realize) makes code of it.

use std::collections::BTreeSet;

use fusion_core::neutral::Fences;
use fusion_core::{NdRange, Remapper, Scratch, ScratchId, Tile};
use fusion_plan::BufferId;
use fusion_prove::LoopId;

use crate::compilation::InstanceId;
use crate::entry::EntryId;
use crate::finding::Finding;
use crate::instance::Binding;
use crate::summary::AccessId;
use crate::uses::Use;

#[derive(Clone, Debug, Default)]
pub(crate) struct Schedule {
    pub steps: Vec<Scheduled>,
    pub findings: Vec<Finding>,
}

/// A step of the fused plan.
#[derive(Clone, Debug)]
pub(crate) enum Scheduled {
    Kernel(FusedKernel),
    External(EntryId),
    Repeat(u64, Vec<Self>),
}

/// One launch of the fused plan.
#[derive(Clone, Debug)]
pub(crate) struct FusedKernel {
    /// What is launched, unless tuning changes it.
    pub range: NdRange,
    pub stages: Vec<FusedStage>,
    /// The buffers and scalars that it is given.
    pub parameters: Vec<(Binding, Aliasing)>,
    pub scratch: Vec<Scratch>,
    /// The private arrays that start as zeros.
    pub zeroed: Vec<ScratchId>,
    /// The uses that still go to global memory.
    pub in_memory: Vec<Use>,
}

/// What is proved about the buffer in a parameter, for the whole launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Aliasing {
    /// Nothing.
    Unknown,
    /// No item sees what another writes to it.
    Unshared,
    /// Nobody writes to it.
    ReadOnly,
}

/// One instance within a fused kernel.
#[derive(Clone, Debug)]
pub(crate) struct FusedStage {
    pub entry: EntryId,
    /// That and the guests that run inside it.
    pub entries: Vec<EntryId>,
    pub instance: InstanceId,
    /// One for each of the instance's parameters.
    pub bindings: Vec<Binding>,
    pub remapper: Remapper,
    /// A barrier before it.
    pub barrier: Option<Fences>,
    /// The scratch memory for its local bindings, in order.
    pub locals: Vec<ScratchId>,
    /// The accesses that go to scratch memory.
    pub promotions: Vec<(AccessId, ScratchId, Slotting)>,
    /// See [`Node::loop_items`](crate::graph::Node::loop_items).
    pub loop_items: Option<u64>,
    /// Whether the instance is no longer the one that the entry states.
    #[cfg(feature = "faults")]
    pub is_rewritten: bool,
}

/// How an access finds its place in scratch memory. It becomes a [`fusion_core::Slot`].
#[derive(Clone, Debug)]
pub(crate) enum Slotting {
    Counted {
        start: i64,
        loops: Vec<(LoopId, i64)>,
    },
    Wrapped {
        base: usize,
        tile: Tile,
    },
}

impl Schedule {
    /// The launches in the order of the plan's text, with a loop's counted once.
    pub(crate) fn kernels(&self) -> impl Iterator<Item = &FusedKernel> {
        let mut work: Vec<_> = self.steps.iter().rev().collect();
        std::iter::from_fn(move || {
            loop {
                match work.pop()? {
                    Scheduled::Kernel(kernel) => return Some(kernel),
                    Scheduled::External(_) => {}
                    Scheduled::Repeat(_, body) => work.extend(body.iter().rev()),
                }
            }
        })
    }

    #[cfg(feature = "faults")]
    pub(crate) fn moves(
        &self,
        catalog: &crate::instance::Catalog,
    ) -> BTreeSet<crate::testing::Move> {
        let stages = self.kernels().flat_map(|kernel| &kernel.stages);
        let mut moves =
            crate::instance::moves_behind(stages.map(|it| it.instance).collect(), catalog);
        if (self.findings.iter()).any(|it| it.cause == crate::cause::Cause::SideBySide) {
            moves.insert(crate::testing::Move::SideBySide);
        }
        moves
    }

    /// The buffers that some launch is given.
    pub(crate) fn buffers(&self) -> BTreeSet<BufferId> {
        let parameters = self.kernels().flat_map(|kernel| &kernel.parameters);
        parameters
            .filter_map(|(binding, _)| binding.buffer())
            .collect()
    }
}

impl FusedKernel {
    /// The entries that it runs, in order.
    pub(crate) fn entries(&self) -> Vec<EntryId> {
        self.stages
            .iter()
            .flat_map(|stage| stage.entries.clone())
            .collect()
    }

    #[cfg(feature = "faults")]
    pub(crate) fn placements(&self) -> Vec<crate::testing::Placement> {
        let mut barriers_before = 0;
        let placements = self.stages.iter().map(|stage| {
            barriers_before += usize::from(stage.barrier.is_some());
            crate::testing::Placement {
                entry: stage.entry,
                remapper: stage.remapper,
                barriers_before,
                rewritten: stage.is_rewritten,
            }
        });
        placements.collect()
    }
}
