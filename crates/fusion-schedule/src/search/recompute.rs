//! Chooses the loads to replace by their producers' computation.
//!
//! That lifts the split before a stencil, and merges a loop into the one that reads its results.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use fusion_core::Error;
use fusion_plan::BufferId;

use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::Node;
use crate::uses::Use;
use crate::{Cause, EntryId};

/// What computing an element for all its readers may cost, in simple operations.
const BUDGET: u64 = 256;

/// What each load in a producer adds to that, for the pressure on caches.
const LOAD: u64 = 5;

/// The longest chain of producers.
const DEEPEST: usize = 16;

/// What a first schedule left to be desired.
#[derive(Default)]
pub(super) struct Candidates {
    /// The launch that each entry is in.
    pub launch_of: HashMap<EntryId, usize>,
    /// The entries that a dependence kept out of an earlier launch.
    pub blocked: HashSet<EntryId>,
    /// The buffers that would have been promoted, had they fitted.
    pub oversized: HashSet<BufferId>,
}

struct Recomputer<'r, 's, 'a, 'ctx> {
    cx: &'s Compilation<'a, 'ctx>,
    /// The nodes before the consumer.
    earlier: &'r [Rc<Node<'ctx>>],
    candidates: &'r Candidates,
}

/// A consumer with some of its loads recomputed.
struct Attempt<'ctx> {
    node: Rc<Node<'ctx>>,
    cost: u64,
    findings: Vec<Finding>,
}

pub(super) fn recompute<'a, 'ctx>(
    cx: &Compilation<'a, 'ctx>,
    nodes: &[Rc<Node<'ctx>>],
    candidates: &Candidates,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Rc<Node<'ctx>>>, Error> {
    let mut done: Vec<Rc<Node>> = Vec::new();
    for original in nodes {
        let mut node = original.clone();
        let recomputer = Recomputer {
            cx,
            earlier: &done,
            candidates,
        };
        for buffer in buffers_read(original)
            .into_iter()
            .filter(|_| original.obstacle().is_none())
        {
            let is_oversized = candidates.oversized.contains(&buffer);
            let Some(producer) = (is_oversized || candidates.blocked.contains(&node.entry))
                .then(|| recomputer.last_writer(&node, buffer))
                .flatten()
            else {
                continue;
            };
            if is_oversized
                == (candidates.launch_of.get(&done[producer].entry)
                    == candidates.launch_of.get(&node.entry))
                && let Some(attempt) = recomputer.inline(
                    Attempt {
                        node: node.clone(),
                        cost: 0,
                        findings: Vec::new(),
                    },
                    buffer,
                    producer,
                    is_oversized,
                    0,
                )?
            {
                node = attempt.node;
                findings.extend(attempt.findings);
            }
        }
        done.push(node);
    }
    Ok(done)
}

fn buffers_read(node: &Node) -> Vec<BufferId> {
    let mut buffers: Vec<_> = node
        .uses
        .iter()
        .filter(|each| each.reads)
        .filter_map(Use::buffer)
        .collect();
    buffers.sort_unstable();
    buffers.dedup();
    buffers
}

fn reads_of<'n, 'ctx>(
    node: &'n Node<'ctx>,
    buffer: BufferId,
) -> impl Iterator<Item = &'n Use> + Clone {
    node.uses
        .iter()
        .filter(move |each| each.reads && each.buffer() == Some(buffer))
}

/// How often all items together may make some accesses.
fn times<'u, 'ctx>(node: &Node<'ctx>, uses: impl Iterator<Item = &'u Use>) -> u64 {
    let stage = node.instance();
    uses.filter_map(|each| node.access(each))
        .fold(0, |all, access| {
            all.saturating_add(
                stage
                    .summary
                    .repeats(access)
                    .saturating_mul(stage.range.items()),
            )
        })
}

impl<'a, 'ctx> Recomputer<'_, '_, 'a, 'ctx> {
    fn last_writer(&self, consumer: &Node<'ctx>, buffer: BufferId) -> Option<usize> {
        self.earlier.iter().rposition(|node| {
            node.uses.iter().any(|each| {
                each.writes && reads_of(consumer, buffer).any(|read| read.overlaps(each))
            })
        })
    }

    /// Recomputes what the consumer reads from the last writer of `buffer`, and then the values
    /// that were handed to that writer within its launch. With `once`, the point is to merge loops,
    /// so the cost does not matter, as long as each element is computed once.
    fn inline(
        &self,
        mut attempt: Attempt<'ctx>,
        buffer: BufferId,
        position: usize,
        once: bool,
        depth: usize,
    ) -> Result<Option<Attempt<'ctx>>, Error> {
        let (cx, consumer, written) = (self.cx, attempt.node.clone(), &self.earlier[position]);
        if depth > DEEPEST || written.obstacle().is_some() {
            return Ok(None);
        }
        let producer = written.flattened(cx)?.unwrap_or_else(|| written.clone());
        let mut stores = producer.uses.iter().filter(|each| {
            each.writes && reads_of(&consumer, buffer).any(|read| read.overlaps(each))
        });
        let (Some(store), None) = (stores.next(), stores.next()) else {
            return Ok(None);
        };
        let loads: Vec<_> = reads_of(&consumer, buffer)
            .filter(|read| read.overlaps(store))
            .collect();
        let inputs: Vec<_> = producer.uses.iter().filter(|each| each.reads).collect();

        let stage = producer.instance();
        let (computed, elements) = (times(&consumer, loads.iter().copied()), stage.range.items());
        let each_time = stage
            .summary
            .work
            .saturating_add(LOAD * inputs.len() as u64);
        attempt.cost = attempt
            .cost
            .saturating_add(each_time.saturating_mul(computed) / elements);
        let is_gather = loads
            .iter()
            .any(|load| cx.prover.footprint(load.footprint).offset.has_opaque());
        let pays = if once {
            computed <= elements + elements / 4
        } else {
            attempt.cost <= BUDGET && (!is_gather || inputs.len() <= 1)
        };

        let modes = (stage.modes.attributes()).zip(consumer.instance().modes.attributes());
        let is_written_by = |node: &Node<'ctx>, read: &Use| {
            node.uses
                .iter()
                .any(|each| each.writes && each.overlaps(read))
        };
        let is_sound = || {
            modes.is_none_or(|(needed, given)| needed == given)
                && producer
                    .uses
                    .iter()
                    .all(|each| each.is_plain || !each.writes)
                && inputs.iter().all(|input| {
                    !self.earlier[position..]
                        .iter()
                        .chain([&consumer])
                        .any(|node| is_written_by(node, input))
                })
                && loads.iter().all(|load| {
                    load.is_plain
                        && !is_written_by(&consumer, load)
                        && cx.prover.is_written(load.footprint, store.footprint)
                })
        };
        let (true, Some(store_index)) = (pays && is_sound(), store.access) else {
            return Ok(None);
        };
        let indices: Vec<_> = loads.iter().filter_map(|load| load.access).collect();
        let recomputed = consumer
            .instance()
            .recomputing(cx, &indices, stage, store_index)?;
        let Some(node) =
            recomputed.and_then(|stage| consumer.with_instance(cx, stage, &producer.bindings))
        else {
            return Ok(None);
        };
        attempt.findings.push(
            Finding::about(Cause::Recomputed, [loads[0]])
                .with_entries([producer.entry, consumer.entry]),
        );
        attempt.node = node;

        for input in buffers_read(&producer) {
            let in_same_launch = |&before: &usize| {
                self.candidates.launch_of.get(&self.earlier[before].entry)
                    == self.candidates.launch_of.get(&written.entry)
            };
            if let Some(before) = self
                .last_writer(&attempt.node, input)
                .filter(in_same_launch)
            {
                match self.inline(attempt, input, before, once, depth + 1)? {
                    Some(deeper) => attempt = deeper,
                    None => return Ok(None),
                }
            }
        }
        Ok(Some(attempt))
    }
}
