//! A stage is one launch as one function: helpers inlined, sizes and fixed arguments folded in,
//! index queries neutral, and only buffers, run-time scalars and local memory left as parameters.
//!
//! A stage knows only which of its parameters are one buffer, so launches that differ only in their
//! buffers share one stage and one summary.

mod arguments;
mod flatten;
mod indices;
mod locals;
mod overflow;
mod recompute;
mod roll;
mod sources;
mod specialize;
mod subgroups;
mod wrapper;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use fusion_core::{Error, NdRange, Requirements, optimize, poison};
use fusion_llvm::{Function, FunctionCopy, Linkage, Type};
use fusion_plan::{BufferId, ScalarId};

pub(crate) use indices::Writer;
pub(crate) use roll::{Rolling, make_round};
pub(crate) use specialize::{Specialized, specialize};
pub(crate) use wrapper::ir_type;

use crate::session::Session;
use crate::summary::{GroupUse, Summary};

/// What a launch gives to one of its stage's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binding {
    Buffer(BufferId),
    Scalar(ScalarId),
    Local { bytes: u64, alignment: u32 },
}

/// What holds for a whole launch, and so must agree among the stages of one.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Modes<'ctx> {
    /// `None` for a fill or a copy, which only moves bits, and so suits any kernel's.
    pub requirements: Option<Requirements<'ctx>>,
    pub subgroup: Option<u32>,
    /// Bytes of local memory that are too many to allocate statically.
    pub shared: u64,
}

impl Modes<'_> {
    /// The attributes that change what code means, unless any will do.
    pub(crate) fn attributes(&self) -> Option<&[(String, String)]> {
        Some(&self.requirements.as_ref()?.modes)
    }
}

pub(crate) struct Stage<'ctx> {
    pub id: usize,
    pub function: Function<'ctx>,
    /// It has no offset.
    pub range: NdRange,
    pub modes: Modes<'ctx>,
    pub summary: Summary<'ctx>,
}

/// How a stage is made from another.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Recipe {
    WithoutStores(Vec<usize>),
    Flattened,
    Rolled(Rolling),
    Recomputing {
        loads: Vec<usize>,
        producer: usize,
        store: usize,
    },
}

/// The stages made from other stages so far.
#[derive(Default)]
pub(crate) struct Derived<'ctx> {
    count: Cell<usize>,
    made: RefCell<HashMap<(usize, Recipe), MaybeStage<'ctx>>>,
}

type MaybeStage<'ctx> = Option<Rc<Stage<'ctx>>>;

impl<'ctx> Stage<'ctx> {
    /// Optimizes and summarizes a raised function.
    fn new(
        session: &Session<'_, 'ctx>,
        function: Function<'ctx>,
        range: NdRange,
        modes: Modes<'ctx>,
    ) -> Result<Rc<Self>, Error> {
        // It has no caller until it is fused, and must outlast the inlining of others.
        function.set_linkage(Linkage::External);
        optimize::canonicalize(session.module, function, &session.machine)?;
        while poison::fold_conversions(session.module, function) {
            optimize::canonicalize(session.module, function, &session.machine)?;
        }
        if indices::asks_about_groups(function) && indices::simplify(session, function, range) {
            optimize::canonicalize(session.module, function, &session.machine)?;
        }
        for each in function.with_callees() {
            if session.fast_math {
                fusion_core::seams::loosen_rounding(each);
            } else {
                fusion_core::seams::seal_rounding(session.module, each);
            }
        }
        let id = session
            .derived
            .count
            .replace(session.derived.count.get() + 1);
        let summary = Summary::new(session, function, range, modes.subgroup);
        Ok(Rc::new(Self {
            id,
            function,
            range,
            modes,
            summary,
        }))
    }

    /// Why it cannot share a launch or change its range, as the end of a sentence about it.
    pub(crate) fn why_alone(&self) -> Option<String> {
        if self.summary.group_use > GroupUse::None && self.range.local().is_none() {
            return Some(
                "looks at its group, whose size the launch leaves free; state `local`".to_owned(),
            );
        }
        let requirements = self.modes.requirements.as_ref();
        if let Some(name) = requirements.and_then(|it| it.alone_for.as_ref()) {
            return Some(format!(
                "asks for `{name}`, which is kept for its own launch only"
            ));
        }
        let dynamic = || format!("needs {} bytes of dynamic local memory", self.modes.shared);
        self.summary
            .unknown
            .clone()
            .or_else(|| (self.modes.shared > 0).then(dynamic))
    }

    /// The stage without some of its plain stores, given by their place in the summary.
    pub(crate) fn without_stores(
        &self,
        session: &Session<'_, 'ctx>,
        stores: Vec<usize>,
    ) -> Result<MaybeStage<'ctx>, Error> {
        self.derive(session, Recipe::WithoutStores(stores.clone()), || {
            let copy = self.copy(session, &[]);
            stores
                .iter()
                .for_each(|&store| copy.values[&self.summary.accesses[store].instruction].erase());
            Self::new(session, copy.function, self.range, self.modes.clone()).map(Some)
        })
    }

    fn copy(&self, session: &Session<'_, 'ctx>, extra: &[Type<'ctx>]) -> FunctionCopy<'ctx> {
        session.module.copy_function(self.function, "stage", extra)
    }

    fn derive(
        &self,
        session: &Session<'_, 'ctx>,
        recipe: Recipe,
        make: impl FnOnce() -> Result<MaybeStage<'ctx>, Error>,
    ) -> Result<MaybeStage<'ctx>, Error> {
        let key = (self.id, recipe);
        if let Some(made) = session.derived.made.borrow().get(&key) {
            return Ok(made.clone());
        }
        let made = make()?;
        session.derived.made.borrow_mut().insert(key, made.clone());
        Ok(made)
    }
}
