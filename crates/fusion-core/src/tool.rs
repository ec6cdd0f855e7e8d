//! Outside programs and libraries that kfuse uses.

use std::path::PathBuf;

/// An outside program or library, and whether it is there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    /// Its usual name.
    pub name: String,
    /// What needs it.
    pub purpose: String,
    /// Where it was found.
    pub path: Option<PathBuf>,
}
