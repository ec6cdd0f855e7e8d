//! Programs that know nothing of kfuse, run under its OpenCL layer.
#![cfg(all(feature = "cli", feature = "spirv", feature = "opencl"))]

mod clients;
mod command;
mod failures;
#[cfg(feature = "nvptx")]
mod nvidia;
mod scenes;
mod support;
