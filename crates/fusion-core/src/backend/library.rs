//! Linking math from bitcode libraries.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use fusion_llvm::{FastMath, Function, Linkage, Machine, Module, Place};

use super::prepare::{forget_processor, keep_flags};
use crate::{Error, Tool};

/// The libclc library with this file name.
pub fn libclc(name: &str, file: &str) -> Tool {
    let prefixes = fusion_tools::llvm_prefixes()
        .chain(["/usr", "/usr/local"].map(PathBuf::from))
        .chain(fusion_tools::download_prefixes());
    let candidates = prefixes.flat_map(|prefix| {
        ["lib/clc", "lib64/clc", "share/clc"].map(|folder| prefix.join(folder).join(file))
    });
    Tool::among(name, "OpenCL C's math functions", candidates)
}

/// The functions that a module calls but does not define, other than intrinsics.
pub fn undefined<'ctx>(module: &Module<'ctx>) -> Vec<Function<'ctx>> {
    let mut functions = module.functions();
    functions.retain(|function| {
        function.is_declaration()
            && !function.is_intrinsic()
            && !function.value().users().is_empty()
    });
    functions
}

/// An error that names `symbols` as undefined, if there are any.
pub fn refuse_undefined(
    target: &str,
    symbols: impl IntoIterator<Item = String>,
) -> Result<(), Error> {
    let names: Vec<_> = symbols
        .into_iter()
        .map(|symbol| match crate::opencl::split_mangled(&symbol) {
            Some((name, _)) => format!("`{name}` ({symbol})"),
            None => format!("`{symbol}`"),
        })
        .collect();
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::Unsupported(format!(
        "the kernels use {}, which no source defines and the {target} target does not provide",
        names.join(", ")
    )))
}

/// Links in the library's definitions of the undefined functions that `wanted` accepts, with all
/// they use, as internal functions. Only those are read from the file.
pub fn link_library(
    module: &Module,
    machine: &Machine,
    path: &Path,
    wanted: impl Fn(Function) -> bool,
) -> Result<(), Error> {
    let library = Module::open_library(module.context(), path)?;
    machine.adopt(&library);
    keep_flags(&library, &[]);
    for function in undefined(module) {
        if let Some(refused) = library
            .function(&function.name())
            .filter(|twin| !twin.is_declaration() && !wanted(function))
        {
            refused.set_linkage(Linkage::Internal);
        }
    }
    // The linker takes such definitions only where they are used.
    let is_shared = |linkage| !matches!(linkage, Linkage::Internal | Linkage::Private);
    for function in library.definitions() {
        if is_shared(function.linkage()) {
            function.set_linkage(Linkage::LinkOnceODR);
        }
    }
    for global in library.globals() {
        if global.name().starts_with("llvm.") {
            global.erase();
        } else if global.initializer().is_some() && is_shared(global.linkage()) {
            global.set_linkage(Linkage::LinkOnceODR);
        }
    }

    let own_functions: HashSet<_> = module.definitions().into_iter().collect();
    let own_globals: HashSet<_> = module.globals().into_iter().collect();
    module.link(library)?;
    for function in module.definitions() {
        if !own_functions.contains(&function) {
            adopt_function(function);
        }
    }
    for global in module.globals() {
        if !own_globals.contains(&global) && global.initializer().is_some() {
            global.set_linkage(Linkage::Internal);
        }
    }
    Ok(())
}

fn adopt_function(function: Function) {
    function.set_linkage(Linkage::Internal);
    forget_processor(function);
    let attributes = function.attributes(Place::Function);
    // What a library keeps out of line is a slow path.
    if !attributes.has("noinline") {
        attributes.set_flag("alwaysinline");
    }
    // Once inlined, the last product of one stage's call could join the first sum of the next's.
    for instruction in function.instructions() {
        if let Some(flags) = instruction.fast_math() {
            instruction.set_fast_math(flags.intersection(FastMath::APPROXIMATE));
        }
    }
}

/// Inlines what [`link_library`] brought, and folds it into its callers.
pub fn inline_libraries(module: &Module, machine: &Machine) -> Result<(), Error> {
    let pipeline = "always-inline,globaldce,\
        function(sroa,sccp,simplifycfg,infer-address-spaces,early-cse,\
        instcombine<no-verify-fixpoint>,simplifycfg,adce),globaldce";
    Ok(module.run_passes(pipeline, Some(machine))?)
}
