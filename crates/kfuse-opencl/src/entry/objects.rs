//! Creating, retaining and releasing queues and memory objects.

use std::ffi::c_void;

use opencl_sys::*;

use super::settle;
use crate::driver::{Context, Counted, Device, Mem, Queue, next};
use crate::layer::Layer;
use crate::lock;

/// A pointer of the client's that only goes back to the client.
#[derive(Clone, Copy)]
pub struct Data(pub *mut c_void);

// SAFETY: OpenCL lets a callback run on any thread.
unsafe impl Send for Data {}

impl Data {
    pub fn get(self) -> *mut c_void {
        self.0
    }
}

/// Tells the layer of an object, if the driver has created it.
pub fn noting(object: *mut c_void, note: impl FnOnce(&mut Layer)) -> *mut c_void {
    if !object.is_null() {
        lock::with(note);
    }
    object
}

pub unsafe extern "C" fn clCreateCommandQueue(
    context: cl_context,
    device: cl_device_id,
    properties: cl_command_queue_properties,
    error: *mut cl_int,
) -> cl_command_queue {
    // SAFETY: see the comment of `entry`.
    let queue = unsafe { next!(clCreateCommandQueue(context, device, properties, error)) };
    noting(queue, |layer| {
        layer.add_queue(Queue(queue), Context(context), Device(device))
    })
}

pub unsafe extern "C" fn clCreateCommandQueueWithProperties(
    context: cl_context,
    device: cl_device_id,
    properties: *const cl_queue_properties,
    error: *mut cl_int,
) -> cl_command_queue {
    // SAFETY: see the comment of `entry`.
    let queue = unsafe {
        next!(clCreateCommandQueueWithProperties(
            context, device, properties, error
        ))
    };
    noting(queue, |layer| {
        layer.add_queue(Queue(queue), Context(context), Device(device))
    })
}

pub unsafe extern "C" fn clRetainCommandQueue(queue: cl_command_queue) -> cl_int {
    lock::with(|layer| {
        layer
            .world
            .queues
            .get_mut(&Queue(queue))
            .map(|it| it.references += 1)
    });
    Queue(queue).retain().err().unwrap_or(CL_SUCCESS)
}

pub unsafe extern "C" fn clReleaseCommandQueue(queue: cl_command_queue) -> cl_int {
    settle(lock::with(|layer| layer.release_queue(Queue(queue))));
    Queue(queue).release()
}

pub unsafe extern "C" fn clSetCommandQueueProperty(
    queue: cl_command_queue,
    properties: cl_command_queue_properties,
    enable: cl_bool,
    old: *mut cl_command_queue_properties,
) -> cl_int {
    settle(lock::with(|layer| {
        if let Some(state) = layer.world.queues.get_mut(&Queue(queue)) {
            state.objection = Some("the program changes its queue's properties");
        }
        layer.settle_all("clSetCommandQueueProperty")
    }));
    // SAFETY: see the comment of `entry`.
    unsafe { next!(clSetCommandQueueProperty(queue, properties, enable, old)) }
}

fn note_buffer(
    buffer: cl_mem,
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
) -> cl_mem {
    let host = (flags & CL_MEM_USE_HOST_PTR != 0).then_some(host.addr() as u64);
    noting(buffer, |layer| {
        layer
            .world
            .memory
            .add_buffer(Mem(buffer), Context(context), flags, size as u64, host)
    })
}

pub unsafe extern "C" fn clCreateBuffer(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: see the comment of `entry`.
    let buffer = unsafe { next!(clCreateBuffer(context, flags, size, host, error)) };
    note_buffer(buffer, context, flags, size, host)
}

pub unsafe extern "C" fn clCreateBufferWithProperties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: see the comment of `entry`.
    unsafe {
        let buffer = next!(clCreateBufferWithProperties(
            context, properties, flags, size, host, error
        ));
        match properties.as_ref() {
            None | Some(0) => note_buffer(buffer, context, flags, size, host),
            // It may be memory that another interface reads, so it stays unknown.
            Some(_) => buffer,
        }
    }
}

pub unsafe extern "C" fn clCreateSubBuffer(
    parent: cl_mem,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: *const c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: see the comment of `entry`.
    let buffer = unsafe { next!(clCreateSubBuffer(parent, flags, kind, region, error)) };
    noting(buffer, |layer| {
        if kind != CL_BUFFER_CREATE_TYPE_REGION {
            return layer.world.memory.note_image(Mem(parent));
        }
        // SAFETY: the driver has just read it as that.
        let cl_buffer_region { origin, size } = unsafe { *region.cast() };
        let bytes = origin as u64..(origin + size) as u64;
        layer
            .world
            .memory
            .add_sub_buffer(Mem(buffer), Mem(parent), flags, bytes);
    })
}

unsafe fn note_image(image: cl_mem, description: *const cl_image_desc) -> cl_mem {
    noting(image, |layer| {
        // SAFETY: the driver has made an image of it.
        let buffer = unsafe { (*description).buffer };
        layer.world.memory.note_image(Mem(buffer));
    })
}

pub unsafe extern "C" fn clCreateImage(
    context: cl_context,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: see the comment of `entry`.
    unsafe {
        note_image(
            next!(clCreateImage(
                context,
                flags,
                format,
                description,
                host,
                error
            )),
            description,
        )
    }
}

pub unsafe extern "C" fn clCreateImageWithProperties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    format: *const cl_image_format,
    description: *const cl_image_desc,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: see the comment of `entry`.
    unsafe {
        let image = next!(clCreateImageWithProperties(
            context,
            properties,
            flags,
            format,
            description,
            host,
            error
        ));
        note_image(image, description)
    }
}

pub unsafe extern "C" fn clRetainMemObject(object: cl_mem) -> cl_int {
    match lock::with(|layer| layer.world.memory.retain(Mem(object))) {
        Some(false) => CL_SUCCESS,
        _ => Mem(object).retain().err().unwrap_or(CL_SUCCESS),
    }
}

pub unsafe extern "C" fn clReleaseMemObject(object: cl_mem) -> cl_int {
    let Some((unfinished, due)) = lock::with(|layer| layer.release_buffer(Mem(object))) else {
        return Mem(object).release();
    };
    settle(Some(unfinished));
    due.into_iter()
        .map(Mem::release)
        .min()
        .unwrap_or(CL_SUCCESS)
}

pub unsafe extern "C" fn clReleaseSampler(sampler: cl_sampler) -> cl_int {
    // It may be an argument of a held launch.
    lock::with(|layer| layer.end_all("clReleaseSampler"));
    // SAFETY: see the comment of `entry`.
    unsafe { next!(clReleaseSampler(sampler)) }
}

pub unsafe extern "C" fn clSVMAlloc(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> *mut c_void {
    // SAFETY: see the comment of `entry`.
    let pointer = unsafe { next!(clSVMAlloc(context, flags, size, alignment)) };
    noting(pointer, |layer| layer.world.memory.add_svm(pointer.addr()))
}

pub unsafe extern "C" fn clSVMFree(context: cl_context, pointer: *mut c_void) {
    lock::with(|layer| {
        layer.end_all("clSVMFree");
        layer.world.memory.free_svm(pointer.addr());
    });
    // SAFETY: see the comment of `entry`.
    unsafe { next!(clSVMFree(context, pointer)) }
}

type Destructor = unsafe extern "C" fn(*mut c_void, *mut c_void);

/// Runs a destructor's callback outside the lock: the layer's own release may be an object's last.
unsafe extern "C" fn destroyed(object: *mut c_void, data: *mut c_void) {
    // SAFETY: this is the box from below, and the driver calls once.
    let (function, data) = *unsafe { Box::from_raw(data.cast::<(Destructor, Data)>()) };
    let object = Data(object);
    // SAFETY: this is the call that the client has asked for.
    lock::outside(move || unsafe { function(object.get(), data.get()) });
}

macro_rules! destructors {
    ($($name:ident)*) => {$(
        pub unsafe extern "C" fn $name(object: *mut c_void, function: Option<Destructor>, data: *mut c_void) -> cl_int {
            // SAFETY: the box lives until `destroyed` takes it, or until the driver refuses the callback.
            unsafe {
                let Some(function) = function else {
                    return next!($name(object, None, data));
                };
                let own = Box::into_raw(Box::new((function, Data(data))));
                let code = next!($name(object, Some(destroyed), own.cast()));
                if code != CL_SUCCESS {
                    drop(Box::from_raw(own));
                }
                code
            }
        }
    )*};
}

destructors! { clSetMemObjectDestructorCallback clSetContextDestructorCallback clSetProgramReleaseCallback }
