//! Finds the best way for some members to share a launch: their shapes, and the frame.

use std::rc::Rc;

use fusion_core::Error;

use super::{cost, reshape};
use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::proof::{self, Frame, Fusion, Member};
use crate::{Cause, ranges};

/// A proved fusion, and its [`cost::overhead`].
pub(super) struct Arrangement<'ctx> {
    pub fusion: Fusion<'ctx>,
    pub overhead: u64,
}

pub(super) type Verdict<'ctx> = Result<Arrangement<'ctx>, Finding>;

pub(super) fn arrange<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    members: &[Member<'ctx>],
) -> Result<Verdict<'ctx>, Error> {
    if let [only] = members
        && only.node.obstacle().is_some()
    {
        let fusion = Fusion::prove(cx, members, &Frame::identity(only.node.instance().range));
        return Ok(fusion.map(|fusion| Arrangement {
            fusion,
            overhead: 0,
        }));
    }
    if let Err(refusal) = proof::check_compatible(cx, members) {
        return Ok(Err(refusal));
    }
    let flat = reshape::flattened(cx, members)?;
    let is_flattened = flat
        .iter()
        .zip(members)
        .any(|(flat, plain)| !Rc::ptr_eq(&flat.node, &plain.node));
    // Flattening is for handing values on. Beside a loop that stays, it would only idle.
    let pays = |Arrangement { fusion, overhead }: &Arrangement| {
        fusion.stages().iter().any(|stage| stage.link.is_some())
            && fusion.stages().iter().all(|stage| stage.barrier.is_empty())
            && *overhead <= fusion.frame().items() / 4 + cost::LAUNCH
    };
    let flat_layout = match is_flattened.then(|| best_frame(cx, &flat).ok()).flatten() {
        Some(layout) if pays(&layout) => return Ok(Ok(layout)),
        other => other,
    };
    let refusal = match best_frame(cx, members).or_else(|refusal| flat_layout.ok_or(refusal)) {
        Err(refusal) if refusal.cause.is_dependence() => refusal,
        verdict => return Ok(verdict),
    };
    let ways = reshape::rolled(cx, members, &flat)?;
    Ok(ways
        .iter()
        .find_map(|way| best_frame(cx, way).ok())
        .ok_or(refusal))
}

fn best_frame<'ctx>(cx: &Compilation<'_, 'ctx>, members: &[Member<'ctx>]) -> Verdict<'ctx> {
    let mut frames: Vec<_> = (proof::frames(members, &cx.limits).into_iter())
        .map(|frame| (cost::overhead(members, &frame), frame))
        .collect();
    // A little rounding up is no reason to leave the natural order.
    frames.sort_by_key(|(overhead, _)| overhead / 256);
    let refuse = |cause| {
        Finding::new(
            cause,
            [0, members.len() - 1].map(|it| members[it].node.entry),
        )
    };
    let mut refusal: Option<Finding> = None;
    for (overhead, frame) in frames {
        let passed = ranges::launch_range(frame.range, &cx.limits)
            .map_or(Some(Cause::RangeTooLarge), |range| {
                ranges::passed_limit(range, &cx.limits)
            });
        match passed.map_or_else(
            || Fusion::prove(cx, members, &frame),
            |cause| Err(refuse(cause)),
        ) {
            Ok(fusion) => {
                let barriers = fusion
                    .stages()
                    .iter()
                    .filter(|it| !it.barrier.is_empty())
                    .count();
                let waits = frame
                    .range
                    .items()
                    .saturating_mul(cost::BARRIER * barriers as u64);
                return Ok(Arrangement {
                    fusion,
                    overhead: overhead.saturating_add(waits),
                });
            }
            Err(new) => {
                let keeps = |old: &Finding| old.cause.is_dependence() || !new.cause.is_dependence();
                refusal = refusal.filter(keeps).or(Some(new));
            }
        }
    }
    Err(refusal.unwrap_or_else(|| refuse(Cause::RangeTooLarge)))
}
