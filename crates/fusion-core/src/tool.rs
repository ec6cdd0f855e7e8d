//! Outside programs and libraries, as backends find and run them.
//!
//! `fusion-tools` does the work. Its types are wrapped and not re-exported, since here they fail
//! with this crate's [`Error`], which can hold one of LLVM's.

use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::time::Duration;

use crate::Error;

/// An outside program or library, and whether it is there.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tool {
    /// Its usual name.
    pub name: String,
    /// What needs it.
    pub purpose: String,
    /// Where it was found.
    pub path: Option<PathBuf>,
}

impl Tool {
    /// The first of `candidates` that exists, unless the tool's [variable](Self::variable) is set.
    pub fn among(name: &str, purpose: &str, candidates: impl IntoIterator<Item = PathBuf>) -> Self {
        Self::wrap(fusion_tools::Tool::among(name, purpose, candidates))
    }

    /// A program on `PATH`, or among the tools that were downloaded for kfuse.
    pub fn program(name: &str, purpose: &str) -> Self {
        Self::wrap(fusion_tools::Tool::program(name, purpose))
    }

    /// One of LLVM's programs, such as `llc`, `clang` or `ld.lld`, of the right version.
    pub fn llvm(name: &str, purpose: &str) -> Self {
        Self::wrap(fusion_tools::Tool::llvm(name, purpose))
    }

    /// The environment variable that gives its path, such as `KFUSE_LLC` or `KFUSE_LD_LLD`.
    pub fn variable(&self) -> String {
        fusion_tools::override_variable(&self.name)
    }

    /// Its path, or an error with `advice` on how to get it, such as "install clang-22".
    pub fn require(&self, advice: &str) -> Result<&Path, Error> {
        let missing = || fusion_tools::Error::missing(&self.name, advice).into();
        self.path.as_deref().ok_or_else(missing)
    }

    fn wrap(tool: fusion_tools::Tool) -> Self {
        Self {
            name: tool.name,
            purpose: tool.purpose,
            path: tool.path,
        }
    }
}

/// A running program that waits for its input. Dropping it ends the program.
#[derive(Debug)]
pub struct Child {
    /// Taken only by the methods that consume `self`, which cannot move out of a type with `Drop`.
    running: Option<fusion_tools::Child>,
}

impl Child {
    /// Runs a program on `input`, and gives its standard output if it succeeds.
    pub fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(fusion_tools::Child::run(command, input)?)
    }

    /// Starts a program. Its time does not count until it gets its input.
    pub fn start(command: &mut Command) -> Result<Self, Error> {
        let running = Some(fusion_tools::Child::start(command)?);
        Ok(Self { running })
    }

    /// Sets how long it may take.
    pub fn with_limit(self, limit: Duration) -> Self {
        let running = Some(self.into_inner().with_limit(limit));
        Self { running }
    }

    /// Whether it has not ended yet.
    pub fn is_running(&mut self) -> bool {
        self.running.as_mut().is_some_and(|it| it.is_running())
    }

    /// Gives it its input, and returns its standard output. Any exit status but 0 is an error.
    pub fn finish(self, input: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self.into_inner().finish(input)?)
    }

    /// Gives it its input, and returns all it wrote, whatever its exit status. A program that is
    /// killed, crashes or passes its time limit is an error.
    pub fn output(self, input: &[u8]) -> Result<process::Output, Error> {
        Ok(self.into_inner().output(input)?)
    }

    fn into_inner(mut self) -> fusion_tools::Child {
        self.running.take().expect("it is taken only once")
    }
}

// The field would end the program by itself, but this impl is part of the public interface.
impl Drop for Child {
    fn drop(&mut self) {
        self.running = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_keep_their_variants() {
        let tool = Tool::program("no.such-tool", "testing");
        let missing = tool.require("install it");
        assert!(matches!(missing, Err(Error::Missing { name, .. }) if name == tool.name));
        let failed = Child::start(&mut Command::new("false"))
            .unwrap()
            .finish(&[]);
        assert!(matches!(failed, Err(Error::Tool { name, .. }) if name == "false"));
    }
}
