//! The `kfuse` command. Each subcommand is a module with `Args` and `run`.

mod bench;
mod check;
mod compare;
mod compile_window;
mod completions;
mod data;
mod device;
mod exec;
mod explain;
mod failure;
mod fuse;
mod info;
mod init;
mod input;
mod opt;
mod pair;
mod run;
mod staging;
mod system;
mod terminal;
mod units;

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
  kfuse exec -- python app.py                   speed up an OpenCL or SYCL program
  kfuse init kernels.cl > plan.toml             start a plan
  kfuse check plan.toml                         compare fused with unfused
  kfuse fuse plan.toml -o fused --target nvptx  write the fused plan and its PTX

Exit status: 0 done, 1 results differ, 2 bad input or usage, 3 a tool, device or internal failure.";

#[derive(clap::Subcommand)]
enum Command {
    Exec(exec::Args),
    Init(init::Args),
    Fuse(fuse::Args),
    Run(run::Args),
    Check(check::Args),
    Bench(bench::Args),
    Explain(explain::Args),
    Opt(opt::Args),
    Info(info::Args),
    Completions(completions::Args),
    #[command(name = fusion_engine::remote::SUBCOMMAND, hide = true)]
    CompileWindow(compile_window::Args),
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    // The panic's own message has been printed by then.
    let result = std::panic::catch_unwind(|| run(command))
        .unwrap_or_else(|_| Err(Failure::broken("a bug in kfuse stopped the command")));
    result.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::Exec(args) => exec::run(args),
        Command::CompileWindow(args) => compile_window::run(args),
        Command::Init(args) => init::run(args),
        Command::Fuse(args) => fuse::run(args),
        Command::Run(args) => run::run(args),
        Command::Check(args) => check::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Explain(args) => explain::run(args),
        Command::Opt(args) => opt::run(args),
        Command::Info(args) => info::run(args),
        Command::Completions(args) => completions::run(args),
    }
}
