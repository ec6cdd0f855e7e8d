//! Runs the child without disturbing the program that the front lives in.
//!
//! The child's input and output are files in memory. A pipe would send that program `SIGPIPE` if
//! the child died, and would need threads to drain it. The child leads a process group, so that its
//! own children end with it and the terminal's signals reach none of them.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};
use std::{process, thread};

use fusion_tools::{Child, Tool};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process_group};

use super::{Refusal, Reply, Request};

/// The hidden subcommand of `kfuse` that answers a request. Its argument is the caller's process id.
pub const SUBCOMMAND: &str = "compile-window";

const POLL: Duration = Duration::from_millis(2);

static IS_STOPPED: AtomicBool = AtomicBool::new(false);

/// Ends the children that are running, and starts no more. It is for the end of the process.
pub fn stop_all() {
    IS_STOPPED.store(true, Ordering::Relaxed);
}

/// The `kfuse` command, if it is there.
#[derive(Clone)]
pub struct Command(Result<PathBuf, String>);

impl Command {
    /// The one that `KFUSE_COMMAND` names, or else the one beside `library`, or else on `PATH`.
    pub fn find(library: Option<&Path>) -> Self {
        let near = ["kfuse", "../bin/kfuse"].into_iter();
        let near = near.filter_map(|name| Some(library?.parent()?.join(name)));
        let candidates = near.chain(Tool::program("kfuse", "").path);
        let tool = Tool::among("command", "compiling", candidates.filter(|it| it.is_file()));
        let path = tool.require("put `kfuse` on PATH");
        let path = path.map_err(|error| format!("kfuse {error}"));
        // The program may change its folder.
        Self(path.and_then(|it| std::path::absolute(it).map_err(|error| error.to_string())))
    }

    /// Where it is, or why it was not found.
    pub fn path(&self) -> Result<&Path, &str> {
        self.0.as_deref().map_err(String::as_str)
    }

    /// Tells one build of the command from another.
    pub(super) fn stamp(&self) -> Option<(u64, SystemTime)> {
        let metadata = self.0.as_ref().ok()?.metadata().ok()?;
        Some((metadata.len(), metadata.modified().ok()?))
    }

    /// Has a child answer the request.
    pub fn ask(&self, request: &Request) -> Reply {
        let path = self.0.as_ref().map_err(Refusal::transient)?;
        let reply = run(path, request);
        reply.map_err(|error| Refusal::transient(format!("{} {error}", path.display())))?
    }
}

fn run(path: &Path, request: &Request) -> Result<Reply, String> {
    let start = || -> io::Result<_> {
        let [mut input, output, errors] = [in_memory()?, in_memory()?, in_memory()?];
        input.write_all(&serde_json::to_vec(request)?)?;
        input.rewind()?;
        let mut command = process::Command::new(path);
        command.arg(SUBCOMMAND).arg(process::id().to_string());
        // Tools that the program runs under, and its own LLVM, are nothing to the compiler.
        for name in ["OPENCL_LAYERS", "LD_PRELOAD"] {
            command.env_remove(name);
        }
        command.stdin(input).process_group(0);
        let command = command.stdout(output.try_clone()?);
        Ok((command.stderr(errors.try_clone()?).spawn()?, output, errors))
    };
    let (child, output, errors) = start().map_err(|error| format!("cannot be started: {error}"))?;
    let status = wait(child)?;
    serde_json::from_str(&contents(output)).map_err(|_| {
        let printed = contents(errors);
        let cause = printed.lines().next().map(|line| format!(": {line}"));
        format!("gave no answer ({status}){}", cause.unwrap_or_default())
    })
}

/// Gives the way in which the child ended, in words.
fn wait(mut child: process::Child) -> Result<String, String> {
    let (start, limit) = (Instant::now(), Child::time_limit());
    let ending = loop {
        match child.try_wait() {
            Ok(Some(status)) if status.success() => return Ok(status.to_string()),
            Ok(Some(status)) => break Ok(status.to_string()),
            // The program ignores `SIGCHLD`, or has reaped the child itself.
            Err(_) => return Ok("its exit status is not known".into()),
            Ok(None) if IS_STOPPED.load(Ordering::Relaxed) => {
                break Err("was stopped, since the program ended".into());
            }
            Ok(None) if start.elapsed() > limit => break Err(Child::lateness(limit)),
            Ok(None) => thread::sleep(POLL),
        }
    };
    // Either may fail because all have ended already.
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    let _ = child.wait();
    ending
}

fn in_memory() -> io::Result<File> {
    Ok(memfd_create("kfuse", MemfdFlags::CLOEXEC)?.into())
}

fn contents(mut file: File) -> String {
    let mut bytes = Vec::new();
    // What could be read is all that there is to go by.
    let _ = file.rewind().and_then(|()| file.read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}
