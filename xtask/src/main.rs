//! Project chores, run as `cargo xtask COMMAND`.
//!
//! This builds without LLVM, so that it can set up a bare machine.

mod shell;
mod test;

use std::process::ExitCode;

use clap::Parser;

/// Chores of the kfuse workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Install what is missing, then run every lint and test.
    Test,
}

fn main() -> ExitCode {
    let outcome = match Chore::parse() {
        Chore::Test => test::run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
