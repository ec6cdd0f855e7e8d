//! OpenCL C's builtins, which clang leaves as mangled calls on every target.

pub(super) mod atomic;
pub(super) mod group;
pub(super) mod memory;

use fusion_llvm::{Ir, Type};

use super::mangling::Mangled;
use crate::abi::{Region, Service};
use crate::library::{self, Rounding};
use crate::table::find;
use crate::term::{Call, Query, Term};

const QUERIES: &[(&str, Query)] = &[
    ("get_global_id", Query::GlobalId),
    ("get_local_id", Query::LocalId),
    ("get_group_id", Query::GroupId),
    ("get_global_size", Query::GlobalSize),
    ("get_local_size", Query::LocalSize),
    ("get_enqueued_local_size", Query::LocalSize),
    ("get_num_groups", Query::GroupCount),
    ("get_global_offset", Query::Offset),
];

pub(super) fn lower<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    if let Some(space) = call.name().strip_prefix("__to_") {
        return memory::cast_to(call.arg(0), space);
    }
    // No builtin here takes a sampler, so it needs no value.
    if call.name() == "__translate_sampler_initializer" {
        return Some(call.nothing());
    }
    let symbol = Mangled::parse(call.name())?;
    let name = symbol.name;
    if let Some(answer) = position(call, name) {
        return Some(answer);
    }
    let args: Vec<_> = call
        .args()
        .into_iter()
        .map(|arg| arg.signed(symbol.is_signed()))
        .collect();
    Some(match name {
        "barrier" | "wait_group_events" => call.barrier(),
        "mem_fence" | "read_mem_fence" | "write_mem_fence" | "atomic_work_item_fence" => {
            call.fence()
        }
        "get_fence" => call
            .int(32, 2)
            .unless(memory::is_in(call.arg(0), Region::Local), 1),
        _ if name.starts_with("clock_read") => {
            call.service(Service::Clock, &[]).bits_as(call.result())
        }
        _ if name.starts_with("intel_convert_bfloat16") => library::to_bfloat_bits(call.arg(0)),
        _ if name.starts_with("intel_convert_as_bfloat16") => {
            library::from_bfloat_bits(call.arg(0))
        }
        _ if name.starts_with("dot") && !call.arg(0).is_float() => integer_dot(call, symbol),
        _ => match name.strip_prefix("convert_") {
            Some(conversion) => convert(call, conversion, *args.first()?)?,
            None => library::apply(call, name, &args)
                .or_else(|| memory::lower(call, symbol))
                .or_else(|| atomic::lower(call, name, &args))
                .or_else(|| group::lower(call, name, &args))?,
        },
    })
}

/// A work-item function.
pub(super) fn position<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    Some(match name {
        "get_work_dim" => call.dimensions(),
        "get_global_linear_id" => call.global_linear_id(),
        "get_local_linear_id" => call.local_linear_id(),
        _ => call.index_at(find(QUERIES, name)?, call.arg(0)),
    })
}

/// The dot product of four bytes, as vectors or packed, perhaps added to a sum that saturates.
fn integer_dot<'a>(call: &'a Call<'a>, symbol: Mangled) -> Term<'a> {
    let [left, right] = match symbol.name.split_once("packed_") {
        Some((_, signs)) => [0, 1].map(|index| signs.as_bytes().get(index) == Some(&b's')),
        None => [symbol.is_signed(), symbol.is_second_vector_signed()],
    };
    let product = library::packed_dot(
        call.arg(0).signed(left),
        call.arg(1).signed(right),
        call.int(32, 0),
    )
    .signed(left || right);
    call.args()
        .get(2)
        .and_then(|&sum| library::apply(call, "add_sat", &[product, sum]))
        .unwrap_or(product)
}

/// `conversion` is what follows `convert_`, such as `uchar4_sat_rte`.
fn convert<'a>(call: &'a Call<'a>, conversion: &str, value: Term<'a>) -> Option<Term<'a>> {
    let (ty, signed) = number_type(call.ir(), conversion.split('_').next()?)?;
    let (saturate, rounding) = (conversion.contains("_sat"), Rounding::in_name(conversion));
    Some(value.map(|lane| library::convert(lane, ty, signed, saturate, rounding)))
}

/// The lane type of a name such as `uint4`, and whether it is signed.
fn number_type<'a>(ir: Ir<'a>, name: &str) -> Option<(Type<'a>, bool)> {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let ty = match name.strip_prefix('u').unwrap_or(name) {
        "char" => ir.int(8),
        "short" => ir.int(16),
        "int" => ir.int(32),
        "long" => ir.int(64),
        "half" => ir.half(),
        "float" => ir.float(),
        "double" => ir.double(),
        _ => return None,
    };
    Some((ty, !name.starts_with('u')))
}
