//! Inlines the functions that are called through a pointer which turns out to be a constant.
//!
//! Inlining shows what a pointer holds, and the function that it names may be handed the next
//! pointer. So inlining and folding take turns. The launch's constants count too, as in `table[op]`.

use fusion_core::{Error, optimize};
use fusion_llvm::{Function, Value};

use crate::compilation::Compilation;

/// A function that is handed itself could be inlined without end.
const MOST_TURNS: usize = 12;
const MOST_INSTRUCTIONS: usize = 1 << 14;

/// Finds constants in variables, in objects whose address a call takes, and behind constant branches.
const FOLD: &str = "sroa<modify-cfg>,sccp,simplifycfg,gvn,sroa<modify-cfg>,instsimplify";

/// For a short loop over a table of functions.
const UNROLL: &str = "loop(loop-rotate),loop(loop-unroll-full)";

/// Works on wrappers whose kernels are inlined. What stays a call is indirect or recursive.
pub(super) fn resolve<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    wrappers: &[Function<'ctx>],
) -> Result<(), Error> {
    let mut open = wrappers.to_vec();
    for _ in 0..MOST_TURNS {
        open.retain(|&it| has_calls(it) && it.instructions().len() <= MOST_INSTRUCTIONS);
        for &wrapper in &open {
            (cx.module).run_function_passes(wrapper, FOLD, Some(&cx.machine))?;
            if wrapper.instructions().into_iter().any(is_indirect_in_loop) {
                (cx.module).run_function_passes(wrapper, UNROLL, Some(&cx.machine))?;
                (cx.module).run_function_passes(wrapper, FOLD, Some(&cx.machine))?;
            }
        }
        let can_inline = |wrapper: &Function| {
            let mut callees = wrapper.instructions().into_iter().filter_map(Value::callee);
            callees.any(|it| !it.is_declaration() && !is_recursive(it))
        };
        // Inlining is for the whole module.
        if !open.iter().any(can_inline) || wrappers.iter().any(|it| it.passed_limit().is_some()) {
            break;
        }
        optimize::inline(cx.module, &cx.machine)?;
    }
    Ok(())
}

/// Whether it calls a pointer, or a function that could still be inlined.
fn has_calls(function: Function) -> bool {
    function
        .instructions()
        .into_iter()
        .any(|it| match it.callee() {
            Some(callee) => !callee.is_declaration() && !is_recursive(callee),
            None => is_indirect(it),
        })
}

/// Inlining has left a function that is part of a cycle of calls with a call of itself.
fn is_recursive(function: Function) -> bool {
    (function.calls().iter()).any(|call| call.block().function() == function)
}

fn is_indirect(call: Value) -> bool {
    call.called_value().is_some() && call.callee().is_none() && call.inline_assembly().is_none()
}

fn is_indirect_in_loop(call: Value) -> bool {
    is_indirect(call) && call.block().repeats_without(&[])
}
