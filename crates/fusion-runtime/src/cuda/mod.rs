//! CUDA, through the driver API, which is opened at run time.
#![allow(unsafe_code)]

mod commands;
mod kernel;
mod ptx;

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DevicePtr, DriverError, sys};
use fusion_plan::{Plan, SourceKind};

use crate::driver::{Result, no_such_device};
use crate::{Device, DeviceError, Memory, Session, session};

/// An NVIDIA GPU with one stream. It loads PTX.
#[derive(Clone)]
pub struct Cuda {
    stream: Arc<CudaStream>,
}

impl Cuda {
    /// A description of each device.
    pub fn list() -> Result<Vec<String>> {
        (0..count()?)
            .map(|index| Ok(Self::open(index)?.description()))
            .collect()
    }

    /// The device at this position in [`Cuda::list`], with its primary context and default stream.
    pub fn open(index: usize) -> Result<Self> {
        let count = count()?;
        if index >= count {
            return Err(no_such_device("CUDA", index, count));
        }
        let context = CudaContext::new(index).map_err(failed("open the device"))?;
        Ok(Self::on(&context.default_stream()))
    }

    /// The device and context of your own stream, which gets all commands.
    pub fn on(stream: &Arc<CudaStream>) -> Self {
        Self {
            stream: stream.clone(),
        }
    }

    /// Your own slice or view. Kernels that are given it must stay inside it.
    ///
    /// # Safety
    ///
    /// Kernels may write to it. It must stay allocated until they have run, and any use of it on
    /// another stream must be ordered by the caller.
    pub unsafe fn memory<T>(&self, slice: &impl DevicePtr<T>) -> Memory<Self> {
        let (start, _use) = slice.device_ptr(&self.stream);
        borrowed(start..start + slice.num_bytes() as u64)
    }

    /// The memory from a device pointer to the end of the allocation that it points into.
    ///
    /// # Safety
    ///
    /// As for [`Cuda::memory`].
    pub unsafe fn memory_at(&self, pointer: sys::CUdeviceptr) -> Result<Memory<Self>> {
        let (mut base, mut size) = (0, 0);
        // SAFETY: the driver writes only the two results.
        self.call("find the pointer's allocation", |_| unsafe {
            sys::cuMemGetAddressRange_v2(&mut base, &mut size, pointer)
        })?;
        Ok(borrowed(pointer..base + size as u64))
    }

    /// Calls the driver with the stream's context current.
    fn call(
        &self,
        action: &str,
        function: impl FnOnce(sys::CUstream) -> sys::CUresult,
    ) -> Result<()> {
        let bound = self.stream.context().bind_to_thread();
        bound
            .and_then(|()| function(self.stream.cu_stream()).result())
            .map_err(failed(action))
    }
}

impl Device for Cuda {
    fn description(&self) -> String {
        let name = self.stream.context().name().unwrap_or_default();
        format!("{name} (CUDA, {})", self.arch().unwrap_or_default())
    }

    fn arch(&self) -> Option<String> {
        let (major, minor) = self.stream.context().compute_capability().ok()?;
        Some(format!("sm_{major}{minor}"))
    }

    fn accepts(&self, kind: SourceKind) -> bool {
        kind == SourceKind::Ptx
    }

    fn load(&self, plan: &Plan) -> Result<Box<dyn Session>> {
        session::load(self, plan)
    }
}

/// All device memory shares one address space.
fn borrowed(bytes: std::ops::Range<u64>) -> Memory<Cuda> {
    Memory {
        allocation: None,
        space: 0,
        host: None,
        bytes,
    }
}

fn count() -> Result<usize> {
    // SAFETY: this only tries to open the library. Without it, any other call of cudarc panics.
    if !unsafe { sys::is_culib_present() } {
        return Err(DeviceError::Unavailable(
            "NVIDIA's driver, libcuda.so.1, is not installed".into(),
        ));
    }
    let count = CudaContext::device_count().map_err(|error| {
        DeviceError::Unavailable(format!(
            "NVIDIA's driver finds no usable device: {:?}",
            error.0
        ))
    })?;
    Ok(count as usize)
}

fn failed(action: &str) -> impl Fn(DriverError) -> DeviceError {
    move |error| DeviceError::Failed(format!("CUDA could not {action}: {:?}", error.0))
}
