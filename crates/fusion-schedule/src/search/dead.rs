//! Leaves out the stores and the launches whose results nobody reads.

use std::rc::Rc;

use fusion_core::Error;

use crate::Cause;
use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::{Live, Node};
use crate::uses::Use;

/// The nodes that are left, each without its dead stores.
pub(super) fn drop_dead<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    nodes: &[Rc<Node<'ctx>>],
    after: &Live,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Rc<Node<'ctx>>>, Error> {
    let (mut live, mut kept) = (after.clone(), Vec::new());
    for node in nodes.iter().rev() {
        if !node.uses.iter().any(|each| each.writes && live.holds(each)) {
            let write = node.uses.iter().find(|each| each.writes);
            findings.push(Finding::about(Cause::DeadLaunch, write).with_entries([node.entry]));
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
        if !dead.is_empty() && node.obstacle().is_none() {
            let instance = node
                .instance()
                .without_stores(cx, dead.iter().filter_map(|each| each.access).collect())?;
            lean = instance.and_then(|it| node.with_instance(cx, it));
            findings.extend(
                dead.iter()
                    .filter(|_| lean.is_some())
                    .map(|each| Finding::about(Cause::DeadStore, [*each])),
            );
        }
        let node = lean.unwrap_or_else(|| node.clone());
        live.step_back(cx, &node, |_| true);
        kept.push(node);
    }
    kept.reverse();
    Ok(kept)
}
