//! A captured call, restated so that it can be made again without its Python.
//!
//! Each address of its commands becomes an offset from a *base*: the memory of some arguments, or a
//! chunk that every replay allocates anew. The result becomes a recipe over the same bases.

use std::ops::Range;

use pyo3::exceptions::PyMemoryError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::Few;
use crate::command::Command;
use crate::driver::Stream;
use crate::heap::{UNIT, length};
use crate::objects::{Layout, address_of, cupy, overlap, pointer_to};
use crate::recording::Recording;
use crate::signature::{MOST_LEVELS, Signature, as_tuple, is_plain};

/// Larger ones stay apart, so that each fits a block that the pool has from the plain function.
const SMALL_CHUNK: u64 = 64 << 10;

pub struct Trace {
    commands: Vec<Command>,
    /// For each address of the commands in turn, its base and offset. The arguments' bases come first.
    places: Vec<(usize, u64)>,
    chunks: Vec<Chunk>,
    arrays: Vec<Array>,
    result: Recipe,
}

struct Chunk {
    size: u64,
    /// An array of the result that is all of it, and is quickest made together with it.
    array: Option<usize>,
}

/// An array of the result that is no argument.
struct Array {
    shape: Py<PyAny>,
    dtype: Py<PyAny>,
    strides: Py<PyAny>,
    home: Home,
}

/// Where an array's first element is.
enum Home {
    /// It has none.
    Nowhere,
    /// This far from that of one of [`Signature::arrays`].
    Argument(usize, u64),
    Chunk(usize, u64),
}

enum Recipe {
    Constant(Py<PyAny>),
    /// One of [`Signature::objects`].
    Argument(usize),
    Array(usize),
    /// With the class of a named one.
    Tuple(Option<Py<PyAny>>, Vec<Recipe>),
    List(Vec<Recipe>),
    Dict(Vec<(Recipe, Recipe)>),
}

/// Why a call cannot be replayed, as the rest of a sentence about the function.
pub struct Unfit(pub String);

impl From<PyErr> for Unfit {
    fn from(error: PyErr) -> Self {
        Self(format!("has a result that kfuse cannot read: {error}"))
    }
}

impl From<&str> for Unfit {
    fn from(why: &str) -> Self {
        Self(why.into())
    }
}

const STRANGE_ARRAY: &str = "touches an array that is neither an argument nor its own";

struct Tracer<'a, 'py> {
    recording: &'a Recording,
    signature: &'a Signature<'py>,
    trace: Trace,
    /// The bytes of each of the trace's chunks, and each of its arrays with its extent.
    chunks: Vec<Range<u64>>,
    arrays: Vec<(Bound<'py, PyAny>, Range<u64>)>,
}

impl Trace {
    /// `recording` has had its only flush.
    pub fn new<'py>(
        recording: &Recording,
        signature: &Signature<'py>,
        result: &Bound<'py, PyAny>,
    ) -> Result<Self, Unfit> {
        let mut tracer = Tracer {
            recording,
            signature,
            trace: Self {
                commands: recording.commands.clone(),
                places: Vec::new(),
                chunks: Vec::new(),
                arrays: Vec::new(),
                result: Recipe::List(Vec::new()),
            },
            chunks: Vec::new(),
            arrays: Vec::new(),
        };
        tracer.trace.result = tracer.recipe(result, 0)?;
        let (given, returned) = (&signature.memory.buffers, tracer.chunks.len());
        for address in recording.commands.iter().flat_map(Command::addresses) {
            let place = match given.iter().position(|it| it.bytes.contains(&address)) {
                Some(base) => (base, address - given[base].bytes.start),
                None => {
                    let (chunk, offset) = tracer.in_chunk(address)?;
                    (given.len() + chunk, offset)
                }
            };
            tracer.trace.places.push(place);
        }
        let is_returned = |bytes: &Range<u64>| tracer.arrays.iter().any(|it| overlap(&it.1, bytes));
        if !recording.heap.living().all(is_returned) {
            return Err("keeps an array that it does not return".into());
        }
        tracer.trace.join_scratch(given.len(), returned);
        Ok(tracer.trace)
    }

    /// Makes one allocation of the small chunks that no result has, which are those from `returned` on.
    fn join_scratch(&mut self, given: usize, returned: usize) {
        let (mut homes, mut joined) = (Vec::new(), None);
        for chunk in self.chunks.split_off(returned) {
            let is_small = chunk.size <= SMALL_CHUNK;
            match joined.filter(|_| is_small) {
                Some(index) => {
                    let whole: &mut Chunk = &mut self.chunks[index];
                    let start = whole.size.next_multiple_of(UNIT);
                    whole.size = start + chunk.size;
                    homes.push((index, start));
                }
                None => {
                    joined = joined.or(is_small.then_some(self.chunks.len()));
                    homes.push((self.chunks.len(), 0));
                    self.chunks.push(chunk);
                }
            }
        }
        for (base, offset) in &mut self.places {
            if let Some(index) = base.checked_sub(given + returned) {
                (*base, *offset) = (given + homes[index].0, homes[index].1 + *offset);
            }
        }
    }

    /// Allocates, launches and builds the result. `signature` has the exact key of the traced call.
    ///
    /// It holds all its chunks at once. If they do not fit, it gives `None` and has launched nothing,
    /// since the plain function may need less.
    pub fn replay<'py>(
        &self,
        py: Python<'py>,
        signature: &Signature<'py>,
        stream: Stream,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (cupy, given) = (cupy(py)?, &signature.memory.buffers);
        let ndarray = cupy.ndarray.bind(py);
        let mut bases: Few<_> = given.iter().map(|it| it.bytes.start).collect();
        let mut arrays: Few<_> = self.arrays.iter().map(|_| None).collect();
        let mut chunks = Few::new();
        for chunk in &self.chunks {
            let pointer = match chunk.array {
                Some(index) => {
                    let Array { shape, dtype, .. } = &self.arrays[index];
                    let array = cupy.empty(shape.bind(py), dtype);
                    array.and_then(|it| cupy.data.get(arrays[index].insert(it)))
                }
                None => cupy.alloc.bind(py).call1((chunk.size,)),
            };
            let pointer = match pointer {
                Err(error) if error.is_instance_of::<PyMemoryError>(py) => return Ok(None),
                pointer => pointer?,
            };
            bases.push(address_of(&pointer)?);
            chunks.push(pointer);
        }

        py.detach(|| {
            let mut addresses = self
                .places
                .iter()
                .map(|&(base, offset)| bases[base] + offset);
            let mut relocate = |_| addresses.next().expect("each address has its place");
            self.commands
                .iter()
                .try_for_each(|it| it.run(stream, &mut relocate))
        })?;

        let finish = |(made, array): (Option<Bound<'py, PyAny>>, &Array)| {
            let (pointer, address) = match (made, &array.home) {
                (Some(made), _) => return Ok(made),
                (_, Home::Nowhere) => {
                    let nothing = cupy.alloc.call1(py, (0,))?;
                    return ndarray.call1((&array.shape, &array.dtype, nothing, &array.strides));
                }
                (_, &Home::Argument(index, offset)) => {
                    let argument = &signature.arrays[index];
                    (&argument.data, argument.address.wrapping_add(offset))
                }
                (_, &Home::Chunk(index, offset)) => {
                    (&chunks[index], bases[given.len() + index] + offset)
                }
            };
            ndarray.call1((
                &array.shape,
                &array.dtype,
                pointer_to(pointer, address)?,
                &array.strides,
            ))
        };
        let arrays = arrays.into_iter().zip(&self.arrays).map(finish);
        let arrays = arrays.collect::<PyResult<Few<_>>>()?;
        self.result.build(py, &signature.objects, &arrays).map(Some)
    }
}

impl<'py> Tracer<'_, 'py> {
    /// The trace's chunk that has this address, and the offset in it.
    fn in_chunk(&mut self, address: u64) -> Result<(usize, u64), Unfit> {
        let holds = |it: &Range<u64>| it.contains(&address);
        if !self.chunks.iter().any(holds) {
            let heap = &self.recording.heap;
            let bytes = heap.chunks().find(|it| holds(it)).ok_or(STRANGE_ARRAY)?;
            let inside = heap
                .allocations
                .iter()
                .filter(|it| overlap(&it.bytes, bytes));
            let size = inside.map(|it| it.bytes.end - bytes.start).max();
            let (size, array) = (size.unwrap_or(length(bytes)), None);
            self.trace.chunks.push(Chunk { size, array });
            self.chunks.push(bytes.clone());
        }
        let index = self.chunks.iter().position(holds).expect("it was added");
        Ok((index, address - self.chunks[index].start))
    }

    fn recipe(&mut self, value: &Bound<'py, PyAny>, level: usize) -> Result<Recipe, Unfit> {
        let class = value.get_type().into_any();
        let mut part = |it: Bound<'py, PyAny>| self.recipe(&it, level + 1);
        Ok(if level > MOST_LEVELS {
            return Err("returns containers that nest too deeply".into());
        } else if let Some(tuple) = as_tuple(value) {
            let class = (!value.is_exact_instance_of::<PyTuple>()).then(|| class.unbind());
            Recipe::Tuple(
                class,
                tuple.iter().map(&mut part).collect::<Result<_, _>>()?,
            )
        } else if let Some(index) = self.signature.objects.iter().position(|it| it.is(value)) {
            Recipe::Argument(index)
        } else if let Ok(list) = value.cast_exact::<PyList>() {
            let items = list.iter().map(|it| self.recipe(&it, level + 1));
            Recipe::List(items.collect::<Result<_, _>>()?)
        } else if let Ok(dict) = value.cast_exact::<PyDict>() {
            let mut entries = Vec::new();
            for (key, value) in dict {
                entries.push((
                    self.recipe(&key, level + 1)?,
                    self.recipe(&value, level + 1)?,
                ));
            }
            Recipe::Dict(entries)
        } else if class.is(&cupy(value.py())?.ndarray) {
            Recipe::Array(self.array(value)?)
        } else if is_plain(value)? {
            Recipe::Constant(value.clone().unbind())
        } else {
            let class = value.get_type().name()?;
            return Err(Unfit(format!(
                "returns a `{class}`, which kfuse cannot build"
            )));
        })
    }

    fn array(&mut self, array: &Bound<'py, PyAny>) -> Result<usize, Unfit> {
        if let Some(known) = self.arrays.iter().position(|it| it.0.is(array)) {
            return Ok(known);
        }
        let (layout, index) = (Layout::of(array)?, self.arrays.len());
        let Range { start, end } = layout.extent;
        let mut arguments = self.signature.arrays.iter().enumerate();
        let argument = arguments.find(|(_, it)| it.extent.start <= start && end <= it.extent.end);
        let home = match argument {
            _ if layout.extent.is_empty() => Home::Nowhere,
            Some((index, it)) => Home::Argument(index, layout.address.wrapping_sub(it.address)),
            None => {
                let (chunk, offset) = self.in_chunk(layout.address)?;
                let whole = &mut self.trace.chunks[chunk];
                if offset == 0 && end - start == whole.size && has_new_strides(array, &layout)? {
                    whole.array.get_or_insert(index);
                }
                Home::Chunk(chunk, offset)
            }
        };
        self.arrays.push((array.clone(), layout.extent));
        self.trace.arrays.push(Array {
            shape: array.getattr("shape")?.unbind(),
            dtype: layout.dtype.unbind(),
            strides: array.getattr("strides")?.unbind(),
            home,
        });
        Ok(index)
    }
}

/// Whether a new array of that shape and type has the same strides.
fn has_new_strides(array: &Bound<'_, PyAny>, layout: &Layout<'_>) -> PyResult<bool> {
    let new = (array.get_type()).call1((array.getattr("shape")?, &layout.dtype, &layout.data))?;
    new.getattr("strides")?.eq(array.getattr("strides")?)
}

impl Recipe {
    fn build<'py>(
        &self,
        py: Python<'py>,
        objects: &[Bound<'py, PyAny>],
        arrays: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyAny>> {
        let build = |it: &Self| it.build(py, objects, arrays);
        let all = |items: &[Self]| items.iter().map(build).collect::<PyResult<Few<_>>>();
        Ok(match self {
            Self::Constant(value) => value.bind(py).clone(),
            Self::Argument(index) => objects[*index].clone(),
            Self::Array(index) => arrays[*index].clone(),
            Self::Tuple(None, items) => PyTuple::new(py, all(items)?)?.into_any(),
            Self::Tuple(Some(class), items) => class
                .bind(py)
                .call_method1("_make", (PyTuple::new(py, all(items)?)?,))?,
            Self::List(items) => PyList::new(py, all(items)?)?.into_any(),
            Self::Dict(entries) => {
                let dict = PyDict::new(py);
                for (key, value) in entries {
                    dict.set_item(build(key)?, build(value)?)?;
                }
                dict.into_any()
            }
        })
    }
}
