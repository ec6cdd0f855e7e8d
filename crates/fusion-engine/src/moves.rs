//! Fills and copies as launches. A plan's own `fill` and `copy` take only whole buffers.

use fusion_plan::args::Address;
use fusion_plan::{Arg, Launch, Source, SourceKind};

const SOURCE_NAME: &str = "kfuse-moves";

/// The commonest size of an element. A move in its partners' units fuses with them item by item.
const USUAL_UNIT: u64 = 4;

pub(crate) fn source() -> Source {
    Source::from_memory(SOURCE_NAME, SourceKind::OpenCl, include_str!("moves.cl"))
}

/// `start` is the first byte's distance from an aligned address.
pub(crate) fn fill(to: Address, bytes: u64, pattern: &[u8], start: u64) -> Launch {
    let unit = unit(start | bytes).max(pattern.len() as u64);
    let value = pattern.repeat(unit as usize / pattern.len());
    let launch = Launch::new(format!("kfuse_fill_{unit}"), [bytes / unit]);
    launch.arg(view(to)).arg(Arg::Bytes(value))
}

/// `starts` has the bits of both first bytes' distances from aligned addresses.
pub(crate) fn copy(from: Address, to: Address, bytes: u64, starts: u64) -> Launch {
    let unit = unit(starts | bytes);
    let launch = Launch::new(format!("kfuse_copy_{unit}"), [bytes / unit]);
    launch.arg(view(to)).arg(view(from))
}

/// The greatest power of two, up to the usual unit, that divides a number with these bits.
fn unit(bits: u64) -> u64 {
    1 << (bits | USUAL_UNIT).trailing_zeros()
}

fn view(Address { buffer, offset }: Address) -> Arg {
    Arg::Buffer { buffer, offset }
}
