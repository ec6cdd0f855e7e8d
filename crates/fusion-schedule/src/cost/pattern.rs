//! How the items of a launch walk through memory, found by evaluating each access at sample items.

use fusion_core::{Axis, Mapping, NdRange, Processor, Remapper, WorkItem};
use fusion_prove::{Affine, Atom, Dim, Var};
use index_vec::IndexVec;

use crate::compilation::Compilation;
use crate::item::{AnyItem, axis_of};
use crate::ranges::in_rows;
use crate::summary::{Access, AccessId, Summary};

/// The widest stride between neighbours that counts as interleaved: four floats.
const INTERLEAVED: i128 = 16;

/// Addresses this far apart share a set, in the first-level caches of x86 processors.
pub(crate) const SET_PERIOD: i128 = 4096;

pub(super) type Patterns = IndexVec<AccessId, Pattern>;

/// One access under one mapping. Distances are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Pattern {
    /// Where the sample item starts.
    pub start: i128,
    /// From one item to its neighbour, or `None` if that depends on data.
    pub across: Option<i128>,
    /// From one round to the next, of the innermost loop that moves it, or 0.
    pub along: i128,
    pub length: i128,
    /// How often an item usually makes it.
    pub repeats: f64,
    /// Whether a CPU's driver cannot see how neighbours lie, as when the address divides the id.
    pub is_obscure: bool,
    /// Whether neighbours may choose differently among addresses, as at a stencil's edge.
    pub is_clamped: bool,
}

impl Pattern {
    /// Whether neighbouring items touch the same bytes or the next ones, in one instruction.
    pub(super) fn is_coalesced(&self) -> bool {
        self.across
            .is_some_and(|across| across.abs() <= self.length)
    }

    /// Whether neighbours' accesses lie so near that they share lines.
    pub(super) fn is_interleaved(&self) -> bool {
        self.across.is_some_and(|it| it.abs() <= INTERLEAVED)
    }

    /// Whether all lanes fall in one set of a CPU's first cache, and so evict each other.
    pub(super) fn shares_set(&self) -> bool {
        self.across
            .is_some_and(|it| it != 0 && it % SET_PERIOD == 0)
    }

    /// Whether each item goes through consecutive bytes in its loop.
    pub(super) fn is_sequential(&self) -> bool {
        self.along != 0 && self.along.abs() <= self.length
    }
}

pub(super) fn patterns(cx: &Compilation, summary: &Summary, remapper: &Remapper) -> Patterns {
    let items = samples(remapper);
    let items = items.map(|item| Axis::ALL.map(|axis| remapper.position(&item, axis)));
    let pattern = |access: &Access| {
        let offset = &access.footprint.offset;
        let steps = |id: &&_| offset.mentions(&|var| var == Var::Counter(**id));
        let innermost = access.loops.iter().find(steps);
        let at = |item: usize, round: i128| {
            evaluate(offset, |var| match var {
                Var::Id(dim) => items[item][dim.index()].into(),
                Var::Counter(id) if innermost == Some(&id) => 1 + round,
                _ => 0,
            })
        };
        let (start, across) = (at(0, 0), at(1, 0).wrapping_sub(at(0, 0)));
        let on_cpu = (cx.profile.processor == Processor::Cpu).then(|| {
            offset.substituted(&|var, _| match var {
                Var::Id(dim) => Some(remapper.position(&AnyItem(remapper.fused()), axis_of(dim))),
                _ => None,
            })
        });
        Pattern {
            start,
            across: (across != 0 || !offset.has_opaque()).then_some(across),
            along: at(0, 1).wrapping_sub(start),
            length: access.footprint.length.as_constant().unwrap_or(16).max(1),
            repeats: summary.usual_repeats(access) as f64,
            is_obscure: on_cpu
                .as_ref()
                .is_some_and(|it| is_obscure(cx, it, remapper.fused())),
            is_clamped: on_cpu.as_ref().is_some_and(is_clamped),
        }
    };
    summary.accesses.iter().map(pattern).collect()
}

fn is_clamped(offset: &Affine) -> bool {
    offset.terms().iter().any(|(atom, _)| {
        matches!(atom, Atom::Choice(choice, _) if choice.0.mentions(&|var| var == Var::Id(Dim::X)))
    })
}

/// Whether an offset in a frame's ids still divides the id along x once the launch is tuned, or is
/// clamped in every group.
fn is_obscure(cx: &Compilation, offset: &Affine, frame: NdRange) -> bool {
    let mut divisors = Vec::new();
    divisors_of_x(offset, frame, &mut divisors);
    // A quotient by the group's width is the group's id.
    if let Some([width, ..]) = frame.local() {
        if divisors.contains(&Some(width)) && is_clamped(offset) {
            return true;
        }
        divisors.retain(|&it| it != Some(width));
    }
    divisors.sort_unstable();
    divisors.dedup();
    match divisors[..] {
        [] => false,
        [Some(width)] if width >= cx.profile.lanes && frame.global()[0] == frame.items() => {
            in_rows(frame, width, cx.limits.usual_group).is_none()
        }
        _ => true,
    }
}

/// The numbers by which a value divides the id along x. `None` stands for a division of more.
fn divisors_of_x(value: &Affine, frame: NdRange, divisors: &mut Vec<Option<u64>>) {
    for (atom, _) in value.terms() {
        match atom {
            Atom::Floor(inner, divisor, _) if inner.mentions(&|var| var == Var::Id(Dim::X)) => {
                let is_id = **inner == AnyItem(frame).id(Axis::X);
                divisors.push(u64::try_from(*divisor).ok().filter(|_| is_id));
            }
            Atom::Choice(choice, _) => {
                divisors_of_x(&choice.1, frame, divisors);
                divisors_of_x(&choice.2, frame, divisors);
            }
            _ => {}
        }
    }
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
pub(super) fn divides_ids(remapper: &Remapper) -> bool {
    let (source, fused) = (remapper.source().global(), remapper.fused().global());
    let slowest = source.iter().rposition(|&size| size > 1).unwrap_or(0);
    let is_line = source[slowest] == remapper.source().items();
    remapper.mapping() == Mapping::Items
        && !is_line
        && (remapper.first() > 0 || source[..slowest] != fused[..slowest])
}
