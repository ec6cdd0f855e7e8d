//! Packs launches that do not depend on each other, once producers have joined their consumers.
//!
//! The launches that become ready together form a level. Each is tried against the last few of its
//! level, side by side and on the same items, where an input that both read is loaded once.

use std::collections::HashMap;

use fusion_core::Error;

use super::arrange::{Arrangement, Arranger, Verdict, better};
use super::clusters::{ClusterId, Clusters};
use crate::finding::Finding;
use crate::proof::Member;

/// How many launches of its level a new one is tried against.
const TRIES: usize = 4;

/// Returns the clusters in an order in which they can run.
pub(super) fn pack<'ctx>(
    arranger: Arranger<'_, '_, 'ctx>,
    clusters: &mut Clusters<'ctx>,
) -> Result<Vec<ClusterId>, Error> {
    let mut order = Vec::new();
    for level in levels(clusters) {
        let start = order.len();
        for id in level {
            let mut best: Option<(usize, f64, Arrangement)> = None;
            for place in (start..order.len()).rev().take(TRIES) {
                let pair = [order[place], id];
                let entries = [clusters[pair[0]].last_entry(), clusters[id].first_entry()];
                let weighed =
                    together(arranger, &clusters[pair[0]].members, &clusters[id].members)?
                        .and_then(|it| {
                            let gain = clusters
                                .gain(pair, &it)
                                .map_err(|cause| Finding::new(cause, entries))?;
                            Ok((place, gain, it))
                        });
                match weighed {
                    Ok(new) if best.as_ref().is_none_or(|old| new.1 > old.1) => best = Some(new),
                    Ok(_) => {}
                    Err(refusal) => clusters.refuse(pair, refusal),
                }
            }
            match best {
                Some((place, _, arrangement)) => {
                    order[place] = clusters.merge([order[place], id], arrangement)
                }
                None => order.push(id),
            }
        }
    }
    Ok(order)
}

/// Each level in the order of the plan.
fn levels(clusters: &Clusters) -> Vec<Vec<ClusterId>> {
    let mut waiting: HashMap<_, _> = clusters
        .ids()
        .map(|id| (id, clusters[id].predecessors.len()))
        .collect();
    let mut ready: Vec<_> = clusters.ids().filter(|id| waiting[id] == 0).collect();
    let mut levels = Vec::new();
    while !ready.is_empty() {
        ready.sort_by_key(|&id| clusters[id].position);
        let mut next = Vec::new();
        for &follower in ready.iter().flat_map(|&id| &clusters[id].successors) {
            let count = waiting.entry(follower).or_default();
            *count -= 1;
            next.extend((*count == 0).then_some(follower));
        }
        levels.push(std::mem::replace(&mut ready, next));
    }
    levels
}

fn together<'ctx>(
    arranger: Arranger<'_, '_, 'ctx>,
    packed: &[Member<'ctx>],
    new: &[Member<'ctx>],
) -> Result<Verdict<'ctx>, Error> {
    let last = packed.last().map_or(0, |member| member.partition);
    let moved = new.iter().map(|member| Member {
        partition: last + 1,
        ..member.clone()
    });
    let side_by_side =
        arranger.arrange(&packed.iter().cloned().chain(moved).collect::<Vec<_>>())?;
    if last > 0 {
        return Ok(side_by_side);
    }
    Ok(better(
        side_by_side,
        arranger.arrange(&[packed, new].concat())?,
    ))
}
