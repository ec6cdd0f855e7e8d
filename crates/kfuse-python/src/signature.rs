//! Writes a call's arguments as a key.
//!
//! | | Outline | Exact key |
//! |---|---|---|
//! | Tuples, lists and dicts | Their structure | The same |
//! | Arrays | Type, shape, strides and device | Also their alignment, how they overlap, and which are one object |
//! | Numbers, strings and other plain values | Their type | Also their value |
//! | Anything else | Its type | There is none |
//!
//! Calls with one outline are alike enough to be timed against each other. Calls with one exact key
//! make the same launches, if the function's Python depends only on its arguments.

use std::ops::Range;

use fusion_engine::KeyText;
use fusion_runtime::Disjoint;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyComplex, PyComplexMethods, PyDict, PyFloat, PyInt, PyList, PySlice,
    PyString, PyTuple,
};

use crate::Few;
use crate::heap::disjoint;
use crate::objects::{CuPy, Layout, cupy, facts_of};

/// Containers nest no deeper than this, unless they hold themselves.
pub const MOST_LEVELS: usize = 32;

/// NumPy's numbers for the types that have no parameters.
const LAST_NUMERIC_TYPE: u64 = 16;
const HALF_TYPE: u64 = 23;

pub struct Signature<'py> {
    cupy: &'static CuPy,
    outline: KeyText,
    values: KeyText,
    /// The first argument that has no exact key.
    pub stranger: Option<Bound<'py, PyAny>>,
    /// The arrays, lists and dicts, in order. A result may be one of them.
    pub objects: Few<Bound<'py, PyAny>>,
    /// The arrays that have elements.
    pub arrays: Few<Array<'py>>,
    /// The memory of those.
    pub memory: Disjoint,
    /// The objects whose addresses are in the key, and which must outlive it.
    pub named: Few<Bound<'py, PyAny>>,
}

pub struct Array<'py> {
    pub data: Bound<'py, PyAny>,
    pub address: u64,
    pub extent: Range<u64>,
}

impl<'py> Signature<'py> {
    pub fn of(args: &Bound<'py, PyTuple>, keywords: Option<&Bound<'py, PyDict>>) -> PyResult<Self> {
        let mut signature = Self {
            cupy: cupy(args.py())?,
            outline: KeyText::default(),
            values: KeyText::default(),
            stranger: None,
            objects: Few::new(),
            arrays: Few::new(),
            memory: Disjoint::default(),
            named: Few::new(),
        };
        signature.outline.bytes.reserve(1024);
        signature.values.bytes.reserve(256);
        signature.items(args.iter(), 0)?;
        match keywords {
            Some(keywords) => signature.entries(keywords, 0)?,
            None => signature.outline.add(0usize),
        }
        signature.memory = disjoint(signature.arrays.iter().map(|it| it.extent.clone()));
        for view in &signature.memory.views {
            signature.values.add((view.buffer, view.offset));
        }
        Ok(signature)
    }

    pub fn outline(&self) -> &[u8] {
        &self.outline.bytes
    }

    /// It means something only if there is no stranger.
    pub fn exact(&self, context: usize) -> Vec<u8> {
        [&context.to_le_bytes(), self.outline(), &self.values.bytes].concat()
    }

    /// Whether a plain value may point into the arrays. A replay would move it along with them.
    pub fn has_address_as_number(&self) -> bool {
        let words = self.values.bytes.array_windows().copied();
        let is_address = |word| self.arrays.iter().any(|it| it.extent.contains(&word));
        words.map(u64::from_ne_bytes).any(is_address)
    }

    fn add(&mut self, value: Bound<'py, PyAny>, level: usize) -> PyResult<()> {
        let (py, class) = (value.py(), value.get_type().into_any());
        let is_array = class.is(&self.cupy.ndarray);
        if is_array {
            self.outline.add(class.as_ptr());
            return self.array(value);
        }
        self.name(class);
        if level > MOST_LEVELS || self.stranger.is_some() && level > 2 {
            self.stranger.get_or_insert(value);
        } else if let Ok(number) = value.cast_exact::<PyFloat>() {
            self.values.add(number.value().to_bits());
        } else if let Some(tuple) = as_tuple(&value) {
            self.items(tuple.iter(), level + 1)?;
        } else if let Ok(list) = value.cast_exact::<PyList>() {
            self.items(list.iter(), level + 1)?;
            self.object(value);
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            self.entries(dict, level + 1)?;
            self.object(value);
        } else if value.is_exact_instance_of::<PySlice>() {
            for part in ["start", "stop", "step"] {
                self.add(value.getattr(part)?, level + 1)?;
            }
        } else if !is_plain(&value)? {
            self.stranger.get_or_insert(value);
        } else if value.is_exact_instance_of::<PyInt>()
            && let Ok(number) = value.extract::<i64>()
        {
            self.values.add((0u8, number));
        } else if let Ok(number) = value.cast_exact::<PyComplex>() {
            (self.values).add([number.real(), number.imag()].map(f64::to_bits));
        } else if let Ok(text) = value.cast_exact::<PyString>()
            && let Ok(text) = text.to_str()
        {
            self.values.add((1u8, text));
        } else if value.is_instance(self.cupy.scalar.bind(py))? {
            let bytes = value.call_method0(intern!(py, "tobytes"))?;
            self.values.add((2u8, bytes.cast::<PyBytes>()?.as_bytes()));
            self.name(value.getattr(intern!(py, "dtype"))?);
        } else {
            // The others are one of a few objects, or cost a key of their own each time that they are made.
            self.values.add((3u8, value.as_ptr()));
            self.named.push(value);
        }
        Ok(())
    }

    fn items(
        &mut self,
        mut items: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
        level: usize,
    ) -> PyResult<()> {
        self.outline.add(items.len());
        items.try_for_each(|item| self.add(item, level))
    }

    fn entries(&mut self, dict: &Bound<'py, PyDict>, level: usize) -> PyResult<()> {
        self.outline.add(dict.len());
        for (key, value) in dict {
            self.add(key, level)?;
            self.add(value, level)?;
        }
        Ok(())
    }

    fn array(&mut self, array: Bound<'py, PyAny>) -> PyResult<()> {
        let dtype = self.cupy.array_type.get(&array)?;
        // Nearly all arrays have one of NumPy's usual objects for their type.
        let usual = self.cupy.usual_types.iter().find(|it| it.0.is(&dtype));
        let (number, item, is_native) = match usual {
            Some(&(_, facts)) => facts,
            None => facts_of(&dtype)?,
        };
        let visit = |length, stride| self.outline.add((length, stride));
        let layout = Layout::with_type(&array, dtype, item, visit)?;
        let device: i32 = self.cupy.device.get(&layout.data)?.extract()?;
        // No length is negative, so this ends the axes.
        self.outline.add((-1i64, device, number, is_native));
        // For the others the number serves, since an array that was unpickled has a copy of its type.
        if !matches!(number, 0..=LAST_NUMERIC_TYPE | HALF_TYPE) {
            self.name(layout.dtype);
        }
        self.object(array);
        if !layout.extent.is_empty() {
            self.arrays.push(Array {
                data: layout.data,
                address: layout.address,
                extent: layout.extent,
            });
        }
        Ok(())
    }

    fn object(&mut self, object: Bound<'py, PyAny>) {
        self.values
            .add(self.objects.iter().position(|it| it.is(&object)));
        self.objects.push(object);
    }

    fn name(&mut self, object: Bound<'py, PyAny>) {
        self.outline.add(object.as_ptr());
        self.named.push(object);
    }
}

/// A tuple, or a named one with no other state.
pub fn as_tuple<'a, 'py>(value: &'a Bound<'py, PyAny>) -> Option<&'a Bound<'py, PyTuple>> {
    let has = |name| value.hasattr(name).unwrap_or(false);
    let tuple = value.cast::<PyTuple>().ok()?;
    (value.is_exact_instance_of::<PyTuple>() || has("_make") && !has("__dict__")).then_some(tuple)
}

/// Whether a value cannot change and holds no array.
pub fn is_plain(value: &Bound<'_, PyAny>) -> PyResult<bool> {
    let (py, cupy) = (value.py(), cupy(value.py())?);
    let is_scalar_type = || match value.cast::<pyo3::types::PyType>() {
        Ok(class) => class.is_subclass(cupy.scalar.bind(py)),
        Err(_) => Ok(false),
    };
    Ok(value.is_none()
        || value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyBool>()
        || value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyString>()
        || value.is_exact_instance_of::<PyComplex>()
        || value.is_exact_instance_of::<PyBytes>()
        || value.is(py.Ellipsis())
        || value.is_instance(cupy.scalar.bind(py))?
        || value.is_instance(cupy.dtype.bind(py))?
        || is_scalar_type()?)
}
