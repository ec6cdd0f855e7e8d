//! What can go wrong, and whose fault it is.

use std::fmt;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};

use fusion_runtime::DeviceError;

/// Why a plan could not be fused or run.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    help: Option<String>,
    span: Option<Range<usize>>,
    /// The file and the line, where the reader of plans knew them.
    place: Option<String>,
}

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The plan, a source or an option is wrong, or asks for what kfuse cannot do.
    Input,
    /// An outside program, a library or the file system is missing or failed.
    Tool,
    /// A device is missing or failed.
    Device,
    /// A bug in kfuse.
    Internal,
}

impl Error {
    /// An error that points at no place in a plan.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            help: None,
            span: None,
            place: None,
        }
    }

    pub(crate) fn at(self, span: Option<Range<usize>>) -> Self {
        Self { span, ..self }
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// A suggested mend, if the message holds none.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The bytes of the plan's text that it is about, if the plan was read from text.
    pub fn span(&self) -> Option<Range<usize>> {
        self.span.clone()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = &self.place {
            write!(f, "{place}: ")?;
        }
        f.write_str(&self.message)?;
        self.help().map_or(Ok(()), |help| write!(f, " ({help})"))
    }
}

impl std::error::Error for Error {}

impl From<fusion_core::Error> for Error {
    fn from(error: fusion_core::Error) -> Self {
        use fusion_core::Error::{BadInput, Missing, Tool, Unsupported};
        let kind = match error {
            BadInput(_) | Unsupported(_) => ErrorKind::Input,
            Missing { .. } | Tool { .. } => ErrorKind::Tool,
            _ => ErrorKind::Internal,
        };
        Self::new(kind, error.to_string())
    }
}

impl From<fusion_plan::Error> for Error {
    fn from(error: fusion_plan::Error) -> Self {
        Self {
            kind: match error.kind() {
                fusion_plan::ErrorKind::Write => ErrorKind::Tool,
                _ => ErrorKind::Input,
            },
            message: error.message().to_owned(),
            help: error.help().map(String::from),
            span: error.span(),
            place: error.place().map(String::from),
        }
    }
}

impl From<fusion_frontend::Error> for Error {
    fn from(error: fusion_frontend::Error) -> Self {
        match error {
            fusion_frontend::Error::Core(error) => error.into(),
            _ => Self::new(ErrorKind::Input, error.to_string()),
        }
    }
}

impl From<fusion_schedule::Error> for Error {
    fn from(error: fusion_schedule::Error) -> Self {
        let message = error.to_string();
        match error {
            fusion_schedule::Error::Launch { span, .. } => {
                Self::new(ErrorKind::Input, message).at(span)
            }
            fusion_schedule::Error::Core(error) => error.into(),
            _ => Self::new(ErrorKind::Internal, message),
        }
    }
}

impl From<DeviceError> for Error {
    fn from(error: DeviceError) -> Self {
        let kind = match error {
            DeviceError::BadPlan(_)
            | DeviceError::NeedsCompiling(_)
            | DeviceError::Kernel { .. } => ErrorKind::Input,
            _ => ErrorKind::Device,
        };
        Self::new(kind, error.to_string())
    }
}

/// Each request has an LLVM context of its own, so a panic leaves nothing behind half-changed.
pub(crate) fn catching_panics<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
        let message = format!("a bug in kfuse: {}", cause.unwrap_or("it panicked"));
        Err(Error::new(ErrorKind::Internal, message))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_internal_error() {
        let index = 3;
        let error = catching_panics::<()>(|| panic!("no stage {index}")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Internal);
        assert_eq!(error.message(), "a bug in kfuse: no stage 3");
    }
}
