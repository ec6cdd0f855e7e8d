//! The commands that a window can have, and the calls that wait for a queue.

use std::ffi::c_void;

use opencl_sys::*;

use super::list;
use super::passing::{Waits, pass};
use crate::command::{Command, Launch, Place};
use crate::driver::{Event, Kernel, Mem, NdRange, Queue, next};
use crate::layer::{Verdict, World};
use crate::{bypass, lock};

/// What a command is, for the count of launches.
#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Launch,
    Other,
}

/// Offers a command to its queue's window, and otherwise has `run` give it to the driver.
pub unsafe fn offer(
    (queue, waits, event): (cl_command_queue, Waits, *mut cl_event),
    sort: Sort,
    describe: impl Fn(&World) -> Option<Command>,
    run: impl FnOnce(Waits) -> cl_int,
) -> cl_int {
    // SAFETY: see the comment of `entry`.
    let Some(events) = (unsafe { waits.events() }) else {
        // SAFETY: see the comment of `entry`.
        return unsafe { pass(queue, waits, "another command", false, run) };
    };
    let mut drained = None;
    loop {
        let verdict = lock::with(|layer| {
            let command = (describe(&layer.world), sort == Sort::Launch);
            layer.offer(Queue(queue), command, (events, !event.is_null()), drained)
        });
        match verdict {
            // SAFETY: see the comment of `entry`.
            None => return unsafe { pass(queue, waits, "a failure", false, run) },
            Some(Verdict::Held(proxy)) => {
                if let Some(Event(proxy)) = proxy {
                    // SAFETY: there is a proxy only if the client has given a place for it.
                    unsafe { *event = proxy };
                }
                return CL_SUCCESS;
            }
            Some(Verdict::After(drain)) => {
                drain.wait();
                drained = Some(drain.mark);
            }
            Some(Verdict::Run(passage, ticket)) => {
                let code = waits.through(passage, run);
                if code == CL_SUCCESS {
                    // SAFETY: it is null, or the driver has just written it.
                    let event = unsafe { event.as_ref() }.map(|it| Event(*it));
                    lock::with(|layer| layer.ran(Queue(queue), ticket, event));
                }
                return code;
            }
        }
    }
}

pub unsafe extern "C" fn clEnqueueNDRangeKernel(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: *const usize,
    global: *const usize,
    local: *const usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: see the comment of `entry`.
    let run = |Waits(count, waits)| unsafe {
        next!(clEnqueueNDRangeKernel(
            queue, kernel, dimensions, offset, global, local, count, waits, event
        ))
    };
    if count == 0 && bypass::admits_launch() {
        let code = run(Waits(count, waits));
        if code == CL_SUCCESS {
            bypass::count_launch();
        }
        return code;
    }
    let sizes = |sizes: *const usize| {
        // SAFETY: see the comment of `entry`.
        let sizes = (1..=3)
            .contains(&dimensions)
            .then(|| unsafe { list(dimensions as usize, sizes) })??;
        Some(std::array::from_fn(|axis| {
            sizes.get(axis).copied().unwrap_or(0)
        }))
    };
    let describe = |world: &World| {
        let state = world.kernels.get(Kernel(kernel))?;
        Some(Command::Launch(Launch {
            kernel: Kernel(kernel),
            definition: state.definition.clone(),
            arguments: state.arguments.clone(),
            range: NdRange {
                dimensions: dimensions as usize,
                global: sizes(global)?,
                local: sizes(local),
                offset: sizes(offset).unwrap_or_default(),
            },
        }))
    };
    // SAFETY: see the comment of `entry`.
    unsafe {
        offer(
            (queue, Waits(count, waits), event),
            Sort::Launch,
            describe,
            run,
        )
    }
}

pub unsafe extern "C" fn clEnqueueFillBuffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    pattern: *const c_void,
    unit: usize,
    offset: usize,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let describe = |world: &World| {
        let to = Place::in_buffer(world.memory.buffer(Mem(buffer))?, offset, size)?;
        // SAFETY: see the comment of `entry`.
        Command::fill(to, size, unsafe { short_pattern(pattern, unit) }?)
    };
    // SAFETY: see the comment of `entry`.
    unsafe {
        offer(
            (queue, Waits(count, waits), event),
            Sort::Other,
            describe,
            |Waits(count, waits)| {
                next!(clEnqueueFillBuffer(
                    queue, buffer, pattern, unit, offset, size, count, waits, event
                ))
            },
        )
    }
}

/// A driver does not read a pattern whose size it refuses, so neither does this.
pub unsafe fn short_pattern<'a>(pattern: *const c_void, size: usize) -> Option<&'a [u8]> {
    // SAFETY: see the comment of `entry`.
    matches!(size, 1 | 2 | 4 | 8).then(|| unsafe { list(size, pattern.cast()) })?
}

pub unsafe extern "C" fn clEnqueueCopyBuffer(
    queue: cl_command_queue,
    from: cl_mem,
    to: cl_mem,
    from_offset: usize,
    to_offset: usize,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let describe = |world: &World| {
        let place =
            |buffer, offset| Place::in_buffer(world.memory.buffer(Mem(buffer))?, offset, size);
        let (source, target) = (place(from, from_offset)?, place(to, to_offset)?);
        // Drivers differ on which copies between parts of one buffer they take for overlapping.
        let is_plain =
            from == to || !std::sync::Arc::ptr_eq(&source.allocation, &target.allocation);
        Command::copy(source, target, size).filter(|_| is_plain)
    };
    // SAFETY: see the comment of `entry`.
    unsafe {
        offer(
            (queue, Waits(count, waits), event),
            Sort::Other,
            describe,
            |Waits(count, waits)| {
                next!(clEnqueueCopyBuffer(
                    queue,
                    from,
                    to,
                    from_offset,
                    to_offset,
                    size,
                    count,
                    waits,
                    event
                ))
            },
        )
    }
}

pub unsafe extern "C" fn clEnqueueMigrateMemObjects(
    queue: cl_command_queue,
    buffer_count: cl_uint,
    buffers: *const cl_mem,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let describe = |world: &World| {
        // SAFETY: see the comment of `entry`.
        let buffers = unsafe { list(buffer_count as usize, buffers) }?;
        (flags == CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED && !buffers.is_empty()).then_some(())?;
        let buffers = buffers.iter().map(|&it| {
            world
                .memory
                .buffer(Mem(it))
                .filter(|it| !it.is_released())
                .cloned()
        });
        Some(Command::Discard(buffers.collect::<Option<_>>()?))
    };
    // SAFETY: see the comment of `entry`.
    unsafe {
        offer(
            (queue, Waits(count, waits), event),
            Sort::Other,
            describe,
            |Waits(count, waits)| {
                next!(clEnqueueMigrateMemObjects(
                    queue,
                    buffer_count,
                    buffers,
                    flags,
                    count,
                    waits,
                    event
                ))
            },
        )
    }
}

pub unsafe extern "C" fn clFlush(queue: cl_command_queue) -> cl_int {
    let failure = lock::with(|layer| layer.sync(Queue(queue), "clFlush"));
    or_failure(Queue(queue).flush(), failure)
}

pub unsafe extern "C" fn clFinish(queue: cl_command_queue) -> cl_int {
    if bypass::is_open() {
        return Queue(queue).finish();
    }
    let failure = lock::expecting(true, |layer| layer.sync(Queue(queue), "clFinish"));
    or_failure(Queue(queue).finish(), failure)
}

fn or_failure(code: cl_int, failure: Option<cl_int>) -> cl_int {
    failure.filter(|&it| it != CL_SUCCESS).unwrap_or(code)
}
