//! Standard output and standard error, without the panic of `println!` on a closed pipe.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

use crate::failure::Failure;

/// Writes to standard output. A reader that has gone away is no failure.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<(), Failure> {
    let mut out = io::stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure::broken(format!(
            "cannot write to standard output: {error}"
        ))),
        _ => Ok(()),
    }
}

/// Writes a line to standard output.
pub fn say(line: impl Display) -> Result<(), Failure> {
    print(format!("{line}\n"))
}

/// Writes a JSON document to standard output.
pub fn print_json(value: &impl serde::Serialize) -> Result<(), Failure> {
    say(serde_json::to_string_pretty(value).map_err(Failure::broken)?)
}

/// Writes a line to standard error.
pub fn note(line: impl Display) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr(), "{line}");
}

/// Shows what is being done, and for how long, while `work` runs, if standard error is a terminal.
pub fn with_progress<T>(what: impl Display, work: impl FnOnce() -> T) -> T {
    show(style("{spinner} {msg} ({elapsed})"), what, work)
}

/// As [`with_progress`], with a percentage once `work` starts to count towards `total`.
pub fn with_count<T>(what: impl Display, total: u64, work: impl FnOnce(&Arc<AtomicU64>) -> T) -> T {
    let count = Arc::new(AtomicU64::new(0));
    let shown = count.clone();
    let share = move |_: &ProgressState, line: &mut dyn fmt::Write| {
        let done = shown.load(Ordering::Relaxed);
        if done > 0 {
            let percent = (100.0 * done as f64 / total as f64).min(100.0);
            // The line is a string, which takes any text.
            let _ = write!(line, ": {percent:.0}%");
        }
    };
    let style = style("{spinner} {msg}{share} ({elapsed})").with_key("share", share);
    show(style, what, || work(&count))
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is well formed")
}

fn show<T>(style: ProgressStyle, what: impl Display, work: impl FnOnce() -> T) -> T {
    let spinner = ProgressBar::new_spinner()
        .with_style(style)
        .with_message(what.to_string())
        .with_finish(ProgressFinish::AndClear);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(100));
    }
    work()
}
