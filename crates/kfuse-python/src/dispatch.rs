//! The first thing that a decorated function does: it keys the call, and replays it if it can.
//!
//! [`Dispatcher`] is the base class of such a function, so a replayed call runs no Python of kfuse's.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use foldhash::fast::RandomState;
use lru::LruCache;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use crate::contest::Contest;
use crate::driver::{Context, Stream};
use crate::heap::meet;
use crate::lock;
use crate::objects::{Layout, cupy};
use crate::pauses::Pauses;
use crate::recording::Recording;
use crate::signature::Signature;
use crate::trace::{Trace, Unfit};

pub const MOST_KEYS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Says whether this thread is watching or capturing a function. Those that it calls are parts of it.
#[pyfunction]
pub fn set_inside(is_inside: bool) {
    IS_INSIDE.set(is_inside);
}

/// A subclass has the function as `__wrapped__`, and gets the calls that need Python in `_choose`.
#[pyclass(frozen, subclass, module = "kfuse._native")]
pub struct Dispatcher {
    replays: bool,
    #[pyo3(get, name = "_is_eager")]
    is_eager: bool,
    pauses: Pauses,
    slots: Mutex<LruCache<Vec<u8>, Slot, RandomState>>,
    /// The trace that was made last.
    latest: Mutex<Option<Arc<Traced>>>,
}

/// The calls with one exact key.
struct Slot {
    state: State,
    _named: Vec<Py<PyAny>>,
}

#[derive(Clone)]
enum State {
    Seen,
    Unfit,
    Traced(Arc<Traced>),
}

struct Traced {
    trace: Trace,
    contest: Contest,
}

/// A call that was not replayed.
#[pyclass(frozen, module = "kfuse._native")]
pub struct Call {
    #[pyo3(get)]
    outline: Py<PyBytes>,
    /// The class of an argument that keeps it from ever being replayed.
    #[pyo3(get)]
    stranger: Option<String>,
    /// These two are there if its key has been seen before, and has no trace yet.
    key: Option<Vec<u8>>,
    addresses: Vec<u64>,
}

#[pymethods]
impl Call {
    #[getter]
    fn wants_trace(&self) -> bool {
        self.key.is_some()
    }
}

#[pymethods]
impl Dispatcher {
    #[new]
    fn new(replays: bool, is_eager: bool) -> Self {
        Self {
            replays,
            is_eager,
            pauses: Pauses::default(),
            slots: Mutex::new(LruCache::with_hasher(MOST_KEYS, RandomState::default())),
            latest: Mutex::default(),
        }
    }

    #[pyo3(signature = (*args, **keywords))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, own) = (this.py(), this.get());
        let plain = || this.call_method(intern!(py, "__wrapped__"), args, keywords);
        if own.pauses.is_resting() || IS_INSIDE.get() {
            return plain();
        }
        let (signature, stream) = (Signature::of(args, keywords)?, cupy(py)?.stream(py)?);
        let mut wanted = None;
        if own.replays
            && signature.stranger.is_none()
            && let Ok(context @ Context(1..)) = Context::current()
        {
            let key = signature.exact(context.0);
            let state = lock(&own.slots).get(&key).map(|it| it.state.clone());
            match state {
                Some(State::Traced(traced)) => {
                    let (replays, lap) = match own.is_eager {
                        true => (true, None),
                        false => traced.contest.next(stream),
                    };
                    let replayed = match replays {
                        true => traced.trace.replay(py, &signature, Stream(stream))?,
                        false => None,
                    };
                    let result = replayed.map_or_else(plain, Ok)?;
                    if let Some(mut lap) = lap {
                        traced.contest.finish(&mut lap);
                    }
                    return Ok(result);
                }
                Some(State::Seen) => wanted = Some(key),
                Some(State::Unfit) => {}
                None => own.keep(key, &signature, State::Seen),
            }
        }
        if (own.pauses).is_paused(signature.outline(), own.replays, wanted.is_some()) {
            drop(signature);
            return plain();
        }
        let stranger = signature.stranger.as_ref().filter(|_| own.replays);
        let call = Call {
            outline: PyBytes::new(py, signature.outline()).unbind(),
            stranger: stranger
                .map(|it| it.get_type().name())
                .transpose()?
                .map(|it| it.to_string()),
            key: wanted,
            addresses: signature.arrays.iter().map(|it| it.address).collect(),
        };
        // An array that the function takes out of a list must be able to die.
        drop(signature);
        let keywords = keywords.map_or_else(|| PyDict::new(py), Bound::clone);
        this.call_method1(intern!(py, "_choose"), (call, args, keywords, stream))
    }

    /// Lets this many more calls of an outline run plainly, or with `None` all of them.
    fn _pause(&self, outline: &[u8], calls: Option<u64>) {
        self.pauses.set(outline, calls);
    }

    /// Lets all calls run plainly.
    fn _retire(&self) {
        self.pauses.rest_for_good();
    }

    /// Makes a trace of a call that wants one and has been captured, and gives whether it did, and else
    /// perhaps why there will be none. `others` are the [`extents`] of the arrays that the function
    /// can reach other than as arguments.
    fn _trace<'py>(
        &self,
        call: &Call,
        recording: &Recording,
        arguments: (Bound<'py, PyTuple>, Bound<'py, PyDict>),
        others: Vec<(u64, u64)>,
        result: &Bound<'py, PyAny>,
    ) -> PyResult<(bool, Option<String>)> {
        // A later call finds the fused code, or expects the result to stay and gives it a whole chunk.
        let is_early = recording.tally.is_compiling || recording.heap.has_living_piece();
        let Some(key) = call.key.as_ref().filter(|_| !is_early) else {
            return Ok((false, None));
        };
        let signature = Signature::of(&arguments.0, Some(&arguments.1))?;
        let others: Vec<_> = others.into_iter().map(|(start, end)| start..end).collect();
        let given: Vec<_> = signature
            .arrays
            .iter()
            .map(|it| it.extent.clone())
            .collect();
        let addresses = signature.arrays.iter().map(|it| &it.address);
        // An array of the call's own can have the address of the one that it has replaced.
        let own: Vec<_> = recording.heap.chunks().cloned().collect();
        let has_moved = !addresses.eq(&call.addresses) || meet(&own, &given);

        let trace = if has_moved || signature.exact(Context::current()?.0) != *key {
            Err("changes a list or dict among its arguments".into())
        } else if let Some(why) = &recording.tally.obstacle {
            Err(Unfit(format!(
                "has a launch that kfuse cannot see into: {why}"
            )))
        } else if recording.is_split {
            Err("has to launch before its end, to free memory".into())
        } else if meet(&others, &given) || signature.has_address_as_number() {
            Err("can reach an argument's memory through another name too".into())
        } else {
            Trace::new(recording, &signature, result)
        };
        let (state, why) = match trace {
            Ok(trace) => {
                let contest = Contest::default();
                let traced = Arc::new(Traced { trace, contest });
                let _earlier = lock(&self.latest).replace(traced.clone());
                (State::Traced(traced), None)
            }
            Err(Unfit(why)) => (State::Unfit, Some(why)),
        };
        self.keep(key.clone(), &signature, state);
        Ok((why.is_none(), why))
    }

    /// How the race of the latest trace has ended.
    #[getter]
    fn _verdict(&self) -> Option<String> {
        lock(&self.latest).as_ref()?.contest.verdict()
    }
}

/// The bounds of each array's bytes.
#[pyfunction]
pub fn extents(arrays: Vec<Bound<'_, PyAny>>) -> PyResult<Vec<(u64, u64)>> {
    let layouts = arrays.iter().map(Layout::of);
    layouts
        .map(|it| it.map(|it| (it.extent.start, it.extent.end)))
        .collect()
}

impl Dispatcher {
    fn keep(&self, key: Vec<u8>, signature: &Signature<'_>, state: State) {
        let _named = signature
            .named
            .iter()
            .map(|it| it.clone().unbind())
            .collect();
        // What leaves the cache is dropped after the lock, since that may run Python.
        let _earlier = lock(&self.slots).push(key, Slot { state, _named });
    }
}
