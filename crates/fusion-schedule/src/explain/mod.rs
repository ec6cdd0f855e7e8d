//! Makes the report of a schedule.
//!
//! Each finding becomes a decision: [`words`] gives its reason, [`flow`] its cost in bytes, and
//! [`remedy`] what would lift it.

mod flow;
mod remedy;
mod totals;
mod words;

use std::collections::{HashMap, HashSet};

use fusion_plan::{BufferId, Temporary};

use flow::Flow;
use remedy::Advisor;
pub(crate) use words::passed_limit;

use crate::cause::Cause;
use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::Program;
use crate::report::{Decision, DecisionKind, Report};
use crate::schedule::Schedule;
use crate::uses::{Use, overlap};

/// All but the launches, which are named when they are realized. `kept` are the buffers of the fused plan.
pub(crate) fn report<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    program: &Program<'ctx>,
    schedule: &Schedule,
    kept: &[BufferId],
) -> Report {
    let flow = Flow::new(program, schedule);
    let findings = standing(cx, program, schedule, &flow, kept);
    let advisor = Advisor::new(cx, program, &flow, &findings);
    let place = |it: &Finding| Some((it.span.as_ref()?.0, it.writer()?));
    let mut spans = HashMap::<_, usize>::new();
    for place in findings.iter().filter_map(place) {
        *spans.entry(place).or_default() += 1;
    }
    let decisions = findings.iter().map(|it| {
        let is_part = place(it).is_some_and(|place| spans[&place] > 1);
        Decision {
            bytes: cost(&flow, it),
            remedy: advisor.remedy(it),
            ..decision(cx, it, is_part)
        }
    });
    let mut decisions: Vec<_> = decisions.collect();
    decisions.sort_by_key(|decision| decision.entries.last().copied());
    let mut said = HashSet::new();
    decisions.retain(|decision| said.insert((decision.entries.clone(), decision.reason.clone())));
    Report {
        entries: totals::entries(cx, program),
        launches: Vec::new(),
        decisions,
        before: totals::before(&program.parts),
        after: totals::after(&schedule.steps),
    }
}

/// The schedule's findings that need saying, and one for each temporary that stays without any.
fn standing(
    cx: &Compilation,
    program: &Program,
    schedule: &Schedule,
    flow: &Flow,
    kept: &[BufferId],
) -> Vec<Finding> {
    let mut findings: Vec<_> = (schedule.findings.iter())
        .flat_map(|it| [it].into_iter().chain(it.declined.as_deref()))
        .filter(|it| needs_saying(cx, it))
        .cloned()
        .collect();
    for finding in &mut findings {
        if let (Cause::ReadLater { reader }, Some(span)) = (&mut finding.cause, &finding.span) {
            *reader = flow.next_read(&span.2).map(|each| each.entry);
        }
    }
    // Such a temporary only counts as a result, and is explained below.
    findings.retain(|it| {
        let has_escaped = |id: BufferId| {
            program.escaped.contains(&id) && cx.plan.buffers[id.0].temporary == Temporary::Whole
        };
        !matches!(it.cause, Cause::ReadLater { reader: None })
            || !buffer(it).is_some_and(has_escaped)
    });
    let in_memory = findings
        .iter()
        .filter(|it| it.cause.kind() == DecisionKind::InMemory);
    let explained: HashSet<_> = in_memory.filter_map(buffer).collect();
    for &id in kept.iter().filter(|id| cx.fuses && !explained.contains(id)) {
        if cx.plan.buffers[id.0].temporary == Temporary::Whole {
            findings.push(still_allocated(cx, program, flow, id));
        }
    }
    findings
}

/// See [`Decision::bytes`].
fn cost(flow: &Flow, finding: &Finding) -> u64 {
    match (&finding.cause, finding.span.as_deref()) {
        (Cause::NotAdopted { .. }, _) => 0,
        (Cause::StillUsed | Cause::AddressKept, Some((buffer, ..))) => flow.cost_of_buffer(*buffer),
        (cause, Some((_, _, uses))) if cause.kind() == DecisionKind::InMemory => {
            flow.cost_of_storing(uses)
        }
        (cause, _) if cause.kind() == DecisionKind::Split => {
            (flow.steps_of(&finding.entries)).map_or(0, |steps| flow.cost_of_splitting(steps))
        }
        _ => 0,
    }
}

/// That a result stays in memory needs no explanation.
fn needs_saying(cx: &Compilation, finding: &Finding) -> bool {
    let Some((id, bytes, _)) = finding.span.as_deref() else {
        return true;
    };
    let (buffer, size) = (&cx.plan.buffers[id.0], cx.plan.buffers[id.0].ty.size());
    finding.cause.kind() != DecisionKind::InMemory
        || match &buffer.temporary {
            Temporary::Parts(parts) => {
                (parts.iter()).any(|it| overlap(&(it.start * size..it.end * size), bytes))
            }
            whole => *whole == Temporary::Whole,
        }
}

fn buffer(finding: &Finding) -> Option<BufferId> {
    let of_span = finding.span.as_ref().map(|span| span.0);
    of_span.or_else(|| finding.uses.first()?.buffer())
}

/// Why a temporary stays that no fused kernel writes.
fn still_allocated(cx: &Compilation, program: &Program, flow: &Flow, buffer: BufferId) -> Finding {
    let uses = flow.uses_of(buffer).iter().map(|it| it.1);
    let first = uses.min_by_key(|each| !each.reads);
    let cause = match first {
        Some(_) if !program.escaped.contains(&buffer) => Cause::StillUsed,
        _ => Cause::AddressKept,
    };
    let bytes = 0..cx.plan.buffers[buffer.0].bytes();
    Finding {
        span: Some(Box::new((
            buffer,
            bytes,
            first.into_iter().cloned().collect(),
        ))),
        ..Finding::about(cause, first)
    }
}

/// With no cost and no remedy yet.
fn decision(cx: &Compilation, finding: &Finding, is_part: bool) -> Decision {
    let (uses, mut entries): (&[Use], _) = match finding.span.as_deref() {
        Some((_, _, uses)) => (uses, uses.iter().map(|each| each.entry).collect()),
        None => (&finding.uses, finding.entries.clone()),
    };
    entries.sort_unstable();
    entries.dedup();
    let mut lines: Vec<_> = uses.iter().filter_map(Use::place_in_source).collect();
    lines.dedup();
    Decision {
        kind: finding.cause.kind(),
        cause: finding.cause.clone(),
        entries,
        buffer: buffer(finding).map(|id| cx.plan.buffers[id.0].name.clone()),
        reason: words::sentence(cx, finding, is_part),
        lines,
        bytes: 0,
        remedy: None,
    }
}
