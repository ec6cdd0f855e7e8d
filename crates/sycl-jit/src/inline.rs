//! Inlining chosen calls, which LLVM's C API cannot do.

use fusion_core::Error;
use fusion_llvm::{Attributes, Module, Opcode, Place, Value};

const ALWAYS: &str = "alwaysinline";

/// Stands in for [`ALWAYS`] where it must not act yet. Inlined copies of a call inherit it.
const LATER: &str = "kfuse.alwaysinline";

/// Inlines these calls and no others. Returns whether LLVM could inline them all.
pub(crate) fn inline_calls(module: &Module, calls: &[Value]) -> Result<bool, Error> {
    for attributes in having(module, ALWAYS) {
        attributes.remove(ALWAYS);
        attributes.set_string(LATER, "");
    }
    for call in calls {
        let attributes = call.call_attributes(Place::Function);
        attributes.remove("noinline");
        attributes.set_flag(ALWAYS);
    }
    let outcome = module.run_passes("always-inline", None);
    let left = having(module, ALWAYS);
    left.iter().for_each(|it| it.remove(ALWAYS));
    for attributes in having(module, LATER) {
        attributes.remove(LATER);
        attributes.set_flag(ALWAYS);
    }
    outcome?;
    Ok(left.is_empty())
}

/// The attributes of the functions and calls that have one of this name.
fn having<'ctx>(module: &Module<'ctx>, name: &str) -> Vec<Attributes<'ctx>> {
    let all = module.functions().into_iter().flat_map(|function| {
        let calls = function.instructions().into_iter();
        (calls.filter(|it| it.is(Opcode::Call)))
            .map(|call| call.call_attributes(Place::Function))
            .chain([function.attributes(Place::Function)])
    });
    all.filter(|attributes| attributes.has(name)).collect()
}
