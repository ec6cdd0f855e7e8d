//! Counts the client's references to contexts.

use std::ffi::{c_char, c_void};

use opencl_sys::*;

use super::objects::noting;
use super::settle;
use crate::driver::{Context, next};
use crate::lock;

type Notify = Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)>;

pub unsafe extern "C" fn clCreateContext(
    properties: *const cl_context_properties,
    count: cl_uint,
    devices: *const cl_device_id,
    notify: Notify,
    data: *mut c_void,
    error: *mut cl_int,
) -> cl_context {
    // SAFETY: see the comment of `entry`.
    let context = unsafe {
        next!(clCreateContext(
            properties, count, devices, notify, data, error
        ))
    };
    noting(context, |layer| layer.retain_context(Context(context)))
}

pub unsafe extern "C" fn clCreateContextFromType(
    properties: *const cl_context_properties,
    kind: cl_device_type,
    notify: Notify,
    data: *mut c_void,
    error: *mut cl_int,
) -> cl_context {
    // SAFETY: see the comment of `entry`.
    let context = unsafe {
        next!(clCreateContextFromType(
            properties, kind, notify, data, error
        ))
    };
    noting(context, |layer| layer.retain_context(Context(context)))
}

pub unsafe extern "C" fn clRetainContext(context: cl_context) -> cl_int {
    // SAFETY: see the comment of `entry`.
    let code = unsafe { next!(clRetainContext(context)) };
    if code == CL_SUCCESS {
        lock::with(|layer| layer.retain_context(Context(context)));
    }
    code
}

pub unsafe extern "C" fn clReleaseContext(context: cl_context) -> cl_int {
    settle(lock::with(|layer| layer.release_context(Context(context))));
    // SAFETY: see the comment of `entry`.
    unsafe { next!(clReleaseContext(context)) }
}
