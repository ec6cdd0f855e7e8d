//! Walks a function once, and finds when each block runs and what its phis hold.

use std::collections::HashMap;
use std::ops::Range;

use fusion_core::NdRange;
use fusion_llvm::{Function, Opcode, Place, Value};
use fusion_prove::{Affine, Condition, Interval, Prover, Var};

use super::flow::{BlockId, Flow};
use super::values::{HEAVIEST, Setting, Values, flag, width};
use crate::compilation::Compilation;
use crate::round::stated_bounds;

impl<'ctx> Values<'ctx> {
    /// Evaluates a function in all items of `range`, which has no offset.
    pub(crate) fn new(
        cx: &Compilation<'_, 'ctx>,
        function: Function<'ctx>,
        range: NdRange,
    ) -> Self {
        Self::within(cx, function, range, range.global().map(|size| 0..size))
    }

    /// The same in the items with these ids.
    pub(crate) fn within(
        cx: &Compilation<'_, 'ctx>,
        function: Function<'ctx>,
        range: NdRange,
        ids: [Range<u64>; 3],
    ) -> Self {
        let interval = |ids: Range<u64>| Interval::new(ids.start.into(), i128::from(ids.end) - 1);
        Self::in_box(cx, function, range, ids.map(interval))
    }

    /// The same, with the ids as intervals.
    pub(super) fn in_box(
        cx: &Compilation<'_, 'ctx>,
        function: Function<'ctx>,
        range: NdRange,
        ids: [Interval; 3],
    ) -> Self {
        let setting = Setting {
            layout: cx.module.layout(),
            global_space: cx.target.spaces().global,
            largest_buffer: cx.largest_buffer,
            ignores_wrap: planted!(cx, IgnoreWrapAround),
        };
        let mut values = Self {
            flow: Flow::new(function),
            rounds: Default::default(),
            range,
            ids,
            known: HashMap::new(),
            conditions: Default::default(),
            setting,
            opaques: 0,
            depth: 0,
        };
        for (index, param) in function.params().into_iter().enumerate() {
            if param.ty().address_space().is_some() {
                values.known.insert(param, Affine::base(index));
            } else if let Some(bits) = width(param) {
                let bounds = stated_bounds(function.attributes(Place::Param(index)));
                let bounds = bounds.unwrap_or(Interval::of_width(bits, true));
                (values.known).insert(param, Affine::var(Var::Param(index), bounds));
            }
        }
        for block in values.flow.blocks.indices() {
            let condition = values.enter(&cx.prover, block);
            let condition = if condition.weight() > HEAVIEST {
                values.opaque_condition()
            } else {
                condition
            };
            values.conditions.push(condition);
            for instruction in values.flow.blocks[block]
                .instructions()
                .into_iter()
                .filter(|&instruction| width(instruction).is_some())
            {
                values.of(instruction);
            }
        }
        values
    }

    /// When a block runs, by item and by the rounds of the loops around it.
    pub(crate) fn condition(&self, block: BlockId) -> Condition {
        self.between(BlockId::ENTRY, block)
    }

    /// Whether the branches that lead to a block are seen to have tested a claim.
    pub(super) fn holds_at(&self, at: BlockId, claim: &Condition) -> bool {
        let anchors = std::iter::successors(Some(at), |&block| Some(self.flow.anchor(block)));
        let anchors = anchors.take_while(|&block| block > BlockId::ENTRY);
        // The blocks of a loop have no conditions yet when it is first looked at.
        let mut facts = anchors.filter_map(|block| self.conditions.get(block));
        *claim == Condition::True || facts.any(|fact| fact.implies(claim))
    }

    /// How a condition comes out in a block, if the way there shows that.
    pub(super) fn truth_at(&self, at: BlockId, condition: &Condition) -> Option<bool> {
        let holds = self.holds_at(at, condition);
        (holds || self.holds_at(at, &condition.not())).then_some(holds)
    }

    /// A choice in a block, unless the way there has made it.
    pub(super) fn choice_at(
        &self,
        at: BlockId,
        condition: Condition,
        [then, otherwise]: [Affine; 2],
    ) -> Affine {
        match self.truth_at(at, &condition) {
            Some(true) => then,
            Some(false) => otherwise,
            None => Affine::choice(condition, then, otherwise),
        }
    }

    /// A phi that is asked for ahead of its turn, as any of its operands.
    pub(super) fn any_incoming(&mut self, phi: Value<'ctx>, at: BlockId) -> Option<Affine> {
        if !self.flow.is_structured || self.flow.headed_by(at).is_some() {
            return None;
        }
        let from = self.flow.predecessors[at].clone().into_iter();
        let edges: Vec<_> = from.map(|from| (from, self.opaque_condition())).collect();
        self.merge(phi, at, &edges)
    }

    /// When `block` runs, given that `above`, one of its anchors, does.
    fn between(&self, above: BlockId, block: BlockId) -> Condition {
        let chain = std::iter::successors(Some(block), |&block| Some(self.flow.anchor(block)))
            .take_while(|&block| block > above);
        Condition::all(chain.map(|block| self.conditions[block].clone()))
    }

    /// Defines a block's phis, and says when it runs, given that its anchor does.
    fn enter(&mut self, prover: &Prover, block: BlockId) -> Condition {
        if block == BlockId::ENTRY {
            return Condition::True;
        }
        if !self.flow.is_structured {
            return self.opaque_condition();
        }
        if let Some(id) = self.flow.headed_by(block) {
            return self.enter_loop(prover, id);
        }
        let anchor = self.flow.anchor(block);
        let mut edges = Vec::new();
        for from in self.flow.predecessors[block].clone() {
            let outside = self.flow.seen_from(from, block);
            let taken = if outside == from {
                self.edge(from, block)
            } else {
                self.opaque_condition()
            };
            edges.push((from, self.between(anchor, outside).and(taken)));
        }
        for phi in self.flow.blocks[block]
            .phis()
            .into_iter()
            .filter(|&phi| width(phi).is_some())
        {
            let merged = self.merge(phi, block, &edges);
            self.define(phi, merged);
        }
        if self.flow.always_reaches(anchor, block) {
            Condition::True
        } else {
            Condition::any(edges.into_iter().map(|(_, taken)| taken))
        }
    }

    fn merge(
        &mut self,
        phi: Value<'ctx>,
        block: BlockId,
        edges: &[(BlockId, Condition)],
    ) -> Option<Affine> {
        let incoming = phi.incoming();
        let mut merged: Option<Affine> = None;
        for (from, taken) in edges {
            let (value, _) = *incoming
                .iter()
                .find(|(_, each)| *each == self.flow.blocks[*from])?;
            let value = if width(phi) == Some(1) {
                flag(self.truth(value, block))
            } else {
                self.at(value, block)
            };
            merged = Some(match merged {
                Some(others) => Affine::choice(taken.clone(), value, others),
                None => value,
            });
            if merged.as_ref()?.weight() > 4 * HEAVIEST {
                return None;
            }
        }
        merged
    }

    /// When `from` goes on to `to`, given that it runs.
    pub(super) fn edge(&mut self, from: BlockId, to: BlockId) -> Condition {
        let Some(end) = self.flow.blocks[from].terminator() else {
            return Condition::True;
        };
        let Some(selector) = end.condition() else {
            return Condition::True;
        };
        let ways = if end.is(Opcode::Switch) {
            let Some(selector) = self.number_at(selector, from, false) else {
                return self.opaque_condition();
            };
            let cases = end.switch_cases().into_iter().map(|case| {
                Condition::equal(
                    &selector,
                    &i128::from(case.as_unsigned().unwrap_or(0)).into(),
                )
            });
            let cases: Vec<_> = cases.collect();
            [Condition::any(cases.clone()).not()]
                .into_iter()
                .chain(cases)
                .collect()
        } else {
            let holds = self.truth(selector, from);
            vec![holds.clone(), holds.not()]
        };
        Condition::any(
            ways.into_iter()
                .zip(&self.flow.successors[from])
                .filter(|(_, next)| **next == to)
                .map(|(way, _)| way),
        )
    }
}
