//! Exact integer expressions for memory accesses, and the questions that kfuse asks about them.
//!
//! This crate is a part of `kfuse`, and its interface may change in any release. Depend on `kfuse`.
//!
//! An [`Affine`] is an expression over work-item ids, loop counters and run-time scalars. A
//! [`Footprint`] says with such expressions which bytes each item touches in one access: for
//! `t[2 * x + 1]` on floats, 4 bytes from `8x + 4`. A [`Prover`] answers questions about
//! footprints, such as whether two can meet in different items, by isl, the integer set library.
//!
//! Nothing here knows LLVM or plans.

#![allow(missing_docs)]

mod affine;
mod condition;
mod display;
mod footprint;
mod formula;
mod interval;
mod isl;
mod prover;
mod var;

pub use affine::{Affine, Atom, gcd};
pub use condition::Condition;
pub use footprint::Footprint;
pub use interval::Interval;
pub use prover::{Extent, FootprintId, Inverse, Memo, Prover, Scope, Unit};
pub use var::{Dim, LoopId, OpaqueId, Var};
