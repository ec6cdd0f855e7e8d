//! Which items of a launch one thread plays.

use fusion_core::neutral::Query;
use fusion_core::{Arithmetic, Axis, NdRange};
use fusion_prove::{Affine, Condition, Interval, Var};

use crate::compilation::Compilation;
use crate::item::{AnyItem, axis_of, id_along};
use crate::ranges::with_groups;

/// How a thread's items lie along x.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spacing {
    /// Side by side, so that their accesses can be one.
    Neighbours,
    /// A group apart, so that a warp's accesses stay side by side.
    Apart,
}

/// The items of a thread: a rectangle, whose *lanes* are numbered row by row.
#[derive(Clone, Copy)]
pub(in crate::tune::gpu) struct Bundle {
    /// The launch as it was, with one item for each thread.
    pub items: NdRange,
    /// The launch of the bundles. It is rounded up, so the last ones may be partly or wholly empty.
    pub threads: NdRange,
    pub(super) spacing: Spacing,
    /// Its items along each axis.
    pub(super) shape: [u64; 3],
}

impl Bundle {
    pub(super) fn new(
        cx: &Compilation,
        items: NdRange,
        spacing: Spacing,
        [width, rows]: [u64; 2],
    ) -> Option<Self> {
        let shape = [width, rows, 1];
        let (mut global, mut local) = (items.global(), with_groups(items, &cx.limits)?.local()?);
        if global[0] < width || global[1] < rows {
            return None;
        }
        for axis in 0..3 {
            global[axis] = global[axis].div_ceil(shape[axis]);
        }
        // Groups never grow, since a kernel may bound them. They narrow to fit the row, but keep
        // two warps, or a unit would run out of groups before it is full.
        let narrowest = 2 * cx.profile.lanes;
        let widths = (1..=local[0] / narrowest).map(|count| count * narrowest);
        local[0] = (widths.chain([local[0]]).rev())
            // Up to one idle thread in 64 costs less than narrow groups do.
            .min_by_key(|&width| (global[0].next_multiple_of(width) - global[0]) * 64 / global[0])
            .unwrap_or(local[0]);
        for axis in 0..3 {
            global[axis] = global[axis].next_multiple_of(local[axis]);
        }
        let used = ..items.dimensions();
        Some(Self {
            items,
            threads: NdRange::new(&global[used], Some(&local[used]), &[]).ok()?,
            spacing,
            shape,
        })
    }

    pub(in crate::tune::gpu) fn lanes(&self) -> u64 {
        self.shape.iter().product()
    }

    /// How far the ids of two neighbouring threads are apart along x.
    pub(super) fn thread_step(&self) -> u64 {
        match self.spacing {
            Spacing::Neighbours => self.shape[0],
            Spacing::Apart => 1,
        }
    }

    /// How far the ids of a thread's own items are apart along an axis.
    pub(super) fn lane_step(&self, axis: Axis) -> u64 {
        match (self.spacing, self.threads.local()) {
            (Spacing::Apart, Some([width, ..])) if axis == Axis::X => width,
            _ => 1,
        }
    }

    /// The global id of the item in a lane. `math` is that of `threads`.
    pub(super) fn id<A: Arithmetic>(&self, math: &A, lane: usize, axis: Axis) -> A::Value {
        let (count, step) = (self.shape[axis.index()], self.lane_step(axis));
        let first = if step == 1 {
            math.multiply(math.fused_id(Query::GlobalId, axis), count)
        } else {
            let start = math.multiply(math.fused_id(Query::GroupId, axis), count * step);
            math.add(start, math.fused_id(Query::LocalId, axis))
        };
        let position = lane as u64 / self.shape[..axis.index()].iter().product::<u64>() % count;
        math.add(first, math.constant(position * step))
    }

    /// The axes along which some bundles reach past the items.
    pub(super) fn ragged_axes(&self) -> impl Iterator<Item = Axis> {
        Axis::ALL.into_iter().filter(|axis| {
            let index = axis.index();
            self.threads.global()[index] * self.shape[index] > self.items.global()[index]
        })
    }

    /// When an item with some ids is one of the launch's.
    pub(super) fn is_inside(&self) -> Condition {
        Condition::all(self.ragged_axes().map(|axis| {
            let index = axis.index();
            let most = self.threads.global()[index] * self.shape[index] - 1;
            let ids = Interval::new(0, most.into());
            let end = i128::from(self.items.global()[index]);
            Condition::less(&Affine::var(id_along(axis), ids), &end.into())
        }))
    }

    /// What an item's id is in a lane, by the ids of the thread.
    pub(super) fn in_lane(&self, lane: usize, var: Var) -> Option<Affine> {
        match var {
            Var::Id(dim) => Some(self.id(&AnyItem(self.threads), lane, axis_of(dim))),
            _ => None,
        }
    }
}
