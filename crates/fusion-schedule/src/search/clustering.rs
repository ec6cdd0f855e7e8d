//! Groups the nodes of one run into launches: [joins](super::join) first, then [packing](super::pack).

use std::collections::HashMap;
use std::rc::Rc;

use fusion_core::Error;

use super::arrange::{Arrangement, Arranger};
use super::clusters::{ClusterId, Clusters};
use super::join::{MarginalJoins, join};
use super::pack::pack;
use crate::EntryId;
use crate::cost::Estimate;
use crate::finding::Finding;
use crate::graph::Node;
use crate::proof::Member;

pub(super) struct Clustering<'ctx> {
    /// In an order in which they can run.
    pub launches: Vec<Proposal<'ctx>>,
    /// Why they are not fewer.
    pub refusals: Vec<Finding>,
    pub nanoseconds: f64,
    pub joined: HashMap<EntryId, Joined>,
}

/// The cluster that an entry was in before packing.
#[derive(Clone, Copy)]
pub(super) struct Joined {
    pub cluster: ClusterId,
    pub estimate: Option<Estimate>,
}

/// The members of one launch, with their arrangement if they have one yet.
pub(super) struct Proposal<'ctx> {
    pub members: Vec<Member<'ctx>>,
    pub arrangement: Option<Arrangement<'ctx>>,
}

impl<'ctx> Proposal<'ctx> {
    pub(super) fn new(members: Vec<Member<'ctx>>) -> Self {
        Self {
            members,
            arrangement: None,
        }
    }
}

pub(super) fn cluster<'ctx>(
    arranger: Arranger<'_, '_, 'ctx>,
    nodes: &[Rc<Node<'ctx>>],
) -> Result<Clustering<'ctx>, Error> {
    let (best, made_marginal) = attempt(arranger, nodes, MarginalJoins::Make)?;
    if made_marginal && best.launches.len() > 1 {
        let (other, _) = attempt(arranger, nodes, MarginalJoins::Skip)?;
        if other.nanoseconds < best.nanoseconds {
            return Ok(other);
        }
    }
    Ok(best)
}

fn attempt<'ctx>(
    arranger: Arranger<'_, '_, 'ctx>,
    nodes: &[Rc<Node<'ctx>>],
    marginal_joins: MarginalJoins,
) -> Result<(Clustering<'ctx>, bool), Error> {
    let mut clusters = Clusters::new(arranger, nodes)?;
    let made_marginal = join(arranger, &mut clusters, marginal_joins)?;
    let mut joined = HashMap::new();
    for id in clusters.ids() {
        let estimate = clusters[id].arrangement.as_ref().map(|it| it.estimate);
        let entries = clusters[id]
            .members
            .iter()
            .flat_map(|member| &member.node.entries);
        joined.extend(entries.map(|&entry| {
            (
                entry,
                Joined {
                    cluster: id,
                    estimate,
                },
            )
        }));
    }
    let order = pack(arranger, &mut clusters)?;
    let launches = order.iter().map(|&id| Proposal {
        members: clusters[id].members.clone(),
        arrangement: clusters[id].arrangement.clone(),
    });
    let clustering = Clustering {
        launches: launches.collect(),
        refusals: clusters.refusals(),
        nanoseconds: order.iter().map(|&id| clusters[id].nanoseconds()).sum(),
        joined,
    };
    Ok((clustering, made_marginal))
}
