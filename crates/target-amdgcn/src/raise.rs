//! From ids, launch records and barriers to neutral calls.

use fusion_core::backend::{self, answer, outside_calls, replace_call};
use fusion_core::neutral::{self, Fences, Query};
use fusion_core::opencl::{declared_symbol, raise_copies};
use fusion_core::{Effect, Error};
use fusion_llvm::{Builder, Function, Linkage, Module, Opcode, Value};

use crate::arch::{self, SCOPES};
use crate::builtins::{builtin, effect};
use crate::features;
use crate::id::{Feature, Id};
use crate::records::{Block, code_object_version};

/// Code that uses the wavefront directly has its width compiled in.
pub(crate) fn check_wavefronts(module: &Module, id: &Id) -> Result<(), Error> {
    let other = if id.lanes() == 64 { 32 } else { 64 };
    for function in module.definitions() {
        let is_wide = features::stated(function).remove(Feature::Wave64.name());
        let is_direct = |call: Value| {
            effect(call) == Effect::SubGroup
                && builtin(&declared_symbol(call).unwrap_or_default()).is_none()
        };
        if is_wide == Some(other == 64) && outside_calls(function).into_iter().any(is_direct) {
            return Err(Error::Unsupported(format!(
                "`{}` was compiled for wavefronts of {other} lanes, but {id} has {}; \
                 compile it for {id}, or name the architecture that it was compiled for",
                function.name(),
                id.lanes()
            )));
        }
    }
    Ok(())
}

/// Defines the constants by which ROCm's libraries ask how they are compiled. The answers are
/// those for precise results.
pub(crate) fn define_controls(module: &Module, id: &Id) {
    for global in module.globals() {
        let number = match global.name().strip_prefix("__oclc_") {
            Some("ABI_version") => code_object_version(module),
            Some("ISA_version") => arch::version(id.processor),
            Some("wavefrontsize64") => (id.lanes() == 64).into(),
            Some("wavefrontsize_log2") => id.lanes().ilog2(),
            Some("correctly_rounded_sqrt32") => 1,
            Some("daz_opt" | "finite_only_opt" | "unsafe_math_opt") => 0,
            _ => continue,
        };
        let ty = global.content_type();
        if ty.int_bits().is_some() {
            if global.initializer().is_none() {
                global.set_initializer(ty.constant(number.into()));
            }
            global.set_constant(true);
            global.set_linkage(Linkage::Internal);
        }
    }
}

pub(crate) fn raise<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    let blocks = Block::used_in(module);
    if !blocks.is_empty() {
        let record = |pointer| {
            blocks
                .iter()
                .find(|block| block.starts_at(pointer))
                .copied()
        };
        backend::raise_loads(module, function, record);
    }
    raise_copies(module, function, arch::SPACES.local);
    for call in outside_calls(function) {
        let Some(symbol) = declared_symbol(call) else {
            continue;
        };
        if let Some(builtin) = builtin(&symbol) {
            builtin.raise(module, call, &SCOPES);
        } else if symbol == "llvm.amdgcn.s.barrier" {
            raise_barrier(module, call);
        } else if let Some(value) = raise_id(&module.build_before(call), call, &symbol) {
            replace_call(call, value);
        }
    }
}

fn raise_id<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    symbol: &str,
) -> Option<Value<'ctx>> {
    let (name, axis) = backend::split_axis(symbol)?;
    let query = match name {
        "llvm.amdgcn.workitem.id" => Query::LocalId,
        "llvm.amdgcn.workgroup.id" => Query::GroupId,
        _ => return None,
    };
    answer(builder, call, || Some(neutral::query(builder, query, axis)))
}

/// `s.barrier` orders no memory. The fences of the group on either side of it do, and become part
/// of the neutral barrier, which has both even if the source forgot the second.
fn raise_barrier<'ctx>(module: &Module<'ctx>, barrier: Value<'ctx>) {
    let instructions = barrier.block().instructions();
    let before = instructions.windows(2).find(|pair| pair[1] == barrier);
    let neighbours = before.map(|pair| pair[0]).into_iter().chain(barrier.next());
    let fences: Vec<_> = neighbours.filter(|it| it.is(Opcode::Fence)).collect();
    let ordered = if fences.is_empty() {
        Fences::default()
    } else {
        Fences::ALL
    };
    neutral::barrier(&module.build_before(barrier), ordered);
    barrier.erase();
    let is_implied = |fence: &Value| {
        fence.has_sync_scope(SCOPES.group) || fence.has_sync_scope("workgroup-one-as")
    };
    fences.into_iter().filter(is_implied).for_each(Value::erase);
}
