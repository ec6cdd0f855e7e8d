//! Buffers and local memory, between pages that nothing may touch.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::io;
use std::ops::Range;

use fusion_plan::{BufferId, Plan};
use fusion_runtime::DeviceError;

/// The forbidden bytes on either side of a mapping. A multiple of every page size.
const GUARD: usize = 1 << 20;

/// What CUDA promises of a buffer, and more than any OpenCL type needs.
pub(super) const ALIGNMENT: usize = 256;

const MOST_LOCAL_BYTES: u64 = 256 << 20;

/// Zeroed bytes that end as close to a guard as their alignment allows.
pub(crate) struct Mapping {
    reserved: Range<usize>,
    span: Range<usize>,
}

impl Mapping {
    pub fn new(size: usize) -> io::Result<Self> {
        // SAFETY: a query with no pointers.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let (open, flags) = (
            size.next_multiple_of(page),
            libc::MAP_PRIVATE | libc::MAP_ANONYMOUS,
        );
        // SAFETY: a new anonymous mapping disturbs nothing.
        let base = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                open + 2 * GUARD,
                libc::PROT_NONE,
                flags,
                -1,
                0,
            )
        };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let base = base as usize;
        let start = base + GUARD + open - size.next_multiple_of(ALIGNMENT);
        let mapping = Self {
            reserved: base..base + open + 2 * GUARD,
            span: start..start + size,
        };
        // SAFETY: these pages are inside the new mapping.
        match unsafe {
            libc::mprotect(
                (base + GUARD) as _,
                open,
                libc::PROT_READ | libc::PROT_WRITE,
            )
        } {
            0 => Ok(mapping),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Its addresses.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the span is mapped, and kernels touch it only while it is borrowed for them.
        unsafe { std::slice::from_raw_parts_mut(self.span.start as *mut u8, self.span.len()) }
    }

    /// Repeats `element` throughout.
    pub fn fill(&mut self, element: &[u8]) {
        let pattern = element.repeat(self.span.len().min(4096).div_ceil(element.len()));
        for chunk in self.bytes().chunks_mut(pattern.len()) {
            chunk.copy_from_slice(&pattern[..chunk.len()]);
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the range that `new` mapped, and nothing borrows it.
        unsafe { libc::munmap(self.reserved.start as _, self.reserved.len()) };
    }
}

/// The global memory of a plan.
pub(crate) struct Memory {
    pub buffers: Vec<Mapping>,
    names: Vec<String>,
    /// Buffers and program-scope variables, by address.
    spans: Vec<(Range<usize>, Option<BufferId>)>,
}

/// The span that each pointer last led to, by a hash of the pointer. A search at every access
/// would take most of a checked run's time.
pub(super) struct Recent([Cell<u32>; 256]);

impl Default for Recent {
    fn default() -> Self {
        Self([const { Cell::new(0) }; _])
    }
}

impl Recent {
    fn slot(&self, pointer: usize) -> &Cell<u32> {
        let hash = (pointer as u64 >> 12).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        &self.0[(hash >> 56) as usize]
    }
}

impl Memory {
    /// One for each of the plan's buffers.
    pub fn allocate(plan: &Plan) -> Result<Vec<Mapping>, DeviceError> {
        let buffers = plan.buffers.iter().map(|buffer| {
            Mapping::new(buffer.bytes() as usize).map_err(|cause| {
                DeviceError::Failed(format!(
                    "cannot allocate {} bytes for buffer `{}`: {cause}",
                    buffer.bytes(),
                    buffer.name
                ))
            })
        });
        buffers.collect()
    }

    pub fn new(
        plan: &Plan,
        buffers: Vec<Mapping>,
        variables: impl Iterator<Item = Range<usize>>,
    ) -> Self {
        let owned = buffers
            .iter()
            .enumerate()
            .map(|(index, buffer)| (buffer.span(), Some(BufferId(index))));
        let mut spans: Vec<_> = owned.chain(variables.map(|span| (span, None))).collect();
        spans.sort_by_key(|(span, _)| (span.start, span.end));
        Self {
            buffers,
            names: plan
                .buffers
                .iter()
                .map(|buffer| buffer.name.clone())
                .collect(),
            spans,
        }
    }

    /// The start of the buffer or variable that holds all of `access`, and which buffer it is.
    /// `origin` is the pointer that the address was computed from.
    pub(super) fn find(
        &self,
        access: &Range<usize>,
        origin: usize,
        recent: &Recent,
    ) -> Option<(usize, Option<BufferId>)> {
        let holder = |index: usize| {
            let (span, buffer) = self.spans.get(index)?;
            (span.start <= access.start && access.end <= span.end).then_some((span.start, *buffer))
        };
        let guess = recent.slot(origin);
        holder(guess.get() as usize).or_else(|| {
            let after = self
                .spans
                .partition_point(|(it, _)| it.start <= access.start);
            let found = holder(after.checked_sub(1)?)?;
            guess.set(after as u32 - 1);
            Some(found)
        })
    }

    /// Words for a bad `address`, if `origin` is in or near a buffer.
    pub(super) fn describe(&self, address: usize, origin: usize) -> Option<String> {
        let (buffer, name) = self
            .buffers
            .iter()
            .zip(&self.names)
            .find(|(buffer, _)| buffer.reserved.contains(&origin))?;
        let offset = address.wrapping_sub(buffer.span.start) as isize;
        Some(format!(
            "byte {offset} of buffer `{name}`, which has {} bytes",
            buffer.span.len()
        ))
    }
}

/// Where the arrays of a group's local memory are. Gaps between them catch overruns.
#[derive(Clone, Default)]
pub(crate) struct LocalLayout {
    arrays: Vec<Range<u64>>,
}

impl LocalLayout {
    /// Where the next array will start.
    pub fn next(&self) -> u64 {
        self.arrays
            .last()
            .map_or(0, |last| (last.end + 64).next_multiple_of(ALIGNMENT as u64))
    }

    /// Adds an array, and gives its offset.
    pub fn add(&mut self, size: u64) -> u64 {
        let start = self.next();
        if size > 0 {
            self.arrays
                .push(start..start + size.min(MOST_LOCAL_BYTES + 1));
        }
        start
    }

    pub fn check(&self) -> Result<(), String> {
        if self.size() > MOST_LOCAL_BYTES {
            return Err(format!(
                "local memory passes the host device's limit of {} MiB",
                MOST_LOCAL_BYTES >> 20
            ));
        }
        Ok(())
    }

    pub(super) fn size(&self) -> u64 {
        self.arrays.last().map_or(0, |last| last.end)
    }

    /// The last array that starts at or before `offset`.
    pub(super) fn array_before(&self, offset: u64) -> Option<&Range<u64>> {
        self.arrays.get(
            self.arrays
                .partition_point(|array| array.start <= offset)
                .checked_sub(1)?,
        )
    }
}
