//! OpenCL, through the system's ICD loader, which is opened at run time.
#![allow(unsafe_code)]

mod commands;
mod kernel;
mod program;
mod spirv;
mod support;

use std::sync::Arc;

use fusion_plan::{Plan, SourceKind};
use opencl3::command_queue::{
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, CommandQueue, retain_command_queue,
};
use opencl3::context::{Context, context::retain_context};
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_GPU};
use opencl3::error_codes::{ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::memory::{Buffer, CL_MEM_OBJECT_BUFFER, ClMem, retain_mem_object};

pub use self::spirv::spirv_parameters;
pub use self::support::Support;
use crate::driver::{Result, no_such_device};
use crate::{BinaryCache, Device, DeviceError, Hardware, Memory, Session, session};

/// An OpenCL device with one command queue. It loads OpenCL C, and SPIR-V or, if it is NVIDIA's, PTX.
#[derive(Clone)]
pub struct OpenCl {
    device: opencl3::device::Device,
    queue: Arc<CommandQueue>,
    /// After the queue, which on some drivers does not keep its context alive.
    context: Arc<Context>,
    in_order: bool,
    cache: Option<Arc<dyn BinaryCache>>,
}

impl OpenCl {
    /// A description of each device of each platform, GPUs first.
    pub fn list() -> Result<Vec<String>> {
        Ok(devices()?.iter().map(describe).collect())
    }

    /// The device at this position in [`OpenCl::list`], with a new context and queue.
    pub fn open(index: usize) -> Result<Self> {
        let devices = devices()?;
        let device = devices
            .get(index)
            .ok_or_else(|| no_such_device("OpenCL", index, devices.len()))?;
        let context = Context::from_device(device).map_err(failed("create a context"))?;
        // SAFETY: the device is the context's own.
        let queue = unsafe { CommandQueue::create(&context, device.id(), 0) };
        Self::on(&queue.map_err(failed("create a queue"))?)
    }

    /// The device and context of your own queue, which gets all commands. If it runs commands out
    /// of order, barriers keep these in order, after all earlier ones and before all later ones.
    pub fn on(queue: &CommandQueue) -> Result<Self> {
        let share = || {
            let device = opencl3::device::Device::new(queue.device()?);
            let (context, dimensions) = (queue.context()?, device.max_work_item_dimensions()?);
            // SAFETY: both handles are alive, and each new wrapper releases the reference taken for it.
            let (context, queue) = unsafe {
                retain_context(context)?;
                let context = Context::new(context, &[device.id()]);
                retain_command_queue(queue.get())?;
                (context, CommandQueue::new(queue.get(), dimensions))
            };
            Ok(Self {
                device,
                in_order: queue.properties()? & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0,
                queue: Arc::new(queue),
                context: Arc::new(context),
                cache: None,
            })
        };
        share().map_err(failed("share the queue"))
    }

    /// Keeps the binaries that the driver builds from SPIR-V in `cache`, and loads them from there.
    #[must_use]
    pub fn with_cache(self, cache: Arc<dyn BinaryCache>) -> Self {
        Self {
            cache: Some(cache),
            ..self
        }
    }

    /// Your own buffer or sub-buffer, which the result keeps alive.
    pub fn memory(&self, buffer: &impl ClMem) -> Result<Memory<Self>> {
        let locate = || {
            if buffer.mem_type()? != CL_MEM_OBJECT_BUFFER || buffer.context()? != self.context.get()
            {
                return Ok(None);
            }
            let parent = buffer.associated_memobject()?;
            let root = if parent.is_null() {
                buffer.get()
            } else {
                parent
            };
            // SAFETY: `buffer` keeps `root` alive, and the wrapper releases the reference taken here.
            unsafe { retain_mem_object(root)? };
            let allocation = Arc::new(Buffer::new(root));
            let host = allocation.host_ptr()?;
            let start = buffer.offset()? as u64;
            Ok(Some(Memory {
                allocation,
                space: root.addr(),
                host: (host != 0).then_some(host as u64),
                bytes: start..start + buffer.size()? as u64,
            }))
        };
        locate()
            .map_err(failed("locate the buffer"))?
            .ok_or_else(|| {
                DeviceError::BadPlan(
                    "the memory object is not a buffer of the queue's context".into(),
                )
            })
    }

    fn ptx_arch(&self) -> Option<String> {
        let number = |name| {
            Some(u32::from_ne_bytes(
                self.device.get_data(name).ok()?.try_into().ok()?,
            ))
        };
        Support::of(&self.device).ptx_arch(number)
    }
}

impl Device for OpenCl {
    fn description(&self) -> String {
        describe(&self.device)
    }

    fn arch(&self) -> Option<String> {
        Support::of(&self.device).arch().or_else(|| self.ptx_arch())
    }

    fn hardware(&self) -> Option<Hardware> {
        let device = &self.device;
        let units = device.max_compute_units().ok()?;
        Support::hardware(device.dev_type().ok()?, device.vendor_id().ok()?, units)
    }

    fn accepts(&self, kind: SourceKind) -> bool {
        match kind {
            SourceKind::OpenCl => true,
            SourceKind::SpirV => Support::of(&self.device).arch().is_some(),
            SourceKind::Ptx => self.ptx_arch().is_some(),
            _ => false,
        }
    }

    fn load(&self, plan: &Plan) -> Result<Box<dyn Session>> {
        session::load(self, plan)
    }
}

fn devices() -> Result<Vec<opencl3::device::Device>> {
    let platforms = opencl3::platform::get_platforms().map_err(|error| match error.0 {
        DLOPEN_RUNTIME_LOAD_FAILED => DeviceError::Unavailable(
            "the OpenCL loader, libOpenCL.so.1, is missing; install it (Debian: ocl-icd-libopencl1) and the device's driver".into(),
        ),
        _ => no_such_device("OpenCL", 0, 0),
    })?;
    // One platform whose driver is broken should not hide the others.
    let ids = platforms
        .iter()
        .flat_map(|platform| platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default());
    let mut devices: Vec<_> = ids.map(opencl3::device::Device::new).collect();
    devices.sort_by_key(|device| device.dev_type().unwrap_or(0) & CL_DEVICE_TYPE_GPU == 0);
    Ok(devices)
}

/// The names of the device and its platform, and the driver's version.
fn describe(device: &opencl3::device::Device) -> String {
    let platform = device
        .platform()
        .and_then(|id| opencl3::platform::Platform::new(id).name());
    let [name, platform, driver] =
        [device.name(), platform, device.driver_version()].map(Result::unwrap_or_default);
    format!(
        "{} ({}, driver {})",
        name.trim(),
        platform.trim(),
        driver.trim()
    )
}

fn failed(action: &str) -> impl Fn(ClError) -> DeviceError {
    move |error| DeviceError::Failed(format!("OpenCL could not {action}: {error}"))
}

#[cfg(test)]
mod tests {
    use opencl3::device::CL_DEVICE_TYPE_ACCELERATOR;

    use super::*;

    #[test]
    fn compute_units_are_counted_as_multiprocessors() {
        let hardware = Support::hardware;
        let gpu = |multiprocessors| Some(Hardware::Gpu { multiprocessors });
        assert_eq!(hardware(CL_DEVICE_TYPE_GPU, 0x1002, 60), gpu(60));
        assert_eq!(hardware(CL_DEVICE_TYPE_GPU, 0x8086, 512), gpu(32));
        assert_eq!(hardware(CL_DEVICE_TYPE_ACCELERATOR, 0x8086, 1), None);
    }
}
