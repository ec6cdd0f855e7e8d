//! An entry of the plan as the search sees it: an instance, and the memory that it is given.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use fusion_core::{Error, Processor};
use fusion_plan::{BufferId, ScalarId};
use fusion_prove::{Affine, Scope, Var};
use index_vec::IndexVec;

use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::instance::{Binding, Instance};
use crate::summary::{Access, Memory};
use crate::uses::{Use, UseId};
use crate::{EntryId, Obstacle};

pub(crate) struct Node<'ctx> {
    /// The entry whose range and code it started from.
    pub entry: EntryId,
    /// That and the guests that it runs, in order.
    pub entries: Vec<EntryId>,
    /// An external step has none, and nor has a launch that does nothing, which is in no run.
    instance: Option<Rc<Instance<'ctx>>>,
    pub bindings: Vec<Binding>,
    /// For each binding, the entry that gave it.
    owners: Vec<EntryId>,
    pub uses: IndexVec<UseId, Use>,
    /// The scalars that an external step sets.
    pub sets: Vec<ScalarId>,
    /// The moves that made it.
    pub findings: Vec<Finding>,
    /// Whether the instance is no longer the one that the entry states.
    #[cfg(feature = "faults")]
    pub is_rewritten: bool,
    /// Whether it has a guest that runs at only some of the elements that it touches.
    pub has_guarded_guest: bool,
    /// If its items are the rounds of a loop to a run-time bound, the items that made those rounds.
    pub loop_items: Option<u64>,
    flat: OnceCell<Option<Rc<Self>>>,
    scalar: OnceCell<Option<Rc<Self>>>,
}

impl<'ctx> Node<'ctx> {
    /// A node with the uses that its instance's summary knows of.
    pub(crate) fn new(
        cx: &Compilation<'_, 'ctx>,
        entry: EntryId,
        instance: Option<Rc<Instance<'ctx>>>,
        bindings: Vec<Binding>,
    ) -> Self {
        let owners = vec![entry; bindings.len()];
        Self::with_owners(cx, entry, instance, bindings, owners)
    }

    fn with_owners(
        cx: &Compilation<'_, 'ctx>,
        entry: EntryId,
        instance: Option<Rc<Instance<'ctx>>>,
        bindings: Vec<Binding>,
        owners: Vec<EntryId>,
    ) -> Self {
        let accesses = instance
            .iter()
            .flat_map(|it| it.summary.accesses.iter_enumerated());
        let uses = accesses.filter_map(|(id, access)| {
            let owner = if let Memory::Param(param) = access.memory {
                owners[param]
            } else {
                entry
            };
            Use::new(cx, owner, (id, access), &bindings)
        });
        Self {
            uses: uses.collect(),
            entry,
            entries: vec![entry],
            instance,
            bindings,
            owners,
            sets: Vec::new(),
            findings: Vec::new(),
            #[cfg(feature = "faults")]
            is_rewritten: false,
            has_guarded_guest: false,
            loop_items: None,
            flat: OnceCell::new(),
            scalar: OnceCell::new(),
        }
    }

    /// The same entries with another form of the instance, unless that is not understood. It takes
    /// more bindings after this one's, from their owners.
    fn rewritten(
        &self,
        cx: &Compilation<'_, 'ctx>,
        instance: Rc<Instance<'ctx>>,
        (bindings, owners): (&[Binding], &[EntryId]),
    ) -> Option<Self> {
        let (bindings, owners) = (
            [&self.bindings, bindings].concat(),
            [&self.owners, owners].concat(),
        );
        instance.obstacle().is_none().then(|| Self {
            entries: self.entries.clone(),
            findings: self.findings.clone(),
            has_guarded_guest: self.has_guarded_guest,
            #[cfg(feature = "faults")]
            is_rewritten: true,
            ..Self::with_owners(cx, self.entry, Some(instance), bindings, owners)
        })
    }

    /// With a form that takes the same parameters.
    pub(crate) fn with_instance(
        &self,
        cx: &Compilation<'_, 'ctx>,
        instance: Rc<Instance<'ctx>>,
    ) -> Option<Rc<Self>> {
        self.rewritten(cx, instance, (&[], &[])).map(Rc::new)
    }

    /// With a form that computes a producer's values too.
    pub(crate) fn recomputing(
        &self,
        cx: &Compilation<'_, 'ctx>,
        instance: Rc<Instance<'ctx>>,
        producer: &Self,
        finding: Finding,
    ) -> Option<Rc<Self>> {
        let owners = vec![self.entry; producer.bindings.len()];
        let mut node = self.rewritten(cx, instance, (&producer.bindings, &owners))?;
        node.findings
            .extend(producer.findings.iter().cloned().chain([finding]));
        Some(Rc::new(node))
    }

    /// With a form that runs a guest's items too.
    pub(crate) fn hosting(
        &self,
        cx: &Compilation<'_, 'ctx>,
        instance: Rc<Instance<'ctx>>,
        (guest, is_guarded): (&Self, bool),
        finding: Finding,
    ) -> Option<Rc<Self>> {
        let mut node = self.rewritten(cx, instance, (&guest.bindings, &guest.owners))?;
        node.findings
            .extend(guest.findings.iter().cloned().chain([finding]));
        node.entries.extend(&guest.entries);
        node.entries.sort_unstable();
        node.has_guarded_guest |= is_guarded;
        Some(Rc::new(node))
    }

    pub(crate) fn is_external(&self) -> bool {
        self.instance.is_none()
    }

    pub(crate) fn scalars(&self) -> impl Iterator<Item = ScalarId> {
        self.bindings.iter().filter_map(|binding| match binding {
            Binding::Scalar(scalar) => Some(*scalar),
            _ => None,
        })
    }

    /// The instance of a node that is known not to be external.
    pub(crate) fn instance(&self) -> &Instance<'ctx> {
        self.instance
            .as_ref()
            .expect("external steps share no launch")
    }

    pub(crate) fn access(&self, each: &Use) -> Option<&Access<'ctx>> {
        Some(&self.instance.as_ref()?.summary.accesses[each.access?])
    }

    /// Why it cannot share a launch.
    pub(crate) fn obstacle(&self) -> Option<Obstacle> {
        (self.instance.as_ref()).map_or(Some(Obstacle::External), |it| it.obstacle())
    }

    /// The node with one item for each round of its loop, if the rounds are proved independent.
    pub(crate) fn flattened(&self, cx: &Compilation<'_, 'ctx>) -> Result<Option<Rc<Self>>, Error> {
        if let Some(known) = self.flat.get() {
            return Ok(known.clone());
        }
        let flat = self
            .instance()
            .flattened(cx)?
            .and_then(|it| self.with_instance(cx, it))
            .filter(|flat| flat.has_independent_items(cx))
            .and_then(Rc::into_inner)
            .map(|flat| {
                let is_open = |each: &Use| {
                    each.writes
                        && cx
                            .prover
                            .footprint(each.footprint)
                            .when
                            .mentions(&|var| matches!(var, Var::Scalar(_)))
                };
                let loop_items = flat
                    .uses
                    .iter()
                    .any(is_open)
                    .then(|| self.instance().range.items());
                Rc::new(Self { loop_items, ..flat })
            });
        Ok(self.flat.get_or_init(|| flat).clone())
    }

    /// The node with one item for each lane of its vectors, if the lanes are proved independent. Only a
    /// CPU gains from that.
    pub(crate) fn scalarized(&self, cx: &Compilation<'_, 'ctx>) -> Result<Option<Rc<Self>>, Error> {
        // The rounds of a loop to a run-time bound must stay the items, to become a loop again.
        if cx.profile.processor != Processor::Cpu || self.loop_items.is_some() {
            return Ok(None);
        }
        if let Some(known) = self.scalar.get() {
            return Ok(known.clone());
        }
        let scalar = (self.instance().scalarized(cx)?)
            .filter(|_| self.keeps_lanes_apart(cx))
            .and_then(|it| self.with_instance(cx, it))
            .filter(|scalar| scalar.has_independent_items(cx));
        Ok(self.scalar.get_or_init(|| scalar).clone())
    }

    /// Whether its accesses meet only lane for lane. The scalarized form cannot show that: LLVM has
    /// optimized it as if each lane were alone, and may have removed the very accesses that meet.
    fn keeps_lanes_apart(&self, cx: &Compilation) -> bool {
        let line_up = |left: &Use, right: &Use| {
            let [left, right] = [left, right].map(|it| cx.prover.footprint(it.footprint));
            let start = left.offset.constant_term();
            left.length == right.length
                && left.length.as_constant().is_some_and(|length| {
                    let is_in_step =
                        |offset: &Affine| offset.shifted(-start).is_multiple_of(length);
                    // No vector is one byte. That footprint stands for an access whose place is not
                    // known, as all of a variable's are, and any offset is a multiple of it.
                    length > 1 && is_in_step(&left.offset) && is_in_step(&right.offset)
                })
        };
        self.conflicts().all(|(left, right)| {
            line_up(left, right)
                || cx.prover.scope(left.footprint, right.footprint, None) == Scope::None
        })
    }

    /// Whether no item touches what another writes.
    fn has_independent_items(&self, cx: &Compilation) -> bool {
        self.conflicts().all(|(left, right)| {
            cx.prover.scope(left.footprint, right.footprint, None) <= Scope::Item
        })
    }

    /// The pairs of its uses whose order may matter. A store is paired with itself too.
    fn conflicts(&self) -> impl Iterator<Item = (&Use, &Use)> {
        let uses = &self.uses.raw;
        let pairs = (uses.iter().enumerate())
            .flat_map(|(index, left)| uses[index..].iter().map(move |right| (left, right)));
        pairs.filter(|(left, right)| left.conflicts(right))
    }

    /// The ranges that it surely overwrites.
    pub(crate) fn overwritten(&self, cx: &Compilation) -> Vec<(BufferId, Range<u64>)> {
        let mut stores: Vec<_> = self
            .uses
            .iter()
            .filter(|each| each.is_plain && each.writes)
            .filter_map(|each| Some((each.buffer()?, each.footprint)))
            .collect();
        stores.sort_unstable();
        stores.dedup();
        let mut filled = Vec::new();
        for same_buffer in stores.chunk_by(|left, right| left.0 == right.0) {
            let footprints: Vec<_> = same_buffer
                .iter()
                .map(|&(_, footprint)| footprint)
                .collect();
            let ranges = cx.prover.filled(&footprints).map_or_else(
                || {
                    footprints
                        .iter()
                        .filter_map(|&one| cx.prover.filled(&[one]))
                        .collect()
                },
                |all| vec![all],
            );
            filled.extend(ranges.into_iter().map(|range| (same_buffer[0].0, range)));
        }
        filled
    }
}
