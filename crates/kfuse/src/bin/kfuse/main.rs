//! The `kfuse` command. Each subcommand is a module with `Args` and `run`.

mod completions;
mod failure;
mod opt;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

use crate::failure::Failure;

/// Fuses GPU kernels that are already compiled, and proves that the results stay the same.
#[derive(Parser)]
#[command(name = "kfuse", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  kfuse init kernels.cl > plan.toml             start a plan
  kfuse check plan.toml                         compare fused with unfused
  kfuse fuse plan.toml -o fused --target nvptx  write the fused plan and its PTX

Exit status: 0 done, 1 results differ, 2 bad input or usage, 3 a tool, device or internal failure.";

#[derive(clap::Subcommand)]
enum Command {
    Opt(opt::Args),
    Completions(completions::Args),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Opt(args) => opt::run(args),
        Command::Completions(args) => completions::run(args),
    };
    result.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
