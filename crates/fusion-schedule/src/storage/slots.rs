//! Lays the bytes of a span out in private or local memory.

use fusion_core::{Owner, Tile};
use fusion_prove::{Affine, LoopId, Unit, Var, gcd};

use super::spans::Span;
use crate::compilation::Compilation;
use crate::proof::{FusedUse, Fusion};
use crate::schedule::Slotting;
use crate::summary::Memory;

/// Where a span lives instead of global memory.
pub(super) struct Home {
    pub owner: Owner,
    pub bytes: u64,
    /// One for each of the span's uses.
    pub slots: Vec<Slotting>,
    /// Whether bytes of it may be read that have not been written.
    pub reads_blanks: bool,
}

/// A private array whose index depends on loop counters alone, so that unrolling makes registers.
pub(super) fn counted(cx: &Compilation, fusion: &Fusion, span: &Span) -> Option<Home> {
    let is_counter = |var| matches!(var, Var::Counter(_));
    let origin = cx
        .prover
        .footprint(fusion.footprint(span.uses[0]))
        .offset
        .without(is_counter);
    // Each use's distance from the origin, with its length.
    let mut distances = Vec::new();
    for &id in &span.uses {
        let footprint = cx.prover.footprint(fusion.footprint(id));
        let fixed = footprint.offset.without(is_counter);
        if fixed.mentions(&|var| is_counter(var) || matches!(var, Var::Opaque(_))) {
            return None;
        }
        let gap = fixed.minus(&origin);
        let gap = gap.as_constant().or_else(|| {
            cx.prover
                .bounds(footprint.shape, &footprint.when, &gap)
                .filter(|gap| gap.width() == 0)
                .map(|gap| gap.low)
        })?;
        distances.push((
            footprint.offset.minus(&fixed).shifted(gap),
            footprint.length.interval().high,
        ));
    }
    let low = distances
        .iter()
        .map(|(distance, _)| distance.interval().low)
        .min()?;
    distances
        .iter_mut()
        .for_each(|(distance, _)| *distance = distance.shifted(-low));

    // Where the uses are short runs at a regular pitch, the gaps between them are left out.
    let by_loops = distances
        .iter()
        .fold(0, |pitch, (distance, _)| gcd(pitch, distance.step()));
    let by_all = distances.iter().fold(by_loops, |pitch, (distance, _)| {
        gcd(pitch, distance.constant_term())
    });
    let packed = |pitch: i128| {
        let width = distances
            .iter()
            .map(|(distance, length)| distance.constant_term().rem_euclid(pitch) + length)
            .max()
            .filter(|&width| width <= pitch)?;
        Some(
            distances
                .iter()
                .map(|(distance, _)| {
                    distance
                        .floor(pitch)
                        .times(width)
                        .shifted(distance.constant_term().rem_euclid(pitch))
                })
                .collect::<Vec<_>>(),
        )
    };
    let size = |slots: &Vec<Affine>| {
        slots
            .iter()
            .zip(&distances)
            .map(|(slot, (_, length))| slot.interval().high.saturating_add(*length))
            .max()
    };
    let plain = distances
        .iter()
        .map(|(distance, _)| distance.clone())
        .collect();
    let slots = [by_loops, by_all]
        .into_iter()
        .filter(|&pitch| pitch > 0)
        .filter_map(packed)
        .chain([plain])
        .min_by_key(size)?;

    let slot = |(slot, &id): (&Affine, &FusedUse)| {
        let strides = fusion.access(id)?.loops.iter().map(|&each| {
            Some((
                each,
                i64::try_from(slot.coefficient(Var::Counter(each))).ok()?,
            ))
        });
        let loops = strides
            .filter(|stride| stride.is_none_or(|(_, stride)| stride != 0))
            .collect::<Option<Vec<_>>>()?;
        (loops.len() == slot.terms().len()).then_some(Slotting::Counted {
            start: i64::try_from(slot.constant_term()).ok()?,
            loops,
        })
    };
    Some(Home {
        owner: Owner::Item,
        reads_blanks: false,
        bytes: u64::try_from(size(&slots)?).ok()?,
        slots: slots
            .iter()
            .zip(&span.uses)
            .map(slot)
            .collect::<Option<_>>()?,
    })
}

/// An array onto which the offsets into the buffer are folded.
pub(super) fn wrapped(
    cx: &Compilation,
    fusion: &Fusion,
    span: &Span,
    unit: Unit,
    owner: Owner,
) -> Option<Home> {
    let ids = fusion.footprints(span.uses.iter().copied());
    let footprints: Vec<_> = ids.iter().map(|&id| cx.prover.footprint(id)).collect();
    // Folding must not cut an access in two, so it goes by cells that hold each access whole.
    let holds_all = |&cell: &i128| {
        cell > 0
            && footprints.iter().all(|each| {
                let step = gcd(each.offset.step(), cell);
                each.offset.constant_term().rem_euclid(step) + each.length.interval().high <= step
            })
    };
    let longest = footprints
        .iter()
        .map(|each| each.length.interval().high)
        .max()?;
    let cell = u64::try_from(
        [
            longest,
            footprints
                .iter()
                .fold(0, |step, each| gcd(step, each.offset.step())),
        ]
        .into_iter()
        .find(holds_all)?,
    )
    .ok()?;

    let fold = |pitch| {
        let tile = cx.prover.tile(&ids, unit, pitch)?;
        Some(Tile {
            pitch,
            rows: tile.rows,
            width: tile.width.checked_next_multiple_of(cell)?,
        })
    };
    let size = |tile: &Tile| tile.rows.saturating_mul(tile.width);
    let items = unit.iter().product::<u64>();
    let rough = (cx.prover.width(&ids, unit)).and_then(|width| {
        Some(Tile {
            pitch: None,
            rows: 1,
            width: width.checked_next_multiple_of(cell)?,
        })
    });
    // A line that the unit's stores can fill has no gaps to fold away.
    let full =
        rough.filter(|line| size(line) <= items.saturating_mul(written_by_item(fusion, span)));
    let line = full.or_else(|| fold(None).filter(|line| size(line) <= items * cell));
    let tile = line.or_else(|| {
        let strides = span
            .uses
            .iter()
            .filter_map(|&id| fusion.access(id))
            .flat_map(|access| access.footprint.offset.terms());
        let mut pitches: Vec<_> = strides
            .filter_map(|(_, stride)| u64::try_from(stride.abs()).ok())
            .filter(|&pitch| pitch > cell && pitch.is_multiple_of(cell))
            .collect();
        pitches.sort_unstable();
        pitches.dedup();
        [None]
            .into_iter()
            .chain(pitches.into_iter().take(4).map(Some))
            .filter_map(fold)
            .chain(rough)
            .min_by_key(size)
    })?;
    let slot = |&id: &FusedUse| match fusion.access(id)?.memory {
        Memory::Param(base) => Some(Slotting::Wrapped { base, tile }),
        _ => None,
    };
    Some(Home {
        owner,
        reads_blanks: false,
        bytes: size(&tile),
        slots: span.uses.iter().map(slot).collect::<Option<_>>()?,
    })
}

/// The most bytes of a span that one item stores in one stage.
fn written_by_item(fusion: &Fusion, span: &Span) -> u64 {
    let written = |&id: &FusedUse| {
        let access = fusion.access(id).filter(|access| access.writes)?;
        let (summary, footprint) = (
            &fusion.stages()[id.stage].node.instance().summary,
            &access.footprint,
        );
        let moves = |id: &&LoopId| footprint.offset.mentions(&|var| var == Var::Counter(**id));
        let rounds = access
            .loops
            .iter()
            .filter(moves)
            .map(|&id| summary.loops[id].most_rounds);
        let length = u64::try_from(footprint.length.interval().high).ok()?;
        Some(rounds.fold(length, u64::saturating_mul))
    };
    let stages = span.uses.chunk_by(|one, other| one.stage == other.stage);
    let each = stages.map(|uses| uses.iter().filter_map(written).fold(0, u64::saturating_add));
    each.max().unwrap_or(0)
}
