//! Wrappers for Intel's unified shared memory (USM).
//!
//! A wrapper must call the function of the driver that it was handed out for, and has no argument
//! that says which that is. So there is one set of wrappers for each of a few drivers.

use std::ffi::c_void;
use std::mem::transmute;
use std::sync::OnceLock;

use opencl_sys::*;

use super::commands::{Sort, offer, short_pattern};
use super::kernels::set_pointer;
use super::objects::noting;
use super::passing::{Waits, pass};
use crate::command::{Command, Place};
use crate::driver::{Absent, Context, Usm};
use crate::layer::World;
use crate::lock;

static DRIVERS: [OnceLock<Functions>; 4] = [const { OnceLock::new() }; 4];

/// Lists the functions, each with its type.
macro_rules! functions {
    ($($name:ident: $ty:ty,)*) => {
        pub const NAMES: &[&str] = &[$(stringify!($name)),*];

        struct Functions {
            $($name: $ty,)*
        }

        impl Functions {
            fn find(find: impl Fn(&str) -> *mut c_void) -> Self {
                // SAFETY: each address is null, or that of the driver's function of this name.
                unsafe { Self { $($name: transmute::<*mut c_void, $ty>(find(stringify!($name))),)* } }
            }
        }

        fn wrapper_for<const DRIVER: usize>(name: &str) -> Option<*mut c_void> {
            let own = Functions { $($name: Some($name::<DRIVER>),)* };
            match name {
                $(stringify!($name) => own.$name.map(|it| it as *mut c_void),)*
                _ => None,
            }
        }
    };
}

functions! {
    clHostMemAllocINTEL: clHostMemAllocINTEL_t,
    clDeviceMemAllocINTEL: clDeviceMemAllocINTEL_t,
    clSharedMemAllocINTEL: clSharedMemAllocINTEL_t,
    clMemFreeINTEL: clMemFreeINTEL_t,
    clMemBlockingFreeINTEL: clMemFreeINTEL_t,
    clSetKernelArgMemPointerINTEL: clSetKernelArgMemPointerINTEL_t,
    clEnqueueMemFillINTEL: clEnqueueMemFillINTEL_t,
    clEnqueueMemcpyINTEL: clEnqueueMemcpyINTEL_t,
    clEnqueueMemsetINTEL: clEnqueueMemsetINTEL_t,
    clEnqueueMemAdviseINTEL: clEnqueueMemAdviseINTEL_t,
    clEnqueueMigrateMemINTEL: clEnqueueMigrateMemINTEL_t,
}

/// The wrapper for a function of the driver in which `find` looks, if there is one.
pub fn wrapper(name: &str, find: impl Fn(&str) -> *mut c_void) -> Option<*mut c_void> {
    NAMES.contains(&name).then_some(())?;
    let identity = find("clHostMemAllocINTEL");
    let is_it = |slot: &OnceLock<Functions>| {
        let functions = slot.get_or_init(|| Functions::find(&find));
        functions.clHostMemAllocINTEL.map(|it| it as *mut c_void) == Some(identity)
    };
    let sets = [
        wrapper_for::<0>,
        wrapper_for::<1>,
        wrapper_for::<2>,
        wrapper_for::<3>,
    ];
    sets[DRIVERS.iter().position(is_it)?](name)
}

/// Calls the function of a wrapper's driver.
macro_rules! real {
    ($name:ident($($argument:expr),*)) => {
        match DRIVERS[DRIVER].wait().$name {
            Some(function) => function($($argument),*),
            None => Absent::VALUE,
        }
    };
}

fn note_allocation<const DRIVER: usize>(
    pointer: *mut c_void,
    context: cl_context,
    size: usize,
) -> *mut c_void {
    let functions = DRIVERS[DRIVER].wait();
    let usm = Usm {
        set_pointer: functions.clSetKernelArgMemPointerINTEL,
        fill: functions.clEnqueueMemFillINTEL,
        copy: functions.clEnqueueMemcpyINTEL,
    };
    noting(pointer, |layer| {
        layer
            .world
            .memory
            .add_usm(Context(context), usm, pointer.expose_provenance(), size)
    })
}

macro_rules! allocating {
    ($($name:ident($($device:ident)?);)*) => {$(
        unsafe extern "C" fn $name<const DRIVER: usize>(
            context: cl_context,
            $($device: cl_device_id,)?
            properties: *const cl_mem_properties_intel,
            size: usize,
            alignment: cl_uint,
            error: *mut cl_int,
        ) -> *mut c_void {
            // SAFETY: see the comment of `entry`.
            let pointer = unsafe { real!($name(context, $($device,)? properties, size, alignment, error)) };
            note_allocation::<DRIVER>(pointer, context, size)
        }
    )*};
}

allocating! {
    clHostMemAllocINTEL();
    clDeviceMemAllocINTEL(device);
    clSharedMemAllocINTEL(device);
}

macro_rules! freeing {
    ($($name:ident)*) => {$(
        unsafe extern "C" fn $name<const DRIVER: usize>(context: cl_context, pointer: *mut c_void) -> cl_int {
            super::settle(lock::with(|layer| layer.free_usm(Context(context), pointer.addr())));
            // SAFETY: see the comment of `entry`.
            unsafe { real!($name(context, pointer)) }
        }
    )*};
}

freeing! { clMemFreeINTEL clMemBlockingFreeINTEL }

unsafe extern "C" fn clSetKernelArgMemPointerINTEL<const DRIVER: usize>(
    kernel: cl_kernel,
    index: cl_uint,
    pointer: *const c_void,
) -> cl_int {
    // SAFETY: see the comment of `entry`.
    unsafe {
        set_pointer(
            DRIVERS[DRIVER].wait().clSetKernelArgMemPointerINTEL,
            kernel,
            index,
            pointer,
        )
    }
}

unsafe extern "C" fn clEnqueueMemFillINTEL<const DRIVER: usize>(
    queue: cl_command_queue,
    to: *mut c_void,
    pattern: *const c_void,
    unit: usize,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    // SAFETY: see the comment of `entry`.
    unsafe {
        let describe = |world: &World| {
            Command::fill(
                Place::in_usm(&world.memory, to.addr(), size)?,
                size,
                short_pattern(pattern, unit)?,
            )
        };
        offer(
            (queue, Waits(count, waits), event),
            Sort::Other,
            describe,
            |Waits(count, waits)| {
                real!(clEnqueueMemFillINTEL(
                    queue, to, pattern, unit, size, count, waits, event
                ))
            },
        )
    }
}

unsafe extern "C" fn clEnqueueMemcpyINTEL<const DRIVER: usize>(
    queue: cl_command_queue,
    blocks: cl_bool,
    to: *mut c_void,
    from: *const c_void,
    size: usize,
    count: cl_uint,
    waits: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let describe = |world: &World| {
        let place = |address| Place::in_usm(&world.memory, address, size);
        Command::copy(place(from.addr())?, place(to.addr())?, size).filter(|_| blocks == CL_FALSE)
    };
    // SAFETY: see the comment of `entry`.
    unsafe {
        offer(
            (queue, Waits(count, waits), event),
            Sort::Other,
            describe,
            |Waits(count, waits)| {
                real!(clEnqueueMemcpyINTEL(
                    queue, blocks, to, from, size, count, waits, event
                ))
            },
        )
    }
}

macro_rules! passing {
    ($($name:ident($($parameter:ident: $ty:ty),*);)*) => {$(
        unsafe extern "C" fn $name<const DRIVER: usize>(
            queue: cl_command_queue,
            $($parameter: $ty,)*
            count: cl_uint,
            waits: *const cl_event,
            event: *mut cl_event,
        ) -> cl_int {
            // SAFETY: see the comment of `entry`.
            unsafe {
                pass(queue, Waits(count, waits), stringify!($name), false, |Waits(count, waits)| {
                    real!($name(queue, $($parameter,)* count, waits, event))
                })
            }
        }
    )*};
}

passing! {
    clEnqueueMemsetINTEL(to: *mut c_void, value: cl_int, size: usize);
    clEnqueueMemAdviseINTEL(pointer: *const c_void, size: usize, advice: cl_mem_advice_intel);
    clEnqueueMigrateMemINTEL(pointer: *const c_void, size: usize, flags: cl_mem_migration_flags);
}
