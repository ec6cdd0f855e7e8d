//! Makes a recording's plan ready to launch, in one of three ways.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use fusion_engine::{Builder, Form, Guard, Task, Window};
use fusion_plan::{Plan, Source};
use fusion_runtime::{Driver, Executable, Programs};

use super::Outcome;
use crate::{Compiler, Error, ErrorKind, Options, Origin};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    Fused,
    /// The driver gets the sources themselves.
    Direct,
    /// Compiled by kfuse with one launch for each, for what the driver cannot take directly.
    Unfused,
}

/// All that a queue builds with.
#[derive(Clone)]
pub(super) struct Workshop<D: Driver> {
    pub driver: D,
    pub sources: Vec<Source>,
    compiler: Compiler,
    options: Options,
    /// The sources as the driver builds them, shared by all that runs [`Way::Direct`].
    direct: Arc<Mutex<Programs<D>>>,
    has_compiled: Arc<AtomicBool>,
}

/// A workshop, and the way in which it is to build.
pub(super) struct Order<'a, D: Driver>(pub &'a Workshop<D>, pub Way);

pub(super) struct Built<D: Driver> {
    pub executable: Executable<D>,
    /// For each of the executable's buffers and scalars, its index in the recorded plan.
    pub buffers: Vec<usize>,
    pub scalars: Vec<usize>,
    /// What to report on the next use.
    pub outcome: Outcome,
}

impl<D: Driver> Builder for Order<'_, D> {
    type Code = Built<D>;
    type Error = Error;

    fn task(&self, window: &Window, _: &[Vec<u8>]) -> Task<Built<D>, Error> {
        let (workshop, way) = (self.0.clone(), self.1);
        let plan = window.plan(workshop.sources.clone());
        Box::new(move || {
            Ok(Form {
                guard: Guard::default(),
                code: workshop.build(way, &plan?)?,
                race: Arc::default(),
            })
        })
    }

    fn is_transient(error: &Error) -> bool {
        matches!(error.kind(), ErrorKind::Tool | ErrorKind::Device)
    }
}

impl<D: Driver> Workshop<D> {
    pub fn new(driver: &D, sources: Vec<Source>, compiler: Compiler, options: Options) -> Self {
        Self {
            driver: driver.clone(),
            sources,
            compiler,
            options,
            direct: Arc::default(),
            has_compiled: Arc::default(),
        }
    }

    pub fn can_be_direct(&self) -> bool {
        (self.sources.iter()).all(|source| self.driver.accepts(source.kind))
    }

    fn build(&self, way: Way, recorded: &Plan) -> Result<Built<D>, Error> {
        if way == Way::Direct {
            let mut programs = self.direct.lock().unwrap_or_else(PoisonError::into_inner);
            let executable = Executable::sharing(&self.driver, recorded, &mut programs)?;
            return Built::new(executable, recorded, recorded, Outcome::AsRecorded);
        }
        let mut options = self.options.clone().suited_to(&self.driver)?;
        if way == Way::Unfused {
            (options.unfused, options.fast_math) = (true, false);
        }
        let fused = self.compiler.fuse(recorded, &options)?;
        if fused.origin == Origin::Compiled && !self.has_compiled.swap(true, Ordering::Relaxed) {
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
        let executable = Executable::new(&self.driver, &fused.plan)?;
        Built::new(executable, &fused.plan, recorded, outcome)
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
