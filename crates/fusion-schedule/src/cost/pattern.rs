//! How the items of a launch walk through memory, found by evaluating each access at sample items.

use fusion_core::{Axis, Mapping, Remapper, WorkItem};
use fusion_prove::{Affine, Var};
use index_vec::IndexVec;

use crate::summary::{Access, AccessId, Summary};

pub(super) type Patterns = IndexVec<AccessId, Pattern>;

/// One access under one mapping. Distances are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Pattern {
    /// Where the sample item starts.
    pub start: i128,
    /// From one item to its neighbour, or `None` if that depends on data.
    pub across: Option<i128>,
    /// From one round of the innermost loop to the next, or 0.
    pub along: i128,
    pub length: i128,
    /// How often an item usually makes it.
    pub repeats: f64,
}

impl Pattern {
    /// Whether neighbouring items touch the same bytes or the next ones, in one instruction.
    pub(super) fn is_coalesced(&self) -> bool {
        self.across
            .is_some_and(|across| across.abs() <= self.length)
    }

    /// Whether each item goes through consecutive bytes in its loop.
    pub(super) fn is_sequential(&self) -> bool {
        self.along != 0 && self.along.abs() <= self.length
    }
}

pub(super) fn patterns(summary: &Summary, remapper: &Remapper) -> Patterns {
    let items = samples(remapper);
    let items = items.map(|item| Axis::ALL.map(|axis| remapper.position(&item, axis)));
    let pattern = |access: &Access| {
        let offset = &access.footprint.offset;
        let at = |item: usize, round: i128| {
            evaluate(offset, |var| match var {
                Var::Id(dim) => items[item][dim.index()].into(),
                Var::Counter(id) if access.loops.first() == Some(&id) => 1 + round,
                _ => 0,
            })
        };
        let (start, across) = (at(0, 0), at(1, 0).wrapping_sub(at(0, 0)));
        Pattern {
            start,
            across: (across != 0 || !offset.has_opaque()).then_some(across),
            along: at(0, 1).wrapping_sub(start),
            length: access.footprint.length.as_constant().unwrap_or(16).max(1),
            repeats: summary.usual_repeats(access) as f64,
        }
    };
    summary.accesses.iter().map(pattern).collect()
}

/// Two neighbours that play the source, away from the first row and column, where stencils clamp.
/// All stages of a partition get the same two.
fn samples(remapper: &Remapper) -> [WorkItem; 2] {
    let range = remapper.fused();
    let [width, height, _] = range.global();
    let first = match remapper.mapping() {
        Mapping::Groups => remapper.first() * range.group_items().unwrap_or(1),
        Mapping::Items => remapper.first(),
    };
    let inside = |size: u64| if size >= 4 { 2 } else { 0 };
    let number = first + inside(height) * width + inside(width);
    [number, number + 1]
        .map(|number| WorkItem {
            range,
            position: [
                number % width,
                number / width % height,
                number / width / height,
            ],
        })
        .map(|mut item| {
            // In a line, an item past the end still shows the stride.
            if range.items() == width {
                item.position = [item.position[0] + item.position[2] * width, 0, 0];
            }
            item
        })
}

fn evaluate(value: &Affine, number: impl Fn(Var) -> i128) -> i128 {
    let constant = value.substituted(&|var, _| Some(number(var).into()));
    constant.as_constant().unwrap_or(0)
}

/// Whether each item divides to find its ids.
pub(super) fn divides(remapper: &Remapper) -> bool {
    let (source, fused) = (remapper.source().global(), remapper.fused().global());
    let slowest = source.iter().rposition(|&size| size > 1).unwrap_or(0);
    let is_line = source[slowest] == remapper.source().items();
    remapper.mapping() == Mapping::Items
        && !is_line
        && (remapper.first() > 0 || source[..slowest] != fused[..slowest])
}
