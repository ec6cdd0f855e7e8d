//! What every device offers.

use std::time::Duration;

use fusion_plan::args::BindError;
use fusion_plan::{BufferId, Number, Plan, ScalarId, SourceKind};

/// Something that runs kernels.
pub trait Device {
    /// A description for people, such as the name of the card.
    fn description(&self) -> String;

    /// The architecture to compile for, such as `sm_90`, if it matters.
    fn arch(&self) -> Option<String> {
        None
    }

    /// What to schedule and tune for. With `None`, code is made as if no device were known.
    #[doc(hidden)]
    fn hardware(&self) -> Option<Hardware> {
        None
    }

    /// Whether [`Device::load`] takes sources of this kind as they are.
    fn accepts(&self, kind: SourceKind) -> bool;

    /// Builds the plan's kernels and allocates its buffers. Their contents are unspecified until
    /// written.
    fn load(&self, plan: &Plan) -> Result<Box<dyn Session>, DeviceError>;
}

/// The kind and size of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Hardware {
    /// A CPU.
    Cpu {
        /// The threads that it runs at once.
        cores: u32,
    },
    /// A GPU.
    Gpu {
        /// Its parts that each hold whole groups.
        multiprocessors: u32,
    },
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

    /// Like [`Session::run`], which refuses `external` steps, but has `external` perform them.
    fn run_with(&mut self, _external: &mut External<'_>) -> Result<Duration, DeviceError> {
        self.run()
    }
}

/// Performs the `external` step of the given name. It may read and write the buffers that the
/// step lists, and sees the results of all earlier steps there.
pub type External<'a> = dyn FnMut(&str, &mut dyn Session) -> Result<(), DeviceError> + 'a;

/// Keeps what a driver has built, so that a later process need not wait for it again.
///
/// A key holds the whole code, its options, the device and the driver's version.
pub trait BinaryCache: Send + Sync {
    /// Exactly the bytes that were put under `key`, if any. Drivers do not survive damaged ones.
    fn get(&self, key: &[u8]) -> Option<Vec<u8>>;

    /// Offers a binary for keeping.
    fn put(&self, key: &[u8], binary: &[u8]);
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
    /// The plan is sound, but the driver cannot take it as written. Compiled by kfuse, fused or
    /// not, it needs none of what was refused.
    #[error("{0}")]
    NeedsCompiling(String),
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

impl DeviceError {
    /// The error of [`Session::run`] for a plan with an `external` step.
    pub fn unperformed(external: &str) -> Self {
        Self::BadPlan(format!(
            "the external step `{external}` is the caller's to perform: run the plan through the library, with `Session::run_with`"
        ))
    }

    /// Says where it happened, in front of the message.
    #[must_use]
    pub fn within(mut self, place: impl std::fmt::Display) -> Self {
        if let Self::BadPlan(message) | Self::NeedsCompiling(message) | Self::Failed(message) =
            &mut self
        {
            *message = format!("{place}: {message}");
        }
        self
    }
}

#[doc(hidden)]
impl From<BindError> for DeviceError {
    fn from(error: BindError) -> Self {
        match error {
            BindError::Mismatch(message) => Self::BadPlan(message),
            BindError::NeedsCompiling(message) => Self::NeedsCompiling(message),
        }
    }
}

impl From<fusion_plan::Error> for DeviceError {
    fn from(error: fusion_plan::Error) -> Self {
        Self::BadPlan(format!("{error:#}"))
    }
}
