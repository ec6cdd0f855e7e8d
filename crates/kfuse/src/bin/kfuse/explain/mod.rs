//! `kfuse explain`

mod costs;
mod dot;
mod registers;
mod screen;
mod text;

use std::sync::Arc;

use kfuse::report::{Entry, EntryId, Report};
use kfuse::{Emit, Fused, Options, SourceKind};

use crate::failure::Failure;
use crate::input::{CompileArgs, Input, PlanArgs};
use crate::terminal;
pub use costs::is_ranked;
use registers::Usages;

/// Say which splits and temporaries cost most, why, and what would lift them
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kfuse explain plan.toml
  kfuse explain plan.toml --all --target nvptx
  kfuse explain plan.toml --format dot | dot -Tsvg > plan.svg")]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    compile: CompileArgs,
    /// How to print it
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Print every launch and decision, not only what fits a screen, as the other formats always do
    #[arg(long)]
    all: bool,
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

#[derive(serde::Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(skip_serializing_if = "Usages::is_empty")]
    kernels: Usages,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let input = args.plan.read()?;
    let options = args.compile.options();
    let (report, usages) = match args.format {
        Format::Dot => (decide(&input, &options)?.report, Usages::new()),
        _ => decide_and_count(&input, &options)?,
    };
    match args.format {
        Format::Text if args.all => terminal::print(text::render(&report, &usages)),
        Format::Text => terminal::print(screen::render(&report, &usages)),
        Format::Json => terminal::print_json(&Document {
            report: &report,
            kernels: usages,
        }),
        Format::Dot => terminal::print(dot::render(&report)),
    }
}

/// The decisions need no native code, and stand even where that cannot be made.
fn decide(input: &Input, options: &Options) -> Result<Fused, Failure> {
    let mut options = options.clone();
    options.emit = Emit::Llvm;
    input.fuse(&options)
}

/// Registers do need it. Where the target is plain from the start, one compilation gives both.
fn decide_and_count(input: &Input, options: &Options) -> Result<(Arc<Report>, Usages), Failure> {
    let is_cuda = (input.plan.sources.iter()).any(|it| it.kind == SourceKind::Cuda);
    let stated = options.target.as_deref().or(input.plan.target.as_deref());
    let is_plain = (stated.or(is_cuda.then_some("nvptx"))).is_some_and(registers::can_count);
    let decided = if is_plain {
        None
    } else {
        Some(decide(input, options)?)
    };
    if let Some(fused) = &decided
        && !fused
            .plan
            .target
            .as_deref()
            .is_some_and(registers::can_count)
    {
        return Ok((fused.report.clone(), Usages::new()));
    }
    let (report, usages) = match input.fuse(options) {
        Ok(native) => (native.report.clone(), registers::count(&native)),
        Err(failure) => {
            let fused = decided.map_or_else(|| decide(input, options), Ok)?;
            (fused.report, Err(failure))
        }
    };
    let usages = usages.unwrap_or_else(|failure| {
        terminal::note(format_args!(
            "note: registers are not shown: {}",
            failure.summary()
        ));
        Usages::new()
    });
    Ok((report, usages))
}

fn entry(report: &Report, id: EntryId) -> Option<&Entry> {
    report.entries.get(id.0.checked_sub(1)?)
}

fn label(report: &Report, id: EntryId) -> &str {
    entry(report, id).map_or("", |entry| &entry.label)
}
