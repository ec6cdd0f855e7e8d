//! The bytes that a launch really moves to and from memory.
//!
//! Accesses that walk a buffer together, such as a stencil's, are one *stream*, and pay once. A
//! store that only this launch reads is taken to stay in registers or local memory, if it fits.

use std::collections::{HashMap, HashSet};

use fusion_core::{NdRange, Processor, Profile};

use super::pattern::{Pattern, SET_PERIOD};
use crate::EntryId;
use crate::compilation::Compilation;
use crate::graph::Readers;
use crate::uses::{Region, Use};

/// How many times its bytes a dense access moves if neighbours touch different lines. Caches keep
/// it from being the whole line for each element.
const SCATTERED: f64 = 4.0;

/// The same on a CPU for a loop that skips some lines in each round, which its prefetcher fetches
/// in vain or not at all.
const STRIDED: f64 = 4.0;
const SKIPPED_LINES: i128 = 4;

/// A store of either kind costs this much more, since it waits for its line to be read first.
const UNFORESEEN_STORE: f64 = 2.0;

/// So does a CPU's load from an address that data picks for each item, against one with a stride.
const UNFORESEEN_LOAD: f64 = 2.0;

/// The lines that one set of a CPU's first cache holds. Streams beyond those evict each other.
const WAYS: usize = 8;

/// Within so many bytes, the skipped lines are still at hand when the next items come for them.
const SHORT_WALK: f64 = 65536.0;

/// A CPU's prefetcher takes some lines to pick up each row of a tile. A row costs as if it were this
/// many bytes longer, but at most twice its own.
const ROW_START: f64 = 128.0;

/// How much faster a buffer is that fits the cache.
const CACHED: f64 = 2.0;

/// The part of the cache through which one access can follow another.
const NEAR: u64 = 8;

/// What one use costs, given those before it.
#[derive(Clone, Copy)]
pub(super) enum Charge {
    /// It becomes a register, or an array of this many bytes for each item.
    Promoted(f64),
    /// It is made, and moves this many bytes. None if a cache has them.
    Moves(f64),
}

struct Stream<'u> {
    stage: usize,
    each: &'u Use,
    pattern: Pattern,
    charge: Charge,
}

pub(super) struct Streams<'u> {
    profile: Profile,
    private_bytes: f64,
    local_bytes: f64,
    /// The items of a group, if the frame has groups.
    group: Option<f64>,
    /// The width of a group on a CPU, if groups are tiles that are narrower than the frame.
    tile_width: Option<f64>,
    /// The items that are under way at one time.
    concurrent: f64,
    readers: &'u Readers,
    entries: &'u HashSet<EntryId>,
    /// The regions that the launch reads.
    read: HashSet<Region>,
    /// The regions through which items hand values to others of their group.
    pub shared: HashSet<Region>,
    earlier: HashMap<Region, Vec<Stream<'u>>>,
    /// Whether one stage gets a value from another through memory, only because their loops are long.
    pub hands_on_in_memory: bool,
    /// The bytes that are charged only for the order in which accesses come.
    pub wasted: f64,
}

impl<'u> Streams<'u> {
    pub(super) fn new(
        cx: &Compilation,
        (readers, entries): (&'u Readers, &'u HashSet<EntryId>),
        uses: impl Iterator<Item = &'u Use>,
        frame: NdRange,
        concurrent: f64,
    ) -> Self {
        let is_tile = |&[width, height, _]: &[u64; 3]| {
            cx.profile.processor == Processor::Cpu && width < frame.global()[0] && height > 1
        };
        Self {
            profile: cx.profile,
            private_bytes: cx.limits.private_bytes as f64,
            local_bytes: cx.limits.local_bytes as f64,
            group: frame.group_items().map(|it| it as f64),
            tile_width: frame.local().filter(is_tile).map(|it| it[0] as f64),
            concurrent,
            readers,
            entries,
            read: uses
                .filter(|each| each.reads)
                .map(|each| each.region)
                .collect(),
            shared: HashSet::new(),
            earlier: HashMap::new(),
            hands_on_in_memory: false,
            wasted: 0.0,
        }
    }

    /// Adds a use of a stage that `items` items play.
    pub(super) fn add(
        &mut self,
        stage: usize,
        each: &'u Use,
        pattern: Pattern,
        items: f64,
    ) -> Charge {
        let charge = self.promoted(each, &pattern).unwrap_or_else(|| {
            let paid = self.paid(stage, each, &pattern);
            let crowding = self.crowding(each, &pattern);
            let moved = (self.bytes(each, &pattern, items) - paid).max(0.0) * crowding;
            let factor = self.by_strides(each, &pattern).max(1.0) * crowding;
            self.wasted += moved * (1.0 - 1.0 / factor);
            Charge::Moves(moved)
        });
        let earlier = self.earlier.entry(each.region).or_default();
        // Only the latest few can still be in a cache, and looking at all would be quadratic.
        earlier.drain(..earlier.len().saturating_sub(31));
        earlier.push(Stream {
            stage,
            each,
            pattern,
            charge,
        });
        charge
    }

    fn promoted(&mut self, each: &Use, pattern: &Pattern) -> Option<Charge> {
        if !each.writes {
            let earlier = self.earlier.get(&each.region)?.iter();
            let mut writes = earlier.filter(|it| it.each.writes && it.each.overlaps(each));
            return matches!(writes.next_back()?.charge, Charge::Promoted(_))
                .then_some(Charge::Promoted(0.0));
        }
        if !each.is_plain || !self.readers.are_among(each, self.entries) {
            return None;
        }
        if !self.read.contains(&each.region) {
            return Some(Charge::Promoted(0.0));
        }
        let own = pattern.repeats * pattern.length as f64;
        let fits = (own <= self.private_bytes && !self.shared.contains(&each.region))
            || self.group.is_some_and(|it| own * it <= self.local_bytes);
        self.hands_on_in_memory |= !fits;
        fits.then_some(Charge::Promoted(own))
    }

    /// The bytes that an earlier access has brought near, or is about to write.
    fn paid(&mut self, stage: usize, each: &Use, pattern: &Pattern) -> f64 {
        let cache = self.profile.cache_bytes as f64;
        let is_small = (each.bytes.end - each.bytes.start) as f64 <= cache / NEAR as f64;
        let is_kept = pattern.repeats * pattern.length as f64 * self.concurrent <= cache;
        let stays_near = |it: &Pattern| it.along.abs() as f64 * it.repeats <= cache / NEAR as f64;
        for old in self.earlier.get(&each.region).into_iter().flatten().rev() {
            if !old.each.overlaps(each) || (each.writes && !old.each.writes) {
                continue;
            }
            let distance = old.pattern.start.abs_diff(pattern.start);
            let follows = pattern.across.is_some()
                && old.pattern.across == pattern.across
                && (old.pattern.along == pattern.along
                    || stays_near(&old.pattern) && stays_near(pattern))
                && self.is_in_reach(pattern, distance);
            if is_small || (follows && (old.stage == stage || is_kept)) {
                let shared = old.each.bytes.end.min(each.bytes.end)
                    - old.each.bytes.start.max(each.bytes.start);
                return shared as f64 * self.factor(each, pattern);
            }
            self.hands_on_in_memory |= follows;
        }
        0.0
    }

    /// How many times its bytes a stream moves, if it is one too many in its set of a CPU's first cache.
    /// That is known only within a buffer, since the driver places those.
    fn crowding(&self, each: &Use, pattern: &Pattern) -> f64 {
        let earlier = self.earlier.get(&each.region).into_iter().flatten();
        let rivals = earlier.filter(|old| {
            matches!(old.charge, Charge::Moves(_))
                && (old.pattern.across, old.pattern.along) == (pattern.across, pattern.along)
                && old.pattern.start != pattern.start
                && old.pattern.start.wrapping_sub(pattern.start) % SET_PERIOD == 0
        });
        let is_crowded = self.profile.processor == Processor::Cpu
            && pattern.is_coalesced()
            && rivals
                .map(|old| old.pattern.start)
                .collect::<HashSet<_>>()
                .len()
                >= WAYS;
        // All of the set's streams suffer, and this one answers for them.
        if is_crowded { WAYS as f64 } else { 1.0 }
    }

    /// Whether an access finds the lines of one like it that is `distance` bytes away.
    fn is_in_reach(&self, pattern: &Pattern, distance: u128) -> bool {
        let line = u128::from(self.profile.line_bytes);
        let is_cpu = self.profile.processor == Processor::Cpu;
        let on_its_way = if is_cpu && pattern.shares_set() && !pattern.is_sequential() {
            // Its lanes evict each other.
            distance <= line
        } else if self.is_strided(pattern) {
            // The lines that it skips are for later items.
            (distance + line) % pattern.along.unsigned_abs() <= 2 * line
        } else {
            true
        };
        on_its_way && distance <= u128::from(self.profile.cache_bytes / NEAR)
    }

    /// Whether it is a CPU's long loop that skips lines in each round.
    fn is_strided(&self, pattern: &Pattern) -> bool {
        self.profile.processor == Processor::Cpu
            && pattern.along.abs() > SKIPPED_LINES * i128::from(self.profile.line_bytes)
            && pattern.repeats > 4.0
            && pattern.along.abs() as f64 * pattern.repeats > SHORT_WALK
    }

    /// What a use moves on its own.
    fn bytes(&self, each: &Use, pattern: &Pattern, items: f64) -> f64 {
        let (hull, line) = (
            (each.bytes.end - each.bytes.start) as f64,
            self.profile.line_bytes,
        );
        let touched = items * pattern.repeats * pattern.length as f64;
        let directions = if each.reads && each.writes { 2.0 } else { 1.0 };
        // An access that leaves gaps in its range pays for the lines that it touches.
        let is_dense = pattern.is_coalesced() || pattern.is_sequential();
        let (factor, lines) = (
            self.factor(each, pattern),
            items * pattern.repeats * line as f64,
        );
        let sparse = if is_dense {
            touched * factor
        } else {
            touched.max(lines) * factor.min(1.0)
        };
        (hull * factor).min(sparse) * directions
    }

    /// The cost of each byte in a use's range, against that of streaming it from memory.
    fn factor(&self, each: &Use, pattern: &Pattern) -> f64 {
        let in_rows = pattern.is_coalesced() && pattern.across != Some(0) && pattern.repeats <= 1.0;
        let row = self
            .tile_width
            .filter(|_| in_rows)
            .map(|it| it * pattern.length as f64);
        self.by_strides(each, pattern) * row.map_or(1.0, |row| 1.0 + (ROW_START / row).min(1.0))
    }

    fn by_strides(&self, each: &Use, pattern: &Pattern) -> f64 {
        let (line, is_cpu) = (
            i128::from(self.profile.line_bytes),
            self.profile.processor == Processor::Cpu,
        );
        let by_kind = match pattern.across {
            _ if each.writes => UNFORESEEN_STORE,
            None if is_cpu && !pattern.is_sequential() => UNFORESEEN_LOAD,
            _ => 1.0,
        };
        if self.fits_cache(each) {
            1.0 / CACHED
        } else if pattern.is_sequential()
            || pattern.across.is_some_and(|it| it != 0 && it.abs() <= line)
        {
            if self.is_strided(pattern) {
                STRIDED * by_kind
            } else {
                1.0
            }
        } else if pattern.across == Some(0) {
            1.0
        } else if is_cpu && pattern.shares_set() {
            line as f64 / pattern.length.min(line) as f64
        } else {
            SCATTERED * by_kind
        }
    }

    pub(super) fn fits_cache(&self, each: &Use) -> bool {
        each.bytes.end - each.bytes.start <= self.profile.cache_bytes
    }
}
