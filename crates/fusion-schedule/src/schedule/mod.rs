//! Chooses the launches of the fused plan.
//!
//! The plan is walked backwards, since what may be dropped or promoted depends on what is read
//! later. The body of a loop is scheduled once, whatever its count.

mod bytes;
mod cluster;
mod company;
mod cost;
mod frame;
mod kernel;
mod layout;
mod live;
mod node;
mod place;
mod program;
mod recompute;
mod reshape;
mod resources;
mod slots;
pub(crate) mod wording;

use std::rc::Rc;

pub(crate) use frame::{launch_range, with_groups};
pub(crate) use kernel::Kernel;
pub(crate) use layout::UseId;
use layout::{Layout, Member};
use live::Live;
pub(crate) use node::{Node, Use, traffic};
pub(crate) use program::{Part, Program};
use recompute::Wishes;

use crate::session::Session;
use crate::{Decision, Error};

/// How often the body of an innermost loop is scheduled before its reads all count as live.
const MOST_TRIES: usize = 3;

/// A step of the fused plan.
pub(crate) enum Item<'a, 'ctx> {
    Kernel(Box<Kernel<'a, 'ctx>>),
    External(Rc<Node<'a, 'ctx>>),
    Repeat(u64, Vec<Self>),
}

pub(crate) struct Schedule<'a, 'ctx> {
    /// In reverse while it is being built.
    pub items: Vec<Item<'a, 'ctx>>,
    pub decisions: Vec<Decision>,
    /// What is live before the first item.
    live: Live,
}

pub(crate) fn schedule<'a, 'ctx>(
    session: &Session<'a, 'ctx>,
    program: &Program<'a, 'ctx>,
) -> Result<Schedule<'a, 'ctx>, Error> {
    schedule_parts(
        session,
        &program.parts,
        Live {
            bytes: program.results.clone(),
            ..Live::default()
        },
    )
}

fn schedule_parts<'a, 'ctx>(
    session: &Session<'a, 'ctx>,
    parts: &[Part<'a, 'ctx>],
    after: Live,
) -> Result<Schedule<'a, 'ctx>, Error> {
    let mut whole = Schedule::new(after);
    for part in parts.iter().rev() {
        let part = match part {
            Part::Run(nodes) => schedule_run(session, nodes, &whole.live)?,
            Part::Repeat(count, body) => {
                let mut body = schedule_loop(session, body, &whole.live)?;
                body.items = if body.items.is_empty() {
                    Vec::new()
                } else {
                    vec![Item::Repeat(*count, body.items)]
                };
                body
            }
        };
        whole.items.extend(part.items.into_iter().rev());
        whole.decisions.extend(part.decisions);
        whole.live = part.live;
    }
    whole.items.reverse();
    Ok(whole)
}

/// A round may be followed by another, so what is live before the body is live after it too.
fn schedule_loop<'a, 'ctx>(
    session: &Session<'a, 'ctx>,
    body: &[Part<'a, 'ctx>],
    after: &Live,
) -> Result<Schedule<'a, 'ctx>, Error> {
    // An innermost loop starts from the hope that no temporary is carried over, which the proofs
    // can bear out where ranges of bytes cannot. Nested loops would multiply the tries.
    let mut end = after.clone();
    let tries = if matches!(body, [Part::Run(_)]) {
        MOST_TRIES
    } else {
        0
    };
    for _ in 0..tries {
        let schedule = schedule_parts(session, body, end.clone())?;
        let assumed = end.bytes.count();
        end.bytes.add(&schedule.live.bytes);
        if end.bytes.count() == assumed {
            return Ok(schedule);
        }
    }
    let mut exposed = Live::default();
    expose(session, body, &mut exposed);
    end.bytes.add(&exposed.bytes);
    schedule_parts(session, body, end)
}

/// Steps back over parts as they are written.
fn expose(session: &Session, parts: &[Part], live: &mut Live) {
    for part in parts.iter().rev() {
        match part {
            Part::Run(nodes) => nodes
                .iter()
                .rev()
                .for_each(|node| live.step_back(session, node, |_| true)),
            Part::Repeat(_, body) => expose(session, body, live),
        }
    }
}

fn schedule_run<'a, 'ctx>(
    session: &Session<'a, 'ctx>,
    nodes: &[Rc<Node<'a, 'ctx>>],
    after: &Live,
) -> Result<Schedule<'a, 'ctx>, Error> {
    if !session.fuses {
        let launches = nodes.iter().map(|node| {
            vec![Member {
                node: node.clone(),
                lane: 0,
            }]
        });
        return Schedule::of(session, launches.collect(), after);
    }
    let mut dropped = Vec::new();
    let nodes = live::drop_dead(session, nodes, after, &mut dropped)?;
    let (mut best, wishes) = arrange(session, &nodes, after)?;

    let mut recomputed = Vec::new();
    let nodes = recompute::recompute(session, &nodes, &wishes, &mut recomputed)?;
    if !recomputed.is_empty() {
        let (mut other, _) = arrange(
            session,
            &live::drop_dead(session, &nodes, after, &mut recomputed)?,
            after,
        )?;
        if other.cost() < best.cost() {
            other.decisions.extend(recomputed);
            best = other;
        }
    }
    best.decisions.extend(dropped);
    Ok(best)
}

fn arrange<'a, 'ctx>(
    session: &Session<'a, 'ctx>,
    nodes: &[Rc<Node<'a, 'ctx>>],
    after: &Live,
) -> Result<(Schedule<'a, 'ctx>, Wishes), Error> {
    let (launches, refusals) = cluster::cluster(session, nodes)?;
    let mut schedule = Schedule::of(session, launches, after)?;
    let mut wishes = Wishes::default();
    for (launch, kernel) in schedule.kernels().enumerate() {
        wishes.launch_of.extend(
            kernel
                .layout
                .stages
                .iter()
                .map(|stage| (stage.node.entry, launch)),
        );
        wishes.oversized.extend(&kernel.oversized);
    }
    wishes.blocked.extend(
        refusals
            .iter()
            .filter(|refusal| refusal.is_dependence)
            .flat_map(|refusal| &refusal.decision.entries),
    );
    schedule
        .decisions
        .extend(refusals.into_iter().map(|refusal| *refusal.decision));
    Ok((schedule, wishes))
}

impl<'a, 'ctx> Schedule<'a, 'ctx> {
    fn new(live: Live) -> Self {
        Self {
            items: Vec::new(),
            decisions: Vec::new(),
            live,
        }
    }

    /// Completes each launch, and halves one that turns out to pass a limit.
    fn of(
        session: &Session<'a, 'ctx>,
        mut launches: Vec<Vec<Member<'a, 'ctx>>>,
        after: &Live,
    ) -> Result<Self, Error> {
        let mut schedule = Self::new(after.clone());
        while let Some(mut members) = launches.pop() {
            let first = members[0].node.clone();
            if first.stage.is_none() {
                schedule.live.step_back(session, &first, |_| true);
                schedule.items.push(Item::External(first));
                continue;
            }
            let layout = Layout::find(session, &members)?.map_err(|refusal| refusal.why);
            match layout.and_then(|layout| Kernel::new(session, layout, &schedule.live)) {
                Ok(mut kernel) => {
                    for (stage, laid) in kernel.layout.stages.iter().enumerate().rev() {
                        schedule.live.step_back(session, &laid.node, |index| {
                            !kernel.promotions.contains_key(&UseId { stage, index })
                        });
                    }
                    schedule
                        .decisions
                        .extend(wording::fused(session, &kernel.layout));
                    schedule.decisions.append(&mut kernel.decisions);
                    schedule.items.push(Item::Kernel(Box::new(kernel)));
                }
                Err(why) if members.len() == 1 => {
                    return Err(Error::at(first.entry, first.step, why));
                }
                Err(why) => {
                    let second = members.split_off(members.len() / 2);
                    schedule.decisions.push(
                        *wording::refusal(&members[members.len() - 1].node, &second[0].node, why)
                            .decision,
                    );
                    launches.extend([members, second]);
                }
            }
        }
        schedule.items.reverse();
        Ok(schedule)
    }

    fn kernels(&self) -> impl Iterator<Item = &Kernel<'a, 'ctx>> {
        self.items.iter().filter_map(|item| {
            if let Item::Kernel(kernel) = item {
                Some(&**kernel)
            } else {
                None
            }
        })
    }

    fn cost(&self) -> u64 {
        self.kernels().fold(0, |all, kernel| {
            all.saturating_add(cost::LAUNCH + kernel.traffic())
                .saturating_add(kernel.layout.overhead)
        })
    }
}
