//! What all steps of one compilation share.

use fusion_core::{Limits, NdRange, Target};
use fusion_llvm::{Function, Machine, Module};
use fusion_plan::Plan;

use crate::prove::Prover;
use crate::stage::Derived;
use crate::summary::Values;
use crate::symbolic::Interval;

/// A mistake made on purpose, to show that tests find it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A write does not depend on an earlier read.
    IgnoreWriteAfterRead,
    /// Barriers between stages are left out.
    DropBarrier,
    /// Integers never wrap.
    IgnoreWrapAround,
}

pub(crate) struct Session<'a, 'ctx> {
    pub module: &'a Module<'ctx>,
    pub plan: &'a Plan,
    pub target: &'a dyn Target,
    pub machine: Machine,
    pub limits: Limits,
    pub prover: Prover,
    pub derived: Derived<'ctx>,
    pub fuses: bool,
    pub fast_math: bool,
    pub fault: Option<Fault>,
}

impl<'ctx> Session<'_, 'ctx> {
    pub(crate) fn has(&self, fault: Fault) -> bool {
        self.fault == Some(fault)
    }

    pub(crate) fn values(&self, function: Function<'ctx>, range: NdRange) -> Values<'ctx> {
        Values::within(
            function,
            self.module.layout(),
            range,
            Interval::new(0, i128::from(range.global()[0]) - 1),
            self.has(Fault::IgnoreWrapAround),
        )
    }
}
