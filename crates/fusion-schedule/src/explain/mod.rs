//! Makes the report of a schedule.

mod totals;
mod words;

use std::collections::HashSet;

use fusion_plan::{BufferId, Temporary};

pub(crate) use words::passed_limit;

use crate::cause::Cause;
use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::Program;
use crate::report::{Decision, DecisionKind, Report};
use crate::schedule::Schedule;
use crate::uses::{Use, overlap};

/// All but the launches, which are named when they are realized. `kept` are the buffers of the fused plan.
pub(crate) fn report(
    cx: &Compilation,
    program: &Program,
    schedule: &Schedule,
    kept: &[BufferId],
) -> Report {
    let mut findings: Vec<_> = (schedule
        .findings
        .iter()
        .flat_map(|it| [it].into_iter().chain(it.declined.as_deref()))
        .filter(|it| needs_saying(cx, it))
        .cloned())
    .collect();
    let in_memory = findings
        .iter()
        .filter(|it| it.cause.kind() == DecisionKind::InMemory);
    let explained: HashSet<_> = in_memory.filter_map(buffer).collect();
    for &id in kept.iter().filter(|id| cx.fuses && !explained.contains(id)) {
        if cx.plan.buffers[id.0].temporary == Temporary::Whole {
            findings.push(still_allocated(cx, program, id));
        }
    }
    let mut decisions: Vec<_> = findings.iter().map(|it| decision(cx, it)).collect();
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
fn still_allocated(cx: &Compilation, program: &Program, buffer: BufferId) -> Finding {
    let uses = program.nodes.iter().flat_map(|node| &node.uses);
    let first = (uses.filter(|each| each.buffer() == Some(buffer))).min_by_key(|each| !each.reads);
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

fn decision(cx: &Compilation, finding: &Finding) -> Decision {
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
        reason: words::sentence(cx, finding),
        lines,
    }
}
