//! What all steps of one compilation share.

use std::cell::Cell;

use fusion_core::{Limits, Profile, Remapper, Target};
use fusion_llvm::{Global, Machine, Module};
use fusion_plan::{Plan, ScalarId, Step};
use fusion_prove::{FootprintId, Memo, Prover};
use index_vec::IndexVec;

use crate::entry::EntryId;
use crate::item;
use crate::labels::Labels;
use crate::round::RoundValue;
use crate::unwritten::Unwritten;

index_vec::define_index_type! {
    /// An [`Instance`](crate::instance::Instance).
    pub(crate) struct InstanceId = u32;
}

index_vec::define_index_type! {
    /// A program-scope variable that is not constant.
    pub(crate) struct VariableId = u32;
}

pub(crate) struct Compilation<'a, 'ctx> {
    pub module: &'a Module<'ctx>,
    pub plan: &'a Plan,
    /// The plan's entries, in order.
    pub steps: Vec<&'a Step>,
    pub labels: Labels,
    /// Empty until the sources are specialized, which deletes those that nothing uses.
    pub variables: IndexVec<VariableId, Global<'ctx>>,
    /// Empty until then too.
    pub round_values: Vec<RoundValue>,
    /// Empty until the nodes are known.
    pub unwritten: Unwritten,
    pub target: &'a dyn Target,
    pub machine: Machine,
    pub limits: Limits,
    pub profile: Profile,
    /// In bytes.
    pub largest_buffer: u64,
    pub prover: Prover,
    pub remapped: Memo<(FootprintId, Remapper), FootprintId>,
    pub instances: Cell<usize>,
    pub fuses: bool,
    pub fast_math: bool,
    #[cfg(feature = "faults")]
    pub fault: Option<crate::testing::Fault>,
    #[cfg(feature = "faults")]
    pub moves: std::cell::RefCell<std::collections::BTreeSet<crate::testing::Move>>,
}

impl<'a> Compilation<'a, '_> {
    pub(crate) fn step(&self, entry: EntryId) -> &'a Step {
        self.steps[entry.0 - 1]
    }

    /// What a scalar stands for that is not one of the plan's.
    pub(crate) fn round_value(&self, scalar: ScalarId) -> Option<&RoundValue> {
        (self.round_values).get(scalar.0.checked_sub(self.plan.scalars.len())?)
    }

    /// What messages call an entry.
    pub(crate) fn title(&self, entry: EntryId) -> String {
        format!("`{}` (launch {entry})", self.labels.of(entry))
    }

    pub(crate) fn new_instance_id(&self) -> InstanceId {
        InstanceId::new(self.instances.replace(self.instances.get() + 1))
    }

    /// A footprint by the items of the fused launch that play its own.
    pub(crate) fn remapped(&self, id: FootprintId, remapper: &Remapper) -> FootprintId {
        self.remapped.get((id, *remapper), || {
            (self.prover).intern(item::remapped(&self.prover.footprint(id), remapper))
        })
    }
}
