//! How a launch's items are spread over a device, and how long their work then takes.

use fusion_core::{NdRange, Processor, Profile};

use super::pattern::Pattern;
use crate::compilation::Compilation;
use crate::ranges;

/// Cycles for a unit to start a group.
const GROUP: f64 = 60.0;

/// The loads of one loop that an item has under way together.
const IN_FLIGHT: f64 = 8.0;

/// The registers that any kernel takes, and the most that one item can have.
const LEAST_REGISTERS: f64 = 24.0;
const MOST_REGISTERS: f64 = 255.0;

/// The bytes that a GPU's first cache serves in a cycle.
const FIRST_CACHE_LINE: f64 = 128.0;

/// Cycles for each lane of a CPU's gather or scatter, and of one with a plain stride whose lanes share
/// lines or hit the cache.
const GATHER: f64 = 5.0;
const NEAR_GATHER: f64 = 2.75;

/// Cycles for each lane of a masked operation that a CPU does badly: one that its driver runs lane by
/// lane, or an access to a page that is not mapped.
const BAD_MASK: f64 = 8.0;

/// What one stage asks of the device.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    pub items: f64,
    pub bytes: f64,
    /// Summed over its items.
    pub instructions: f64,
    /// Those of them that are for accesses that are scattered far, or in a way that the driver cannot see.
    pub scattering: f64,
    /// The loads that one item waits for in turn.
    pub waits: f64,
    /// Whether a wait has been counted since the last barrier. Straight code waits only once.
    pub has_waited: bool,
}

impl Demand {
    pub(super) fn wait_for(&mut self, profile: &Profile, pattern: &Pattern) {
        if profile.processor == Processor::Cpu {
            // Its prefetcher sees to all but addresses from data. Its items run in a loop anyway, so
            // those wait as long in a loop of their own.
            self.waits += pattern.across.map_or(pattern.repeats, |_| 0.0);
        } else if pattern.repeats <= 1.0 {
            self.waits += f64::from(!std::mem::replace(&mut self.has_waited, true));
        } else if pattern.is_sequential() {
            let lines = (pattern.length as f64 / profile.line_bytes as f64).min(1.0);
            self.waits += pattern.repeats * lines / IN_FLIGHT;
        } else {
            self.waits += pattern.repeats / IN_FLIGHT;
        }
    }
}

/// A device that runs one frame.
pub(super) struct Device {
    profile: Profile,
    items: f64,
    pub group: f64,
    /// The items that one instruction really serves.
    lanes: f64,
    /// The fewest items that run together. A stage with fewer takes as long.
    pub least: f64,
    /// The occupancy: how many items a unit has room for, and so how many waits overlap.
    resident: f64,
    /// Whether a CPU runs all guards and clamps in all groups. Where items do not wait for each other, a guard ends the
    /// driver's loop over items, or the groups at the edge get code of their own.
    pub keeps_masks: bool,
}

impl Device {
    pub(super) fn new(cx: &Compilation, frame: NdRange, synchronizes: bool) -> Self {
        let (profile, items) = (cx.profile, frame.items());
        let (group, lanes) = group_and_lanes(cx, frame);
        let least = if lanes > 1.0 { profile.lanes } else { 1 };
        Self {
            profile,
            items: items as f64,
            group: group as f64,
            lanes,
            least: least.min(group) as f64,
            resident: profile.resident_items as f64,
            keeps_masks: profile.processor == Processor::Cpu && synchronizes && lanes > 1.0,
        }
    }

    /// How many times its instructions a stage over `range` counts for. A driver may have other ways
    /// with a range too narrow for its vectors, so a stage is never taken to gain from a wider frame.
    pub(super) fn handicap(&self, cx: &Compilation, range: NdRange) -> f64 {
        match self.profile.processor {
            Processor::Cpu => (self.lanes / group_and_lanes(cx, range).1).max(1.0),
            _ => 1.0,
        }
    }

    /// The instructions that a badly masked operation costs beyond its own.
    pub(super) fn bad_mask(&self) -> f64 {
        let cycles = if self.keeps_masks { BAD_MASK } else { 0.0 };
        cycles * self.lanes * self.profile.issue_width as f64
    }

    /// Whether an instruction serves just one item.
    pub(super) fn is_scalar(&self) -> bool {
        self.lanes <= 1.0
    }

    /// The most items that are under way at one time.
    pub(super) fn concurrent(&self) -> f64 {
        (self.profile.units as f64 * self.group.max(self.resident)).min(self.items)
    }

    /// Takes in what each item needs of registers, and each group of local memory.
    pub(super) fn limit_occupancy(&mut self, registers: f64, local_bytes: f64) {
        let profile = &self.profile;
        if profile.processor != Processor::Cpu {
            let each = (LEAST_REGISTERS + registers).min(MOST_REGISTERS);
            let groups = ((profile.registers as f64 / each).min(self.resident) / self.group)
                .min(profile.local_bytes as f64 / local_bytes.max(1.0));
            self.resident = groups.floor().max(1.0) * self.group;
        }
    }

    /// The instructions that an access of a stage of `items` costs beyond its own, where neighbours
    /// do not touch neighbouring bytes.
    pub(super) fn scattering(&self, pattern: &Pattern, items: f64, is_cached: bool) -> f64 {
        let cycles = if self.profile.processor != Processor::Cpu {
            let across = (pattern.across).map_or(FIRST_CACHE_LINE, |it| it.abs() as f64);
            let lines = self.lanes.min(items) * (across / FIRST_CACHE_LINE).min(1.0);
            (lines - 1.0).max(0.0)
        } else if self.is_scalar() {
            0.0
        } else {
            let each = match pattern.is_obscure {
                false if pattern.is_coalesced() => 0.0,
                _ if pattern.shares_set() => 2.0 * GATHER,
                false if is_cached || pattern.is_interleaved() => NEAR_GATHER,
                _ => GATHER,
            };
            // A vector is gathered element by element.
            each * (pattern.length as f64 / 4.0).clamp(1.0, 4.0) * self.lanes
        };
        cycles * self.profile.issue_width as f64
    }

    /// The times by bandwidth, by arithmetic and by latency, for the stages of each partition.
    /// Every item of the frame runs `by_all` instructions besides. The first three are for the groups
    /// as they fall to the units, and the others for an even share.
    pub(super) fn bounds(&self, partitions: &[Vec<Demand>], by_all: f64) -> [[f64; 3]; 2] {
        let (profile, units) = (&self.profile, self.profile.units as f64);
        let idle = Demand {
            instructions: self.items * by_all,
            ..Demand::default()
        };
        let (mut whole, mut busiest) = (self.on_one_unit(&idle).map(|it| it / units), [0.0f64; 3]);
        for stages in partitions {
            // The unit that gets the first group takes part in every stage.
            let mut first = [0.0; 3];
            for stage in stages {
                let groups = (stage.items / self.group).ceil().max(1.0);
                // The last round of groups takes its full time, though some units idle in it.
                let share = (groups / units).ceil() / groups;
                for (index, time) in self.on_one_unit(stage).into_iter().enumerate() {
                    whole[index] += time / units;
                    first[index] += time * share;
                }
            }
            let waits: f64 = stages.iter().map(|it| it.waits).sum();
            first[2] = first[2].max(waits * profile.latency_ns as f64);
            busiest = [0, 1, 2].map(|index| busiest[index].max(first[index]));
        }
        let bytes: f64 = partitions.iter().flatten().map(|it| it.bytes).sum();
        whole[0] = whole[0].max(bytes / profile.bandwidth as f64);
        let starts = cycles_to_ns(profile, GROUP * (self.items / self.group).ceil() / units);
        let uneven = [0, 1, 2].map(|index| whole[index].max(busiest[index]));
        [uneven, whole]
            .map(|[bandwidth, arithmetic, latency]| [bandwidth, arithmetic + starts, latency])
    }

    /// The time for some instructions, if all units share them.
    pub(super) fn evenly(&self, instructions: f64) -> f64 {
        let demand = Demand {
            instructions,
            ..Demand::default()
        };
        self.on_one_unit(&demand)[1] / self.profile.units as f64
    }

    fn on_one_unit(&self, demand: &Demand) -> [f64; 3] {
        let profile = &self.profile;
        let cycles = demand.instructions / self.lanes / profile.issue_width as f64;
        [
            demand.bytes / profile.unit_bandwidth as f64,
            cycles_to_ns(profile, cycles),
            demand.waits * profile.latency_ns as f64 * demand.items / self.resident,
        ]
    }
}

/// The items of a range's groups, and those that one instruction then serves.
fn group_and_lanes(cx: &Compilation, frame: NdRange) -> (u64, f64) {
    let (profile, items) = (cx.profile, frame.items());
    let stated = match profile.processor {
        Processor::Cpu if cx.limits.driver_picks_group => frame,
        _ => ranges::with_groups(frame, &cx.limits).unwrap_or(frame),
    };
    // A CPU's driver picks groups that are large, and enough for all its cores.
    let picked = items.div_ceil(profile.units).clamp(1, 4096);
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
    (group, lanes)
}

pub(super) fn cycles_to_ns(profile: &Profile, cycles: f64) -> f64 {
    cycles * 1000.0 / profile.megahertz as f64
}
