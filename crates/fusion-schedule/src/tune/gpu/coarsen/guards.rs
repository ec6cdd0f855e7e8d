//! Whether the items of a bundle run a block together.

use std::collections::HashSet;

use fusion_core::{Axis, neutral};
use fusion_llvm::Opcode;
use fusion_prove::{Affine, Atom, Condition, Var};

use super::bundle::Bundle;
use crate::compilation::Compilation;
use crate::item::id_along;
use crate::summary::Values;

/// The most terms in a proof. Larger ones take long, and failing only costs a slower form.
const HEAVIEST: usize = 96;

/// How far the lanes of a bundle agree on running a block.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Agreement {
    Always,
    /// But for the bundles at an edge, which about this share of the warps has.
    Mostly(f64),
    /// It depends on each item's data.
    Unknown,
}

/// Speaks of a kernel's expressions in each lane of a bundle.
pub(super) struct Lanes<'s, 'a, 'ctx> {
    cx: &'s Compilation<'a, 'ctx>,
    pub bundle: Bundle,
    /// The values that are not understood, but are the same in all lanes.
    shared: HashSet<Var>,
}

impl<'s, 'a, 'ctx> Lanes<'s, 'a, 'ctx> {
    pub(super) fn new(
        cx: &'s Compilation<'a, 'ctx>,
        values: &mut Values<'ctx>,
        bundle: Bundle,
    ) -> Self {
        let (mut varying, mut shared) = (HashSet::new(), HashSet::new());
        for (_, instruction) in values.instructions() {
            let query = neutral::as_query(instruction);
            if query.is_some_and(|(_, axis)| bundle.shape[axis.index()] > 1)
                || instruction.is(Opcode::Phi)
                || instruction.operands().iter().any(|it| varying.contains(it))
            {
                varying.insert(instruction);
            } else if instruction.ty().int_bits().is_some_and(|bits| bits <= 64)
                && let [(Atom::Var(var, _), 1)] = values.of(instruction).terms()
            {
                shared.insert(*var);
            }
        }
        Self { cx, bundle, shared }
    }

    /// Whether each lane may have its own value for an unknown that is not an id.
    fn is_private(&self, var: Var) -> bool {
        var.is_opaque() && !self.shared.contains(&var)
    }

    /// A condition in each lane, without its parts about private values.
    fn each(&self, condition: &Condition) -> Vec<Condition> {
        let known = condition.without(&|var| self.is_private(var));
        (0..self.bundle.lanes() as usize)
            .map(|lane| known.substituted(&|var, _| self.bundle.in_lane(lane, var)))
            .collect()
    }

    /// What is known of a thread whose lanes all meet a condition.
    pub(super) fn all(&self, condition: &Condition) -> Condition {
        Condition::all(self.each(condition))
    }

    pub(super) fn agreement(&self, condition: &Condition) -> Agreement {
        if condition.mentions(&|var| self.is_private(var)) {
            return Agreement::Unknown;
        }
        let each = self.each(condition);
        if self.is_never(Condition::any(each.clone()).and(Condition::all(each).not())) {
            return Agreement::Always;
        }
        // The ids that one warp spans, of which one edge is enough to part a bundle.
        let (bundle, group) = (&self.bundle, self.bundle.threads.local().unwrap_or([1; 3]));
        let warp_width = group[0].min(self.cx.profile.lanes);
        let warp = [warp_width, self.cx.profile.lanes / warp_width];
        let shares = [Axis::X, Axis::Y].map(|axis| {
            let index = axis.index();
            let span = bundle.shape[index] * bundle.lane_step(axis).max(warp[index]);
            let edges = edges(
                condition,
                id_along(axis),
                bundle.items.global()[index] as f64,
            );
            if bundle.shape[index] > 1 {
                span as f64 * edges
            } else {
                0.0
            }
        });
        Agreement::Mostly(shares.iter().sum::<f64>().min(1.0))
    }

    /// An item's value in a lane, as simple as `known` makes it. Equal results are equal values.
    pub(super) fn value(&self, value: &Affine, lane: usize, known: &Condition) -> Option<Affine> {
        let in_lane = || value.substituted(&|var, _| self.bundle.in_lane(lane, var));
        (!value.mentions(&|var| self.is_private(var))).then(|| self.settled(&in_lane(), known))
    }

    /// Makes the choices that `known` decides, such as the clamps of the lanes inside a bundle.
    fn settled(&self, value: &Affine, known: &Condition) -> Affine {
        if *known == Condition::True {
            return value.clone();
        }
        let start = Affine::from(value.constant_term());
        value.terms().iter().fold(start, |sum, (atom, factor)| {
            let is_never = |condition| self.is_never(known.clone().and(condition));
            let term = match atom {
                Atom::Choice(it, _) if is_never(it.0.not()) => self.settled(&it.1, known),
                Atom::Choice(it, _) if is_never(it.0.clone()) => self.settled(&it.2, known),
                Atom::Floor(inner, divisor, _) => self.settled(inner, known).floor(*divisor),
                _ => Affine::from_term(atom),
            };
            sum.plus(&term.times(*factor))
        })
    }

    fn is_never(&self, condition: Condition) -> bool {
        condition == Condition::False
            || condition.weight() <= HEAVIEST
                && (self.cx.prover).is_never(self.bundle.threads.global(), &condition)
    }
}

/// About how often a condition changes from one id to the next, in a row of `length` ids.
fn edges(condition: &Condition, id: Var, length: f64) -> f64 {
    match condition {
        Condition::True | Condition::False => 0.0,
        Condition::All(parts) | Condition::Any(parts) => {
            parts.iter().map(|part| edges(part, id, length)).sum()
        }
        Condition::NotNegative(value) | Condition::Zero(value) => {
            let once = f64::from(value.mentions(&|var| var == id)) / length;
            // Only a remainder comes back to a value, and that has the id beside its quotient.
            let quotients = value.terms().iter().map(|(atom, _)| match atom {
                Atom::Floor(inner, divisor, _) if value.terms().len() > 1 => {
                    let slope = inner.coefficient(id).abs() as f64;
                    slope / *divisor as f64
                }
                _ => 0.0,
            });
            quotients.fold(once, f64::max)
        }
    }
}
