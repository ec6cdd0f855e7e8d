//! Commands and events of the layer's own.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use opencl_sys::*;

use super::programs::{aligned, created};
use super::{Context, Event, Kernel, Mem, Owned, Queue, Result, check, next};

/// A launch's range. The arrays have zeros beyond its dimensions.
#[derive(Clone, Copy, Default, Hash)]
pub struct NdRange {
    pub dimensions: usize,
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
    pub offset: [usize; 3],
}

/// One driver's functions for unified shared memory.
#[derive(Clone, Copy, Default)]
pub struct Usm {
    pub set_pointer: clSetKernelArgMemPointerINTEL_t,
    pub fill: clEnqueueMemFillINTEL_t,
    pub copy: clEnqueueMemcpyINTEL_t,
}

/// A command that is about to be queued: where, and after what.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub queue: Queue,
    pub waits: &'a [Event],
}

/// A wait list as OpenCL takes it.
pub fn wait_list(events: &[Event]) -> (cl_uint, *const cl_event) {
    match events {
        [] => (0, ptr::null()),
        _ => (events.len() as cl_uint, events.as_ptr().cast()),
    }
}

macro_rules! enqueue {
    ($slot:expr, $function:expr, $($argument:expr),*) => {{
        let function = $function.ok_or(CL_INVALID_OPERATION)?;
        let ((count, waits), mut event) = (wait_list($slot.waits), ptr::null_mut());
        // SAFETY: the objects are alive, the lists have their stated lengths, and the driver copies
        // them. It has accepted such a command, or the layer has checked the ranges of its memory.
        check(unsafe { function($slot.queue.0, $($argument,)* count, waits, &mut event) })
            .map(|()| Owned(Event(event)))
    }};
}

impl Slot<'_> {
    pub fn launch(self, kernel: Kernel, range: &NdRange) -> Result<Owned<Event>> {
        let local = range.local.as_ref().map_or(ptr::null(), |it| it.as_ptr());
        let (offset, global) = (range.offset.as_ptr(), range.global.as_ptr());
        let function = super::table().clEnqueueNDRangeKernel;
        enqueue!(
            self,
            function,
            kernel.0,
            range.dimensions as cl_uint,
            offset,
            global,
            local
        )
    }

    pub fn fill(self, to: Mem, offset: usize, size: usize, pattern: &[u8]) -> Result<Owned<Event>> {
        let (function, value) = (super::table().clEnqueueFillBuffer, aligned(pattern));
        enqueue!(
            self,
            function,
            to.0,
            value.as_ptr().cast(),
            pattern.len(),
            offset,
            size
        )
    }

    pub fn copy(self, from: (Mem, usize), to: (Mem, usize), size: usize) -> Result<Owned<Event>> {
        enqueue!(
            self,
            super::table().clEnqueueCopyBuffer,
            from.0.0,
            to.0.0,
            from.1,
            to.1,
            size
        )
    }

    pub fn fill_usm(
        self,
        usm: Usm,
        to: usize,
        size: usize,
        pattern: &[u8],
    ) -> Result<Owned<Event>> {
        let (to, value) = (ptr::with_exposed_provenance_mut(to), aligned(pattern));
        enqueue!(
            self,
            usm.fill,
            to,
            value.as_ptr().cast(),
            pattern.len(),
            size
        )
    }

    pub fn copy_usm(self, usm: Usm, from: usize, to: usize, size: usize) -> Result<Owned<Event>> {
        let (from, to) = (
            ptr::with_exposed_provenance(from),
            ptr::with_exposed_provenance_mut(to),
        );
        enqueue!(self, usm.copy, CL_FALSE, to, from, size)
    }

    /// Asks the system for huge pages inside a buffer of this size. A native kernel does that, since it
    /// is given the address. A mapping would tell it too, but can upset the client's own.
    pub fn advise_huge_pages(self, buffer: Mem, size: usize) -> Result<Owned<Event>> {
        const HUGE_PAGE: usize = 2 << 20;
        unsafe extern "C" fn advise(arguments: *mut c_void) {
            // SAFETY: this is the driver's copy of the array below, with an address for the handle.
            let [address, size] = unsafe { arguments.cast::<[usize; 2]>().read_unaligned() };
            let start = address.next_multiple_of(HUGE_PAGE);
            let length = (address + size).saturating_sub(start) / HUGE_PAGE * HUGE_PAGE;
            // SAFETY: this advice changes no contents and no mapping, whatever the range.
            unsafe {
                libc::madvise(
                    ptr::without_provenance_mut(start),
                    length,
                    libc::MADV_HUGEPAGE,
                )
            };
        }
        let mut arguments = [buffer.0.expose_provenance(), size];
        let (length, start) = (
            size_of_val(&arguments),
            arguments.as_mut_ptr().cast::<c_void>(),
        );
        let (function, mut places) = (super::table().clEnqueueNativeKernel, [start.cast_const()]);
        enqueue!(
            self,
            function,
            Some(advise),
            start,
            length,
            1,
            &buffer.0,
            places.as_mut_ptr()
        )
    }

    /// Declares the contents of buffers undefined.
    pub fn discard(self, buffers: &[Mem]) -> Result<Owned<Event>> {
        let (function, flags) = (
            super::table().clEnqueueMigrateMemObjects,
            CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED,
        );
        enqueue!(
            self,
            function,
            buffers.len() as cl_uint,
            buffers.as_ptr().cast(),
            flags
        )
    }

    /// With nothing to wait for, it waits for all earlier commands of the queue.
    pub fn marker(self) -> Result<Owned<Event>> {
        enqueue!(self, super::table().clEnqueueMarkerWithWaitList,)
    }
}

impl Queue {
    pub fn flush(self) -> cl_int {
        // SAFETY: the queue is alive.
        unsafe { next!(clFlush(self.0)) }
    }

    pub fn finish(self) -> cl_int {
        // SAFETY: the queue is alive.
        unsafe { next!(clFinish(self.0)) }
    }
}

impl Context {
    pub fn user_event(self) -> Result<Owned<Event>> {
        // SAFETY: the context is alive.
        created(|error| Event(unsafe { next!(clCreateUserEvent(self.0, error)) }))
    }
}

impl Event {
    pub fn wait(self) -> cl_int {
        // SAFETY: the list has one event, which is alive.
        unsafe { next!(clWaitForEvents(1, &self.0)) }
    }

    /// For a user event.
    pub fn set_status(self, status: cl_int) -> cl_int {
        // SAFETY: the event is alive.
        unsafe { next!(clSetUserEventStatus(self.0, status)) }
    }

    /// Has `then` called, on any thread, with the status once that is `reached` or an error.
    pub fn on<F: FnOnce(cl_int) + Send + 'static>(self, reached: cl_int, then: F) -> Result<()> {
        unsafe extern "C" fn call<F: FnOnce(cl_int)>(
            _: cl_event,
            status: cl_int,
            data: *mut c_void,
        ) {
            // SAFETY: this is the box from below, and the driver calls once.
            let then = unsafe { Box::from_raw(data.cast::<F>()) };
            // A panic must not reach the driver.
            let _ = catch_unwind(AssertUnwindSafe(|| then(status)));
        }
        let data = Box::into_raw(Box::new(then));
        // SAFETY: the box lives until `call` takes it, or until the driver refuses the callback.
        unsafe {
            check(next!(clSetEventCallback(
                self.0,
                reached,
                Some(call::<F>),
                data.cast()
            )))
            .inspect_err(|_| drop(Box::from_raw(data)))
        }
    }
}
