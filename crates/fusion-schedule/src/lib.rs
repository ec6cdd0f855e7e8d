//! Proves which kernel launches can be joined, and chooses what kfuse fuses.

mod report;

pub use report::*;
