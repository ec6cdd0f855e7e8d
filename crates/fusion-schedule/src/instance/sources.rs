//! Readies the sources' code to be specialized. No constant of the plan has reached it yet.

use std::collections::HashSet;

use fusion_core::{Error, optimize, poison, seams};
use fusion_llvm::{CallingConvention, Function, Linkage};

use crate::compilation::Compilation;

/// A function with more instructions than this is worth making cheaper to copy.
const LONG: usize = 1000;

/// Turns the launched kernels into plain internal functions with their helpers inlined, and with
/// nothing in them that holds only while they are alone. All else goes.
pub(super) fn prepare<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    launched: &HashSet<Function<'ctx>>,
) -> Result<(), Error> {
    let Compilation {
        module,
        target,
        machine,
        ..
    } = cx;
    for global in module.globals() {
        if global.name().starts_with("llvm.") {
            global.erase();
        } else if global.initializer().is_some()
            && (global.is_constant() || global.address_space() == target.spaces().local)
        {
            global.set_linkage(Linkage::Internal);
        }
    }
    module.erase_named_metadata("opencl.enable.FP_CONTRACT");
    for function in module.definitions() {
        if target.is_kernel(function) {
            // A module may hold hundreds of kernels, of which a plan launches a few.
            if !launched.contains(&function) && function.value().users().is_empty() {
                function.erase();
                continue;
            }
            function.set_convention(CallingConvention::C);
        }
        optimize::mark_for_inlining(function);
        seams::forget_memory_facts(function);
    }
    for function in module.functions() {
        if !(function.is_declaration() && planted!(cx, ShareDeclarationFacts)) {
            poison::forget_claims(module, function);
        }
    }
    (module.definitions().into_iter()).try_for_each(|function| lighten(cx, function))?;

    let set_linkage = |linkage| launched.iter().for_each(|it| it.set_linkage(linkage));
    set_linkage(Linkage::External);
    optimize::inline(module, machine)?;
    set_linkage(Linkage::Internal);
    for function in module.definitions() {
        poison::forget_assumptions(module, function, machine)?;
        if !planted!(cx, KeepPoison) {
            poison::drop_flags(function);
            poison::define_operations(module, function, target.integer_edges());
            poison::wrap_conversions(module, function);
        }
    }
    Ok(())
}

/// Code is copied four times or more on its way into a fused kernel, and a copy takes a new name for
/// each value that has one. Half of what clang writes only loads and stores variables.
fn lighten<'ctx>(cx: &Compilation<'_, 'ctx>, function: Function<'ctx>) -> Result<(), Error> {
    let instructions = function.instructions();
    if instructions.len() > LONG {
        instructions.into_iter().for_each(|it| it.set_name(""));
        (cx.module).run_function_passes(function, "sroa<modify-cfg>", Some(&cx.machine))?;
    }
    Ok(())
}
