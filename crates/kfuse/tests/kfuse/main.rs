//! The library and the command, as their users meet them.

#[cfg(all(feature = "cli", feature = "amdgcn", feature = "host"))]
mod amd;
mod backends;
#[cfg(all(feature = "cli", feature = "spirv", feature = "host"))]
mod bad_input;
#[cfg(all(
    feature = "cli",
    feature = "spirv",
    feature = "nvptx",
    feature = "host",
    feature = "opencl",
    feature = "cuda"
))]
mod baseline;
#[cfg(feature = "spirv")]
mod cache;
#[cfg(all(feature = "nvptx", feature = "host"))]
mod cases;
#[cfg(all(feature = "cli", feature = "spirv", feature = "host"))]
mod commands;
#[cfg(feature = "host")]
mod consistency;
#[cfg(feature = "spirv")]
mod containment;
#[cfg(all(
    feature = "cli",
    feature = "spirv",
    feature = "nvptx",
    feature = "amdgcn",
    feature = "host",
    feature = "opencl"
))]
mod edges;
#[cfg(all(
    feature = "cli",
    feature = "spirv",
    feature = "nvptx",
    feature = "host"
))]
mod explain;
#[cfg(all(
    feature = "cli",
    feature = "spirv",
    feature = "nvptx",
    feature = "amdgcn",
    feature = "host"
))]
mod front_ends;
#[cfg(all(
    feature = "cli",
    feature = "spirv",
    feature = "nvptx",
    feature = "host"
))]
mod manual;
#[cfg(all(feature = "cli", feature = "genx-bindless", feature = "igc-enqueue"))]
mod opt;
#[cfg(all(
    feature = "cli",
    feature = "spirv",
    feature = "nvptx",
    feature = "amdgcn",
    feature = "host",
    feature = "opencl"
))]
mod plan_keys;
#[cfg(all(
    feature = "cli",
    feature = "spirv",
    feature = "nvptx",
    feature = "amdgcn",
    feature = "host",
    feature = "opencl",
    feature = "cuda"
))]
mod profiles;
#[cfg(all(
    feature = "cli",
    feature = "spirv",
    feature = "nvptx",
    feature = "host"
))]
mod ptx;
#[cfg(all(feature = "spirv", feature = "opencl"))]
mod queue;
#[cfg(all(feature = "nvptx", feature = "cuda"))]
mod queue_cuda;
#[cfg(all(feature = "cli", feature = "spirv", feature = "host"))]
mod released;
#[cfg(all(
    feature = "cli",
    feature = "spirv",
    feature = "host",
    feature = "opencl"
))]
mod spirv_needs;
mod support;
#[cfg(all(
    feature = "cli",
    feature = "sycl-jit",
    feature = "spirv",
    feature = "nvptx",
    feature = "amdgcn",
    feature = "host",
    feature = "opencl"
))]
mod sycl_jit;
#[cfg(all(feature = "spirv", feature = "nvptx"))]
mod translations;
#[cfg(feature = "host")]
mod workloads;
