//! Why a kernel was stopped.

use std::io;
use std::ops::Range;

/// Why a kernel was stopped.
pub(super) enum Fault {
    /// A checked access. `origin` is the pointer that its address was computed from.
    Outside {
        access: Range<usize>,
        origin: usize,
        write: bool,
    },
    /// An access that the processor refused.
    BadAddress(usize),
    Signal(i32),
    Trap,
    Unreachable,
    Late,
    Diverged(String),
    NoMemory(io::Error),
}
