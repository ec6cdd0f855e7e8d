//! What can go wrong in a target, a pass or the fusing mechanism.

/// A failure, by whose fault it is.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input is malformed. The caller's fault.
    #[error("{0}")]
    BadInput(String),
    /// The input is well formed, but uses something that cannot be handled here.
    #[error("{0}")]
    Unsupported(String),
    /// An outside program or library is not installed.
    #[error("cannot find {name}: {advice}")]
    Missing {
        /// What was looked for.
        name: String,
        /// How to get it.
        advice: String,
    },
    /// An outside program failed, was killed or ran out of time.
    #[error("{name} {problem}")]
    Tool {
        /// The program.
        name: String,
        /// What happened, with what it printed.
        problem: String,
    },
    /// LLVM refused something that kfuse made.
    #[error(transparent)]
    Llvm(#[from] fusion_llvm::Error),
}

#[doc(hidden)]
impl From<fusion_tools::Error> for Error {
    fn from(error: fusion_tools::Error) -> Self {
        match error {
            fusion_tools::Error::Missing { name, advice } => Self::Missing { name, advice },
            fusion_tools::Error::Failed { name, problem } => Self::Tool { name, problem },
        }
    }
}
