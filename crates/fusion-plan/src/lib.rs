//! The kfuse plan as plain data, with its TOML and `.npy` forms.
//!
//! A plan names kernel sources, buffers and run-time scalars, and lists the steps a program takes.
//! A fused plan is a plan too, so one runner serves both sides.
//!
//! ```
//! # use std::path::Path;
//! # use fusion_plan::Plan;
//! let text = r#"
//!     constants = { n = 1024 }
//!     buffers = { x = { type = "f32", shape = ["2 * n"] } }
//!     launch = [{ fill = "x", value = 1 }]
//! "#;
//! let plan = Plan::parse(text, Path::new("."), &["n=8".parse()?])?;
//! assert_eq!(plan.buffers[0].bytes(), 64);
//! # Ok::<(), fusion_plan::Error>(())
//! ```

mod builder;
mod error;
mod formula;
mod init;
pub mod limits;
mod model;
mod npy;
mod options;
mod read;
mod validate;
mod value;
mod write;

pub use error::{Error, ErrorKind};
pub use formula::Formula;
pub use model::*;
pub use read::Override;
pub use value::{ElementType, Number, Value};

// Shared with kfuse's other crates, and no promise to anyone else.
#[doc(hidden)]
pub mod args;
#[doc(hidden)]
pub mod symbol;
#[doc(hidden)]
pub mod term;
#[doc(hidden)]
pub mod variable;
#[doc(hidden)]
pub use {error::nearest, formula::unroll, read::read_text};
