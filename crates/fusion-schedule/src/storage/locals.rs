//! Shares a group's local memory out among the stages' own arrays and the promoted temporaries.

use fusion_core::{Owner, Scratch, ScratchId};

use crate::compilation::Compilation;
use crate::proof::Fusion;

/// The local memory that a launch may allocate. Work-group functions take 8 bytes for each
/// sub-group besides, or where the driver picks the sub-groups, for each item.
pub(super) fn local_room(cx: &Compilation, fusion: &Fusion) -> u64 {
    let stages = fusion.stages().iter().map(|stage| stage.node.instance());
    let reserved = stages
        .filter(|stage| stage.summary.has_collective)
        .map(|stage| {
            let lanes = (cx.limits.subgroup).map_or(1, |all| stage.modes.subgroup.unwrap_or(all));
            let items = stage.range.group_items().unwrap_or(cx.limits.group_items);
            (8 * items.div_ceil(lanes.max(1).into())).next_multiple_of(WIDEST_ALIGNMENT)
        });
    (cx.limits.local_bytes).saturating_sub(reserved.max().unwrap_or(0))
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

    /// An array is used again in another partition or after a barrier. Barriers are added only where
    /// another array would pass `limit`.
    pub(super) fn allocate(fusion: &Fusion, needs: &[Need], limit: u64) -> Self {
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
                fusion.stages()[last].partition != fusion.stages()[need.first].partition
                    || (last + 1..=need.first).any(|stage| {
                        !fusion.stages()[stage].barrier.is_empty()
                            || locals.barriers.contains(&stage)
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
