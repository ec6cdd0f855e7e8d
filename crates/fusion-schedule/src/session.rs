//! What all steps of one compilation share.

use std::ops::Range;

use fusion_core::{Limits, NdRange, Remapper, Target};
use fusion_llvm::{Function, Machine, Module};
use fusion_plan::Plan;
use fusion_prove::{FootprintId, Interval, Memo, Prover};

use crate::stage::Derived;
use crate::summary::{Setting, Values};

/// A mistake made on purpose, to show that tests find it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A write does not depend on an earlier read.
    IgnoreWriteAfterRead,
    /// Barriers between stages are left out.
    DropBarrier,
    /// Integers never wrap.
    IgnoreWrapAround,
    /// Arithmetic keeps its poison and its undefined behaviour.
    KeepPoison,
    /// What one source claims of a declaration's values holds for all sources.
    ShareDeclarationFacts,
}

pub(crate) struct Session<'a, 'ctx> {
    pub module: &'a Module<'ctx>,
    pub plan: &'a Plan,
    pub target: &'a dyn Target,
    pub machine: Machine,
    pub limits: Limits,
    /// In bytes.
    pub largest_buffer: u64,
    pub prover: Prover,
    pub remapped: Memo<(FootprintId, Remapper), FootprintId>,
    pub derived: Derived<'ctx>,
    pub fuses: bool,
    pub fast_math: bool,
    pub fault: Option<Fault>,
}

impl<'ctx> Session<'_, 'ctx> {
    pub(crate) fn has(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }

    /// A footprint by the items of the fused launch that play its own.
    pub(crate) fn remapped(&self, id: FootprintId, remapper: &Remapper) -> FootprintId {
        self.remapped.get((id, *remapper), || {
            (self.prover).intern(crate::item::remapped(&self.prover.footprint(id), remapper))
        })
    }

    /// The values of a function in all items of a range.
    pub(crate) fn values(&self, function: Function<'ctx>, range: NdRange) -> Values<'ctx> {
        self.values_within(function, range, 0..range.global()[0])
    }

    /// The same in the items with these ids along x.
    pub(crate) fn values_within(
        &self,
        function: Function<'ctx>,
        range: NdRange,
        ids: Range<u64>,
    ) -> Values<'ctx> {
        let setting = Setting {
            layout: self.module.layout(),
            global_space: self.target.spaces().global,
            largest_buffer: self.largest_buffer,
            ignores_wrap: self.has(Fault::IgnoreWrapAround),
        };
        let ids = Interval::new(ids.start.into(), i128::from(ids.end) - 1);
        Values::within(function, setting, range, ids)
    }
}
