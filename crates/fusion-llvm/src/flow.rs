//! Following and cutting the paths between blocks.

use std::collections::HashSet;

use crate::{Block, Builder, Opcode, Value};

impl Block<'_> {
    /// The blocks at the end of a path of one or more edges that enters none of `avoided`.
    fn reachable(self, avoided: &[Self]) -> HashSet<Self> {
        let (mut seen, mut work) = (HashSet::new(), vec![self]);
        while let Some(block) = work.pop() {
            let next = block.successors().into_iter();
            work.extend(next.filter(|it| !avoided.contains(it) && seen.insert(*it)));
        }
        seen
    }

    /// Whether it lies on a cycle that has none of `avoided`.
    #[doc(hidden)]
    pub fn repeats_without(self, avoided: &[Self]) -> bool {
        self.reachable(avoided).contains(&self)
    }

    /// Whether every call of its function that returns has run it exactly once.
    #[doc(hidden)]
    pub fn runs_once(self) -> bool {
        let entry = self.function().entry();
        let mut before = entry.reachable(&[self]).into_iter().chain([entry]);
        let returns = |block: Self| block.terminator().is_some_and(|it| it.is(Opcode::Return));
        self == entry || !self.repeats_without(&[]) && !before.any(returns)
    }
}

impl<'ctx> Builder<'_, 'ctx> {
    /// Runs what `build` makes just before `instruction`, unless `condition` holds. The builder
    /// ends up before `instruction`.
    #[doc(hidden)]
    pub fn unless(&self, condition: Value<'ctx>, instruction: Value<'ctx>, build: impl FnOnce()) {
        // The first half moves out, so that the phis of later blocks stay right.
        let tail = instruction.block();
        let [head, body] = ["head", "unless"].map(|name| tail.function().append_block(name));
        head.move_before(tail);
        body.move_before(tail);
        for from in tail.predecessors() {
            from.redirect(tail, head);
        }
        let mover = self.module().build_at_end(head);
        while let Some(first) = tail.first().filter(|&first| first != instruction) {
            llvm!(core::LLVMInstructionRemoveFromParent(first.raw));
            llvm!(core::LLVMInsertIntoBuilder(mover.raw, first.raw));
        }
        mover.branch(condition, tail, body);
        self.move_to_end(body);
        build();
        self.jump(tail);
        self.move_before(instruction);
    }
}
