//! Other shapes for the members of a launch, in which their items may line up.

use fusion_core::Error;

use super::cost;
use crate::compilation::Compilation;
use crate::graph::traffic;
use crate::instance::Rolling;
use crate::proof::Member;
use crate::summary::GroupUse;

/// The items that it takes to use a fair share of a device's bandwidth.
const ENOUGH_ITEMS: u64 = 4096;

/// The most items that one takes over where it is not a lane of a group: a vector's worth. More
/// would scatter the accesses of neighbours.
const MOST_IN_A_ROW: u64 = 16;

type Members<'ctx> = Vec<Member<'ctx>>;

/// The members with their loops flattened, where they have company and that is proved.
pub(super) fn flattened<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    members: &[Member<'ctx>],
) -> Result<Members<'ctx>, Error> {
    let mut flat = members.to_vec();
    let lanes = flat.chunk_by_mut(|left, right| left.partition == right.partition);
    for member in lanes.filter(|lane| lane.len() > 1).flatten() {
        if let Some(node) = member.node.flattened(cx)? {
            member.node = node;
        }
    }
    Ok(flat)
}

/// Ways to roll the members up to the range of the one that works in groups, or else of the
/// shortest. `flat` is what [`flattened`] gave.
pub(super) fn rolled<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    members: &[Member<'ctx>],
    flat: &[Member<'ctx>],
) -> Result<Vec<Members<'ctx>>, Error> {
    let stages = flat.iter().map(|member| member.node.instance());
    let leader = stages.min_by_key(|stage| {
        (
            stage.summary.group_use < GroupUse::Together,
            stage.range.items(),
        )
    });
    let Some(leader) = leader.filter(|_| members.iter().all(|member| member.partition == 0)) else {
        return Ok(Vec::new());
    };
    let (items, group) = (leader.range.items(), leader.range.group_items());
    let in_groups = group.filter(|&lanes| lanes > 1 && leader.summary.group_use > GroupUse::None);
    let mut ways = Vec::new();
    'ways: for lanes in in_groups.into_iter().chain([1]) {
        let (mut way, mut moved) = (Vec::new(), Vec::new());
        for (plain, flat) in members.iter().zip(flat) {
            let own = flat.node.instance().range.items();
            if plain.node.instance().range == leader.range {
                way.push(plain.clone());
                continue;
            }
            // Either range may be rounded up a little.
            let block = if lanes == 1 {
                (own + items / 2) / items
            } else {
                own / (items / lanes)
            };
            if block <= lanes && (lanes == 1 || block == lanes || block == 0) {
                way.push(flat.clone());
                continue;
            }
            if lanes == 1 && block > MOST_IN_A_ROW {
                continue 'ways;
            }
            let stage = flat.node.instance().rolled(cx, Rolling { lanes, block })?;
            let Some(node) = stage.and_then(|stage| flat.node.with_instance(cx, stage, &[])) else {
                continue 'ways;
            };
            moved.extend(&plain.node.uses);
            way.push(Member { node, partition: 0 });
        }
        // Few items take longer over the same bytes.
        let bytes = traffic(moved.iter().copied());
        if !moved.is_empty() && bytes.saturating_mul(ENOUGH_ITEMS / items) <= cost::LAUNCH + bytes {
            ways.push(way);
        }
    }
    Ok(ways)
}
