//! How long a chain of four kernels takes to compile, each time in a new process.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use fusion_plan::{Arg, Plan, SourceKind, Step};
use fusion_runtime::{Executable, OpenCl};
use kfuse::{Compiler, DiskCache, Emit, Fused, Options, Origin};
use serde::{Deserialize, Serialize};

use super::peer::{Choice, Peer};
use super::probe::{Job, Parcel};
use super::synthetic::{Shape, in_form};
use super::table::{self, Table, median, milliseconds};
use crate::shell;

const PROCESSES: usize = 11;

/// A program does other work between two compilations.
const PAUSE: Duration = Duration::from_millis(60);

#[derive(Clone, Serialize, Deserialize)]
enum Fuser {
    Peer(Peer),
    /// For the target of this name.
    Kfuse(String, Manner),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Manner {
    /// Prints the fused IR.
    NoCode,
    Cold,
    /// The code generator was started a moment before.
    WarmedUp,
}

/// Seconds. The peer does not tell its phases.
#[derive(Serialize, Deserialize)]
pub struct Calls {
    phases: Option<[f64; 3]>,
    first: f64,
    /// With another constant.
    later: f64,
    hit: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Compilation {
    fuser: Fuser,
    plan: Parcel,
}

/// Fusing and having the driver build the result.
#[derive(Serialize, Deserialize)]
pub struct Start {
    peer: Option<Peer>,
    plan: Parcel,
    cache: PathBuf,
    is_warm: bool,
}

pub fn report(peer: &Peer) -> Result<()> {
    use SourceKind::{Bitcode, LlvmText, OpenCl, SpirV};
    eprintln!("Timing compilations");
    let sycl = Plan::read(&shell::root().join("bench/peer/chain-of-4/plan.toml"), &[])?;
    let plain = Shape::Chain.plan(4);
    let spirv = Parcel::new(&in_form(&sycl, SpirV, "spirv")?)?;
    let by_peer = Compilation {
        fuser: Fuser::Peer(peer.clone()),
        plan: spirv.clone(),
    };
    let mut jobs = vec![("Intel's JIT: SYCL's SPIR-V → spirv".to_owned(), by_peer)];
    let mut add = |input: &str, plan: &Plan, kind, target: &str, manner| -> Result<()> {
        let note = match manner {
            Manner::NoCode => " IR",
            Manner::Cold => "",
            Manner::WarmedUp => ", after `warm_up`",
        };
        let fuser = Fuser::Kfuse(target.to_owned(), manner);
        let plan = Parcel::new(&in_form(plan, kind, target)?)?;
        let label = format!("kfuse: {input} → {target}{note}");
        jobs.push((label, Compilation { fuser, plan }));
        Ok(())
    };
    for manner in [Manner::NoCode, Manner::Cold, Manner::WarmedUp] {
        add("SYCL's IR", &sycl, LlvmText, "spirv", manner)?;
    }
    for target in fusion_core::targets() {
        add("OpenCL's IR", &plain, LlvmText, target.name(), Manner::Cold)?;
    }
    add("SYCL's SPIR-V", &sycl, SpirV, "spirv", Manner::Cold)?;
    add("OpenCL's bitcode", &plain, Bitcode, "spirv", Manner::Cold)?;
    add("OpenCL C", &plain, OpenCl, "spirv", Manner::Cold)?;
    let (labels, jobs): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
    let jobs: Vec<_> = jobs.into_iter().map(Job::Compilation).collect();
    let mut calls: Vec<Vec<Calls>> = jobs.iter().map(|_| Vec::new()).collect();
    let mut starts = Vec::new();
    for _ in 0..PROCESSES {
        for (job, calls) in jobs.iter().zip(&mut calls) {
            calls.push(job.ask()?);
            // The generator that it left waiting may still be starting.
            std::thread::sleep(PAUSE);
        }
        let cache = tempfile::tempdir()?;
        let start = |peer: Option<&Peer>, is_warm| {
            let job = Job::Start(Start {
                peer: peer.cloned(),
                plan: spirv.clone(),
                cache: cache.path().to_owned(),
                is_warm,
            });
            job.ask::<[f64; 2]>()
        };
        let by_peer = start(Some(peer), false)?;
        starts.push([by_peer, start(None, false)?, start(None, true)?]);
    }

    println!("## Compile latency\n\nMilliseconds; medians of {PROCESSES} new processes each.\n");
    println!("{}", calls_table(&labels, &calls));
    println!("{}", starts_table(&starts));
    println!("{}", summary(&calls, &starts));
    super::new_size::report()
}

fn calls_table(labels: &[String], calls: &[Vec<Calls>]) -> Table {
    let mut table = Table::new(&[
        "Chain of 4",
        "Load",
        "Prove, fuse, optimize",
        "Emit",
        "First call",
        "Later call",
        "Memory hit",
    ]);
    for (label, calls) in labels.iter().zip(calls) {
        let cell = |figure: &dyn Fn(&Calls) -> Option<f64>| {
            let samples: Option<Vec<_>> = calls.iter().map(figure).collect();
            samples.map(median).map(milliseconds).unwrap_or_default()
        };
        let phases = [0, 1, 2].map(|phase| cell(&|it| Some(it.phases?[phase])));
        let wholes = [
            cell(&|it| Some(it.first)),
            cell(&|it| Some(it.later)),
            cell(&|it| Some(it.hit)),
        ];
        table.add([label.clone()].into_iter().chain(phases).chain(wholes));
    }
    table
}

fn starts_table(starts: &[[[f64; 2]; 3]]) -> Table {
    let mut table = Table::new(&["From SYCL's SPIR-V", "Fuse", "Driver", "Ready to launch"]);
    let labels = [
        "Intel's JIT",
        "kfuse, empty disk cache",
        "kfuse, warm disk cache",
    ];
    for (row, label) in labels.into_iter().enumerate() {
        let cell = |figure: fn([f64; 2]) -> f64| {
            milliseconds(median(starts.iter().map(|round| figure(round[row]))))
        };
        let whole = cell(|[fuse, driver]| fuse + driver);
        table.add([label.to_owned(), cell(|it| it[0]), cell(|it| it[1]), whole]);
    }
    table
}

/// The first four rows are the peer and kfuse's three manners, all on the same module.
fn summary(calls: &[Vec<Calls>], starts: &[[[f64; 2]; 3]]) -> Table {
    let first = |row: usize| median(calls[row].iter().map(|it| it.first));
    let emitting = |it: &Calls| it.phases.map_or(0.0, |[.., emit]| emit);
    let warmed_up = median(calls[3].iter().map(|it| it.first - emitting(it)));
    let ratios = [
        ("without emitting", first(1)),
        ("without emitting, after `warm_up`", warmed_up),
        ("with SPIR-V", first(2)),
        ("with SPIR-V, after `warm_up`", first(3)),
    ];
    let ratios =
        ratios.map(|(what, time)| (format!("× Intel's first call, {what}"), time / first(0)));
    let hit = median(calls[2].iter().map(|it| it.hit));
    let sooner = (starts.iter()).map(|[peer, _, warm]| (peer[0] + peer[1]) / (warm[0] + warm[1]));
    table::summary(ratios.into_iter().chain([
        ("Memory hit with a new scalar, µs".to_owned(), hit * 1e6),
        ("Warm disk cache, times sooner".to_owned(), median(sooner)),
    ]))
}

impl Compilation {
    pub fn run(self) -> Result<Calls> {
        let plan = self.plan.open()?;
        match self.fuser {
            Fuser::Peer(peer) => {
                let jit = peer.load()?;
                let fuse = |plan: &Plan| Ok(jit.fuse(plan, Choice::USUAL)?.1);
                Ok(Calls {
                    phases: None,
                    first: fuse(&plan)?,
                    later: later(&plan, fuse)?,
                    hit: median_of(99, |_| fuse(&plan))?,
                })
            }
            Fuser::Kfuse(target, manner) => by_kfuse(plan, Options::for_target(target), manner),
        }
    }
}

fn by_kfuse(mut plan: Plan, mut options: Options, manner: Manner) -> Result<Calls> {
    let compiler = Compiler::with_disk(None);
    match manner {
        Manner::NoCode => options.emit = Emit::Llvm,
        Manner::Cold => {}
        Manner::WarmedUp => {
            compiler.warm_up(&options)?;
            std::thread::sleep(PAUSE);
        }
    }
    let fuse = |plan: &Plan, origin| timed(&compiler, plan, &options, origin);
    let (Fused { timings, .. }, first) = fuse(&plan, Origin::Compiled)?;
    let later = later(&plan, |plan| Ok(fuse(plan, Origin::Compiled)?.1))?;
    let scalar = plan.add_scalar("c", 0f32);
    let mut plan = with_constant(&plan, scalar.into());
    fuse(&plan, Origin::Compiled)?;
    Ok(Calls {
        phases: Some([timings.load, timings.fuse, timings.emit].map(|it| it.as_secs_f64())),
        first,
        later,
        hit: median_of(99, |round| {
            plan.scalars[scalar.0].value = (round as f32).into();
            Ok(fuse(&plan, Origin::Memory)?.1)
        })?,
    })
}

impl Start {
    /// The seconds of fusing and of building. Opening the device and loading libraries come before.
    pub fn run(self) -> Result<[f64; 2]> {
        let (plan, mut device) = (self.plan.open()?, OpenCl::open(0)?);
        let (fused, fusing) = match self.peer {
            Some(peer) => peer.load()?.fuse(&plan, Choice::USUAL)?,
            None => {
                let disk = DiskCache::new(self.cache, u64::MAX);
                device = device.with_cache(Arc::new(disk.clone()));
                let compiler = Compiler::with_disk(Some(disk));
                let origin = [Origin::Compiled, Origin::Disk][usize::from(self.is_warm)];
                let (fused, seconds) = timed(&compiler, &plan, &Options::default(), origin)?;
                (fused.plan, seconds)
            }
        };
        let start = Instant::now();
        let _ready = Executable::new(&device, &fused)?;
        Ok([fusing, start.elapsed().as_secs_f64()])
    }
}

/// Fuses a chain, and makes sure that what was timed is what was meant.
fn timed(by: &Compiler, plan: &Plan, options: &Options, origin: Origin) -> Result<(Fused, f64)> {
    let start = Instant::now();
    let fused = by.fuse(plan, options)?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(fused.origin == origin, "{:?}, not {origin:?}", fused.origin);
    ensure!(fused.plan.launches().count() == 1, "the chain did not fuse");
    Ok((fused, seconds))
}

fn later(plan: &Plan, fuse: impl Fn(&Plan) -> Result<f64>) -> Result<f64> {
    median_of(3, |round| {
        std::thread::sleep(PAUSE);
        fuse(&with_constant(plan, (round as f32 + 2.0).into()))
    })
}

fn median_of(rounds: u32, measure: impl FnMut(u32) -> Result<f64>) -> Result<f64> {
    Ok(median(
        (0..rounds).map(measure).collect::<Result<Vec<_>>>()?,
    ))
}

/// The plan with another last argument for its first launch.
fn with_constant(plan: &Plan, constant: Arg) -> Plan {
    let mut plan = plan.clone();
    if let Step::Launch(launch) = &mut plan.steps[0] {
        launch.args.pop();
        launch.args.push(constant);
    }
    plan
}
