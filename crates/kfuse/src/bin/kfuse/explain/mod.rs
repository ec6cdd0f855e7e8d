//! `kfuse explain`

mod dot;
mod text;

use crate::failure::Failure;
use crate::input::{CompileArgs, PlanArgs};
use crate::terminal;

/// Print every decision about a plan, with its reason
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kfuse explain plan.toml
  kfuse explain plan.toml --format dot | dot -Tsvg > plan.svg")]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    compile: CompileArgs,
    /// How to print it
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// For people
    Text,
    /// For programs
    Json,
    /// A graph for Graphviz
    Dot,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let input = args.plan.read()?;
    let mut options = args.compile.options();
    options.emit = kfuse::Emit::Llvm;
    let report = input.fuse(&options)?.report;
    match args.format {
        Format::Text => terminal::print(text::render(&report)),
        Format::Json => terminal::print_json(&*report),
        Format::Dot => terminal::print(dot::render(&report)),
    }
}
