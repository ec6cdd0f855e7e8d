//! CuPy's arrays and memory, as far as this crate reads and makes them.

use std::ops::Range;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;

/// The classes and functions that are used.
pub struct CuPy {
    pub ndarray: Py<PyAny>,
    /// `ndarray.__new__` is Python, and does no more than call these two.
    create: Py<PyAny>,
    initialize: Py<PyAny>,
    pub alloc: Py<PyAny>,
    pub memory_pointer: Py<PyAny>,
    pub unowned_memory: Py<PyAny>,
    /// These two are NumPy's.
    pub scalar: Py<PyAny>,
    pub dtype: Py<PyAny>,
}

pub fn cupy(py: Python<'_>) -> PyResult<&'static CuPy> {
    static CUPY: PyOnceLock<CuPy> = PyOnceLock::new();
    CUPY.get_or_try_init(py, || {
        let find = |module, name| Ok::<_, PyErr>(py.import(module)?.getattr(name)?.unbind());
        let base = find("cupy._core.core", "_ndarray_base")?;
        Ok(CuPy {
            create: base.getattr(py, "__new__")?,
            initialize: base.getattr(py, "_init")?,
            ndarray: find("cupy", "ndarray")?,
            alloc: find("cupy.cuda", "alloc")?,
            memory_pointer: find("cupy.cuda", "MemoryPointer")?,
            unowned_memory: find("cupy.cuda", "UnownedMemory")?,
            scalar: find("numpy", "generic")?,
            dtype: find("numpy", "dtype")?,
        })
    })
}

impl CuPy {
    /// A new array, in C's order.
    pub fn empty<'py>(
        &self,
        shape: &Bound<'py, PyTuple>,
        dtype: &Py<PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let array = self.create.bind(shape.py()).call1((&self.ndarray,))?;
        self.initialize.call1(shape.py(), (&array, shape, dtype))?;
        Ok(array)
    }
}

/// Where an array's elements are.
pub struct Layout<'py> {
    /// Its `MemoryPointer`.
    pub data: Bound<'py, PyAny>,
    pub dtype: Bound<'py, PyAny>,
    pub shape: Bound<'py, PyTuple>,
    pub strides: Bound<'py, PyTuple>,
    /// The address of its first element.
    pub address: u64,
    /// From its lowest byte to its highest. It is empty if the array is.
    pub extent: Range<u64>,
}

impl<'py> Layout<'py> {
    pub fn of(array: &Bound<'py, PyAny>) -> PyResult<Self> {
        let dtype = array.getattr(intern!(array.py(), "dtype"))?;
        let item = dtype.getattr(intern!(array.py(), "itemsize"))?.extract()?;
        Self::with_type(array, dtype, item, |_, _| ())
    }

    /// For an array whose elements have `item` bytes. `visit` gets the length and stride of each axis.
    pub fn with_type(
        array: &Bound<'py, PyAny>,
        dtype: Bound<'py, PyAny>,
        item: u64,
        mut visit: impl FnMut(i64, i64),
    ) -> PyResult<Self> {
        let py = array.py();
        let data = array.getattr(intern!(py, "data"))?;
        let shape: Bound<PyTuple> = array.getattr(intern!(py, "shape"))?.cast_into()?;
        let strides: Bound<PyTuple> = array.getattr(intern!(py, "strides"))?.cast_into()?;
        let address = address_of(&data)?;
        let (mut extent, mut is_empty) = (address..address + item, false);
        for (length, stride) in shape.iter_borrowed().zip(strides.iter_borrowed()) {
            let (length, stride): (i64, i64) = (length.extract()?, stride.extract()?);
            visit(length, stride);
            is_empty |= length == 0;
            let reach = (length - 1).saturating_mul(stride);
            extent.start = extent.start.saturating_add_signed(reach.min(0));
            extent.end = extent.end.saturating_add_signed(reach.max(0));
        }
        Ok(Self {
            data,
            dtype,
            shape,
            strides,
            address,
            extent: if is_empty { 0..0 } else { extent },
        })
    }
}

/// The address of a `MemoryPointer`, or of its memory.
pub fn address_of(pointer: &Bound<'_, PyAny>) -> PyResult<u64> {
    pointer.getattr(intern!(pointer.py(), "ptr"))?.extract()
}

/// The object that owns what a `MemoryPointer` points to.
pub fn memory_of<'py>(pointer: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    pointer.getattr(intern!(pointer.py(), "mem"))
}

/// A new `MemoryPointer` to an address in the same memory as `pointer`.
pub fn pointer_to<'py>(pointer: &Bound<'py, PyAny>, address: u64) -> PyResult<Bound<'py, PyAny>> {
    let (py, memory) = (pointer.py(), memory_of(pointer)?);
    let offset = address.wrapping_sub(address_of(&memory)?) as i64;
    cupy(py)?.memory_pointer.bind(py).call1((memory, offset))
}

/// How many references to an object there are, this one among them.
#[allow(unsafe_code, reason = "PyO3 has this only in its raw interface")]
pub fn references(_: Python<'_>, object: &Py<PyAny>) -> isize {
    // SAFETY: the object is alive, and the thread has the GIL.
    unsafe { pyo3::ffi::Py_REFCNT(object.as_ptr()) }
}

pub fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}
