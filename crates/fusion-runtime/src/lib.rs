//! Runs kfuse plans on OpenCL and CUDA devices, without LLVM.

mod device;

pub use device::{Device, DeviceError, Session};
