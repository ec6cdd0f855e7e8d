//! Proves which kernel launches can be joined, and chooses what kfuse fuses.

mod error;
mod report;

pub use error::Error;
pub use report::*;
