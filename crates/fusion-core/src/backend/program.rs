//! Programs that are started before their input is ready, since starting is most of their time.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Child, Error, Tool};

/// One of LLVM's programs, with at most one copy of it waiting. A waiting copy ends by itself
/// when this process does, since its input then closes.
pub struct Standby {
    name: &'static str,
    purpose: &'static str,
    package: &'static str,
    state: Mutex<State>,
}

struct State {
    waiting: Option<(Vec<String>, Child)>,
    has_run: bool,
}

impl Standby {
    /// LLVM's code generator. It is a child because backends abort on code they cannot handle.
    pub const fn llc() -> Self {
        Self::new("llc", "generating code", "llvm-22")
    }

    /// The program `name`, which the Debian package `package` installs.
    pub const fn new(name: &'static str, purpose: &'static str, package: &'static str) -> Self {
        let state = Mutex::new(State {
            waiting: None,
            has_run: false,
        });
        Self {
            name,
            purpose,
            package,
            state,
        }
    }

    /// The program, and where it is.
    pub fn tool(&self) -> Tool {
        Tool::llvm(self.name, self.purpose)
    }

    /// Has a copy wait for a run with these arguments. A failure is left for that run to report.
    pub fn expect(&self, arguments: &[String]) {
        let mut state = self.lock();
        if (state.waiting.as_ref()).is_none_or(|(waiting, _)| waiting != arguments) {
            let child = self.start(arguments).ok();
            state.waiting = child.map(|child| (arguments.to_vec(), child));
        }
    }

    /// Runs the program on `input`, and gives its output.
    pub fn run(&self, arguments: &[String], input: &[u8]) -> Result<Vec<u8>, Error> {
        let (waiting, has_run) = {
            let mut state = self.lock();
            let waiting = state.waiting.take_if(|(waiting, _)| waiting == arguments);
            (waiting, std::mem::replace(&mut state.has_run, true))
        };
        let ready = waiting.and_then(|(_, mut child)| child.is_running().then_some(child));
        let child = ready.map_or_else(|| self.start(arguments), Ok)?;
        let output = child.finish(input);
        // A process that compiles twice will go on compiling.
        if has_run {
            self.expect(arguments);
        }
        output
    }

    fn start(&self, arguments: &[String]) -> Result<Child, Error> {
        let tool = self.tool();
        let path = tool.require(&format!("install {}", self.package))?;
        Child::start(Command::new(path).args(arguments))
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
