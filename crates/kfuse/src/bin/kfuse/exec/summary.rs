//! A run's report in a few lines, for standard error.

use fusion_engine::report::{Entry, Report, State};

use crate::units;

const MOST_WINDOWS: usize = 5;

/// A kind of window is shown only if it has one in this many of the launches.
const LEAST_SHARE: u64 = 20;

const MOST_KERNELS: usize = 4;
const WIDTH: usize = 100;

/// A compiler's message may be long, and the JSON report has all of it.
const SENTENCE_HEIGHT: usize = 4;

const NOT_LOADED: &str = "kfuse: no process of the program loaded the layer: it used no OpenCL, or \
    a loader without layers. For SYCL, set ONEAPI_DEVICE_SELECTOR=opencl:*";

pub fn render(report: Option<&Report>) -> String {
    let Some(report) = report else {
        return NOT_LOADED.into();
    };
    let (before, after) = (report.launches.before, report.launches.after);
    let mut lines = vec![format!("kfuse: {} -> {after}", units::launches(before))];
    let matters = |(index, it): &(usize, &Entry)| {
        *index == 0 || it.count.saturating_mul(it.launches.before) >= before / LEAST_SHARE
    };
    let shown = report.windows.iter().enumerate().take_while(matters);
    let shown = shown.take(MOST_WINDOWS).count();
    for entry in &report.windows[..shown] {
        lines.extend(sentence(&heading(entry), "  "));
        lines.extend(entry.why.iter().flat_map(|why| sentence(why, "    - ")));
    }
    if let Some(more @ 1..) = report.windows.len().checked_sub(shown) {
        let more = units::counted(more, "more kind");
        lines.push(format!("  --report FILE lists {more} of window"));
    }
    lines.extend(report.notes.iter().flat_map(|note| sentence(note, "  ")));
    lines.join("\n")
}

fn heading(entry: &Entry) -> String {
    let mut kernels: Vec<_> = entry.kernels.iter().take(MOST_KERNELS).cloned().collect();
    if let Some(more @ 1..) = entry.kernels.len().checked_sub(MOST_KERNELS) {
        kernels.push(format!("and {more} more"));
    }
    let state = match entry.state {
        State::Fused => "fused",
        State::Racing => "still being timed both ways",
        State::NoGain => "no gain",
        State::Compiling => "still compiling",
        State::Rare => "not compiled",
        State::Refused => "refused",
        State::Alone => "alone",
    };
    let windows = units::counted(entry.count as usize, "window");
    let fused = (entry.fused > 0).then(|| format!(", {} ran fused", entry.fused));
    let (kernels, fused) = (kernels.join(", "), fused.unwrap_or_default());
    format!("{kernels}: {state} ({windows}{fused})")
}

fn sentence(text: &str, start: &str) -> Vec<String> {
    let margin = " ".repeat(start.len().max(4));
    let options = textwrap::Options::new(WIDTH).initial_indent(start);
    // Names and messages come from the program, and must not steer the terminal.
    let text = text.replace(char::is_control, " ");
    let lines = textwrap::wrap(&text, options.subsequent_indent(&margin));
    lines
        .into_iter()
        .take(SENTENCE_HEIGHT)
        .map(String::from)
        .collect()
}
