//! What it costs to take a chain like CuPy's as NVRTC's PTX, against the same chain as LLVM IR.

use std::time::Instant;

use anyhow::{Result, ensure};
use fusion_plan::{Plan, Source, SourceKind};
use kfuse::{Compiler, Emit, Options};

use super::synthetic::in_form;
use super::table::{self, Table, median, milliseconds};
use crate::shell;

const ROUNDS: usize = 21;

pub fn report() -> Result<()> {
    let folder = shell::root().join("bench/raising");
    let ptx = Plan::read(&folder.join("plan.toml"), &[])?;
    let mut cuda = ptx.clone();
    cuda.sources = vec![Source::from_file_with(
        folder.join("kernels.cu"),
        vec!["-ftz=true".into()],
    )?];
    let plans = [
        ("From PTX", in_form(&ptx, SourceKind::Ptx, "nvptx")?),
        (
            "From LLVM IR",
            in_form(&cuda, SourceKind::LlvmText, "nvptx")?,
        ),
    ];
    let mut options = Options::default();
    options.emit = Emit::Llvm;
    let mut samples = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for ((_, plan), samples) in plans.iter().zip(&mut samples) {
            let start = Instant::now();
            let fused = Compiler::with_disk(None).fuse(plan, &options)?;
            let phases = [fused.timings.load, fused.timings.fuse, start.elapsed()];
            samples.push(phases.map(|it| it.as_secs_f64()));
            ensure!(fused.plan.launches().count() == 1, "the chain did not fuse");
        }
    }
    let mut table = Table::new(&[
        "Chain of 8, like CuPy's",
        "Load",
        "Prove, fuse, optimize",
        "In all",
    ]);
    let times =
        samples.map(|rounds| [0, 1, 2].map(|phase| median(rounds.iter().map(|it| it[phase]))));
    for ((label, _), times) in plans.iter().zip(times) {
        table.add(
            [label.to_string()]
                .into_iter()
                .chain(times.map(milliseconds)),
        );
    }
    let ratio = (
        "From PTX, × from LLVM IR".to_owned(),
        times[0][2] / times[1][2],
    );
    println!("Milliseconds, without emitting; medians of {ROUNDS} compilations each.\n");
    println!("{table}\n{}", table::summary([ratio]));
    Ok(())
}
