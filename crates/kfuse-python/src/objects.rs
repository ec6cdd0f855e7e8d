//! CuPy's arrays and memory, as far as this crate reads and makes them.

use std::ops::Range;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyList;

use crate::Few;
use crate::slots::{Attribute, Constructor};

/// The classes and functions that are used.
pub struct CuPy {
    pub ndarray: Py<PyAny>,
    /// `ndarray.__new__` is Python, and does no more than call these two.
    create: Constructor,
    initialize: Py<PyAny>,
    /// Those of an array, and then those of its `MemoryPointer`.
    pub array_type: Attribute,
    pub data: Attribute,
    shape: Attribute,
    strides: Attribute,
    is_contiguous: Attribute,
    address: Attribute,
    pub device: Attribute,
    pub alloc: Py<PyAny>,
    current_stream: Py<PyAny>,
    null_stream: Py<PyAny>,
    pub memory_pointer: Py<PyAny>,
    pub unowned_memory: Py<PyAny>,
    /// These two are NumPy's.
    pub scalar: Py<PyAny>,
    pub dtype: Py<PyAny>,
    pub usual_types: Vec<(Py<PyAny>, TypeFacts)>,
}

/// A type's number, its size and whether its byte order is the usual.
pub type TypeFacts = (u64, u64, bool);

pub fn facts_of(dtype: &Bound<'_, PyAny>) -> PyResult<TypeFacts> {
    let read = |name| dtype.getattr(name)?.extract::<u64>();
    Ok((read("num")?, read("itemsize")?, read("isnative")? != 0))
}

pub fn cupy(py: Python<'_>) -> PyResult<&'static CuPy> {
    static CUPY: PyOnceLock<CuPy> = PyOnceLock::new();
    CUPY.get_or_try_init(py, || {
        let find = |module, name| Ok::<_, PyErr>(py.import(module)?.getattr(name)?.unbind());
        let base = find("cupy._core.core", "_ndarray_base")?;
        let ndarray = find("cupy", "ndarray")?;
        let pointer = find("cupy.cuda", "MemoryPointer")?;
        let of_array = |name| Attribute::of(ndarray.bind(py), name);
        let dtype = find("numpy", "dtype")?;
        let usual = |code| {
            let usual = dtype.call1(py, (code,))?;
            facts_of(usual.bind(py)).map(|facts| (usual, facts))
        };
        Ok(CuPy {
            usual_types: "fdeil?FDbhBHIL"
                .chars()
                .map(usual)
                .collect::<PyResult<_>>()?,
            array_type: of_array("dtype")?,
            data: of_array("data")?,
            shape: of_array("_shape")?,
            strides: of_array("_strides")?,
            is_contiguous: of_array("_c_contiguous")?,
            address: Attribute::of(pointer.bind(py), "ptr")?,
            device: Attribute::of(pointer.bind(py), "device_id")?,
            create: Constructor::of(base.bind(py).cast()?, ndarray.extract(py)?)?,
            initialize: base.getattr(py, "_init")?,
            ndarray,
            alloc: find("cupy.cuda", "alloc")?,
            current_stream: find("cupy.cuda", "get_current_stream")?,
            null_stream: find("cupy.cuda", "Stream")?.getattr(py, "null")?,
            memory_pointer: pointer,
            unowned_memory: find("cupy.cuda", "UnownedMemory")?,
            scalar: find("numpy", "generic")?,
            dtype,
        })
    })
}

impl CuPy {
    /// The handle of the current stream.
    pub fn stream(&self, py: Python<'_>) -> PyResult<usize> {
        let stream = self.current_stream.bind(py).call0()?;
        if stream.is(&self.null_stream) {
            return Ok(0);
        }
        // This goes around the watch on `ptr`, which is Python.
        let attributes = stream.getattr(intern!(py, "__dict__"))?;
        attributes.get_item(intern!(py, "ptr"))?.extract()
    }

    /// A new array, in C's order.
    pub fn empty<'py>(
        &self,
        shape: &Bound<'py, PyAny>,
        dtype: &Py<PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = shape.py();
        let array = self.create.call(py)?;
        // No memory, no strides, and no order, which is quicker than naming C's.
        let none = None::<bool>;
        (self.initialize).call1(py, (&array, shape, dtype, none, none, none))?;
        Ok(array)
    }
}

/// Where an array's elements are.
pub struct Layout<'py> {
    /// Its `MemoryPointer`.
    pub data: Bound<'py, PyAny>,
    pub dtype: Bound<'py, PyAny>,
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
        let cupy = cupy(array.py())?;
        let data = cupy.data.get(array)?;
        let (address, shape) = (address_of(&data)?, numbers(cupy.shape.get(array)?)?);
        // It is dear to read the strides. An axis of one element can have any.
        let strides =
            match shape.iter().all(|&it| it > 1) && cupy.is_contiguous.get(array)?.is_truthy()? {
                true => None,
                false => Some(numbers(cupy.strides.get(array)?)?),
            };
        let (mut extent, mut is_empty, mut packed) = (address..address + item, false, item as i64);
        for (axis, &length) in shape.iter().enumerate().rev() {
            let stride = strides.as_ref().map_or(packed, |it| it[axis]);
            packed = packed.saturating_mul(length);
            visit(length, stride);
            is_empty |= length == 0;
            let reach = (length - 1).saturating_mul(stride);
            extent.start = extent.start.saturating_add_signed(reach.min(0));
            extent.end = extent.end.saturating_add_signed(reach.max(0));
        }
        Ok(Self {
            data,
            dtype,
            address,
            extent: if is_empty { 0..0 } else { extent },
        })
    }
}

fn numbers(list: Bound<'_, PyAny>) -> PyResult<Few<i64>> {
    let list = list.cast_into::<PyList>()?;
    list.iter().map(|it| it.extract()).collect()
}

/// The address of a `MemoryPointer`.
pub fn address_of(pointer: &Bound<'_, PyAny>) -> PyResult<u64> {
    let address: i64 = cupy(pointer.py())?.address.get(pointer)?.extract()?;
    Ok(address as u64)
}

/// The object that owns what a `MemoryPointer` points to.
pub fn memory_of<'py>(pointer: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    pointer.getattr(intern!(pointer.py(), "mem"))
}

/// A new `MemoryPointer` to an address in the same memory as `pointer`.
pub fn pointer_to<'py>(pointer: &Bound<'py, PyAny>, address: u64) -> PyResult<Bound<'py, PyAny>> {
    let (py, memory) = (pointer.py(), memory_of(pointer)?);
    let offset = address.wrapping_sub(memory.getattr(intern!(py, "ptr"))?.extract()?) as i64;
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
