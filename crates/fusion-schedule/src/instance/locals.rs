//! Turns the static local arrays of an instance into parameters, so that the fused kernel can give
//! each use of the instance its own, or lend them to a later instance.

use std::collections::HashMap;

use fusion_llvm::{Function, Global};

use super::Binding;
use crate::compilation::Compilation;

/// Returns the function that takes their place, with the bindings of its new parameters.
/// `shared` is the size of the arrays that are only declared, which all start at one address.
/// `None` if that is more than can be allocated statically.
pub(super) fn as_parameters<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    function: Function<'ctx>,
    shared: u64,
) -> Option<(Function<'ctx>, Vec<Binding>)> {
    let (module, space) = (cx.module, cx.target.spaces().local);
    let is_local = |global: Global| global.address_space() == space;
    module.unfold_constants(function, is_local);
    let (mut arrays, mut slot_of, mut declared) = (Vec::<(u64, u32)>::new(), HashMap::new(), None);
    for global in function
        .instructions()
        .into_iter()
        .flat_map(|instruction| instruction.operands())
        .filter_map(|operand| operand.as_global())
        .filter(|&global| is_local(global))
    {
        let alignment = global
            .value()
            .alignment()
            .max(module.layout().alignment(global.content_type()));
        let mut add = |bytes| {
            arrays.push((bytes, 1));
            arrays.len() - 1
        };
        let slot = *slot_of
            .entry(global)
            .or_insert_with(|| match global.initializer() {
                Some(_) => add(module.layout().size(global.content_type())),
                None => *declared.get_or_insert_with(|| add(shared)),
            });
        arrays[slot].1 = arrays[slot].1.max(if Some(slot) == declared {
            alignment.max(16)
        } else {
            alignment
        });
    }
    if declared.is_some()
        && arrays
            .iter()
            .fold(0u64, |total, array| total.saturating_add(array.0))
            > cx.limits.local_bytes
    {
        return None;
    }
    if arrays.is_empty() {
        return Some((function, Vec::new()));
    }

    let copy = module
        .copy_function(
            function,
            "stage",
            &vec![module.ir().pointer(space); arrays.len()],
        )
        .function;
    let params = copy.params().split_off(function.params().len());
    for instruction in copy.instructions() {
        for (index, operand) in instruction.operands().into_iter().enumerate() {
            if let Some(&slot) = operand.as_global().and_then(|global| slot_of.get(&global)) {
                instruction.set_operand(index, params[slot]);
            }
        }
    }
    function.erase();
    Some((
        copy,
        arrays
            .into_iter()
            .map(|(bytes, alignment)| Binding::Local { bytes, alignment })
            .collect(),
    ))
}
