//! `kfuse` with each target alone, and with none.

use std::process::Command;

use crate::shell::cargo;

/// The features of each build. Devices and the command go along, so that each is built both ways.
pub const SELECTIONS: [&str; 4] = ["cli", "spirv,opencl", "nvptx,cuda", "amdgcn,host"];

/// With these, the crates below `kfuse` are the ones that the full build has made already.
const AS_IN_THE_FULL_BUILD: &str =
    "fusion-runtime/opencl,fusion-runtime/cuda,fusion-schedule/faults,miette/fancy-no-syscall";

/// A subcommand of cargo, for `kfuse` with only these features.
pub fn with_only(features: &str, subcommand: &str) -> Command {
    let mut command = cargo();
    command.args([subcommand, "--package=kfuse", "--locked"]);
    command.args(["--no-default-features", "--features", features]);
    command.args(["--features", AS_IN_THE_FULL_BUILD]);
    command
}
