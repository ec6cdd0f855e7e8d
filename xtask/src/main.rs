//! Project chores, run as `cargo xtask COMMAND`.
//!
//! This builds without LLVM, so that it can set up a bare machine.

mod conformance;
mod demo;
mod setup;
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
    /// Install what is missing, build kfuse, then fuse, check and time an example.
    Demo,
    /// Run upstream's tests, and compare with recorded output of upstream's compiler.
    Conformance(conformance::Args),
    /// Install everything that the tests need.
    Setup,
    /// Set up, then print the tests' environment, for `eval "$(cargo xtask env)"`.
    Env,
}

fn main() -> ExitCode {
    let outcome = match Chore::parse() {
        Chore::Test => test::run(),
        Chore::Demo => demo::run(),
        Chore::Conformance(args) => conformance::run(&args),
        Chore::Setup => setup::for_testing().map(drop),
        Chore::Env => setup::for_testing().map(|environment| environment.print()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
