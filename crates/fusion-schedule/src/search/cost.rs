//! A rough model of time, in bytes of memory traffic that take as long.

use std::collections::HashSet;

use fusion_core::{Mapping, Remapper};

use crate::instance::Binding;
use crate::proof::{Frame, Member};
use crate::summary::GroupUse;

/// One launch: some microseconds, in which a CPU moves less than this and a GPU more.
pub(super) const LAUNCH: u64 = 1 << 20;

/// Finding an item's ids by division, which also keeps a CPU from loading whole vectors.
const DIVISION: u64 = 12;

/// One item's part in a barrier.
pub(super) const BARRIER: u64 = 2;

/// Groups smaller than this leave lanes of a warp or vector unused.
const FULL_GROUP: u64 = 32;

/// What the members lose by running in a frame rather than each in its own range.
pub(super) fn overhead(members: &[Member], frame: &Frame) -> u64 {
    let (mut guards, mut total) = (HashSet::new(), 0u64);
    let group = frame.range.group_items().unwrap_or(FULL_GROUP);
    for (member, remapper) in members.iter().zip(&frame.remappers) {
        let (stage, items) = (member.node.instance(), remapper.source().items());
        let idle = frame.range.items() - items;
        if guards.insert((remapper.first(), items)) {
            total = total.saturating_add(idle / 4);
        }
        // Local memory limits how many groups run at once, also among groups that do not use it.
        let local: u64 = member
            .node
            .bindings
            .iter()
            .map(|binding| {
                if let Binding::Local { bytes, .. } = binding {
                    *bytes
                } else {
                    0
                }
            })
            .sum();
        total = total.saturating_add(idle.saturating_mul(local / group / 16));
        let mut per_item = if divides(remapper) { DIVISION } else { 0 };
        per_item += u64::from(
            stage.summary.group_use == GroupUse::Ids && remapper.mapping() == Mapping::Items,
        );
        if stage.range.group_items() != Some(group) {
            per_item += FULL_GROUP.saturating_sub(group) / group * 4;
        }
        total = total.saturating_add(items.saturating_mul(per_item));
    }
    total
}

/// Whether each item divides to find its ids.
fn divides(remapper: &Remapper) -> bool {
    let (source, fused) = (remapper.source().global(), remapper.fused().global());
    let slowest = source.iter().rposition(|&size| size > 1).unwrap_or(0);
    let is_line = source[slowest] == remapper.source().items();
    remapper.mapping() == Mapping::Items
        && !is_line
        && (remapper.first() > 0 || source[..slowest] != fused[..slowest])
}
