//! Chooses which kernel launches kfuse fuses, proves that it may, and makes their code.
//!
//! This crate is a part of `kfuse`, and its interface may change in any release. Depend on `kfuse`.
//!
//! | Module | Makes |
//! |---|---|
//! | `instance`, `summary` | The code of each launch, specialized, and what it does to memory |
//! | `graph` | The plan as nodes that use buffers |
//! | `search` | A `Schedule`, by trying moves. It asks `proof` what is legal, `storage` where temporaries can live, and `cost` what pays |
//! | `realize`, `tune` | The fused kernels and the fused plan |
//! | `explain` | The report, with each cause put into words, its cost and its remedy |
//!
//! What is not proved is not fused. `docs/architecture.md` has a glossary.

#[macro_use]
mod testing;

mod cause;
mod compilation;
mod compile;
mod cost;
mod entry;
mod error;
mod explain;
mod finding;
mod graph;
mod instance;
mod item;
mod labels;
mod lookup;
mod proof;
mod ranges;
mod realize;
mod report;
mod round;
mod schedule;
mod search;
mod storage;
mod summary;
mod tune;
mod unroll;
mod unwritten;
mod uses;

pub use cause::{Cause, Hindrance, Misfit, Obstacle, Resource};
pub use compile::{Compiled, Options, compile};
pub use entry::EntryId;
pub use error::Error;
#[doc(hidden)]
pub use instance::parameters;
pub use report::*;
#[cfg(feature = "faults")]
pub use testing::{Fault, Move, Placement};
pub use unroll::Unrolled;
