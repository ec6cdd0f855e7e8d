//! Why a plan cannot be compiled.

use std::ops::Range;

use fusion_plan::Step;

use crate::EntryId;

/// A failure to compile a plan. A fusion that cannot be proved is no failure, only a split.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A launch does not suit its kernel, its buffers or the target. The caller's fault.
    #[error("launch {entry} (`{kernel}`): {problem}")]
    Launch {
        /// Which launch.
        entry: EntryId,
        /// Its kernel, as the plan names it.
        kernel: String,
        /// What is wrong, and how to mend it.
        problem: String,
        /// Where the plan's text states it.
        span: Option<Range<usize>>,
    },
    /// A target or LLVM failed.
    #[error(transparent)]
    Core(#[from] fusion_core::Error),
}

impl From<fusion_llvm::Error> for Error {
    fn from(error: fusion_llvm::Error) -> Self {
        Self::Core(error.into())
    }
}

impl Error {
    /// Names the launch if it is at fault.
    pub(crate) fn blaming(entry: EntryId, step: &Step, error: fusion_core::Error) -> Self {
        match error {
            fusion_core::Error::BadInput(problem) | fusion_core::Error::Unsupported(problem) => {
                Self::at(entry, step, problem)
            }
            other => other.into(),
        }
    }

    pub(crate) fn at(entry: EntryId, step: &Step, problem: String) -> Self {
        let span = if let Step::Launch(launch) = step {
            launch.span.clone()
        } else {
            None
        };
        Self::Launch {
            entry,
            kernel: crate::entry::name_of(step).to_owned(),
            problem,
            span,
        }
    }
}
