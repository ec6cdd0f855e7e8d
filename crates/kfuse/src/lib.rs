//! A GPU kernel-fusion compiler that proves each fusion safe.
//!
//! Describe the launches that a program makes as a [`Plan`]. A [`Compiler`] returns fewer launches
//! that compute the same thing, their code as SPIR-V, PTX or AMDGCN, and a [`Report`] with the
//! reason for every decision. What cannot be proved is not fused.
//!
//! ```
#![doc = include_str!("../examples/first.rs")]
//! ```
//!
//! Each backend (`spirv`, `nvptx`, `amdgcn`), device (`host`, `opencl`, `cuda`) and pass
//! (`genx-bindless`, `igc-enqueue`, `sycl-jit`) is a cargo feature, and so is the command (`cli`).
//! All are on by default.

// Backends and passes register themselves, but only a crate that is named gets linked.
#[cfg(feature = "genx-bindless")]
use genx_bindless as _;
#[cfg(feature = "igc-enqueue")]
use igc_enqueue as _;
#[cfg(feature = "sycl-jit")]
use sycl_jit as _;
#[cfg(feature = "amdgcn")]
use target_amdgcn as _;
#[cfg(feature = "nvptx")]
use target_nvptx as _;
#[cfg(feature = "spirv")]
use target_spirv as _;

mod cache;
mod compiler;
mod dump;
mod error;
mod options;
mod pipeline;
#[cfg(any(feature = "opencl", feature = "cuda"))]
pub mod queue;
#[doc(hidden)]
pub mod units;
#[doc(hidden)]
pub mod window;

pub use fusion_core::{Processor, Tool};
#[cfg(feature = "host")]
pub use fusion_host as host;
pub use fusion_plan as plan;
pub use fusion_plan::{Arg, ElementType, Launch, Plan, Source, SourceKind, Step};
pub use fusion_runtime as runtime;
pub use fusion_schedule::Report;

pub use cache::DiskCache;
pub use compiler::{Compiler, Fused, Origin, Timings};
pub use error::{Error, ErrorKind};
pub use options::{Emit, Options};

/// The parts of a [`Report`].
pub mod report {
    pub use fusion_schedule::{
        Cause, Decision, DecisionKind, Entry, EntryId, FusedLaunch, Hindrance, Misfit, Obstacle,
        Report, Resource, Totals,
    };
}

/// The outside programs and libraries that this build may use, and whether they are there.
pub fn tools() -> Vec<Tool> {
    let mut tools = fusion_frontend::tools();
    for tool in fusion_core::targets().iter().flat_map(|it| it.tools()) {
        if !tools.contains(&tool) {
            tools.push(tool);
        }
    }
    tools
}

/// Runs the manual's examples as doc tests.
#[cfg(all(doctest, feature = "spirv", feature = "host"))]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;

#[cfg(all(doctest, feature = "opencl"))]
#[doc = include_str!("../../../docs/devices.md")]
#[doc = include_str!("../../../docs/queue.md")]
struct DeviceManual;

#[cfg(all(doctest, feature = "spirv", feature = "sycl-jit"))]
#[doc = include_str!("../../../docs/sycl-jit.md")]
struct SyclJitManual;
