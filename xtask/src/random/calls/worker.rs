//! The process that makes the calls. It prints one transcript for each thread of each sequence.

use std::fs;
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result};
use fastrand::Rng;
use serde::{Deserialize, Serialize};

use super::binding::Driver;
use super::phrase::{self, Features};
use super::programs::Programs;
use super::session::{Queues, Repertoire, Session};

/// So many consecutive sequences share a vocabulary.
pub const EPOCH: u64 = 500;

/// No sequence has more steps.
pub const MOST_STEPS: u64 = 7;

/// The last line of a worker that got through its job.
pub const END: &str = "end";

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub seed: u64,
    /// All of one epoch. A number may come several times.
    pub sequences: Vec<u64>,
    pub vocabulary: usize,
    pub fresh: f64,
    /// The steps to leave out.
    pub skip: Vec<u64>,
    pub quiet: bool,
    /// The kernels as SPIR-V.
    pub il: PathBuf,
}

pub fn run(job: &str) -> Result<()> {
    let job: Job = serde_json::from_str(job).context("the worker's job cannot be read")?;
    // Callbacks may need it until the process ends.
    let driver: &'static Driver = Box::leak(Box::new(Driver::open()?));
    let programs = Programs::new(driver, fs::read(&job.il)?);
    let features = Features {
        usm: driver.has_usm(),
        il: driver.takes_il,
    };
    let epoch = job.sequences.first().map_or(0, |number| number / EPOCH);
    let repertoire = Repertoire {
        vocabulary: phrase::vocabulary(&mut job.rng(&[epoch]), job.vocabulary, features),
        features,
        fresh: job.fresh,
    };
    for (place, &number) in job.sequences.iter().enumerate() {
        job.run_sequence(place, number, &programs, &repertoire);
    }
    println!("{END}");
    Ok(())
}

impl Job {
    fn run_sequence(
        &self,
        place: usize,
        number: u64,
        programs: &Programs,
        repertoire: &Repertoire,
    ) {
        let (driver, mut rng) = (programs.driver, self.rng(&[number, 0]));
        let threads = if rng.u8(..20) == 0 { rng.u64(2..=3) } else { 1 };
        // On one queue their commands mix, which makes windows that never recur.
        let shares_queue = threads > 1 && rng.f64() * 100.0 < 10.0 * self.fresh;
        let shared = shares_queue.then(|| driver.silently().queue(driver.context, 0));
        let run_thread = |thread: u64| {
            let mut rng = self.rng(&[number, 1, thread]);
            let steps = rng.u64(2..=MOST_STEPS);
            let calls = driver.transcribed(format!("{place}\t{thread}"));
            // Intel's runtime for CPUs can deadlock if two threads wait, and one for an out-of-order queue.
            let queues = Queues {
                shared,
                may_be_out_of_order: threads == 1,
            };
            let mut session = Session::new(calls, programs, rng, self.quiet, queues);
            for step in (0..steps).filter(|step| !self.skip.contains(step)) {
                // A seed of its own keeps a step much the same when others are left out.
                session.rng = self.rng(&[number, 2, thread, step]);
                session.step(repertoire);
            }
            session.end();
        };
        thread::scope(|scope| {
            for thread in 1..threads {
                scope.spawn(move || run_thread(thread));
            }
            run_thread(0);
        });
        if let Some(queue) = shared {
            driver.silently().release(queue);
        }
    }

    fn rng(&self, path: &[u64]) -> Rng {
        let mix =
            |mut rng: Rng, part: &u64| Rng::with_seed(rng.u64(..) ^ Rng::with_seed(*part).u64(..));
        path.iter().fold(Rng::with_seed(!self.seed), mix)
    }
}
