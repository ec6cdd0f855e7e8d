//! The commands that go into an OpenCL queue.

use std::ptr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fusion_plan::{Launch, Source};
use opencl3::command_queue::{self as raw};
use opencl3::error_codes::ClError;
use opencl3::event::Event;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::{CL_BLOCKING, cl_command_queue, cl_event, cl_int};

use super::kernel::Kernel;
use super::program::Program;
use super::{OpenCl, failed};
use crate::args::{Bound, Parameter};
use crate::driver::{Commands, Result, host_room};
use crate::{Driver, Memory};

impl OpenCl {
    /// Queues a command after all earlier ones and before all later ones.
    fn enqueue(
        &self,
        action: &str,
        command: impl FnOnce(cl_command_queue) -> Result<cl_event, cl_int>,
    ) -> Result<()> {
        let barrier = || match self.in_order {
            true => Ok(()),
            // SAFETY: there is no event in the list to be invalid.
            false => unsafe { self.queue.enqueue_barrier_with_wait_list(&[]) }.map(drop),
        };
        barrier()
            .and_then(|()| command(self.queue.get()).map(Event::new).map_err(ClError))
            .and_then(|_| barrier())
            .map_err(failed(action))
    }
}

impl Driver for OpenCl {
    fn read(&self, memory: &Memory<Self>) -> Result<Vec<u8>> {
        let mut bytes = host_room(memory)?;
        let (buffer, start) = place(memory);
        // SAFETY: the call blocks, and `bytes` has room for what is read.
        self.enqueue("read a buffer", |queue| unsafe {
            raw::enqueue_read_buffer(
                queue,
                buffer,
                CL_BLOCKING,
                start,
                bytes.len(),
                bytes.as_mut_ptr().cast(),
                0,
                ptr::null(),
            )
        })?;
        Ok(bytes)
    }
}

impl Commands for OpenCl {
    type Allocation = Arc<Buffer<u8>>;
    type Program = Program;
    type Kernel = Kernel;
    /// The sub-buffers that stand for views.
    type Arguments = Vec<Buffer<u8>>;

    /// The driver has aligned every buffer and sub-buffer for the widest type already.
    const ALIGNMENT: u64 = 1;

    fn build(&self, source: &Source) -> Result<Program> {
        Program::build(self, source)
    }

    fn symbols(program: &Program) -> Vec<&str> {
        program.symbols()
    }

    fn kernel(
        &self,
        program: &Program,
        symbol: &str,
        launch: &Launch,
    ) -> Result<(Kernel, Vec<Parameter>)> {
        Kernel::new(self, program, symbol, launch)
    }

    fn bind(
        &self,
        kernel: &Kernel,
        args: Vec<Bound>,
        buffers: &[Memory<Self>],
    ) -> Result<Self::Arguments> {
        kernel.bind(self, args, buffers)
    }

    fn launch(&self, kernel: &Kernel, _: &Self::Arguments) -> Result<()> {
        self.enqueue("launch the kernel", |queue| kernel.enqueue(queue))
    }

    fn allocate(&self, bytes: u64) -> Result<Memory<Self>> {
        // SAFETY: no host pointer is given.
        let buffer = unsafe {
            Buffer::<u8>::create(
                &self.context,
                CL_MEM_READ_WRITE,
                bytes as usize,
                ptr::null_mut(),
            )
        };
        self.memory(&buffer.map_err(failed("allocate it"))?)
    }

    fn write(&self, memory: &Memory<Self>, bytes: &[u8]) -> Result<()> {
        let (buffer, start) = place(memory);
        // SAFETY: the call blocks, and reads no more than `bytes`.
        self.enqueue("write a buffer", |queue| unsafe {
            raw::enqueue_write_buffer(
                queue,
                buffer,
                CL_BLOCKING,
                start,
                bytes.len(),
                bytes.as_ptr().cast(),
                0,
                ptr::null(),
            )
        })
    }

    fn fill(&self, memory: &Memory<Self>, element: &[u8]) -> Result<()> {
        let ((buffer, start), size) = (place(memory), memory.size() as usize);
        // SAFETY: the driver copies the pattern before it returns, and checks the range.
        self.enqueue("fill a buffer", |queue| unsafe {
            raw::enqueue_fill_buffer(
                queue,
                buffer,
                element.as_ptr().cast(),
                element.len(),
                start,
                size,
                0,
                ptr::null(),
            )
        })
    }

    fn copy(&self, from: &Memory<Self>, to: &Memory<Self>) -> Result<()> {
        let ((source, source_start), (target, target_start)) = (place(from), place(to));
        // SAFETY: both buffers are alive, and the driver checks the ranges.
        self.enqueue("copy a buffer", |queue| unsafe {
            raw::enqueue_copy_buffer(
                queue,
                source,
                target,
                source_start,
                target_start,
                from.size() as usize,
                0,
                ptr::null(),
            )
        })
    }

    fn time(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let finish = || self.queue.finish().map_err(failed("finish the queue"));
        finish()?;
        let start = Instant::now();
        // What was queued before a failure is still waited for.
        enqueue().and(finish())?;
        Ok(start.elapsed())
    }
}

fn place(memory: &Memory<OpenCl>) -> (opencl3::types::cl_mem, usize) {
    (memory.allocation.get(), memory.bytes.start as usize)
}
