//! SYCL's order of dimensions, and which ranges fuse into which.

use fusion_core::{Limits, NdRange, RangeError};

/// A range from sizes in SYCL's order, where the last dimension varies fastest. `offset` may be
/// empty, and `None` leaves the group size free.
pub fn sycl_range(
    global: &[u64],
    local: Option<&[u64]>,
    offset: &[u64],
) -> Result<NdRange, RangeError> {
    let reversed = |sizes: &[u64]| sizes.iter().rev().copied().collect::<Vec<_>>();
    let local = local.map(reversed);
    NdRange::new(&reversed(global), local.as_deref(), &reversed(offset))
}

/// A range's sizes or offsets in SYCL's order. Unused dimensions stay at the end.
pub(crate) fn in_sycl_order(range: &NdRange, mut sizes: [u64; 3]) -> [u64; 3] {
    sizes[..range.dimensions()].reverse();
    sizes
}

/// The same work-items in groups of `local`, if those are whole.
pub(crate) fn with_group(range: NdRange, local: [u64; 3]) -> Option<NdRange> {
    let used = range.dimensions();
    let (global, offset) = (range.global(), range.offset());
    let grouped = NdRange::new(&global[..used], Some(&local[..used]), &offset[..used]).ok();
    grouped.filter(|it| it.local() == Some(local))
}

/// The range as a kernel that insists on a group size runs it.
pub(crate) fn with_required_group(
    range: NdRange,
    required: Option<[u64; 3]>,
) -> Result<NdRange, String> {
    let Some(local @ [x, y, z]) = required else {
        return Ok(range);
    };
    with_group(range, local)
        .filter(|_| range.local().is_none_or(|stated| stated == local))
        .ok_or_else(|| format!("requires groups of {x}x{y}x{z}, but its range is {range}"))
}

/// The range in groups that the device can run: the stated ones, or else the smallest.
pub(crate) fn within_limits(range: NdRange, limits: &Limits) -> Option<NdRange> {
    let mut local = [1; 3];
    for (axis, global) in range.global().into_iter().enumerate() {
        let mut sizes = (1..=limits.group_size[axis])
            .filter(|&size| range.local().is_none_or(|stated| stated[axis] == size));
        local[axis] = sizes.find(|&size| {
            global.is_multiple_of(size)
                && global / size <= limits.group_count[axis]
                && global <= limits.global_size[axis]
        })?;
    }
    with_group(range, local).filter(|it| it.group_items() <= Some(limits.group_items))
}

/// The range of the fused kernel, or the rule that forbids one.
pub(crate) fn fused(ranges: &[NdRange], limits: &Limits) -> Result<NdRange, String> {
    let global_of = |range: &NdRange| in_sycl_order(range, range.global());
    let locals = ranges
        .iter()
        .filter_map(|range| Some(in_sycl_order(range, range.local()?)));
    let local = agreed(locals).ok_or("Cannot fuse kernels with different local sizes")?;
    let has_offset = |range: &&NdRange| range.offset() != [0; 3];
    let offsets = (ranges.iter().filter(has_offset)).map(|it| in_sycl_order(it, it.offset()));
    let offset = agreed(offsets).ok_or("Cannot fuse kernels with different offsets")?;

    let listed = |global| ranges.iter().filter(|it| global_of(it) == global).count();
    let largest = ranges
        .iter()
        .max_by_key(|range| (range.items(), listed(global_of(range)), global_of(range)))
        .ok_or("There are no kernels to fuse")?;
    let global = global_of(largest);
    let dimensions = ranges.iter().map(NdRange::dimensions).fold(1, usize::max);
    let changes_ids =
        |range: &NdRange| range.dimensions() != dimensions || global_of(range)[1..] != global[1..];

    if ranges.iter().filter(has_offset).any(changes_ids) {
        return Err(
            "Cannot fuse kernels with different global sizes in dimensions [2, N) and non-zero offsets"
                .to_owned(),
        );
    }
    let offset = offset.unwrap_or_default();
    let with_dimensions = |count: usize| {
        let local = local.as_ref().map(|local| &local[..count]);
        sycl_range(&global[..count], local, &offset[..count])
    };
    let range = with_dimensions(dimensions).map_err(|error| match error {
        RangeError::Uneven { .. } => {
            "Cannot fuse kernels whose fusion would yield non-uniform work-group sizes".to_owned()
        }
        other => other.to_string(),
    })?;
    if (ranges.iter()).any(|range| range.local().is_some() && changes_ids(range)) {
        return Err(
            "Cannot fuse kernels when any of the fused kernels with a specific local size has \
             different global sizes in dimensions [2, N) or different number of dimensions"
                .to_owned(),
        );
    }
    // Dimensions of size 1 at the end push the long one to y or z, where devices allow far less.
    let flattened = with_dimensions(largest.dimensions()).ok();
    ([range].into_iter().chain(flattened))
        .find(|&range| within_limits(range, limits).is_some())
        .ok_or_else(|| format!("The target cannot launch {range}"))
}

/// The one value among `values`, if there is any. `None` if there are different ones.
pub(crate) fn agreed<T: PartialEq>(values: impl IntoIterator<Item = T>) -> Option<Option<T>> {
    let mut values = values.into_iter();
    let first = values.next();
    values.all(|value| Some(value) == first).then_some(first)
}
