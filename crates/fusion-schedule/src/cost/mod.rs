//! The one cost model: how long a launch takes on a device with a given [`Profile`].
//!
//! Three things can bound a launch. Each is estimated for the whole [device](device) and for its
//! busiest unit, and the greater counts:
//!
//! | Bound | From |
//! |---|---|
//! | Bandwidth | The bytes that its [streams](streams) move |
//! | Arithmetic | Its instructions, with more for scattered accesses, divisions, barriers and idle items |
//! | Latency | The loads that each item waits for in turn, and the items that registers and local memory leave room for |
//!
//! The time is that of an empty launch, plus the greatest bound, plus a part of the other two.

mod device;
mod pattern;
mod streams;

use std::collections::HashSet;
use std::rc::Rc;

use fusion_core::{Mapping, NdRange, Processor, Profile, Remapper};
use fusion_plan::Step;
use fusion_prove::Memo;

use device::{Demand, Device, cycles_to_ns};
use pattern::Patterns;
pub(crate) use pattern::SET_PERIOD;
use streams::{Charge, Streams};

use crate::EntryId;
use crate::compilation::{Compilation, InstanceId};
use crate::graph::{Node, Readers};
use crate::instance::Binding;
use crate::proof::{Frame, Fusion, Member};
use crate::uses::Region;

/// The share of the lesser bounds that the greatest one does not hide.
const UNHIDDEN: f64 = 0.25;

/// Instructions for an item to find its ids by division, to pass a barrier, and to test a guard.
const DIVISION: f64 = 12.0;
const BARRIER: f64 = 8.0;
const GUARD: f64 = 2.0;

/// The fewest cycles for one round of a loop.
const ROUND: f64 = 4.0;

#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub nanoseconds: f64,
    /// The time of its work alone, if that were shared evenly among all units.
    work_nanoseconds: f64,
    /// The time that scattered and strided accesses add to its arithmetic, its traffic and its waits, on a CPU.
    pub scattering: f64,
    /// Whether one stage gets a value from another through memory, only because their loops are long.
    pub hands_on_in_memory: bool,
    /// Whether one gets values through an array in private or local memory.
    pub keeps_array: bool,
    /// Whether its items wait for each other.
    pub synchronizes: bool,
}

impl Estimate {
    /// The time of a CPU's launch that packs two independent ones, which do not share all their items.
    ///
    /// A core runs one item after another, so the arithmetic of one part hides none of the other's
    /// traffic. Packing then saves only a launch and idle cores.
    pub(crate) fn packed(&self, profile: &Profile, parts: &[Self]) -> f64 {
        let work: f64 = parts.iter().map(|it| it.work_nanoseconds).sum();
        self.nanoseconds.max(profile.launch_ns as f64 + work)
    }
}

/// Estimates launches, and remembers what it has learnt about instances.
pub(crate) struct Model<'m, 'a, 'ctx> {
    cx: &'m Compilation<'a, 'ctx>,
    patterns: Memo<(InstanceId, Remapper), Rc<Patterns>>,
}

/// One stage, as far as its time goes.
struct CostedStage<'p, 'ctx> {
    node: &'p Node<'ctx>,
    partition: usize,
    remapper: Remapper,
    /// The regions whose accesses a barrier before it orders.
    barrier: Vec<Region>,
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
            .map(|(member, &remapper)| CostedStage {
                node: &member.node,
                partition: member.partition,
                remapper,
                barrier: Vec::new(),
            });
        self.estimate(frame.range, &stages.collect::<Vec<_>>(), readers)
    }

    pub(crate) fn fusion(&self, fusion: &Fusion<'ctx>, readers: &Readers) -> Estimate {
        let stages = fusion.stages().iter().map(|stage| CostedStage {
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

    fn estimate(
        &self,
        frame: NdRange,
        stages: &[CostedStage<'_, 'ctx>],
        readers: &Readers,
    ) -> Estimate {
        let synchronizes = (stages.iter())
            .any(|it| !it.barrier.is_empty() || it.node.instance().summary.synchronizes);
        let (profile, mut device) = (&self.cx.profile, Device::new(self.cx, frame, synchronizes));
        let entries: HashSet<EntryId> = stages
            .iter()
            .flat_map(|it| &it.node.entries)
            .copied()
            .collect();
        let uses = stages.iter().flat_map(|it| &it.node.uses);
        let concurrent = device.concurrent();
        let mut streams = Streams::new(self.cx, (readers, &entries), uses, frame, concurrent);
        streams
            .shared
            .extend(stages.iter().flat_map(|it| &it.barrier));

        let (mut partitions, mut guards) = (Vec::<Vec<Demand>>::new(), HashSet::new());
        let (mut registers, mut local, mut by_all) = (0.0f64, 0.0, 0.0);
        let mut keeps_array = false;
        for (position, stage) in stages.iter().enumerate() {
            partitions.resize(partitions.len().max(stage.partition + 1), Vec::new());
            let (earlier, items) = (
                &mut partitions[stage.partition],
                stage.remapper.source().items(),
            );
            if items < frame.items() && guards.insert((stage.remapper.first(), items)) {
                by_all += GUARD;
            }
            if stage.remapper.mapping() == Mapping::Items {
                // The items that sit out still make its accesses, masked and far past the buffers' ends.
                let idle = 1.0 - items as f64 / frame.items() as f64;
                by_all += idle * stage.node.uses.len() as f64 * device.bad_mask();
            }
            if !stage.barrier.is_empty() {
                by_all += BARRIER;
            }
            let has_waited =
                stage.barrier.is_empty() && earlier.last().is_some_and(|it| it.has_waited);
            let (demand, kept) = self.demand(position, stage, &device, &mut streams, has_waited);
            earlier.push(demand);
            keeps_array |= kept > 0.0;
            let own = stage.node.instance().summary.private_bytes as f64;
            let (private, shared) = if kept <= self.cx.limits.private_bytes as f64 {
                (own + kept, 0.0)
            } else {
                (own, kept * device.group)
            };
            registers = registers.max(private / 4.0);
            local += local_bytes(stage.node) + shared;
        }

        device.limit_occupancy(registers, local);
        let bounds @ [_, [.., waiting]] = device.bounds(&partitions, by_all);
        let [time, work_nanoseconds] = bounds.map(|bounds| {
            let greatest = bounds.into_iter().fold(0.0, f64::max);
            greatest + UNHIDDEN * (bounds.iter().sum::<f64>() - greatest)
        });
        Estimate {
            nanoseconds: profile.launch_ns as f64 + time,
            work_nanoseconds,
            scattering: device.evenly(partitions.iter().flatten().map(|it| it.scattering).sum())
                + streams.wasted / profile.bandwidth as f64
                + waiting,
            hands_on_in_memory: streams.hands_on_in_memory,
            keeps_array,
            synchronizes,
        }
    }

    /// What a stage asks of the device, and the bytes of the arrays that each of its items keeps.
    fn demand<'u>(
        &self,
        position: usize,
        stage: &CostedStage<'u, 'ctx>,
        device: &Device,
        streams: &mut Streams<'u>,
        has_waited: bool,
    ) -> (Demand, f64) {
        let (profile, instance) = (&self.cx.profile, stage.node.instance());
        let (summary, items) = (&instance.summary, stage.remapper.source().items() as f64);
        let patterns = (self.patterns).get((instance.id, stage.remapper), || {
            Rc::new(pattern::patterns(self.cx, summary, &stage.remapper))
        });
        let mut instructions = summary.work as f64 + summary.barriers as f64 * BARRIER;
        instructions *= device.handicap(self.cx, instance.range);
        instructions += summary.guarded_scalars as f64 * device.bad_mask();
        if pattern::divides_ids(&stage.remapper) {
            instructions += DIVISION;
        }
        let mut demand = Demand {
            items,
            has_waited,
            ..Demand::default()
        };
        let mut kept = 0.0;
        for each in &stage.node.uses {
            let Some(mut pattern) = each.access.map(|id| patterns[id]) else {
                demand.bytes += (each.bytes.end - each.bytes.start) as f64;
                continue;
            };
            pattern.is_obscure |=
                stage.node.has_guarded_guest || (pattern.is_clamped && device.keeps_masks);
            match streams.add(position, each, pattern, items) {
                Charge::Promoted(bytes) if pattern.repeats > 1.0 => kept += bytes,
                Charge::Promoted(_) => {}
                Charge::Moves(bytes) => {
                    demand.bytes += bytes;
                    let is_cached = bytes == 0.0 || streams.fits_cache(each);
                    let extra = pattern.repeats * device.scattering(&pattern, items, is_cached);
                    instructions += extra;
                    if pattern.is_obscure || !(is_cached || pattern.is_interleaved()) {
                        demand.scattering += items * extra;
                    }
                    if each.reads && bytes > 0.0 {
                        demand.wait_for(profile, &pattern);
                    }
                }
            }
        }
        if profile.processor == Processor::Cpu {
            // A round takes some cycles however little it does, since it waits for the one before.
            let in_rounds = summary.rounds as f64 * ROUND * profile.issue_width as f64;
            // Code that came in vectors does not hide there once it runs as scalars.
            let came_wider = |&entry: &EntryId| match self.cx.step(entry) {
                Step::Launch(launch) => {
                    launch.global.iter().map(|&it| it as f64).product::<f64>() > items
                }
                _ => true,
            };
            instructions = if device.is_scalar() && stage.node.entries.iter().any(came_wider) {
                instructions + in_rounds
            } else {
                instructions.max(in_rounds)
            };
        }
        demand.instructions = items.max(device.least) * instructions;
        (demand, kept)
    }
}

fn local_bytes(node: &Node) -> f64 {
    let sizes = node.bindings.iter().map(|binding| match binding {
        Binding::Local { bytes, .. } => *bytes as f64,
        _ => 0.0,
    });
    sizes.sum()
}
