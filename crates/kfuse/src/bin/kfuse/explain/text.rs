//! A report for people: each launch with its entries, then the decisions by kind.

use kfuse::report::{DecisionKind, Entry, Report};

use crate::units;

pub fn render(report: &Report) -> String {
    let mut lines = vec![units::savings(report)];
    for (index, launch) in report.launches.iter().enumerate() {
        let number = index + 1;
        lines.push(format!(
            "\nLaunch {number}: {}, over {}",
            launch.kernel, launch.range
        ));
        let entries = launch.entries.iter();
        let entries = entries.filter_map(|id| report.entries.get(id.0.checked_sub(1)?));
        lines.extend(entries.map(entry));
    }
    let mut decisions: Vec<_> = report.decisions.iter().collect();
    decisions.sort_by_key(|decision| heading(decision.kind));
    for group in decisions.chunk_by(|a, b| a.kind == b.kind) {
        lines.push(format!("\n{}", heading(group[0].kind).1));
        for decision in group {
            lines.push(format!("  - {}", decision.reason));
            lines.extend(decision.lines.iter().map(|line| format!("      at {line}")));
        }
    }
    lines.join("\n") + "\n"
}

fn entry(entry: &Entry) -> String {
    let uses: Vec<_> = [("reads", &entry.reads), ("writes", &entry.writes)]
        .into_iter()
        .filter(|(_, buffers)| !buffers.is_empty())
        .map(|(verb, buffers)| format!("{verb} {}", buffers.join(", ")))
        .collect();
    let line = format!("{:>4}. {}", entry.id.0, entry.name);
    if uses.is_empty() {
        line
    } else {
        format!("{line} ({})", uses.join("; "))
    }
}

/// A kind's rank and heading. What costs time comes first.
fn heading(kind: DecisionKind) -> (u8, &'static str) {
    match kind {
        DecisionKind::Split => (0, "Split"),
        DecisionKind::InMemory => (1, "Left in memory"),
        DecisionKind::NotRecomputed => (2, "Not recomputed"),
        DecisionKind::Barrier => (3, "Barriers"),
        DecisionKind::Fused => (4, "Fused"),
        DecisionKind::Private => (5, "Kept in registers"),
        DecisionKind::Local => (6, "Kept in local memory"),
        DecisionKind::Recomputed => (7, "Recomputed"),
        DecisionKind::Dropped => (8, "Dropped"),
        _ => (9, "Other decisions"),
    }
}
