//! How a command ends badly: a message and an exit status.

use std::fmt::Display;
use std::process::ExitCode;

use kfuse::ErrorKind;

use crate::terminal;

/// Why a command did not succeed.
#[derive(Debug)]
pub struct Failure {
    status: Status,
    message: String,
}

#[derive(Clone, Copy, Debug)]
enum Status {
    BadInput = 2,
    Broken = 3,
}

impl Failure {
    /// The user's input or usage is wrong.
    pub fn input(message: impl Display) -> Self {
        Self::new(Status::BadInput, message)
    }

    /// A tool, a device, the file system or kfuse itself failed.
    pub fn broken(message: impl Display) -> Self {
        Self::new(Status::Broken, message)
    }

    fn new(status: Status, message: impl Display) -> Self {
        let message = message.to_string();
        Self { status, message }
    }

    /// Prints the message, and gives the exit status.
    pub fn report(self) -> ExitCode {
        terminal::note(format_args!("error: {}", self.message));
        ExitCode::from(self.status as u8)
    }
}

impl<E: Into<kfuse::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        match error.kind() {
            ErrorKind::Input => Self::input(error),
            _ => Self::broken(error),
        }
    }
}
