//! Exact integer expressions for memory accesses, and the questions that kfuse asks about them.
//!
//! This crate is a part of `kfuse`, and its interface may change in any release. Depend on `kfuse`.
//!
//! An [`Affine`] is an expression over work-item ids, loop counters and run-time scalars. A
//! [`Footprint`] says with such expressions which bytes each item touches in one access: for
//! `t[2 * x + 1]` on floats, 4 bytes from `8x + 4`. A [`Prover`] answers questions about
//! footprints, such as whether two can meet in different items, by isl, the integer set library.
//!
//! ```
//! use fusion_prove::{Affine, Condition, Dim, Footprint, Interval, Prover, Scope, Var};
//!
//! let (prover, x) = (Prover::default(), Affine::var(Var::Id(Dim::X), Interval::new(0, 99)));
//! let float_at = |index: Affine| {
//!     let (offset, length) = (index.times(4), 4.into());
//!     let when = Condition::True;
//!     prover.intern(Footprint { shape: [100, 1, 1], when, offset, length, limit: 800 })
//! };
//! let (even, odd) = (float_at(x.times(2)), float_at(x.times(2).shifted(1)));
//! assert_eq!(prover.scope(even, odd, None), Scope::None);
//! assert_eq!(prover.filled(&[even, odd]), Some(0..800));
//! ```
//!
//! Nothing here knows LLVM or plans.

mod affine;
mod condition;
mod facts;
mod footprint;
mod interval;
mod isl;
mod memo;
mod prover;
mod residues;
mod strides;
#[cfg(test)]
mod tests;
mod var;

pub use affine::{Affine, Atom, gcd};
pub use condition::Condition;
pub use footprint::Footprint;
pub use interval::Interval;
pub use memo::Memo;
pub use prover::{Extent, FootprintId, Inverse, Prover, Scope, Unit};
pub use residues::Residues;
pub use var::{Dim, LoopId, OpaqueId, Var};
