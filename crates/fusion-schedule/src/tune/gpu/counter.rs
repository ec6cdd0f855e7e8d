//! Gives a loop a plain counter, where its rounds are proved and LLVM may not see them.
//!
//! `for (int i = id; i < n; i += size)` truncates and extends `i` in each round. Unrolled as it is,
//! it keeps a test and a branch before every load.

use fusion_llvm::{IntPredicate, Opcode};
use fusion_prove::{LoopId, Var};

use crate::compilation::Compilation;
use crate::instance::Writer;
use crate::summary::Values;

/// Leaves the loop as it is unless it ends only at its last block, after a known number of rounds.
pub(super) fn count_plainly<'ctx>(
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
    let [header, latch, preheader] =
        [each.header, each.latch, each.preheader].map(|block| flow.blocks[block]);
    let (branch, ir) = (latch.terminator()?, cx.module.ir());
    let old = branch.condition().filter(|_| branch.is(Opcode::Br))?;
    let operand = branch.operands().iter().position(|&it| it == old)?;
    let builder = &cx.module.build_before(preheader.terminator()?);
    let last = Writer::new(builder, values.range).affine(&rounds.last)?;

    builder.move_before(header.instructions()[0]);
    let counter = builder.phi(ir.int(64));
    builder.move_before(branch);
    counter.add_incoming(ir.i64(0), preheader);
    counter.add_incoming(builder.add(counter, ir.i64(1)), latch);
    let goes_on_if_true = flow.successors[each.latch][0] == each.header;
    let predicate = if goes_on_if_true {
        IntPredicate::NE
    } else {
        IntPredicate::EQ
    };
    branch.set_operand(operand, builder.compare(predicate, counter, last));
    Some(())
}
