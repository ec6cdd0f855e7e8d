//! Which moves made some instances, for the fuzzers to count.

use std::collections::{BTreeSet, HashMap};

use super::{Catalog, Recipe, Side};
use crate::compilation::InstanceId;
use crate::testing::Move;

/// The search makes many forms that it does not use, so this walks back from those that it does.
pub(crate) fn moves_behind(mut work: Vec<InstanceId>, catalog: &Catalog) -> BTreeSet<Move> {
    let mut origins = HashMap::new();
    for parent in catalog.values() {
        for (recipe, form) in parent.forms.borrow().iter() {
            origins.extend(form.as_ref().map(|it| (it.id, (parent.id, recipe.clone()))));
        }
    }
    let mut moves = BTreeSet::new();
    while let Some(id) = work.pop() {
        let Some((parent, recipe)) = origins.remove(&id) else {
            continue;
        };
        work.push(parent);
        moves.insert(match recipe {
            Recipe::WithoutStores(_) => continue,
            Recipe::Flattened => Move::Flatten,
            Recipe::Scalarized => Move::Scalarize,
            Recipe::Rolled(_) => Move::Roll,
            Recipe::Recomputing(_) => Move::Recompute,
            Recipe::Adopting(how) if how.side == Side::Before => Move::AdoptBefore,
            Recipe::Adopting(_) => Move::AdoptAfter,
        });
    }
    moves
}
