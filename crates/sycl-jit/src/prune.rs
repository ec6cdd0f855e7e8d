//! Cutting a module down to what some kernels need.

use std::collections::HashSet;

use fusion_core::Error;
use fusion_llvm::{Function, Module, Value};

use crate::{KernelInfo, Request, module_info, set_module_info, stub};

/// Module-level lists whose entries start with the function that they describe.
const ANNOTATIONS: [&str; 3] = [
    "nvvm.annotations",
    "amdgcn.annotations",
    "spirv.ExecutionMode",
];

/// A copy of `module` that has only the functions which the requests' kernels can reach, and a stub
/// for each request. A kernel that the module info lacks gets an entry made from its signature.
pub fn add_stubs<'ctx>(module: &Module<'ctx>, requests: &[Request]) -> Result<Module<'ctx>, Error> {
    let module = module.duplicate();
    let (mut known, mut infos, mut roots) = (module_info(&module)?, Vec::new(), Vec::new());
    for request in requests {
        for kernel in request.inputs(&module)? {
            if !roots.contains(&kernel.value()) {
                roots.push(kernel.value());
                infos.push(KernelInfo::take(&mut known, kernel));
            }
        }
    }
    set_module_info(&module, &infos);

    // These name every kernel, only so that a linker keeps it.
    for name in ["llvm.used", "llvm.compiler.used"] {
        module.global(name).into_iter().for_each(|it| it.erase());
    }
    roots.extend(module.globals().into_iter().map(|it| it.value()));
    roots.extend(module.aliases().into_iter().map(|it| it.value()));
    let reached = reach(roots);
    let mut unused = module.functions();
    unused.retain(|function| !reached.contains(&function.value()));
    erase_functions(&module, &unused);

    requests.iter().for_each(|it| stub::write(&module, it));
    Ok(module)
}

/// The constants that code or data can get to from `roots`, functions and variables among them.
pub(crate) fn reach(mut work: Vec<Value>) -> HashSet<Value> {
    let mut reached = HashSet::new();
    while let Some(value) = work.pop() {
        if value.is_constant() && reached.insert(value) {
            match value.as_function() {
                Some(function) => {
                    work.extend((function.instructions().into_iter()).flat_map(Value::operands));
                }
                None => work.extend(value.operands()),
            }
        }
    }
    reached
}

/// Erases functions along with their annotations, and leaves those of the others.
pub(crate) fn erase_functions<'ctx>(module: &Module<'ctx>, functions: &[Function<'ctx>]) {
    for name in ANNOTATIONS {
        let entries = module.named_metadata(name);
        module.erase_named_metadata(name);
        for entry in entries {
            let subject = (entry.operands())
                .and_then(|operands| (*operands.first()?)?.as_value()?.as_function());
            if subject.is_none_or(|subject| !functions.contains(&subject)) {
                module.add_named_metadata(name, entry);
            }
        }
    }
    functions.iter().for_each(|function| function.erase());
}
