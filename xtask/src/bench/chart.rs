//! The README's chart: each program's and each plan's speed as a multiple of its unfused speed.
//!
//! It has no background, and its colours are mid-tones that show on white and on black alike.

use super::clients;
use super::race::Laps;
use super::speed::Row;

const INK: &str = "#767e88";
const KFUSE: &str = "#2f81f7";
const HAND: &str = "#9aa3ad";
const PEER: &str = "#d9822b";

const WIDTH: f64 = 880.0;
/// The heights of the parts.
const LEGEND: f64 = 28.0;
const HEADING: f64 = 56.0;
const PROGRAM_PITCH: f64 = 34.0;
const PLANS_HEIGHT: f64 = 360.0;
const BAR: f64 = 13.0;

pub fn draw(rows: &[Row], programs: &[clients::Row], machine: &str) -> String {
    const TITLE: &str = "Speed-up over unfused launches";
    let mut parts = vec![text(
        8.0,
        20.0,
        TITLE,
        r#"font-size="16" font-weight="600""#,
    )];
    let legend = [
        (KFUSE, "kfuse", 440.0),
        (HAND, "fused by hand", 510.0),
        (PEER, "Intel's JIT, best hand-set options", 632.0),
    ];
    for (colour, name, x) in legend {
        parts.extend([bar(x, 10.0, 12.0, colour), text(x + 17.0, 20.0, name, "")]);
    }
    let programs: Vec<_> = programs
        .iter()
        .filter(|it| !it.is_overhead())
        .map(program)
        .collect();
    let (cases, workloads): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.is_peer_case());
    let mut bottom = LEGEND;
    if !programs.is_empty() {
        let top = bottom + HEADING;
        bottom = top + PROGRAM_PITCH * programs.len() as f64;
        let frame = Frame {
            left: 0.0,
            top,
            bottom,
            axis: 136.0,
            longest: 680.0,
        };
        parts.extend(frame.panel("Unmodified programs, under kfuse exec", &programs));
    }
    if !rows.is_empty() {
        let top = bottom + HEADING;
        bottom = top + PLANS_HEIGHT;
        for (left, title, rows) in [
            (0.0, "Workloads", workloads),
            (WIDTH / 2.0, "Against Intel's fusion JIT", cases),
        ] {
            let frame = Frame {
                left,
                top,
                bottom,
                axis: 116.0,
                longest: 264.0,
            };
            parts.extend(frame.panel(title, &rows.into_iter().map(plan).collect::<Vec<_>>()));
        }
    }
    parts.push(text(8.0, bottom + 24.0, machine, r#"font-size="11""#));
    let height = bottom + 32.0;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" \
         width=\"{WIDTH}\" height=\"{height}\" role=\"img\" font-family=\"sans-serif\" \
         font-size=\"13\" fill=\"{INK}\">\n<title>{TITLE}</title>\n{}\n</svg>\n",
        parts.join("\n")
    )
}

/// A name, and the colour and length of each bar. One with no figure had wrong results.
type Group<'a> = (&'a str, Vec<(&'static str, Option<f64>)>);

fn plan(row: &Row) -> Group<'_> {
    // By way of kfuse's times, so that the bars stand to each other as the table says.
    let own = row.kfuse.speed_over(&row.unfused);
    let gain = |laps: &Laps| own / row.kfuse.speed_over(laps);
    let mut bars = vec![(KFUSE, Some(own))];
    bars.extend(row.hand.as_ref().map(|laps| (HAND, Some(gain(laps)))));
    bars.extend((row.is_peer_case()).then(|| (PEER, row.peer_laps().map(gain))));
    (&row.name, bars)
}

fn program(row: &clients::Row) -> Group<'_> {
    let mut bars = vec![(KFUSE, Some(row.kfuse))];
    bars.extend(row.hand.map(|gain| (HAND, Some(gain))));
    (row.name, bars)
}

struct Frame {
    left: f64,
    top: f64,
    bottom: f64,
    /// Where its bars start, from its left, and the length of the longest.
    axis: f64,
    longest: f64,
}

impl Frame {
    fn panel(&self, title: &str, rows: &[Group<'_>]) -> Vec<String> {
        let Self {
            left, top, bottom, ..
        } = *self;
        let gains = rows.iter().flat_map(|row| &row.1).filter_map(|it| it.1);
        let Some(most) = gains.reduce(f64::max) else {
            return Vec::new();
        };
        let (axis, unit) = (left + self.axis, self.longest / most.max(1.0));
        let one = axis + unit;
        let mut parts = vec![
            text(left + 8.0, top - 28.0, title, r#"font-weight="600""#),
            text(
                one,
                top - 6.0,
                "1×",
                r#"font-size="11" text-anchor="middle""#,
            ),
            format!(
                r#"<path d="M{one:.1} {top}V{bottom}" stroke="{INK}" stroke-dasharray="2 3"/>"#
            ),
        ];
        let pitch = (bottom - top) / rows.len() as f64;
        for (index, (name, bars)) in rows.iter().enumerate() {
            let middle = top + pitch * (index as f64 + 0.5);
            parts.push(text(axis - 8.0, middle + 4.0, name, r#"text-anchor="end""#));
            for (place, (colour, gain)) in bars.iter().enumerate() {
                let top = middle + BAR * (place as f64 - bars.len() as f64 / 2.0);
                parts.extend(gain.map(|gain| bar(axis, top, gain * unit, colour)));
                let label = gain.map_or("wrong results".to_owned(), |gain| format!("{gain:.1}×"));
                let end = axis + gain.unwrap_or(0.0).max(1.0) * unit;
                let colour = if *colour == HAND { INK } else { colour };
                let style = format!(r#"font-size="11" fill="{colour}""#);
                parts.push(text(end + 4.0, top + 10.0, &label, &style));
            }
        }
        parts
    }
}

fn bar(x: f64, y: f64, length: f64, colour: &str) -> String {
    let height = BAR - 1.0;
    format!(r#"<rect x="{x}" y="{y:.1}" width="{length:.1}" height="{height}" fill="{colour}"/>"#)
}

fn text(x: f64, y: f64, words: &str, style: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x:.1}" y="{y:.1}" {style}>{words}</text>"#)
}
