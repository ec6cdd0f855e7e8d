//! CUDA, through the driver API, which is opened at run time.
#![allow(unsafe_code)]

mod commands;
mod kernel;

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, DevicePtr, DriverError, result, sys};
use fusion_plan::{Plan, SourceKind};

use crate::driver::{Result, no_such_device};
use crate::{Device, DeviceError, Hardware, Memory, Session, session};

/// An NVIDIA GPU with one stream. It loads PTX.
#[derive(Clone)]
pub struct Cuda {
    stream: Arc<CudaStream>,
}

impl Cuda {
    /// A description of each device.
    pub fn list() -> Result<Vec<String>> {
        // No context is opened: that takes the card's memory, and fails while another process owns it.
        let describe = |index| result::device::get(index as i32).map(describe);
        let descriptions = (0..count()?).map(describe).collect::<Result<_, _>>();
        descriptions.map_err(failed("list the devices"))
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

    /// This many bytes from a device pointer. Kernels that are given them must stay inside them.
    ///
    /// # Safety
    ///
    /// As for [`Cuda::memory`].
    pub unsafe fn memory_at(&self, pointer: sys::CUdeviceptr, bytes: u64) -> Memory<Self> {
        borrowed(pointer..pointer.saturating_add(bytes))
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
        describe(self.stream.context().cu_device())
    }

    fn arch(&self) -> Option<String> {
        arch(self.stream.context().cu_device())
    }

    fn hardware(&self) -> Option<Hardware> {
        let which = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
        let count = self.stream.context().attribute(which).ok()?;
        let multiprocessors = count.try_into().ok()?;
        Some(Hardware::Gpu { multiprocessors })
    }

    fn accepts(&self, kind: SourceKind) -> bool {
        kind == SourceKind::Ptx
    }

    fn load(&self, plan: &Plan) -> Result<Box<dyn Session>> {
        session::load(self, plan)
    }
}

fn describe(device: sys::CUdevice) -> String {
    let name = result::device::get_name(device).unwrap_or_default();
    format!("{name} (CUDA, {})", arch(device).unwrap_or_default())
}

fn arch(device: sys::CUdevice) -> Option<String> {
    use sys::CUdevice_attribute::{
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR as MAJOR,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR as MINOR,
    };
    // SAFETY: the driver gave this handle.
    let number = |which| unsafe { result::device::get_attribute(device, which) }.ok();
    Some(format!("sm_{}{}", number(MAJOR)?, number(MINOR)?))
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
