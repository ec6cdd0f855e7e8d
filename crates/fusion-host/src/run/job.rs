//! One launch, cut into tiles that threads take in turn.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::code::LaunchCode;
use super::{LocalLayout, Memory, Style};
use crate::range::{coordinates, volume};
use crate::{Event, Host, Mode, NdRange, Order};

/// What kernels leave behind, apart from memory.
#[derive(Default)]
pub(crate) struct Record {
    pub trace: Vec<Event>,
    pub printed: Vec<u8>,
}

/// The arguments of one launch.
pub(crate) struct Arguments {
    pub bytes: Vec<u8>,
    /// The bytes that are to hold a pointer to local memory, and its offset. Each thread has its own.
    pub local_pointers: Vec<(Range<usize>, u64)>,
    /// The local `variables` of the kernels, and the launch's local memory after them.
    pub local: LocalLayout,
}

/// All there is to know about one launch.
pub(crate) struct Job<'a> {
    pub number: usize,
    pub host: &'a Host,
    /// When the run of the whole plan began.
    pub start: Instant,
    pub code: LaunchCode<'a>,
    pub memory: &'a Memory,
    pub range: &'a NdRange,
    pub arguments: &'a Arguments,
    pub chosen_groups: Option<&'a [[u64; 3]]>,
}

/// A range as equal boxes, which are its groups unless the kernel cannot tell.
pub(super) struct Tiles<'a> {
    pub extent: [u64; 3],
    pub counts: [u64; 3],
    chosen: Option<&'a [[u64; 3]]>,
    /// How many a thread takes at a time.
    pub batch: u64,
    next: AtomicU64,
    stopped: AtomicBool,
}

impl Tiles<'_> {
    pub fn count(&self) -> u64 {
        self.chosen
            .map_or(volume(self.counts), |chosen| chosen.len() as u64)
    }

    pub fn place(&self, tile: u64) -> [u64; 3] {
        self.chosen.map_or_else(
            || coordinates(tile, self.counts),
            |chosen| chosen[tile as usize],
        )
    }

    /// Hands out no more.
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// Some tiles that no thread has had.
    pub fn take(&self) -> Option<Range<u64>> {
        let start = self.next.fetch_add(self.batch, Relaxed);
        (start < self.count() && !self.stopped.load(Relaxed))
            .then(|| start..self.count().min(start + self.batch))
    }
}

impl<'a> Job<'a> {
    pub(super) fn order(&self) -> Option<Order> {
        match self.host.mode {
            Mode::Fast => None,
            Mode::Check(order) | Mode::Trace(order) => Some(order),
        }
    }

    /// Whether groups run one at a time, in a stated order.
    pub(super) fn orders_groups(&self) -> bool {
        self.order().is_some_and(|it| it != Order::Concurrent)
    }

    pub(super) fn traces(&self) -> bool {
        matches!(self.host.mode, Mode::Trace(_))
    }

    pub(super) fn is_late(&self) -> bool {
        self.host
            .time_limit
            .is_some_and(|limit| self.start.elapsed() > limit)
    }

    pub(super) fn tiles(&self, threads: u64) -> Tiles<'a> {
        let NdRange { global, local, .. } = *self.range;
        // Enough batches to even out the load, and short enough to notice the time limit.
        let items = (volume(global) / (threads * 16)).clamp(1, 1 << 16);
        let extent = if self.code.style == Style::Boxes && self.chosen_groups.is_none() {
            let mut room = items.next_multiple_of(if items < 16 { 1 } else { 64 });
            global.map(|size| {
                let side = room.clamp(1, size);
                room /= size;
                side
            })
        } else {
            local
        };
        Tiles {
            extent,
            counts: [0, 1, 2].map(|d| global[d].div_ceil(extent[d])),
            chosen: self.chosen_groups,
            batch: if self.chosen_groups.is_some() {
                1
            } else {
                (items / volume(extent)).max(1)
            },
            next: AtomicU64::new(0),
            stopped: AtomicBool::new(false),
        }
    }
}
