//! An *instance* is the code of one launch as one function: helpers inlined, sizes and fixed
//! arguments folded in, index queries neutral, and only buffers, run-time scalars and local memory
//! left as parameters.
//!
//! An instance knows only which of its parameters are one buffer, so launches that differ only in
//! their buffers share one instance and one summary. The search may ask for other forms of it, such
//! as one with its loop flattened. Each is a new function with a summary of its own, so a proof is
//! always about the code that will run, and no instance ever changes.

mod adopt;
mod arguments;
mod calls;
mod flatten;
mod formulas;
mod guards;
mod indices;
mod lanewise;
#[cfg(feature = "faults")]
mod lineage;
mod locals;
mod overflow;
mod player;
mod quotients;
mod recompute;
mod restrict;
mod roll;
mod scalarize;
mod sources;
mod spaces;
mod specialize;
mod subgroups;
mod symbols;
mod tables;
mod wrapper;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use fusion_core::{Error, NdRange, Requirements, optimize, poison};
use fusion_llvm::{Function, FunctionCopy, Linkage, Opcode, Type};
use fusion_plan::{BufferId, ScalarId};

pub(crate) use adopt::{Adoption, Side};
pub(crate) use arguments::ir_type;
pub use arguments::parameters;
pub(crate) use indices::Writer;
#[cfg(feature = "faults")]
pub(crate) use lineage::moves_behind;
pub(crate) use recompute::{Recomputation, Record};
pub(crate) use roll::{Rolling, make_round};
pub(crate) use specialize::{Specialized, specialize};

use crate::Obstacle;
use crate::compilation::{Compilation, InstanceId};
use crate::summary::{AccessId, GroupUse, Summary};

/// What a launch gives to one of its instance's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Binding {
    Buffer(BufferId),
    Scalar(ScalarId),
    Local { bytes: u64, alignment: u32 },
}

impl Binding {
    pub(crate) fn buffer(self) -> Option<BufferId> {
        match self {
            Self::Buffer(buffer) => Some(buffer),
            _ => None,
        }
    }
}

/// What holds for a whole launch, and so must agree among the instances of one.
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

pub(crate) struct Instance<'ctx> {
    pub id: InstanceId,
    pub function: Function<'ctx>,
    /// It has no offset.
    pub range: NdRange,
    pub modes: Modes<'ctx>,
    pub summary: Summary<'ctx>,
    /// The other forms that have been asked for.
    forms: RefCell<HashMap<Recipe, Derived<'ctx>>>,
}

/// The instances that a schedule's ids stand for.
pub(crate) type Catalog<'ctx> = HashMap<InstanceId, Rc<Instance<'ctx>>>;

/// How an instance is made from another.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Recipe {
    WithoutStores(Vec<AccessId>),
    Flattened,
    Scalarized,
    Rolled(Rolling),
    Recomputing(Recomputation),
    Adopting(Adoption),
}

/// Another form of an instance, if it has that form.
type Derived<'ctx> = Option<Rc<Instance<'ctx>>>;

impl<'ctx> Instance<'ctx> {
    /// Optimizes and summarizes a raised function.
    fn new(
        cx: &Compilation<'_, 'ctx>,
        function: Function<'ctx>,
        range: NdRange,
        modes: Modes<'ctx>,
    ) -> Result<Rc<Self>, Error> {
        // It has no caller until it is fused, and must outlast the inlining of others.
        function.set_linkage(Linkage::External);
        optimize::canonicalize(cx.module, function, &cx.machine)?;
        // A variable whose address was kept in another becomes a register only after that one has.
        let mut variables = usize::MAX;
        while let left @ 1.. = count_scalar_variables(function)
            && left < std::mem::replace(&mut variables, left)
        {
            optimize::canonicalize(cx.module, function, &cx.machine)?;
        }
        // What is left of guards that were known to hold would only count as work.
        let size = function.instructions().len();
        poison::forget_assumptions(cx.module, function, &cx.machine)?;
        let mut has_changed = function.instructions().len() != size;
        while poison::fold_conversions(cx.module, function) | std::mem::take(&mut has_changed) {
            optimize::canonicalize(cx.module, function, &cx.machine)?;
        }
        if indices::asks_about_groups(function) && indices::simplify(cx, function, range) {
            optimize::canonicalize(cx.module, function, &cx.machine)?;
        }
        for each in function.with_callees() {
            if cx.fast_math {
                fusion_core::seams::loosen_rounding(each);
            } else {
                fusion_core::seams::seal_rounding(cx.module, each);
            }
        }
        let summary = Summary::new(cx, function, range, modes.subgroup);
        Ok(Rc::new(Self {
            id: cx.new_instance_id(),
            function,
            range,
            modes,
            summary,
            forms: RefCell::default(),
        }))
    }

    /// Why it can neither share a launch nor change its range.
    pub(crate) fn obstacle(&self) -> Option<Obstacle> {
        if self.summary.group_use > GroupUse::None && self.range.local().is_none() {
            return Some(Obstacle::FreeGroup);
        }
        let requirements = self.modes.requirements.as_ref();
        if let Some(name) = requirements.and_then(|it| it.alone_for.clone()) {
            return Some(Obstacle::Attribute { name });
        }
        let bytes = self.modes.shared;
        let dynamic = (bytes > 0).then_some(Obstacle::DynamicLocalMemory { bytes });
        self.summary.unknown.clone().or(dynamic)
    }

    /// These instances and all their forms so far, by id.
    pub(crate) fn catalog(roots: impl IntoIterator<Item = Rc<Self>>) -> Catalog<'ctx> {
        let (mut catalog, mut work) = (Catalog::new(), Vec::from_iter(roots));
        while let Some(instance) = work.pop() {
            if catalog.insert(instance.id, instance.clone()).is_none() {
                work.extend(instance.forms.borrow().values().flatten().cloned());
            }
        }
        catalog
    }

    /// The instance without some of its plain stores, given by their place in the summary.
    pub(crate) fn without_stores(
        &self,
        cx: &Compilation<'_, 'ctx>,
        stores: Vec<AccessId>,
    ) -> Result<Derived<'ctx>, Error> {
        self.derive(Recipe::WithoutStores(stores.clone()), || {
            let copy = self.copy(cx, &[]);
            stores
                .iter()
                .for_each(|&store| copy.values[&self.summary.accesses[store].instruction].erase());
            Self::new(cx, copy.function, self.range, self.modes.clone()).map(Some)
        })
    }

    fn copy(&self, cx: &Compilation<'_, 'ctx>, extra: &[Type<'ctx>]) -> FunctionCopy<'ctx> {
        cx.module.copy_function(self.function, "stage", extra)
    }

    fn derive(
        &self,
        recipe: Recipe,
        make: impl FnOnce() -> Result<Derived<'ctx>, Error>,
    ) -> Result<Derived<'ctx>, Error> {
        if let Some(made) = self.forms.borrow().get(&recipe) {
            return Ok(made.clone());
        }
        let made = make()?;
        self.forms.borrow_mut().insert(recipe, made.clone());
        Ok(made)
    }
}

/// The integers and pointers that a function keeps in private memory.
fn count_scalar_variables(function: Function) -> usize {
    let variables = function.entry().instructions().into_iter();
    let types = variables
        .filter(|it| it.is(Opcode::Alloca))
        .map(|it| it.allocated_type());
    (types.filter(|ty| ty.int_bits().or(ty.address_space()).is_some())).count()
}
