//! Recorded commands, as a key that is quick to make and as a plan that is made only to compile.
//!
//! The key has the launches, and of their memory the sizes, the overlap and what is dead, but no
//! address or handle. So the rounds of a loop have one key, even if each allocates new buffers.

use std::ops::Range;

use fusion_plan::args::Address;
use fusion_plan::{
    Arg, BufferId, ElementType, Error, Init, Launch, Plan, ScalarId, Source, SourceId, Step,
    Temporary, Value,
};
use fusion_runtime::{Disjoint, Region};

use crate::{KeyText, moves};

/// The commands between two points at which a program can observe something.
#[derive(Default)]
pub struct Window {
    launches: Vec<Launch>,
    scalars: Vec<Value>,
    /// Indexed by the [`BufferId`]s of the launches. These may overlap.
    regions: Vec<Region>,
    is_dead: Vec<bool>,
    fresh: Vec<BufferId>,
    /// A digest for each [`SourceId`] that [`Window::source`] gave.
    sources: Vec<[u8; 32]>,
    moves: usize,
    /// These two are valid after [`Window::close`].
    disjoint: Disjoint,
    key: KeyText,
}

impl Window {
    /// A window whose arguments have their types. Its key has every number but the scalars'.
    pub fn typed() -> Self {
        Self::default()
    }

    /// A window whose by-value arguments are [`Arg::Bytes`], or [`Arg::Fields`] of such bytes and of
    /// the pointers among them. The bytes are its [data](Self::data), and no part of its key.
    pub fn raw() -> Self {
        let mut window = Self::default();
        window.key.data = Some(Vec::new());
        window
    }

    /// Forgets all commands, and keeps the room that they took.
    pub fn clear(&mut self) {
        self.launches.clear();
        self.scalars.clear();
        self.regions.clear();
        self.is_dead.clear();
        self.fresh.clear();
        self.sources.clear();
        self.moves = 0;
    }

    /// The number of the source with this digest. They are numbered in order of first use.
    pub fn source(&mut self, digest: &[u8; 32]) -> SourceId {
        let known = self.sources.iter().position(|it| it == digest);
        SourceId(known.unwrap_or_else(|| {
            self.sources.push(*digest);
            self.sources.len() - 1
        }))
    }

    /// Makes memory usable as an argument. The offset of a view of it counts bytes.
    pub fn buffer(&mut self, region: Region) -> BufferId {
        self.regions.push(region);
        self.is_dead.push(false);
        BufferId(self.regions.len() - 1)
    }

    /// Says whether nobody reads these bytes after the window, through any buffer.
    pub fn set_dead(&mut self, buffer: BufferId, is_dead: bool) {
        self.is_dead[buffer.0] = is_dead;
    }

    /// Says that these bytes were allocated inside the window, so nothing depends on what they held.
    pub fn set_fresh(&mut self, buffer: BufferId) {
        self.fresh.push(buffer);
    }

    /// An argument whose value is no part of the key.
    pub fn scalar(&mut self, value: Value) -> ScalarId {
        self.scalars.push(value);
        ScalarId(self.scalars.len() - 1)
    }

    /// Adds a launch.
    pub fn launch(&mut self, launch: Launch) {
        self.launches.push(launch);
    }

    /// Adds a fill of `bytes` with a pattern of 1, 2, 4 or 8 bytes, to whose size both must be aligned.
    pub fn fill(&mut self, to: Address, bytes: u64, pattern: &[u8]) {
        let start = self.start_of(to);
        self.launch(moves::fill(to, bytes, pattern, start));
        self.moves += 1;
    }

    /// Adds a copy between ranges that do not overlap.
    pub fn copy(&mut self, from: Address, to: Address, bytes: u64) {
        let starts = self.start_of(from) | self.start_of(to);
        self.launch(moves::copy(from, to, bytes, starts));
        self.moves += 1;
    }

    fn start_of(&self, address: Address) -> u64 {
        self.regions[address.buffer.0].bytes.start + address.offset
    }

    /// Its commands. Fills and copies are launches of kernels of kfuse's own.
    pub fn launches(&self) -> &[Launch] {
        &self.launches
    }

    /// How many of its commands are no fills or copies.
    pub fn kernel_launches(&self) -> u64 {
        (self.launches.len() - self.moves) as u64
    }

    /// Its scalars, by their ids.
    pub fn scalars(&self) -> &[Value] {
        &self.scalars
    }

    /// Works out the overlap and the key. The driver's allocations start at multiples of `alignment`.
    pub fn close(&mut self, alignment: u64) {
        self.disjoint = Disjoint::new(&self.regions, alignment);
        let key = &mut self.key;
        key.bytes.clear();
        key.data.iter_mut().for_each(Vec::clear);
        key.add((&self.sources, &self.is_dead, self.scalars.len()));
        key.add(&self.fresh);
        for (region, view) in self.regions.iter().zip(&self.disjoint.views) {
            key.add((region.size(), view.buffer, view.offset));
        }
        for &Value { number, ty } in &self.scalars {
            // Without a stated type, the types that can hold the value decide what can be built.
            let holds = |ty| number.to_bits(ty).is_some();
            match ty {
                Some(ty) => key.add((true, ty, holds(ty))),
                None => key.add((false, ElementType::ALL.map(holds))),
            }
        }
        self.launches.iter().for_each(|launch| key.launch(launch));
    }

    /// Equal for closed windows whose plans differ at most in their scalars' values and their data.
    pub fn key(&self) -> &[u8] {
        &self.key.bytes
    }

    /// The bytes of a closed raw window's arguments, in order.
    pub fn data(&self) -> &[u8] {
        self.key.data.as_deref().unwrap_or_default()
    }

    /// A closed window's memory, as the buffers of its [plan](Self::plan).
    pub fn memory(&self) -> &Disjoint {
        &self.disjoint
    }

    /// A closed window as a valid plan, with buffers `b0`, `b1` and so on, and scalars `s0` and so on.
    pub fn plan(&self, sources: Vec<Source>) -> Result<Plan, Error> {
        let mut plan = Plan::default();
        plan.sources = sources;
        plan.sources.extend((self.moves > 0).then(moves::source));
        for (index, value) in self.scalars.iter().enumerate() {
            plan.add_scalar(format!("s{index}"), *value);
        }
        for region in &self.regions {
            add_bytes(&mut plan, region);
        }
        plan.steps = self.launches.iter().cloned().map(Step::from).collect();
        // Before the buffers are joined, so that a view is checked against the memory that it names.
        plan.validate()?;

        let Disjoint { buffers, views, .. } = &self.disjoint;
        let mut uses = vec![Vec::new(); buffers.len()];
        for ((view, region), &is_dead) in views.iter().zip(&self.regions).zip(&self.is_dead) {
            uses[view.buffer.0].push((view.offset..view.offset + region.size(), is_dead));
        }
        plan.buffers.clear();
        for (region, uses) in buffers.iter().zip(uses) {
            let id = add_bytes(&mut plan, region);
            plan.buffers[id.0].temporary = temporary(uses);
        }
        for fresh in &self.fresh {
            let home = views[fresh.0].buffer;
            if views.iter().filter(|it| it.buffer == home).count() == 1 {
                plan.buffers[home.0].init = Init::Undefined;
            }
        }
        for step in &mut plan.steps {
            if let Step::Launch(launch) = step {
                redirect(&mut launch.args, views);
            }
        }
        Ok(plan)
    }
}

fn add_bytes(plan: &mut Plan, region: &Region) -> BufferId {
    let name = format!("b{}", plan.buffers.len());
    plan.add_buffer(name, ElementType::U8, [region.size()])
}

/// Points arguments at the joined buffers.
fn redirect(args: &mut [Arg], views: &[Address]) {
    for arg in args {
        match arg {
            Arg::Buffer { buffer, offset } => {
                let view = views[buffer.0];
                (*buffer, *offset) = (view.buffer, view.offset + *offset);
            }
            Arg::Fields(fields) => redirect(fields, views),
            _ => {}
        }
    }
}

/// The temporary parts of a buffer of which these ranges are used, each dead or not. Kernels touch
/// nothing else.
fn temporary(mut uses: Vec<(Range<u64>, bool)>) -> Temporary {
    uses.sort_by_key(|(range, _)| range.start);
    let mut parts: Vec<Range<u64>> = Vec::new();
    for (range, _) in uses.iter().filter(|(_, is_dead)| *is_dead) {
        match parts.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => parts.push(range.clone()),
        }
    }
    let covered = |range: &Range<u64>| {
        parts
            .iter()
            .any(|part| part.start <= range.start && range.end <= part.end)
    };
    if parts.is_empty() {
        Temporary::No
    } else if uses.iter().all(|(range, _)| covered(range)) {
        Temporary::Whole
    } else {
        Temporary::Parts(parts)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// One launch on two ranges of one space, the second perhaps dead, with a raw number.
    pub fn window(ranges: [Range<u64>; 2], is_dead: bool, number: u8) -> Window {
        let mut window = Window::raw();
        let [x, y] = ranges.map(|bytes| {
            let (space, host) = (0, None);
            window.buffer(Region { space, bytes, host })
        });
        window.set_dead(y, is_dead);
        let launch = Launch::new("k", [8]).arg(x).arg(y);
        window.launch(launch.arg(Arg::Bytes(vec![number])));
        window.close(16);
        window
    }

    #[test]
    fn a_key_has_sizes_overlap_and_deaths_but_no_addresses_or_data() {
        let base = window([0..32, 64..96], false, 1);
        let moved = window([512..544, 128..160], false, 2);
        assert_eq!((base.key(), moved.data()), (moved.key(), &[2][..]));
        for other in [
            window([0..32, 64..96], true, 1),
            window([0..32, 64..100], false, 1),
            window([0..32, 16..48], false, 1),
            window([0..32, 68..100], false, 1),
        ] {
            assert_ne!(base.key(), other.key());
        }
    }

    #[test]
    fn ranges_that_overlap_are_one_buffer_with_a_dead_part() {
        let plan = window([0..32, 16..48], true, 1).plan(Vec::new()).unwrap();
        let [buffer] = &plan.buffers[..] else {
            panic!("{plan:?}")
        };
        assert_eq!(buffer.bytes(), 48);
        assert!(
            matches!(&buffer.temporary, Temporary::Parts(parts) if parts.iter().eq([&(16..48)]))
        );
        let (buffer, offset) = (BufferId(0), 16);
        let args = &plan.launches().next().unwrap().args;
        assert_eq!(args[1], Arg::Buffer { buffer, offset });
    }
}
