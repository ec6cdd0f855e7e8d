//! Has the short loops that index private arrays unrolled, so that the arrays become registers.

use std::collections::BTreeSet;

use fusion_llvm::{Function, IntPredicate, Opcode, Value};
use fusion_prove::{LoopId, Var};

use crate::compilation::Compilation;
use crate::summary::Values;

/// The most instructions that a loop may have once it is unrolled, with its inner loops.
const MOST_INSTRUCTIONS: i128 = 8192;

/// A quick test for whether [`mark`] can find any.
pub(super) fn may_help(kernel: Function) -> bool {
    (kernel.instructions().into_iter()).any(|it| private_access(it).is_some())
}

/// Marks those loops. Returns whether there is one.
pub(super) fn mark<'ctx>(cx: &Compilation<'_, 'ctx>, values: &mut Values<'ctx>) -> bool {
    let (mut sizes, mut wanted) = (
        index_vec::index_vec![0i128; values.flow.loops.len()],
        BTreeSet::new(),
    );
    for (block, instruction) in values.instructions() {
        let mut copies = 1i128;
        for id in values.flow.loops_around(block) {
            copies = copies.saturating_mul(values.rounds[id].highest + 1);
            sizes[id] = sizes[id].saturating_add(copies);
        }
        if let Some((pointer, array)) = private_access(instruction) {
            // Unrolling a loop that the index ignores would only take registers.
            let offset = values.at(pointer, block).minus(&values.of(array));
            let may_step =
                |&id: &LoopId| offset.has_opaque() || offset.mentions(&|it| it == Var::Counter(id));
            wanted.extend(values.flow.loops_around(block).filter(may_step));
        }
    }
    wanted.retain(|&id| sizes[id] <= MOST_INSTRUCTIONS);
    wanted.iter().for_each(|&id| bound(cx, values, id));
    !wanted.is_empty()
}

/// The pointer of an access to a private array by an index that varies, and the array.
fn private_access(instruction: Value) -> Option<(Value, Value)> {
    let pointer = instruction.operand(instruction.memory_operand()?.0);
    let (mut array, mut varies) = (pointer, false);
    while array.is(Opcode::GetElementPtr) || array.is(Opcode::AddrSpaceCast) {
        varies |= !array.operands()[1..].iter().all(|it| it.is_constant());
        array = array.operand(0);
    }
    (varies && array.is(Opcode::Alloca)).then_some((pointer, array))
}

/// LLVM unrolls in full only where some exit has a constant count. So this adds one, which the
/// summary shows is never taken.
fn bound<'ctx>(cx: &Compilation<'_, 'ctx>, values: &Values<'ctx>, id: LoopId) {
    let (module, ir, each) = (cx.module, cx.module.ir(), &values.flow.loops[id]);
    let [header, latch, preheader] =
        [each.header, each.latch, each.preheader].map(|block| values.flow.blocks[block]);
    let [again, never] = ["again", "never"].map(|name| header.function().append_block(name));
    latch.redirect(header, again);
    let builder = module.build_at_start(header);
    for old in header.phis() {
        builder.move_before(old);
        let new = builder.phi(old.ty());
        for (value, from) in old.incoming() {
            if from != latch {
                new.add_incoming(value, from);
            } else if new.incoming().iter().all(|edge| edge.1 != again) {
                new.add_incoming(value, again);
            }
        }
        old.replace_and_erase(new);
    }
    let counter = module
        .build_before(header.first().expect("a block has a terminator"))
        .phi(ir.int(64));
    builder.move_to_end(again);
    counter.add_incoming(ir.i64(0), preheader);
    counter.add_incoming(builder.add(counter, ir.i64(1)), again);
    let last = ir.i64(values.rounds[id].highest as u64);
    builder
        .branch(
            builder.compare(IntPredicate::EQ, counter, last),
            never,
            header,
        )
        .mark_loop("llvm.loop.unroll.full");
    builder.move_to_end(never);
    builder.unreachable();
}
