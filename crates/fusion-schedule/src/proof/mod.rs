//! Proves that some nodes can share a launch.
//!
//! The nodes must be [compatible](check_compatible). They are then laid over one of the possible
//! [`frames`], and their accesses are compared. The result is a [`Fusion`], which only a proof makes.

mod compatibility;
mod frame;
mod fusion;
mod member;

pub(crate) use compatibility::check_compatible;
pub(crate) use frame::{Frame, frames};
pub(crate) use fusion::{FusedUse, Fusion, Link};
pub(crate) use member::Member;
