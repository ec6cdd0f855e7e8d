//! A report on one screen: what costs most with its remedies, then the launches.
//!
//! A small plan leaves room for the rest as [`text`](super::text) gives it. A large one gets a line
//! for each kind of launch instead.

use std::cmp::Reverse;
use std::collections::HashMap;

use kfuse::report::{Cause, DecisionKind, FusedLaunch, Report};

use super::costs::{self, Cost};
use super::registers::Usages;
use super::{label, text};
use crate::units;

const HEIGHT: usize = 40;
const WIDTH: usize = 100;

/// The most lines that the costs leave for the table of launches.
const TABLE_HEIGHT: usize = 10;

/// The most lines of one sentence. Only names and assembly of unusual length need more.
const SENTENCE_HEIGHT: usize = 4;

/// The width of the column of bytes.
const MARGIN: usize = 10;

pub fn render(report: &Report, usages: &Usages) -> String {
    // The first line, and the last with a blank one.
    let mut room = HEIGHT - 3;
    let mut lines = vec![units::savings(report)];
    let rows = rows(report, usages);
    let decisions = report.decisions.iter();
    let following = match decisions
        .filter(|it| costs::follows_from_others(it))
        .count()
    {
        0 => None,
        count => Some(format!(
            "{:MARGIN$}These cause {}, where a third launch must come between two",
            "",
            units::counted(count, "more split")
        )),
    };
    room -= following.iter().len();
    let costs = costs::rank(report);
    let (ranking, mut shown) = ranking(&costs, room - (rows.len() + 2).min(TABLE_HEIGHT));
    room -= ranking.len();
    lines.extend(ranking.into_iter().chain(following));

    // Why a move was declined shows in the remedies already.
    let others = report.decisions.iter().filter(|it| {
        it.remedy.is_none()
            && !matches!(
                it.cause,
                Cause::NotAdopted { .. } | Cause::NotRecomputed { .. }
            )
    });
    let [launches, decisions] = [
        text::launches(report, usages),
        text::decisions(others.clone()),
    ]
    .map(|lines| lines.iter().flat_map(|it| indented(it)).collect::<Vec<_>>());
    let mut adds = Vec::new();
    if launches.len() > room {
        lines.extend(table(rows, usages, room));
        adds.push("each launch's entries and buffers".to_owned());
    } else if launches.len() + decisions.len() > room {
        lines.extend(launches);
    } else {
        lines.extend(launches.into_iter().chain(decisions));
        shown += others.count();
    }
    match report.decisions.len() - shown {
        0 => {}
        more => adds.insert(0, units::counted(more, "decision")),
    }
    lines.push(String::new());
    lines.push(if adds.is_empty() {
        "`--all` adds nothing".to_owned()
    } else {
        let height = text::render(report, usages).lines().count();
        format!(
            "`--all` adds {}: {height} lines in all",
            adds.join(", and ")
        )
    });
    lines.join("\n") + "\n"
}

/// As many of the costs as fit, and their number.
fn ranking(costs: &[Cost], room: usize) -> (Vec<String>, usize) {
    if costs.is_empty() {
        return (Vec::new(), 0);
    }
    let mut lines = vec![String::new(), "What costs most".to_owned()];
    for (shown, cost) in costs.iter().enumerate() {
        let item = item(cost);
        // Any but the last must leave a line to sum up those after it.
        if lines.len() + item.len() + usize::from(shown + 1 < costs.len()) > room {
            let rest = &costs[shown..];
            let bytes = rest.iter().map(|it| it.bytes).fold(0, u64::saturating_add);
            let count: usize = rest.iter().map(|it| it.count).sum();
            lines.push(format!("{}The other {count} together", column(bytes)));
            return (lines, shown);
        }
        lines.extend(item);
    }
    (lines, costs.len())
}

fn item(cost: &Cost) -> Vec<String> {
    let (example, margin) = (cost.example, " ".repeat(MARGIN));
    let what = match (example.kind, cost.count) {
        (DecisionKind::Split, 1) => "Split".to_owned(),
        (DecisionKind::Split, count) => format!("{count} splits like this"),
        (_, 1) => "Temporary".to_owned(),
        (_, count) => format!("{count} temporaries like this"),
    };
    let reason = format!("{what}: {}", example.reason);
    let mut lines = wrapped(&reason, [&column(cost.bytes), &margin], SENTENCE_HEIGHT);
    let mut add =
        |text: String, most| lines.extend(wrapped(&text, [&margin; 2].map(|it| &**it), most));
    if !example.lines.is_empty() {
        add(format!("At {}", example.lines.join(", ")), 1);
    }
    if !cost.keeps.is_empty() {
        add(format!("Keeps in memory: `{}`", cost.keeps.join("`, `")), 1);
    }
    if let Some(remedy) = &example.remedy {
        add(format!("Remedy: {remedy}"), SENTENCE_HEIGHT);
    }
    lines
}

fn column(bytes: u64) -> String {
    format!("{:>1$}  ", units::bytes(bytes), MARGIN - 2)
}

/// Launches that the table would describe alike.
struct Row<'r> {
    first: &'r FusedLaunch,
    count: usize,
    /// Their range, registers and entries.
    about: String,
}

fn rows<'r>(report: &'r Report, usages: &Usages) -> Vec<Row<'r>> {
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for launch in &report.launches {
        let labels: Vec<_> = launch.entries.iter().map(|&id| label(report, id)).collect();
        let stages = labels
            .chunk_by(PartialEq::eq)
            .map(|alike| match alike.len() {
                1 => alike[0].to_owned(),
                count => format!("{} x{count}", alike[0]),
            });
        let stages = stages.collect::<Vec<_>>().join(", ");
        let about = format!("{}: {stages}", text::shape(launch, usages));
        let place = *places.entry(about.clone()).or_insert(rows.len());
        if place == rows.len() {
            rows.push(Row {
                first: launch,
                count: 0,
                about,
            });
        }
        rows[place].count += 1;
    }
    rows
}

/// If there is no room for all rows, those that spill or take most registers stay.
fn table(mut rows: Vec<Row>, usages: &Usages, room: usize) -> Vec<String> {
    let mut lines = vec![String::new(), "Launches".to_owned()];
    let usage = |row: &Row| usages.get(&row.first.kernel);
    let (room, mut rest) = (room - lines.len(), Vec::new());
    if rows.len() > room {
        rows.sort_by_key(|row| Reverse(usage(row).map(|it| (it.spill_bytes, it.registers))));
        rest = rows.split_off(room - 1);
    }
    for Row {
        first,
        count,
        about,
    } in rows
    {
        let row = match count {
            1 => format!("{}, {about}", first.kernel),
            _ => format!("{count} like {}, {about}", first.kernel),
        };
        lines.extend(wrapped(&row, ["  "; 2], 1));
    }
    if !rest.is_empty() {
        let most = rest.iter().filter_map(usage).map(|it| it.registers).max();
        let registers = most.map_or_else(String::new, |it| format!(", with up to {it} registers"));
        let count: usize = rest.iter().map(|row| row.count).sum();
        lines.push(format!("  and {count} more{registers}"));
    }
    lines
}

/// A line of the whole text, wrapped under its own indent.
fn indented(line: &str) -> Vec<String> {
    let text = line.trim_start();
    let indent = &line[..line.len() - text.len()];
    wrapped(text, [indent, &format!("{indent}  ")], usize::MAX)
}

/// At most `most` lines that fit the screen, the first and the others with an indent each.
fn wrapped(text: &str, [first, others]: [&str; 2], most: usize) -> Vec<String> {
    let text = text.replace(char::is_control, " ");
    let options = textwrap::Options::new(WIDTH)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .initial_indent(first)
        .subsequent_indent(others);
    let lines = textwrap::wrap(&text, options).into_iter();
    let mut lines: Vec<_> = lines.map(String::from).collect();
    if lines.len() > most {
        let joined = format!("{} {}", lines[most - 1], lines[most].trim_start());
        lines.truncate(most - 1);
        lines.push(
            joined
                .chars()
                .take(WIDTH - 3)
                .chain("...".chars())
                .collect(),
        );
    }
    lines
}
