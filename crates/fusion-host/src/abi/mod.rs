//! What compiled kernels and the code that runs them agree on: the state that a work-item reads,
//! and the functions of the device that it may call.

mod meeting;
mod service;

pub(crate) use meeting::{Combiner, Meeting, Numbers, Operation, Scope, Span};
pub(crate) use service::{Service, mark_pure};

use crate::range::NdRange;

/// Separates the entries of a table of formats, which may hold line breaks.
pub(crate) const SEPARATOR: &str = "\x1e";

/// The bytes that describe a launch to its kernel, on targets that keep such facts in memory.
pub type Packet = [u8; 320];

/// What the running work-item knows of itself. Compiled code reads it by offset.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct State {
    pub packet: Packet,
    pub global_id: [u64; 3],
    pub local_id: [u64; 3],
    pub group_id: [u64; 3],
    pub range: NdRange,
    /// For an entry point that loops: the size of a box that starts at `global_id`.
    pub extent: [u64; 3],
    /// How many such boxes there are, side by side in x.
    pub boxes: u64,
    pub local_memory: usize,
}

/// The kinds of memory that a generic pointer can point into.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Region {
    Global,
    Local,
    Private,
}
