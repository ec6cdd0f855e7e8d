//! Closures as OpenCL's callbacks.

use std::ffi::c_void;

use super::{Calls, Handle, call};

type OnEvent = Box<dyn FnOnce(u64, i32) + Send>;
type OnDestruction = Box<dyn FnOnce() + Send>;

impl Calls {
    /// The closure gets the address of the event, and its status.
    pub fn on_event(&self, event: Handle, status: i32, closure: OnEvent) {
        unsafe extern "C" fn run(event: *mut c_void, status: i32, data: *mut c_void) {
            // SAFETY: `data` is the box below, and OpenCL calls a callback once.
            let closure = unsafe { Box::from_raw(data.cast::<OnEvent>()) };
            closure(event.addr() as u64, status);
        }
        let data = Box::into_raw(Box::new(closure)).cast();
        let code = call!(clSetEventCallback(event.raw(), status, Some(run), data));
        self.returned(
            format_args!("clSetEventCallback({event:?}, {status})"),
            code,
        );
    }

    pub fn on_destruction(&self, buffer: Handle, closure: OnDestruction) {
        unsafe extern "C" fn run(_: *mut c_void, data: *mut c_void) {
            // SAFETY: `data` is the box below, and OpenCL calls a callback once.
            let closure = unsafe { Box::from_raw(data.cast::<OnDestruction>()) };
            closure();
        }
        let data = Box::into_raw(Box::new(closure)).cast();
        let code = call!(clSetMemObjectDestructorCallback(
            buffer.raw(),
            Some(run),
            data
        ));
        self.returned(
            format_args!("clSetMemObjectDestructorCallback({buffer:?})"),
            code,
        );
    }
}
