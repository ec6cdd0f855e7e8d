//! The move that computes a value again where it is read, weighed edge by edge.
//!
//! It lifts the split before a stencil, and merges a loop into the one that reads its results. Its
//! gain shows only in the joins that it allows. So each candidate is tried on a window, which is the
//! launches of its producer and its consumers, by scheduling that with and without the move.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use fusion_core::{Error, Processor};
use fusion_plan::BufferId;

use super::arrange::Arranger;
use super::clustering::{Clustering, Joined, cluster};
use super::clusters::ClusterId;
use super::dead::drop_dead;
use super::precedents::{Likeness, Roles};
use crate::finding::Finding;
use crate::graph::{Live, Node, Readers};
use crate::proof::prove_recomputation;
use crate::uses::Use;
use crate::{Cause, EntryId, Hindrance};

/// The longest chain of producers that one move takes along.
const DEEPEST: usize = 16;

/// The most nodes in a window.
const WIDEST: usize = 96;

/// Computing again must promise this share of the time or less, since it surely adds work. A CPU
/// hides less of that behind its waits for memory.
const WORTH_IT: f64 = 0.95;
const WORTH_IT_ON_CPU: f64 = 0.8;

/// Arithmetic that takes this many times the producer's launch will not pay, even once LLVM has
/// merged what neighbouring elements have in common.
const HOPELESS: f64 = 8.0;

/// The nodes with the best moves made that do not affect each other, and why others were declined.
pub(super) struct Outcome<'ctx> {
    /// `None` if no move pays.
    pub nodes: Option<Vec<Rc<Node<'ctx>>>>,
    pub declined: Vec<Finding>,
}

/// A value that goes through memory: the positions of the node that writes it and of its readers.
struct Edge<'n> {
    producer: usize,
    write: &'n Use,
    buffer: BufferId,
    consumers: Vec<usize>,
}

struct Move<'ctx> {
    gain: f64,
    clusters: BTreeSet<ClusterId>,
    replaced: Vec<(usize, Rc<Node<'ctx>>)>,
}

struct Recomputer<'r, 'a, 'ctx> {
    arranger: Arranger<'r, 'a, 'ctx>,
    nodes: &'r [Rc<Node<'ctx>>],
    clustering: &'r Clustering<'ctx>,
    /// The positions of the nodes in each cluster.
    members: HashMap<ClusterId, Vec<usize>>,
}

pub(super) fn recompute<'ctx>(
    arranger: Arranger<'_, '_, 'ctx>,
    nodes: &[Rc<Node<'ctx>>],
    clustering: &Clustering<'ctx>,
) -> Result<Outcome<'ctx>, Error> {
    let mut recomputer = Recomputer {
        arranger,
        nodes,
        clustering,
        members: HashMap::new(),
    };
    for position in 0..nodes.len() {
        let cluster = recomputer.cluster(position);
        recomputer
            .members
            .entry(cluster)
            .or_default()
            .push(position);
    }
    let (mut moves, mut declined) = (Vec::new(), Vec::new());
    for edge in recomputer.edges() {
        moves.extend(recomputer.weigh(&edge, &mut declined)?);
    }
    moves.sort_by(|one, other| other.gain.total_cmp(&one.gain));
    let (mut rewritten, mut affected) = (nodes.to_vec(), BTreeSet::new());
    for each in moves {
        if each.clusters.is_disjoint(&affected) {
            affected.extend(each.clusters);
            each.replaced
                .into_iter()
                .for_each(|(position, node)| rewritten[position] = node);
        }
    }
    Ok(Outcome {
        nodes: (!affected.is_empty()).then_some(rewritten),
        declined,
    })
}

impl<'r, 'ctx> Recomputer<'r, '_, 'ctx> {
    fn cluster(&self, position: usize) -> ClusterId {
        self.clustering.joined[&self.nodes[position].entry].cluster
    }

    /// The values that pass from one launch to another, or through memory within one.
    fn edges(&self) -> Vec<Edge<'r>> {
        let positions: HashMap<_, _> = self.nodes.iter().map(|node| node.entry).zip(0..).collect();
        let mut edges = Vec::new();
        for (producer, node) in self
            .nodes
            .iter()
            .enumerate()
            .filter(|it| !it.1.is_external())
        {
            let (
                Joined {
                    cluster: own,
                    estimate,
                },
                mut seen,
            ) = (self.clustering.joined[&node.entry], HashSet::new());
            let spills = estimate.is_some_and(|it| it.hands_on_in_memory);
            for write in node.uses.iter().filter(|each| each.writes) {
                let Some(buffer) = write.buffer().filter(|&it| seen.insert(it)) else {
                    continue;
                };
                let readers = self
                    .arranger
                    .readers
                    .of(write)
                    .map(|entry| positions[&entry]);
                let consumers: Vec<_> = readers
                    .filter(|&it| spills || self.cluster(it) != own)
                    .collect();
                edges.extend((!consumers.is_empty()).then_some(Edge {
                    producer,
                    write,
                    buffer,
                    consumers,
                }));
            }
        }
        edges
    }

    /// The move for all consumers together, which may free the buffer, or else the best for one.
    fn weigh(&self, edge: &Edge, declined: &mut Vec<Finding>) -> Result<Option<Move<'ctx>>, Error> {
        let mut decline = |consumer: usize, hindrance| {
            let entries = [edge.producer, consumer].map(|it| self.nodes[it].entry);
            declined.push(
                Finding::about(Cause::NotRecomputed { hindrance }, [edge.write])
                    .with_entries(entries),
            );
        };
        let (_, window) = self.window(edge.producer, edge.consumers.iter().copied());
        if window.len() > WIDEST {
            decline(edge.consumers[0], Hindrance::TooManyLaunches);
            return Ok(None);
        }
        let mut case = (self.arranger.precedents).case(|| self.likeness(edge, &window));
        let are_launches = window.iter().all(|&it| !self.nodes[it].is_external());
        if are_launches && case.precedent().is_some() {
            decline(edge.consumers[0], Hindrance::Slower);
            return Ok(None);
        }
        let mut replaced = Vec::new();
        for &consumer in &edge.consumers {
            match self.inline(
                self.nodes[consumer].clone(),
                consumer,
                edge.producer,
                edge.buffer,
                0,
            )? {
                Ok(node) => replaced.push((consumer, node)),
                Err(hindrance) => decline(consumer, hindrance),
            }
        }
        let singles = replaced
            .chunks(1)
            .filter(|_| (2..=4).contains(&replaced.len()));
        for choice in [&replaced[..]]
            .into_iter()
            .chain(singles)
            .filter(|it| !it.is_empty())
        {
            if let Some(found) = self.try_on_window(edge.producer, choice)? {
                return Ok(Some(found));
            }
        }
        replaced
            .iter()
            .take(1)
            .for_each(|it| decline(it.0, Hindrance::Slower));
        if are_launches && replaced.len() == edge.consumers.len() {
            let hindrance = Hindrance::Slower;
            case.decline(Cause::NotRecomputed { hindrance });
        }
        Ok(None)
    }

    /// That of the nodes in an edge's window.
    fn likeness(&self, edge: &Edge, window: &[usize]) -> Likeness {
        let Arranger { cx, readers, .. } = self.arranger;
        let place = |node: &usize| window.partition_point(|it| it < node);
        let roles = Roles::Recompute {
            producer: place(&edge.producer),
            store: edge.write.access,
            consumers: edge.consumers.iter().map(place).collect(),
        };
        let nodes: Vec<_> = window.iter().map(|&it| &*self.nodes[it]).collect();
        Likeness::of(cx, readers, &nodes, roles)
    }

    /// The node at `position`, which is now `consumer`, with what it reads from a producer computed
    /// again. So are the values that were handed to that producer within its launch, or they would
    /// have to be stored instead.
    fn inline(
        &self,
        consumer: Rc<Node<'ctx>>,
        position: usize,
        producer: usize,
        buffer: BufferId,
        depth: usize,
    ) -> Result<Result<Rc<Node<'ctx>>, Hindrance>, Error> {
        let (cx, written) = (self.arranger.cx, &self.nodes[producer]);
        if depth > DEEPEST {
            return Ok(Err(Hindrance::TooManyLaunches));
        }
        let flat = if written.obstacle().is_none() {
            written.flattened(cx)?
        } else {
            None
        };
        let source = flat.unwrap_or_else(|| written.clone());
        let between = &self.nodes[producer + 1..position];
        let (how, load) = match prove_recomputation(cx, &source, between, &consumer, buffer) {
            Ok(proved) => proved,
            Err(hindrance) => return Ok(Err(hindrance)),
        };
        // A CPU's driver gathers every lane of a record for each item that wants one. With `float4`
        // that took three times as long as the two launches.
        let loads = || how.records.iter().flat_map(|it| &it.loads);
        if cx.profile.processor == Processor::Cpu && loads().any(|&(_, parts)| parts > 1) {
            return Ok(Err(Hindrance::Slower));
        }
        // Building the code takes long, and is of no use if its arithmetic alone outweighs the gain.
        let (summary, items) = (
            &consumer.instance().summary,
            consumer.instance().range.items(),
        );
        let repeats = loads().map(|&(id, _)| summary.usual_repeats(&summary.accesses[id]) as f64);
        let added = repeats.sum::<f64>() * items as f64 * source.instance().summary.work as f64;
        let saved = self.clustering.joined[&written.entry]
            .estimate
            .map_or(0.0, |it| it.nanoseconds);
        if self.arranger.model.computing(added) > HOPELESS * saved {
            return Ok(Err(Hindrance::Slower));
        }
        let finding =
            Finding::about(Cause::Recomputed, [load]).with_entries([source.entry, consumer.entry]);
        let instance = consumer
            .instance()
            .recomputing(cx, source.instance(), &how)?;
        let Some(mut node) = instance.and_then(|it| consumer.recomputing(cx, it, &source, finding))
        else {
            return Ok(Err(Hindrance::NotRewritten));
        };
        let inputs: BTreeSet<_> = source
            .uses
            .iter()
            .filter(|it| it.reads)
            .filter_map(Use::buffer)
            .collect();
        for input in inputs {
            let feeds = |&&before: &&usize| {
                let reads = || {
                    node.uses
                        .iter()
                        .filter(|it| it.reads && it.buffer() == Some(input))
                };
                let mut writes = self.nodes[before].uses.iter().filter(|it| it.writes);
                before < producer && writes.any(|write| reads().any(|read| read.overlaps(write)))
            };
            if let Some(&before) = self.members[&self.cluster(producer)].iter().rfind(feeds)
                && let Ok(deeper) = self.inline(node.clone(), position, before, input, depth + 1)?
            {
                node = deeper;
            }
        }
        Ok(Ok(node))
    }

    /// The clusters of a producer and some consumers, and the positions of all their nodes.
    fn window(
        &self,
        producer: usize,
        consumers: impl Iterator<Item = usize>,
    ) -> (BTreeSet<ClusterId>, Vec<usize>) {
        let clusters: BTreeSet<_> = consumers
            .chain([producer])
            .map(|it| self.cluster(it))
            .collect();
        let mut positions: Vec<_> = clusters
            .iter()
            .flat_map(|id| &self.members[id])
            .copied()
            .collect();
        positions.sort_unstable();
        (clusters, positions)
    }

    fn try_on_window(
        &self,
        producer: usize,
        replaced: &[(usize, Rc<Node<'ctx>>)],
    ) -> Result<Option<Move<'ctx>>, Error> {
        let (clusters, positions) = self.window(producer, replaced.iter().map(|it| it.0));
        let old: Vec<_> = positions.iter().map(|&it| self.nodes[it].clone()).collect();
        let new = positions.iter().zip(&old).map(|(position, node)| {
            replaced
                .iter()
                .find(|it| it.0 == *position)
                .map_or(node, |it| &it.1)
                .clone()
        });
        let entries: HashSet<EntryId> = old.iter().map(|node| node.entry).collect();
        let mut after = Live::default();
        for write in old
            .iter()
            .flat_map(|node| &node.uses)
            .filter(|each| each.writes)
        {
            if let Some(buffer) = write
                .buffer()
                .filter(|_| !self.arranger.readers.are_among(write, &entries))
            {
                after.bytes.insert(buffer, write.bytes.clone());
            }
        }
        let time = |nodes: &[Rc<Node<'ctx>>]| {
            let cx = self.arranger.cx;
            let nodes = drop_dead(cx, nodes, &after, &mut Vec::new())?;
            let readers = &Readers::new(cx, &nodes, &after);
            Ok::<_, Error>(cluster(self.arranger.with(readers), &nodes)?.nanoseconds)
        };
        let (before, with_move) = (time(&old)?, time(&new.collect::<Vec<_>>())?);
        let worth_it = match self.arranger.cx.profile.processor {
            Processor::Cpu => WORTH_IT_ON_CPU,
            _ => WORTH_IT,
        };
        Ok((with_move < worth_it * before).then(|| Move {
            gain: before - with_move,
            clusters,
            replaced: replaced.to_vec(),
        }))
    }
}
