//! Gives a loop a plain counter, where its rounds are proved and LLVM may not see them.
//!
//! `for (int i = id; i < n; i += size)` truncates and extends `i` in each round. That hides the
//! stride of its addresses, and unrolled as it is, it keeps a test and a branch before every load.

use fusion_llvm::{IntPredicate, Opcode, Value};
use fusion_prove::{LoopId, Var};

use crate::compilation::Compilation;
use crate::instance::Writer;
use crate::summary::{Flow, Values};

/// Makes a 64-bit variable that is 0 in a loop's first round, and counts up.
pub(super) fn add_counter<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    flow: &Flow<'ctx>,
    id: LoopId,
) -> Value<'ctx> {
    let (each, ir) = (&flow.loops[id], cx.module.ir());
    let [header, latch, preheader] =
        [each.header, each.latch, each.preheader].map(|block| flow.blocks[block]);
    let builder = cx.module.build_before(header.instructions()[0]);
    let counter = builder.phi(ir.int(64));
    builder.move_before(latch.terminator().expect("a block ends in a terminator"));
    counter.add_incoming(ir.i64(0), preheader);
    counter.add_incoming(builder.add(counter, ir.i64(1)), latch);
    counter
}

/// Has a counter end a loop whose only way out is at its last block, after a known number of rounds.
pub(super) fn end_by_counter<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    values: &Values<'ctx>,
    id: LoopId,
) -> Option<()> {
    let (flow, rounds) = (&values.flow, &values.rounds[id]);
    let each = &flow.loops[id];
    let mut exits = flow.blocks.indices().filter(|&block| {
        let leaves = |&next: &_| !flow.contains(id, next);
        flow.contains(id, block) && flow.successors[block].iter().any(leaves)
    });
    if (exits.next(), exits.next()) != (Some(each.latch), None)
        || rounds.started.mentions(&Var::is_opaque)
    {
        return None;
    }
    let branch = flow.blocks[each.latch].terminator()?;
    let old = branch.condition().filter(|_| branch.is(Opcode::Br))?;
    let operand = branch.operands().iter().position(|&it| it == old)?;
    let builder = &cx
        .module
        .build_before(flow.blocks[each.preheader].terminator()?);
    let last = Writer::new(builder, values.range).affine(&rounds.last)?;

    let counter = add_counter(cx, flow, id);
    builder.move_before(branch);
    let goes_on_if_true = flow.successors[each.latch][0] == each.header;
    let predicate = if goes_on_if_true {
        IntPredicate::NE
    } else {
        IntPredicate::EQ
    };
    branch.set_operand(operand, builder.compare(predicate, counter, last));
    Some(())
}
