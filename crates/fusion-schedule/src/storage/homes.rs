//! Decides which bytes of a launch never reach global memory, and where they live instead.
//!
//! A span of a buffer is promoted if nobody reads it after the launch, every read in the launch is
//! covered by earlier writes or may see anything, and each byte belongs to one item (private) or one group (local).

use fusion_core::Owner;
use fusion_prove::{Scope, Unit};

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
    for &read in reads
        .iter()
        .filter(|&&it| !is_covered(cx, fusion, it, &writes, unit))
    {
        if !is_free(cx, fusion, read) {
            return stays(Cause::NotCovered, &[read]);
        }
        reads_blanks = true;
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

/// Whether all that an item may read has surely been written in its unit. Each of `writes` must be
/// known to meet the read only within one unit.
fn is_covered(
    cx: &Compilation,
    fusion: &Fusion,
    read: FusedUse,
    writes: &[FusedUse],
    unit: Unit,
) -> bool {
    let earlier = writes
        .iter()
        .copied()
        .filter(|&it| fusion.used(it).may_meet(fusion.used(read)) && precedes(fusion, it, read));
    let is_shared = |write: &FusedUse| unit != [1; 3] && write.stage < read.stage;
    let own = fusion.footprints(earlier.clone().filter(|it| !is_shared(it)));
    let shared = fusion.footprints(earlier.clone().filter(is_shared));
    let needed = fusion.footprint(read);
    if !own.contains(&needed) && !shared.contains(&needed) {
        // Whoever writes a byte is in the reader's unit, so it is enough that somebody does. That
        // needs no mapping, and the prover can guess the writer among one stage's stores.
        let stages: Vec<_> = earlier.collect();
        let stages = stages.chunk_by(|one, other| one.stage == other.stage);
        for stage in stages.clone().rev().filter(|it| it[0].stage < read.stage) {
            let stores: Vec<_> = stage.iter().map(|&it| fusion.used(it).footprint).collect();
            match cx.prover.is_written(fusion.used(read).footprint, &stores) {
                Some(true) => return true,
                Some(false) if stages.clone().count() == 1 => return false,
                _ => {}
            }
        }
    }
    cx.prover.is_covered(needed, &own, &shared, unit)
}
