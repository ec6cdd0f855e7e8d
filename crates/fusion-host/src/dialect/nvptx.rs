//! NVPTX: `llvm.nvvm.*` intrinsics and libdevice.

use fusion_llvm::Type;

use super::opencl::{group, memory};
use super::ptx::float::float_instruction;
use super::ptx::integer::permute;
use super::ptx::thread::{atomic, copy, register, shuffle, vote};
use super::ptx::{cvt, modifiers};
use super::{Dialect, ptx};
use crate::NdRange;
use crate::abi::{Packet, Region, Scope, Service, Span};
use crate::library::{self, Rounding};
use crate::table::find;
use crate::term::{Call, Party, Term};

inventory::submit! {
    Dialect::new("nvptx", &["nvptx"], function)
        .with_assembly(ptx::lower)
        .with_packet(packet)
        .with_subgroup(|_| 32)
        .with_early_returns()
        .with_ptx_edges()
        .with_short_local_addresses()
}

fn packet(range: &NdRange, packet: &mut Packet) {
    packet[..8].copy_from_slice(&range.shared.to_le_bytes());
}

fn function<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    if let Some(name) = call.name().strip_prefix("llvm.nvvm.") {
        return match name.strip_prefix("read.ptx.sreg.") {
            Some(name) => register(call, name),
            None => synchronization(call, name)
                .or_else(|| access(call, name))
                .or_else(|| arithmetic(call, name)),
        };
    }
    match call.name() {
        "vprintf" => {
            call.service(Service::Print, &[call.arg(0), call.arg(1)]);
            Some(call.nothing())
        }
        // Asks about the architecture and the flush-to-zero mode.
        "__nvvm_reflect" => Some(call.nothing()),
        // The prelude's mark on the address of an atomic.
        "__kfuse_atomic_scope" => Some(call.arg(0)),
        name => libdevice(call, name.strip_prefix("__nv_")?),
    }
}

fn synchronization<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    let (block, words) = (
        Party::of(call, Scope::Group),
        name.split('.').collect::<Vec<_>>(),
    );
    // The operations from before Volta take no mask.
    let (warp, first) = if words.contains(&"sync") {
        (Party::masked(call.arg(0)), 1)
    } else {
        (Party::of(call, Scope::Subgroup), 0)
    };
    Some(match words[..] {
        ["barrier", "cta", "sync", .., "all"] => call.barrier(),
        ["barrier0", operation] | ["barrier", "cta", "red", operation, .., "all"] => {
            match operation {
                "popc" => block.count(call.last_arg()),
                "and" => block.all(call.last_arg()),
                "or" => block.any(call.last_arg()),
                _ => return None,
            }
        }
        ["membar" | "fence", ..] => call.fence(),
        // Launches never overlap here.
        ["nanosleep"] | ["griddepcontrol", ..] => call.nothing(),
        ["bar", "warp", "sync"] => warp.wait(),
        ["activemask"] => warp.members(),
        ["vote", mode, ..] => vote(warp, mode, call.arg(first))?,
        ["shfl", .., mode, ty] => {
            let (value, valid) = shuffle(
                warp,
                mode,
                call.arg(first),
                call.arg(first + 1),
                call.arg(first + 2),
            )?;
            if ty.ends_with('p') {
                call.structure(&[value, valid])
            } else {
                value
            }
        }
        ["match", "any", ..] => warp.matching(call.arg(1)),
        ["match", "all", ..] => {
            let (same, members) = (warp.matching(call.arg(1)), warp.members());
            call.structure(&[members.unless(same.differs(members), 0), same.is(members)])
        }
        ["redux", "sync", operation] => {
            let combiner = find(group::COMBINERS, operation.trim_start_matches(['u', 'f']))?;
            Party::masked(call.arg(1)).combine(
                combiner,
                Span::All,
                call.arg(0).signed(!operation.starts_with('u')),
                None,
            )
        }
        _ => return None,
    })
}

fn access<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    Some(match name.split('.').collect::<Vec<_>>()[..] {
        ["ldg" | "ldu", ..] => call.arg(0).load(call.result()),
        ["prefetch" | "prefetchu", ..] | ["reflect"] => call.nothing(),
        ["cp", "async", "commit" | "wait", _] => call.nothing(),
        ["cp", "async", "ca" | "cg", "shared", "global", size, ..] => {
            let size = size.parse().ok()?;
            let read = call.args().get(2).copied();
            copy(
                call.arg(0),
                call.arg(1),
                size,
                read.unwrap_or(call.int(32, size)),
            )?
        }
        ["implicit", "offset"] => super::offset_table(call),
        ["isspacep", space] => memory::is_in(
            call.arg(0),
            find(
                &[
                    ("global", Region::Global),
                    ("shared", Region::Local),
                    ("local", Region::Private),
                ],
                space,
            )?,
        ),
        ["atomic", "cas", ..] => call.arg(0).compare_exchange(call.arg(1), call.arg(2)).0,
        ["atomic", operation, ..] => atomic(operation, call.arg(0), call.arg(1).signed(true))?,
        _ => return None,
    })
}

fn arithmetic<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    let (words, x) = (name.split('.').collect::<Vec<_>>(), *call.args().first()?);
    let integers = |function, ty: &str| {
        library::apply(
            call,
            function,
            &call
                .args()
                .into_iter()
                .map(|arg| arg.signed(!ty.starts_with('u')))
                .collect::<Vec<_>>(),
        )
    };
    Some(match words[..] {
        ["mulhi", ty] => integers("mul_hi", ty)?,
        [function @ ("mul24" | "sad"), ty] => integers(function, ty)?,
        ["prmt"] => permute(x, call.arg(1), call.arg(2)),
        ["idp4a", left, right] => library::packed_dot(
            x.signed(left == "s"),
            call.arg(1).signed(right == "s"),
            call.arg(2),
        ),
        ["d2i", "hi"] => x.bits() >> 32,
        ["d2i", "lo"] => x.bits(),
        ["lohi", "i2d"] => ((call.arg(1).int(64) << 32) | x).bits_as(call.result()),
        [operation, ref rest @ ..] => {
            let is_no_type = |word: &&str| {
                !["f", "d", "f16", "f16x2", "bf16", "bf16x2", "f32", "f64"].contains(word)
                    && !word.starts_with("v2")
            };
            let known_for =
                |opcode| modifiers::are_known(opcode, rest.iter().copied().filter(is_no_type));
            match (operation, rest) {
                (from, ["to", to, rest @ ..]) => {
                    modifiers::are_known("cvt", rest.iter().copied()).then_some(())?;
                    let from = if from == "ff" { "f32" } else { from };
                    cvt::convert_pair(name, (to, from), &call.args())?
                }
                _ if known_for(operation) => float_instruction(name, &call.args())?,
                _ if !known_for("cvt") => return None,
                ("ff2f16x2" | "ff2bf16x2", _) => {
                    let ty = call.result().scalar();
                    call.vector([call.arg(1), x].map(|x| cvt::convert(name, x, ty, true)))
                }
                ("f2tf32", _) => cvt::convert(&format!("{name}.tf32"), x, x.ty(), true).bits(),
                _ => conversion(call, operation, name)?,
            }
        }
        [] => return None,
    })
}

/// A conversion called like `f2ui` or `ll2float`, with its modifiers in `name`.
fn conversion<'a>(call: &'a Call<'a>, operation: &str, name: &str) -> Option<Term<'a>> {
    let ((from, from_signed), (to, to_signed)) = operation
        .split_once('2')
        .and_then(|(from, to)| number_type(call, from).zip(number_type(call, to)))?;
    let x = call.arg(0).bits_as(from).signed(from_signed);
    Some(cvt::convert(name, x, to, to_signed).bits_as(call.result()))
}

fn number_type<'a>(call: &'a Call<'a>, name: &str) -> Option<(Type<'a>, bool)> {
    let ty = match name.strip_prefix('u').unwrap_or(name) {
        "i" | "int" => call.ir().int(32),
        "ll" | "longlong" => call.ir().int(64),
        "h" | "f16" | "half" => call.ir().half(),
        "bf16" => call.ir().bfloat(),
        "f" | "float" => call.ir().float(),
        "d" | "double" => call.ir().double(),
        _ => return None,
    };
    Some((ty, !name.starts_with('u')))
}

/// libdevice's names for functions of the library, and whether they take signed integers.
#[rustfmt::skip]
const RENAMED: &[(&str, (&str, bool))] = &[
    ("abs", ("abs", true)), ("llabs", ("abs", true)), ("min", ("min", true)), ("max", ("max", true)),
    ("llmin", ("min", true)), ("llmax", ("max", true)), ("umin", ("min", false)), ("umax", ("max", false)),
    ("ullmin", ("min", false)), ("ullmax", ("max", false)), ("mulhi", ("mul_hi", true)), ("umulhi", ("mul_hi", false)),
    ("mul64hi", ("mul_hi", true)), ("umul64hi", ("mul_hi", false)), ("mul24", ("mul24", true)),
    ("umul24", ("mul24", false)), ("hadd", ("hadd", true)), ("uhadd", ("hadd", false)), ("rhadd", ("rhadd", true)),
    ("urhadd", ("rhadd", false)), ("sad", ("sad", true)), ("usad", ("sad", false)), ("popc", ("popcount", false)),
    ("popcll", ("popcount", false)), ("clzll", ("clz", false)), ("brev", ("bit_reverse", false)),
    ("brevll", ("bit_reverse", false)), ("fast_fdivide", ("divide", true)), ("powi", ("pown", true)),
    ("isnand", ("isnan", true)), ("isinfd", ("isinf", true)), ("isfinited", ("isfinite", true)),
    ("finite", ("isfinite", true)), ("signbitd", ("signbit", true)), ("llrint", ("rint", true)),
    ("llround", ("round", true)), ("frsqrt_rn", ("rsqrt", true)),
];

fn libdevice<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    let function = |name: &str| {
        let (name, signed) = find(RENAMED, name).unwrap_or((name, true));
        let args: Vec<_> = call
            .args()
            .into_iter()
            .map(|arg| arg.signed(signed))
            .collect();
        library::apply(call, name, &args).map(|result| {
            if result.is_float() {
                result.signed(true)
            } else {
                result
            }
        })
    };
    let x = *call.args().first()?;
    Some(match name {
        "sincos" | "sincosf" | "fast_sincosf" | "sincospi" | "sincospif" => {
            let unit = if name.contains("pi") { "pi" } else { "" };
            call.arg(1)
                .store(library::apply(call, &format!("sin{unit}"), &[x])?);
            call.arg(2)
                .store(library::apply(call, &format!("cos{unit}"), &[x])?)
        }
        "ffs" | "ffsll" => (function("ctz")? + 1).unless(x.is(0), 0),
        "byte_perm" => permute(x, call.arg(1), call.arg(2) & 0x7777),
        "double2hiint" => x.bits() >> 32,
        "double2loint" => x.bits(),
        "hiloint2double" => ((x.int(64) << 32) | call.arg(1)).bits_as(call.result()),
        "nan" | "nanf" => call.nothing().number(f64::NAN),
        _ if name.contains("_as_") => x.bits_as(call.result()),
        _ => function(name)
            .or_else(|| function(name.strip_suffix('f')?))
            .or_else(|| conversion(call, name.split('_').next()?, name))
            .or_else(|| {
                // `fadd_rz`, `dsqrt_rn`, `fmaf_ru`, `fma_rd`.
                let operation = if name.starts_with("fma") {
                    "fma"
                } else {
                    name.get(1..name.find('_')?)?
                };
                library::rounded_operation(operation, &call.args(), Rounding::in_name(name)?)
            })?,
    })
}
