//! The dependence graph of one run while it is being contracted. A *cluster* is the nodes that have
//! been chosen to share a launch so far.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use fusion_core::{Error, Profile};
use index_vec::IndexVec;

use super::arrange::{Arrangement, Arranger};
use crate::finding::Finding;
use crate::graph::{Bytes, Node, dependences};
use crate::proof::Member;
use crate::{Cause, EntryId};

index_vec::define_index_type! {
    /// A merge makes a new cluster, so an id always stands for the same members.
    pub(super) struct ClusterId = u32;
}

pub(super) struct Cluster<'ctx> {
    pub members: Vec<Member<'ctx>>,
    /// `None` for an external step, and for a launch that fits the target in no way.
    pub arrangement: Option<Arrangement<'ctx>>,
    /// The bytes that its members touch.
    pub bytes: Bytes,
    /// The position of its first node in the run.
    pub position: usize,
    pub predecessors: BTreeSet<ClusterId>,
    pub successors: BTreeSet<ClusterId>,
    /// The cluster that it has become a part of.
    merged_into: Option<ClusterId>,
}

impl Cluster<'_> {
    pub(super) fn nanoseconds(&self) -> f64 {
        self.arrangement
            .as_ref()
            .map_or(0.0, |it| it.estimate.nanoseconds)
    }

    pub(super) fn first_entry(&self) -> EntryId {
        self.members[0].node.entry
    }

    pub(super) fn last_entry(&self) -> EntryId {
        self.members[self.members.len() - 1].node.entry
    }
}

pub(super) struct Clusters<'ctx> {
    profile: Profile,
    all: IndexVec<ClusterId, Cluster<'ctx>>,
    /// Why two clusters, or parts of them, are apart.
    refusals: Vec<([ClusterId; 2], Finding)>,
}

impl<'ctx> std::ops::Index<ClusterId> for Clusters<'ctx> {
    type Output = Cluster<'ctx>;

    fn index(&self, id: ClusterId) -> &Cluster<'ctx> {
        &self.all[id]
    }
}

impl<'ctx> Clusters<'ctx> {
    /// One for each node, in their order.
    pub(super) fn new(
        arranger: Arranger<'_, '_, 'ctx>,
        nodes: &[Rc<Node<'ctx>>],
    ) -> Result<Self, Error> {
        let mut all = IndexVec::<ClusterId, Cluster>::new();
        for (position, (node, before)) in nodes.iter().zip(dependences(nodes)).enumerate() {
            let members = vec![Member::new(node.clone())];
            let arrangement = if node.is_external() {
                None
            } else {
                arranger.arrange(&members)?.ok()
            };
            for &earlier in &before {
                all[earlier].successors.insert(position.into());
            }
            all.push(Cluster {
                members,
                arrangement,
                bytes: Bytes::of(&node.uses),
                position,
                predecessors: before.into_iter().map(ClusterId::new).collect(),
                successors: BTreeSet::new(),
                merged_into: None,
            });
        }
        Ok(Self {
            profile: arranger.cx.profile,
            all,
            refusals: Vec::new(),
        })
    }

    /// Those that have not been merged into another.
    pub(super) fn ids(&self) -> impl Iterator<Item = ClusterId> {
        self.all.indices().filter(|&id| self.is_current(id))
    }

    pub(super) fn is_current(&self, id: ClusterId) -> bool {
        self.all[id].merged_into.is_none()
    }

    /// The cluster that one is now a part of.
    pub(super) fn current(&self, mut id: ClusterId) -> ClusterId {
        while let Some(whole) = self.all[id].merged_into {
            id = whole;
        }
        id
    }

    /// A cluster that must run after `first` and before `second`, so that they cannot merge.
    pub(super) fn between(&self, first: ClusterId, second: ClusterId) -> Option<ClusterId> {
        let mut others = self.all[second]
            .predecessors
            .iter()
            .filter(|&&id| id != first);
        if self.all[first].successors.len() < 2 {
            return None;
        }
        let mut seen = HashSet::new();
        others
            .find(|&&other| {
                let mut work = vec![other];
                while let Some(id) = work.pop() {
                    if id == first {
                        return true;
                    }
                    work.extend(
                        self.all[id]
                            .predecessors
                            .iter()
                            .filter(|&&it| seen.insert(it)),
                    );
                }
                false
            })
            .copied()
    }

    /// The nanoseconds that one launch would save on two.
    pub(super) fn gain(&self, pair: [ClusterId; 2], whole: &Arrangement) -> Result<f64, Cause> {
        let [first, second] = pair.map(|id| &self.all[id]);
        let apart = first.nanoseconds() + second.nanoseconds();
        let parts = first.arrangement.iter().chain(&second.arrangement);
        let parts: Vec<_> = parts.map(|it| it.estimate).collect();
        let is_packed = !second.predecessors.contains(&pair[0]);
        let [together, to_beat] = whole.time_to_beat(&self.profile, &parts, is_packed);
        if apart < to_beat {
            return Err(Cause::Slower {
                together: together as u64,
                apart: apart as u64,
            });
        }
        Ok((apart - together).max(1.0))
    }

    /// Makes one cluster of two that nothing runs between.
    pub(super) fn merge(
        &mut self,
        pair: [ClusterId; 2],
        arrangement: Arrangement<'ctx>,
    ) -> ClusterId {
        let id = self.all.next_idx();
        let mut whole = Cluster {
            members: arrangement.members.clone(),
            arrangement: Some(arrangement),
            bytes: Bytes::default(),
            position: usize::MAX,
            predecessors: BTreeSet::new(),
            successors: BTreeSet::new(),
            merged_into: None,
        };
        for part in pair {
            let part = &mut self.all[part];
            (part.members, part.arrangement, part.merged_into) = (Vec::new(), None, Some(id));
            whole.bytes.add(&std::mem::take(&mut part.bytes));
            whole.position = whole.position.min(part.position);
            whole.predecessors.append(&mut part.predecessors);
            whole.successors.append(&mut part.successors);
        }
        let rename = |ids: &mut BTreeSet<ClusterId>| {
            ids.retain(|it| !pair.contains(it));
            ids.insert(id);
        };
        for part in &pair {
            whole.predecessors.remove(part);
            whole.successors.remove(part);
        }
        whole
            .predecessors
            .iter()
            .for_each(|&it| rename(&mut self.all[it].successors));
        whole
            .successors
            .iter()
            .for_each(|&it| rename(&mut self.all[it].predecessors));
        self.all.push(whole)
    }

    pub(super) fn refuse(&mut self, pair: [ClusterId; 2], mut refusal: Finding) {
        let [first, second] = pair.map(|id| &self.all[id]);
        let is_named = |cluster: &Cluster| {
            let mut entries = cluster.members.iter().flat_map(|it| &it.node.entries);
            entries.any(|entry| refusal.entries.contains(entry))
        };
        if !is_named(first) || !is_named(second) {
            refusal = refusal.between([first.last_entry(), second.first_entry()]);
        }
        self.refusals.push((pair, refusal));
    }

    /// For each two clusters that are still apart, the last reason: the one about the most of them.
    pub(super) fn refusals(&self) -> Vec<Finding> {
        let mut seen = HashSet::new();
        let standing = self.refusals.iter().rev().filter(|(pair, _)| {
            let [one, other] = pair.map(|id| self.current(id));
            one != other && seen.insert([one.min(other), one.max(other)])
        });
        let mut refusals: Vec<_> = standing.map(|it| it.1.clone()).collect();
        refusals.reverse();
        refusals
    }
}
