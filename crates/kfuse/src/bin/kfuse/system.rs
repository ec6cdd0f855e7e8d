//! The calls about processes that the standard library lacks.
#![allow(unsafe_code)]

use std::io;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{self, Command};

use rustix::process::{Signal, set_parent_process_death_signal};

/// Has the command's process killed when the thread that starts it ends.
pub fn tether(command: &mut Command) {
    let parent = process::id();
    let ask = move || {
        set_parent_process_death_signal(Some(Signal::KILL))?;
        // It may have ended just before.
        match parent_id() == parent {
            true => Ok(()),
            false => Err(io::ErrorKind::Interrupted.into()),
        }
    };
    // SAFETY: it makes two system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(ask) };
}

/// Drops what this process has inherited from a program that knows nothing of it. That program's
/// pipes, sockets and locks must close when it closes them, and with `SIGCHLD` ignored no tool could
/// be waited for. Call it before anything is opened.
pub fn disinherit() {
    // SAFETY: nothing here owns a file but the standard three, and the signal has no handler yet.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, 0);
        libc::signal(libc::SIGCHLD, libc::SIG_DFL);
    }
}
