//! What the scheduler's cost model knows of a device.
//!
//! The figures for GPUs are from an H100 (`docs/gpu.md`), and those for CPUs from Intel's OpenCL
//! runtime on two cores of a Zen 3 and of a Xeon (`docs/performance.md`). They only have to rank
//! schedules.

/// The two kinds of device, which want opposite tuning.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Processor {
    /// A group runs on one core, as a loop over its items that the driver vectorizes.
    Cpu,
    /// Thousands of items run at once, and hide each other's waits for memory.
    Gpu,
}

/// The speeds and sizes of a device. A *unit* is a core or a multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Profile {
    /// Its kind.
    pub processor: Processor,
    /// How many units it has.
    pub units: u64,
    /// The items that one instruction serves: a vector's lanes, or a warp's.
    pub lanes: u64,
    /// The time that a launch takes to do nothing.
    pub launch_ns: u64,
    /// Bytes that all units together read and write in a nanosecond.
    pub bandwidth: u64,
    /// The same for one unit while the others idle.
    pub unit_bandwidth: u64,
    /// The wait for one load from memory that nothing foresaw.
    pub latency_ns: u64,
    /// The bytes that the smallest access to memory moves.
    pub line_bytes: u64,
    /// The bytes of the last cache, in which data can be read again.
    pub cache_bytes: u64,
    /// Cycles in a microsecond.
    pub megahertz: u64,
    /// Instructions that a unit starts in a cycle.
    pub issue_width: u64,
    /// The most items that a unit holds at once.
    pub resident_items: u64,
    /// The 4-byte registers that those items share.
    pub registers: u64,
    /// The local memory that their groups share.
    pub local_bytes: u64,
}

impl Profile {
    const CPU: Self = Self {
        processor: Processor::Cpu,
        units: 4,
        lanes: 8,
        launch_ns: 8000,
        bandwidth: 24,
        unit_bandwidth: 12,
        latency_ns: 20,
        line_bytes: 64,
        cache_bytes: 4 << 20,
        megahertz: 3000,
        issue_width: 4,
        resident_items: 8,
        registers: 16 * 8,
        local_bytes: 1 << 20,
    };

    const GPU: Self = Self {
        processor: Processor::Gpu,
        units: 132,
        lanes: 32,
        launch_ns: 3800,
        bandwidth: 3026,
        unit_bandwidth: 64,
        latency_ns: 390,
        line_bytes: 32,
        cache_bytes: 32 << 20,
        megahertz: 1750,
        issue_width: 4,
        resident_items: 2048,
        registers: 65536,
        local_bytes: 228 << 10,
    };

    /// A typical device of a kind.
    pub fn of(processor: Processor) -> Self {
        match processor {
            Processor::Cpu => Self::CPU,
            Processor::Gpu => Self::GPU,
        }
    }

    /// The same with another number of units. A GPU's bandwidth and cache go with its size.
    pub fn with_units(self, units: u64) -> Self {
        let units = units.max(1);
        let scaled = |amount: u64| match self.processor {
            Processor::Cpu => amount,
            Processor::Gpu => amount.saturating_mul(units).div_ceil(self.units),
        };
        Self {
            units,
            bandwidth: scaled(self.bandwidth),
            cache_bytes: scaled(self.cache_bytes),
            ..self
        }
    }
}
