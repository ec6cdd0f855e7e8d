//! Puts a kernel whose items were the rounds of loops back into one loop, where the number of
//! rounds is only known at run time. Launched flat, it would need an item for every round that
//! its buffers have room for.

use fusion_core::neutral::{self, Query};
use fusion_core::{Arithmetic, Axis, IrArithmetic, NdRange};
use fusion_llvm::{Function, IntPredicate, Opcode};
use fusion_prove::{Affine, Condition, Dim, Var};

use crate::compilation::Compilation;
use crate::instance::{Writer, make_round};
use crate::item::AnyItem;
use crate::ranges::launch_range;
use crate::summary::Values;

/// Returns the range to launch instead, of about `items` items, if it did anything.
pub(super) fn restride<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    kernel: Function<'ctx>,
    values: &Values<'ctx>,
    items: u64,
) -> Option<NdRange> {
    let (flat, instructions) = (values.range, values.instructions());
    let range = launch_range(NdRange::new(&[items], None, &[]).ok()?, &cx.limits)?;
    let mut queries = instructions
        .iter()
        .filter_map(|&(_, it)| neutral::as_query(it));
    let suits = range.items() < flat.items()
        && flat.global()[0] == flat.items()
        && queries.all(|query| query == (Query::GlobalId, Axis::X))
        && !instructions.iter().any(|(_, it)| it.is(Opcode::Alloca));
    let stores = instructions.iter().filter(|(_, it)| it.is(Opcode::Store));
    let writes = Condition::any(stores.map(|&(block, _)| {
        values
            .condition(block)
            .without(&|var| matches!(var, Var::Opaque(_)))
    }));
    let is_open = writes.mentions(&|var| matches!(var, Var::Param(_)));
    if !suits || !is_open || writes.mentions(&|var| matches!(var, Var::Counter(_))) {
        return None;
    }
    // The loop ends at the first id that writes nothing, so none of its later ids may.
    let (stride, x) = (range.items(), AnyItem(flat).id(Axis::X));
    let later =
        writes.substituted(&|var, _| (var == Var::Id(Dim::X)).then(|| x.shifted(stride.into())));
    let has_later = Condition::less(&x, &Affine::from(i128::from(flat.items() - stride)));
    if !cx.prover.is_never(
        flat.global(),
        &Condition::all([has_later, later, writes.not()]),
    ) {
        return None;
    }

    let body = kernel.entry();
    let [entry, header, test, latch, done] =
        ["entry", "round", "test", "next", "done"].map(|name| kernel.append_block(name));
    let builder = &cx.module.build_at_end(test);
    let goes_on = Writer::new(builder, flat).condition(&writes);
    builder.branch(
        goes_on.unwrap_or(builder.ir().int(1).constant(1)),
        body,
        done,
    );
    let round = instructions.into_iter().map(|(_, it)| it);
    let round = test.instructions().into_iter().chain(round).collect();

    entry.move_before(body);
    builder.move_to_end(entry);
    let math = IrArithmetic { builder, range };
    let first = math.fused_id(Query::GlobalId, Axis::X);
    builder.jump(header);
    builder.move_to_end(header);
    let id = builder.phi(builder.ir().int(64));
    builder.branch(
        builder.compare(IntPredicate::ULT, id, math.constant(flat.items())),
        test,
        done,
    );
    builder.move_to_end(latch);
    id.add_incoming(first, entry);
    id.add_incoming(math.add(id, math.constant(stride)), latch);
    builder.jump(header);
    builder.move_to_end(done);
    builder.ret(None);

    make_round(builder, round, id, latch);
    made!(cx, Restride);
    Some(range)
}
