//! Runs kfuse plans on OpenCL and CUDA devices, without LLVM.
//!
//! A [`Device`] loads a plan into a [`Session`], which owns the plan's buffers. To launch on a
//! queue and memory of your own, wrap them as a [`Driver`] and [`Memory`], and use an
//! [`Executable`].

// With no driver built in, nothing implements the private half of `Driver`.
#![cfg_attr(not(any(feature = "cuda", feature = "opencl")), allow(dead_code))]

mod blocks;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
mod driver;
mod executable;
mod memory;
#[cfg(feature = "opencl")]
mod opencl;
#[cfg(any(feature = "cuda", feature = "opencl"))]
mod ptx;
mod session;
mod walk;

pub use device::{BinaryCache, Device, DeviceError, External, Session};
pub use driver::Driver;
pub use executable::{Executable, Ready};
pub use memory::Memory;
#[cfg(feature = "cuda")]
pub use {cuda::Cuda, cudarc};
#[cfg(feature = "opencl")]
pub use {opencl::OpenCl, opencl3};

// Shared with kfuse's other crates, and no promise to anyone else.
#[cfg(feature = "opencl")]
#[doc(hidden)]
pub use opencl::{Support, spirv_parameters};
#[doc(hidden)]
pub use {
    blocks::Blocks, device::Hardware, executable::Programs, fusion_plan::args, memory::Disjoint,
    memory::Region, walk::walk,
};
