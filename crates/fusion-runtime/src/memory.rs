//! Ranges of device memory, and how they overlap.

use std::ops::Range;

use fusion_plan::{BufferId, Plan};

use crate::args::Address;
use crate::driver::Commands;

/// What OpenCL guarantees of the buffers that it allocates itself.
const HOST_ALIGNMENT: u64 = 128;

/// A range of device memory. `OpenCl::memory` and `Cuda::memory` make one from your own buffer.
#[derive(Clone)]
pub struct Memory<D: Commands> {
    #[cfg_attr(
        not(feature = "opencl"),
        allow(dead_code, reason = "CUDA only keeps it alive")
    )]
    pub(crate) allocation: D::Allocation,
    /// Ranges in different spaces never overlap.
    pub(crate) space: usize,
    pub(crate) bytes: Range<u64>,
    /// The address of the allocation, if it wraps an array of the caller's. A CPU uses that in place.
    pub(crate) host: Option<u64>,
}

impl<D: Commands> Memory<D> {
    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// The bytes of `self`, counted from its start, that `other` covers too.
    pub fn overlap(&self, other: &Self) -> Option<Range<u64>> {
        let (start, end) = (
            self.bytes.start.max(other.bytes.start),
            self.bytes.end.min(other.bytes.end),
        );
        (self.space == other.space && start < end)
            .then(|| start - self.bytes.start..end - self.bytes.start)
    }
}

/// Ranges of memory restated as a plan needs them: as views of aligned buffers that never overlap.
pub struct Disjoint<D: Commands> {
    /// The buffers, in the order of first use, so that the order does not depend on addresses.
    pub buffers: Vec<Memory<D>>,
    /// Where each of the given ranges starts.
    pub views: Vec<Address>,
}

impl<D: Commands> Disjoint<D> {
    /// Joins the ranges that are identical or overlap.
    pub fn new(ranges: &[Memory<D>]) -> Self {
        let mut by_address: Vec<_> = ranges.iter().enumerate().collect();
        by_address.sort_by_key(|(_, range)| (range.space, range.bytes.start));
        let mut joined: Vec<Memory<D>> = Vec::new();
        let mut homes = vec![0; ranges.len()];
        for (index, range) in by_address {
            let start = range.bytes.start - range.bytes.start % D::ALIGNMENT;
            match joined.last_mut() {
                Some(last) if last.space == range.space && start < last.bytes.end => {
                    last.bytes.end = last.bytes.end.max(range.bytes.end);
                }
                _ => joined.push(Memory {
                    bytes: start..range.bytes.end,
                    ..range.clone()
                }),
            }
            homes[index] = joined.len() - 1;
        }

        let mut ids = vec![None; joined.len()];
        let mut buffers = Vec::new();
        let view = |(range, home): (&Memory<D>, usize)| Address {
            buffer: *ids[home].get_or_insert_with(|| {
                buffers.push(joined[home].clone());
                BufferId(buffers.len() - 1)
            }),
            offset: range.bytes.start - joined[home].bytes.start,
        };
        let views = ranges.iter().zip(homes).map(view).collect();
        Self { buffers, views }
    }

    /// Why compiled plans cannot rely on these buffers being aligned and apart, if they cannot.
    pub fn flaw(&self) -> Option<&'static str> {
        let on_host = |buffer: &Memory<D>| {
            Some(buffer.host? + buffer.bytes.start..buffer.host? + buffer.bytes.end)
        };
        let mut arrays: Vec<_> = self.buffers.iter().filter_map(on_host).collect();
        arrays.sort_by_key(|array| array.start);
        if arrays.windows(2).any(|pair| pair[1].start < pair[0].end) {
            Some("two buffers wrap host arrays that overlap; make them sub-buffers of one")
        } else if arrays
            .iter()
            .any(|array| !array.start.is_multiple_of(HOST_ALIGNMENT))
        {
            Some("a buffer wraps a host array that is not aligned to 128 bytes")
        } else {
            None
        }
    }
}

/// Why this memory cannot be the buffers of a fused plan as it is, if it cannot.
pub(crate) fn flaw_for_fused_code<D: Commands>(
    plan: &Plan,
    memory: &[Memory<D>],
) -> Option<String> {
    let mut buffers = plan.buffers.iter().zip(memory);
    if let Some((buffer, _)) = buffers.find(|(_, it)| !it.bytes.start.is_multiple_of(D::ALIGNMENT))
    {
        return Some(format!(
            "buffer `{}` of a fused plan must start at a multiple of {} bytes, as a new allocation \
             does; state the offset with a view, and fuse again",
            buffer.name,
            D::ALIGNMENT
        ));
    }
    let disjoint = Disjoint::new(memory);
    let flaw = if disjoint.buffers.len() < memory.len() {
        "two buffers of a fused plan overlap; state the overlap with views, and fuse again"
    } else {
        disjoint.flaw()?
    };
    Some(flaw.to_owned())
}
