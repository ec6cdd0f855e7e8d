//! Running a program, so that its crash or its hanging costs the caller only an error.

use std::env;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{self, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use crate::Error;

/// How long a child may take, unless `KFUSE_TOOL_TIMEOUT` gives another number of seconds.
const TIME_LIMIT: Duration = Duration::from_secs(300);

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
        let limit = Self::time_limit();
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
            Err(error) => Err(Error::Failed {
                name,
                problem: format!("cannot be started: {error}"),
            }),
        }
    }

    /// How long a child may take, unless [another limit](Self::with_limit) is set.
    pub fn time_limit() -> Duration {
        env::var("KFUSE_TOOL_TIMEOUT")
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok())
            .unwrap_or(TIME_LIMIT)
    }

    /// What is said of a child that passed its limit.
    pub fn lateness(limit: Duration) -> String {
        format!(
            "did not finish within {} s and was stopped (KFUSE_TOOL_TIMEOUT sets this limit)",
            limit.as_secs_f64()
        )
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
            return Err(Error::Failed {
                name: self.name.clone(),
                problem: Self::lateness(self.limit),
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
    Error::Failed { name, problem }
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
}
