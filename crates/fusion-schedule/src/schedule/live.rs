//! Which bytes somebody may still read, and the stores that write no such byte.

use std::collections::HashMap;
use std::rc::Rc;

use fusion_core::Error;
use fusion_plan::BufferId;

use super::bytes::Bytes;
use super::node::{Node, Use};
use super::wording;
use crate::session::Session;
use crate::{Decision, EntryId};

/// What is live at one point of the plan, which is walked backwards.
#[derive(Clone, Default)]
pub(crate) struct Live {
    pub bytes: Bytes,
    /// The next entry that reads each buffer, for reasons.
    pub readers: HashMap<BufferId, EntryId>,
}

impl Live {
    /// Steps back over a node. `in_memory` picks the uses, by position, that are not promoted.
    pub(crate) fn step_back(
        &mut self,
        session: &Session,
        node: &Node,
        in_memory: impl Fn(usize) -> bool,
    ) {
        // What a promoted store overwrites is dead after it anyway, and nobody reads it in memory.
        for (buffer, range) in node.overwritten(session) {
            self.bytes.remove(buffer, range);
        }
        for (_, each) in node
            .uses
            .iter()
            .enumerate()
            .filter(|&(index, each)| each.reads && in_memory(index))
        {
            if let Some(buffer) = each.buffer() {
                self.bytes.insert(buffer, each.bytes.clone());
                self.readers.insert(buffer, node.entry);
            }
        }
    }

    /// Whether somebody may read what a use touches.
    pub(crate) fn holds(&self, each: &Use) -> bool {
        each.buffer()
            .is_none_or(|buffer| self.bytes.count_in(buffer, &each.bytes) > 0)
    }
}

/// Leaves out the stores and launches whose results nobody reads.
pub(super) fn drop_dead<'a, 'ctx>(
    session: &Session<'_, 'ctx>,
    nodes: &[Rc<Node<'a, 'ctx>>],
    after: &Live,
    decisions: &mut Vec<Decision>,
) -> Result<Vec<Rc<Node<'a, 'ctx>>>, Error> {
    let (mut live, mut kept) = (after.clone(), Vec::new());
    for node in nodes.iter().rev() {
        if !node.uses.iter().any(|each| each.writes && live.holds(each)) {
            decisions.push(wording::dropped_launch(session, node));
            continue;
        }
        let is_dead = |each: &&Use| {
            each.is_plain
                && each.writes
                && !live.holds(each)
                && !node
                    .uses
                    .iter()
                    .any(|other| other.reads && other.overlaps(each))
        };
        let dead: Vec<_> = node.uses.iter().filter(is_dead).collect();
        let mut lean = None;
        if !dead.is_empty() && node.why_alone().is_none() {
            let stage = node.kernel().without_stores(
                session,
                dead.iter().filter_map(|each| each.access).collect(),
            )?;
            lean = stage.and_then(|stage| node.with_stage(session, stage, &[]));
            decisions.extend(
                dead.iter()
                    .filter(|_| lean.is_some())
                    .map(|each| wording::dropped_store(session, node, each)),
            );
        }
        let node = lean.unwrap_or_else(|| node.clone());
        live.step_back(session, &node, |_| true);
        kept.push(node);
    }
    kept.reverse();
    Ok(kept)
}
