//! Joins producers with their consumers, the move with the greatest gain first.
//!
//! Each edge of the graph waits in a queue under a bound on its gain: the time to stream the bytes that its two
//! ends share. When its turn comes it is proved and estimated, and goes back under its real gain. It
//! is made when it comes up again. So a move is made only if no other can gain more, and only the
//! edges of a new cluster are proved again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fusion_core::{Error, Processor};

use super::arrange::{Arrangement, Arranger};
use super::clusters::{ClusterId, Clusters};
use super::precedents::{Likeness, Roles};
use crate::Cause;
use crate::finding::Finding;

/// A join that gains less than this many launches has saved next to nothing but the launch.
const MARGINAL: f64 = 1.5;

/// The share of its gain that an adoption is ranked by on a CPU. There a partner's loop often has room for
/// only a little more work, so a guest that went in first would be cut off from its other neighbours.
const ADOPTION_RANK: f64 = 0.5;

/// Whether to make joins that save little but a launch, and cost a barrier. One of them can stand
/// in the way of packing, which might have saved more launches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MarginalJoins {
    Make,
    Skip,
}

/// The greater comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Rounded, so that the equal links of a chain tie.
    gain: u64,
    /// Joining the small ones first keeps the work on a long chain near linear.
    size: Reverse<usize>,
    position: Reverse<[usize; 2]>,
    pair: [ClusterId; 2],
    /// The place of its arrangement, once it is proved.
    proved: Option<usize>,
}

struct Joiner<'j, 'a, 'ctx> {
    arranger: Arranger<'j, 'a, 'ctx>,
    clusters: &'j mut Clusters<'ctx>,
    queue: BinaryHeap<Rank>,
    proved: Vec<Option<Arrangement<'ctx>>>,
}

/// Returns whether it made a marginal join.
pub(super) fn join<'ctx>(
    arranger: Arranger<'_, '_, 'ctx>,
    clusters: &mut Clusters<'ctx>,
    marginal_joins: MarginalJoins,
) -> Result<bool, Error> {
    let mut joiner = Joiner {
        arranger,
        clusters,
        queue: BinaryHeap::new(),
        proved: Vec::new(),
    };
    for second in joiner.clusters.ids().collect::<Vec<_>>() {
        for first in joiner.clusters[second].predecessors.clone() {
            joiner.enqueue_unproved([first, second]);
        }
    }
    let mut made_marginal = false;
    while let Some(Rank { pair, proved, .. }) = joiner.queue.pop() {
        let arrangement = proved.and_then(|place| joiner.proved[place].take());
        if !joiner.is_open(pair) {
            continue;
        }
        let Some(arrangement) = arrangement else {
            joiner.weigh(pair)?;
            continue;
        };
        if joiner.is_marginal(pair, &arrangement) {
            if marginal_joins == MarginalJoins::Skip {
                joiner.refuse(pair, Cause::PackedInstead);
                continue;
            }
            made_marginal = true;
        }
        let whole = joiner.clusters.merge(pair, arrangement);
        for first in joiner.clusters[whole].predecessors.clone() {
            joiner.enqueue_unproved([first, whole]);
        }
        for second in joiner.clusters[whole].successors.clone() {
            joiner.enqueue_unproved([whole, second]);
        }
    }
    Ok(made_marginal)
}

impl<'ctx> Joiner<'_, '_, 'ctx> {
    fn enqueue_unproved(&mut self, pair: [ClusterId; 2]) {
        let ([first, second], model) = (pair.map(|id| &self.clusters[id]), self.arranger.model);
        // What one writes, the other need not read, and it may never be stored.
        let saved = model.streaming(2 * first.bytes.count_shared(&second.bytes));
        self.enqueue(pair, 2.0 * (model.launch() + saved), None);
    }

    fn enqueue(&mut self, pair: [ClusterId; 2], gain: f64, proved: Option<usize>) {
        let clusters = pair.map(|id| &self.clusters[id]);
        self.queue.push(Rank {
            // The exponent and the first bit after the point.
            gain: gain.to_bits() >> (f64::MANTISSA_DIGITS - 2),
            size: Reverse(clusters.iter().map(|it| it.members.len()).sum()),
            position: Reverse([clusters[1].position, clusters[0].position]),
            pair,
            proved,
        });
    }

    /// Whether both still exist, and nothing must run between them.
    fn is_open(&mut self, [first, second]: [ClusterId; 2]) -> bool {
        if !self.clusters.is_current(first) || !self.clusters.is_current(second) {
            return false;
        }
        let between = self
            .clusters
            .between(first, second)
            .map(|id| self.clusters[id].last_entry());
        between
            .into_iter()
            .for_each(|entry| self.refuse([first, second], Cause::Intervening { entry }));
        between.is_none()
    }

    fn weigh(&mut self, pair: [ClusterId; 2]) -> Result<(), Error> {
        let [first, second] = pair.map(|id| &self.clusters[id]);
        let mut case = self.arranger.precedents.case(|| {
            let members = first.members.iter().chain(&second.members);
            let nodes: Vec<_> = members.map(|it| &*it.node).collect();
            let Arranger { cx, readers, .. } = self.arranger;
            let second = first.members.len();
            Likeness::of(cx, readers, &nodes, Roles::Join { second })
        });
        // An external step has no instance, and joins nothing.
        if first.arrangement.is_some()
            && second.arrangement.is_some()
            && let Some(cause) = case.precedent()
        {
            self.refuse(pair, cause);
            return Ok(());
        }
        let members = first.members.len() + second.members.len();
        match self.arranger.join(&first.members, &second.members)? {
            Err(refusal) => self.clusters.refuse(pair, refusal),
            Ok(arrangement) => match self.clusters.gain(pair, &arrangement) {
                Ok(gain) => {
                    let waits = self.arranger.cx.profile.processor == Processor::Cpu
                        && arrangement.members.len() < members;
                    let rank = if waits { ADOPTION_RANK * gain } else { gain };
                    self.enqueue(pair, rank, Some(self.proved.len()));
                    self.proved.push(Some(arrangement));
                }
                Err(cause) => {
                    case.decline(cause.clone());
                    self.refuse(pair, cause);
                }
            },
        }
        Ok(())
    }

    fn is_marginal(&self, pair: [ClusterId; 2], whole: &Arrangement) -> bool {
        let barriers = |it: &Arrangement| {
            it.fusion
                .stages()
                .iter()
                .filter(|it| !it.barrier.is_empty())
                .count()
        };
        let before: usize = pair
            .iter()
            .flat_map(|&id| &self.clusters[id].arrangement)
            .map(barriers)
            .sum();
        let gain = self.clusters.gain(pair, whole);
        barriers(whole) > before
            && gain.is_ok_and(|gain| gain < MARGINAL * self.arranger.model.launch())
    }

    fn refuse(&mut self, pair: [ClusterId; 2], cause: Cause) {
        let entries = [
            self.clusters[pair[0]].last_entry(),
            self.clusters[pair[1]].first_entry(),
        ];
        self.clusters.refuse(pair, Finding::new(cause, entries));
    }
}
