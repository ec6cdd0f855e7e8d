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
