//! A stand-in for the public interfaces of CUDA's driver and runtime, for tests without a GPU.
//!
//! It has two devices that claim to be H100s. Their memory is the process's, their modules are PTX,
//! and their kernels run on kfuse's `host` device, at once and one at a time. A capture records
//! instead, and refuses what CUDA's documentation says that it refuses. Time is made up: it passes
//! only when something is launched.
//!
//! `crates/kfuse-python/tests/stand_in.py` puts CuPy on it.

mod entry;
mod execute;
mod machine;
