//! A launch's range, with everything that the plan left free decided.

use fusion_plan::Launch;

const MOST_GROUP_ITEMS: u64 = 8192;
const USUAL_GROUP_ITEMS: u64 = 256;

/// The sizes of one launch, x first. Unused dimensions have size 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
#[non_exhaustive]
pub struct NdRange {
    /// Work-items in all.
    pub global: [u64; 3],
    /// Work-items in a group.
    pub local: [u64; 3],
    /// Groups.
    pub groups: [u64; 3],
    /// The first global id.
    pub offset: [u64; 3],
    /// How many dimensions the launch states.
    pub dimensions: u64,
    /// Work-items in a full sub-group.
    pub subgroup: u64,
    /// Bytes of `extern __shared__` memory.
    pub shared: u64,
}

impl NdRange {
    /// Takes the group that the kernel requires, and its sub-group size if the launch states none.
    pub(crate) fn of(
        launch: &Launch,
        required_group: Option<[u64; 3]>,
        subgroup: u32,
    ) -> Result<Self, String> {
        let pad = |list: &[u64], rest| [0, 1, 2].map(|d| list.get(d).copied().unwrap_or(rest));
        let global = pad(&launch.global, 1);
        let stated = launch.local.as_ref().map(|local| pad(local, 1));
        let local = stated
            .or(required_group)
            .unwrap_or_else(|| dividing_group(global));
        if let Some(required) = required_group.filter(|&required| required != local) {
            return Err(format!(
                "the kernel requires groups of {required:?}, not {local:?}"
            ));
        }
        if (0..3).any(|d| !global[d].is_multiple_of(local[d])) {
            return Err(format!(
                "groups of {local:?} do not divide the range {global:?}"
            ));
        }
        if volume(local) > MOST_GROUP_ITEMS {
            return Err(format!(
                "groups of {local:?} pass the host device's limit of {MOST_GROUP_ITEMS} work-items"
            ));
        }
        let subgroup = launch.subgroup.unwrap_or(subgroup).into();
        if !(1..=64).contains(&subgroup) {
            return Err(format!(
                "the host device runs sub-groups of 1 to 64 work-items, not {subgroup}"
            ));
        }
        Ok(Self {
            global,
            local,
            groups: [0, 1, 2].map(|d| global[d] / local[d]),
            offset: pad(&launch.offset, 0),
            dimensions: launch.global.len() as u64,
            subgroup,
            shared: launch.shared,
        })
    }
}

/// The largest usual group that divides the range, filling x first.
fn dividing_group(global: [u64; 3]) -> [u64; 3] {
    let mut room = USUAL_GROUP_ITEMS;
    global.map(|size| {
        let divisor = (1..=room)
            .rfind(|&divisor| size.is_multiple_of(divisor))
            .unwrap_or(1);
        room /= divisor;
        divisor
    })
}

pub(crate) fn volume(sizes: [u64; 3]) -> u64 {
    sizes[0].saturating_mul(sizes[1]).saturating_mul(sizes[2])
}

/// The place of a linear id in a box, with x fastest.
pub(crate) fn coordinates(linear: u64, [x, y, _]: [u64; 3]) -> [u64; 3] {
    [linear % x, linear / x % y, linear / x / y]
}
