//! The first thing that a decorated function does: it keys the call, and replays it if it can.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex};

use foldhash::fast::RandomState;
use lru::LruCache;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use crate::contest::Contest;
use crate::driver::{Context, Stream};
use crate::heap::meet;
use crate::lock;
use crate::objects::Layout;
use crate::recording::Recording;
use crate::signature::Signature;
use crate::trace::{Trace, Unfit};

const MOST_KEYS: NonZeroUsize = NonZeroUsize::new(256).unwrap();

#[pyclass(frozen, module = "kfuse._native")]
pub struct Dispatcher {
    replays: bool,
    is_eager: bool,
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
            slots: Mutex::new(LruCache::with_hasher(MOST_KEYS, RandomState::default())),
            latest: Mutex::default(),
        }
    }

    /// The function's result, or else a [`Call`] if it is left to the caller.
    fn dispatch<'py>(
        &self,
        function: &Bound<'py, PyAny>,
        args: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
        stream: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, signature) = (args.py(), Signature::of(args, keywords)?);
        let mut wanted = None;
        if self.replays
            && signature.stranger.is_none()
            && let Ok(context @ Context(1..)) = Context::current()
        {
            let key = signature.exact(context.0);
            let state = lock(&self.slots).get(&key).map(|it| it.state.clone());
            match state {
                Some(State::Traced(traced)) => {
                    let (replays, lap) = match self.is_eager {
                        true => (true, None),
                        false => traced.contest.next(stream),
                    };
                    let replayed = match replays {
                        true => traced.trace.replay(py, &signature, Stream(stream))?,
                        false => None,
                    };
                    let result = match replayed {
                        Some(result) => result,
                        None => function.call(args, Some(keywords))?,
                    };
                    if let Some(mut lap) = lap {
                        traced.contest.finish(&mut lap);
                    }
                    return Ok(result);
                }
                Some(State::Seen) => wanted = Some(key),
                Some(State::Unfit) => {}
                None => self.keep(key, &signature, State::Seen),
            }
        }
        let stranger = signature.stranger.as_ref().filter(|_| self.replays);
        let call = Call {
            outline: PyBytes::new(py, signature.outline()).unbind(),
            stranger: stranger
                .map(|it| it.get_type().name())
                .transpose()?
                .map(|it| it.to_string()),
            key: wanted,
            addresses: signature.arrays.iter().map(|it| it.address).collect(),
        };
        Ok(Bound::new(py, call)?.into_any())
    }

    /// Makes a trace of a call that wants one and has been captured, and gives whether it did, and else
    /// perhaps why there will be none. `others` are the [`extents`] of the arrays that the function
    /// can reach other than as arguments.
    fn trace<'py>(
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
        let signature = Signature::of(&arguments.0, &arguments.1)?;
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
    fn verdict(&self) -> Option<String> {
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
