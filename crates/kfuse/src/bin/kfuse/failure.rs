//! How a command ends badly: a message and an exit status.

use std::fmt::Display;
use std::ops::Range;
use std::process::ExitCode;

use kfuse::ErrorKind;
use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource};

use crate::terminal;

/// A longer line of a plan was written by a program, and showing it would help nobody.
const LONGEST_SHOWN: usize = 500;

/// Why a command did not succeed.
#[derive(Debug)]
pub struct Failure {
    status: Status,
    message: String,
    /// The lines of the plan that are at fault, drawn.
    place: Option<String>,
    help: Option<String>,
}

#[derive(Clone, Copy, Debug)]
enum Status {
    Differs = 1,
    BadInput = 2,
    Broken = 3,
}

impl Failure {
    /// Two runs gave different results.
    pub fn differs(message: impl Display) -> Self {
        Self::new(Status::Differs, message)
    }

    /// The user's input or usage is wrong.
    pub fn input(message: impl Display) -> Self {
        Self::new(Status::BadInput, message)
    }

    /// A tool, a device, the file system or kfuse itself failed.
    pub fn broken(message: impl Display) -> Self {
        Self::new(Status::Broken, message)
    }

    fn new(status: Status, message: impl Display) -> Self {
        Self {
            status,
            message: message.to_string(),
            place: None,
            help: None,
        }
    }

    /// Suggests a mend.
    pub fn with_help(self, help: impl Display) -> Self {
        let help = Some(help.to_string());
        Self { help, ..self }
    }

    /// Says what was being done.
    pub fn within(self, context: impl Display) -> Self {
        let message = format!("{context}: {}", self.message);
        Self { message, ..self }
    }

    /// Points at some bytes of a file's text.
    pub fn at(self, file: &str, text: &str, span: Option<Range<usize>>) -> Self {
        let place = span.and_then(|span| draw(file, text, span));
        Self { place, ..self }
    }

    /// The first line of the message.
    pub fn summary(&self) -> &str {
        let first = self.message.lines().next();
        first.unwrap_or_default().trim_end_matches(':')
    }

    /// Prints the message, and gives the exit status.
    pub fn report(self) -> ExitCode {
        terminal::note(format_args!("error: {}", self.message));
        if let Some(place) = self.place {
            terminal::note(place);
        }
        if let Some(help) = self.help {
            terminal::note(format_args!("help: {help}"));
        }
        ExitCode::from(self.status as u8)
    }
}

impl<E: Into<kfuse::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = match error.kind() {
            ErrorKind::Input => Status::BadInput,
            _ => Status::Broken,
        };
        Self {
            help: error.help().map(String::from),
            ..Self::new(status, error.message())
        }
    }
}

fn draw(file: &str, text: &str, span: Range<usize>) -> Option<String> {
    let line = 1 + text.get(..span.start)?.matches('\n').count();
    let lines = 1 + text.get(span.clone())?.matches('\n').count();
    // One more line is drawn on each side.
    let mut shown = text.lines().skip(line.saturating_sub(2)).take(lines + 2);
    if shown.any(|line| line.len() > LONGEST_SHOWN) {
        return Some(format!("  at {file}:{line}"));
    }
    let diagnostic = MietteDiagnostic::new("").with_label(LabeledSpan::underline(span));
    let report = miette::Report::new(diagnostic);
    let report = report.with_source_code(NamedSource::new(file, text.to_owned()));
    let mut drawn = String::new();
    GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor())
        .render_report(&mut drawn, report.as_ref())
        .ok()?;
    // The first line is for the message, which is printed as it is for errors with no place.
    Some(drawn.split_once('\n')?.1.trim_end().to_owned())
}
