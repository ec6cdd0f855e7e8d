//! What OpenCL and CUDA have in common, so that sessions and executables are written once.

use std::sync::Arc;
use std::time::Duration;

use fusion_plan::{BufferId, Launch, Plan, Source};

use crate::args::{Bound, Parameter};
use crate::{Device, DeviceError, Memory};

pub(crate) type Result<T, E = DeviceError> = std::result::Result<T, E>;

/// A device with one queue of commands, which may be the caller's own: `OpenCl` or `Cuda`.
pub trait Driver: Device + Commands {
    /// The contents of `memory`, once all that is queued has finished.
    fn read(&self, memory: &Memory<Self>) -> Result<Vec<u8>>;
}

/// The half of [`Driver`] that stays inside this crate. Commands run in the order of the calls.
pub trait Commands: Clone + Send + 'static {
    /// Keeps memory alive.
    type Allocation: Clone;
    /// A built source.
    type Program: Send + Sync;
    /// A kernel, set up for one launch of the plan.
    type Kernel: Send;
    /// What must stay alive between [`Commands::bind`] and [`Commands::launch`].
    type Arguments;

    /// Compiled plans count on aligned buffers. Allocations start at multiples of this.
    const ALIGNMENT: u64;

    fn build(&self, source: &Source) -> Result<Self::Program>;
    fn symbols(program: &Self::Program) -> Vec<&str>;
    /// The memory of the buffers that are program-scope variables.
    fn variables(
        &self,
        _: &[Arc<Self::Program>],
        plan: &Plan,
    ) -> Result<Vec<(BufferId, Memory<Self>)>> {
        refuse_symbols(plan, "the driver cannot reach").map(|()| Vec::new())
    }
    fn kernel(
        &self,
        program: &Self::Program,
        symbol: &str,
        launch: &Launch,
    ) -> Result<(Self::Kernel, Vec<Parameter>)>;
    fn bind(
        &self,
        kernel: &Self::Kernel,
        args: Vec<Bound>,
        buffers: &[Memory<Self>],
    ) -> Result<Self::Arguments>;
    fn launch(&self, kernel: &Self::Kernel, arguments: &Self::Arguments) -> Result<()>;

    fn allocate(&self, bytes: u64) -> Result<Memory<Self>>;
    fn write(&self, memory: &Memory<Self>, bytes: &[u8]) -> Result<()>;
    fn fill(&self, memory: &Memory<Self>, element: &[u8]) -> Result<()>;
    fn copy(&self, from: &Memory<Self>, to: &Memory<Self>) -> Result<()>;

    /// Waits for what `enqueue` queues, and returns the time that took.
    fn time(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Duration>;
}

/// Fails if a buffer is a variable, `which` is the trouble.
pub(crate) fn refuse_symbols(plan: &Plan, which: &str) -> Result<()> {
    plan.buffers
        .iter()
        .try_for_each(|buffer| match &buffer.symbol {
            Some(symbol) => Err(DeviceError::NeedsCompiling(format!(
                "buffer `{}` is the variable `{symbol}`, which {which}",
                buffer.name
            ))),
            None => Ok(()),
        })
}

/// Room for the contents of `memory`, or an error where `Vec` would abort.
pub(crate) fn host_room<D: Commands>(memory: &Memory<D>) -> Result<Vec<u8>> {
    let (mut bytes, size) = (Vec::new(), memory.size() as usize);
    bytes
        .try_reserve_exact(size)
        .map_err(|_| DeviceError::Failed(format!("no host memory for {size} bytes")))?;
    bytes.resize(size, 0);
    Ok(bytes)
}

/// The group size of a launch whose kernel may insist on one and allows `most` work-items.
pub(crate) fn stated_group(
    launch: &Launch,
    required: Option<[u64; 3]>,
    most: u64,
) -> Result<Option<[u64; 3]>> {
    let Some(group) = launch
        .local
        .as_deref()
        .map(|local| padded(local, 1))
        .or(required)
    else {
        return Ok(None);
    };
    let divides = padded(&launch.global, 1)
        .iter()
        .zip(group)
        .all(|(global, size)| global.is_multiple_of(size));
    if let Some(required) = required.filter(|&required| required != group || !divides) {
        return Err(DeviceError::BadPlan(format!(
            "the kernel requires whole groups of {required:?}"
        )));
    }
    let items: u64 = group.iter().product();
    if items > most {
        return Err(DeviceError::BadPlan(format!(
            "a group of {items} work-items is too large: this device runs the kernel with at most {most}"
        )));
    }
    Ok(Some(group))
}

/// All three dimensions.
pub(crate) fn padded(sizes: &[u64], unused: u64) -> [u64; 3] {
    [0, 1, 2].map(|index| sizes.get(index).copied().unwrap_or(unused))
}

/// The error for a device number that is out of range.
pub(crate) fn no_such_device(api: &str, index: usize, count: usize) -> DeviceError {
    DeviceError::Unavailable(match count {
        0 => format!("there is no {api} device; install the device's driver"),
        _ => format!(
            "there is no {api} device {index}; they are numbered from 0 to {}",
            count - 1
        ),
    })
}

/// The error for a source of a kind that the driver does not load.
pub(crate) fn foreign_source(api: &str, source: &Source) -> DeviceError {
    DeviceError::NeedsCompiling(format!(
        "{api} cannot load a .{} file",
        source.kind.extension()
    ))
}
