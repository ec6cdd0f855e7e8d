//! The one cost model: how long a launch takes on a device with a given [`Profile`].
//!
//! Three things can bound a launch. Each is estimated for the whole device and for each partition
//! on the units that its groups can occupy, and the greater counts:
//!
//! | Bound | From |
//! |---|---|
//! | Bandwidth | The bytes that its [streams](streams) move |
//! | Arithmetic | Its instructions, with more for scattered accesses, divisions, barriers and idle items |
//! | Latency | The loads that each item waits for in turn, and the items that registers and local memory leave room for |
//!
//! The time is that of an empty launch, plus the greatest bound, plus a part of the other two.

mod pattern;
mod streams;

use std::collections::HashSet;
use std::rc::Rc;

use fusion_core::{NdRange, Processor, Profile, Remapper};
use fusion_prove::Memo;

use pattern::{Pattern, Patterns};
use streams::{Charge, Streams};

use crate::EntryId;
use crate::compilation::{Compilation, InstanceId};
use crate::graph::{Node, Readers};
use crate::instance::Binding;
use crate::proof::{Frame, Fusion, Member};
use crate::ranges;
use crate::uses::Region;

/// The share of the lesser bounds that the greatest one does not hide.
const UNHIDDEN: f64 = 0.25;

/// Instructions for an item to find its ids by division, to pass a barrier, and to test a guard.
const DIVISION: f64 = 12.0;
const BARRIER: f64 = 8.0;
const GUARD: f64 = 2.0;

/// Cycles for a unit to start a group, and for one round of a loop at the least.
const GROUP: f64 = 60.0;
const ROUND: f64 = 4.0;

/// The loads of one loop that an item has under way together.
const IN_FLIGHT: f64 = 8.0;

/// The registers that any kernel takes, and the most that one item can have.
const LEAST_REGISTERS: f64 = 24.0;
const MOST_REGISTERS: f64 = 255.0;

/// The bytes that a GPU's first cache serves in a cycle.
const FIRST_CACHE_LINE: f64 = 128.0;

#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub nanoseconds: f64,
    /// Whether merging two loops would keep a value out of memory.
    pub has_spill: bool,
}

/// Estimates launches, and remembers what it has learnt about instances.
pub(crate) struct Model<'m, 'a, 'ctx> {
    cx: &'m Compilation<'a, 'ctx>,
    patterns: Memo<(InstanceId, Remapper), Rc<Patterns>>,
}

/// One stage, as far as its time goes.
struct Placed<'p, 'ctx> {
    node: &'p Node<'ctx>,
    partition: usize,
    remapper: Remapper,
    /// The regions whose accesses a barrier before it orders.
    barrier: Vec<Region>,
}

/// What one partition asks of the device.
#[derive(Clone, Copy, Default)]
struct Load {
    items: f64,
    bytes: f64,
    /// Summed over its items.
    instructions: f64,
    /// The loads that one item waits for in turn.
    waits: f64,
    /// Whether it has counted a wait since the last barrier. Straight code waits only once.
    is_waiting: bool,
}

/// How a frame's items are spread over the device.
struct Spread {
    group: f64,
    /// The items that one instruction really serves.
    lanes: f64,
    /// The fewest items that run together. A stage with fewer takes as long.
    least: f64,
}

impl<'m, 'a, 'ctx> Model<'m, 'a, 'ctx> {
    pub(crate) fn new(cx: &'m Compilation<'a, 'ctx>) -> Self {
        Self {
            cx,
            patterns: Memo::default(),
        }
    }

    /// The time of an empty launch.
    pub(crate) fn launch(&self) -> f64 {
        self.cx.profile.launch_ns as f64
    }

    /// The time to stream some bytes.
    pub(crate) fn streaming(&self, bytes: u64) -> f64 {
        bytes as f64 / self.cx.profile.bandwidth as f64
    }

    /// The time for some instructions, summed over all items, with the whole device busy.
    pub(crate) fn computing(&self, instructions: f64) -> f64 {
        let profile = &self.cx.profile;
        cycles_to_ns(
            profile,
            instructions / (profile.lanes * profile.issue_width * profile.units) as f64,
        )
    }

    /// Before the proof, so with no barriers.
    pub(crate) fn frame(
        &self,
        members: &[Member<'ctx>],
        frame: &Frame,
        readers: &Readers,
    ) -> Estimate {
        let stages = members
            .iter()
            .zip(&frame.remappers)
            .map(|(member, &remapper)| Placed {
                node: &member.node,
                partition: member.partition,
                remapper,
                barrier: Vec::new(),
            });
        self.estimate(frame.range, &stages.collect::<Vec<_>>(), readers)
    }

    pub(crate) fn fusion(&self, fusion: &Fusion<'ctx>, readers: &Readers) -> Estimate {
        let stages = fusion.stages().iter().map(|stage| Placed {
            node: &stage.node,
            partition: stage.partition,
            remapper: stage.remapper,
            barrier: stage
                .barrier
                .iter()
                .map(|link| fusion.used(link.later).region)
                .collect(),
        });
        self.estimate(fusion.frame(), &stages.collect::<Vec<_>>(), readers)
    }

    fn estimate(&self, frame: NdRange, stages: &[Placed<'_, 'ctx>], readers: &Readers) -> Estimate {
        let (profile, spread) = (&self.cx.profile, Spread::of(self.cx, frame));
        let entries: HashSet<EntryId> = stages
            .iter()
            .flat_map(|it| &it.node.entries)
            .copied()
            .collect();
        let concurrent = (profile.units as f64 * spread.group.max(profile.resident_items as f64))
            .min(frame.items() as f64);
        let uses = stages.iter().flat_map(|it| &it.node.uses);
        let group = frame.group_items().map(|it| it as f64);
        let mut streams = Streams::new(self.cx, (readers, &entries), uses, group, concurrent);
        streams
            .shared
            .extend(stages.iter().flat_map(|it| &it.barrier));

        let (mut loads, mut guards) = (Vec::<Load>::new(), HashSet::new());
        let (mut registers, mut local, mut everyone) = (0.0f64, 0.0, 0.0);
        for (position, stage) in stages.iter().enumerate() {
            loads.resize(loads.len().max(stage.partition + 1), Load::default());
            let load = &mut loads[stage.partition];
            let (summary, items) = (
                &stage.node.instance().summary,
                stage.remapper.source().items(),
            );
            load.items = load.items.max(items as f64);
            load.is_waiting &= stage.barrier.is_empty();
            if items < frame.items() && guards.insert((stage.remapper.first(), items)) {
                everyone += GUARD;
            }
            everyone += if stage.barrier.is_empty() {
                0.0
            } else {
                BARRIER
            };
            let kept = self.add_stage(position, stage, &spread, &mut streams, load);
            let is_private = kept <= self.cx.limits.private_bytes as f64;
            registers = registers
                .max((summary.private_bytes as f64 + if is_private { kept } else { 0.0 }) / 4.0);
            local += local_bytes(stage.node) + if is_private { 0.0 } else { kept * spread.group };
        }

        let resident = resident_items(profile, &spread, registers, local);
        let idle = Load {
            instructions: frame.items() as f64 * everyone,
            ..Load::default()
        };
        let groups = (frame.items() as f64 / spread.group).ceil();
        let starting = cycles_to_ns(profile, GROUP * groups / profile.units as f64);
        let [memory, arithmetic, latency] = bounds(profile, &spread, resident, &loads, idle);
        let bounds = [memory, arithmetic + starting, latency];
        let greatest = bounds.into_iter().fold(0.0, f64::max);
        Estimate {
            nanoseconds: self.launch()
                + greatest
                + UNHIDDEN * (bounds.iter().sum::<f64>() - greatest),
            has_spill: streams.has_spill,
        }
    }

    /// Adds a stage to its partition's load. Returns the bytes of arrays that each item keeps.
    fn add_stage<'u>(
        &self,
        position: usize,
        stage: &Placed<'u, 'ctx>,
        spread: &Spread,
        streams: &mut Streams<'u>,
        load: &mut Load,
    ) -> f64 {
        let (profile, instance) = (&self.cx.profile, stage.node.instance());
        let (summary, items) = (&instance.summary, stage.remapper.source().items() as f64);
        let patterns = (self.patterns).get((instance.id, stage.remapper), || {
            Rc::new(pattern::patterns(summary, &stage.remapper))
        });
        let divides = pattern::divides(&stage.remapper);
        let mut instructions = summary.work as f64
            + summary.barriers as f64 * BARRIER
            + if divides { DIVISION } else { 0.0 };
        let mut kept = 0.0;
        for each in &stage.node.uses {
            let Some(pattern) = each.access.map(|id| patterns[id]) else {
                load.bytes += (each.bytes.end - each.bytes.start) as f64;
                continue;
            };
            match streams.add(position, each, pattern, items) {
                Charge::Promoted(bytes) if pattern.repeats > 1.0 => kept += bytes,
                Charge::Promoted(_) => {}
                Charge::Moves(bytes) => {
                    load.bytes += bytes;
                    instructions += pattern.repeats
                        * scattering(profile, spread.lanes.min(items), &pattern, divides);
                    if each.reads && bytes > 0.0 {
                        load.wait_for(profile, &pattern);
                    }
                }
            }
        }
        // A round takes some cycles however little it does, since it waits for the one before.
        let in_rounds = summary.rounds as f64 * ROUND * profile.issue_width as f64;
        let least = if profile.processor == Processor::Cpu {
            in_rounds
        } else {
            0.0
        };
        load.instructions += items.max(spread.least) * instructions.max(least);
        kept
    }
}

impl Load {
    fn wait_for(&mut self, profile: &Profile, pattern: &Pattern) {
        if profile.processor == Processor::Cpu && pattern.across.is_some() {
            // Its prefetcher and its reordering see to those.
        } else if pattern.repeats <= 1.0 {
            self.waits += f64::from(!std::mem::replace(&mut self.is_waiting, true));
        } else if pattern.is_sequential() {
            self.waits += pattern.repeats
                * (pattern.length as f64 / profile.line_bytes as f64).min(1.0)
                / IN_FLIGHT;
        } else {
            self.waits += pattern.repeats / IN_FLIGHT;
        }
    }
}

impl Spread {
    fn of(cx: &Compilation, frame: NdRange) -> Self {
        let (profile, items) = (&cx.profile, frame.items());
        let stated = match profile.processor {
            Processor::Cpu if cx.limits.driver_picks_group => frame,
            _ => ranges::with_groups(frame, &cx.limits).unwrap_or(frame),
        };
        // A CPU's driver picks groups that are large, and enough for all its cores.
        let picked = (items / profile.units).clamp(1, 4096);
        let group = stated.group_items().unwrap_or(picked);
        let lanes = match profile.processor {
            Processor::Cpu => {
                let row = stated
                    .local()
                    .map_or(frame.global()[0].min(group), |local| local[0]);
                // The rest of a row runs item by item. A vector instruction takes as long as two.
                row as f64 / (row / profile.lanes * 2 + row % profile.lanes) as f64
            }
            _ => group as f64 / group.div_ceil(profile.lanes) as f64,
        };
        Self {
            group: group as f64,
            lanes,
            least: if lanes > 1.0 {
                group.min(profile.lanes) as f64
            } else {
                1.0
            },
        }
    }
}

/// The instructions that an access costs beyond its own where neighbours touch different lines.
fn scattering(profile: &Profile, lanes: f64, pattern: &Pattern, divides: bool) -> f64 {
    match profile.processor {
        // A driver cannot see through a division that neighbours touch neighbouring bytes.
        Processor::Cpu if pattern.is_coalesced() && (!divides || pattern.across == Some(0)) => 0.0,
        Processor::Cpu => (lanes - 1.0) * profile.issue_width as f64,
        _ => {
            let across = pattern
                .across
                .map_or(FIRST_CACHE_LINE, |it| it.abs() as f64);
            let lines = lanes * (across / FIRST_CACHE_LINE).min(1.0);
            (lines - 1.0).max(0.0) * profile.issue_width as f64
        }
    }
}

fn local_bytes(node: &Node) -> f64 {
    let sizes = node.bindings.iter().map(|binding| match binding {
        Binding::Local { bytes, .. } => *bytes as f64,
        _ => 0.0,
    });
    sizes.sum()
}

/// The occupancy: how many items a unit has room for, and so how many waits overlap.
fn resident_items(profile: &Profile, spread: &Spread, registers: f64, local: f64) -> f64 {
    if profile.processor == Processor::Cpu {
        return profile.resident_items as f64;
    }
    let by_registers = profile.registers as f64 / (LEAST_REGISTERS + registers).min(MOST_REGISTERS);
    let groups = (by_registers.min(profile.resident_items as f64) / spread.group)
        .min(profile.local_bytes as f64 / local.max(1.0));
    groups.floor().max(1.0) * spread.group
}

/// The times by bandwidth, by arithmetic and by latency. `idle` is what all groups do besides.
fn bounds(
    profile: &Profile,
    spread: &Spread,
    resident: f64,
    loads: &[Load],
    idle: Load,
) -> [f64; 3] {
    let units = profile.units as f64;
    let on_one_unit = |load: &Load| {
        let cycles = load.instructions / spread.lanes / profile.issue_width as f64;
        let waiting = load.waits * profile.latency_ns as f64;
        [
            load.bytes / profile.unit_bandwidth as f64,
            cycles_to_ns(profile, cycles),
            waiting * load.items / resident,
        ]
    };
    let (mut whole, mut longest) = (on_one_unit(&idle).map(|time| time / units), [0.0f64; 3]);
    for load in loads {
        let groups = (load.items / spread.group).ceil().max(1.0);
        // The last round of groups takes its full time, though some units idle in it.
        let share = (groups / units).ceil() / groups;
        for (index, time) in on_one_unit(load).into_iter().enumerate() {
            whole[index] += time / units;
            longest[index] = longest[index].max(time * share);
        }
        longest[2] = longest[2].max(load.waits * profile.latency_ns as f64);
    }
    let bytes: f64 = loads.iter().map(|load| load.bytes).sum();
    whole[0] = whole[0].max(bytes / profile.bandwidth as f64);
    [0, 1, 2].map(|index| whole[index].max(longest[index]))
}

fn cycles_to_ns(profile: &Profile, cycles: f64) -> f64 {
    cycles * 1000.0 / profile.megahertz as f64
}
