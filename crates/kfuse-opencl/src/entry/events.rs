//! Calls about events, any of which may be a proxy.

use std::ffi::c_void;

use opencl_sys::*;

use super::answer;
use super::objects::Data;
use super::passing::Waits;
use crate::driver::{Event, next};
use crate::events::State;
use crate::lock;

pub unsafe extern "C" fn clWaitForEvents(count: cl_uint, events: *const cl_event) -> cl_int {
    let waits = Waits(count, events);
    // SAFETY: see the comment of `entry`.
    unsafe {
        let passage = waits
            .events()
            .and_then(|events| lock::expecting(true, |layer| layer.wait(events)));
        waits.through(passage.unwrap_or_default(), |Waits(count, events)| {
            next!(clWaitForEvents(count, events))
        })
    }
}

pub unsafe extern "C" fn clGetEventInfo(
    event: cl_event,
    name: cl_event_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    let answered = lock::with(|layer| {
        if name == CL_EVENT_COMMAND_EXECUTION_STATUS {
            layer.poll(Event(event));
        }
        let proxy = layer.world.events.proxy(Event(event))?;
        let bytes = match (name, &proxy.state) {
            (CL_EVENT_COMMAND_QUEUE, _) => &proxy.queue.0.expose_provenance().to_ne_bytes()[..],
            (CL_EVENT_COMMAND_TYPE, _) => &proxy.command.to_ne_bytes(),
            (CL_EVENT_REFERENCE_COUNT, _) => &proxy.references.to_ne_bytes(),
            (CL_EVENT_COMMAND_EXECUTION_STATUS, State::Held(_)) => &CL_QUEUED.to_ne_bytes(),
            (CL_EVENT_COMMAND_EXECUTION_STATUS, State::Submitted(real)) => {
                &real.get().status().ok()?.to_ne_bytes()
            }
            _ => return None,
        };
        // SAFETY: see the comment of `entry`.
        Some(unsafe { answer(bytes, (size, value, size_out)) })
    });
    // SAFETY: see the comment of `entry`.
    (answered.flatten())
        .unwrap_or_else(|| unsafe { next!(clGetEventInfo(event, name, size, value, size_out)) })
}

pub unsafe extern "C" fn clGetEventProfilingInfo(
    event: cl_event,
    name: cl_profiling_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    let real = lock::with(|layer| layer.profile(Event(event))).flatten();
    let event = real.as_ref().map_or(event, |it| it.get().0);
    // SAFETY: see the comment of `entry`.
    unsafe { next!(clGetEventProfilingInfo(event, name, size, value, size_out)) }
}

pub unsafe extern "C" fn clRetainEvent(event: cl_event) -> cl_int {
    match lock::with(|layer| layer.world.events.retain(Event(event))) {
        Some(true) => CL_SUCCESS,
        // SAFETY: see the comment of `entry`.
        _ => unsafe { next!(clRetainEvent(event)) },
    }
}

pub unsafe extern "C" fn clReleaseEvent(event: cl_event) -> cl_int {
    match lock::with(|layer| layer.world.events.release(Event(event))) {
        Some(true) => CL_SUCCESS,
        // SAFETY: see the comment of `entry`.
        _ => unsafe { next!(clReleaseEvent(event)) },
    }
}

pub unsafe extern "C" fn clSetEventCallback(
    event: cl_event,
    status: cl_int,
    function: Option<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)>,
    data: *mut c_void,
) -> cl_int {
    let is_valid = matches!(status, CL_COMPLETE | CL_RUNNING | CL_SUBMITTED);
    let registered = function.filter(|_| is_valid).and_then(|function| {
        let (handle, data) = (Data(event), Data(data));
        // SAFETY: this is the call that the client has asked for.
        let call = Box::new(move |status| unsafe { function(handle.get(), status, data.get()) });
        lock::expecting(true, |layer| {
            layer.world.start_timer();
            layer.poll(Event(event));
            layer.world.events.call_back(Event(event), (status, call))
        })
    });
    match registered {
        Some(outcome) => outcome.err().unwrap_or(CL_SUCCESS),
        // SAFETY: see the comment of `entry`.
        None => unsafe { next!(clSetEventCallback(event, status, function, data)) },
    }
}

pub unsafe extern "C" fn clCreateUserEvent(context: cl_context, error: *mut cl_int) -> cl_event {
    // SAFETY: see the comment of `entry`.
    let event = unsafe { next!(clCreateUserEvent(context, error)) };
    super::objects::noting(event, |layer| {
        layer.world.events.add_user_event(Event(event))
    })
}

pub unsafe extern "C" fn clSetUserEventStatus(event: cl_event, status: cl_int) -> cl_int {
    // The gate opens first: the client's callbacks may release the event during the call.
    let is_proxy = lock::with(|layer| {
        if status <= CL_COMPLETE {
            layer.world.events.open(Event(event));
        }
        layer.world.events.proxy(Event(event)).is_some()
    });
    match is_proxy {
        Some(true) => CL_INVALID_EVENT,
        // SAFETY: see the comment of `entry`.
        _ => unsafe { next!(clSetUserEventStatus(event, status)) },
    }
}
