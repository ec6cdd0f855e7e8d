//! An OpenCL queue and buffers of our own, so that all rivals run on the very same memory.
#![allow(unsafe_code)]

use std::ptr;
use std::time::Instant;

use anyhow::{Context as _, Result};
use fusion_runtime::opencl3::command_queue::CommandQueue;
use fusion_runtime::opencl3::context::Context;
use fusion_runtime::opencl3::device::{self, CL_DEVICE_TYPE_ALL};
use fusion_runtime::opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use fusion_runtime::opencl3::types::CL_BLOCKING;
use fusion_runtime::{Device, OpenCl, Ready};

pub struct Rig {
    pub device: OpenCl,
    pub queue: CommandQueue,
    pub context: Context,
}

impl Rig {
    pub fn open() -> Result<Self> {
        let ids = device::get_all_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default();
        let id = *ids.first().context("there is no OpenCL device")?;
        let context = Context::from_device(&device::Device::new(id))?;
        // SAFETY: the device is the context's own.
        let queue = unsafe { CommandQueue::create(&context, id, 0)? };
        Ok(Self {
            device: OpenCl::on(&queue)?,
            queue,
            context,
        })
    }

    pub fn description(&self) -> String {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        format!("{cores} cores of {}", self.device.description())
    }

    pub fn allocate(&self, bytes: usize) -> Result<Buffer<u8>> {
        // SAFETY: no host pointer is given.
        Ok(unsafe { Buffer::create(&self.context, CL_MEM_READ_WRITE, bytes, ptr::null_mut())? })
    }

    pub fn write(&self, buffer: &mut Buffer<u8>, bytes: &[u8]) -> Result<()> {
        // SAFETY: the call blocks, and the driver checks the size.
        unsafe { (self.queue).enqueue_write_buffer(buffer, CL_BLOCKING, 0, bytes, &[])? };
        Ok(())
    }

    /// The seconds from queuing the first launch to the end of the last.
    pub fn time(&self, ready: Ready<'_, OpenCl>) -> Result<f64> {
        let start = Instant::now();
        ready.enqueue()?;
        self.queue.finish()?;
        Ok(start.elapsed().as_secs_f64())
    }
}
