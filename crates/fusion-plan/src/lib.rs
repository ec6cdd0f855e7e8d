//! The kfuse plan as plain data, with its TOML and `.npy` forms.
//!
//! A plan names kernel sources, buffers and run-time scalars, and lists the steps a program takes.
//! A fused plan is a plan too, so one runner serves both sides.

mod model;
mod value;

pub use model::*;
pub use value::{ElementType, Number, Value};
