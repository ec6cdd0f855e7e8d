//! Chooses the range that stages are laid over, and the range that is then launched.

use fusion_core::{Limits, Mapping, NdRange, Remapper};

use super::layout::Member;
use crate::summary::GroupUse;

/// A group that is chosen here is a multiple of this along x, so that it fills its warps.
const WARP: u64 = 32;

/// A range, and where each member lies in it.
pub(super) struct Frame {
    pub range: NdRange,
    pub remappers: Vec<Remapper>,
}

/// The frames worth trying, the most natural first. Members that keep their groups agree on them.
pub(super) fn candidates(members: &[Member], limits: &Limits) -> Vec<Frame> {
    let ranges_with = |least| {
        members
            .iter()
            .map(|member| member.node.kernel())
            .filter(move |stage| stage.summary.group_use >= least)
            .map(|stage| stage.range)
    };
    let neediest = members
        .iter()
        .map(|member| member.node.kernel().summary.group_use)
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

/// Lays the members over a range of this shape, each lane after the one before.
fn lay(members: &[Member], shape: NdRange, limits: &Limits) -> Option<Frame> {
    let group = shape.group_items();
    let (mut starts, mut end) = (Vec::new(), 0u64);
    for lane in members.chunk_by(|left, right| left.lane == right.lane) {
        let start = end.checked_next_multiple_of(group.unwrap_or(limits.usual_group))?;
        starts.extend(lane.iter().map(|_| start));
        end = start.checked_add(
            lane.iter()
                .map(|member| member.node.kernel().range.items())
                .max()?,
        )?;
    }
    let range = resized(shape, end)?;
    // Only in a line do consecutive items fill whole groups, which keeps the lanes' groups apart.
    if starts.last() != Some(&0) && range.global()[0] != range.items() {
        return None;
    }
    let remappers = members.iter().zip(starts).map(|(member, start)| {
        let stage = member.node.kernel();
        let by_groups = || Remapper::new(stage.range, range, Mapping::Groups, start / group?);
        match stage.summary.group_use {
            GroupUse::None => Remapper::new(stage.range, range, Mapping::Items, start),
            GroupUse::Ids => {
                by_groups().or_else(|| Remapper::new(stage.range, range, Mapping::Items, start))
            }
            GroupUse::Together => by_groups(),
            GroupUse::Shape => by_groups().filter(|_| stage.range.local() == range.local()),
        }
    });
    Some(Frame {
        range,
        remappers: remappers.collect::<Option<_>>()?,
    })
}

/// The range with its slowest dimension just long enough for `items`. That moves no linear id.
pub(super) fn resized(shape: NdRange, items: u64) -> Option<NdRange> {
    let (mut global, local) = (shape.global(), shape.local());
    let slowest = global.iter().rposition(|&size| size > 1).unwrap_or(0);
    global[slowest] = items
        .div_ceil(global[..slowest].iter().product())
        .checked_next_multiple_of(local.map_or(1, |local| local[slowest]))?;
    NdRange::new(
        &global[..=slowest],
        local.as_ref().map(|local| &local[..=slowest]),
        &[],
    )
    .ok()
}

/// What to launch for a frame.
pub(crate) fn launch_range(frame: NdRange, limits: &Limits) -> Option<NdRange> {
    let range = with_groups(frame, limits)?;
    let is_left_free = frame.local().is_none() && limits.driver_picks_group;
    Some(if is_left_free {
        range.without_groups()
    } else {
        range
    })
}

/// A range with its groups stated. A free one is rounded up where its sizes have no good divisor.
pub(crate) fn with_groups(frame: NdRange, limits: &Limits) -> Option<NdRange> {
    if frame.local().is_some() {
        return Some(frame);
    }
    let (mut global, mut local, mut room) = (frame.global(), [1; 3], limits.usual_group);
    for index in 0..frame.dimensions() {
        let (size, most) = (global[index], room.min(limits.group_size[index]).max(1));
        let least = if index == 0 {
            most / 4
        } else {
            most * 16 / limits.usual_group
        }
        .max(1);
        let fits_evenly =
            |part: &u64| size.is_multiple_of(*part) && (index > 0 || part.is_multiple_of(WARP));
        local[index] = if size <= most {
            size
        } else {
            (least..=most)
                .rev()
                .find(fits_evenly)
                .unwrap_or(if frame.dimensions() > 1 { least } else { most })
        };
        global[index] = size.next_multiple_of(local[index]);
        room /= local[index];
    }
    let used = ..frame.dimensions();
    NdRange::new(&global[used], Some(&local[used]), &[]).ok()
}

/// The limit that a launch would pass, as the end of a sentence about it.
pub(super) fn passed_limit(range: NdRange, limits: &Limits) -> Option<String> {
    let passes = |what: &str, sizes: [u64; 3], most: [u64; 3]| {
        let index = (0..3).find(|&index| sizes[index] > most[index])?;
        Some(format!(
            "would have {} {what} along {}, and the target allows {}",
            sizes[index],
            ["x", "y", "z"][index],
            most[index]
        ))
    };
    // Where the driver picks groups, the limits on them are only what every device is sure to
    // have. A larger size comes from the caller, who knows the device.
    let group = range.local().filter(|_| !limits.driver_picks_group);
    let items = group
        .and(range.group_items())
        .filter(|&items| items > limits.group_items);
    items
        .map(|items| {
            format!(
                "would have {items} work-items in a group, and the target allows {}",
                limits.group_items
            )
        })
        .or_else(|| passes("work-items of a group", group?, limits.group_size))
        .or_else(|| passes("groups", range.groups()?, limits.group_count))
        .or_else(|| passes("work-items", range.global(), limits.global_size))
}
