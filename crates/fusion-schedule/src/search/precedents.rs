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
use crate::uses::Use;

/// What the cost model sees of some nodes, without the places at which their bytes lie.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Likeness {
    nodes: Vec<NodeLikeness>,
    /// Says which move on them is meant.
    roles: Vec<usize>,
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
    pub(super) fn of(
        cx: &Compilation,
        readers: &Readers,
        nodes: &[&Node],
        roles: Vec<usize>,
    ) -> Self {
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
    let mut order: Vec<_> = (0..uses.len()).collect();
    order.sort_by_key(|&it| (uses[it].region, uses[it].bytes.start));
    let (mut origins, mut first, mut end) = (vec![0; uses.len()], None::<usize>, 0);
    for index in order {
        let each = uses[index];
        if first.is_none_or(|it| uses[it].region != each.region || end <= each.bytes.start) {
            (first, end) = (Some(index), 0);
        }
        (origins[index], end) = (first.unwrap_or(index), end.max(each.bytes.end));
    }
    origins
}

/// The moves of one run that were too slow, each with the cause that says by how much.
#[derive(Default)]
pub(super) struct Precedents(RefCell<HashMap<Likeness, Cause>>);

impl Precedents {
    /// A plan that has no precedent yet need not work out any likeness.
    pub(super) fn find(&self, likeness: impl FnOnce() -> Likeness) -> Option<Cause> {
        let known = self.0.borrow();
        (!known.is_empty()).then(|| known.get(&likeness()).cloned())?
    }

    pub(super) fn set(&self, likeness: Likeness, cause: Cause) {
        self.0.borrow_mut().insert(likeness, cause);
    }
}
