//! A launch of PTX as a grid of blocks, within the limits of NVIDIA's GPUs.

use fusion_plan::Launch;

use crate::DeviceError;
use crate::driver::{Result, padded, stated_group};

const WARP: u32 = 32;
/// Threads in a block where the launch leaves that free.
const USUAL_BLOCK: u64 = 256;
const MOST_THREADS: [u64; 3] = [1024, 1024, 64];
const MOST_BLOCKS: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];

/// How the threads of a launch are divided.
pub struct Blocks {
    /// Blocks along each axis.
    pub grid: [u64; 3],
    /// Threads of a block along each axis.
    pub block: [u64; 3],
}

impl Blocks {
    /// For a kernel that may require a block, and allows `most` threads in one.
    pub fn of(launch: &Launch, required: Option<[u64; 3]>, most: u64) -> Result<Self> {
        if launch.offset.iter().any(|&first| first != 0) {
            return Err(DeviceError::NeedsCompiling(
                "PTX has no launch `offset`".into(),
            ));
        }
        if let Some(size) = launch.subgroup.filter(|&size| size != WARP) {
            return Err(DeviceError::BadPlan(format!(
                "a warp has {WARP} threads, not {size}"
            )));
        }
        let global = padded(&launch.global, 1);
        let block = stated_group(launch, required, most)?;
        let block = block.unwrap_or_else(|| free_block(global, most.min(USUAL_BLOCK)));
        let grid = [0, 1, 2].map(|axis| global[axis] / block[axis]);
        if (0..3).any(|axis| block[axis] > MOST_THREADS[axis] || grid[axis] > MOST_BLOCKS[axis]) {
            return Err(DeviceError::BadPlan(format!(
                "{grid:?} blocks of {block:?} pass CUDA's limit of {MOST_BLOCKS:?} blocks of {MOST_THREADS:?}"
            )));
        }
        Ok(Self { grid, block })
    }
}

/// A block of at most `threads` that divides `global`. It grows along x first, for coalescing,
/// unless another axis would have too many blocks.
fn free_block(global: [u64; 3], mut threads: u64) -> [u64; 3] {
    let mut block = [1; 3];
    let sizes = |axis: usize, most: u64| {
        (1..=most.min(MOST_THREADS[axis])).filter(move |&size| global[axis].is_multiple_of(size))
    };
    for axis in 0..3 {
        block[axis] = sizes(axis, threads)
            .find(|size| global[axis] / size <= MOST_BLOCKS[axis])
            .unwrap_or(1);
        threads /= block[axis];
    }
    for (axis, size) in block.iter_mut().enumerate() {
        let room = threads * *size;
        *size = sizes(axis, room).next_back().unwrap_or(1);
        threads = room / *size;
    }
    block
}
