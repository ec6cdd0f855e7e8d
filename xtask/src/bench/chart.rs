//! The README's chart: each plan's speed as a multiple of its unfused speed.
//!
//! It has no background, and its colours are mid-tones that show on white and on black alike.

use super::race::Laps;
use super::speed::Row;

const INK: &str = "#767e88";
const KFUSE: &str = "#2f81f7";
const HAND: &str = "#9aa3ad";
const PEER: &str = "#d9822b";

const WIDTH: f64 = 880.0;
const TOP: f64 = 84.0;
const BOTTOM: f64 = 444.0;
const BAR: f64 = 13.0;
/// Where a panel's bars start, and the length of its longest.
const AXIS: f64 = 116.0;
const LONGEST: f64 = 264.0;

pub fn draw(rows: &[Row], machine: &str) -> String {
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
    let (cases, workloads) = rows.iter().partition(|row| row.is_peer_case());
    parts.extend(panel(0.0, "Workloads", workloads));
    parts.extend(panel(WIDTH / 2.0, "Against Intel's fusion JIT", cases));
    parts.push(text(8.0, BOTTOM + 24.0, machine, r#"font-size="11""#));
    let height = BOTTOM + 32.0;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" \
         width=\"{WIDTH}\" height=\"{height}\" role=\"img\" font-family=\"sans-serif\" \
         font-size=\"13\" fill=\"{INK}\">\n<title>{TITLE}</title>\n{}\n</svg>\n",
        parts.join("\n")
    )
}

fn panel(left: f64, title: &str, rows: Vec<&Row>) -> Vec<String> {
    // A bar with no figure is one whose results were wrong.
    let bars = |row: &Row| {
        // By way of kfuse's times, so that the bars stand to each other as the table says.
        let own = row.kfuse.speed_over(&row.unfused);
        let gain = |laps: &Laps| own / row.kfuse.speed_over(laps);
        let mut bars = vec![(KFUSE, Some(own))];
        bars.extend(row.hand.as_ref().map(|laps| (HAND, Some(gain(laps)))));
        bars.extend((row.is_peer_case()).then(|| (PEER, row.peer_laps().map(gain))));
        bars
    };
    let gains = rows.iter().flat_map(|row| bars(row)).filter_map(|it| it.1);
    let Some(most) = gains.reduce(f64::max) else {
        return Vec::new();
    };
    let (axis, unit) = (left + AXIS, LONGEST / most.max(1.0));
    let one = axis + unit;
    let mut parts = vec![
        text(left + 8.0, TOP - 28.0, title, r#"font-weight="600""#),
        text(
            one,
            TOP - 6.0,
            "1×",
            r#"font-size="11" text-anchor="middle""#,
        ),
        format!(r#"<path d="M{one:.1} {TOP}V{BOTTOM}" stroke="{INK}" stroke-dasharray="2 3"/>"#),
    ];
    let pitch = (BOTTOM - TOP) / rows.len() as f64;
    for (index, row) in rows.iter().enumerate() {
        let (middle, bars) = (TOP + pitch * (index as f64 + 0.5), bars(row));
        parts.push(text(
            axis - 8.0,
            middle + 4.0,
            &row.name,
            r#"text-anchor="end""#,
        ));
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

fn bar(x: f64, y: f64, length: f64, colour: &str) -> String {
    let height = BAR - 1.0;
    format!(r#"<rect x="{x}" y="{y:.1}" width="{length:.1}" height="{height}" fill="{colour}"/>"#)
}

fn text(x: f64, y: f64, words: &str, style: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!(r#"<text x="{x:.1}" y="{y:.1}" {style}>{words}</text>"#)
}
