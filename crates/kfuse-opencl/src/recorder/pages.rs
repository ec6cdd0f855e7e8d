//! Asks the system for huge pages for the large buffers that fused code uses on a CPU.
//!
//! There the first touch of each page of a new buffer is a page fault. A fused kernel fills several
//! buffers at once, so their pages are interleaved and take longer to free. That alone can cost all
//! that fusing saves. Huge pages need a 512th of the faults, and change no contents.

use super::run::Chain;
use crate::driver::{self, Result};
use crate::memory::{Allocation, Base};

/// A buffer of this size covers a huge page wherever it starts.
const LEAST_BYTES: u64 = 4 << 20;

/// Does so once for each buffer. Only a mapping tells where its memory is.
pub fn ask_for_huge(allocation: &Allocation, chain: &mut Chain) -> Result<()> {
    let Base::Buffer(buffer) = allocation.base else {
        return Ok(());
    };
    // The pages of a host array are the program's own business.
    if allocation.size < LEAST_BYTES || allocation.host.is_some() || !allocation.is_first_advice() {
        return Ok(());
    }
    let (size, mut address) = (allocation.size as usize, 0);
    chain.prepare(|slot| slot.map(buffer, size, &mut address))?;
    driver::advise_huge_pages(address, size);
    chain.prepare(|slot| slot.unmap(buffer, address))
}
