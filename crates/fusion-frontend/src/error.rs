//! What can go wrong between a source and a module.

use fusion_plan::Source;

/// A failure to load kernels.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A source cannot be read, compiled or linked.
    #[error("{name}: {problem}")]
    Source {
        /// Its path, or its name if it is in memory.
        name: String,
        /// The cause, with the compiler's message if there is one.
        problem: String,
    },
    /// A launch names no kernel, or several.
    #[error("{0}")]
    Kernel(String),
    /// The target is unknown, or is not the one that the sources are for.
    #[error("{0}")]
    Target(String),
    /// The target is one of kfuse's own, but this program was built without it.
    #[error("the target `{name}` is left out of this build: turn on the cargo feature `{name}`")]
    TargetLeftOut {
        /// The name of the target and of its feature.
        name: &'static str,
    },
    /// A target or an outside program failed.
    #[error(transparent)]
    Core(#[from] fusion_core::Error),
}

impl Error {
    /// Whether the input is at fault, and not a tool or kfuse.
    pub fn is_bad_input(&self) -> bool {
        use fusion_core::Error::{BadInput, Unsupported};
        match self {
            Self::Core(error) => matches!(error, BadInput(_) | Unsupported(_)),
            _ => true,
        }
    }

    pub(crate) fn in_scratch(error: std::io::Error) -> Self {
        Self::Core(fusion_core::Error::Tool {
            name: "the folder for temporary files".to_owned(),
            problem: format!("cannot be used: {error}"),
        })
    }

    pub(crate) fn in_source(source: &Source, problem: impl ToString) -> Self {
        Self::Source {
            name: crate::translate::label(source),
            problem: problem.to_string(),
        }
    }
}
