//! Vector loads and stores, and copies between global and local memory.

use fusion_llvm::{Type, TypeKind};

use crate::abi::{Region, Service};
use crate::dialect::mangling::Mangled;
use crate::library::{self, Rounding};
use crate::table::find;
use crate::term::{Call, Term};

pub(super) fn lower<'a>(call: &'a Call<'a>, symbol: Mangled) -> Option<Term<'a>> {
    let copy = |stride| {
        Some(copy(
            symbol.first_pointee(call.ir())?,
            call.arg(0),
            call.arg(1),
            call.arg(2),
            stride,
        ))
    };
    match symbol.name {
        "async_work_group_copy" => copy(call.int(64, 1)),
        "async_work_group_strided_copy" => copy(call.arg(3)),
        "prefetch" => Some(call.nothing()),
        name => vector_access(call, name, Rounding::in_name(name)),
    }
}

/// `vload4`, `vstorea_half2_rtz` and their kin. The types say how many lanes there are.
pub(in crate::dialect) fn vector_access<'a>(
    call: &'a Call<'a>,
    name: &str,
    rounding: Option<Rounding>,
) -> Option<Term<'a>> {
    // The type in memory, and the address of the element.
    let locate = |ty: Type<'a>, index: Term<'a>, base: Term<'a>| {
        let lane = if name.contains("_half") {
            call.ir().half()
        } else {
            ty.scalar()
        };
        let TypeKind::Vector(_, lanes) = ty.kind() else {
            return (lane, base.step(lane, index));
        };
        let stride = if lanes == 3 && name.contains("a_half") {
            4
        } else {
            lanes
        };
        (
            lane.vector(lanes),
            base.step(lane, index * u64::from(stride)),
        )
    };
    if name.starts_with("vload") {
        let (ty, address) = locate(call.result(), call.arg(0), call.arg(1));
        return Some(address.load(ty));
    }
    name.starts_with("vstore").then(|| {
        let (ty, address) = locate(call.arg(0).ty(), call.arg(1), call.arg(2));
        address.store(
            call.arg(0)
                .map(|lane| library::convert(lane, ty.scalar(), false, false, rounding)),
        )
    })
}

/// A copy by the whole group. Its first work-item does it all, and waiting for it is a barrier.
/// The stride is that of the side that is not local.
pub(in crate::dialect) fn copy<'a>(
    ty: Type<'a>,
    to: Term<'a>,
    from: Term<'a>,
    count: Term<'a>,
    stride: Term<'a>,
) -> Term<'a> {
    let call = to.call;
    let size = call.int(64, call.builder.module().layout().size(ty));
    let count = count.unless(call.local_linear_id().differs(0), 0);
    let step = |pointer: Term<'a>| {
        if pointer.ty().address_space() == Some(3) {
            size
        } else {
            size * stride
        }
    };
    call.service(
        Service::Copy,
        &[to, step(to), from, step(from), count, size],
    );
    call.nothing()
}

/// Whether a generic pointer points into a region.
pub(in crate::dialect) fn is_in(pointer: Term<'_>, region: Region) -> Term<'_> {
    pointer
        .call
        .service(Service::Region, &[pointer])
        .is(region as u64)
}

/// A generic pointer if it points into the space of this name, and otherwise null.
pub(in crate::dialect) fn cast_to<'a>(pointer: Term<'a>, space: &str) -> Option<Term<'a>> {
    let region = find(
        &[
            ("global", Region::Global),
            ("local", Region::Local),
            ("private", Region::Private),
        ],
        space,
    )?;
    Some(cast_into(pointer, region))
}

pub(in crate::dialect) fn cast_into(pointer: Term<'_>, region: Region) -> Term<'_> {
    is_in(pointer, region).choose(pointer.to(pointer.call.result()), pointer.call.nothing())
}
