//! Proves which kernel launches can be joined, and chooses what kfuse fuses.
//!
//! This crate is a part of `kfuse`, and its interface may change in any release. Depend on `kfuse`.
//!
//! Each launch is specialized to a *stage* (`stage`), whose accesses are summarized as exact
//! integer relations (`summary`, `symbolic`). The scheduler (`schedule`) asks isl (`prove`) where
//! those can meet, and writes requests for the core (`emit`), whose results `tune` speeds up.
//! What is not proved is not fused.

mod compile;
mod emit;
mod error;
mod item;
mod report;
mod schedule;
mod session;
mod stage;
mod summary;
mod tune;

pub use compile::{Compiled, Options, compile};
pub use error::Error;
pub use report::*;
#[cfg(feature = "faults")]
pub use session::Fault;
