//! `kfuse init`

use std::path::PathBuf;

use fusion_plan::{Source, SourceKind};

use crate::failure::Failure;
use crate::terminal;

/// Print a plan to fill in, with each kernel's parameters named and typed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kfuse init kernels.cl > plan.toml
  kfuse init norm.cu reduce.cu -- -DBLOCK=256 -Iinclude > plan.toml")]
pub struct Args {
    /// Files of kernels: .cl .cu .cuh .hip .ll .bc .spv .ptx
    #[arg(required = true, value_name = "SOURCE")]
    sources: Vec<PathBuf>,
    /// Options for the compiler, such as -DLANES=128
    #[arg(last = true, value_name = "OPTION")]
    options: Vec<String>,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let mut sources: Vec<Source> = Vec::new();
    for path in args.sources {
        let is_compiled = SourceKind::of_path(&path).is_some_and(|kind| {
            !matches!(
                kind,
                SourceKind::OpenCl | SourceKind::Cuda | SourceKind::Hip
            )
        });
        let options = if is_compiled { &[][..] } else { &args.options };
        let mut source = Source::from_file_with(path, options.to_vec())
            .map_err(|error| Failure::input(format!("{error:#}")))?;
        while sources.iter().any(|earlier| earlier.name == source.name) {
            source.name.push('_');
        }
        sources.push(source);
    }
    let backend = fusion_frontend::choose_backend(&sources, None, None)?;
    terminal::print(fusion_frontend::plan_template(
        &sources,
        backend.target,
        &backend.arch,
    )?)
}
