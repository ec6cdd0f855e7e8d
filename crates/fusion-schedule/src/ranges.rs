//! Resizes ranges, gives them groups, and holds them to a target's limits.

use fusion_core::{Limits, NdRange};

use crate::{Cause, Resource};

/// A group that is chosen here is a multiple of this along x, so that it fills its warps.
const WARP: u64 = 32;

/// The range with its slowest dimension just long enough for `items`. That moves no linear id.
pub(crate) fn resized(shape: NdRange, items: u64) -> Option<NdRange> {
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

/// The same items and groups in rows of `width`, if each group is whole rows or a part of one.
pub(crate) fn in_rows(flat: NdRange, width: u64, usual_group: u64) -> Option<NdRange> {
    let rows = flat.items() / width;
    let local = match flat.group_items() {
        _ if !flat.items().is_multiple_of(width) => return None,
        Some(group) if group.is_multiple_of(width) => Some([width, group / width]),
        Some(group) if width.is_multiple_of(group) => Some([group, 1]),
        Some(_) => return None,
        None if width > usual_group / 2 => None,
        // Left free, each short row would be a group, and cost more to start than to run.
        None => {
            let most = usual_group / width;
            let height = (most.div_ceil(2)..=most).rfind(|&it| rows.is_multiple_of(it))?;
            Some([width, height])
        }
    };
    let global = [width, rows];
    NdRange::new(&global, local.as_ref().map(|it| &it[..]), &[]).ok()
}

/// The limit that a launch would pass.
pub(crate) fn passed_limit(range: NdRange, limits: &Limits) -> Option<Cause> {
    let passes = |resource, sizes: &[u64], most: &[u64]| {
        let (&needed, &allowed) = sizes.iter().zip(most).find(|(size, most)| size > most)?;
        Some(Cause::PassesLimit {
            resource,
            needed,
            allowed,
        })
    };
    // Where the driver picks groups, the limits on them are only what every device is sure to
    // have. A larger size comes from the caller, who knows the device.
    let group = range.local().filter(|_| !limits.driver_picks_group);
    (group.and(range.group_items()))
        .and_then(|items| passes(Resource::GroupItems, &[items], &[limits.group_items]))
        .or_else(|| passes(Resource::GroupSize, &group?, &limits.group_size))
        .or_else(|| passes(Resource::Groups, &range.groups()?, &limits.group_count))
        .or_else(|| passes(Resource::Items, &range.global(), &limits.global_size))
}
