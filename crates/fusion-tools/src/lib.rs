//! Finds outside programs and libraries, and runs programs safely. Internal to kfuse.
//!
//! A [`Tool`] is looked for where its kind is usually installed, unless an environment variable
//! gives its path. A [`Child`] has a time limit, and its crash is an [`Error`] like any other.

mod child;
mod error;
mod places;
mod tool;

pub use child::Child;
pub use error::Error;
pub use places::{download_prefixes, folders_in, llvm_prefixes};
pub use tool::{Tool, override_variable};
