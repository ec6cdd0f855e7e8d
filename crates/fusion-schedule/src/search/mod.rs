//! Chooses the launches of the fused plan.
//!
//! The plan is walked backwards, since what may be dropped or promoted depends on what is read
//! later. The body of a loop is scheduled once, whatever its count. Within each [run](run) of
//! entries, these moves are made, all but the first where the cost model finds a gain:
//!
//! | Move | Does | In |
//! |---|---|---|
//! | Drop | Leaves out what nobody reads | [`dead`] |
//! | Join | Runs a consumer in its producer's items, with loops flattened or added if need be | [`join`], [`reshape`] |
//! | Adopt | Joins an element-wise launch under its partner's index map | [`adopt`] |
//! | Recompute | Computes a value again where it is read | [`recompute`] |
//! | Pack | Runs independent launches together | [`pack`] |

mod adopt;
mod arrange;
mod clustering;
mod clusters;
mod dead;
mod join;
mod pack;
mod precedents;
mod recompute;
mod reshape;
mod run;

use fusion_plan::Step;

use crate::compilation::Compilation;
use crate::cost::Model;
use crate::finding::Finding;
use crate::graph::{Live, Part, Program};
use crate::schedule::{Schedule, Scheduled};
use crate::{Cause, EntryId, Error};

/// How often the body of an innermost loop is scheduled before its reads all count as live.
const MOST_TRIES: usize = 3;

pub(crate) fn search<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    program: &Program<'ctx>,
) -> Result<Schedule, Error> {
    let after = Live {
        bytes: program.results.clone(),
    };
    let (mut schedule, _) = schedule_parts(cx, &Model::new(cx), &program.parts, after)?;
    let entries = (1..).map(EntryId).zip(&cx.steps);
    let empty = entries.filter(|(_, step)| matches!(step, Step::Launch(it) if it.is_empty()));
    (schedule.findings).extend(empty.map(|(entry, _)| Finding::new(Cause::EmptyRange, [entry])));
    Ok(schedule)
}

/// Returns the schedule, and what is live before it.
fn schedule_parts<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    model: &Model<'_, '_, 'ctx>,
    parts: &[Part<'ctx>],
    mut live: Live,
) -> Result<(Schedule, Live), Error> {
    let mut whole = Schedule::default();
    for part in parts.iter().rev() {
        let mut schedule;
        match part {
            Part::Run(nodes) => (schedule, live) = run::schedule_run(cx, model, nodes, &live)?,
            Part::Repeat(count, body) => {
                (schedule, live) = schedule_loop(cx, model, body, &live)?;
                if !schedule.steps.is_empty() {
                    schedule.steps = vec![Scheduled::Repeat(*count, schedule.steps)];
                }
            }
        }
        whole.steps.extend(schedule.steps.into_iter().rev());
        whole.findings.extend(schedule.findings);
    }
    whole.steps.reverse();
    Ok((whole, live))
}

/// A round may be followed by another, so what is live before the body is live after it too.
fn schedule_loop<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    model: &Model<'_, '_, 'ctx>,
    body: &[Part<'ctx>],
    after: &Live,
) -> Result<(Schedule, Live), Error> {
    // An innermost loop starts from the hope that no temporary is carried over, which the proofs
    // can bear out where ranges of bytes cannot. Nested loops would multiply the tries.
    let mut end = after.clone();
    let tries = if matches!(body, [Part::Run(_)]) {
        MOST_TRIES
    } else {
        0
    };
    for _ in 0..tries {
        let (schedule, start) = schedule_parts(cx, model, body, end.clone())?;
        let assumed = end.bytes.count();
        end.bytes.add(&start.bytes);
        if end.bytes.count() == assumed {
            return Ok((schedule, start));
        }
    }
    let mut exposed = Live::default();
    expose(cx, body, &mut exposed);
    end.bytes.add(&exposed.bytes);
    schedule_parts(cx, model, body, end)
}

/// Steps back over parts as they are written.
fn expose(cx: &Compilation, parts: &[Part], live: &mut Live) {
    for part in parts.iter().rev() {
        match part {
            Part::Run(nodes) => {
                (nodes.iter().rev()).for_each(|node| live.step_back(cx, node, |_| true))
            }
            Part::Repeat(_, body) => expose(cx, body, live),
        }
    }
}
