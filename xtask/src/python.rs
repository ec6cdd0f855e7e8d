//! The Python package. Its extension is a workspace of its own, and is tested on a stand-in for CUDA.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::setup;
use crate::shell::{self, cargo};

pub const TESTS: &str = "crates/kfuse-python/tests";
const MANIFEST: &str = "--manifest-path=crates/kfuse-python/Cargo.toml";

#[derive(clap::Args)]
pub struct Args {
    /// Time a replayed call of an optimized extension, in place of the tests
    #[arg(long, conflicts_with = "arguments")]
    host_time: bool,
    /// Arguments for pytest, such as `-k overlap`
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    setup::for_testing()?;
    let everything = ["--workspace", "--all-features", "--locked"];
    shell::run(cargo().args(["build", "--lib", "--tests"]).args(everything))?;
    if !args.host_time {
        shell::run(&mut extension("build"))?;
        return shell::run(tests()?.args(args.arguments));
    }
    shell::run(extension("build").arg("--release"))?;
    let mut python = interpreter()?;
    python.env(
        "KFUSE_TEST_EXTENSION",
        target().join("python/release/lib_native.so"),
    );
    shell::run(python.arg(format!("{TESTS}/host_time.py")))
}

pub fn format() -> Command {
    let mut command = cargo();
    command.args(["fmt", "--check", MANIFEST]);
    command
}

/// A subcommand of cargo, for the extension.
pub fn extension(subcommand: &str) -> Command {
    let mut command = cargo();
    command.args([subcommand, "--locked", MANIFEST, "--target-dir"]);
    command.arg(target().join("python"));
    command
}

pub fn tests() -> Result<Command> {
    let mut command = interpreter()?;
    command.args(["-m", "pytest", "--quiet", TESTS]);
    Ok(command)
}

fn interpreter() -> Result<Command> {
    let mut command = Command::new(setup::for_cupy()?);
    // Without a cache, each of CuPy's kernels would be compiled once more for its PTX.
    command.env("KFUSE_CACHE", target().join("python/cache"));
    command
        .env_remove("KFUSE_COMMAND")
        .current_dir(shell::root());
    Ok(command)
}

fn target() -> PathBuf {
    shell::root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}
