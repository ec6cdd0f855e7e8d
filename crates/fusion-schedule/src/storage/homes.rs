//! Decides which bytes of a launch never reach global memory, and where they live instead.
//!
//! A span of a buffer is promoted if nobody reads it after the launch, every read in the launch is
//! covered by earlier writes or may see anything, and each byte belongs to one item (private) or one group (local).

use fusion_core::Owner;
use fusion_prove::Scope;

use super::slots::{Home, counted, wrapped};
use super::spans::{Span, is_free, precedes};
use crate::Cause;
use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::Live;
use crate::proof::{FusedUse, Fusion};

/// The places where a span could live, the best first, or the reason why it must stay.
pub(super) fn homes(
    cx: &Compilation,
    fusion: &Fusion,
    span: &Span,
    after: &Live,
) -> Result<Vec<Home>, Finding> {
    let stays =
        |cause, ids: &[FusedUse]| Err(Finding::about(cause, ids.iter().map(|&id| fusion.used(id))));
    let (writes, reads): (Vec<_>, Vec<_>) =
        span.uses.iter().partition(|&&id| fusion.used(id).writes);
    if writes.iter().any(|&id| after.holds(fusion.used(id))) {
        // The report finds the reader, once all launches are known.
        return stays(Cause::ReadLater { reader: None }, &[]);
    }
    if let Some(&id) = span.uses.iter().find(|&&id| !fusion.used(id).is_plain) {
        return stays(Cause::NotRewritable, &[id]);
    }
    let mut unit = [1; 3];
    for (&write, &other) in writes
        .iter()
        .flat_map(|write| span.uses.iter().map(move |other| (write, other)))
        .filter(|&(&write, &other)| fusion.used(write).may_meet(fusion.used(other)))
    {
        let same_stage = write.stage == other.stage;
        match (
            cx.prover.scope(
                fusion.footprint(write),
                fusion.footprint(other),
                fusion.frame().local(),
            ),
            fusion.frame().local(),
        ) {
            (Scope::None | Scope::Item, _) => {}
            // A stage's own barriers may order global memory only.
            (Scope::Group, Some(group))
                if !same_stage
                    || !fusion.stages()[write.stage]
                        .node
                        .instance()
                        .summary
                        .synchronizes =>
            {
                unit = group
            }
            _ => return stays(Cause::SharedByItems, &[write, other]),
        }
    }
    let mut reads_blanks = false;
    for &read in &reads {
        let mut writes = writes.clone();
        writes.retain(|&it| fusion.used(it).may_meet(fusion.used(read)));
        let footprints = |wanted: &dyn Fn(FusedUse) -> bool| {
            fusion.footprints(writes.iter().copied().filter(|&write| wanted(write)))
        };
        let own = footprints(&|write| {
            precedes(fusion, write, read) && (unit == [1; 3] || write.stage == read.stage)
        });
        let shared = footprints(&|write| unit != [1; 3] && write.stage < read.stage);
        if !cx
            .prover
            .is_covered(fusion.footprint(read), &own, &shared, unit)
        {
            if !is_free(cx, fusion, read) {
                return stays(Cause::NotCovered, &[read]);
            }
            reads_blanks = true;
        }
    }
    let mut homes = Vec::new();
    if unit == [1; 3] {
        homes.extend(
            counted(cx, fusion, span)
                .filter(|home| home.bytes <= cx.limits.private_bytes)
                .or_else(|| wrapped(cx, fusion, span, unit, Owner::Item)),
        );
    }
    if homes
        .iter()
        .all(|home| home.bytes > cx.limits.private_bytes)
    {
        homes.extend(
            fusion
                .frame()
                .local()
                .and_then(|group| wrapped(cx, fusion, span, group, Owner::Group)),
        );
    }
    homes
        .iter_mut()
        .for_each(|home| home.reads_blanks = reads_blanks);
    Ok(homes)
}
