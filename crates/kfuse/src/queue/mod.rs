//! Records launches on your own OpenCL queue or CUDA stream, and fuses them on the way.
//!
//! A [`Recording`] becomes a plan, in which memory that overlaps is one buffer. The [`Queue`] keeps
//! the kernels it has built under everything in that plan but the scalars' values, so a loop that
//! records the same launches again only sets arguments and launches.

mod dump;
mod recording;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use fusion_plan::{Plan, Source};
use fusion_runtime::{Driver, Executable, Ready};
use lru::LruCache;

use crate::{Compiler, Error, ErrorKind, Options, Origin, Report};
pub use recording::Recording;
use recording::{Resolved, Shape};

/// How many built plans a queue keeps.
const CAPACITY: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// Fuses recorded launches and puts them on a driver's queue.
pub struct Queue<D: Driver> {
    driver: D,
    sources: Vec<Source>,
    compiler: Compiler,
    options: Options,
    fusion: bool,
    dump: Option<PathBuf>,
    /// Failures too, so that a loop does not pay for one at every step.
    built: LruCache<(Way, Shape), Result<Built<D>, Failure>>,
    /// The sources as the driver builds them, shared by all that runs [`Way::Direct`].
    direct: Option<Executable<D>>,
}

/// How the launches of a [`Recording`] were queued.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Outcome {
    /// Fused as far as that could be proved safe.
    #[non_exhaustive]
    Fused {
        /// Every decision, with its reason.
        report: Arc<Report>,
        /// Whether this recording had to be compiled.
        origin: Origin,
    },
    /// As recorded, because fusion was cancelled or is turned off, or nothing was recorded.
    AsRecorded,
    /// As recorded, because fusion failed for this reason.
    Fallback(Error),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Way {
    Fused,
    /// The driver gets the sources themselves.
    Direct,
    /// Compiled by kfuse with one launch for each, for what the driver cannot take directly.
    Unfused,
}

struct Built<D: Driver> {
    executable: Executable<D>,
    /// For each of the executable's buffers and scalars, its index in the recorded plan.
    buffers: Vec<usize>,
    scalars: Vec<usize>,
    /// What to report on the next use.
    outcome: Outcome,
}

struct Failure {
    error: Error,
    /// How often it has been reported.
    reports: u64,
}

impl<D: Driver> Queue<D> {
    /// A queue for the kernels in `sources`. It reads `KFUSE_FUSION` and `KFUSE_DUMP` now.
    pub fn new(driver: &D, sources: impl IntoIterator<Item = Source>) -> Self {
        Self::with_compiler(driver, sources, Compiler::new(), Options::default())
    }

    /// Like [`Queue::new`], with your own compiler, whose caches it shares, and options.
    pub fn with_compiler(
        driver: &D,
        sources: impl IntoIterator<Item = Source>,
        compiler: Compiler,
        options: Options,
    ) -> Self {
        let fusion = std::env::var("KFUSE_FUSION")
            .unwrap_or_default()
            .to_ascii_lowercase();
        Self {
            driver: driver.clone(),
            sources: sources.into_iter().collect(),
            compiler,
            options,
            fusion: !matches!(fusion.trim(), "off" | "0" | "false" | "no"),
            dump: std::env::var_os("KFUSE_DUMP")
                .filter(|folder| !folder.is_empty())
                .map(PathBuf::from),
            built: LruCache::new(CAPACITY),
            direct: None,
        }
    }

    /// Starts to record. Nothing reaches the device until the recording is completed or cancelled.
    pub fn record(&mut self) -> Recording<'_, D> {
        Recording::new(self)
    }

    /// A plan with the queue's sources and nothing else.
    fn empty_plan(&self) -> Plan {
        let mut plan = Plan::default();
        plan.sources.clone_from(&self.sources);
        plan
    }

    fn can_be_direct(&self) -> bool {
        (self.sources.iter()).all(|source| self.driver.accepts(source.kind))
    }

    /// Queues the launches in the first of the ways that works.
    fn submit(&mut self, recorded: &Resolved<D>, ways: &[Way]) -> Result<Outcome, Error> {
        let plan = &recorded.plan;
        if plan.steps.is_empty() {
            return Ok(Outcome::AsRecorded);
        }
        if let Some(folder) = &self.dump
            && !ways
                .iter()
                .any(|&way| self.built.contains(&(way, recorded.shape.clone())))
        {
            dump::write_and_tell(folder, &self.driver, recorded);
        }
        let (mut unfusable, mut refusal) = (None, None);
        for &way in ways {
            if way == Way::Fused && !self.fusion || way == Way::Direct && !self.can_be_direct() {
                continue;
            }
            match self.ready(way, recorded) {
                // After this point some launches may be queued, so there is no other way to try.
                Ok((ready, outcome)) => {
                    ready.enqueue()?;
                    return Ok(unfusable.map_or(outcome, Outcome::Fallback));
                }
                Err(error) if way == Way::Fused => unfusable = Some(error),
                Err(error) => drop(refusal.get_or_insert(error)),
            }
        }
        Err(refusal.expect("an unfused way is always tried"))
    }

    fn ready(
        &mut self,
        way: Way,
        recorded: &Resolved<D>,
    ) -> Result<(Ready<'_, D>, Outcome), Error> {
        if let Some(flaw) = recorded.flaw.filter(|_| way != Way::Direct) {
            return Err(Error::new(ErrorKind::Input, flaw));
        }
        let key = (way, recorded.shape.clone());
        let reports = match self.built.peek(&key) {
            None => Some(0),
            Some(Err(failure)) if failure.is_worth_a_retry() => Some(failure.reports),
            Some(_) => None,
        };
        if let Some(reports) = reports {
            let built = self.build(way, &recorded.plan);
            let built = built.map_err(|error| Failure { error, reports });
            self.built.put(key.clone(), built);
        }
        let built = self.built.get_mut(&key).expect("it was just put there");
        let built = built.as_mut().map_err(Failure::report)?;
        let scalars: Vec<_> = built
            .scalars
            .iter()
            .map(|&index| recorded.plan.scalars[index].value.number)
            .collect();
        let buffers = built
            .buffers
            .iter()
            .map(|&index| recorded.memory[index].clone());
        let ready = built.executable.bind(&scalars, buffers.collect())?;
        let outcome = built.outcome.clone();
        if let Outcome::Fused { origin, .. } = &mut built.outcome {
            *origin = Origin::Memory;
        }
        Ok((ready, outcome))
    }

    fn build(&mut self, way: Way, recorded: &Plan) -> Result<Built<D>, Error> {
        if way == Way::Direct {
            let sources = self.empty_plan();
            let direct = match &mut self.direct {
                Some(direct) => direct,
                empty => empty.insert(Executable::new(&self.driver, &sources)?),
            };
            return Built::new(
                direct.for_plan(recorded)?,
                recorded,
                recorded,
                Outcome::AsRecorded,
            );
        }
        let mut options = self.options.clone().suited_to(&self.driver)?;
        if way == Way::Unfused {
            (options.unfused, options.fast_math) = (true, false);
        }
        let fused = self.compiler.fuse(recorded, &options)?;
        if fused.origin == Origin::Compiled && self.built.is_empty() {
            // More sizes tend to follow, and starting the generator is most of what they cost.
            // If that fails, the next compilation says why.
            options.arch.clone_from(&fused.plan.arch);
            let _ = self.compiler.warm_up(&options);
        }
        // All that runs directly shares one program, and so its variables.
        if way == Way::Fused && fused.has_state && self.can_be_direct() {
            return Err(Error::new(
                ErrorKind::Input,
                "a kernel uses a program-scope variable, which fused code would not share with \
                 other recordings; keep it in a buffer",
            ));
        }
        let outcome = match way {
            Way::Fused => Outcome::Fused {
                report: fused.report,
                origin: fused.origin,
            },
            _ => Outcome::AsRecorded,
        };
        Built::new(
            Executable::new(&self.driver, &fused.plan)?,
            &fused.plan,
            recorded,
            outcome,
        )
    }
}

impl Failure {
    /// A tool that was killed or a device that was full may work next time, but a missing tool
    /// will not, so the tries get rarer.
    fn is_worth_a_retry(&self) -> bool {
        matches!(self.error.kind(), ErrorKind::Tool | ErrorKind::Device)
            && self.reports.is_power_of_two()
    }

    fn report(&mut self) -> Error {
        self.reports += 1;
        self.error.clone()
    }
}

impl<D: Driver> Built<D> {
    fn new(
        executable: Executable<D>,
        plan: &Plan,
        recorded: &Plan,
        outcome: Outcome,
    ) -> Result<Self, Error> {
        let buffers = plan
            .buffers
            .iter()
            .map(|buffer| Some(recorded.buffer_named(&buffer.name)?.0));
        let scalars = plan
            .scalars
            .iter()
            .map(|scalar| Some(recorded.scalar_named(&scalar.name)?.0));
        match (buffers.collect(), scalars.collect()) {
            (Some(buffers), Some(scalars)) => Ok(Self {
                executable,
                buffers,
                scalars,
                outcome,
            }),
            _ => Err(Error::new(
                ErrorKind::Internal,
                "the fused plan has a buffer or scalar that was not recorded",
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tool_or_device_is_tried_again_and_ever_more_rarely() {
        let retries = |kind| {
            let error = Error::new(kind, "");
            let mut failure = Failure { error, reports: 0 };
            let is_retried = |_: &u32| {
                failure.report();
                failure.is_worth_a_retry()
            };
            (2..20).filter(is_retried).collect::<Vec<_>>()
        };
        assert_eq!(retries(ErrorKind::Tool), [2, 3, 5, 9, 17]);
        assert_eq!(retries(ErrorKind::Device), [2, 3, 5, 9, 17]);
        assert!(retries(ErrorKind::Input).is_empty());
    }
}
