//! Which bytes somebody may still read.

use super::bytes::Bytes;
use super::node::Node;
use crate::compilation::Compilation;
use crate::uses::{Use, UseId};

/// What is live at one point of the plan, which is walked backwards.
#[derive(Clone, Default)]
pub(crate) struct Live {
    pub bytes: Bytes,
}

impl Live {
    /// Steps back over a node. `in_memory` picks the uses that are not promoted.
    pub(crate) fn step_back(
        &mut self,
        cx: &Compilation,
        node: &Node,
        in_memory: impl Fn(UseId) -> bool,
    ) {
        // What a promoted store overwrites is dead after it anyway, and nobody reads it in memory.
        for (buffer, range) in node.overwritten(cx) {
            self.bytes.remove(buffer, range);
        }
        for (_, each) in node
            .uses
            .iter_enumerated()
            .filter(|&(index, each)| each.reads && in_memory(index))
        {
            if let Some(buffer) = each.buffer() {
                self.bytes.insert(buffer, each.bytes.clone());
            }
        }
    }

    /// Whether somebody may read what a use touches.
    pub(crate) fn holds(&self, each: &Use) -> bool {
        each.buffer()
            .is_none_or(|buffer| self.bytes.count_in(buffer, &each.bytes) > 0)
    }
}
