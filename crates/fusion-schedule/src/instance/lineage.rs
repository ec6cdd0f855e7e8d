//! Which moves made a schedule, for the fuzzers to count.

use std::collections::{BTreeSet, HashMap};

use super::{Catalog, Recipe, Side};
use crate::Cause;
use crate::schedule::Schedule;
use crate::testing::Move;

/// The search makes many forms that it does not use, so this walks back from those that it does.
pub(crate) fn moves_behind(schedule: &Schedule, catalog: &Catalog) -> BTreeSet<Move> {
    let mut origins = HashMap::new();
    for parent in catalog.values() {
        for (recipe, form) in parent.forms.borrow().iter() {
            origins.extend(form.as_ref().map(|it| (it.id, (parent.id, recipe.clone()))));
        }
    }
    let stages = schedule.kernels().flat_map(|kernel| &kernel.stages);
    let mut work: Vec<_> = stages.map(|stage| stage.instance).collect();
    let mut moves = BTreeSet::new();
    if (schedule.findings.iter()).any(|it| it.cause == Cause::SideBySide) {
        moves.insert(Move::SideBySide);
    }
    while let Some(id) = work.pop() {
        let Some((parent, recipe)) = origins.remove(&id) else {
            continue;
        };
        work.push(parent);
        moves.insert(match recipe {
            Recipe::WithoutStores(_) => continue,
            Recipe::Flattened => Move::Flatten,
            Recipe::Rolled(_) => Move::Roll,
            Recipe::Recomputing(_) => Move::Recompute,
            Recipe::Adopting(how) if how.side == Side::Before => Move::AdoptBefore,
            Recipe::Adopting(_) => Move::AdoptAfter,
        });
    }
    moves
}
