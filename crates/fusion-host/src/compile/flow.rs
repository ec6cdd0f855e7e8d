//! The loops of a function, and an order of its blocks.

use std::collections::{HashMap, HashSet};

use fusion_llvm::{Block, Function, Opcode, Value};

pub(super) struct Flow<'ctx> {
    /// The place of each reachable block in reverse post-order.
    pub rank: HashMap<Block<'ctx>, usize>,
    /// Each loop's header with the blocks that jump back to it, outer loops first.
    pub loops: Vec<(Block<'ctx>, Vec<Block<'ctx>>)>,
}

impl<'ctx> Flow<'ctx> {
    pub fn of(function: Function<'ctx>) -> Self {
        let entry = function.entry();
        let (mut order, mut seen, mut path) = (
            Vec::new(),
            HashSet::from([entry]),
            vec![(entry, entry.successors())],
        );
        while let Some((block, successors)) = path.last_mut() {
            match successors.pop() {
                Some(next) if seen.insert(next) => path.push((next, next.successors())),
                Some(_) => {}
                None => {
                    order.push(*block);
                    path.pop();
                }
            }
        }
        order.reverse();
        let rank: HashMap<_, _> = order.iter().copied().zip(0..).collect();
        let latches = |header: Block<'ctx>| -> Vec<_> {
            header
                .predecessors()
                .into_iter()
                .filter(|from| rank.get(from) >= rank.get(&header))
                .collect()
        };
        let loops = order
            .iter()
            .map(|&header| (header, latches(header)))
            .filter(|(_, latches)| !latches.is_empty())
            .collect();
        Self { rank, loops }
    }

    /// The blocks of the loop with this header and these latches.
    pub fn body(&self, header: Block<'ctx>, latches: &[Block<'ctx>]) -> HashSet<Block<'ctx>> {
        let (mut body, mut work) = (HashSet::from([header]), latches.to_vec());
        while let Some(block) = work.pop() {
            if self.rank.get(&block) > self.rank.get(&header) && body.insert(block) {
                work.extend(block.predecessors());
            }
        }
        body
    }
}

/// The first instruction of a block that is not a phi.
pub(super) fn start(block: Block<'_>) -> Value<'_> {
    std::iter::successors(block.first(), |instruction| instruction.next())
        .find(|instruction| !instruction.is(Opcode::Phi))
        .expect("a complete block")
}
