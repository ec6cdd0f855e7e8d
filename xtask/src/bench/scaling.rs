//! How compile time and memory grow with the length of a plan, or of a kernel.

use anyhow::{Context, Result};
use fusion_plan::SourceKind;
use kfuse::{Compiler, Options};
use serde::{Deserialize, Serialize};

use super::probe::Job;
use super::synthetic::{Shape, in_form};
use super::table::{Table, milliseconds};

const RUNS: usize = 3;

#[derive(Serialize, Deserialize)]
pub struct LongPlan(Shape, usize);

#[derive(Serialize, Deserialize)]
pub struct Cost {
    launches: usize,
    fusing: f64,
    emitting: f64,
    peak_kilobytes: u64,
}

impl Cost {
    fn seconds(&self) -> f64 {
        self.fusing + self.emitting
    }
}

pub fn report() -> Result<()> {
    eprintln!("Timing long plans");
    let mut table = Table::new(&[
        "Plan",
        "Size",
        "Launches after",
        "Prove, fuse, optimize, ms",
        "Emit SPIR-V, ms",
        "Growth",
        "Peak memory, MB",
    ]);
    for (shape, name) in Shape::ALL {
        let mut last = None;
        for size in [100, 1000] {
            let mut cost: Cost = Job::LongPlan(LongPlan(shape, size)).ask()?;
            for _ in 1..RUNS {
                let other: Cost = Job::LongPlan(LongPlan(shape, size)).ask()?;
                cost = std::cmp::min_by(cost, other, |a, b| a.seconds().total_cmp(&b.seconds()));
            }
            let growth = last.replace(cost.seconds()).map(|it| cost.seconds() / it);
            table.add([
                name.to_owned(),
                size.to_string(),
                cost.launches.to_string(),
                milliseconds(cost.fusing),
                milliseconds(cost.emitting),
                growth.map_or(String::new(), |it| format!("{it:.1}")),
                (cost.peak_kilobytes * 1024 / 1_000_000).to_string(),
            ]);
        }
    }
    println!(
        "## Long plans\n\nThe quickest of {RUNS} processes. Growth is of both times together. Memory includes LLVM's code, but not `llc`.\n"
    );
    println!("{table}");
    Ok(())
}

impl LongPlan {
    pub fn run(self) -> Result<Cost> {
        let plan = in_form(&self.0.plan(self.1), SourceKind::LlvmText, "spirv")?;
        let fused = Compiler::with_disk(None).fuse(&plan, &Options::default())?;
        let status = std::fs::read_to_string("/proc/self/status")?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let peak = peak.and_then(|peak| peak.split_whitespace().next()?.parse().ok());
        Ok(Cost {
            launches: fused.plan.launches().count(),
            fusing: fused.timings.fuse.as_secs_f64(),
            emitting: fused.timings.emit.as_secs_f64(),
            peak_kilobytes: peak.context("the system does not tell the peak memory")?,
        })
    }
}
