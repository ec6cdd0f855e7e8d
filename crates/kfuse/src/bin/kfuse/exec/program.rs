//! Runs the user's program so that whoever started `kfuse exec` sees no difference.

use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, Command, ExitStatus};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, setrlimit};
use signal_hook::consts::{SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use signal_hook::low_level::emulate_default_handler;

use crate::{system, terminal};

const RELAYED: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

/// The exit statuses of a shell for a program that it cannot run or find, or that a signal ends.
const NOT_RUNNABLE: i32 = 126;
const NOT_FOUND: i32 = 127;
const SIGNALLED: i32 = 128;

/// Runs a program to its end, and passes on the signals that are sent to this process.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let mut signals = SignalsInfo::<WithRawSiginfo>::new([SIGCHLD])?;
    // `SIGKILL` cannot be passed on.
    system::tether(command);
    let mut child = command.spawn().map_err(|error| {
        let program = command.get_program().display();
        io::Error::new(error.kind(), format!("cannot run `{program}`: {error}"))
    })?;
    // Only now, so that the program inherits the signals that are ignored, as under `nohup`.
    RELAYED
        .into_iter()
        .try_for_each(|it| signals.add_signal(it))?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        // The terminal's keys signal the whole group, and so the program already.
        let is_typed = |signal, code| [SIGINT, SIGQUIT].contains(&signal) && code > 0;
        let relayed = (signals.wait())
            .filter(|it| it.si_signo != SIGCHLD && !is_typed(it.si_signo, it.si_code));
        for signal in relayed.filter_map(|it| Signal::from_named_raw(it.si_signo)) {
            // It may have just ended.
            let _ = kill_process(Pid::from_child(&child), signal);
        }
    }
}

/// Ends this process as the program ended.
pub fn end_alike(status: io::Result<ExitStatus>) -> ! {
    let status = status.unwrap_or_else(|error| {
        terminal::note(format_args!("error: {error}"));
        process::exit(match error.kind() {
            ErrorKind::NotFound => NOT_FOUND,
            _ => NOT_RUNNABLE,
        })
    });
    let Some(signal) = status.signal() else {
        process::exit(status.code().unwrap_or(NOT_RUNNABLE));
    };
    // A core of this process would replace the program's.
    let (current, maximum) = (Some(0), Some(0));
    let _ = setrlimit(Resource::Core, Rlimit { current, maximum });
    let _ = emulate_default_handler(signal);
    process::exit(SIGNALLED + signal)
}
