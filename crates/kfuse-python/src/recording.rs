//! One call of a function under capture.
//!
//! The Python side makes CuPy launch on [`Recording::capture_stream`] and allocate through this, and
//! says when to [`flush`](Recording::flush). A flush ends the capture, and gives the caller's own
//! stream the fused launches. Whatever goes wrong on the way there, the graph is launched as it is.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;

use crate::command::Command;
use crate::driver::{Context, Graph, Stream};
use crate::fusing::{Gpu, Outcome};
use crate::graph::{self, Node};
use crate::heap::{Heap, History, length, meet};
use crate::objects::{address_of, cupy};
use crate::segment::{self, Owner, Ownership, Segment};
use crate::{Error, lock};

/// Whether this thread has a context, and the program is not capturing the stream itself. It fails
/// if the driver is too old.
#[pyfunction]
pub fn can_capture(stream: usize) -> PyResult<bool> {
    Ok(Context::current()?.0 != 0 && !Stream(stream).is_capturing())
}

#[pyclass(module = "kfuse._native")]
pub struct Recording {
    gpu: Arc<Gpu>,
    /// The caller's.
    stream: Stream,
    capture: Stream,
    is_capturing: bool,
    is_eager: bool,
    ptx_of: Py<PyAny>,
    pub heap: Heap,
    /// How many nodes there were at the last [`Recording::sweep`].
    nodes: usize,
    /// What the last flush launched.
    pub commands: Vec<Command>,
    /// How many flushes had something to launch.
    flushes: usize,
    /// Whether the capture was started again after one.
    pub is_split: bool,
    #[pyo3(get)]
    pub tally: Tally,
}

/// What became of the nodes.
#[derive(Clone, Default, IntoPyObject)]
pub struct Tally {
    /// Kernel launches, as captured and as made.
    before: u64,
    after: u64,
    is_fused: bool,
    pub is_compiling: bool,
    /// Whether a node used memory of no known array.
    has_strays: bool,
    /// The first reason for which something was launched without being understood.
    pub obstacle: Option<String>,
    why: Vec<String>,
}

#[pymethods]
impl Recording {
    /// `arrays` are the foreign ones. `ptx_of` gives the PTX of a module's handle, or `None`.
    #[new]
    fn new(
        stream: usize,
        arrays: Vec<Bound<'_, PyAny>>,
        expected: History,
        ptx_of: Py<PyAny>,
        bundled: PathBuf,
        is_eager: bool,
    ) -> PyResult<Self> {
        let (gpu, heap) = (Gpu::current(&bundled)?, Heap::new(&arrays, expected)?);
        let idle = lock(&gpu.idle_streams).pop();
        Ok(Self {
            capture: idle.map_or_else(Stream::create, Ok)?,
            gpu,
            stream: Stream(stream),
            is_capturing: false,
            is_eager,
            ptx_of,
            heap,
            nodes: 0,
            commands: Vec::new(),
            flushes: 0,
            is_split: false,
            tally: Tally::default(),
        })
    }

    #[getter]
    fn capture_stream(&self) -> usize {
        self.capture.0
    }

    #[getter]
    fn history(&self) -> History {
        self.heap.history.clone()
    }

    /// Starts the capture, or starts it again after a flush.
    fn begin(&mut self, py: Python<'_>) -> PyResult<()> {
        self.heap.release_dead(py);
        let _entered = self.gpu.context.enter()?;
        self.capture.begin_capture()?;
        (self.is_capturing, self.nodes) = (true, 0);
        self.is_split = self.flushes > 0;
        Ok(())
    }

    /// Whether the call's device is still the current one.
    fn is_on_device(&self) -> PyResult<bool> {
        Ok(Context::current()? == self.gpu.context)
    }

    /// Whether no forbidden call has invalidated the capture.
    fn is_intact(&self) -> bool {
        self.capture.graph_so_far().is_ok()
    }

    /// Finds out what has died. Gives whether a foreign array has that the nodes may use, so that its
    /// memory can be had only after a flush.
    fn sweep(&mut self, py: Python<'_>) -> PyResult<bool> {
        self.nodes = self.capture.graph_so_far()?.count()?;
        self.heap.sweep(py, self.nodes);
        let abandoned = self.heap.abandoned(py);
        if !abandoned.is_empty() {
            if self.may_use(py, &abandoned)? {
                return Ok(true);
            }
            self.heap.drop_abandoned(py);
        }
        Ok(false)
    }

    /// Whether the nodes so far may use this memory.
    fn uses(&self, py: Python<'_>, address: u64, size: u64) -> PyResult<bool> {
        self.may_use(py, std::slice::from_ref(&(address..address + size)))
    }

    fn reuse<'py>(
        &mut self,
        py: Python<'py>,
        size: u64,
        is_short: bool,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.heap.reuse(py, size, self.nodes, is_short)
    }

    fn is_wasteful(&self, size: u64) -> bool {
        self.heap.is_wasteful(size)
    }

    fn adopt<'py>(&mut self, pointer: Bound<'py, PyAny>, size: u64) -> PyResult<Bound<'py, PyAny>> {
        self.heap.adopt(pointer, size, self.nodes)
    }

    /// Ends the capture and launches what it holds. Without `fuses`, nothing is compiled.
    fn flush(&mut self, py: Python<'_>, fuses: bool) -> PyResult<()> {
        let _entered = self.gpu.context.enter()?;
        self.is_capturing = false;
        let (graph, stream) = (self.capture.end_capture()?, self.stream);
        let count = graph.count()?;
        self.heap.sweep(py, count);
        if count == 0 {
            return Ok(());
        }
        self.flushes += 1;
        let failure = match catch_unwind(AssertUnwindSafe(|| self.prepare(py, &graph, fuses))) {
            Ok(Ok(Some(commands))) => {
                py.detach(|| commands.iter().try_for_each(|it| it.run(stream, |it| it)))?;
                self.commands = commands;
                return Ok(());
            }
            Ok(Ok(None)) => None,
            Ok(Err(error)) => Some(error),
            Err(_) => Some(Error::new_err("kfuse met a bug of its own")),
        };
        let why = "the launches ran as one graph, since they branch or one of them needs a graph";
        self.tally.why.push(why.into());
        self.tally.obstacle = Some(why.into());
        py.detach(|| graph.launch(stream))?;
        failure.map_or(Ok(()), Err)
    }

    /// Ends the capture so that the function can run again, and gives whether the device is then as
    /// the call found it. Arrays that have escaped get their contents. If it gives false, what can
    /// still be launched has been.
    fn take_back(&mut self, py: Python<'_>) -> PyResult<bool> {
        self.is_capturing = false;
        let graph = self.capture.end_capture();
        self.heap.sweep(py, usize::MAX);
        let has_escapes = self.heap.living().next().is_some();
        let Ok(graph) = graph else {
            return Ok(self.flushes == 0 && !has_escapes);
        };
        if self.flushes == 0 && !has_escapes {
            return Ok(true);
        }
        let (stream, mut saved) = (self.stream, Vec::new());
        // An array that has been computed from the one that it replaces would be so twice.
        let can_undo = |used: &Vec<_>| self.flushes == 0 && !meet(used, &self.heap.abandoned(py));
        let used = self.foreign_in(py, &graph)?.filter(can_undo);
        for bytes in used.iter().flatten() {
            let copy = cupy(py)?.alloc.bind(py).call1((length(bytes),))?;
            stream.copy(bytes.start, address_of(&copy)?, length(bytes))?;
            saved.push((bytes, copy));
        }
        graph.launch(stream)?;
        for (bytes, copy) in saved {
            stream.copy(address_of(&copy)?, bytes.start, length(bytes))?;
        }
        Ok(used.is_some())
    }

    /// Waits for what has been launched.
    fn synchronize(&self, py: Python<'_>) -> PyResult<()> {
        let (_entered, stream) = (self.gpu.context.enter()?, self.stream);
        Ok(py.detach(|| stream.synchronize())?)
    }

    /// Gives back all memory. A capture that is still under way is lost.
    fn close(&mut self) {
        if std::mem::take(&mut self.is_capturing) {
            // Only its end matters.
            let _ = self.capture.end_capture();
        }
        self.heap.clear();
    }
}

impl Recording {
    fn may_use(&self, py: Python<'_>, ranges: &[Range<u64>]) -> PyResult<bool> {
        let graph = self.capture.graph_so_far()?;
        let Some(nodes) = graph::read(&graph, self.ptx_of.bind(py))? else {
            return Ok(true);
        };
        let may_use = |node: &Node| {
            let addresses = node.command.addresses().into_iter();
            let touched: Vec<_> = addresses.map(|it| it..it + node.command.reach()).collect();
            node.obstacle.is_some() || meet(&touched, ranges)
        };
        Ok(nodes.iter().any(may_use))
    }

    /// The foreign memory that a graph may write, if that is known.
    fn foreign_in(&self, py: Python<'_>, graph: &Graph) -> PyResult<Option<Vec<Range<u64>>>> {
        let Some(mut nodes) = graph::read(graph, self.ptx_of.bind(py))? else {
            return Ok(None);
        };
        let found = Ownership::find(&mut nodes, &self.heap);
        let has_obstacle = nodes.iter().any(|it| it.obstacle.is_some());
        let is_used = |index| {
            found
                .owners
                .iter()
                .any(|it| it.contains(&Owner::Foreign(index)))
        };
        let foreign = found.foreign.iter().cloned().enumerate();
        let used = foreign.filter_map(|(index, it)| (has_obstacle || is_used(index)).then_some(it));
        Ok((!found.has_strays).then(|| used.collect()))
    }

    /// The commands that do what a graph does, or `None` if only the graph can.
    fn prepare(
        &mut self,
        py: Python<'_>,
        graph: &Graph,
        fuses: bool,
    ) -> PyResult<Option<Vec<Command>>> {
        // Each further round has one more kernel with an obstacle.
        'anew: loop {
            let Some(mut nodes) = graph::read(graph, self.ptx_of.bind(py))? else {
                return Ok(None);
            };
            let ownership = Ownership::find(&mut nodes, &self.heap);
            let (mut commands, mut tally) = (Vec::new(), self.tally.clone());
            tally.has_strays |= ownership.has_strays;
            for span in segment::cut(&nodes) {
                let part = &nodes[span.clone()];
                let launches = part.iter().filter(|it| it.is_launch()).count() as u64;
                tally.before += launches;
                if let Some(why) = &part[0].obstacle {
                    tally.obstacle.get_or_insert_with(|| why.clone());
                    tally.why.push(format!("{why}, so it stays as it is"));
                } else if fuses && part.len() > 1 {
                    let segment = Segment::new(&nodes, span, &self.heap, &ownership);
                    match self.gpu.fuse(py, &segment, self.is_eager)? {
                        Outcome::Fused(fused, artifact) => {
                            commands.extend(fused);
                            tally.after += artifact.launches;
                            tally.is_fused = true;
                            tally.why.extend(artifact.why.iter().cloned());
                            continue;
                        }
                        Outcome::Compiling => tally.is_compiling = true,
                        Outcome::Refused(refusal) if blame(part, refusal.culprits.clone()) => {
                            continue 'anew;
                        }
                        Outcome::Refused(refusal) => {
                            let why = refusal.why;
                            tally
                                .why
                                .push(format!("{launches} launches stay apart: {why}"));
                        }
                    }
                }
                tally.after += launches;
                commands.extend(part.iter().map(|it| it.command.clone()));
            }
            self.tally = tally;
            return Ok(Some(commands));
        }
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.close();
        lock(&self.gpu.idle_streams).push(self.capture);
    }
}

/// Keeps the kernels that the compiler has refused out of later segments. Gives whether it named any.
fn blame(nodes: &[Node], culprits: Vec<(usize, String)>) -> bool {
    let mut has_named = false;
    for (index, why) in culprits {
        if let Some(kernel) = nodes.get(index).and_then(|it| it.kernel.as_ref()) {
            kernel.obstacle.get_or_init(|| why);
            has_named = true;
        }
    }
    has_named
}
