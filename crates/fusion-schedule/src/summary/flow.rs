//! The blocks of a function in order, with their dominators and loops.

use std::collections::{HashMap, HashSet};

use fusion_llvm::{Block, Function, Opcode};
use fusion_prove::LoopId;
use index_vec::{IndexVec, index_vec};

index_vec::define_index_type! {
    /// A place in [`Flow::blocks`].
    pub(crate) struct BlockId = u32;
}

impl BlockId {
    pub(crate) const ENTRY: Self = Self::from_raw_unchecked(0);
}

/// A loop with one way in and one way back.
pub(crate) struct NaturalLoop {
    pub header: BlockId,
    pub latch: BlockId,
    pub preheader: BlockId,
    pub parent: Option<LoopId>,
}

pub(crate) struct Flow<'ctx> {
    /// The reachable blocks, each after those that lead to it, but for the ways back in loops.
    /// A loop's blocks stand together, so all that runs after the loop comes after them.
    pub blocks: IndexVec<BlockId, Block<'ctx>>,
    pub successors: IndexVec<BlockId, Vec<BlockId>>,
    pub predecessors: IndexVec<BlockId, Vec<BlockId>>,
    /// Outer loops come before their inner ones.
    pub loops: IndexVec<LoopId, NaturalLoop>,
    /// The innermost loop of each block.
    pub loop_of: IndexVec<BlockId, Option<LoopId>>,
    /// Whether each cycle is one of `loops`. If not, `loops` is empty and no branch is understood.
    pub is_structured: bool,
    positions: HashMap<Block<'ctx>, BlockId>,
    dominators: IndexVec<BlockId, BlockId>,
}

impl<'ctx> Flow<'ctx> {
    pub(crate) fn new(function: Function<'ctx>) -> Self {
        // Reverse postorder is enough to find the loops, but it may put a way out of one before
        // the rest of its body. So each block then moves up to the headers of its loops.
        let flow = Self::in_order(reverse_postorder(function).into());
        let mut order: Vec<_> = flow.blocks.indices().collect();
        order.sort_by_cached_key(|&block| {
            let headers = flow.loops_around(block).map(|id| flow.loops[id].header);
            let mut path: Vec<_> = std::iter::once(block).chain(headers).collect();
            path.reverse();
            path
        });
        if order.is_sorted() {
            return flow;
        }
        Self::in_order(order.into_iter().map(|block| flow.blocks[block]).collect())
    }

    fn in_order(blocks: IndexVec<BlockId, Block<'ctx>>) -> Self {
        let positions: HashMap<_, _> = blocks
            .iter_enumerated()
            .map(|(position, &block)| (block, position))
            .collect();
        let successors: IndexVec<BlockId, Vec<BlockId>> = blocks
            .iter()
            .map(|block| {
                block
                    .successors()
                    .iter()
                    .map(|next| positions[next])
                    .collect()
            })
            .collect();
        let mut predecessors = index_vec![Vec::new(); blocks.len()];
        for (from, all) in successors.iter_enumerated() {
            for &to in all {
                if predecessors[to].last() != Some(&from) {
                    predecessors[to].push(from);
                }
            }
        }
        let mut flow = Self {
            loop_of: index_vec![None; blocks.len()],
            dominators: index_vec![BlockId::ENTRY; blocks.len()],
            blocks,
            successors,
            predecessors,
            loops: IndexVec::new(),
            is_structured: true,
            positions,
        };
        flow.find_dominators();
        let plain = |block: &Block| {
            matches!(
                block.terminator().and_then(|end| end.opcode()),
                Some(Opcode::Br | Opcode::Switch | Opcode::Return | Opcode::Unreachable)
            )
        };
        if !flow.blocks.iter().all(plain) || flow.find_loops().is_none() {
            (flow.is_structured, flow.loops) = (false, IndexVec::new());
            flow.loop_of.raw.fill(None);
        }
        flow
    }

    /// One pass is exact when every way back leads to a dominator, which `find_loops` checks.
    fn find_dominators(&mut self) {
        for block in self.blocks.indices().skip(1) {
            let common = |mut left: BlockId, mut right: BlockId| {
                while left != right {
                    (left, right) = (left.min(right), self.dominators[left.max(right)]);
                }
                left
            };
            self.dominators[block] = self.predecessors[block]
                .iter()
                .copied()
                .filter(|&from| from < block)
                .reduce(common)
                .unwrap_or(BlockId::ENTRY);
        }
    }

    fn find_loops(&mut self) -> Option<()> {
        for header in self.blocks.indices() {
            let (latches, entries): (Vec<_>, Vec<_>) = self.predecessors[header]
                .iter()
                .partition(|&&from| from >= header);
            if latches.is_empty() {
                continue;
            }
            let (&[latch], &[preheader]) = (&latches[..], &entries[..]) else {
                return None;
            };
            if !self.dominates(header, latch)
                || self.successors[preheader].len() != 1
                || self.loop_of[preheader] != self.loop_of[header]
            {
                return None;
            }
            let id = Some(self.loops.next_idx());
            self.loops.push(NaturalLoop {
                header,
                latch,
                preheader,
                parent: self.loop_of[header],
            });
            self.loop_of[header] = id;
            let mut work = vec![latch];
            while let Some(block) = work.pop() {
                if std::mem::replace(&mut self.loop_of[block], id) != id {
                    work.extend(&self.predecessors[block]);
                }
            }
        }
        Some(())
    }

    pub(crate) fn position(&self, block: Block<'ctx>) -> Option<BlockId> {
        self.positions.get(&block).copied()
    }

    /// `first` and the blocks after it.
    pub(crate) fn blocks_from(&self, first: BlockId) -> impl Iterator<Item = BlockId> + use<> {
        (first.index()..self.blocks.len()).map(BlockId::new)
    }

    pub(crate) fn dominates(&self, above: BlockId, mut block: BlockId) -> bool {
        while block > above {
            block = self.dominators[block];
        }
        block == above
    }

    /// The loops around a block, innermost first.
    pub(crate) fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.loop_of[block], |&inner| self.loops[inner].parent)
    }

    pub(crate) fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.loops_around(block).any(|each| each == id)
    }

    /// The loop that a block starts.
    pub(crate) fn headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.loop_of[block].filter(|&id| self.loops[id].header == block)
    }

    /// `block`, or if it is in loops that `from` is not in, the block just before those.
    pub(crate) fn seen_from(&self, block: BlockId, from: BlockId) -> BlockId {
        self.loops_around(block)
            .take_while(|&id| !self.contains(id, from))
            .last()
            .map_or(block, |id| self.loops[id].preheader)
    }

    /// The nearest block that every way to this one passes, in no loop that this one is not in.
    pub(crate) fn anchor(&self, block: BlockId) -> BlockId {
        self.seen_from(self.dominators[block], block)
    }

    /// The block's anchor, unless there is a loop that every way from there to the block enters.
    pub(crate) fn direct_anchor(&self, block: BlockId) -> Option<BlockId> {
        Some(self.anchor(block)).filter(|&it| it == self.dominators[block])
    }

    /// Whether every way from `from` comes to `goal` within the same round of `goal`'s loop.
    /// Loops on the way are taken to end.
    pub(crate) fn always_reaches(&self, from: BlockId, goal: BlockId) -> bool {
        let (mut seen, mut work) = (HashSet::from([goal, from]), vec![from]);
        while let Some(block) = work.pop() {
            let leaves = |&next: &BlockId| {
                self.loop_of[goal]
                    .is_some_and(|id| next == self.loops[id].header || !self.contains(id, next))
            };
            if self.successors[block].is_empty() || self.successors[block].iter().any(leaves) {
                return false;
            }
            work.extend(
                self.successors[block]
                    .iter()
                    .filter(|&&next| seen.insert(next)),
            );
        }
        true
    }
}

fn reverse_postorder(function: Function) -> Vec<Block> {
    let (mut order, mut seen) = (Vec::new(), HashSet::from([function.entry()]));
    let mut stack = vec![(function.entry(), function.entry().successors())];
    while let Some((block, pending)) = stack.last_mut() {
        match pending.pop() {
            Some(next) if seen.insert(next) => stack.push((next, next.successors())),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}
