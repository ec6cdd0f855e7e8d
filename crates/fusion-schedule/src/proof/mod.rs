//! Proves that some nodes can share a launch.
//!
//! The nodes must be [compatible](check_compatible). They are then laid over one of the possible
//! [`frames`], and their accesses are compared. The result is a [`Fusion`], which only a proof makes.
//! The two moves that rewrite a node with another's code have proofs of their own.

mod adoption;
mod compatibility;
mod frame;
mod fusion;
mod member;
mod recomputation;

pub(crate) use adoption::prove_adoption;
pub(crate) use compatibility::check_compatible;
pub(crate) use frame::{Frame, frames};
pub(crate) use fusion::{FusedUse, Fusion, Link};
pub(crate) use member::Member;
pub(crate) use recomputation::prove_recomputation;

fn require<Reason>(holds: bool, otherwise: Reason) -> Result<(), Reason> {
    holds.then_some(()).ok_or(otherwise)
}
