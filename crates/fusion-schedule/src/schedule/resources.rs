//! What a fused launch takes of the target's parameters and local memory.

use std::collections::HashSet;

use fusion_core::{Owner, Scratch, ScratchId};
use fusion_plan::Temporary;

use super::layout::Layout;
use crate::session::Session;
use crate::stage::Binding;

/// Why these parameters are too many, if they are.
pub(super) fn too_many_parameters(session: &Session, parameters: usize) -> Option<String> {
    // With padding, a scalar can take as much as a pointer.
    let (bytes, most) = (parameters as u64 * 8, session.limits.parameter_bytes);
    (bytes > most).then(|| {
        format!("the kernel would take {bytes} bytes of parameters, and the target allows {most}")
    })
}

/// The same, if every temporary goes.
pub(super) fn too_many_results(session: &Session, layout: &Layout) -> Option<String> {
    let stays = |binding: &&Binding| match binding {
        Binding::Buffer(buffer) => session.plan.buffers[buffer.0].temporary == Temporary::No,
        Binding::Scalar(_) => true,
        Binding::Local { .. } => false,
    };
    too_many_parameters(
        session,
        layout
            .stages
            .iter()
            .flat_map(|stage| &stage.node.bindings)
            .filter(stays)
            .collect::<HashSet<_>>()
            .len(),
    )
}

/// The local memory that a launch may allocate. Work-group functions take 8 bytes for each
/// sub-group besides, or where the driver picks the sub-groups, for each item.
pub(super) fn local_room(session: &Session, layout: &Layout) -> u64 {
    let stages = layout.stages.iter().map(|stage| stage.node.kernel());
    let reserved = stages
        .filter(|stage| stage.summary.has_collective)
        .map(|stage| {
            let lanes =
                (session.limits.subgroup).map_or(1, |all| stage.modes.subgroup.unwrap_or(all));
            let items = stage
                .range
                .group_items()
                .unwrap_or(session.limits.group_items);
            (8 * items.div_ceil(lanes.max(1).into())).next_multiple_of(WIDEST_ALIGNMENT)
        });
    (session.limits.local_bytes).saturating_sub(reserved.max().unwrap_or(0))
}

/// That of OpenCL's `double16`.
const WIDEST_ALIGNMENT: u64 = 128;

/// A need for local memory, from one stage to another.
pub(super) struct Need {
    pub bytes: u64,
    pub alignment: u32,
    pub first: usize,
    pub last: usize,
}

/// Local arrays that serve some needs.
pub(super) struct Locals {
    pub arrays: Vec<Scratch>,
    /// The array for each need.
    pub given: Vec<ScratchId>,
    /// The stages before which a barrier is added, so that an array can be used again.
    pub barriers: Vec<usize>,
}

impl Locals {
    /// The most that they take, in whatever order the backend lays them out.
    pub(super) fn bytes(&self) -> u64 {
        let alignment = self.arrays.iter().map(|array| array.alignment).max();
        self.arrays.iter().fold(0, |total, array| {
            total.saturating_add(array.bytes.next_multiple_of(alignment.unwrap_or(1).into()))
        })
    }

    /// An array is used again in another lane or after a barrier. Barriers are added only where
    /// another array would pass `limit`.
    pub(super) fn allocate(layout: &Layout, needs: &[Need], limit: u64) -> Self {
        let mut locals = Self {
            arrays: Vec::new(),
            given: vec![ScratchId(0); needs.len()],
            barriers: Vec::new(),
        };
        let mut last_user: Vec<usize> = Vec::new();
        let mut order: Vec<_> = (0..needs.len()).collect();
        order.sort_by_key(|&index| (needs[index].first, std::cmp::Reverse(needs[index].bytes)));
        for index in order {
            let need = &needs[index];
            let is_ordered = |last: usize| {
                layout.stages[last].lane != layout.stages[need.first].lane
                    || (last + 1..=need.first).any(|stage| {
                        !layout.stages[stage].barrier.is_empty() || locals.barriers.contains(&stage)
                    })
            };
            let best = |usable: &dyn Fn(usize) -> bool| {
                let ended = (0..last_user.len())
                    .filter(|&array| last_user[array] < need.first && usable(last_user[array]));
                ended.min_by_key(|&array| {
                    (
                        need.bytes.saturating_sub(locals.arrays[array].bytes),
                        locals.arrays[array].bytes,
                    )
                })
            };
            let mut reused = best(&is_ordered);
            if reused.is_none() && locals.bytes().saturating_add(need.bytes) > limit {
                reused = best(&|_| true);
                locals.barriers.extend(reused.map(|_| need.first));
            }
            let array = reused.unwrap_or_else(|| {
                locals.arrays.push(Scratch {
                    owner: Owner::Group,
                    bytes: 1,
                    alignment: 1,
                });
                last_user.push(0);
                last_user.len() - 1
            });
            let scratch = &mut locals.arrays[array];
            (scratch.bytes, scratch.alignment) = (
                scratch.bytes.max(need.bytes),
                scratch.alignment.max(need.alignment),
            );
            (last_user[array], locals.given[index]) = (need.last, ScratchId(array));
        }
        locals
    }
}
