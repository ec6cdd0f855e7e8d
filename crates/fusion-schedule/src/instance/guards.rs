//! Removes the branches that always go one way, given the range and the branches before them.
//!
//! A rewritten instance keeps the guards of its old items and rounds. Its new ones mostly imply
//! them, in a way that takes isl to see.

use fusion_core::NdRange;
use fusion_llvm::{Function, Opcode};
use fusion_prove::{Condition, Var};

use crate::compilation::Compilation;
use crate::summary::{Summary, Values};

/// Each takes two questions to isl.
const MOST_BRANCHES: usize = 32;

pub(super) fn settle<'ctx>(cx: &Compilation<'_, 'ctx>, function: Function<'ctx>, range: NdRange) {
    let (mut values, mut settled) = (Values::new(cx, function, range), Vec::new());
    let instructions = values.instructions().into_iter();
    let branches = instructions.filter(|(_, it)| it.is(Opcode::Br) && it.condition().is_some());
    for (block, branch) in branches.take(MOST_BRANCHES) {
        let (holds, given) = (
            values.truth(branch.operand(0), block),
            values.condition(block),
        );
        let is_never = |way: Condition| {
            way == Condition::False
                || (!way.mentions(&Var::is_opaque)
                    && cx
                        .prover
                        .is_never(range.global(), &given.without(&Var::is_opaque).and(way)))
        };
        if is_never(holds.not()) {
            settled.push((branch, 1));
        } else if is_never(holds) {
            settled.push((branch, 0));
        }
    }
    for (branch, truth) in settled {
        branch.set_operand(0, cx.module.ir().int(1).constant(truth));
    }
}

/// Cuts the way back of each loop that never starts a second round. Returns whether there was one.
///
/// Array libraries put every kernel in a grid-stride loop, and then launch an item for each element.
pub(super) fn open_single_rounds<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    summary: &Summary<'ctx>,
) -> bool {
    let mut has_changed = false;
    for each in summary.loops.iter().filter(|it| it.most_rounds == 1) {
        let (header, latch) = (each.blocks.header, each.blocks.latch);
        if let Some(branch) = latch.terminator().filter(|it| it.is(Opcode::Br))
            && let [then, otherwise] = latch.successors()[..]
            && then != otherwise
        {
            branch.set_operand(0, cx.module.ir().int(1).constant((then != header).into()));
            has_changed = true;
        }
    }
    has_changed
}
