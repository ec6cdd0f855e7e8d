//! What it costs to record a launch, measured against a driver that does nothing.
#![allow(unsafe_code)]

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use fusion_runtime::opencl3::kernel::Kernel;
use fusion_runtime::opencl3::memory::ClMem;
use fusion_runtime::opencl3::program::Program;
use kfuse::queue::{Outcome, Queue};
use kfuse::{Compiler, Launch, Options, Source, SourceKind};
use serde::{Deserialize, Serialize};

use super::probe::Job;
use super::rig::Rig;
use super::table::{Table, median};
use crate::layer::{Layer, Report};
use crate::shell;

const SCALE: &str = "kernel void scale(global float *y, global const float *x, float a) {
    y[get_global_id(0)] = a * x[get_global_id(0)];
}";
const ITEMS: usize = 1 << 14;
const LAUNCHES: usize = 8;
const WINDOWS: usize = 2000;
const ROUNDS: usize = 21;

/// A loop over a chain of launches.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Chain {
    /// By OpenCL's calls, with an event for each launch.
    Plain,
    Queue,
}

pub fn report(layer: &Layer) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (driver, file) = (
        folder.path().join("null.so"),
        folder.path().join("report.json"),
    );
    let source = shell::root().join("crates/fusion-runtime/tests/runtime/null_opencl.c");
    shell::run(
        Command::new("cc")
            .args(["-O2", "-shared", "-fPIC", "-o"])
            .arg(&driver)
            .arg(source),
    )?;
    let time = |chain, variables: &[(&str, &std::ffi::OsStr)]| -> Result<f64> {
        Job::Chain(chain)
            .ask_with(&[&[("OCL_ICD_VENDORS", driver.as_os_str())], variables].concat())
    };
    let plain = time(Chain::Plain, &[])?;
    let queue = time(Chain::Queue, &[])?;
    let held = time(
        Chain::Plain,
        &[
            ("OPENCL_LAYERS", layer.library.as_os_str()),
            ("KFUSE_EAGER", "1".as_ref()),
            ("KFUSE_REPORT", file.as_os_str()),
        ],
    )?;
    let launches = Report::read(&file)?.launches;
    ensure!(
        launches.after * LAUNCHES as u64 == launches.before,
        "the layer did not fuse every chain"
    );

    let mut table = Table::new(&["Way", "µs a launch"]);
    for (way, seconds) in [
        ("Plain calls", plain),
        ("`kfuse::queue`, fused", queue),
        ("The same plain calls under the layer, fused", held),
    ] {
        table.add([way.to_owned(), format!("{:.2}", seconds * 1e6)]);
    }
    println!(
        "## Recording\n\nChains of {LAUNCHES} on a driver that does nothing; medians of {ROUNDS} rounds.\n\n{table}"
    );
    Ok(())
}

impl Chain {
    /// The seconds for each launch.
    pub fn run(self) -> Result<f64> {
        let rig = Rig::open()?;
        let buffers = (0..=LAUNCHES).map(|_| rig.allocate(4 * ITEMS));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        match self {
            Self::Plain => {
                let program = Program::create_and_build_from_source(&rig.context, SCALE, "");
                let kernel = Kernel::create(&program.map_err(anyhow::Error::msg)?, "scale")?;
                per_launch(|gain| {
                    for pair in buffers.windows(2) {
                        // SAFETY: the arguments are of the kernel's types, and the range has one size.
                        unsafe {
                            kernel.set_arg(0, &pair[1].get())?;
                            kernel.set_arg(1, &pair[0].get())?;
                            kernel.set_arg(2, &gain)?;
                            let none = std::ptr::null();
                            (rig.queue).enqueue_nd_range_kernel(
                                kernel.get(),
                                1,
                                none,
                                &ITEMS,
                                none,
                                &[],
                            )?;
                        }
                    }
                    Ok(rig.queue.flush()?)
                })
            }
            Self::Queue => {
                let memory = buffers.iter().map(|it| rig.device.memory(it));
                let memory = memory.collect::<Result<Vec<_>, _>>()?;
                let source = Source::from_memory("scale", SourceKind::OpenCl, SCALE);
                let compiler = Compiler::with_disk(None);
                let mut queue =
                    Queue::with_compiler(&rig.device, [source], compiler, Options::default());
                per_launch(|gain| {
                    let mut step = queue.record();
                    let (gain, mut from) = (step.scalar(gain), step.buffer(&memory[0]));
                    for (number, to) in memory.iter().enumerate().skip(1) {
                        let to = if number < LAUNCHES {
                            step.temporary(to)
                        } else {
                            step.buffer(to)
                        };
                        step.launch(
                            Launch::new("scale", [ITEMS as u64])
                                .arg(to)
                                .arg(from)
                                .arg(gain),
                        );
                        from = to;
                    }
                    ensure!(
                        matches!(step.complete()?, Outcome::Fused { .. }),
                        "it was not fused"
                    );
                    Ok(())
                })
            }
        }
    }
}

/// Times windows, each with a new scalar. The first is left out, since it compiles.
fn per_launch(mut window: impl FnMut(f32) -> Result<()>) -> Result<f64> {
    window(0.0)?;
    let round = |_| {
        let start = Instant::now();
        (0..WINDOWS).try_for_each(|number| window(number as f32))?;
        Ok(start.elapsed().as_secs_f64() / (WINDOWS * LAUNCHES) as f64)
    };
    Ok(median((0..ROUNDS).map(round).collect::<Result<Vec<_>>>()?))
}
