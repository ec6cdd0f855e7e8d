//! The memory of a captured call.
//!
//! Captured launches run late. Memory that went back to the pool meanwhile could be given to another
//! thread, or to the driver, before they have run. So the heap stands in for CuPy's allocator: it
//! holds each *chunk* that it gets from the real one, and itself reuses those whose arrays have died.
//! It also holds the memory of the *foreign* arrays, those that were there before the call.
//!
//! An array is dead when nothing but the heap refers to its memory. That covers every way in which
//! one can escape: a result, a view, a global, a closure or a traceback.
//!
//! A chunk can be carved into pieces for smaller arrays. A piece keeps its whole chunk alive, so only
//! an allocation that died in the previous call gets one.

use std::collections::BTreeMap;
use std::ops::Range;

use fusion_runtime::{Disjoint, Region};
use pyo3::prelude::*;

use crate::objects::{Layout, address_of, cupy, memory_of, overlap, pointer_to, references};

/// What CuPy's pool rounds sizes and addresses to.
pub const UNIT: u64 = 512;

/// What fused code takes for granted of a buffer's start.
pub const ALIGNMENT: u64 = 16;

/// Below this, no launch is made early to give memory back.
const LEAST_EXCESS: u64 = 1 << 20;

/// The size of each allocation of a call, and whether it outlived the call.
pub type History = Vec<(u64, bool)>;

#[derive(Default)]
pub struct Heap {
    chunks: Vec<Chunk>,
    /// Those that the nodes since the last flush may use, in the order of their birth.
    pub allocations: Vec<Allocation>,
    /// The indices of those that are alive.
    alive: Vec<usize>,
    foreign: Vec<Foreign>,
    expected: History,
    pub history: History,
    /// The most bytes that have been alive at once.
    peak: u64,
}

struct Chunk {
    /// The allocator's `MemoryPointer`. Arrays get others.
    pointer: Py<PyAny>,
    memory: Py<PyAny>,
    bytes: Range<u64>,
    /// Whether the allocator shares `memory` with nothing else, so that references to it tell a death.
    is_private: bool,
}

pub struct Allocation {
    pub bytes: Range<u64>,
    /// How many nodes came before it. `None` if it is from before the last flush.
    pub born: Option<usize>,
    /// How many nodes there were when it was found dead.
    pub died: Option<usize>,
    /// The memory of a piece, while that is alive.
    piece: Option<Py<PyAny>>,
    chunk: usize,
    /// Its place in the history.
    number: usize,
}

struct Foreign {
    memory: Py<PyAny>,
    extents: Vec<Range<u64>>,
}

impl Heap {
    pub fn new(arrays: &[Bound<'_, PyAny>], expected: History) -> PyResult<Self> {
        let mut foreign = BTreeMap::new();
        for array in arrays {
            let Layout { data, extent, .. } = Layout::of(array)?;
            if !extent.is_empty() {
                let (memory, extents) = (memory_of(&data)?.unbind(), Vec::new());
                let entry = foreign.entry(memory.as_ptr());
                entry
                    .or_insert(Foreign { memory, extents })
                    .extents
                    .push(extent);
            }
        }
        Ok(Self {
            foreign: foreign.into_values().collect(),
            expected,
            ..Self::default()
        })
    }

    /// Finds out what has died, now that there are this many nodes.
    pub fn sweep(&mut self, py: Python<'_>, nodes: usize) {
        self.alive.retain(|&index| {
            let allocation = &mut self.allocations[index];
            let chunk = &self.chunks[allocation.chunk];
            let is_dead = match &allocation.piece {
                Some(piece) => references(py, piece) == 1,
                None => chunk.is_unused(py),
            };
            if is_dead {
                (allocation.died, allocation.piece) = (Some(nodes), None);
                self.history[allocation.number].1 = false;
            }
            !is_dead
        });
    }

    /// The extents of the foreign arrays that the program has let go of.
    pub fn abandoned(&self, py: Python<'_>) -> Vec<Range<u64>> {
        let abandoned = self
            .foreign
            .iter()
            .filter(|it| references(py, &it.memory) == 1);
        abandoned.flat_map(|it| it.extents.clone()).collect()
    }

    /// Frees those. No node that is still to run may use them.
    pub fn drop_abandoned(&mut self, py: Python<'_>) {
        self.foreign.retain(|it| references(py, &it.memory) > 1);
    }

    /// A `MemoryPointer` into memory that is held already, if some suits. Where memory is short, even
    /// an allocation that may stay gets a piece.
    pub fn reuse<'py>(
        &mut self,
        py: Python<'py>,
        size: u64,
        nodes: usize,
        is_short: bool,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let room = size.next_multiple_of(UNIT);
        let may_carve = is_short || self.expected.get(self.history.len()) == Some(&(size, false));
        let is_whole = |(chunk, gap): &(usize, Range<u64>)| {
            *gap == self.chunks[*chunk].bytes && length(gap) == room
        };
        let gaps = self.gaps().into_iter();
        let fitting = gaps.filter(|it| is_whole(it) || may_carve && length(&it.1) >= room);
        let Some(best) = fitting.min_by_key(|it| (length(&it.1), !is_whole(it))) else {
            return Ok(None);
        };
        let (pointer, start) = (self.chunks[best.0].pointer.bind(py), best.1.start);
        let (given, piece) = if is_whole(&best) {
            (pointer_to(pointer, start)?, None)
        } else {
            let (cupy, device) = (cupy(py)?, pointer.getattr("device_id")?);
            let piece = cupy
                .unowned_memory
                .call1(py, (start, room, pointer, device))?;
            (
                cupy.memory_pointer.bind(py).call1((&piece, 0))?,
                Some(piece),
            )
        };
        self.add(best.0, start..start + size, piece, nodes);
        Ok(Some(given))
    }

    /// Takes a new chunk for `size` bytes from the real allocator, and gives a pointer to it.
    pub fn adopt<'py>(
        &mut self,
        pointer: Bound<'py, PyAny>,
        size: u64,
        nodes: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, start) = (pointer.py(), address_of(&pointer)?);
        let mut chunk = Chunk {
            memory: memory_of(&pointer)?.unbind(),
            pointer: pointer.clone().unbind(),
            bytes: start..start + size.next_multiple_of(UNIT),
            is_private: start.is_multiple_of(ALIGNMENT),
        };
        chunk.is_private = chunk.is_unused(py);
        self.chunks.push(chunk);
        self.add(self.chunks.len() - 1, start..start + size, None, nodes);
        pointer_to(&pointer, start)
    }

    fn add(&mut self, chunk: usize, bytes: Range<u64>, piece: Option<Py<PyAny>>, nodes: usize) {
        self.history.push((length(&bytes), true));
        self.alive.push(self.allocations.len());
        self.allocations.push(Allocation {
            bytes,
            born: Some(nodes),
            died: None,
            piece,
            chunk,
            number: self.history.len() - 1,
        });
        self.peak = self.peak.max(self.living().map(length).sum());
    }

    /// The free ranges of the chunks.
    fn gaps(&self) -> Vec<(usize, Range<u64>)> {
        let mut taken: Vec<_> = self.alive.iter().map(|&it| &self.allocations[it]).collect();
        taken.sort_unstable_by_key(|it| (it.chunk, it.bytes.start));
        let (mut taken, mut gaps) = (taken.into_iter().peekable(), Vec::new());
        for (index, chunk) in self.chunks.iter().enumerate() {
            let mut start = chunk.bytes.start;
            while let Some(next) = taken.next_if(|it| it.chunk == index) {
                gaps.push((index, start..next.bytes.start));
                start = next.bytes.start + length(&next.bytes).next_multiple_of(UNIT);
            }
            gaps.push((index, start..chunk.bytes.end));
        }
        gaps
    }

    /// Whether one more chunk would make it hold over twice what the plain function ever needs.
    pub fn is_wasteful(&self, size: u64) -> bool {
        let held = size + self.chunks().map(length).sum::<u64>();
        let needed = self.peak.max(size + self.living().map(length).sum::<u64>());
        held > 2 * needed + LEAST_EXCESS + UNIT * self.chunks.len() as u64
    }

    /// Gives back the chunks that hold nothing, once every node has been launched.
    pub fn release_dead(&mut self, py: Python<'_>) {
        self.allocations.retain(|it| it.died.is_none());
        self.alive = (0..self.allocations.len()).collect();
        let mut old: Vec<_> = self.chunks.drain(..).map(Some).collect();
        let mut numbers = vec![0; old.len()];
        for allocation in &mut self.allocations {
            if let Some(chunk) = old[allocation.chunk].take() {
                numbers[allocation.chunk] = self.chunks.len();
                self.chunks.push(chunk);
            }
            (allocation.chunk, allocation.born) = (numbers[allocation.chunk], None);
        }
        self.drop_abandoned(py);
    }

    /// Gives everything back.
    pub fn clear(&mut self) {
        self.alive.clear();
        self.allocations.clear();
        self.chunks.clear();
        self.foreign.clear();
    }

    pub fn chunks(&self) -> impl Iterator<Item = &Range<u64>> {
        self.chunks.iter().map(|it| &it.bytes)
    }

    /// The bytes of each allocation that is alive.
    pub fn living(&self) -> impl Iterator<Item = &Range<u64>> {
        self.alive.iter().map(|&it| &self.allocations[it].bytes)
    }

    /// Whether an allocation that is alive is only a piece of its chunk.
    pub fn has_living_piece(&self) -> bool {
        self.allocations.iter().any(|it| it.piece.is_some())
    }

    /// The bytes of the foreign arrays, as aligned ranges that do not overlap.
    pub fn foreign(&self) -> Vec<Range<u64>> {
        let extents = self
            .foreign
            .iter()
            .flat_map(|it| it.extents.iter().cloned());
        let joined = disjoint(extents).buffers.into_iter();
        joined.map(|it| it.bytes).collect()
    }
}

impl Chunk {
    /// The two references are the heap's own, and that of the allocator's pointer.
    fn is_unused(&self, py: Python<'_>) -> bool {
        self.is_private && references(py, &self.memory) == 2
    }
}

/// Joins the ranges of device memory that overlap.
pub fn disjoint(extents: impl Iterator<Item = Range<u64>>) -> Disjoint {
    let region = |bytes| Region {
        space: 0,
        bytes,
        host: None,
    };
    Disjoint::new(&extents.map(region).collect::<crate::Few<_>>(), ALIGNMENT)
}

pub fn length(bytes: &Range<u64>) -> u64 {
    bytes.end - bytes.start
}

/// Whether any of the ones overlaps any of the others.
pub fn meet(ones: &[Range<u64>], others: &[Range<u64>]) -> bool {
    (ones.iter()).any(|one| others.iter().any(|other| overlap(one, other)))
}
