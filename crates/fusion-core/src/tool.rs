//! Outside programs and libraries that kfuse uses: finding them, and running them safely.

use std::env;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::Error;

/// The major version of the LLVM that kfuse is built on. Its tools must be of the same one.
const LLVM_VERSION: &str = "22";

/// How long a child may take, unless `KFUSE_TOOL_TIMEOUT` gives another number of seconds.
const TIME_LIMIT: Duration = Duration::from_secs(300);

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
        let mut tool = Self {
            name: name.to_owned(),
            purpose: purpose.to_owned(),
            path: None,
        };
        tool.path = match tool.chosen_path() {
            Some(path) => Some(path).filter(|path| path.exists()),
            None => candidates.into_iter().find(|path| path.exists()),
        };
        tool
    }

    /// A program on `PATH`, or among the tools that were downloaded for kfuse.
    pub fn program(name: &str, purpose: &str) -> Self {
        Self::among(name, purpose, programs_named(name))
    }

    /// One of LLVM's programs, such as `llc`, `clang` or `ld.lld`, of the right version.
    pub fn llvm(name: &str, purpose: &str) -> Self {
        let in_prefix = Self::llvm_prefixes().map(|prefix| prefix.join("bin").join(name));
        let unversioned = programs_named(name).filter(|path| is_right_llvm(path));
        let versioned = programs_named(&format!("{name}-{LLVM_VERSION}"));
        Self::among(name, purpose, versioned.chain(in_prefix).chain(unversioned))
    }

    /// The folders in which the right version of LLVM may be installed.
    #[doc(hidden)]
    pub fn llvm_prefixes() -> impl Iterator<Item = PathBuf> {
        let usual = ["/usr/lib/llvm-", "/usr/lib/llvm", "/usr/lib64/llvm"]
            .map(|start| PathBuf::from(format!("{start}{LLVM_VERSION}")));
        let built_with = option_env!("LLVM_SYS_221_PREFIX").map(PathBuf::from);
        built_with.into_iter().chain(usual)
    }

    /// The folder of downloaded tools, and each environment directly inside it.
    #[doc(hidden)]
    pub fn download_prefixes() -> Vec<PathBuf> {
        let cache = env::var_os("XDG_CACHE_HOME")
            .filter(|folder| !folder.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cache")));
        let Some(root) = cache.map(|cache| cache.join("kfuse/tools")) else {
            return Vec::new();
        };
        let inside = Self::folders_in(&root);
        [root].into_iter().chain(inside).collect()
    }

    /// The folders directly inside one, by name. None if it cannot be read.
    #[doc(hidden)]
    pub fn folders_in(folder: &Path) -> Vec<PathBuf> {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let mut folders: Vec<_> = entries
            .map(|entry| entry.path())
            .filter(|path| path.is_dir())
            .collect();
        folders.sort();
        folders
    }

    /// The environment variable that gives its path, such as `KFUSE_LLC` or `KFUSE_LD_LLD`.
    pub fn variable(&self) -> String {
        let name = self.name.to_ascii_uppercase();
        format!(
            "KFUSE_{}",
            name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
        )
    }

    fn chosen_path(&self) -> Option<PathBuf> {
        env::var_os(self.variable())
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
    }

    /// Its path, or an error with `advice` on how to get it, such as "install clang-22".
    pub fn require(&self, advice: &str) -> Result<&Path, Error> {
        self.path.as_deref().ok_or_else(|| {
            let variable = self.variable();
            Error::Missing {
                name: self.name.clone(),
                advice: match self.chosen_path() {
                    Some(path) => format!("{variable} is {}, which is not there", path.display()),
                    None => format!("{advice}, or set {variable} to its path"),
                },
            }
        })
    }
}

fn programs_named(name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let name = name.to_owned();
    let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let downloaded = std::iter::once_with(Tool::download_prefixes)
        .flatten()
        .map(|prefix| prefix.join("bin"));
    on_path
        .into_iter()
        .filter(|folder| !folder.as_os_str().is_empty())
        .chain(downloaded)
        .map(move |folder| folder.join(&name))
        .filter(|path| path.is_file())
}

fn is_right_llvm(program: &Path) -> bool {
    Child::run(Command::new(program).arg("--version"), &[]).is_ok_and(|text| {
        let text = String::from_utf8_lossy(&text);
        text.contains(&format!(" {LLVM_VERSION}."))
    })
}

/// A running program that waits for its input. Dropping it ends the program.
#[derive(Debug)]
pub struct Child {
    name: String,
    process: process::Child,
    limit: Duration,
}

impl Child {
    /// Runs a program on `input`, and gives its standard output if it succeeds.
    pub fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, Error> {
        Self::start(command)?.finish(input)
    }

    /// Starts a program. Its time does not count until it gets its input.
    pub fn start(command: &mut Command) -> Result<Self, Error> {
        let program = Path::new(command.get_program());
        let name = program.file_name().unwrap_or(program.as_os_str());
        let name = name.to_string_lossy().into_owned();
        let limit = env::var("KFUSE_TOOL_TIMEOUT")
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok())
            .unwrap_or(TIME_LIMIT);
        let started = command
            // A symbolized stack trace takes seconds, and tells users nothing.
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn();
        match started {
            Ok(process) => Ok(Self {
                name,
                process,
                limit,
            }),
            Err(error) => Err(Error::Tool {
                name,
                problem: format!("cannot be started: {error}"),
            }),
        }
    }

    /// Sets how long it may take.
    pub fn with_limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    /// Whether it has not ended yet.
    pub fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// Gives it its input, and returns its standard output. Any exit status but 0 is an error.
    pub fn finish(self, input: &[u8]) -> Result<Vec<u8>, Error> {
        let name = self.name.clone();
        let output = self.output(input)?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(failure(name, output.status, &output.stderr))
        }
    }

    /// Gives it its input, and returns all it wrote, whatever its exit status. A program that is
    /// killed, crashes or passes its time limit is an error.
    pub fn output(mut self, input: &[u8]) -> Result<process::Output, Error> {
        let start = Instant::now();
        // Each pipe has a thread, so that none can fill up and block the others. They are not
        // joined: a grandchild may keep a pipe open after the child is killed.
        if let Some(mut stdin) = self.process.stdin.take() {
            let input = input.to_vec();
            // A child that stops reading says why in its exit status.
            thread::spawn(move || stdin.write_all(&input).is_ok());
        }
        let pipes = [
            drain(self.process.stdout.take()),
            drain(self.process.stderr.take()),
        ];
        let [stdout, stderr] =
            pipes.map(|pipe| pipe.recv_timeout(self.limit.saturating_sub(start.elapsed())));
        let (Ok(stdout), Ok(stderr), Some(status)) = (stdout, stderr, self.wait(start)) else {
            return Err(Error::Tool {
                name: self.name.clone(),
                problem: format!(
                    "did not finish within {} s and was stopped (KFUSE_TOOL_TIMEOUT sets this limit)",
                    self.limit.as_secs_f64()
                ),
            });
        };
        if status.code().is_none() {
            return Err(failure(self.name.clone(), status, &stderr));
        }
        Ok(process::Output {
            status,
            stdout,
            stderr,
        })
    }

    /// Its pipes are closed by now, so the end is almost always moments away.
    fn wait(&mut self, start: Instant) -> Option<ExitStatus> {
        loop {
            match self.process.try_wait().ok()? {
                None if start.elapsed() < self.limit => {
                    thread::sleep(Duration::from_micros(100).max(start.elapsed() / 100));
                }
                status => return status,
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.is_running() && self.process.kill().is_ok() {
            // Only reaps it: the status of a child that was just killed says nothing.
            let _ = self.process.wait();
        }
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut pipe) = pipe {
            pipe.read_to_end(&mut bytes).ok()?;
        }
        sender.send(bytes).ok()
    });
    receiver
}

fn failure(name: String, status: ExitStatus, stderr: &[u8]) -> Error {
    let printed = String::from_utf8_lossy(stderr);
    // LLVM's tools follow the cause with a request for a bug report and a stack dump.
    let cause = printed.split("PLEASE submit a bug report").next();
    let what = match status.code() {
        Some(_) => "failed",
        None => "crashed or was killed",
    };
    let problem = match cause.unwrap_or_default().trim() {
        "" => format!("{what} ({status})"),
        cause => format!("{what} ({status}):\n{cause}"),
    };
    Error::Tool { name, problem }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Child {
        Child::start(Command::new("sh").args(["-c", script])).unwrap()
    }

    #[test]
    fn input_and_output_may_be_larger_than_a_pipe() {
        let input = vec![7; 1 << 20];
        assert_eq!(shell("cat").finish(&input).unwrap(), input);
    }

    #[test]
    fn a_failure_carries_what_was_printed() {
        let error = shell("echo no luck >&2; exit 4").finish(&[]).unwrap_err();
        assert_eq!(error.to_string(), "sh failed (exit status: 4):\nno luck");
    }

    #[test]
    fn a_killed_child_is_an_error() {
        let error = shell("kill -9 $$").output(&[]).unwrap_err();
        assert!(error.to_string().contains("was killed"), "{error}");
    }

    #[test]
    fn a_hung_child_is_stopped() {
        for script in ["exec sleep 100", "exec sleep 100 >&- 2>&-"] {
            let child = shell(script).with_limit(Duration::from_millis(50));
            let error = child.finish(&[]).unwrap_err();
            assert!(error.to_string().contains("did not finish"), "{error}");
        }
    }

    #[test]
    fn a_missing_tool_says_how_to_get_it() {
        let tool = Tool::program("no.such-tool", "testing");
        assert_eq!(
            tool.require("install it").unwrap_err().to_string(),
            "cannot find no.such-tool: install it, or set KFUSE_NO_SUCH_TOOL to its path"
        );
    }
}
