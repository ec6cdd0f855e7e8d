//! What can go wrong with an outside program.

/// Why a tool gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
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
    Failed {
        /// The program.
        name: String,
        /// What happened, with what it printed.
        problem: String,
    },
}
