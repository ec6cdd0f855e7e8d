//! What is wrong with a plan, where, and how to mend it.

use std::fmt::{self, Display};
use std::ops::Range;
use std::path::Path;

use crate::limits;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a plan or its data was refused.
///
/// `{}` prints the place and the cause, and `{:#}` the help too.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    span: Option<Range<usize>>,
    key: Option<&'static str>,
    place: Option<String>,
}

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file could not be read.
    Read,
    /// A file could not be written.
    Write,
    /// The text is not TOML, or an expression is malformed.
    Syntax,
    /// The plan is for a newer kfuse.
    Version,
    /// A key that the format does not have.
    UnknownKey,
    /// A name that the plan does not define.
    UnknownName,
    /// A value is missing, or makes no sense where it stands.
    Invalid,
    /// One of the [`limits`], or the machine's memory, is exceeded.
    Limit,
    /// A `.npy` file is damaged or does not suit its buffer.
    Data,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            help: None,
            span: None,
            key: None,
            place: None,
        }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    pub(crate) fn reading(path: &Path, cause: impl Display) -> Self {
        let message = format!("cannot read `{}`: {cause}", path.display());
        Self::new(ErrorKind::Read, message)
    }

    /// `name` is not among the `known` things of the sort `what`.
    pub(crate) fn unknown<'a>(
        kind: ErrorKind,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let error = Self::new(kind, format!("unknown {what} `{}`", name.escape_debug()));
        match nearest(name, known.iter().copied()) {
            Some(nearest) => error.with_help(format!("did you mean `{nearest}`?")),
            None if (1..=20).contains(&known.len()) => {
                error.with_help(format!("choose from `{}`", known.join("`, `")))
            }
            None => error,
        }
    }

    pub(crate) fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Sets the place, unless a narrower one is known.
    pub(crate) fn at(mut self, span: Range<usize>) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    /// Names the key at fault, so that the reader can point at it.
    pub(crate) fn about(mut self, key: &'static str) -> Self {
        self.0.key = Some(key);
        self
    }

    pub(crate) fn key(&self) -> Option<&'static str> {
        self.0.key
    }

    pub(crate) fn within(mut self, context: impl Display) -> Self {
        self.0.message = format!("{context}: {}", self.0.message);
        self
    }

    /// Finds the line in the plan's text, which is called `name`.
    pub(crate) fn in_file(mut self, name: &str, text: &str) -> Self {
        self.0.place = self.span().map(|span| {
            let before = text.bytes().take(span.start);
            let line = 1 + before.filter(|&byte| byte == b'\n').count();
            format!("{name}:{line}")
        });
        self
    }

    /// The file and the line at fault, such as `plan.toml:7`.
    pub fn place(&self) -> Option<&str> {
        self.0.place.as_deref()
    }

    /// The sort of error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// A suggested mend.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The bytes of the plan's text that are at fault.
    pub fn span(&self) -> Option<Range<usize>> {
        self.0.span.clone()
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.place() {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.0.message)?;
        match &self.0.help {
            Some(help) if f.alternate() => write!(f, " ({help})"),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self:#}", self.0.kind)
    }
}

impl std::error::Error for Error {}

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > limits::NAME_BYTES {
        return None;
    }
    let name = name.to_lowercase();
    let allowed = (name.chars().count() + 1) / 3;
    candidates
        .into_iter()
        .filter(|candidate| candidate.len() <= limits::NAME_BYTES)
        .map(|each| (strsim::osa_distance(&name, &each.to_lowercase()), each))
        .filter(|&(distance, _)| distance <= allowed)
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}
