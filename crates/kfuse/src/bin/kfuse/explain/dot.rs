//! A report as a Graphviz graph: a node for each entry, a box for each launch, and an edge for each
//! flow of data.

use std::collections::{HashMap, HashSet};

use kfuse::report::{Decision, DecisionKind, EntryId, Report};

const LABEL_WIDTH: usize = 48;

pub fn render(report: &Report) -> String {
    let mut lines = vec![
        "digraph plan {".to_owned(),
        "  node [shape=box];".to_owned(),
    ];
    let launched: HashSet<_> = report.launches.iter().flat_map(|it| &it.entries).collect();
    for entry in &report.entries {
        let label = quoted(&format!("{}. {}", entry.id, entry.label));
        let style = if launched.contains(&entry.id) {
            "solid"
        } else {
            "dashed"
        };
        lines.push(format!("  e{} [label={label}, style={style}];", entry.id));
    }
    for (index, launch) in report.launches.iter().enumerate() {
        let label = quoted(&format!("{}\n{}", launch.kernel, launch.range));
        let nodes: String = launch.entries.iter().map(|id| format!(" e{id};")).collect();
        lines.push(format!(
            "  subgraph cluster_{index} {{ label={label};{nodes} }}"
        ));
    }
    lines.extend(flows(report));
    for (index, decision) in report.decisions.iter().enumerate() {
        lines.extend(remark(index, decision));
    }
    lines.join("\n") + "\n}\n"
}

/// An edge from the last writer of each buffer to each of its readers.
fn flows(report: &Report) -> Vec<String> {
    let mut writers: HashMap<&str, EntryId> = HashMap::new();
    let mut edges = Vec::new();
    for entry in &report.entries {
        for buffer in &entry.reads {
            if let Some(writer) = writers.get(buffer.as_str()) {
                let label = quoted(buffer);
                edges.push(format!("  e{writer} -> e{} [label={label}];", entry.id));
            }
        }
        writers.extend(entry.writes.iter().map(|it| (it.as_str(), entry.id)));
    }
    edges
}

/// Every decision but a plain fusion, which the boxes show, is a note tied to its entries.
fn remark(index: usize, decision: &Decision) -> Vec<String> {
    let color = match decision.kind {
        DecisionKind::Fused => return Vec::new(),
        DecisionKind::Split => "red",
        DecisionKind::Barrier | DecisionKind::InMemory | DecisionKind::NotRecomputed => "orange",
        _ => "darkgreen",
    };
    let mut text = textwrap::fill(&decision.reason, LABEL_WIDTH);
    text.extend(decision.lines.iter().map(|line| format!("\nat {line}")));
    let note = format!(
        "  d{index} [shape=note, fontsize=10, color={color}, label={}];",
        quoted(&text)
    );
    let ties = decision.entries.iter().map(|entry| {
        format!("  e{entry} -> d{index} [style=dotted, arrowhead=none, color={color}];")
    });
    [note].into_iter().chain(ties).collect()
}

/// A string in which Graphviz finds no escape, entity or end but ours.
fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => quoted.extend(['\\', letter]),
            '&' => quoted.push_str("&amp;"),
            '\n' => quoted.push_str("\\n"),
            _ if letter.is_control() => quoted.push(' '),
            _ => quoted.push(letter),
        }
    }
    quoted + "\""
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_leave_its_string() {
        assert_eq!(
            super::quoted("a\"];x[\\N&lt;\n\r\\"),
            r#""a\"];x[\\N&amp;lt;\n \\""#
        );
    }
}
