//! How a thread learns its place and works with others: special registers, votes, shuffles,
//! atomics and copies to shared memory.

use fusion_llvm::AtomicRMWBinOp;

use crate::abi::Service;
use crate::dialect::axis;
use crate::dialect::opencl::{self, group};
use crate::table::find;
use crate::term::{Call, Party, Query, Term};

/// A special register. The device is one multiprocessor, and a cluster is one block.
pub(in crate::dialect) fn register<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    #[rustfmt::skip]
    const QUERIES: &[(&str, Query)] = &[
        ("tid", Query::LocalId), ("ntid", Query::LocalSize), ("ctaid", Query::GroupId), ("nctaid", Query::GroupCount),
        ("clusterid", Query::GroupId), ("nclusterid", Query::GroupCount),
    ];
    Some(match name {
        "warpsize" => call.subgroup_size(),
        "laneid" => call.lane(),
        "warpid" => call.subgroup_id(),
        "nwarpid" => call.subgroup_count(),
        "smid" | "gridid" => call.int(32, 0),
        // Where the driver keeps memory for cooperative groups. This device has none: they are null.
        "envreg1" | "envreg2" | "reserved_smem_offset_1" => call.int(32, 0),
        "nsmid" => call.int(32, 1),
        "dynamic_smem_size" => call.packet(0).load(call.ir().int(64)),
        "clock" | "clock64" | "globaltimer" => call.service(Service::Clock, &[]),
        _ => match name.split_once(['.', '_'])? {
            ("lanemask", relation) => group::lane_mask(call, relation)?,
            (register, letter) => call.index(find(QUERIES, register)?, axis(letter)?),
        },
    })
}

pub(in crate::dialect) fn vote<'a>(
    warp: Party<'a>,
    mode: &str,
    predicate: Term<'a>,
) -> Option<Term<'a>> {
    Some(match mode {
        "all" => warp.all(predicate),
        "any" => warp.any(predicate),
        "uni" => warp.all(predicate) | !warp.any(predicate),
        "ballot" => warp.ballot(predicate),
        _ => return None,
    })
}

/// `shfl`. It gives the value, and whether the source lane was in range. `control` holds a bound in
/// its low byte, and in the next the bits of the lane id that name the segment.
pub(in crate::dialect) fn shuffle<'a>(
    warp: Party<'a>,
    mode: &str,
    value: Term<'a>,
    offset: Term<'a>,
    control: Term<'a>,
) -> Option<(Term<'a>, Term<'a>)> {
    let (lane, offset, segment) = (
        value.call.lane().int(32).signed(true),
        offset & 31,
        (control >> 8) & 31,
    );
    let bound = (lane & segment) | (control & 31 & !segment);
    let from = match mode {
        "up" => lane - offset,
        "down" => lane + offset,
        "bfly" => lane ^ offset,
        "idx" => (lane & segment) | (offset & !segment),
        _ => return None,
    };
    let valid = if mode == "up" {
        from.at_least(bound)
    } else {
        from.at_most(bound)
    };
    Some((warp.shuffle(value, valid.choose(from, lane)), valid))
}

/// An atomic update by its name in PTX.
pub(in crate::dialect) fn atomic<'a>(
    operation: &str,
    pointer: Term<'a>,
    operand: Term<'a>,
) -> Option<Term<'a>> {
    match operation {
        "inc" => Some(pointer.atomic(AtomicRMWBinOp::UIncWrap, operand)),
        "dec" => Some(pointer.atomic(AtomicRMWBinOp::UDecWrap, operand)),
        "exch" => Some(pointer.atomic(AtomicRMWBinOp::Xchg, operand)),
        _ => opencl::atomic::apply(operation, pointer, Some(operand)),
    }
}

/// `cp.async`, which here ends at once. Of its `size` bytes it reads `read`, and the rest are zeros.
pub(in crate::dialect) fn copy<'a>(
    to: Term<'a>,
    from: Term<'a>,
    size: u64,
    read: Term<'a>,
) -> Option<Term<'a>> {
    let call = to.call;
    [4, 8, 16].contains(&size).then_some(())?;
    to.store(call.term(call.ir().int(32).vector(size as u32 / 4).zero()));
    let (none, one, read) = (call.int(64, 0), call.int(64, 1), read.signed(false).int(64));
    let read = read.min(call.int(64, size));
    call.service(
        Service::Copy,
        &[to, none, from, none, one.unless(read.is(0), 0), read],
    );
    Some(call.nothing())
}
