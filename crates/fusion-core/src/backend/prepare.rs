//! Readying a foreign module, and tidying a finished one.

use fusion_llvm::{FastMath, Function, Global, Machine, Module, Opcode, Place, TypeKind, Value};

use super::{mark_pure, outside_calls};
use crate::{Effect, Error, Spaces, Target};

/// Does the part of [`Target::prepare`] that all targets share. Of the module's flags, only those
/// in `kept_flags` stay, so that sources from different compilers link.
pub fn prepare(
    target: &dyn Target,
    module: &Module,
    arch: &str,
    kept_flags: &[&str],
) -> Result<(), Error> {
    let machine: Machine = target.machine(arch)?;
    if module.layout().pointer_size(target.spaces().global) != 8 {
        return Err(Error::Unsupported(format!(
            "the code is for `{}`, which has 32-bit pointers; compile it for a 64-bit target",
            module.triple()
        )));
    }
    machine.adopt(module);
    keep_flags(module, kept_flags);
    for list in ["llvm.used", "llvm.compiler.used"] {
        if let Some(list) = module.global(list) {
            list.erase();
        }
    }
    module.functions().into_iter().for_each(forget_processor);
    distrust_attributes(target, module);
    merge_dynamic_arrays(module, target.spaces());
    Ok(())
}

/// Makes one array of the local arrays that have no size. They all start at one address, but LLVM
/// takes two variables never to overlap.
fn merge_dynamic_arrays(module: &Module, spaces: Spaces) {
    let mut arrays = module.globals().into_iter().filter(|global| {
        let ty = global.content_type();
        global.address_space() == spaces.local
            && global.initializer().is_none()
            && matches!(ty.kind(), TypeKind::Array(_, 0))
            && !global.value().users().is_empty()
    });
    let Some(first) = arrays.next() else { return };
    let alignment = |it: Global| {
        let natural = module.layout().alignment(it.content_type());
        it.value().alignment().max(natural)
    };
    for other in arrays {
        (first.value()).set_alignment(alignment(first).max(alignment(other)));
        other.value().replace_uses_with(first.value());
    }
}

pub(super) fn keep_flags(module: &Module, kept: &[&str]) {
    const FLAGS: &str = "llvm.module.flags";
    let flags = module.named_metadata(FLAGS);
    module.erase_named_metadata(FLAGS);
    for flag in flags {
        let name = flag.items().and_then(|items| items.get(1)?.as_string());
        if name.is_some_and(|name| name == "Debug Info Version" || kept.contains(&&*name)) {
            module.add_named_metadata(FLAGS, flag);
        }
    }
}

/// The architecture is chosen when emitting, and functions made for another would not inline.
pub(super) fn forget_processor(function: Function) {
    for key in ["target-cpu", "target-features", "frame-pointer"] {
        function.attributes(Place::Function).remove(key);
    }
}

/// Makes the attributes of calls agree with [`Target::effect`]. Inline assembly that loads can
/// claim `memory(none)`, and an optimizer will have spread that claim to its callers.
fn distrust_attributes(target: &dyn Target, module: &Module) {
    let mut lied = false;
    for call in module.definitions().into_iter().flat_map(outside_calls) {
        if call.callee().is_some_and(Function::is_intrinsic) {
            continue;
        }
        match target.effect(call) {
            Effect::Pure if call.callee().is_some() => mark_pure(call),
            Effect::Pure => {}
            effect => {
                let uses_memory = matches!(effect, Effect::Unknown | Effect::Memory(_));
                if uses_memory && call.inline_assembly().is_some() {
                    // A target's alias analysis may look at the clobbers, not at the attributes.
                    call.make_assembly_opaque();
                    lied = true;
                }
                forget_memory(call);
                if matches!(effect, Effect::SubGroup | Effect::WorkGroup) {
                    call.call_attributes(Place::Function).set_flag("convergent");
                }
            }
        }
    }
    for function in module.definitions() {
        function.attributes(Place::Function).remove("memory");
        function.calls().into_iter().for_each(forget_memory);
        for index in (0..function.params().len()).filter(|_| lied) {
            for claim in ["readnone", "readonly", "writeonly", "initializes"] {
                function.attributes(Place::Param(index)).remove(claim);
            }
        }
    }
}

fn forget_memory(call: Value) {
    for claim in ["memory", "speculatable"] {
        call.call_attributes(Place::Function).remove(claim);
        if let Some(callee) = call.callee() {
            callee.attributes(Place::Function).remove(claim);
        }
    }
}

/// The effect of one of a target's intrinsics that its tables do not list. LLVM gives intrinsics
/// their attributes itself, whatever the input says. One without arguments reads some register.
pub fn intrinsic_effect(call: Value) -> Effect {
    let Some(callee) = call.callee().filter(|callee| callee.is_intrinsic()) else {
        return Effect::Unknown;
    };
    let (attributes, arguments) = (callee.attributes(Place::Function), call.arguments());
    let touches_nothing = attributes.get("memory").and_then(|it| it.as_number()) == Some(0);
    let has_pointer = (arguments.iter().chain([&call])).any(|it| it.ty().address_space().is_some());
    if !touches_nothing || has_pointer || arguments.is_empty() {
        Effect::Unknown
    } else if attributes.has("convergent") {
        Effect::SubGroup
    } else {
        Effect::Pure
    }
}

/// Whether some sum or product may still be contracted, as under `--fast-math`.
pub fn allows_contraction(module: &Module) -> bool {
    let instructions = module.definitions().into_iter();
    instructions.flat_map(Function::instructions).any(|it| {
        matches!(
            it.opcode(),
            Some(Opcode::FMul | Opcode::FAdd | Opcode::FSub)
        ) && (it.fast_math()).is_some_and(|flags| flags.contains(FastMath::CONTRACT))
    })
}

/// Fails if a buffer is still used as constant memory, for a target that keeps the two apart.
pub fn refuse_constant_casts(module: &Module, spaces: Spaces) -> Result<(), Error> {
    let is_such = |cast: &Value| {
        cast.is(Opcode::AddrSpaceCast)
            && cast.ty().address_space() == Some(spaces.constant)
            && cast.operand(0).ty().address_space() == Some(spaces.global)
            && !cast.users().is_empty()
    };
    for function in module.definitions() {
        if function.instructions().iter().any(is_such) {
            return Err(Error::Unsupported(format!(
                "`{}` stores a `constant` pointer argument, or passes it to a function that cannot \
                 be inlined; declare the parameter `global const`",
                function.name()
            )));
        }
    }
    Ok(())
}

/// Removes debug information, unused declarations, and what the sources said about themselves.
pub fn prune(module: &Module) {
    module.strip_debug_info();
    for function in module.functions() {
        if function.is_declaration() && function.value().users().is_empty() {
            function.erase();
        }
    }
    for global in module.globals() {
        if global.initializer().is_none() && global.value().users().is_empty() {
            global.erase();
        }
    }
    for name in [
        "llvm.ident",
        "llvm.errno.tbaa",
        "opencl.ocl.version",
        "opencl.spir.version",
        "opencl.used.extensions",
        "opencl.used.optional.core.features",
        "opencl.compiler.options",
    ] {
        module.erase_named_metadata(name);
    }
}
