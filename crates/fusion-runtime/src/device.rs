//! What every device offers.

use std::time::Duration;

use fusion_plan::{BufferId, Number, Plan, ScalarId, SourceKind};

/// Something that runs kernels.
pub trait Device {
    /// A description for people, such as the name of the card.
    fn description(&self) -> String;

    /// Whether [`Device::load`] takes sources of this kind as they are.
    fn accepts(&self, kind: SourceKind) -> bool;

    /// Builds the plan's kernels and allocates its buffers. Their contents are unspecified until
    /// written.
    fn load(&self, plan: &Plan) -> Result<Box<dyn Session>, DeviceError>;
}

/// A plan on a device, ready to run.
pub trait Session {
    /// Replaces a buffer's contents. `bytes` is as long as the buffer.
    fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<(), DeviceError>;

    /// A buffer's contents.
    fn read(&mut self, buffer: BufferId) -> Result<Vec<u8>, DeviceError>;

    /// Gives a run-time scalar a new value.
    fn set_scalar(&mut self, scalar: ScalarId, value: Number) -> Result<(), DeviceError>;

    /// Takes every step of the plan, waits for the last, and returns the time they took.
    fn run(&mut self) -> Result<Duration, DeviceError>;
}

/// Why a device could not load or run a plan.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DeviceError {
    /// The driver or the device is not there.
    #[error("{0}")]
    Unavailable(String),
    /// The plan does not suit its kernels or this device. The caller's fault.
    #[error("{0}")]
    BadPlan(String),
    /// A kernel crashed, diverged at a barrier or ran out of time.
    #[error("launch {launch} (`{kernel}`) {problem}")]
    Kernel {
        /// The launch's position in the plan, from 1, counting each entry of a loop once.
        launch: usize,
        /// The kernel's name.
        kernel: String,
        /// What happened.
        problem: String,
    },
    /// The driver or the compiler failed.
    #[error("{0}")]
    Failed(String),
}
