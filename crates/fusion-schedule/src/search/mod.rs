//! Chooses the launches of the fused plan.
//!
//! The plan is walked backwards, since what may be dropped or promoted depends on what is read
//! later. The body of a loop is scheduled once, whatever its count.

mod arrange;
mod cluster;
mod cost;
mod dead;
mod recompute;
mod reshape;

use std::rc::Rc;

use recompute::Candidates;

use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::{Live, Node, Part, Program};
use crate::proof::{FusedUse, Member};
use crate::schedule::{Schedule, Scheduled};
use crate::{Error, explain, storage};

/// How often the body of an innermost loop is scheduled before its reads all count as live.
const MOST_TRIES: usize = 3;

/// The schedule of some parts of the plan.
#[derive(Default)]
struct Draft {
    schedule: Schedule,
    /// What is live before its first step.
    live: Live,
    cost: u64,
    candidates: Candidates,
}

pub(crate) fn search<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    program: &Program<'ctx>,
) -> Result<Schedule, Error> {
    let after = Live {
        bytes: program.results.clone(),
        ..Live::default()
    };
    Ok(schedule_parts(cx, &program.parts, after)?.schedule)
}

fn schedule_parts<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    parts: &[Part<'ctx>],
    after: Live,
) -> Result<Draft, Error> {
    let mut whole = Draft {
        live: after,
        ..Draft::default()
    };
    for part in parts.iter().rev() {
        let part = match part {
            Part::Run(nodes) => schedule_run(cx, nodes, &whole.live)?,
            Part::Repeat(count, body) => {
                let mut body = schedule_loop(cx, body, &whole.live)?;
                let steps = &mut body.schedule.steps;
                if !steps.is_empty() {
                    *steps = vec![Scheduled::Repeat(*count, std::mem::take(steps))];
                }
                body
            }
        };
        whole
            .schedule
            .steps
            .extend(part.schedule.steps.into_iter().rev());
        whole.schedule.findings.extend(part.schedule.findings);
        whole.live = part.live;
    }
    whole.schedule.steps.reverse();
    Ok(whole)
}

/// A round may be followed by another, so what is live before the body is live after it too.
fn schedule_loop<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    body: &[Part<'ctx>],
    after: &Live,
) -> Result<Draft, Error> {
    // An innermost loop starts from the hope that no temporary is carried over, which the proofs
    // can bear out where ranges of bytes cannot. Nested loops would multiply the tries.
    let mut end = after.clone();
    let tries = if matches!(body, [Part::Run(_)]) {
        MOST_TRIES
    } else {
        0
    };
    for _ in 0..tries {
        let schedule = schedule_parts(cx, body, end.clone())?;
        let assumed = end.bytes.count();
        end.bytes.add(&schedule.live.bytes);
        if end.bytes.count() == assumed {
            return Ok(schedule);
        }
    }
    let mut exposed = Live::default();
    expose(cx, body, &mut exposed);
    end.bytes.add(&exposed.bytes);
    schedule_parts(cx, body, end)
}

/// Steps back over parts as they are written.
fn expose(cx: &Compilation, parts: &[Part], live: &mut Live) {
    for part in parts.iter().rev() {
        match part {
            Part::Run(nodes) => nodes
                .iter()
                .rev()
                .for_each(|node| live.step_back(cx, node, |_| true)),
            Part::Repeat(_, body) => expose(cx, body, live),
        }
    }
}

fn schedule_run<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    nodes: &[Rc<Node<'ctx>>],
    after: &Live,
) -> Result<Draft, Error> {
    if !cx.fuses {
        let launches = nodes.iter().map(|node| vec![Member::new(node.clone())]);
        return complete(cx, launches.collect(), after);
    }
    let mut dropped = Vec::new();
    let nodes = dead::drop_dead(cx, nodes, after, &mut dropped)?;
    let mut best = group(cx, &nodes, after)?;

    let mut recomputed = Vec::new();
    let nodes = recompute::recompute(cx, &nodes, &best.candidates, &mut recomputed)?;
    if !recomputed.is_empty() {
        let mut other = group(
            cx,
            &dead::drop_dead(cx, &nodes, after, &mut recomputed)?,
            after,
        )?;
        if other.cost < best.cost {
            other.schedule.findings.extend(recomputed);
            best = other;
        }
    }
    best.schedule.findings.extend(dropped);
    Ok(best)
}

fn group<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    nodes: &[Rc<Node<'ctx>>],
    after: &Live,
) -> Result<Draft, Error> {
    let (launches, refusals) = cluster::cluster(cx, nodes)?;
    let mut draft = complete(cx, launches, after)?;
    for (launch, kernel) in draft.schedule.kernels().enumerate() {
        (draft.candidates.launch_of)
            .extend(kernel.stages.iter().map(|stage| (stage.entry, launch)));
    }
    let blocked = refusals
        .iter()
        .filter(|refusal| refusal.cause.is_dependence());
    draft
        .candidates
        .blocked
        .extend(blocked.flat_map(|refusal| &refusal.entries));
    draft.schedule.findings.extend(refusals);
    Ok(draft)
}

/// Completes each launch, and halves one that turns out to pass a limit.
fn complete<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    mut launches: Vec<Vec<Member<'ctx>>>,
    after: &Live,
) -> Result<Draft, Error> {
    let mut draft = Draft {
        live: after.clone(),
        ..Draft::default()
    };
    let Schedule { steps, findings } = &mut draft.schedule;
    while let Some(mut members) = launches.pop() {
        let first = members[0].node.clone();
        if first.is_external() {
            draft.live.step_back(cx, &first, |_| true);
            steps.push(Scheduled::External(first.entry));
            continue;
        }
        let arranged = arrange::arrange(cx, &members)?.map_err(|refusal| refusal.cause);
        match arranged.and_then(|it| Ok((storage::complete(cx, &it.fusion, &draft.live)?, it))) {
            Ok((done, arranged)) => {
                for (stage, placed) in arranged.fusion.stages().iter().enumerate().rev() {
                    let in_memory = |id| !done.promoted.contains(&FusedUse { stage, id });
                    draft.live.step_back(cx, &placed.node, in_memory);
                }
                draft.cost = (draft
                    .cost
                    .saturating_add(cost::LAUNCH + done.kernel.traffic))
                .saturating_add(arranged.overhead);
                draft.candidates.oversized.extend(done.oversized);
                findings.extend(done.findings);
                steps.push(Scheduled::Kernel(done.kernel));
            }
            Err(cause) if members.len() == 1 => {
                return Err(Error::at(
                    first.entry,
                    cx.step(first.entry),
                    explain::passed_limit(&cause),
                ));
            }
            Err(cause) => {
                let second = members.split_off(members.len() / 2);
                let entries = [&members[members.len() - 1], &second[0]].map(|it| it.node.entry);
                findings.push(Finding::new(cause, entries));
                launches.extend([members, second]);
            }
        }
    }
    steps.reverse();
    Ok(draft)
}
