//! Hands out extensions' functions. The client calls those directly, and not through the loader.

use std::ffi::{CStr, CString, c_char, c_void};

use opencl_sys::*;

use super::{replacement, settle, usm};
use crate::driver::next;
use crate::lock;

/// Functions with such names give commands, or change what commands do or can read.
const CONSEQUENTIAL: [&str; 5] = [
    "clEnqueue",
    "clCommand",
    "clSetKernelArg",
    "clSetProgram",
    "clCreateImage",
];

pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: *const c_char) -> *mut c_void {
    // SAFETY: see the comment of `entry`.
    unsafe { hand_out(name, |name| next!(clGetExtensionFunctionAddress(name))) }
}

pub unsafe extern "C" fn clGetExtensionFunctionAddressForPlatform(
    platform: cl_platform_id,
    name: *const c_char,
) -> *mut c_void {
    // SAFETY: see the comment of `entry`.
    unsafe {
        hand_out(name, |name| {
            next!(clGetExtensionFunctionAddressForPlatform(platform, name))
        })
    }
}

unsafe fn hand_out(
    name: *const c_char,
    find: impl Fn(*const c_char) -> *mut c_void,
) -> *mut c_void {
    let real = find(name);
    if real.is_null() || name.is_null() {
        return real;
    }
    // SAFETY: see the comment of `entry`.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    let find = |name: &str| find(CString::new(name).unwrap_or_default().as_ptr());
    // Drivers also hand out functions of the core, such as the one for specialization constants.
    if let Some(own) = replacement(&name).or_else(|| usm::wrapper(&name, find)) {
        return own;
    }
    if CONSEQUENTIAL.iter().any(|it| name.starts_with(it)) || usm::NAMES.contains(&&*name) {
        settle(lock::with(|layer| {
            let unfinished = layer.settle_all("a request for an extension's function");
            layer.give_up(format!(
                "the program asked for `{name}`, whose calls the layer cannot see"
            ));
            layer.world.events.expose();
            unfinished
        }));
    }
    real
}
