//! Finding a program or a library.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::places::{LLVM_VERSION, bundled_llvm, llvm_prefixes, programs_named};
use crate::{Child, Error};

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

impl Tool {
    /// The first of `candidates` that exists, unless the tool's [variable](override_variable) is set.
    pub fn among(name: &str, purpose: &str, candidates: impl IntoIterator<Item = PathBuf>) -> Self {
        Self {
            name: name.to_owned(),
            purpose: purpose.to_owned(),
            path: match chosen_path(name) {
                Some(path) => Some(path).filter(|path| path.exists()),
                None => candidates.into_iter().find(|path| path.exists()),
            },
        }
    }

    /// A program on `PATH`, or among the tools that were downloaded for kfuse.
    pub fn program(name: &str, purpose: &str) -> Self {
        Self::among(name, purpose, programs_named(name))
    }

    /// One of LLVM's programs, such as `llc`, `clang` or `ld.lld`, of the right version.
    pub fn llvm(name: &str, purpose: &str) -> Self {
        let inside = |prefix: PathBuf| prefix.join("bin").join(name);
        let (bundled, in_prefix) = (bundled_llvm().map(inside), llvm_prefixes().map(inside));
        let unversioned = programs_named(name).filter(|path| is_right_llvm(path));
        let versioned = programs_named(&format!("{name}-{LLVM_VERSION}"));
        let installed = versioned.chain(in_prefix).chain(unversioned);
        Self::among(name, purpose, bundled.into_iter().chain(installed))
    }

    /// Its path, or an error with `advice` on how to get it, such as "install clang-22".
    pub fn require(&self, advice: &str) -> Result<&Path, Error> {
        (self.path.as_deref()).ok_or_else(|| Error::missing(&self.name, advice))
    }
}

impl Error {
    /// Says that the tool of this name was not found, and what its user can do.
    pub fn missing(name: &str, advice: &str) -> Self {
        let variable = override_variable(name);
        Self::Missing {
            name: name.to_owned(),
            advice: match chosen_path(name) {
                Some(path) => format!("{variable} is {}, which is not there", path.display()),
                None => format!("{advice}, or set {variable} to its path"),
            },
        }
    }
}

/// The environment variable that gives a tool's path, such as `KFUSE_LLC` or `KFUSE_LD_LLD`.
pub fn override_variable(name: &str) -> String {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("KFUSE_{}", name.to_ascii_uppercase())
}

fn chosen_path(name: &str) -> Option<PathBuf> {
    env::var_os(override_variable(name))
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
}

fn is_right_llvm(program: &Path) -> bool {
    Child::run(Command::new(program).arg("--version"), &[]).is_ok_and(|text| {
        let text = String::from_utf8_lossy(&text);
        text.contains(&format!(" {LLVM_VERSION}."))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_tool_says_how_to_get_it() {
        let tool = Tool::program("no.such-tool", "testing");
        assert_eq!(
            tool.require("install it").unwrap_err().to_string(),
            "cannot find no.such-tool: install it, or set KFUSE_NO_SUCH_TOOL to its path"
        );
    }
}
