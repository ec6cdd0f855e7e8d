//! Calls a class's C functions directly. A replayed call would otherwise look up dozens by name.
#![allow(unsafe_code, reason = "this is the binding")]

use std::ptr;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyTuple, PyType};

/// An attribute that a class computes or stores for each instance.
pub struct Attribute {
    descriptor: Py<PyAny>,
    get: ffi::descrgetfunc,
}

impl Attribute {
    pub fn of(class: &Bound<'_, PyAny>, name: &str) -> PyResult<Self> {
        let descriptor = class.getattr(name)?;
        // SAFETY: the type is alive, and this slot holds such a function or null.
        let get: Option<ffi::descrgetfunc> = unsafe {
            let slot = ffi::PyType_GetSlot(descriptor.get_type_ptr(), ffi::Py_tp_descr_get);
            std::mem::transmute(slot)
        };
        Ok(Self {
            get: get.ok_or_else(|| PyTypeError::new_err(format!("`{name}` is no descriptor")))?,
            descriptor: descriptor.unbind(),
        })
    }

    /// An object of another class gives a `TypeError`.
    pub fn get<'py>(&self, object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        // SAFETY: both objects are alive, the thread has the GIL, and the result is a new reference.
        unsafe {
            let value = (self.get)(self.descriptor.as_ptr(), object.as_ptr(), ptr::null_mut());
            Bound::from_owned_ptr_or_err(object.py(), value)
        }
    }
}

/// `base.__new__(class)`.
pub struct Constructor {
    class: Py<PyType>,
    new: ffi::newfunc,
}

impl Constructor {
    pub fn of(base: &Bound<'_, PyType>, class: Bound<'_, PyType>) -> PyResult<Self> {
        // This refuses a class for which the base's function does not suffice.
        base.call_method1("__new__", (&class,))?;
        // SAFETY: the type is alive, and this slot holds such a function or null.
        let new: Option<ffi::newfunc> =
            unsafe { std::mem::transmute(ffi::PyType_GetSlot(base.as_type_ptr(), ffi::Py_tp_new)) };
        Ok(Self {
            new: new.ok_or_else(|| PyTypeError::new_err("the class has no `__new__`"))?,
            class: class.unbind(),
        })
    }

    pub fn call<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let nothing = PyTuple::empty(py);
        // SAFETY: `of` has tried the function with this class. The result is a new reference.
        unsafe {
            let made = (self.new)(
                self.class.as_ptr().cast(),
                nothing.as_ptr(),
                ptr::null_mut(),
            );
            Bound::from_owned_ptr_or_err(py, made)
        }
    }
}
