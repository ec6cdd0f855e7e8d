//! Cuts the buffers that a launch writes into spans, each of which stays in memory or leaves it whole.

use std::collections::BTreeMap;
use std::ops::Range;

use fusion_plan::BufferId;

use crate::compilation::Compilation;
use crate::proof::{FusedUse, Fusion};

/// Uses whose bytes overlap, from the first write among them on.
pub(super) struct Span {
    pub buffer: BufferId,
    pub bytes: Range<u64>,
    /// In order, so the first is a write or in a loop with one, unless it [is free](is_free).
    pub uses: Vec<FusedUse>,
}

/// The spans that a launch writes.
pub(super) fn spans(cx: &Compilation, fusion: &Fusion) -> Vec<Span> {
    let mut by_buffer: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for id in fusion.use_ids() {
        if let Some(buffer) = fusion.used(id).buffer() {
            by_buffer.entry(buffer).or_default().push(id);
        }
    }
    let mut spans: Vec<Span> = Vec::new();
    for (buffer, mut ids) in by_buffer {
        ids.sort_by_key(|&id| fusion.used(id).bytes.start);
        for (id, bytes) in ids
            .into_iter()
            .map(|id| (id, &fusion.used(id).bytes))
            .filter(|(_, bytes)| !bytes.is_empty())
        {
            match spans.last_mut() {
                Some(span) if span.buffer == buffer && bytes.start < span.bytes.end => {
                    span.bytes.end = span.bytes.end.max(bytes.end);
                    span.uses.push(id);
                }
                _ => spans.push(Span {
                    buffer,
                    bytes: bytes.clone(),
                    uses: vec![id],
                }),
            }
        }
    }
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
