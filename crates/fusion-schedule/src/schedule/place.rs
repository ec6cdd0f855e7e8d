//! Decides which bytes of a launch never reach global memory, and where they live instead.
//!
//! A span of a buffer is promoted if nobody reads it after the launch, every read in the launch is
//! covered by earlier writes, and each byte belongs to one item (private) or one group (local).

use std::collections::BTreeMap;
use std::ops::Range;

use fusion_core::{Owner, Slot};
use fusion_plan::BufferId;
use fusion_prove::{FootprintId, Scope};

use super::layout::{Layout, UseId};
use super::live::Live;
use super::slots::{counted, wrapped};
use super::wording;
use crate::session::Session;
use crate::summary::Access;

/// Uses whose bytes overlap, from the first write among them on.
pub(crate) struct Span {
    pub buffer: BufferId,
    pub bytes: Range<u64>,
    /// In order, so the first is a write or in a loop with one.
    pub uses: Vec<UseId>,
}

/// Where a span lives instead.
pub(crate) struct Home<'ctx> {
    pub owner: Owner,
    pub bytes: u64,
    /// One for each of the span's uses.
    pub slots: Vec<Slot<'ctx>>,
}

/// The spans that a launch writes.
pub(super) fn spans(layout: &Layout) -> Vec<Span> {
    let mut by_buffer: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for id in layout.use_ids() {
        if let Some(buffer) = layout.used(id).buffer() {
            by_buffer.entry(buffer).or_default().push(id);
        }
    }
    let mut spans: Vec<Span> = Vec::new();
    for (buffer, mut ids) in by_buffer {
        ids.sort_by_key(|&id| layout.used(id).bytes.start);
        for (id, bytes) in ids
            .into_iter()
            .map(|id| (id, &layout.used(id).bytes))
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
            .filter(|&id| layout.used(id).writes)
            .collect();
        span.uses.retain(|&id| {
            layout.used(id).writes || !writes.iter().all(|&write| precedes(layout, id, write))
        });
        !writes.is_empty()
    });
    spans
}

pub(super) fn access<'l, 'ctx>(
    layout: &'l Layout<'_, 'ctx>,
    id: UseId,
) -> Option<&'l Access<'ctx>> {
    layout.stages[id.stage].node.access(layout.used(id))
}

/// Whether an item has made all of the first use before it starts on the second.
fn precedes(layout: &Layout, first: UseId, second: UseId) -> bool {
    let in_order = || {
        let (left, right) = (access(layout, first)?, access(layout, second)?);
        let summary = &layout.stages[first.stage].node.kernel().summary;
        Some(
            summary.is_structured
                && !summary.synchronizes
                && left.instruction != right.instruction
                && (left.loops.is_empty() || left.loops.last() != right.loops.last()),
        )
    };
    first.stage < second.stage || (first < second && in_order() == Some(true))
}

/// The places where a span could live, the best first, or the reason why it must stay.
pub(super) fn homes<'ctx>(
    session: &Session<'_, 'ctx>,
    layout: &Layout<'_, 'ctx>,
    span: &Span,
    after: &Live,
) -> Result<Vec<Home<'ctx>>, String> {
    let describe =
        |id: UseId| wording::deed(session, &layout.stages[id.stage].node, layout.used(id));
    let (writes, reads): (Vec<_>, Vec<_>) =
        span.uses.iter().partition(|&&id| layout.used(id).writes);
    if writes.iter().any(|&id| after.holds(layout.used(id))) {
        return Err(after.readers.get(&span.buffer).map_or_else(
            || {
                "some of it may be a result of the plan, or be read in the next round of a loop"
                    .to_owned()
            },
            |reader| format!("launch {reader} may read it later"),
        ));
    }
    if let Some(&id) = span.uses.iter().find(|&&id| !layout.used(id).is_plain) {
        return Err(format!(
            "{} in a way that cannot be rewritten: atomically, in a builtin, or through a pointer that may lead elsewhere",
            describe(id)
        ));
    }
    let mut unit = [1; 3];
    for (&write, &other) in writes
        .iter()
        .flat_map(|write| span.uses.iter().map(move |other| (write, other)))
    {
        let same_stage = write.stage == other.stage;
        match (
            session.prover.scope(
                layout.footprint(write),
                layout.footprint(other),
                layout.frame.local(),
            ),
            layout.frame.local(),
        ) {
            (Scope::None | Scope::Item, _) => {}
            // A stage's own barriers may order global memory only.
            (Scope::Group, Some(group))
                if !same_stage
                    || !layout.stages[write.stage]
                        .node
                        .kernel()
                        .summary
                        .synchronizes =>
            {
                unit = group
            }
            _ => {
                return Err(format!(
                    "{}, and {}, perhaps from another work-item",
                    describe(write),
                    describe(other)
                ));
            }
        }
    }
    for &read in &reads {
        let footprints = |wanted: &dyn Fn(UseId) -> bool| {
            distinct(
                writes
                    .iter()
                    .copied()
                    .filter(|&write| wanted(write))
                    .map(|write| layout.footprint(write)),
            )
        };
        let own = footprints(&|write| {
            precedes(layout, write, read) && (unit == [1; 3] || write.stage == read.stage)
        });
        let shared = footprints(&|write| unit != [1; 3] && write.stage < read.stage);
        if !session
            .prover
            .is_covered(layout.footprint(read), &own, &shared, unit)
        {
            return Err(format!(
                "{}, which may not have been written in this launch, so its earlier contents count",
                describe(read)
            ));
        }
    }
    let mut homes = Vec::new();
    if unit == [1; 3] {
        homes.extend(
            counted(session, layout, span)
                .filter(|home| home.bytes <= session.limits.private_bytes)
                .or_else(|| wrapped(session, layout, span, unit, Owner::Item)),
        );
    }
    if homes
        .iter()
        .all(|home| home.bytes > session.limits.private_bytes)
    {
        homes.extend(
            layout
                .frame
                .local()
                .and_then(|group| wrapped(session, layout, span, group, Owner::Group)),
        );
    }
    Ok(homes)
}

pub(super) fn distinct(footprints: impl Iterator<Item = FootprintId>) -> Vec<FootprintId> {
    let mut footprints: Vec<_> = footprints.collect();
    footprints.sort_unstable();
    footprints.dedup();
    footprints
}
