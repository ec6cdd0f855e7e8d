//! The devices that the fuzzers fuse for.
//!
//! Their plans are small. On a real device such a plan fits one group, where a barrier orders
//! everything, and its launches take nearly all the time. So most of these are scaled down, until
//! the scheduler has the choices that it has for a large plan.

use fusion_core::{Processor, Profile};
use fusion_schedule::Options;

#[derive(Clone, Copy, Debug, Default)]
pub enum Hardware {
    #[default]
    Cpu,
    Gpu,
    /// A plan fills it, and launches are still dear.
    TinyGpu,
    /// These have cheap launches, slow memory, small groups and hardly any private memory.
    SlowCpu,
    SlowNarrowCpu,
    SlowGpu,
    SlowTinyGpu,
}

impl Hardware {
    /// Their number has no factor in common with anything else that takes turns.
    pub const ALL: [Self; 7] = [
        Self::Cpu,
        Self::SlowGpu,
        Self::TinyGpu,
        Self::SlowNarrowCpu,
        Self::Gpu,
        Self::SlowTinyGpu,
        Self::SlowCpu,
    ];

    pub fn in_turn(turn: u64) -> Self {
        Self::ALL[turn as usize % Self::ALL.len()]
    }

    pub fn configure(self, options: &mut Options) {
        let [cpu, gpu] = [Processor::Cpu, Processor::Gpu].map(Profile::of);
        let one_unit = |profile: Profile, lanes, resident_items| {
            let mut tiny = profile.with_units(1);
            (tiny.lanes, tiny.resident_items) = (lanes, resident_items);
            tiny
        };
        options.profile = match self {
            Self::Cpu | Self::SlowCpu => cpu,
            Self::Gpu | Self::SlowGpu => gpu,
            Self::TinyGpu => one_unit(gpu, 1, 2),
            Self::SlowNarrowCpu => one_unit(cpu, 2, 2),
            Self::SlowTinyGpu => one_unit(gpu, 2, 8),
        };
        if !matches!(self, Self::Cpu | Self::Gpu | Self::TinyGpu) {
            let Options {
                profile, limits, ..
            } = options;
            (profile.launch_ns, profile.cache_bytes) = (200, 256);
            (profile.bandwidth, profile.unit_bandwidth) = (1, 1);
            (limits.usual_group, limits.private_bytes) = (16, 8);
        }
    }
}
