//! Remembers the moves that did not pay, so that their like is not built and weighed again.
//!
//! The layers of a network launch the same kernels on other parts of a pool. Each offset makes an
//! instance of its own, and trying a move on one can take a new function from LLVM. A precedent only
//! ever declines a move, so a wrong likeness costs a gain at most, and no proof rests on it.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use fusion_core::NdRange;
use fusion_prove::{Footprint, FootprintId};

use crate::Cause;
use crate::compilation::Compilation;
use crate::entry::name_of;
use crate::graph::{Node, Readers};
use crate::summary::AccessId;
use crate::uses::{Use, overlapping_sets};

/// What the cost model sees of some nodes, without the places at which their bytes lie.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Likeness {
    nodes: Vec<NodeLikeness>,
    roles: Roles,
}

/// A move on some nodes, which it names by their places among them.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Roles {
    /// Of those before `second` with the rest.
    Join { second: usize },
    Recompute {
        producer: usize,
        store: Option<AccessId>,
        consumers: Vec<usize>,
    },
}

#[derive(PartialEq, Eq, Hash)]
struct NodeLikeness {
    /// The name of each entry's kernel.
    kernels: Vec<String>,
    range: NdRange,
    work: u64,
    uses: Vec<UseLikeness>,
}

#[derive(PartialEq, Eq, Hash)]
struct UseLikeness {
    /// The first use of the nodes whose bytes hang together with these.
    first: usize,
    /// From the start of those bytes.
    footprint: FootprintId,
    reads: bool,
    writes: bool,
    is_read_by_others: bool,
}

impl Likeness {
    pub(super) fn of(cx: &Compilation, readers: &Readers, nodes: &[&Node], roles: Roles) -> Self {
        let entries: HashSet<_> = nodes.iter().flat_map(|it| &it.entries).copied().collect();
        let uses: Vec<_> = nodes.iter().flat_map(|node| &node.uses).collect();
        let mut uses = uses.iter().zip(origins(&uses)).map(|(each, first)| {
            let own = cx.prover.footprint(each.footprint);
            let start = uses[first].bytes.start;
            UseLikeness {
                first,
                footprint: cx.prover.intern(Footprint {
                    offset: own.offset.shifted(-i128::from(start)),
                    ..(*own).clone()
                }),
                reads: each.reads,
                writes: each.writes,
                is_read_by_others: each.writes && !readers.are_among(each, &entries),
            }
        });
        let kernel = |&entry| name_of(cx.step(entry)).to_owned();
        let nodes = nodes.iter().map(|node| NodeLikeness {
            kernels: node.entries.iter().map(kernel).collect(),
            range: node.instance().range,
            work: node.instance().summary.work,
            uses: uses.by_ref().take(node.uses.len()).collect(),
        });
        Self {
            nodes: nodes.collect(),
            roles,
        }
    }
}

/// For each use, the one that starts first among those whose bytes hang together with its own.
fn origins(uses: &[&Use]) -> Vec<usize> {
    let mut origins = vec![0; uses.len()];
    for (_, set) in overlapping_sets((0..uses.len()).collect(), |it| uses[it]) {
        set.iter().for_each(|&it| origins[it] = set[0]);
    }
    origins
}

/// The moves of one run that were too slow, each with the cause that says by how much.
#[derive(Default)]
pub(super) struct Precedents(RefCell<HashMap<Likeness, Cause>>);

/// One move, to look up and perhaps to record. Its likeness is worked out at most once.
pub(super) struct Case<'p, F> {
    precedents: &'p Precedents,
    work_out: F,
    likeness: Option<Likeness>,
}

impl Precedents {
    pub(super) fn case<F: Fn() -> Likeness>(&self, work_out: F) -> Case<'_, F> {
        Case {
            precedents: self,
            work_out,
            likeness: None,
        }
    }
}

impl<F: Fn() -> Likeness> Case<'_, F> {
    /// Why its like was declined. A run that has no precedent yet need not work out any likeness.
    pub(super) fn precedent(&mut self) -> Option<Cause> {
        let known = Some(self.precedents.0.borrow()).filter(|it| !it.is_empty())?;
        (known.get(self.likeness.get_or_insert_with(&self.work_out))).cloned()
    }

    pub(super) fn decline(self, cause: Cause) {
        let likeness = self.likeness.unwrap_or_else(self.work_out);
        self.precedents.0.borrow_mut().insert(likeness, cause);
    }
}
