//! Strings across the C boundary.

use std::ffi::{CStr, CString, c_char};

/// `text` up to its first NUL, which C could not see past anyway.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Copies bytes that LLVM still owns.
pub(crate) fn borrowed_bytes(start: *const c_char, length: usize) -> Vec<u8> {
    if start.is_null() {
        return Vec::new();
    }
    // SAFETY: callers pass a pointer and length that LLVM has just returned together.
    unsafe { std::slice::from_raw_parts(start.cast(), length) }.to_vec()
}

/// Copies text that LLVM still owns.
pub(crate) fn borrowed(start: *const c_char, length: usize) -> String {
    String::from_utf8_lossy(&borrowed_bytes(start, length)).into_owned()
}

/// Copies NUL-terminated text that LLVM still owns.
pub(crate) fn terminated(start: *const c_char) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: callers pass a NUL-terminated string that LLVM has just returned.
    unsafe { CStr::from_ptr(start) }
        .to_string_lossy()
        .into_owned()
}

/// Takes over a message that LLVM allocated for the caller.
pub(crate) fn message(start: *mut c_char) -> String {
    let text = terminated(start);
    llvm!(core::LLVMDisposeMessage(start));
    text
}
