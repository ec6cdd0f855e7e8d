//! What is wrong with a text, and where.

use std::ops::Range;

/// PTX that is malformed, or that cannot be raised.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct Error {
    /// The line on which the span starts, from 1.
    pub line: usize,
    /// The bytes of the text that it is about.
    pub span: Range<usize>,
    /// The cause.
    pub problem: String,
}

impl Error {
    pub(crate) fn new(text: &str, span: Range<usize>, problem: impl Into<String>) -> Self {
        let before = &text.as_bytes()[..span.start];
        Self {
            line: 1 + before.iter().filter(|&&byte| byte == b'\n').count(),
            span,
            problem: problem.into(),
        }
    }
}

/// The start of some text, on one line, to quote in a message.
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 60;
    let visible = |letter: char| if letter.is_control() { ' ' } else { letter };
    let mut start: String = text.chars().take(LONGEST).map(visible).collect();
    if text.chars().nth(LONGEST).is_some() {
        start += "...";
    }
    start
}
