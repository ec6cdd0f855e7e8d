//! What the functions of SPIR-V's own spellings are, and what they do.

use fusion_core::backend::{listed, starts_with_any};
use fusion_core::opencl::{self, Builtin};
use fusion_core::{Effect, SubGroupQuery};
use fusion_llvm::Value;

const PURE: &str = "
    All Any BitCount BitReverse Dot FMod FRem IsFinite IsInf IsNan IsNormal LessOrGreater Ordered
    Select SignBitSet Unordered";

const PURE_FAMILIES: &str = "
    BitField ConvertBF16To ConvertFTo ConvertSTo ConvertUToF FConvert FOrd FUnord";

const SUBGROUP_FAMILIES: &str = "
    BuiltInSubgroup BuiltInNumSubgroups BuiltInNumEnqueuedSubgroups SubgroupShuffle GroupNonUniform";

/// Their first argument is the scope that takes part.
const COLLECTIVE: &str = "
    GroupAll GroupAny GroupBroadcast GroupFAdd GroupFMax GroupFMin GroupIAdd GroupSMax GroupSMin
    GroupUMax GroupUMin";

/// The name after `__spirv_` in a symbol, which may be mangled.
pub(crate) fn instruction(symbol: &str) -> Option<&str> {
    let name = opencl::split_mangled(symbol).map_or(symbol, |(name, _)| name);
    name.strip_prefix("__spirv_")
}

/// The OpenCL C function that a symbol is, or is the extended instruction of.
pub(crate) fn builtin(symbol: &str) -> Option<Builtin> {
    let Some(name) = instruction(symbol) else {
        return Builtin::from_symbol(symbol);
    };
    // `_Rfloat4` and the like give the result type.
    let (name, result) = name.split_once("_R").unwrap_or((name, ""));
    let Some(name) = name.strip_prefix("ocl_") else {
        return integer_conversion(name, result.contains("_sat"));
    };
    let (name, signed) = match name.split_at_checked(2) {
        Some((sign @ ("s_" | "u_"), name)) => (name, sign == "s_"),
        _ => (name, false),
    };
    let name = match name {
        "fclamp" => "clamp",
        "fmin_common" => "min",
        "fmax_common" => "max",
        name => name,
    };
    Some(Builtin::new(name, signed))
}

/// The twin of a conversion between integers. Its widths are those of the call.
fn integer_conversion(name: &str, saturates: bool) -> Option<Builtin> {
    let (twin, signed) = match name {
        "SConvert" if saturates => ("convert_int_sat", true),
        "UConvert" if saturates => ("convert_uint_sat", false),
        "SConvert" => ("convert_int", true),
        "UConvert" => ("convert_uint", false),
        "SatConvertSToU" => ("convert_uint_sat", true),
        "SatConvertUToS" => ("convert_int_sat", false),
        _ => return None,
    };
    Some(Builtin::new(twin, signed))
}

pub(crate) fn effect(call: Value) -> Effect {
    let Some(symbol) = opencl::declared_symbol(call) else {
        return Effect::Unknown;
    };
    if let Some(builtin) = builtin(&symbol) {
        return builtin.effect(call);
    }
    if symbol.starts_with(crate::halves::CONVERSION) {
        return Effect::Pure;
    }
    if starts_with_any("llvm.spv.subgroup. llvm.spv.num.subgroups", &symbol) {
        return Effect::SubGroup;
    }
    let arguments = call.arguments();
    let has_pointer = arguments.iter().any(|it| it.ty().address_space().is_some());
    let scope = arguments.first().and_then(|scope| scope.as_unsigned());
    match instruction(&symbol).filter(|_| !has_pointer) {
        Some("MemoryBarrier") => Effect::Fence,
        Some(name) if listed(PURE, name) || starts_with_any(PURE_FAMILIES, name) => Effect::Pure,
        Some(name) if starts_with_any(SUBGROUP_FAMILIES, name) => Effect::SubGroup,
        Some(name) if name == "ControlBarrier" || listed(COLLECTIVE, name) => match scope {
            Some(3) => Effect::SubGroup,
            Some(2) if name != "ControlBarrier" => Effect::WorkGroup,
            _ => Effect::Unknown,
        },
        _ => Effect::Unknown,
    }
}

/// What a call asks about sub-groups.
pub(crate) fn subgroup_query(call: Value) -> Option<SubGroupQuery> {
    Some(match instruction(&opencl::declared_symbol(call)?) {
        Some("BuiltInSubgroupLocalInvocationId") => SubGroupQuery::Lane,
        Some("BuiltInSubgroupId") => SubGroupQuery::Id,
        Some("BuiltInSubgroupSize") => SubGroupQuery::Size,
        Some("BuiltInSubgroupMaxSize") => SubGroupQuery::LargestSize,
        Some("BuiltInNumSubgroups" | "BuiltInNumEnqueuedSubgroups") => SubGroupQuery::Count,
        _ => return opencl::subgroup_query(call),
    })
}
