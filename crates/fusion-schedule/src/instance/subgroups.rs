//! Folds what a launch says about its sub-groups into an instance.

use fusion_core::{NdRange, SubGroupQuery};
use fusion_llvm::{Function, Opcode};

use crate::compilation::Compilation;

/// Makes sizes constants and gives ids their bounds. Which item gets which id is up to the device.
pub(super) fn fold<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    function: Function<'ctx>,
    range: NdRange,
    stated: Option<u32>,
) {
    let Some(([width, ..], items)) = range.local().zip(range.group_items()) else {
        return;
    };
    // A device may start a new sub-group with each row, so only whole ones are counted on.
    let size = stated.or(cx.limits.subgroup).map(u64::from);
    let size = size.filter(|&size| width.is_multiple_of(size));
    for call in function.instructions() {
        let is_number = call.is(Opcode::Call) && matches!(call.ty().int_bits(), Some(32 | 64));
        let Some(query) = is_number.then(|| cx.target.subgroup_query(call)).flatten() else {
            continue;
        };
        let (ty, count) = (call.ty(), size.map(|size| items / size));
        let (constant, end) = match query {
            SubGroupQuery::Size | SubGroupQuery::LargestSize => (size, None),
            SubGroupQuery::Count => (count, None),
            SubGroupQuery::Id => (None, count.or(Some(items))),
            SubGroupQuery::Lane => (None, size),
            _ => (None, None),
        };
        if let Some(constant) = constant {
            call.replace_and_erase(ty.constant(constant));
        } else if let Some(end) = end {
            let builder = cx.module.build_before(call);
            let bounded = builder.call_intrinsic(
                "llvm.umin",
                &[ty],
                &[builder.copy(call), ty.constant(end - 1)],
            );
            call.replace_and_erase(bounded);
        }
    }
}
