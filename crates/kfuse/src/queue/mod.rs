//! Records launches on your own OpenCL queue or CUDA stream, and fuses them on the way.
//!
//! A [`Recording`] becomes a plan, in which memory that overlaps is one buffer. The [`Queue`] keeps
//! the kernels it has built under everything in that plan but the scalars' values, so a loop that
//! records the same launches again only sets arguments and launches.

mod build;
mod dump;
mod recording;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use fusion_engine::{Choice, Engine, Kind, Policy, Window};
use fusion_plan::{Source, SourceId};
use fusion_runtime::{Driver, Memory, Ready};

use crate::{Compiler, Error, ErrorKind, Options, Origin, Report};
use build::{Built, Order, Way, Workshop};
pub use recording::Recording;

/// How many built plans a queue keeps.
const CAPACITY: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// Fuses recorded launches and puts them on a driver's queue.
pub struct Queue<D: Driver> {
    /// One for each [`Way`].
    engines: [Engine<Built<D>, Error>; 3],
    workshop: Workshop<D>,
    /// What the current recording has.
    window: Window,
    fusion: bool,
    dump: Option<PathBuf>,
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
    /// As recorded, because fusion was cancelled, is turned off or is still being compiled
    /// [in the background](Queue::in_background), or because nothing was recorded.
    AsRecorded,
    /// As recorded, because fusion failed for this reason.
    Fallback(Error),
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
        Self {
            engines: std::array::from_fn(|_| Engine::new(Policy::Eager, CAPACITY)),
            workshop: Workshop::new(driver, sources.into_iter().collect(), compiler, options),
            window: Window::typed(),
            fusion: fusion_engine::settings::is_fusion_on(),
            dump: fusion_engine::settings::path("KFUSE_DUMP"),
        }
    }

    /// Has another thread compile each new kind of recording, which runs as recorded until that is
    /// done. A result's last bits can then depend on timing, since the driver's own build may round
    /// otherwise. Dropping the queue waits for the compilation that is under way.
    #[must_use]
    pub fn in_background(mut self) -> Self {
        self.engines[Way::Fused as usize].set_policy(Policy::Background);
        self
    }

    /// Makes more kernels available to later recordings. What has been built is kept.
    pub fn add_source(&mut self, source: Source) -> SourceId {
        self.workshop.sources.push(source);
        // A recording may have failed for lack of these kernels.
        let kinds = self.engines.iter_mut().flat_map(Engine::kinds);
        kinds.for_each(Kind::forget_failure);
        SourceId(self.workshop.sources.len() - 1)
    }

    /// Starts to record. Nothing reaches the device until the recording is completed or cancelled.
    pub fn record(&mut self) -> Recording<'_, D> {
        Recording::new(self)
    }

    /// Queues the window's commands in the first of the ways that works.
    fn submit(&mut self, given: &[Memory<D>], ways: &[Way]) -> Result<Outcome, Error> {
        self.window.close(Memory::<D>::ALIGNMENT);
        if self.window.launches().is_empty() {
            self.window.plan(self.workshop.sources.clone())?;
            return Ok(Outcome::AsRecorded);
        }
        if let Some(folder) = &self.dump
            && !(ways.iter()).any(|&way| self.engines[way as usize].knows(&self.window))
        {
            let plan = self.window.plan(self.workshop.sources.clone())?;
            let memory = (0..plan.buffers.len()).map(|it| joined(&self.window, given, it));
            dump::write_and_tell(folder, &self.workshop.driver, plan, memory);
        }
        let (mut unfusable, mut refusal) = (None, None);
        for &way in ways {
            if way == Way::Fused && !self.fusion
                || way == Way::Direct && !self.workshop.can_be_direct()
            {
                continue;
            }
            match self.ready(way, given) {
                // After this point some launches may be queued, so there is no other way to try.
                Ok(Some((ready, outcome))) => {
                    ready.enqueue()?;
                    return Ok(unfusable.map_or(outcome, Outcome::Fallback));
                }
                Ok(None) => {}
                Err(error) if way == Way::Fused => unfusable = Some(error),
                Err(error) => drop(refusal.get_or_insert(error)),
            }
        }
        Err(refusal.expect("an unfused way is always tried, and is built at once"))
    }

    /// `None` while it is being compiled.
    fn ready(
        &mut self,
        way: Way,
        given: &[Memory<D>],
    ) -> Result<Option<(Ready<'_, D>, Outcome)>, Error> {
        let window = &self.window;
        if let Some(flaw) = window.memory().flaw().filter(|_| way != Way::Direct) {
            return Err(Error::new(ErrorKind::Input, flaw));
        }
        let kind = self.engines[way as usize].see(window, &Order(&self.workshop, way));
        let built = match kind.choice() {
            Choice::Ready(form) => &mut form.code,
            Choice::Failed(error) => return Err(error.clone()),
            Choice::Waiting | Choice::Exhausted => return Ok(None),
        };
        let scalars = built.scalars.iter().map(|&it| window.scalars()[it].number);
        let buffers = built.buffers.iter().map(|&it| joined(window, given, it));
        let ready = (built.executable).bind(&scalars.collect::<Vec<_>>(), buffers.collect())?;
        let outcome = built.outcome.clone();
        if let Outcome::Fused { origin, .. } = &mut built.outcome {
            *origin = Origin::Memory;
        }
        Ok(Some((ready, outcome)))
    }
}

/// The memory of one of the buffers of a window's plan.
fn joined<D: Driver>(window: &Window, given: &[Memory<D>], buffer: usize) -> Memory<D> {
    let memory = window.memory();
    given[memory.firsts[buffer]].widened_to(&memory.buffers[buffer])
}
