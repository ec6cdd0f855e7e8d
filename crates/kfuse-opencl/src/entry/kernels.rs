//! Calls about kernels. Those that set or read arguments hold the lock, since the timer's thread
//! may be running a held launch with that kernel's earlier arguments.

use std::ffi::{c_char, c_void};
use std::ptr;

use opencl_sys::*;

use super::list;
use super::objects::noting;
use crate::driver::{self, Counted, Kernel, Mem, PointerSetter, Program, next};
use crate::kernels::Argument;
use crate::layer::Layer;
use crate::lock;

fn note_kernel(layer: &mut Layer, kernel: cl_kernel, program: cl_program) {
    let (context, code) = layer.world.programs.code(Program(program));
    layer.world.kernels.add(Kernel(kernel), context, code);
}

/// Makes a call under the lock and tells the layer its result, or without the lock if that fails.
fn locked<T: Copy>(call: impl Fn() -> T, note: impl FnOnce(&mut Layer, T)) -> T {
    let mut result = None;
    lock::with(|layer| note(layer, *result.insert(call())));
    result.unwrap_or_else(call)
}

pub unsafe extern "C" fn clCreateKernel(
    program: cl_program,
    name: *const c_char,
    error: *mut cl_int,
) -> cl_kernel {
    // SAFETY: see the comment of `entry`.
    let kernel = unsafe { next!(clCreateKernel(program, name, error)) };
    noting(kernel, |layer| note_kernel(layer, kernel, program))
}

pub unsafe extern "C" fn clCreateKernelsInProgram(
    program: cl_program,
    room: cl_uint,
    kernels: *mut cl_kernel,
    count_out: *mut cl_uint,
) -> cl_int {
    let mut own = 0;
    let count = if count_out.is_null() {
        &raw mut own
    } else {
        count_out
    };
    // SAFETY: see the comment of `entry`.
    unsafe {
        let code = next!(clCreateKernelsInProgram(program, room, kernels, count));
        if code == CL_SUCCESS
            && let Some(kernels) = list(room.min(*count) as usize, kernels)
        {
            lock::with(|layer| {
                kernels
                    .iter()
                    .for_each(|&it| note_kernel(layer, it, program))
            });
        }
        code
    }
}

pub unsafe extern "C" fn clCloneKernel(kernel: cl_kernel, error: *mut cl_int) -> cl_kernel {
    // SAFETY: see the comment of `entry`.
    locked(
        || unsafe { next!(clCloneKernel(kernel, error)) },
        |layer, clone| {
            if !clone.is_null() {
                layer.world.kernels.add_clone(Kernel(clone), Kernel(kernel));
            }
        },
    )
}

pub unsafe extern "C" fn clRetainKernel(kernel: cl_kernel) -> cl_int {
    lock::with(|layer| layer.world.kernels.retain(Kernel(kernel)));
    Kernel(kernel).retain().err().unwrap_or(CL_SUCCESS)
}

pub unsafe extern "C" fn clReleaseKernel(kernel: cl_kernel) -> cl_int {
    match lock::with(|layer| layer.release_kernel(Kernel(kernel))) {
        Some(true) => CL_SUCCESS,
        _ => Kernel(kernel).release(),
    }
}

pub unsafe extern "C" fn clSetKernelArg(
    kernel: cl_kernel,
    index: cl_uint,
    size: usize,
    value: *const c_void,
) -> cl_int {
    // SAFETY: see the comment of `entry`.
    locked(
        || unsafe { next!(clSetKernelArg(kernel, index, size, value)) },
        |layer, code| {
            if code != CL_SUCCESS {
                return;
            }
            // SAFETY: the driver has just read these bytes.
            let bytes = unsafe { list(size, value.cast::<u8>()) }.unwrap_or_default();
            let handle = (bytes.try_into())
                .map(|it| Mem(ptr::with_exposed_provenance_mut(usize::from_ne_bytes(it))));
            let argument = match handle.ok().and_then(|it| layer.world.memory.buffer(it)) {
                Some(buffer) => Argument::Buffer(buffer.clone()),
                None if value.is_null() => Argument::Size(size),
                None => Argument::Bytes(smallvec::SmallVec::from_slice(bytes)),
            };
            layer.world.kernels.set(Kernel(kernel), index, argument);
        },
    )
}

pub unsafe fn set_pointer(
    setter: Option<PointerSetter>,
    kernel: cl_kernel,
    index: cl_uint,
    pointer: *const c_void,
) -> cl_int {
    let Some(setter) = setter else {
        return CL_INVALID_OPERATION;
    };
    // SAFETY: see the comment of `entry`.
    locked(
        || unsafe { setter(kernel, index, pointer) },
        |layer, code| {
            if code == CL_SUCCESS {
                let argument = Argument::Pointer(pointer.expose_provenance(), setter);
                layer.world.kernels.set(Kernel(kernel), index, argument);
            }
        },
    )
}

pub unsafe extern "C" fn clSetKernelArgSVMPointer(
    kernel: cl_kernel,
    index: cl_uint,
    pointer: *const c_void,
) -> cl_int {
    // SAFETY: see the comment of `entry`.
    unsafe {
        set_pointer(
            driver::table().clSetKernelArgSVMPointer,
            kernel,
            index,
            pointer,
        )
    }
}

pub unsafe extern "C" fn clSetKernelExecInfo(
    kernel: cl_kernel,
    name: cl_kernel_exec_info,
    size: usize,
    value: *const c_void,
) -> cl_int {
    let flags = [
        CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL,
        CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL,
        CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL,
    ];
    // SAFETY: see the comment of `entry`.
    unsafe {
        // To allow a kernel more does no harm to its earlier launches, and SYCL does so all the time.
        let is_flag = flags.contains(&name) && size == size_of::<cl_bool>();
        if !(is_flag && list(size, value.cast::<u8>()) == Some(&CL_TRUE.to_ne_bytes())) {
            lock::with(|layer| layer.change_kernel(Kernel(kernel)));
        }
        locked(
            || next!(clSetKernelExecInfo(kernel, name, size, value)),
            |_, _| (),
        )
    }
}

pub unsafe extern "C" fn clGetKernelWorkGroupInfo(
    kernel: cl_kernel,
    device: cl_device_id,
    name: cl_kernel_work_group_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    // SAFETY: see the comment of `entry`.
    locked(
        || unsafe {
            next!(clGetKernelWorkGroupInfo(
                kernel, device, name, size, value, size_out
            ))
        },
        |_, _| (),
    )
}

macro_rules! sub_group_queries {
    ($($name:ident)*) => {$(
        pub unsafe extern "C" fn $name(
            kernel: cl_kernel,
            device: cl_device_id,
            name: cl_kernel_sub_group_info,
            input_size: usize,
            input: *const c_void,
            size: usize,
            value: *mut c_void,
            size_out: *mut usize,
        ) -> cl_int {
            // A size that the kernel requires is kept in fused code.
            if name != CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL {
                lock::with(|layer| layer.ask_sub_groups(Kernel(kernel)));
            }
            // SAFETY: see the comment of `entry`.
            unsafe { next!($name(kernel, device, name, input_size, input, size, value, size_out)) }
        }
    )*};
}

sub_group_queries! { clGetKernelSubGroupInfo clGetKernelSubGroupInfoKHR }
