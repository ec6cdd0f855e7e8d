//! Leaves out the last items of a launch if they write nothing, or only what is promoted.

use fusion_core::Mapping;

use crate::compilation::Compilation;
use crate::proof::{FusedUse, Fusion};
use crate::ranges;

/// To save one item in so many is not worth a new guard, or a size that only smaller groups divide.
const NEGLIGIBLE: u64 = 1024;

/// The fusion over a shorter frame, if there is one that needs no other barriers.
pub(super) fn trimmed<'ctx>(
    cx: &Compilation,
    fusion: &Fusion<'ctx>,
    in_memory: &[FusedUse],
) -> Option<Fusion<'ctx>> {
    let frame = fusion.frame();
    let end = |&id: &FusedUse| {
        let is_line = frame.global()[0] == frame.items() && fusion.used(id).access.is_some();
        if let Some(last) = is_line
            .then(|| cx.prover.last_item(fusion.footprint(id)))
            .flatten()
        {
            return last + 1;
        }
        let remapper = &fusion.stages()[id.stage].remapper;
        let unit = match remapper.mapping() {
            Mapping::Groups => frame.group_items().unwrap_or(1),
            Mapping::Items => 1,
        };
        remapper.first() * unit + remapper.source().items()
    };
    let writers = in_memory.iter().filter(|&&id| fusion.used(id).writes);
    let range = ranges::resized(frame, writers.map(end).max()?)?;
    let launched = |it| ranges::launch_range(it, &cx.limits).unwrap_or(it).items();
    let saved = launched(frame).saturating_sub(launched(range));
    let shorter = (saved > frame.items() / NEGLIGIBLE).then(|| fusion.reframed(cx, range))??;
    let mut stages = shorter.stages().iter().zip(fusion.stages());
    let keeps_barriers = stages.all(|(new, old)| new.barrier.is_empty() || !old.barrier.is_empty());
    keeps_barriers.then_some(shorter)
}
