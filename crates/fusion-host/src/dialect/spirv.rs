//! SPIR and SPIR-V: `__spirv_*` functions and variables, and `llvm.spv.*` intrinsics.

use super::Dialect;
use super::generic;
use super::mangling::Mangled;
use super::opencl::{atomic, group, memory};
use crate::abi::{Region, Scope};
use crate::library::{self, Rounding};
use crate::table::find;
use crate::term::{Call, Party, Query, Term};

inventory::submit! { Dialect::new("spirv", &["spir"], function).with_variables(variable) }

/// Each query as a SPIR-V builtin and as an intrinsic.
const QUERIES: &[(&str, &str, Query)] = &[
    ("GlobalInvocationId", "thread.id", Query::GlobalId),
    ("LocalInvocationId", "thread.id.in.group", Query::LocalId),
    ("WorkgroupId", "group.id", Query::GroupId),
    ("GlobalSize", "global.size", Query::GlobalSize),
    ("WorkgroupSize", "workgroup.size", Query::LocalSize),
    (
        "EnqueuedWorkgroupSize",
        "enqueued.workgroup.size",
        Query::LocalSize,
    ),
    ("NumWorkgroups", "num.workgroups", Query::GroupCount),
    ("GlobalOffset", "global.offset", Query::Offset),
];

/// Intrinsics that are builtins without a dimension.
const SCALAR_INTRINSICS: &[(&str, &str)] = &[
    ("flattened.thread.id.in.group", "LocalInvocationIndex"),
    ("subgroup.size", "SubgroupSize"),
    ("subgroup.max.size", "SubgroupMaxSize"),
    ("subgroup.id", "SubgroupId"),
    ("subgroup.local.invocation.id", "SubgroupLocalInvocationId"),
    ("num.subgroups", "NumSubgroups"),
];

/// Instructions that OpenCL C has as functions.
#[rustfmt::skip]
const FUNCTIONS: &[(&str, &str)] = &[
    ("Dot", "dot"), ("IsNan", "isnan"), ("IsInf", "isinf"), ("IsFinite", "isfinite"), ("IsNormal", "isnormal"),
    ("SignBitSet", "signbit"), ("Ordered", "isordered"), ("Unordered", "isunordered"),
    ("LessOrGreater", "islessgreater"), ("FOrdNotEqual", "islessgreater"), ("FOrdEqual", "isequal"),
    ("FUnordNotEqual", "isnotequal"), ("FOrdLessThan", "isless"), ("FOrdLessThanEqual", "islessequal"),
    ("FOrdGreaterThan", "isgreater"), ("FOrdGreaterThanEqual", "isgreaterequal"), ("BitCount", "popcount"),
    ("BitReverse", "bit_reverse"), ("ocl_fclamp", "clamp"), ("ocl_fmax_common", "fmax"), ("ocl_fmin_common", "fmin"),
];

/// What atomic and group instructions compute, in OpenCL C's words.
#[rustfmt::skip]
const OPERATIONS: &[(&str, &str)] = &[
    ("IAdd", "add"), ("FAdd", "add"), ("ISub", "sub"), ("IMul", "mul"), ("FMul", "mul"), ("SMin", "min"),
    ("UMin", "min"), ("FMin", "min"), ("SMax", "max"), ("UMax", "max"), ("FMax", "max"), ("And", "and"),
    ("Or", "or"), ("Xor", "xor"), ("BitwiseAnd", "and"), ("BitwiseOr", "or"), ("BitwiseXor", "xor"),
    ("LogicalAnd", "logical_and"), ("LogicalOr", "logical_or"), ("LogicalXor", "logical_xor"),
    ("Load", "load"), ("Store", "store"), ("Exchange", "exchange"), ("IIncrement", "inc"),
    ("IDecrement", "dec"), ("FlagTestAndSet", "flag_test_and_set"), ("FlagClear", "flag_clear"),
];

/// The other group instructions.
#[rustfmt::skip]
const COLLECTIVES: &[(&str, &str)] = &[
    ("All", "all"), ("Any", "any"), ("AllEqual", "all_equal"), ("Elect", "elect"), ("Broadcast", "broadcast"),
    ("BroadcastFirst", "broadcast_first"), ("Shuffle", "shuffle"), ("ShuffleXor", "shuffle_xor"),
    ("ShuffleUp", "shuffle_up"), ("ShuffleDown", "shuffle_down"), ("Rotate", "rotate"), ("Ballot", "ballot"),
    ("InverseBallot", "inverse_ballot"), ("BallotBitExtract", "ballot_bit_extract"),
    ("BallotFindLSB", "ballot_find_lsb"), ("BallotFindMSB", "ballot_find_msb"), ("WaitEvents", "barrier"),
    ("BlockRead", "block_read"), ("BlockWrite", "block_write"),
];

fn query(name: &str) -> Option<Query> {
    QUERIES
        .iter()
        .find(|(builtin, intrinsic, _)| name == *builtin || name == *intrinsic)
        .map(|entry| entry.2)
}

fn variable<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    builtin(call, call.name().strip_prefix("__spirv_BuiltIn")?)
}

/// A builtin with all its dimensions.
fn builtin<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    if let Some(query) = query(name) {
        return Some(call.vector((0..3).map(|d| call.index(query, d))));
    }
    let in_opencl = |name: &str| group::lower(call, &format!("get_{name}"), &[]);
    match name {
        "GlobalLinearId" => Some(call.global_linear_id()),
        "LocalInvocationIndex" => Some(call.local_linear_id()),
        "WorkDim" => Some(call.dimensions()),
        "SubgroupSize" => Some(call.subgroup_items()),
        "SubgroupMaxSize" => Some(call.subgroup_size()),
        "NumSubgroups" | "NumEnqueuedSubgroups" => Some(call.subgroup_count()),
        "SubgroupId" => Some(call.subgroup_id()),
        "SubgroupLocalInvocationId" => Some(call.lane()),
        _ => {
            let relation = name
                .strip_prefix("Subgroup")?
                .trim_end_matches("KHR")
                .strip_suffix("Mask")?;
            in_opencl(&format!("sub_group_{}_mask", relation.to_lowercase()))
        }
    }
}

fn function<'a>(call: &'a Call<'a>) -> Option<Term<'a>> {
    if let Some(name) = call.name().strip_prefix("llvm.spv.") {
        return intrinsic(call, name.trim_end_matches(".i64").trim_end_matches(".i32"));
    }
    let symbol = Mangled::parse_or_plain(call.name());
    if symbol.name.starts_with("__itt_") {
        // Profiling hooks.
        return Some(call.nothing());
    }
    let full = symbol.name.strip_prefix("__spirv_")?;
    // A suffix names the result's type, with saturation and rounding after it.
    let (name, suffix) = full.split_once("_R").unwrap_or((full, ""));
    if let Some(function) = find(FUNCTIONS, name) {
        return call.library(function);
    }
    if let Some(name) = name.strip_prefix("ocl_") {
        return extended(call, name);
    }
    if let Some(name) = name.strip_prefix("Atomic") {
        return atomic(call, name.trim_end_matches("EXT"));
    }
    if let Some(name) = name.strip_prefix("Group") {
        return collective(
            call,
            symbol,
            name.trim_start_matches("NonUniform")
                .trim_end_matches("KHR"),
        );
    }
    if let Some(name) = name
        .strip_prefix("Subgroup")
        .and_then(|name| name.strip_suffix("INTEL"))
    {
        return group::intel(call, find(COLLECTIVES, name)?, &call.args());
    }
    if let Some((from, to)) = find(CONVERSIONS, name) {
        let (ty, saturate) = (
            call.result().scalar(),
            full.contains("_sat") || name.starts_with("Sat"),
        );
        return Some(
            call.arg(0)
                .signed(from)
                .map(|lane| library::convert(lane, ty, to, saturate, Rounding::in_name(suffix))),
        );
    }
    let lanes = || call.arg(0).lanes().map(|lane| lane.differs(0));
    match name {
        "ControlBarrier" | "ControlBarrierWaitINTEL" => {
            Some(Party::of(call, scope(call.arg(0))?).wait())
        }
        "MemoryBarrier" | "ControlBarrierArriveINTEL" => Some(call.fence()),
        // A plan sets no specialization constant, so each has its default.
        "SpecConstant" => Some(call.arg(1)),
        "Any" => lanes().reduce(|any, lane| any | lane),
        "All" => lanes().reduce(|all, lane| all & lane),
        "VectorTimesScalar" => Some(call.arg(0) * call.arg(1)),
        "ConvertFToBF16INTEL" => Some(library::to_bfloat_bits(call.arg(0))),
        "ConvertBF16ToFINTEL" => Some(library::from_bfloat_bits(call.arg(0))),
        _ if name.starts_with("GenericCastToPtr") => {
            memory::cast_to(call.arg(0), &full.rsplit_once("_To")?.1.to_lowercase())
        }
        _ => {
            let name = name.trim_start_matches("BuiltIn");
            match (name.split_once('_'), query(name)) {
                (Some((name, axis)), _) => Some(call.index(query(name)?, super::axis(axis)?)),
                (None, Some(query)) if !call.args().is_empty() => {
                    Some(call.index_at(query, call.arg(0)))
                }
                _ => builtin(call, name),
            }
        }
    }
}

/// Whether the operand and the result are signed.
#[rustfmt::skip]
const CONVERSIONS: &[(&str, (bool, bool))] = &[
    ("ConvertFToS", (true, true)), ("ConvertFToU", (true, false)), ("ConvertSToF", (true, true)),
    ("ConvertUToF", (false, true)), ("SConvert", (true, true)), ("UConvert", (false, false)),
    ("FConvert", (true, true)), ("SatConvertSToU", (true, false)), ("SatConvertUToS", (false, true)),
];

fn intrinsic<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    if let Some(query) = query(name) {
        return Some(call.index_at(query, call.arg(0)));
    }
    if name.starts_with("generic.cast.to.ptr") {
        let region = match call.result().address_space()? {
            0 => Region::Private,
            3 => Region::Local,
            _ => Region::Global,
        };
        return Some(memory::cast_into(call.arg(0), region));
    }
    match name {
        "group.memory.barrier.with.group.sync" => Some(call.barrier()),
        _ => builtin(call, find(SCALAR_INTRINSICS, name)?),
    }
}

/// An instruction of the OpenCL extended set.
fn extended<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    const MODES: [Rounding; 4] = [
        Rounding::Nearest,
        Rounding::Zero,
        Rounding::Up,
        Rounding::Down,
    ];
    match name.split_once('_') {
        Some((sign @ ("s" | "u"), name)) => library::apply(
            call,
            name,
            &call
                .args()
                .into_iter()
                .map(|arg| arg.signed(sign == "s"))
                .collect::<Vec<_>>(),
        ),
        _ if name == "printf" => Some(generic::print(call)),
        _ if name == "prefetch" => Some(call.nothing()),
        _ if name.starts_with("vstore") && name.ends_with("_r") => memory::vector_access(
            call,
            name,
            Some(*MODES.get(call.arg(3).constant()? as usize)?),
        ),
        _ => call
            .library(name)
            .or_else(|| memory::vector_access(call, name, None)),
    }
}

/// The scope and the memory semantics come between the pointer and the values.
fn atomic<'a>(call: &'a Call<'a>, name: &str) -> Option<Term<'a>> {
    if name.starts_with("CompareExchange") {
        return Some(call.arg(0).compare_exchange(call.arg(5), call.arg(4)).0);
    }
    let operand = call
        .args()
        .get(3)
        .map(|operand| operand.signed(name.starts_with("SM")));
    atomic::apply(find(OPERATIONS, name)?, call.arg(0), operand)
}

fn scope(operand: Term) -> Option<Scope> {
    match operand.constant()? {
        2 => Some(Scope::Group),
        3 => Some(Scope::Subgroup),
        _ => None,
    }
}

fn collective<'a>(call: &'a Call<'a>, symbol: Mangled, name: &str) -> Option<Term<'a>> {
    let (scope, args) = (scope(call.arg(0))?, call.args());
    if name == "AsyncCopy" {
        return Some(memory::copy(
            symbol.first_pointee(call.ir())?,
            call.arg(1),
            call.arg(2),
            call.arg(3),
            call.arg(4),
        ));
    }
    if let Some(function) = find(COLLECTIVES, name) {
        // A broadcast may name its source by a vector of ids.
        let args: Vec<_> = args
            .iter()
            .skip(1)
            .take(1)
            .copied()
            .chain(args.iter().skip(2).flat_map(|arg| arg.lanes()))
            .collect();
        return group::collective(call, scope, function, &args);
    }
    let span = *[
        "reduce",
        "scan_inclusive",
        "scan_exclusive",
        "clustered_reduce",
    ]
    .get(call.arg(1).constant()? as usize)?;
    let function = match name {
        "BallotBitCount" => find(
            &[
                ("reduce", "ballot_bit_count"),
                ("scan_inclusive", "ballot_inclusive_scan"),
                ("scan_exclusive", "ballot_exclusive_scan"),
            ],
            span,
        )?
        .to_owned(),
        _ => format!("{span}_{}", find(OPERATIONS, name)?),
    };
    let args: Vec<_> = args
        .iter()
        .skip(2)
        .map(|arg| arg.signed(name.starts_with("SM")))
        .collect();
    group::collective(call, scope, &function, &args)
}
