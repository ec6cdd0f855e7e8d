//! Groups the nodes of one run into launches, by contracting their dependence graph.
//!
//! First each node joins the launches it depends on, wherever those are. Then launches that do not
//! depend on each other are packed together. Both steps keep the graph free of cycles.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use fusion_core::Error;

use super::arrange::{Arrangement, arrange};
use super::cost;
use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::{Bytes, Node};
use crate::proof::Member;
use crate::uses::{Region, overlap};
use crate::{Cause, storage};

/// How many launches a new one is tried against when they are packed.
const PACKING_TRIES: usize = 4;

/// Nodes that are proved to share a launch, in order.
pub(super) struct Cluster<'ctx> {
    pub members: Vec<Member<'ctx>>,
    overhead: u64,
    /// The clusters that must run before it.
    before: BTreeSet<usize>,
}

pub(super) struct Graph<'s, 'a, 'ctx> {
    cx: &'s Compilation<'a, 'ctx>,
    /// By the position of a node. One that has joined another is empty.
    clusters: Vec<Cluster<'ctx>>,
    joined: Vec<usize>,
    /// By the two clusters that were refused.
    refusals: Vec<([usize; 2], Finding)>,
}

/// The launches in an order in which they can run, and the reasons why they are not fewer.
pub(super) fn cluster<'a, 'ctx>(
    cx: &Compilation<'a, 'ctx>,
    nodes: &[Rc<Node<'ctx>>],
) -> Result<(Vec<Vec<Member<'ctx>>>, Vec<Finding>), Error> {
    let mut graph = Graph {
        cx,
        clusters: Vec::new(),
        joined: Vec::new(),
        refusals: Vec::new(),
    };
    for (id, (node, before)) in nodes.iter().zip(dependences(nodes)).enumerate() {
        graph.clusters.push(Cluster {
            members: vec![Member {
                node: node.clone(),
                partition: 0,
            }],
            overhead: 0,
            before,
        });
        graph.joined.push(id);
        graph.join_predecessors(id)?;
    }
    let order = graph.pack()?;
    let mut seen = HashSet::new();
    let refusals = std::mem::take(&mut graph.refusals)
        .into_iter()
        .filter(|(pair, _)| {
            let pair = pair.map(|id| graph.find(id));
            pair[0] != pair[1] && seen.insert(pair)
        });
    let refusals = refusals.map(|(_, refusal)| refusal).collect();
    Ok((
        order
            .into_iter()
            .map(|id| std::mem::take(&mut graph.clusters[id].members))
            .collect(),
        refusals,
    ))
}

/// For each node, enough earlier nodes that following them reaches all that it may depend on.
fn dependences(nodes: &[Rc<Node>]) -> Vec<BTreeSet<usize>> {
    // For each region, what is left of the writes and of the reads once later writes are taken off.
    type Frontier = Vec<(usize, Range<u64>)>;
    let mut frontiers: HashMap<Region, [Frontier; 2]> = HashMap::new();
    let each_node = nodes.iter().enumerate().map(|(id, node)| {
        let mut before = BTreeSet::new();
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

impl<'a, 'ctx> Graph<'_, 'a, 'ctx> {
    /// The cluster that a node is in now.
    fn find(&self, mut id: usize) -> usize {
        while self.joined[id] != id {
            id = self.joined[id];
        }
        id
    }

    fn predecessors(&self, id: usize) -> BTreeSet<usize> {
        self.clusters[id]
            .before
            .iter()
            .map(|&before| self.find(before))
            .filter(|&before| before != id)
            .collect()
    }

    fn join_predecessors(&mut self, node: usize) -> Result<(), Error> {
        let (mut id, mut refused) = (node, HashSet::new());
        loop {
            // Only its own: those of its partners have been tried.
            let direct: BTreeSet<_> = self
                .predecessors(id)
                .into_iter()
                .filter(|before| !refused.contains(before))
                .collect();
            let hidden = self.hidden_predecessors(id, &direct);
            let Some(&before) = direct
                .iter()
                .rev()
                .find(|before| !hidden.contains_key(before))
            else {
                for (before, between) in direct.iter().map(|before| (*before, hidden[before])) {
                    let [first, middle] = [before, between].map(|id| {
                        &self.clusters[id].members[self.clusters[id].members.len() - 1].node
                    });
                    let last = &self.clusters[id].members[self.clusters[id].members.len() - 1].node;
                    self.refusals.push((
                        [before, id],
                        Finding::new(
                            Cause::Intervening {
                                entry: middle.entry,
                            },
                            [first.entry, last.entry],
                        ),
                    ));
                }
                return Ok(());
            };
            let known = self.predecessors(before);
            let own = self.predecessors(id);
            if self.merge(before, id, false)? {
                refused.extend(known.difference(&own));
                id = before;
            } else {
                refused.insert(before);
            }
        }
    }

    /// Those of `wanted` that also lead to cluster `id` through another cluster, with that cluster.
    fn hidden_predecessors(&self, id: usize, wanted: &BTreeSet<usize>) -> HashMap<usize, usize> {
        let direct = self.predecessors(id);
        let mut reached = HashMap::new();
        if direct.len() > 1 && !wanted.is_empty() {
            let mut work: Vec<_> = direct.iter().map(|&before| (before, before)).collect();
            while let Some((cluster, through)) = work.pop() {
                for before in self.predecessors(cluster) {
                    reached.entry(before).or_insert_with(|| {
                        work.push((before, through));
                        through
                    });
                }
            }
        }
        reached
    }

    /// Moves the members of `second` into `first`, if that is proved, fits and pays. They run after
    /// its own, on the same items or side by side.
    fn merge(&mut self, first: usize, second: usize, side_by_side: bool) -> Result<bool, Error> {
        let (left, right) = (&self.clusters[first], &self.clusters[second]);
        let partition =
            left.members.last().map_or(0, |last| last.partition) + usize::from(side_by_side);
        let members: Vec<_> = left
            .members
            .iter()
            .cloned()
            .chain(right.members.iter().map(|member| Member {
                partition,
                ..member.clone()
            }))
            .collect();
        let (last, next) = (
            &left.members[left.members.len() - 1].node,
            &right.members[0].node,
        );
        let verdict = arrange(self.cx, &members)?.and_then(|Arrangement { fusion, overhead }| {
            let refuse = |cause| Finding::new(cause, [last.entry, next.entry]);
            storage::check_results(self.cx, &fusion).map_err(refuse)?;
            // What one reads or writes, the other then finds in registers, and it may never be stored.
            let touched = |cluster: &Cluster| {
                Bytes::of(cluster.members.iter().flat_map(|member| &member.node.uses))
            };
            let loss = overhead
                .saturating_sub(left.overhead)
                .saturating_sub(right.overhead);
            let saved = || 2 * touched(left).count_shared(&touched(right));
            if loss > cost::LAUNCH && (side_by_side || loss - cost::LAUNCH > saved()) {
                return Err(refuse(Cause::Slower));
            }
            Ok(overhead)
        });
        match verdict {
            Ok(overhead) => {
                let mut before = self.predecessors(first);
                before.extend(self.predecessors(second));
                self.clusters[first] = Cluster {
                    members,
                    overhead,
                    before,
                };
                self.clusters[second].members.clear();
                self.joined[second] = first;
            }
            Err(refusal) => self.refusals.push(([first, second], refusal)),
        }
        Ok(self.joined[second] == first)
    }

    /// Packs the clusters that become ready together, and gives the order in which to run them.
    fn pack(&mut self) -> Result<Vec<usize>, Error> {
        let clusters: Vec<_> = (0..self.clusters.len())
            .filter(|&id| self.joined[id] == id)
            .collect();
        let (mut waiting, mut followers) = (HashMap::new(), HashMap::<usize, Vec<usize>>::new());
        for &id in &clusters {
            let before = self.predecessors(id);
            waiting.insert(id, before.len());
            before
                .into_iter()
                .for_each(|before| followers.entry(before).or_default().push(id));
        }
        let (mut order, mut ready) = (
            Vec::new(),
            clusters
                .into_iter()
                .filter(|id| waiting[id] == 0)
                .collect::<BTreeSet<_>>(),
        );
        while !ready.is_empty() {
            let level = order.len();
            for id in std::mem::take(&mut ready) {
                if !self.join_any(&order[level..], id)? {
                    order.push(id);
                }
                for follower in followers.remove(&id).unwrap_or_default() {
                    if waiting.get_mut(&follower).is_some_and(|count| {
                        *count -= 1;
                        *count == 0
                    }) {
                        ready.insert(follower);
                    }
                }
            }
        }
        Ok(order)
    }

    fn join_any(&mut self, others: &[usize], id: usize) -> Result<bool, Error> {
        let reads = |cluster: &Cluster| {
            Bytes::of(
                cluster
                    .members
                    .iter()
                    .flat_map(|member| &member.node.uses)
                    .filter(|each| each.reads),
            )
        };
        for &other in others.iter().rev().take(PACKING_TRIES) {
            // On the same items, an input that both read is loaded once.
            let is_one_lane = self.clusters[other]
                .members
                .iter()
                .all(|member| member.partition == 0);
            let shares_input = is_one_lane
                && reads(&self.clusters[other]).count_shared(&reads(&self.clusters[id])) > 0;
            let ways: &[bool] = if shares_input {
                &[false, true]
            } else if is_one_lane {
                &[true, false]
            } else {
                &[true]
            };
            for &side_by_side in ways {
                if self.merge(other, id, side_by_side)? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
