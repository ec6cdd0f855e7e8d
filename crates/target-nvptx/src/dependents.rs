//! `griddepcontrol`, by which a kernel lets the next one start early, and waits for the one before.
//!
//! A plan's launch starts when the one before has ended, so there is nothing to wait for. And a
//! kernel that never gives the signal gives it by ending, which in a fused kernel is the only moment
//! that is right for all stages. So both instructions go.

use fusion_core::backend::outside_calls;
use fusion_core::opencl::declared_symbol;
use fusion_llvm::Function;

use crate::syntax::Code;

/// Removes them from a function, also from assembly that does more.
pub(crate) fn forget(function: Function) {
    for call in outside_calls(function) {
        let Some((mut text, _)) = call.inline_assembly() else {
            if declared_symbol(call).is_some_and(|it| it.starts_with("llvm.nvvm.griddepcontrol.")) {
                call.erase();
            }
            continue;
        };
        let code = Code::new(&text);
        let (controls, others): (Vec<_>, Vec<_>) = code.parts().into_iter().partition(|it| {
            matches!(it.words(), ["griddepcontrol", "wait" | "launch_dependents"])
                && it.instruction().is_some_and(|it| it.operands.is_empty())
        });
        if controls.is_empty() {
            continue;
        }
        if others.is_empty() && code.is_balanced() && call.ty().is_void() {
            call.erase();
            continue;
        }
        for control in controls.into_iter().rev() {
            text.replace_range(control.statement.span, "");
        }
        call.set_assembly_text(&text);
    }
}
