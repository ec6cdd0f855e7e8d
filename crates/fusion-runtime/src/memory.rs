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

    /// What a driver's allocations start at a multiple of.
    #[doc(hidden)]
    pub const ALIGNMENT: u64 = D::ALIGNMENT;

    /// Where it is.
    #[doc(hidden)]
    pub fn region(&self) -> Region {
        Region {
            space: self.space,
            bytes: self.bytes.clone(),
            host: self.host,
        }
    }

    /// The same allocation's bytes in a region that [`Disjoint`] has joined this one into.
    #[doc(hidden)]
    pub fn widened_to(&self, region: &Region) -> Self {
        Self {
            bytes: region.bytes.clone(),
            ..self.clone()
        }
    }
}

/// A range of memory, whichever driver's it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// Ranges in different spaces never overlap, but perhaps through `host`.
    pub space: usize,
    /// Its bytes in that space.
    pub bytes: Range<u64>,
    /// The address of the space's first byte, if the host has one for it.
    pub host: Option<u64>,
}

impl Region {
    /// The size in bytes.
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }
}

/// Ranges of memory restated as a plan needs them: as views of aligned buffers that never overlap.
#[derive(Default)]
pub struct Disjoint {
    /// The buffers, in the order of first use, so that the order does not depend on addresses.
    pub buffers: Vec<Region>,
    /// For each buffer, the first of the given ranges that lies in it.
    pub firsts: Vec<usize>,
    /// Where each of the given ranges starts.
    pub views: Vec<Address>,
}

/// Every recorded window needs several such lists, and most are short.
type Few<T> = smallvec::SmallVec<[T; 12]>;

impl Disjoint {
    /// Joins the ranges that are identical or overlap. Allocations start at multiples of `alignment`.
    pub fn new(ranges: &[Region], alignment: u64) -> Self {
        let mut by_address: Few<_> = ranges.iter().enumerate().collect();
        by_address.sort_unstable_by_key(|(_, range)| (range.space, range.bytes.start));
        let mut joined: Few<Region> = Few::with_capacity(ranges.len());
        let mut homes = Few::from_elem(0, ranges.len());
        for (index, range) in by_address {
            let start = range.bytes.start - range.bytes.start % alignment;
            match joined.last_mut() {
                Some(last) if last.space == range.space && start < last.bytes.end => {
                    last.bytes.end = last.bytes.end.max(range.bytes.end);
                }
                _ => joined.push(Region {
                    bytes: start..range.bytes.end,
                    ..range.clone()
                }),
            }
            homes[index] = joined.len() - 1;
        }

        let mut ids = Few::from_elem(None, joined.len());
        let mut buffers = Vec::with_capacity(joined.len());
        let mut firsts = Vec::with_capacity(joined.len());
        let view = |(index, home): (usize, usize)| Address {
            buffer: *ids[home].get_or_insert_with(|| {
                buffers.push(joined[home].clone());
                firsts.push(index);
                BufferId(buffers.len() - 1)
            }),
            offset: ranges[index].bytes.start - joined[home].bytes.start,
        };
        let views = homes.iter().copied().enumerate().map(view).collect();
        Self {
            buffers,
            firsts,
            views,
        }
    }

    /// Why compiled plans cannot rely on these buffers being aligned and apart, if they cannot.
    pub fn flaw(&self) -> Option<&'static str> {
        let is_aligned = |it: &Region| {
            (it.host).is_none_or(|host| (host + it.bytes.start).is_multiple_of(HOST_ALIGNMENT))
        };
        if self.overlap_on_host() {
            Some("two buffers wrap host arrays that overlap; make them sub-buffers of one")
        } else if !self.buffers.iter().all(is_aligned) {
            Some("a buffer wraps a host array that is not aligned to 128 bytes")
        } else {
            None
        }
    }

    /// Whether two buffers are the same memory of the host.
    pub fn overlap_on_host(&self) -> bool {
        let on_host = |it: &Region| Some(it.host? + it.bytes.start..it.host? + it.bytes.end);
        let mut arrays: Vec<_> = self.buffers.iter().filter_map(on_host).collect();
        arrays.sort_unstable_by_key(|array| array.start);
        arrays.windows(2).any(|pair| pair[1].start < pair[0].end)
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
    let regions: Vec<_> = memory.iter().map(Memory::region).collect();
    let disjoint = Disjoint::new(&regions, D::ALIGNMENT);
    let flaw = if disjoint.buffers.len() < memory.len() {
        "two buffers of a fused plan overlap; state the overlap with views, and fuse again"
    } else {
        disjoint.flaw()?
    };
    Some(flaw.to_owned())
}
