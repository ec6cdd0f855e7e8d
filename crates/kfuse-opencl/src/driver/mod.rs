//! The calls that go on to the driver, through the table that the loader gave the layer.
//!
//! The functions here are safe to call with handles that are alive. The rest of the layer keeps a
//! handle only while the client or the layer itself holds a reference to its object.
#![allow(unsafe_code)]

mod commands;
mod info;
mod programs;

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{CL_INVALID_OPERATION, CL_SUCCESS, cl_int};

pub use commands::*;
pub use programs::*;

/// An error code.
pub type Result<T> = std::result::Result<T, cl_int>;

static TABLE: AtomicPtr<cl_icd_dispatch> = AtomicPtr::new(ptr::null_mut());

/// Calls a function of the next layer or of the driver.
macro_rules! next {
    ($name:ident($($argument:expr),* $(,)?)) => {
        match $crate::driver::table().$name {
            Some(function) => function($($argument),*),
            None => $crate::driver::Absent::VALUE,
        }
    };
}
pub(crate) use next;

/// What a function gives that the loader does not have.
pub trait Absent {
    const VALUE: Self;
}

impl Absent for cl_int {
    const VALUE: Self = CL_INVALID_OPERATION;
}

impl Absent for *mut c_void {
    const VALUE: Self = ptr::null_mut();
}

impl Absent for () {
    const VALUE: Self = ();
}

/// Sends all later calls through this table.
///
/// A process may have two loaders. Each of their functions finds the driver from the object that it
/// is given, so either table serves both, as long as its library stays loaded.
pub fn set_table(table: cl_icd_dispatch) {
    let function = table.clFinish.map_or(ptr::null(), |it| it as *const c_void);
    if let Some(library) = library_at(function) {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        // SAFETY: the name ends with a NUL, and nothing new is loaded.
        unsafe { libc::dlopen(library.as_ptr(), flags) };
    }
    TABLE.store(Box::leak(Box::new(table)), Ordering::Release);
}

pub fn table() -> &'static cl_icd_dispatch {
    // SAFETY: a table is set before the loader learns of any function here, and is never freed.
    unsafe { &*TABLE.load(Ordering::Acquire) }
}

/// The file of this library.
pub fn own_path() -> Option<PathBuf> {
    let name = library_at(own_path as *const c_void)?;
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

fn library_at(address: *const c_void) -> Option<std::ffi::CString> {
    let mut found = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` takes any address, and fills `found` if it succeeds.
    unsafe {
        (libc::dladdr(address, found.as_mut_ptr()) != 0).then_some(())?;
        let name = found.assume_init().dli_fname;
        (!name.is_null()).then(|| CStr::from_ptr(name).to_owned())
    }
}

/// Has a function called when the process exits, before all that were registered earlier.
pub fn at_exit(function: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the function is there at the exit.
    unsafe { libc::atexit(function) };
}

/// Has a function called in each process that is forked from this one.
pub fn at_fork(function: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the function stays.
    unsafe { libc::pthread_atfork(None, None, Some(function)) };
}

pub fn is_main_thread() -> bool {
    // SAFETY: these only ask the kernel.
    unsafe { libc::gettid() == libc::getpid() }
}

fn check(code: cl_int) -> Result<()> {
    if code == CL_SUCCESS {
        Ok(())
    } else {
        Err(code)
    }
}

/// An object that has a count of references.
pub trait Counted: Copy {
    fn retain(self) -> Result<()>;
    fn release(self) -> cl_int;
}

macro_rules! handles {
    ($($name:ident: $retain:ident, $release:ident;)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name(pub *mut c_void);

        // SAFETY: OpenCL's objects serve any thread. A kernel's arguments are set under the lock.
        unsafe impl Send for $name {}
        // SAFETY: as above.
        unsafe impl Sync for $name {}

        impl Counted for $name {
            fn retain(self) -> Result<()> {
                // SAFETY: the handle is alive.
                check(unsafe { next!($retain(self.0)) })
            }

            fn release(self) -> cl_int {
                // SAFETY: the caller gives up a reference that it has.
                unsafe { next!($release(self.0)) }
            }
        }
    )*};
}

handles! {
    Context: clRetainContext, clReleaseContext;
    Device: clRetainDevice, clReleaseDevice;
    Queue: clRetainCommandQueue, clReleaseCommandQueue;
    Mem: clRetainMemObject, clReleaseMemObject;
    Program: clRetainProgram, clReleaseProgram;
    Kernel: clRetainKernel, clReleaseKernel;
    Event: clRetainEvent, clReleaseEvent;
}

/// A reference of the layer's own.
#[derive(Debug)]
pub struct Owned<T: Counted>(T);

impl<T: Counted> Owned<T> {
    /// Takes one more reference.
    pub fn share(handle: T) -> Result<Self> {
        handle.retain().map(|()| Self(handle))
    }

    pub fn get(&self) -> T {
        self.0
    }
}

impl<T: Counted> Drop for Owned<T> {
    fn drop(&mut self) {
        self.0.release();
    }
}
