//! What libdevice's functions and NVVM's intrinsics are, and what they do.

use fusion_core::backend::{intrinsic_effect, listed, starts_with_any, through_pointers};
use fusion_core::opencl::{self, Builtin};
use fusion_core::{Effect, SubGroupQuery};
use fusion_llvm::Value;

use crate::arch::SPACES;
use crate::{assembly, copies};

const WARP_FAMILIES: &str = "
    activemask bar.warp.sync elect.sync match. mma. movmatrix. redux.sync. shfl. vote.
    read.ptx.sreg.laneid read.ptx.sreg.lanemask. read.ptx.sreg.warpid read.ptx.sreg.warpsize";

const FENCES: &str = "membar.cta membar.gl membar.sys nanosleep";

/// The OpenCL C function that a symbol is, or is libdevice's or C's twin of.
pub(crate) fn builtin(symbol: &str) -> Option<Builtin> {
    if let Some(ty) = symbol.strip_prefix("llvm.nvvm.mulhi.") {
        return Some(Builtin::new("mul_hi_wide", !ty.starts_with('u')));
    }
    let Some(name) = symbol.strip_prefix("__nv_") else {
        return Builtin::from_symbol(symbol).or_else(|| opencl::c_function(symbol));
    };
    if let Some(fast) = name.strip_prefix("fast_") {
        let name = opencl::c_function(fast)?.name;
        return Some(Builtin::new(&format!("native_{name}"), false));
    }
    let twin = match name.trim_start_matches('u').trim_start_matches("ll") {
        "mul24" => "mul_low24",
        "mulhi" | "mul64hi" => "mul_hi_wide",
        integer @ ("min" | "max" | "abs") => integer,
        _ => return opencl::c_function(name),
    };
    Some(Builtin::new(twin, !name.starts_with('u')))
}

pub(crate) fn effect(call: Value) -> Effect {
    if let Some(effect) = copies::effect(call) {
        return effect;
    }
    if let Some((text, constraints)) = call.inline_assembly() {
        return assembly::effect(&text, &constraints);
    }
    let Some(symbol) = opencl::declared_symbol(call) else {
        return Effect::Unknown;
    };
    if let Some(builtin) = builtin(&symbol) {
        return builtin.effect(call);
    }
    if let Some(name) = symbol.strip_prefix("__nv_") {
        return libdevice_effect(call, name);
    }
    match symbol.strip_prefix("llvm.nvvm.") {
        Some(name) => nvvm_effect(call, name),
        // A failed assertion prints and traps.
        None if listed("vprintf __assertfail", &symbol) => Effect::Print,
        None => Effect::Unknown,
    }
}

/// libdevice is all math. Other symbols that start alike belong to CUDA's runtime.
fn libdevice_effect(call: Value, name: &str) -> Effect {
    let arguments = call.arguments();
    let has_pointer = arguments.iter().any(|it| it.ty().address_space().is_some());
    match name {
        "sincosf" | "sincospif" | "fast_sincosf" => through_pointers(call, Some(4), false, true),
        "sincos" | "sincospi" => through_pointers(call, Some(8), false, true),
        "norm" | "normf" | "rnorm" | "rnormf" | "nan" | "nanf" => {
            through_pointers(call, None, true, false)
        }
        _ if has_pointer || arguments.is_empty() || name.ends_with("_impl") => Effect::Unknown,
        _ if call.ty().is_void() || call.ty().address_space().is_some() => Effect::Unknown,
        _ => Effect::Pure,
    }
}

fn nvvm_effect(call: Value, name: &str) -> Effect {
    let is_matrix_product = name.starts_with("wmma.") && name.contains(".mma.");
    if starts_with_any(WARP_FAMILIES, name) || is_matrix_product {
        Effect::SubGroup
    } else if listed(FENCES, name) {
        Effect::Fence
    } else if name.starts_with("barrier.cta.") && name.ends_with(".all") {
        Effect::WorkGroup
    } else if starts_with_any("prefetch.L prefetch.global. prefetchu.", name) {
        through_pointers(call, Some(0), false, false)
    } else if name.starts_with("atomic.") {
        let is_wide = call.ty().int_bits() == Some(64) || call.ty() == call.ir().double();
        through_pointers(call, Some(if is_wide { 8 } else { 4 }), true, true)
    } else {
        intrinsic_effect(call)
    }
}

/// What a call asks about warps.
pub(crate) fn subgroup_query(call: Value) -> Option<SubGroupQuery> {
    match &*opencl::declared_symbol(call)? {
        "llvm.nvvm.read.ptx.sreg.laneid" => Some(SubGroupQuery::Lane),
        "llvm.nvvm.read.ptx.sreg.warpsize" => Some(SubGroupQuery::LargestSize),
        _ => opencl::subgroup_query(call),
    }
}

/// The address space that a call asks about.
pub(crate) fn asked_space(call: Value) -> Option<u32> {
    match &*opencl::declared_symbol(call)? {
        "llvm.nvvm.isspacep.global" => Some(SPACES.global),
        "llvm.nvvm.isspacep.shared" => Some(SPACES.local),
        "llvm.nvvm.isspacep.local" => Some(SPACES.private),
        _ => opencl::asked_space(call, SPACES),
    }
}
