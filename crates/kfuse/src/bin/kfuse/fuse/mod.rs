//! `kfuse fuse`

mod folder;

use std::cmp::Reverse;
use std::path::PathBuf;

use kfuse::report::DecisionKind;
use kfuse::{Compiler, Emit, Fused, Origin};

use crate::failure::Failure;
use crate::input::{CompileArgs, PlanArgs};
use crate::{explain, terminal, units};

/// How many of the costliest splits the summary gives before it refers to `explain`.
const SPLITS_SHOWN: usize = 5;

/// Fuse a plan, and write the fused plan with its code
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kfuse fuse plan.toml -o fused
  kfuse fuse plan.toml -o fused --target nvptx --arch sm_90 --set n=4096
  kfuse fuse plan.toml -o fused --emit llvm && kfuse run fused/plan.toml")]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    /// The folder for plan.toml and its code
    #[arg(short, long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    output: PathBuf,
    #[command(flatten)]
    compile: CompileArgs,
    /// The form of the code
    #[arg(long, value_enum, default_value_t = Form::Native)]
    emit: Form,
    /// Keep one launch for each entry, specialized alike, as a baseline
    #[arg(long)]
    unfused: bool,
    /// Print how long each phase took
    #[arg(long)]
    timings: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// What a driver loads: .spv, .ptx or .hsaco
    Native,
    /// LLVM IR, with indices lowered and math not yet linked: .ll
    Llvm,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mut input = args.plan.read()?;
    if input.compiler.disk().is_none() {
        input.compiler = Compiler::without_caches();
    }
    let mut options = args.compile.options();
    options.unfused = args.unfused;
    options.emit = match args.emit {
        Form::Native => Emit::Native,
        Form::Llvm => Emit::Llvm,
    };
    let fused = input.fuse(&options)?;
    let [plan, code] = folder::write(&args.output, &fused, &input)?;

    let mut lines = summary(&input.plan, &fused);
    lines.push(format!(
        "Wrote {} and {} ({})",
        plan.display(),
        code.display(),
        units::bytes(fused.code.len() as u64)
    ));
    lines.extend(args.timings.then(|| timings(&fused)));
    terminal::say(lines.join("\n"))
}

fn summary(original: &kfuse::Plan, fused: &Fused) -> Vec<String> {
    let mut lines = vec![units::savings(&fused.report)];
    let buffers = original.buffers.iter();
    let gone = buffers.filter(|buffer| fused.plan.buffer_named(&buffer.name).is_none());
    let sizes: Vec<_> = gone.map(kfuse::plan::Buffer::bytes).collect();
    if !sizes.is_empty() {
        lines.push(format!(
            "Temporaries no longer allocated: {} ({})",
            sizes.len(),
            units::bytes(sizes.iter().sum())
        ));
    }
    let decisions = fused.report.decisions.iter();
    let mut splits: Vec<_> = decisions
        .filter(|it| it.kind == DecisionKind::Split && it.remedy.is_some())
        .collect();
    splits.sort_by_key(|split| Reverse((explain::is_ranked(split), split.bytes)));
    let mut splits = splits.into_iter();
    let shown = splits.by_ref().take(SPLITS_SHOWN);
    lines.extend(shown.map(|split| format!("Split: {}", split.reason)));
    match splits.count() {
        0 => {}
        more => lines.push(format!(
            "`kfuse explain --all` gives the other splits ({more})"
        )),
    }
    lines
}

fn timings(fused: &Fused) -> String {
    if fused.origin != Origin::Compiled {
        return "Found in the cache; --no-cache compiles it again".to_owned();
    }
    let timings = fused.timings;
    let [load, fuse, emit] = [timings.load, timings.fuse, timings.emit].map(units::time);
    format!("Took {load} to load, {fuse} to prove, fuse and optimize, and {emit} to emit")
}
