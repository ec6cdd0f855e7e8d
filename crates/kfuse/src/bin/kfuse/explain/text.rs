//! A whole report for people: each launch with its entries, then the decisions by kind. A sentence
//! takes one line, however long, so that it can be searched for.

use std::cmp::Reverse;

use kfuse::report::{Cause, Decision, DecisionKind, Entry, FusedLaunch, Report};

use super::registers::Usages;
use crate::units;

pub fn render(report: &Report, usages: &Usages) -> String {
    let mut lines = vec![units::savings(report)];
    lines.extend(launches(report, usages));
    lines.extend(decisions(report.decisions.iter()));
    lines.join("\n") + "\n"
}

pub fn launches(report: &Report, usages: &Usages) -> Vec<String> {
    let mut lines = Vec::new();
    for (number, launch) in (1..).zip(&report.launches) {
        let (kernel, shape) = (&launch.kernel, shape(launch, usages));
        lines.extend([String::new(), format!("Launch {number}: {kernel}, {shape}")]);
        let entries = launch.entries.iter();
        lines.extend(
            entries
                .filter_map(|&id| super::entry(report, id))
                .map(entry),
        );
    }
    lines
}

/// Such as `over 4096 in groups of 64, 32 registers`.
pub fn shape(launch: &FusedLaunch, usages: &Usages) -> String {
    match usages.get(&launch.kernel) {
        Some(usage) => format!("over {}, {usage}", launch.range),
        None => format!("over {}", launch.range),
    }
}

pub fn decisions<'r>(decisions: impl Iterator<Item = &'r Decision>) -> Vec<String> {
    let (mut lines, mut decisions) = (Vec::new(), Vec::from_iter(decisions));
    decisions.sort_by_key(|decision| (heading(decision), Reverse(decision.bytes)));
    for group in decisions.chunk_by(|a, b| heading(a) == heading(b)) {
        lines.extend([String::new(), heading(group[0]).1.to_owned()]);
        for decision in group {
            lines.push(format!("  - {}", decision.reason));
            lines.extend(decision.lines.iter().map(|line| format!("      at {line}")));
            let (bytes, remedy) = (units::bytes(decision.bytes), decision.remedy.iter());
            lines.extend(remedy.map(|it| format!("      Costs {bytes}. Remedy: {it}")));
        }
    }
    lines
}

fn entry(entry: &Entry) -> String {
    let uses: Vec<_> = [("reads", &entry.reads), ("writes", &entry.writes)]
        .into_iter()
        .filter(|(_, buffers)| !buffers.is_empty())
        .map(|(verb, buffers)| format!("{verb} {}", buffers.join(", ")))
        .collect();
    let line = format!("{:>4}. {}", entry.id.0, entry.label);
    if uses.is_empty() {
        line
    } else {
        format!("{line} ({})", uses.join("; "))
    }
}

/// The rank and heading of a decision's kind. What costs time comes first.
fn heading(decision: &Decision) -> (u8, &'static str) {
    match decision.kind {
        _ if matches!(decision.cause, Cause::NotAdopted { .. }) => (2, "Not run inside a partner"),
        DecisionKind::Split => (0, "Split"),
        DecisionKind::InMemory => (1, "Left in memory"),
        DecisionKind::NotRecomputed => (3, "Not recomputed"),
        DecisionKind::Barrier => (4, "Barriers"),
        DecisionKind::Fused => (5, "Fused"),
        DecisionKind::Private => (6, "Kept in registers"),
        DecisionKind::Local => (7, "Kept in local memory"),
        DecisionKind::Recomputed => (8, "Recomputed"),
        DecisionKind::Dropped => (9, "Dropped"),
        DecisionKind::Unrolled => (10, "Unrolled"),
        _ => (11, "Other decisions"),
    }
}
