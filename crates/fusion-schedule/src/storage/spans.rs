//! Cuts the buffers that a launch writes into spans, each of which stays in memory or leaves it whole.

use std::ops::Range;

use fusion_plan::BufferId;

use crate::compilation::Compilation;
use crate::proof::{FusedUse, Fusion};
use crate::uses::overlapping_sets;

/// Uses whose bytes overlap, from the first write among them on.
pub(super) struct Span {
    pub buffer: BufferId,
    pub bytes: Range<u64>,
    /// In order, so the first is a write or in a loop with one, unless it [is free](is_free).
    pub uses: Vec<FusedUse>,
}

/// The spans that a launch writes.
pub(super) fn spans(cx: &Compilation, fusion: &Fusion) -> Vec<Span> {
    let touching = (fusion.use_ids()).filter(|&id| !fusion.used(id).bytes.is_empty());
    let sets = overlapping_sets(touching.collect(), |id| fusion.used(id));
    let spans = sets.into_iter().filter_map(|(bytes, uses)| {
        Some(Span {
            buffer: fusion.used(uses[0]).buffer()?,
            bytes,
            uses,
        })
    });
    let mut spans: Vec<_> = spans.collect();
    // Reads that come before every write see the buffer as it was, and go on reading it there.
    spans.retain_mut(|span| {
        span.uses.sort_unstable();
        let writes: Vec<_> = span
            .uses
            .iter()
            .copied()
            .filter(|&id| fusion.used(id).writes)
            .collect();
        span.uses.retain(|&id| {
            fusion.used(id).writes
                || is_free(cx, fusion, id)
                || !writes.iter().all(|&write| precedes(fusion, id, write))
        });
        !writes.is_empty()
    });
    spans
}

/// Whether a plain read may see anything where the launch itself has not written.
pub(super) fn is_free(cx: &Compilation, fusion: &Fusion, read: FusedUse) -> bool {
    let (each, stages) = (fusion.used(read), fusion.stages().iter());
    let entries = stages.flat_map(|stage| stage.node.entries.iter().copied());
    each.is_plain && (each.buffer()).is_some_and(|it| cx.unwritten.holds(it, &each.bytes, entries))
}

/// Whether an item has made all of the first use before it starts on the second.
pub(super) fn precedes(fusion: &Fusion, first: FusedUse, second: FusedUse) -> bool {
    let in_order = || {
        let (left, right) = (fusion.access(first)?, fusion.access(second)?);
        let summary = &fusion.stages()[first.stage].node.instance().summary;
        Some(
            summary.is_structured
                && !summary.synchronizes
                && left.instruction != right.instruction
                && (left.loops.is_empty() || left.loops.last() != right.loops.last()),
        )
    };
    first.stage < second.stage || (first < second && in_order() == Some(true))
}
