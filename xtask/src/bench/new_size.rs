//! What a new size of a `.cu` source costs once its translation is cached, against its first compile.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use fusion_plan::{ElementType::F32, Launch, Plan, Source};
use kfuse::{Compiler, DiskCache, Options, Origin};
use serde::{Deserialize, Serialize};

use super::probe::Job;
use super::table::{self, Table, median, milliseconds};

const PROCESSES: usize = 5;

/// Each row's source has this many headers of its own, ten to a folder.
const ROWS: [(&str, usize); 3] = [
    ("Three lines", 0),
    ("With 200 headers", 200),
    ("With 2,000 headers", 2000),
];

const KERNEL: &str = "__global__ void scale(float *y, const float *x, float a) {
    y[blockIdx.x * blockDim.x + threadIdx.x] = a * x[blockIdx.x * blockDim.x + threadIdx.x];
}
";

/// Compiles one source for some sizes in turn.
#[derive(Serialize, Deserialize)]
pub struct Sizes {
    source: PathBuf,
    cache: PathBuf,
    groups: Vec<u64>,
}

pub fn report() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let sources = ROWS.map(|(_, headers)| write_source(folder.path(), headers));
    let mut table = Table::new(&[
        "CUDA → nvptx",
        "First compile",
        "New size",
        "New size, in a new process",
    ]);
    let mut shares = Vec::new();
    for ((label, _), source) in ROWS.into_iter().zip(sources) {
        let source = source?;
        let mut rounds = Vec::new();
        for _ in 0..PROCESSES {
            let cache = tempfile::tempdir()?;
            let ask = |groups| {
                let (source, cache) = (source.clone(), cache.path().to_owned());
                let sizes = Sizes {
                    source,
                    cache,
                    groups,
                };
                Job::Sizes(sizes).ask::<Vec<f64>>()
            };
            rounds.push([ask(vec![16, 17])?, ask(vec![18])?].concat());
        }
        let times = [0, 1, 2].map(|column| median(rounds.iter().map(|it| it[column])));
        let cells = times.map(milliseconds);
        table.add([label.to_owned()].into_iter().chain(cells));
        let share = times[1].max(times[2]) / times[0];
        shares.push((format!("{label}: a new size, × the first compile"), share));
    }
    println!("Milliseconds; medians of {PROCESSES} new processes each.\n");
    println!("{table}\n{}", table::summary(shares));
    Ok(())
}

fn write_source(folder: &Path, headers: usize) -> Result<PathBuf> {
    let mut text = String::new();
    for number in 0..headers {
        let name = format!("library/part{}/f{number}.h", number / 10);
        let path = folder.join(&name);
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let function = format!("inline __device__ float f{number}(float x) {{ return x * x; }}");
        fs::write(path, format!("#pragma once\n{function}\n"))?;
        text += &format!("#include \"{name}\"\n");
    }
    let path = folder.join(format!("with{headers}.cu"));
    fs::write(&path, text + KERNEL)?;
    Ok(path)
}

impl Sizes {
    /// The seconds for each size.
    pub fn run(self) -> Result<Vec<f64>> {
        let compiler = Compiler::with_disk(Some(DiskCache::new(self.cache, u64::MAX)));
        let time = |groups: &u64| {
            let (mut plan, items) = (Plan::default(), groups * 256);
            plan.add_source(Source::from_file(&self.source)?);
            let [x, y] = ["x", "y"].map(|name| plan.add_buffer(name, F32, [items]));
            let t = plan.add_temporary("t", F32, [items]);
            for (to, from) in [(t, x), (y, t)] {
                let launch = Launch::new("scale", [items]).with_local([256]);
                plan.add_step(launch.arg(to).arg(from).arg(0.5f32));
            }
            let start = Instant::now();
            let fused = compiler.fuse(&plan, &Options::default())?;
            let seconds = start.elapsed().as_secs_f64();
            ensure!(fused.origin == Origin::Compiled, "the size was not new");
            ensure!(fused.plan.launches().count() == 1, "the chain did not fuse");
            Ok(seconds)
        };
        self.groups.iter().map(time).collect()
    }
}
