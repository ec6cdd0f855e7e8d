//! `cargo xtask fuzz-calls`: random sequences of OpenCL calls, with and without the layer.
//!
//! A *worker* process makes up a batch of sequences from their seeds (`session`), and prints every
//! return code and a hash of every byte that it observes. The batch runs once with no layer and once
//! in each mode of the layer, and the transcripts must be equal. So the oracle is the driver itself.

mod binding;
mod kernels;
mod phrase;
mod programs;
mod runner;
mod session;
mod tally;
mod transcript;
mod worker;

use std::fs;
use std::ops::{ControlFlow, Range};
use std::process::Command;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use fusion_tools::{Child, Tool};

use self::binding::UNEXPECTED;
use self::runner::{Run, Runner};
use self::tally::Tally;
use self::transcript::{Difference, Transcript};
use self::worker::{EPOCH, Job, MOST_STEPS};
use super::{CallsOptions, LayerMode, Options};
use crate::layer::Layer;
use crate::shell;

/// How often a sequence runs when it is tried alone. The layer runs first launches directly.
const REPEATS: usize = 4;

pub fn run(options: &CallsOptions) -> Result<()> {
    if let Some(job) = &options.worker {
        return worker::run(job);
    }
    ensure!(
        (0.0..=100.0).contains(&options.fresh),
        "--fresh is a percentage, from 0 to 100"
    );
    let fuzzer = Fuzzer::new(options)?;
    let start = Instant::now();
    // Whole epochs, so that a batch has one vocabulary.
    let end = options.first.saturating_add(options.cases);
    let epochs = Options {
        first: options.first / EPOCH,
        cases: end.div_ceil(EPOCH) - options.first / EPOCH,
        seed: options.seed,
        jobs: options.jobs,
        target: None,
        verbose: false,
    };
    epochs.share_out(1, || {
        |epoch: Range<u64>| {
            let first = epoch.start * EPOCH;
            fuzzer.try_epoch(first.max(options.first)..first.saturating_add(EPOCH).min(end))
        }
    });

    if let Some(error) = fuzzer.error.into_inner().unwrap() {
        return Err(error);
    }
    let tally = fuzzer.tally.into_inner().unwrap();
    tally.print(start.elapsed());
    if options.plant.is_some() {
        ensure!(tally.failures > 0, "the planted fault was not found");
        println!("The planted fault was found.");
        return Ok(());
    }
    tally.judge()
}

struct Fuzzer<'a> {
    options: &'a CallsOptions,
    runner: Runner,
    /// With no sequences yet.
    job: Job,
    tally: Mutex<Tally>,
    error: Mutex<Option<anyhow::Error>>,
}

impl<'a> Fuzzer<'a> {
    fn new(options: &'a CallsOptions) -> Result<Self> {
        let needs_layer = options.modes.iter().any(|&it| it != LayerMode::Plain);
        let layer = needs_layer.then(|| match (&options.kfuse, options.plant) {
            (Some(kfuse), _) => Layer::beside(kfuse),
            (None, Some(_)) => Layer::build(&["--features=kfuse-opencl/planted"]),
            (None, None) => Layer::build(&[]),
        });
        let folder = tempfile::tempdir()?;
        let il = folder.path().join("kernels.spv");
        fs::write(&il, spirv()?)?;
        Ok(Self {
            options,
            runner: Runner {
                layer: layer.transpose()?,
                plant: options.plant,
                folder,
            },
            job: Job {
                seed: options.seed,
                sequences: Vec::new(),
                vocabulary: options.vocabulary,
                fresh: options.fresh,
                skip: options.skip.clone(),
                quiet: options.quiet,
                il,
            },
            tally: Mutex::default(),
            error: Mutex::default(),
        })
    }

    fn try_epoch(&self, mut numbers: Range<u64>) -> ControlFlow<()> {
        while !numbers.is_empty() && !self.has_found_enough() {
            match self.try_batch(numbers.clone()) {
                Ok(done) => numbers.start += done as u64,
                Err(error) => {
                    self.error.lock().unwrap().get_or_insert(error);
                    return ControlFlow::Break(());
                }
            }
        }
        if self.has_found_enough() {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    fn has_found_enough(&self) -> bool {
        self.tally.lock().unwrap().failures >= self.options.failures.get()
    }

    /// Gives how many sequences are dealt with. That is not all of them if a worker died.
    fn try_batch(&self, numbers: Range<u64>) -> Result<usize> {
        let repeated =
            numbers.flat_map(|it| std::iter::repeat_n(it, self.options.repeat.get().into()));
        let mut job = Job {
            sequences: repeated.collect(),
            ..self.job.clone()
        };
        let mut plain = self.runner.run(&job, LayerMode::Plain)?;
        // Drivers have races of their own.
        if let Some(mishap) = &plain.transcript.mishap {
            let number = job.sequences[plain.transcript.begun().saturating_sub(1)];
            println!("Trying again, since with no layer sequence {number} {mishap}");
            self.tally.lock().unwrap().unsteady += 1;
            plain = self.runner.run(&job, LayerMode::Plain)?;
        }
        self.require_sound(&job, &plain)?;
        let mut dealt_with = job.sequences.len();
        for &mode in &self.options.modes {
            job.sequences.truncate(dealt_with);
            let run = self.runner.run(&job, mode)?;
            dealt_with = run.transcript.begun().max(1);
            self.tally
                .lock()
                .unwrap()
                .add_report(mode, run.report.as_ref());
            let mut differences = plain.transcript.differences(&run.transcript);
            differences.dedup_by_key(|it| job.sequences[it.place]);
            for difference in differences {
                if !self.has_found_enough() {
                    self.examine(&job, mode, &plain, &run, &difference)?;
                }
            }
            if self.has_found_enough() {
                break;
            }
        }
        (self.tally.lock().unwrap()).add_sequences(&plain.transcript, dealt_with);
        Ok(dealt_with.div_ceil(self.options.repeat.get().into()))
    }

    /// A plain run that goes wrong shows a fault of the fuzzer or of the driver, and none of the layer.
    fn require_sound(&self, job: &Job, plain: &Run) -> Result<()> {
        let transcript = &plain.transcript;
        let mut places = 0..transcript.begun();
        let refused = places.find_map(|place| {
            let line = transcript
                .lines(place)
                .find(|it| it.ends_with(UNEXPECTED))?;
            Some((place, line.to_owned()))
        });
        let last = transcript.begun().saturating_sub(1);
        if let Some((place, what)) = refused.or(transcript.mishap.clone().map(|it| (last, it))) {
            let file = self.save(job.sequences[place], LayerMode::Plain, plain)?;
            bail!(
                "sequence {} goes wrong with no layer: {what}\nThe transcript is in {file}",
                job.sequences[place]
            );
        }
        Ok(())
    }

    /// Reports a difference, with the smallest form of its sequence that still shows one.
    fn examine(
        &self,
        job: &Job,
        mode: LayerMode,
        plain: &Run,
        run: &Run,
        found: &Difference,
    ) -> Result<()> {
        let number = job.sequences[found.place];
        let alone = Job {
            sequences: vec![number; REPEATS],
            ..job.clone()
        };
        if mode != LayerMode::Plain {
            let again = self.runner.run(&alone, LayerMode::Plain)?.transcript;
            if let Some(own) = first_difference(&plain.transcript, found.place, &again) {
                println!("In sequence {number} the driver disagrees with itself:\n{own}");
                self.tally.lock().unwrap().unsteady += 1;
                return Ok(());
            }
        }
        self.tally.lock().unwrap().failures += 1;
        println!("Sequence {number} differs in mode {mode} (+) from no layer (-):\n{found}");
        let files = [
            self.save(number, LayerMode::Plain, plain)?,
            self.save(number, mode, run)?,
        ];
        println!(
            "It has the label {} in {}.",
            found.place,
            files.join(" and ")
        );
        if self.options.shrink > 0 {
            self.shrink(alone, mode)?;
        }
        Ok(())
    }

    fn shrink(&self, mut job: Job, mode: LayerMode) -> Result<()> {
        let try_job = |job: &Job| -> Result<Option<Difference>> {
            let plain = self.runner.run(job, LayerMode::Plain)?.transcript;
            // Default mode fuses only what eager mode has compiled.
            if mode == LayerMode::Default {
                self.runner.run(job, LayerMode::Eager)?;
            }
            let found = plain.differences(&self.runner.run(job, mode)?.transcript);
            Ok(found.into_iter().next().filter(|_| plain.mishap.is_none()))
        };
        let Some(mut difference) = try_job(&job)? else {
            println!("Alone it agrees, so it depends on timing or on the sequences before it.");
            return Ok(());
        };
        let steps = (0..MOST_STEPS).rev().map(Some);
        for step in steps.chain([None]).take(self.options.shrink) {
            let mut smaller = job.clone();
            smaller.skip.extend(step);
            smaller.quiet |= step.is_none();
            if let Some(found) = try_job(&smaller)? {
                (job, difference) = (smaller, found);
            }
        }
        let mut again = format!(
            "cargo xtask fuzz-calls --seed {} --first {} --cases 1 --repeat {REPEATS} --vocabulary {} --fresh {}",
            job.seed, job.sequences[0], job.vocabulary, job.fresh
        );
        again.extend(job.skip.iter().map(|step| format!(" --skip {step}")));
        again.extend(job.quiet.then_some(" --quiet"));
        again.extend(self.options.plant.map(|plant| format!(" --plant {plant}")));
        if !matches!(mode, LayerMode::Eager | LayerMode::Default) {
            again += &format!(" --modes {mode}");
        }
        println!("Shrunk:\n{difference}\nTo see it again: {again}");
        Ok(())
    }

    /// Keeps a whole transcript, and gives the file's name.
    fn save(&self, number: u64, mode: LayerMode, run: &Run) -> Result<String> {
        let name = format!(
            "target/fuzz-calls/{}-{number}-{mode}.txt",
            self.options.seed
        );
        let file = shell::root().join(&name);
        fs::create_dir_all(file.parent().context("it is in a folder")?)?;
        fs::write(&file, &run.text).with_context(|| format!("cannot write {name}"))?;
        Ok(name)
    }
}

/// Compares one sequence of a batch with each run of it alone.
fn first_difference(batch: &Transcript, place: usize, alone: &Transcript) -> Option<Difference> {
    (0..REPEATS).find_map(|repeat| batch.difference(alone, place, repeat))
}

/// The kernels as clang compiles them.
fn spirv() -> Result<Vec<u8>> {
    let run = |name: &str, arguments: &str, input: &[u8]| -> Result<_> {
        let tool = Tool::llvm(name, "compiling the fuzzer's kernels");
        let mut command = Command::new(tool.require("run `cargo xtask setup`")?);
        Ok(Child::run(command.args(arguments.split(' ')), input)?)
    };
    let options = "-x cl -cl-std=CL1.2 --target=spirv64 -O2 -DSALT=3 -emit-llvm -c - -o -";
    let bitcode = run("clang", options, kernels::SOURCE.as_bytes())?;
    run("llc", "-filetype=obj", &bitcode)
}
