//! Asks the system for huge pages for the large buffers that fused code uses on a CPU.
//!
//! There the first touch of each page of a new buffer is a page fault. A fused kernel fills several
//! buffers at once, so their pages are interleaved and take longer to free. That alone can cost all
//! that fusing saves. Huge pages need a 512th of the faults, and change no contents.

use super::run::Chain;
use crate::driver::Result;
use crate::memory::{Allocation, Base};

/// A buffer of this size covers a huge page wherever it starts.
const LEAST_BYTES: u64 = 4 << 20;

/// A launch with fewer items may touch only a few places, each of which would take a whole huge page.
const MOST_BYTES_PER_ITEM: u64 = 64;

/// Does so once for a buffer, before a launch of this many items.
pub fn ask_for_huge(allocation: &Allocation, items: u64, chain: &mut Chain) -> Result<()> {
    let Base::Buffer(buffer) = allocation.base else {
        return Ok(());
    };
    let sizes = LEAST_BYTES..=items.saturating_mul(MOST_BYTES_PER_ITEM);
    // The pages of a host array are the program's own business.
    if !sizes.contains(&allocation.size)
        || allocation.host.is_some()
        || !allocation.is_first_advice()
    {
        return Ok(());
    }
    chain.prepare(|slot| slot.advise_huge_pages(buffer, allocation.size as usize))
}
