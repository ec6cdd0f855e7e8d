//! What ROCm's library functions and AMDGPU's intrinsics are, and what they do.

use fusion_core::Effect;
use fusion_core::backend::{intrinsic_effect, listed, starts_with_any, through_pointers};
use fusion_core::opencl::{self, Builtin};
use fusion_llvm::Value;

const WAVEFRONT_INTRINSICS: &str = "
    mbcnt. wavefrontsize wave.barrier wave.id wave.reduce. ballot. inverse.ballot ds.bpermute
    ds.permute ds.swizzle readlane readfirstlane writelane permlane mov.dpp update.dpp";

const WAVEFRONT_FUNCTIONS: &str = "activelane_ lane_ readuplane_ wf";

const PURE_FUNCTIONS: &str = "
    add_sat_ bfe_ bfm_ bitalign_ bytealign_ clz_ ctz_ fdot2 lerp_ max3_ median3_ min3_ mul_hi_
    popcount_ sad sdot sub_sat_ udot";

/// The OpenCL C function that a symbol is, or is ROCm's or C's twin of.
pub(crate) fn builtin(symbol: &str) -> Option<Builtin> {
    if symbol == crate::printf::hip::PRINTF {
        return Some(Builtin::new("printf", false));
    }
    if let Some(name) = symbol.strip_prefix("__ocml_") {
        let (name, _ty) = name.rsplit_once('_')?;
        return opencl::c_function(name.trim_start_matches("native_")).map(|plain| {
            let prefix = if name.starts_with("native_") {
                "native_"
            } else {
                ""
            };
            Builtin::new(&format!("{prefix}{}", plain.name), false)
        });
    }
    match symbol.strip_prefix("__ockl_") {
        Some(name) if name.starts_with("get_") => Some(Builtin::new(name, false)),
        Some("mul24_i32") => Some(Builtin::new("mul_low24", true)),
        Some("mul24_u32") => Some(Builtin::new("mul_low24", false)),
        Some("mul_hi_i32" | "mul_hi_i64") => Some(Builtin::new("mul_hi_wide", true)),
        Some("mul_hi_u32" | "mul_hi_u64") => Some(Builtin::new("mul_hi_wide", false)),
        Some(_) => None,
        None => Builtin::from_symbol(symbol).or_else(|| opencl::c_function(symbol)),
    }
}

pub(crate) fn effect(call: Value) -> Effect {
    let Some(symbol) = opencl::declared_symbol(call) else {
        return Effect::Unknown;
    };
    if let Some(builtin) = builtin(&symbol) {
        return builtin.effect(call);
    }
    if let Some(name) = symbol.strip_prefix("__ocml_") {
        // A pointer is for a second result, of no more than the size in the name.
        let bytes = match name.rsplit_once('_') {
            Some(("lgamma_r", _)) | Some((_, "f32" | "2f16")) => 4,
            Some((_, "f16")) => 2,
            _ => 8,
        };
        return through_pointers(call, Some(bytes), false, true);
    }
    if let Some(name) = symbol.strip_prefix("__ockl_") {
        return match name {
            _ if starts_with_any(WAVEFRONT_FUNCTIONS, name) => Effect::SubGroup,
            _ if starts_with_any(PURE_FUNCTIONS, name) => Effect::Pure,
            _ if name.starts_with("wgred_") => Effect::WorkGroup,
            _ if name.starts_with("printf_") => Effect::Print,
            _ => Effect::Unknown,
        };
    }
    match symbol.strip_prefix("llvm.amdgcn.") {
        Some(name) if starts_with_any(WAVEFRONT_INTRINSICS, name) => Effect::SubGroup,
        Some(name) if listed("s.sleep s.waitcnt sched.barrier s.setprio", name) => Effect::Fence,
        // A scalar load through a descriptor claims to touch no memory.
        Some(name) if !name.contains("load") => intrinsic_effect(call),
        _ => Effect::Unknown,
    }
}
