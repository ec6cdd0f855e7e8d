//! The `target-features` of functions: taken off before kernels are fused, and stated afterwards.
//!
//! An entry is of one of three kinds. A setting of the whole code object goes into the [`Id`]. One
//! that only says which instructions the processor has follows from the architecture. Any other
//! stays on its kernel, in an attribute that kernels must agree on to share a launch.

use std::collections::BTreeMap;

use fusion_core::Error;
use fusion_core::backend::listed;
use fusion_llvm::{Function, Module, Place};

use crate::id::{Feature, Id};
use crate::records;

const OTHERS: &str = "amdgpu-other-features";

/// The instruction sets that compilers list, apart from those that end in `-inst` or `-insts`.
const INSTRUCTIONS: &str = "atomic-fmin-fmax-global-f32 atomic-fmin-fmax-global-f64 clusters dpp \
    flat-address-space gws permlane16-swap permlane32-swap s-memrealtime";

/// Each feature that a function names, and whether its last mention turns it on.
pub(crate) fn stated(function: Function) -> BTreeMap<String, bool> {
    let list = (function.attributes(Place::Function)).string("target-features");
    let entries = list.iter().flat_map(|list| list.split(','));
    entries
        .filter_map(|entry| match entry.split_at_checked(1)? {
            ("+", "wavefrontsize32") => Some((Feature::Wave64.name().to_owned(), false)),
            (_, "wavefrontsize32") => None,
            (sign, name) => Some((name.to_owned(), sign == "+")),
        })
        .collect()
}

fn others(function: Function) -> BTreeMap<String, bool> {
    let is_instruction_set = |name: &str| {
        name.ends_with("-inst") || name.ends_with("-insts") || listed(INSTRUCTIONS, name)
    };
    let mut features = stated(function);
    features
        .retain(|name, on| Feature::named(name).is_none() && !(*on && is_instruction_set(name)));
    features
}

/// Moves each kernel's other features to their own attribute, with those of the module's helpers,
/// which will be inlined into it.
pub(crate) fn set_aside(module: &Module, processor: &str) -> Result<(), Error> {
    let definitions = module.definitions().into_iter();
    let (kernels, helpers): (Vec<_>, Vec<_>) =
        definitions.partition(|function| function.convention().is_kernel());
    let of_helpers: BTreeMap<_, _> = helpers.into_iter().flat_map(others).collect();
    for kernel in kernels {
        let mut features = of_helpers.clone();
        features.extend(others(kernel));
        let spell = |(name, on)| format!("{}{name}", if on { '+' } else { '-' });
        let list = Vec::from_iter(features.into_iter().map(spell)).join(",");
        if list.is_empty() {
            continue;
        }
        let attributes = kernel.attributes(Place::Function);
        if let Some(own) = attributes.string("target-cpu").filter(|it| it != processor) {
            return Err(Error::Unsupported(format!(
                "`{}` asks for `{list}` on {own}, which kfuse cannot carry over to {processor}; \
                 compile it for {processor}, or name the architecture that it was compiled for",
                kernel.name()
            )));
        }
        attributes.set_string(OTHERS, &list);
    }
    Ok(())
}

/// Writes the architecture into a module, and into the functions that name none of their own.
pub(crate) fn state(module: &Module, id: &Id) {
    if let Some(version) = id.version {
        records::set_code_object_version(module, version * 100);
    }
    for function in module.definitions() {
        let attributes = function.attributes(Place::Function);
        if !attributes.has("target-cpu") && !attributes.has("target-features") {
            let lists = [Some(id.llvm_features()), attributes.string(OTHERS)];
            let list = Vec::from_iter(lists.into_iter().flatten()).join(",");
            attributes.set_string("target-cpu", id.processor);
            attributes.set_string("target-features", &list);
            attributes.remove(OTHERS);
        }
    }
}
