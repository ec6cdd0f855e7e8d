//! The proof that some nodes can share a launch.
//!
//! Under the fused mapping, every two accesses with a write among them must meet within one item,
//! or within one group with a barrier between them. A [`Layout`] exists only if they do.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use fusion_core::{Error, Mapping, NdRange, Remapper};
use fusion_prove::{FootprintId, Scope};

use super::company::check_company;
use super::frame::{self, Frame};
use super::node::{Node, Use};
use super::{cost, reshape, wording};
use crate::Decision;
use crate::session::{Fault, Session};

/// A node in a launch. Members of one lane run on the same items, and lanes run side by side.
#[derive(Clone)]
pub(crate) struct Member<'a, 'ctx> {
    pub node: Rc<Node<'a, 'ctx>>,
    pub lane: usize,
}

/// A use, by the position of its stage and its position in that node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct UseId {
    pub stage: usize,
    pub index: usize,
}

/// Two uses that can meet at a byte.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub earlier: UseId,
    pub later: UseId,
    pub scope: Scope,
}

pub(crate) struct Laid<'a, 'ctx> {
    /// The member's node, or another shape of it.
    pub node: Rc<Node<'a, 'ctx>>,
    pub lane: usize,
    pub remapper: Remapper,
    /// The node's uses, by the items of the frame. Those of memory that no member writes are left as
    /// they were, since nothing is asked about them.
    pub footprints: Vec<FootprintId>,
    /// The links that a barrier before this stage orders. There is none without them.
    pub barrier: Vec<Link>,
    /// One link from an earlier stage, if there is any.
    pub link: Option<Link>,
}

pub(crate) struct Layout<'a, 'ctx> {
    pub frame: NdRange,
    pub stages: Vec<Laid<'a, 'ctx>>,
    /// See [`cost::overhead`].
    pub overhead: u64,
}

/// Why nodes cannot share a launch.
#[derive(Clone)]
pub(crate) struct Refusal {
    pub decision: Box<Decision>,
    /// The cause alone, without the two launches that it keeps apart.
    pub why: String,
    /// Whether an access is the cause, so that recomputing a value might lift it.
    pub is_dependence: bool,
}

pub(crate) type Verdict<'a, 'ctx> = Result<Layout<'a, 'ctx>, Refusal>;

impl<'a, 'ctx> Layout<'a, 'ctx> {
    /// Finds a way for the members to share a launch, in their order.
    pub(crate) fn find(
        session: &Session<'_, 'ctx>,
        members: &[Member<'a, 'ctx>],
    ) -> Result<Verdict<'a, 'ctx>, Error> {
        if let [only] = members
            && only.node.why_alone().is_some()
        {
            let range = only.node.kernel().range;
            let remapper = Remapper::new(
                range,
                range,
                if range.local().is_some() {
                    Mapping::Groups
                } else {
                    Mapping::Items
                },
                0,
            );
            return Ok(prove(
                session,
                members,
                Frame {
                    range,
                    remappers: remapper.into_iter().collect(),
                },
                0,
            ));
        }
        if let Some(refusal) = check_company(session, members) {
            return Ok(Err(refusal));
        }
        let flat = reshape::flattened(session, members)?;
        let is_flattened = flat
            .iter()
            .zip(members)
            .any(|(flat, plain)| !Rc::ptr_eq(&flat.node, &plain.node));
        // Flattening is for handing values on. Beside a loop that stays, it would only idle.
        let pays = |layout: &Layout| {
            layout.stages.iter().any(|stage| stage.link.is_some())
                && layout.stages.iter().all(|stage| stage.barrier.is_empty())
                && layout.overhead <= layout.frame.items() / 4 + cost::LAUNCH
        };
        let flat_layout = match is_flattened
            .then(|| best_frame(session, &flat).ok())
            .flatten()
        {
            Some(layout) if pays(&layout) => return Ok(Ok(layout)),
            other => other,
        };
        let refusal =
            match best_frame(session, members).or_else(|refusal| flat_layout.ok_or(refusal)) {
                Err(refusal) if refusal.is_dependence => refusal,
                verdict => return Ok(verdict),
            };
        let ways = reshape::rolled(session, members, &flat)?;
        Ok(ways
            .iter()
            .find_map(|way| best_frame(session, way).ok())
            .ok_or(refusal))
    }

    pub(crate) fn used(&self, id: UseId) -> &Use<'ctx> {
        &self.stages[id.stage].node.uses[id.index]
    }

    pub(crate) fn footprint(&self, id: UseId) -> FootprintId {
        self.stages[id.stage].footprints[id.index]
    }

    pub(crate) fn use_ids(&self) -> impl Iterator<Item = UseId> + Clone {
        self.stages.iter().enumerate().flat_map(|(stage, laid)| {
            (0..laid.footprints.len()).map(move |index| UseId { stage, index })
        })
    }
}

fn best_frame<'a, 'ctx>(
    session: &Session<'_, 'ctx>,
    members: &[Member<'a, 'ctx>],
) -> Verdict<'a, 'ctx> {
    let mut frames: Vec<_> = frame::candidates(members, &session.limits)
        .into_iter()
        .map(|frame| (cost::overhead(members, &frame), frame))
        .collect();
    // A little rounding up is no reason to leave the natural order.
    frames.sort_by_key(|(overhead, _)| overhead / 256);
    let too_large = |why: String| {
        wording::refusal(
            &members[0].node,
            &members[members.len() - 1].node,
            format!("the launch {why}"),
        )
    };
    let mut refusal: Option<Refusal> = None;
    for (overhead, frame) in frames {
        let passed = frame::launch_range(frame.range, &session.limits).map_or_else(
            || Some("would be too large".to_owned()),
            |range| frame::passed_limit(range, &session.limits),
        );
        match passed.map_or_else(
            || prove(session, members, frame, overhead),
            |why| Err(too_large(why)),
        ) {
            Ok(layout) => return Ok(layout),
            Err(new) => {
                refusal = refusal
                    .filter(|old| old.is_dependence || !new.is_dependence)
                    .or(Some(new))
            }
        }
    }
    Err(refusal.unwrap_or_else(|| too_large("would be too large".to_owned())))
}

fn prove<'a, 'ctx>(
    session: &Session<'_, 'ctx>,
    members: &[Member<'a, 'ctx>],
    frame: Frame,
    overhead: u64,
) -> Verdict<'a, 'ctx> {
    let mut layout = Layout {
        frame: frame.range,
        stages: Vec::new(),
        overhead,
    };
    // Of equal earlier uses, the latest is enough: what orders it orders the others.
    let mut earlier: HashMap<_, Vec<UseId>> = HashMap::new();
    let mut last_barrier = 0;
    let uses = members.iter().flat_map(|member| &member.node.uses);
    let written: HashSet<_> = uses
        .filter(|each| each.writes)
        .map(|each| each.region)
        .collect();
    for (stage, (member, remapper)) in members.iter().zip(frame.remappers).enumerate() {
        let node = member.node.clone();
        let footprints = node
            .uses
            .iter()
            .map(|each| {
                if each.access.is_some() && written.contains(&each.region) {
                    session.remapped(each.footprint, &remapper)
                } else {
                    each.footprint
                }
            })
            .collect();
        layout.stages.push(Laid {
            node: node.clone(),
            lane: member.lane,
            remapper,
            footprints,
            barrier: Vec::new(),
            link: None,
        });
        let ids = (0..node.uses.len())
            .filter(|&index| written.contains(&node.uses[index].region))
            .map(|index| UseId { stage, index });
        let (mut links, mut asked) = (Vec::new(), HashSet::new());
        for later in ids.clone().filter(|&id| {
            asked.insert((
                layout.used(id).region,
                layout.footprint(id),
                layout.used(id).writes,
            ))
        }) {
            let used = layout.used(later);
            for &earlier in earlier
                .get(&used.region)
                .into_iter()
                .flatten()
                .filter(|&&id| layout.used(id).conflicts(used))
            {
                if session.has(Fault::IgnoreWriteAfterRead) && !layout.used(earlier).writes {
                    continue;
                }
                let link = Link {
                    earlier,
                    later,
                    scope: session.prover.scope(
                        layout.footprint(earlier),
                        layout.footprint(later),
                        frame.range.local(),
                    ),
                };
                if link.scope >= Scope::Grid {
                    let decision = Box::new(wording::split(session, &layout, link));
                    return Err(Refusal {
                        why: decision.reason.clone(),
                        decision,
                        is_dependence: true,
                    });
                }
                links.extend((link.scope > Scope::None).then_some(link));
            }
        }
        // A barrier as late as possible also serves the most links that are still to come.
        let in_group = links
            .iter()
            .copied()
            .filter(|link| link.scope == Scope::Group);
        if in_group
            .clone()
            .any(|link| link.earlier.stage >= last_barrier)
        {
            last_barrier = stage;
            layout.overhead = layout
                .overhead
                .saturating_add(frame.range.items().saturating_mul(cost::BARRIER));
        }
        layout.stages[last_barrier].barrier.extend(in_group);
        layout.stages[stage].link = links
            .iter()
            .copied()
            .max_by_key(|link| (layout.used(link.later).reads, link.earlier.stage));
        for id in ids {
            let same_region = earlier.entry(layout.used(id).region).or_default();
            same_region.retain(|&old| {
                layout.footprint(old) != layout.footprint(id)
                    || layout.used(old).writes != layout.used(id).writes
            });
            same_region.push(id);
        }
    }
    // Lanes are whole groups, but every group passes every barrier.
    let diverged = members
        .iter()
        .position(|member| member.node.kernel().summary.may_diverge)
        .filter(|&stage| stage < last_barrier);
    match diverged {
        Some(stage) => Err(wording::refusal(
            &members[stage].node,
            &members[last_barrier].node,
            "only some items of a group may reach a barrier of the first".to_owned(),
        )),
        None => Ok(layout),
    }
}
