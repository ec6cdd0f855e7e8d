//! The host device, on kernels that clang compiles for each target.

mod common;
mod faults;
mod groups;
mod library;
mod math;
mod orders;
mod plans;
mod ptx;
mod targets;
