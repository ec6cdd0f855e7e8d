//! The CPU device of kfuse. It runs the LLVM IR of any GPU target, and needs nothing but LLVM.
//!
//! It is the oracle that judges the compiler, so it shares no table with the targets: a [`Dialect`]
//! for each says what the builtins mean. Loading a plan links its sources, replaces the builtins by
//! plain code and compiles that for this processor. Kernels run on fibers, so that a work-item can
//! wait at a barrier and one that crashes can be abandoned.
//!
//! Each of these modules uses only those before it: `abi`, `term`, `library`, `dialect`, `run`,
//! `compile`, `session`.

mod abi;
mod arguments;
mod compile;
mod dialect;
mod library;
mod range;
mod run;
mod session;
mod table;
mod term;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use fusion_plan::{BufferId, Plan, SourceKind};
use fusion_runtime::{Device, DeviceError, Session};

pub use abi::Packet;
pub use dialect::{Dialect, Lowering, dialects};
pub use range::NdRange;
pub use session::HostSession;
pub use term::{Call, Operand, Query, Term};

/// The CPU as a device.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Host {
    /// Whether to run for speed or to find faults.
    pub mode: Mode,
    /// How long one run of a plan may take. With a limit, loops inside kernels watch the clock,
    /// which slows them.
    pub time_limit: Option<Duration>,
    /// A count that grows by the work-items that have run.
    #[doc(hidden)]
    pub progress: Option<Arc<AtomicU64>>,
}

/// How kernels are compiled and run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Optimized and vectorized, on all cores.
    #[default]
    Fast,
    /// Quick to compile, one work-item at a time, with junk in local memory and every access checked.
    Check(Order),
    /// As [`Mode::Check`], and accesses to buffers are recorded for [`HostSession::take_trace`].
    Trace(Order),
}

/// The order of the groups, and of the work-items of a group from one barrier to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// By rising linear id.
    Forward,
    /// By falling linear id.
    Reversed,
    /// At random, and the same for the same seed.
    Shuffled(u64),
    /// Groups side by side on all cores, and forward within each. It is not for [`Mode::Trace`].
    #[doc(hidden)]
    Concurrent,
}

/// What [`Mode::Trace`] records: the accesses, and what orders those of different work-items.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// A launch starts.
    Launch,
    /// A group starts, after the one before it has ended.
    Group,
    /// The current group passes a barrier.
    Barrier,
    Access(Access),
}

/// One read or write of a buffer. An atomic update is a read and then a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Access {
    /// The launch's position in the plan, from 1, counting each entry of a loop once.
    pub launch: usize,
    /// The work-item's global id, offset included.
    pub item: [u64; 3],
    /// The buffer.
    pub buffer: BufferId,
    /// Bytes from its start.
    pub offset: u64,
    /// How many bytes.
    pub length: u64,
    /// Whether it is a write.
    pub write: bool,
}

impl Host {
    /// The device in a mode, with no time limit.
    pub fn new(mode: Mode) -> Self {
        Self {
            mode,
            ..Self::default()
        }
    }

    /// [`Device::load`], with the methods that only this device has.
    pub fn session(&self, plan: &Plan) -> Result<HostSession, DeviceError> {
        HostSession::load(self, plan)
    }
}

impl Device for Host {
    fn description(&self) -> String {
        match self.mode {
            Mode::Fast => format!("this computer's processor, {} threads", run::threads()),
            _ => "this computer's processor, one work-item at a time".to_owned(),
        }
    }

    fn accepts(&self, kind: SourceKind) -> bool {
        matches!(kind, SourceKind::LlvmText | SourceKind::Bitcode)
    }

    fn load(&self, plan: &Plan) -> Result<Box<dyn Session>, DeviceError> {
        Ok(Box::new(self.session(plan)?))
    }
}

/// A fault of the plan in one launch, which is numbered from 1.
fn bad_launch(number: usize, kernel: &str, problem: impl std::fmt::Display) -> DeviceError {
    in_launch(number, kernel, DeviceError::BadPlan(problem.to_string()))
}

fn in_launch(number: usize, kernel: &str, error: DeviceError) -> DeviceError {
    error.within(format_args!("launch {number} (`{kernel}`)"))
}
