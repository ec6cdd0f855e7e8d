//! The extension module of the Python package, `kfuse._native`.
//!
//! A decorated function runs under a stream capture, so its launches become the nodes of a graph and
//! do not run. This crate reads that graph, has `fusion-engine` fuse it in a child, and launches the
//! result. It links no LLVM, and opens NVIDIA's driver only when a decorated function is called.
//!
//! | Module | Job |
//! |---|---|
//! | `driver`, `slots`, `objects` | The bindings: CUDA's driver, CPython's classes, and CuPy's arrays |
//! | `command`, `kernels`, `relations`, `graph` | Launches as data, what is known of their kernels, and a graph as a list of them |
//! | `heap` | The memory of a call: who has it, from when and until when |
//! | `segment`, `placement`, `fusing` | Nodes as a window; addresses for its temporaries; its fused form |
//! | `recording` | One captured call |
//! | `signature`, `trace`, `dispatch` | Calls that are replayed without their Python |
//! | `contest`, `pauses` | Timing calls both ways; calls that gain nothing |
//! | `plan` | Reading plans |

mod command;
mod contest;
mod dispatch;
mod driver;
mod fusing;
mod graph;
mod heap;
mod kernels;
mod objects;
mod pauses;
mod placement;
mod plan;
mod recording;
mod relations;
mod segment;
mod signature;
mod slots;
mod trace;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use fusion_engine::remote::Command;
use fusion_engine::{DiskCache, settings};
use pyo3::exceptions::PyException;
use pyo3::prelude::*;

pyo3::create_exception!(kfuse, Error, PyException, "What kfuse could not do.");

/// A list that is mostly short, on the path of a replayed call.
type Few<T> = smallvec::SmallVec<[T; 8]>;

/// No lock is held while Python runs or the GIL is released, so none can wait for the GIL.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The `kfuse` command: the one that `KFUSE_COMMAND` names, the bundled one, or the one on `PATH`.
#[pyfunction]
fn find_command(bundled: PathBuf) -> PyResult<PathBuf> {
    let command = Command::find(Some(&bundled));
    let path = command.path().map_err(|it| Error::new_err(it.to_owned()))?;
    Ok(path.into())
}

/// Whether an environment variable says yes or no, if it says anything.
#[pyfunction]
fn switch(name: &str) -> Option<bool> {
    settings::switch(name)
}

/// An entry of the disk cache.
#[pyfunction]
fn cache_read(key: &[u8]) -> Option<Vec<u8>> {
    DiskCache::from_env()?.read(key)
}

/// Offers an entry to the disk cache.
#[pyfunction]
fn cache_write(key: &[u8], bytes: &[u8]) {
    if let Some(disk) = DiskCache::from_env() {
        disk.write(key, bytes);
    }
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("Error", module.py().get_type::<Error>())?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<contest::Contest>()?;
    module.add_class::<contest::Lap>()?;
    module.add_class::<dispatch::Call>()?;
    module.add_class::<dispatch::Dispatcher>()?;
    module.add_class::<recording::Recording>()?;
    module.add_function(wrap_pyfunction!(cache_read, module)?)?;
    module.add_function(wrap_pyfunction!(cache_write, module)?)?;
    module.add_function(wrap_pyfunction!(find_command, module)?)?;
    module.add_function(wrap_pyfunction!(switch, module)?)?;
    module.add_function(wrap_pyfunction!(dispatch::extents, module)?)?;
    module.add_function(wrap_pyfunction!(dispatch::set_inside, module)?)?;
    module.add_function(wrap_pyfunction!(recording::can_capture, module)?)?;
    module.add_function(wrap_pyfunction!(plan::parse_plan, module)?)?;
    module.add_function(wrap_pyfunction!(plan::read_plan, module)?)
}
