//! The attributes of a kernel that become PTX's performance and cluster directives.

use fusion_core::{NdRange, Treatment};
use fusion_llvm::{Function, Place};

const REQUIRED_GROUP: &str = "nvvm.reqntid";
const LARGEST_GROUP: &str = "nvvm.maxntid";

/// The second number of `__launch_bounds__`: the blocks that must fit a multiprocessor together.
const RESIDENT_BLOCKS: &str = "nvvm.minctasm";

pub(crate) fn treatment(key: &str) -> Option<Treatment> {
    Some(match key {
        REQUIRED_GROUP | "nvvm.kernel" => Treatment::Spent,
        LARGEST_GROUP => Treatment::Hint,
        RESIDENT_BLOCKS => Treatment::Greatest,
        "nvvm.maxnreg" | "nvvm.maxclusterrank" => Treatment::Least,
        "nvvm.cluster_dim" => Treatment::Alone,
        // The grid would count clusters, where a plan's counts blocks.
        "nvvm.blocksareclusters" => Treatment::Refused,
        _ => return None,
    })
}

fn sizes(kernel: Function, key: &str) -> Option<[u64; 3]> {
    let list = kernel.attributes(Place::Function).string(key)?;
    let mut sizes = list.split(',').map(|size| size.trim().parse().ok());
    Some([(); 3].map(|()| sizes.next().flatten().unwrap_or(1)))
}

pub(crate) fn required_group(kernel: Function) -> Option<[u64; 3]> {
    sizes(kernel, REQUIRED_GROUP)
}

/// States the block size of a fused kernel, if it is fixed.
pub(crate) fn state_group(kernel: Function, range: &NdRange) {
    let (Some([x, y, z]), Some(threads)) = (range.local(), range.group_items()) else {
        return;
    };
    let attributes = kernel.attributes(Place::Function);
    // The bound is on a thread's registers, so fewer blocks of a larger size meet it.
    if let Some((largest, [blocks, ..])) =
        sizes(kernel, LARGEST_GROUP).zip(sizes(kernel, RESIDENT_BLOCKS))
    {
        let resident = largest.into_iter().fold(blocks, u64::saturating_mul);
        let blocks = blocks.min(resident / threads).max(1);
        attributes.set_string(RESIDENT_BLOCKS, &blocks.to_string());
    }
    // PTX forbids stating both.
    attributes.remove(LARGEST_GROUP);
    attributes.set_string(REQUIRED_GROUP, &format!("{x},{y},{z}"));
}
