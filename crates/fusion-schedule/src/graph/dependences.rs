//! Which nodes must keep their order, by the ranges of bytes that they touch and the scalars that
//! external steps set.
//!
//! A step that sets a scalar must run between any two nodes that see different values of it. So
//! those never share a launch, and within one the proofs may take a scalar for one number.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::rc::Rc;

use fusion_plan::ScalarId;

use super::node::Node;
use crate::uses::{Region, overlap};

/// For each node, the positions of enough earlier ones that following them reaches all that it may
/// depend on.
pub(crate) fn dependences(nodes: &[Rc<Node>]) -> Vec<BTreeSet<usize>> {
    // For each region, what is left of the writes and of the reads once later writes are taken off.
    type Frontier = Vec<(usize, Range<u64>)>;
    let mut frontiers: HashMap<Region, [Frontier; 2]> = HashMap::new();
    // For each scalar, the node that set it last, and those that have used it since.
    let mut scalars: HashMap<ScalarId, (Option<usize>, Vec<usize>)> = HashMap::new();
    let each_node = nodes.iter().enumerate().map(|(id, node)| {
        let mut before = BTreeSet::new();
        for scalar in node.scalars() {
            let (setter, users) = scalars.entry(scalar).or_default();
            before.extend(*setter);
            users.push(id);
        }
        for &scalar in &node.sets {
            let (setter, users) = scalars.entry(scalar).or_default();
            before.extend(setter.replace(id).into_iter().chain(users.drain(..)));
        }
        for each in &node.uses {
            let lists = frontiers.entry(each.region).or_default();
            let earlier = lists[..if each.writes { 2 } else { 1 }].iter().flatten();
            before.extend(
                earlier
                    .filter(|old| overlap(&old.1, &each.bytes))
                    .map(|old| old.0),
            );
        }
        for each in node.uses.iter().filter(|each| !each.bytes.is_empty()) {
            let (lists, new) = (frontiers.entry(each.region).or_default(), &each.bytes);
            for list in lists.iter_mut().filter(|_| each.writes) {
                let hit: Vec<_> = list.extract_if(.., |old| overlap(&old.1, new)).collect();
                let rests = hit.into_iter().flat_map(|(old, bytes)| {
                    [(old, bytes.start..new.start), (old, new.end..bytes.end)]
                });
                list.extend(rests.filter(|rest| !rest.1.is_empty()));
            }
            lists[usize::from(!each.writes)].push((id, new.clone()));
        }
        before
    });
    each_node.collect()
}
