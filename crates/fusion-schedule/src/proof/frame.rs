//! The ranges that members can be laid over.
//!
//! A launch over 48x16 and one over 768 could share the frame 48x16, or the frame 768, with or
//! without groups. Each is a candidate, and the proof and the cost model choose among them.

use fusion_core::{Limits, Mapping, NdRange, Remapper};

use super::member::Member;
use crate::ranges::resized;
use crate::summary::GroupUse;

/// A range, and where each member lies in it.
#[derive(Clone)]
pub(crate) struct Frame {
    pub range: NdRange,
    pub remappers: Vec<Remapper>,
}

impl Frame {
    /// A range that plays just itself.
    pub(crate) fn identity(range: NdRange) -> Self {
        let mapping = range.local().map_or(Mapping::Items, |_| Mapping::Groups);
        Self {
            range,
            remappers: Remapper::new(range, range, mapping, 0)
                .into_iter()
                .collect(),
        }
    }
}

/// The frames worth trying, the most natural first. Members that keep their groups agree on them.
pub(crate) fn frames(members: &[Member], limits: &Limits) -> Vec<Frame> {
    let ranges_with = |least| {
        members
            .iter()
            .map(|member| member.node.instance())
            .filter(move |instance| instance.summary.group_use >= least)
            .map(|instance| instance.range)
    };
    let neediest = members
        .iter()
        .map(|member| member.node.instance().summary.group_use)
        .max()
        .unwrap_or(GroupUse::None);
    let leaders = |least| {
        let mut ranges: Vec<_> = ranges_with(least).collect();
        ranges.sort_by_key(|range| {
            std::cmp::Reverse((
                range.global().iter().filter(|&&size| size > 1).count(),
                range.items(),
            ))
        });
        let mut shapes = Vec::new();
        for range in ranges {
            if shapes.len() < 3
                && !shapes
                    .iter()
                    .any(|known: &NdRange| resized(*known, 1) == resized(range, 1))
            {
                shapes.push(range);
            }
        }
        shapes
    };
    let line = |group: Option<u64>| {
        NdRange::new(
            &[group.unwrap_or(1)],
            group.as_ref().map(std::slice::from_ref),
            &[],
        )
        .ok()
    };

    let mut shapes = Vec::new();
    if neediest > GroupUse::None {
        shapes.extend(leaders(neediest));
        shapes.extend(
            shapes
                .first()
                .and_then(|leader: &NdRange| line(leader.group_items())),
        );
    }
    if neediest <= GroupUse::Ids {
        let all = leaders(GroupUse::None);
        // Tiles that the caller chose suit the kernel's locality.
        shapes.extend(
            all.iter().filter(|range| {
                range.group_items() >= Some(64) && range.global()[0] < range.items()
            }),
        );
        shapes.extend(
            all.iter()
                .map(|range| range.without_groups())
                .chain(line(None)),
        );
        // With groups, a barrier can order what stays within one.
        shapes.extend(
            all.iter()
                .filter(|range| range.local().is_some())
                .copied()
                .chain(line(Some(limits.usual_group))),
        );
    }
    let mut frames: Vec<Frame> = Vec::new();
    for frame in shapes
        .into_iter()
        .filter_map(|shape| lay(members, shape, limits))
    {
        if frames.iter().all(|known| known.range != frame.range) {
            frames.push(frame);
        }
    }
    frames
}

/// Lays the members over a range of this shape, each partition after the one before.
fn lay(members: &[Member], shape: NdRange, limits: &Limits) -> Option<Frame> {
    let group = shape.group_items();
    let (mut starts, mut end) = (Vec::new(), 0u64);
    for partition in members.chunk_by(|left, right| left.partition == right.partition) {
        let start = end.checked_next_multiple_of(group.unwrap_or(limits.usual_group))?;
        starts.extend(partition.iter().map(|_| start));
        end = start.checked_add(
            partition
                .iter()
                .map(|member| member.node.instance().range.items())
                .max()?,
        )?;
    }
    let range = resized(shape, end)?;
    // Only in a line do consecutive items fill whole groups, which keeps the partitions' groups apart.
    if starts.last() != Some(&0) && range.global()[0] != range.items() {
        return None;
    }
    let remappers = members.iter().zip(starts).map(|(member, start)| {
        let instance = member.node.instance();
        let by_groups = || Remapper::new(instance.range, range, Mapping::Groups, start / group?);
        match instance.summary.group_use {
            GroupUse::None => Remapper::new(instance.range, range, Mapping::Items, start),
            GroupUse::Ids => {
                by_groups().or_else(|| Remapper::new(instance.range, range, Mapping::Items, start))
            }
            GroupUse::Together => by_groups(),
            GroupUse::Shape => by_groups().filter(|_| instance.range.local() == range.local()),
        }
    });
    Some(Frame {
        range,
        remappers: remappers.collect::<Option<_>>()?,
    })
}
