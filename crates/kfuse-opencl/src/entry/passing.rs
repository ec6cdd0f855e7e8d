//! The commands that no window can have. Each ends the window, and has its wait list restated.

use std::ffi::c_void;
use std::ptr;

use opencl_sys::*;

use super::{list, settle};
use crate::driver::{Event, Mem, Queue, next, wait_list};
use crate::layer::Passage;
use crate::lock;
use crate::settings::{SETTINGS, is_planted};

/// With an empty list these wait for all that is in their queue, so nothing may be added to it.
const WAIT_FOR_ALL: [&str; 2] = [
    "clEnqueueMarkerWithWaitList",
    "clEnqueueBarrierWithWaitList",
];

/// A wait list as OpenCL has it.
#[derive(Clone, Copy)]
pub struct Waits(pub cl_uint, pub *const cl_event);

impl Waits {
    /// `None` if it has only a count or only a pointer.
    pub unsafe fn events<'a>(self) -> Option<&'a [Event]> {
        // SAFETY: see the comment of `entry`. An `Event` is a `cl_event`.
        unsafe { list(self.0 as usize, self.1.cast()) }
    }

    /// Calls `run` with the list that the layer has put in place of this one.
    pub fn through(self, passage: Passage, run: impl FnOnce(Self) -> cl_int) -> cl_int {
        settle(Some(passage.first));
        let changed = passage.waits.as_deref().map(wait_list);
        let waits = changed.map_or(self, |(count, events)| Self(count, events));
        passage.failure.unwrap_or_else(|| run(waits))
    }
}

/// Ends the window, and has `run` give a command to the driver.
pub unsafe fn pass(
    queue: cl_command_queue,
    waits: Waits,
    name: &'static str,
    blocks: bool,
    run: impl FnOnce(Waits) -> cl_int,
) -> cl_int {
    // SAFETY: see the comment of `entry`.
    let Some(events) = (unsafe { waits.events() }) else {
        // That is an error, but a driver may take it for an empty list.
        settle(lock::with(|layer| layer.settle_all(name)));
        return run(waits);
    };
    if is_planted("missed-flush") && name == "clEnqueueReadBuffer" && events.is_empty() {
        return run(waits);
    }
    let passage = lock::expecting(blocks, |layer| layer.pass(Queue(queue), events, name));
    let mut passage = passage.unwrap_or_default();
    if events.is_empty() && WAIT_FOR_ALL.contains(&name) {
        passage.waits = None;
    }
    let code = waits.through(passage, run);
    if SETTINGS.completes_early {
        // Another thread may have drained the queue before this command was in it.
        lock::with(|layer| layer.world.note_truthful(Queue(queue)));
    }
    code
}

/// Defines commands whose parameters end with a wait list and an event.
macro_rules! passing {
    ($($name:ident($($parameter:ident: $ty:ty),*) $(waits if $blocks:ident)? $(then $then:expr)?;)*) => {$(
        pub unsafe extern "C" fn $name(
            queue: cl_command_queue,
            $($parameter: $ty,)*
            count: cl_uint,
            waits: *const cl_event,
            event: *mut cl_event,
        ) -> cl_int {
            let blocks = false $(|| $blocks != CL_FALSE)?;
            // SAFETY: see the comment of `entry`.
            let code = unsafe {
                pass(queue, Waits(count, waits), stringify!($name), blocks, |Waits(count, waits)| {
                    next!($name(queue, $($parameter,)* count, waits, event))
                })
            };
            $(if code == CL_SUCCESS {
                lock::with($then);
            })?
            code
        }
    )*};
}

type Sizes = *const usize;
type Source = *const c_void;
type Target = *mut c_void;
type NativeKernel = Option<unsafe extern "C" fn(*mut c_void)>;
type SvmFree =
    Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)>;

passing! {
    clEnqueueReadBuffer(buffer: cl_mem, blocks: cl_bool, offset: usize, size: usize, to: Target)
        waits if blocks;
    clEnqueueWriteBuffer(buffer: cl_mem, blocks: cl_bool, offset: usize, size: usize, from: Source)
        waits if blocks;
    clEnqueueReadBufferRect(buffer: cl_mem, blocks: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes,
        row: usize, slice: usize, host_row: usize, host_slice: usize, to: Target)
        waits if blocks;
    clEnqueueWriteBufferRect(buffer: cl_mem, blocks: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes,
        row: usize, slice: usize, host_row: usize, host_slice: usize, from: Source)
        waits if blocks;
    clEnqueueCopyBufferRect(from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize);
    clEnqueueReadImage(image: cl_mem, blocks: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, to: Target)
        waits if blocks;
    clEnqueueWriteImage(image: cl_mem, blocks: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize, from: Source)
        waits if blocks;
    clEnqueueCopyImage(from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes);
    clEnqueueFillImage(image: cl_mem, colour: Source, origin: Sizes, region: Sizes);
    clEnqueueCopyImageToBuffer(from: cl_mem, to: cl_mem, origin: Sizes, region: Sizes, offset: usize);
    clEnqueueCopyBufferToImage(from: cl_mem, to: cl_mem, offset: usize, origin: Sizes, region: Sizes);
    clEnqueueUnmapMemObject(buffer: cl_mem, pointer: Target)
        then |layer| layer.world.memory.note_map(Mem(buffer), -1);
    clEnqueueTask(kernel: cl_kernel)
        then |layer| layer.world.tally.count_launch();
    clEnqueueNativeKernel(function: NativeKernel, arguments: Target, size: usize, buffer_count: cl_uint,
        buffers: *const cl_mem, places: *mut Source);
    clEnqueueMarkerWithWaitList();
    clEnqueueBarrierWithWaitList();
    clEnqueueAcquireGLObjects(object_count: cl_uint, objects: *const cl_mem);
    clEnqueueReleaseGLObjects(object_count: cl_uint, objects: *const cl_mem);
    clEnqueueAcquireEGLObjectsKHR(object_count: cl_uint, objects: *const cl_mem);
    clEnqueueReleaseEGLObjectsKHR(object_count: cl_uint, objects: *const cl_mem);
    clEnqueueSVMFree(pointer_count: cl_uint, pointers: *mut Target, free: SvmFree, data: Target);
    clEnqueueSVMMemcpy(blocks: cl_bool, to: Target, from: Source, size: usize)
        waits if blocks;
    clEnqueueSVMMemFill(to: Target, pattern: Source, unit: usize, size: usize);
    clEnqueueSVMMap(blocks: cl_bool, flags: cl_map_flags, pointer: Target, size: usize)
        waits if blocks;
    clEnqueueSVMUnmap(pointer: Target);
    clEnqueueSVMMigrateMem(pointer_count: cl_uint, pointers: *mut Source, sizes: Sizes, flags: cl_mem_migration_flags);
}

/// Defines commands that give a pointer, and have a place for their error code.
macro_rules! mapping {
    ($($name:ident($($parameter:ident: $ty:ty),*);)*) => {$(
        pub unsafe extern "C" fn $name(
            queue: cl_command_queue,
            object: cl_mem,
            blocks: cl_bool,
            $($parameter: $ty,)*
            count: cl_uint,
            waits: *const cl_event,
            event: *mut cl_event,
            error: *mut cl_int,
        ) -> *mut c_void {
            let mut pointer = ptr::null_mut();
            // SAFETY: see the comment of `entry`.
            unsafe {
                let code = pass(queue, Waits(count, waits), stringify!($name), blocks != CL_FALSE, |Waits(count, waits)| {
                    let mut code = CL_INVALID_OPERATION;
                    pointer = next!($name(queue, object, blocks, $($parameter,)* count, waits, event, &mut code));
                    code
                });
                if code == CL_SUCCESS {
                    lock::with(|layer| layer.world.memory.note_map(Mem(object), 1));
                }
                if let Some(error) = error.as_mut() {
                    *error = code;
                }
            }
            pointer
        }
    )*};
}

mapping! {
    clEnqueueMapBuffer(flags: cl_map_flags, offset: usize, size: usize);
    clEnqueueMapImage(flags: cl_map_flags, origin: Sizes, region: Sizes, row: *mut usize, slice: *mut usize);
}

const NO_WAITS: Waits = Waits(0, ptr::null());

pub unsafe extern "C" fn clEnqueueMarker(queue: cl_command_queue, event: *mut cl_event) -> cl_int {
    // SAFETY: see the comment of `entry`.
    unsafe {
        pass(queue, NO_WAITS, "clEnqueueMarker", false, |_| {
            next!(clEnqueueMarker(queue, event))
        })
    }
}

pub unsafe extern "C" fn clEnqueueBarrier(queue: cl_command_queue) -> cl_int {
    // SAFETY: see the comment of `entry`.
    unsafe {
        pass(queue, NO_WAITS, "clEnqueueBarrier", false, |_| {
            next!(clEnqueueBarrier(queue))
        })
    }
}

pub unsafe extern "C" fn clEnqueueWaitForEvents(
    queue: cl_command_queue,
    count: cl_uint,
    waits: *const cl_event,
) -> cl_int {
    // SAFETY: see the comment of `entry`.
    unsafe {
        let run = |Waits(count, waits)| next!(clEnqueueWaitForEvents(queue, count, waits));
        match count {
            // It is an error, and must stay one.
            0 => run(Waits(count, waits)),
            _ => pass(
                queue,
                Waits(count, waits),
                "clEnqueueWaitForEvents",
                false,
                run,
            ),
        }
    }
}
