//! The functions that the loader calls in place of the driver's.
//!
//! Each has OpenCL's own name and parameters, and is as safe to call as the driver's function with
//! the same arguments: it reads the client's memory only where the driver would, or has just done so.
//! That is the reason for every `unsafe` block here which gives no other.
#![allow(unsafe_code, non_snake_case, clippy::too_many_arguments)]

mod commands;
mod contexts;
mod events;
mod extensions;
mod kernels;
mod objects;
mod passing;
mod programs;
mod usm;

use std::ffi::c_void;
use std::{mem, ptr, slice};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100, CL_LAYER_NAME};
use opencl_sys::*;

use crate::events::Shared;
use crate::{driver, process};

const ENTRIES: usize = size_of::<cl_icd_dispatch>() / size_of::<usize>();

/// Lists the functions of the table that the layer replaces.
macro_rules! replaced {
    ($($module:ident: $($name:ident)*;)*) => {
        /// Where the next table has no function, the layer has none either.
        fn replace(table: &mut cl_icd_dispatch) {
            $($(if table.$name.is_some() {
                table.$name = Some($module::$name);
            })*)*
        }

        fn replacement(name: &str) -> Option<*mut c_void> {
            match name {
                $($(stringify!($name) => Some($module::$name as *mut c_void),)*)*
                _ => None,
            }
        }
    };
}

replaced! {
    commands: clEnqueueNDRangeKernel clEnqueueFillBuffer clEnqueueCopyBuffer clEnqueueMigrateMemObjects
        clFlush clFinish;
    passing: clEnqueueReadBuffer clEnqueueWriteBuffer clEnqueueReadBufferRect clEnqueueWriteBufferRect
        clEnqueueCopyBufferRect clEnqueueReadImage clEnqueueWriteImage clEnqueueCopyImage
        clEnqueueFillImage clEnqueueCopyImageToBuffer clEnqueueCopyBufferToImage clEnqueueMapBuffer
        clEnqueueMapImage clEnqueueUnmapMemObject clEnqueueTask clEnqueueNativeKernel clEnqueueMarker
        clEnqueueWaitForEvents clEnqueueBarrier clEnqueueMarkerWithWaitList clEnqueueBarrierWithWaitList
        clEnqueueAcquireGLObjects clEnqueueReleaseGLObjects clEnqueueAcquireEGLObjectsKHR
        clEnqueueReleaseEGLObjectsKHR clEnqueueSVMFree clEnqueueSVMMemcpy clEnqueueSVMMemFill
        clEnqueueSVMMap clEnqueueSVMUnmap clEnqueueSVMMigrateMem;
    contexts: clCreateContext clCreateContextFromType clRetainContext clReleaseContext;
    events: clWaitForEvents clGetEventInfo clGetEventProfilingInfo clRetainEvent clReleaseEvent
        clSetEventCallback clCreateUserEvent clSetUserEventStatus;
    objects: clCreateCommandQueue clCreateCommandQueueWithProperties clRetainCommandQueue
        clReleaseCommandQueue clSetCommandQueueProperty clCreateBuffer clCreateBufferWithProperties
        clCreateSubBuffer clCreateImage clCreateImageWithProperties clRetainMemObject clReleaseMemObject
        clReleaseSampler clSVMAlloc clSVMFree clSetMemObjectDestructorCallback
        clSetContextDestructorCallback clSetProgramReleaseCallback;
    programs: clCreateProgramWithSource clCreateProgramWithIL clCreateProgramWithBinary
        clSetProgramSpecializationConstant clBuildProgram clCompileProgram clGetProgramInfo
        clRetainProgram clReleaseProgram;
    kernels: clCreateKernel clCreateKernelsInProgram clCloneKernel clRetainKernel clReleaseKernel
        clSetKernelArg clSetKernelArgSVMPointer clSetKernelExecInfo clGetKernelWorkGroupInfo
        clGetKernelSubGroupInfo clGetKernelSubGroupInfoKHR;
    extensions: clGetExtensionFunctionAddress clGetExtensionFunctionAddressForPlatform;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clGetLayerInfo(
    name: cl_uint,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    let bytes = match name {
        CL_LAYER_API_VERSION => &CL_LAYER_API_VERSION_100.to_ne_bytes()[..],
        CL_LAYER_NAME => b"kfuse\0",
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: see the module's comment.
    unsafe { answer(bytes, (size, value, size_out)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayer(
    count: cl_uint,
    target: *const cl_icd_dispatch,
    count_out: *mut cl_uint,
    table_out: *mut *const cl_icd_dispatch,
) -> cl_int {
    if target.is_null() || count_out.is_null() || table_out.is_null() {
        return CL_INVALID_VALUE;
    }
    let count = ENTRIES.min(count as usize);
    // SAFETY: a table is a list of pointers that may be null, and the target has `count` of them.
    let mut table = unsafe {
        let mut table: cl_icd_dispatch = mem::zeroed();
        ptr::copy_nonoverlapping(target.cast::<usize>(), (&raw mut table).cast(), count);
        table
    };
    // A layer that is listed twice would call itself.
    if table.clFinish.map(|it| it as *mut c_void) == replacement("clFinish") {
        return CL_INVALID_OPERATION;
    }
    driver::set_table(table);
    process::load();
    replace(&mut table);
    // SAFETY: neither is null.
    unsafe { (*count_out, *table_out) = (count as cl_uint, Box::leak(Box::new(table))) };
    CL_SUCCESS
}

/// Newer versions of ocl-icd pass over a layer that lacks this function or the next.
#[unsafe(no_mangle)]
unsafe extern "C" fn clInitLayerWithProperties(
    count: cl_uint,
    target: *const cl_icd_dispatch,
    count_out: *mut cl_uint,
    table_out: *mut *const cl_icd_dispatch,
    _properties: *const cl_properties,
) -> cl_int {
    // SAFETY: see the module's comment.
    unsafe { clInitLayer(count, target, count_out, table_out) }
}

/// Another loader may still use the layer, so its work ends only with the process.
#[unsafe(no_mangle)]
extern "C" fn clDeinitLayer() -> cl_int {
    CL_SUCCESS
}

/// Answers a query with these bytes.
unsafe fn answer(
    bytes: &[u8],
    (size, value, size_out): (usize, *mut c_void, *mut usize),
) -> cl_int {
    if !value.is_null() && size < bytes.len() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: each is null or has the room that the caller states.
    unsafe {
        if !value.is_null() {
            ptr::copy_nonoverlapping(bytes.as_ptr(), value.cast(), bytes.len());
        }
        if let Some(size_out) = size_out.as_mut() {
            *size_out = bytes.len();
        }
    }
    CL_SUCCESS
}

/// The client's list. `None` unless both a count and a pointer are given, or neither.
unsafe fn list<'a, T>(count: usize, items: *const T) -> Option<&'a [T]> {
    match (count, items.is_null()) {
        (0, true) => Some(&[]),
        (0, false) | (_, true) => None,
        // SAFETY: see the module's comment.
        _ => Some(unsafe { slice::from_raw_parts(items, count) }),
    }
}

/// Waits, outside the lock, for commands that were reported complete early.
fn settle(events: Option<Vec<Shared>>) {
    // Their client believes that they worked, and nothing can change that now.
    events
        .into_iter()
        .flatten()
        .for_each(|it| _ = it.get().wait());
}
