//! The entry point: a plan goes in, through the caches, and a fused plan comes out.

use std::sync::Arc;
use std::time::Duration;

use fusion_frontend::{Loads, without_unloaded};
use fusion_plan::{Plan, SourceKind};
use fusion_runtime::{Device, DeviceError, Session};
use fusion_schedule::Report;

use crate::cache::{Entry, Key, KnownLoads, Request, Store, Translated};
use crate::error::catching_panics;
use crate::{DiskCache, Emit, Error, Options, pipeline};

/// Fuses plans, and remembers the results. Threads may share one, and clones share its caches.
#[derive(Clone)]
pub struct Compiler {
    caches: Option<Arc<Caches>>,
    disk: Option<DiskCache>,
}

struct Caches {
    fused: Store<Entry>,
    translations: Store<Translated>,
    loads: KnownLoads,
}

/// What [`Compiler::fuse`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fused {
    /// The launches to make in place of the original ones, with their ranges and arguments. Buffers
    /// and scalars keep their names but not their ids, and temporaries that need no memory are
    /// gone. Its one source is [`code`](Self::code), unless plans have no [`SourceKind`] for that.
    ///
    /// The code counts on buffers that do not overlap, and that start at multiples of 16 bytes.
    pub plan: Plan,
    /// The fused kernels, in the form that [`Options::emit`] asked for.
    pub code: Arc<[u8]>,
    /// Every decision, with its reason.
    pub report: Arc<Report>,
    /// Whether it was compiled or found in a cache.
    pub origin: Origin,
    /// The time of each phase. All are zero after a hit in a cache.
    pub timings: Timings,
    /// Whether the code has its own copy of a program-scope variable that kernels can write.
    #[cfg_attr(not(any(feature = "opencl", feature = "cuda")), allow(dead_code))]
    pub(crate) has_state: bool,
}

/// Where a result came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Origin {
    /// It was compiled for this request.
    Compiled,
    /// The [`DiskCache`] had it.
    Disk,
    /// This [`Compiler`] had given it before.
    Memory,
}

/// The time that each phase of a compilation took.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timings {
    /// Compiling the sources or finding them in a cache, parsing them, and linking them.
    pub load: Duration,
    /// Specializing, proving, fusing and optimizing.
    pub fuse: Duration,
    /// Generating the code, or printing it.
    pub emit: Duration,
}

impl Compiler {
    /// A compiler with the user's disk cache, unless [`DiskCache::from_env`] says that it is off.
    pub fn new() -> Self {
        Self::with_disk(DiskCache::from_env())
    }

    /// A compiler with this disk cache, or with none.
    pub fn with_disk(disk: Option<DiskCache>) -> Self {
        let caches = Some(Arc::new(Caches {
            fused: Store::new(disk.clone()),
            translations: Store::new(disk.clone()),
            loads: KnownLoads::new(),
        }));
        Self { caches, disk }
    }

    /// A compiler for a single request, which spends no time on remembering it.
    #[doc(hidden)]
    pub fn without_caches() -> Self {
        let (caches, disk) = (None, None);
        Self { caches, disk }
    }

    /// Its disk cache.
    pub fn disk(&self) -> Option<&DiskCache> {
        self.disk.as_ref()
    }

    /// Fuses what can be proved safe to fuse, and generates the code.
    ///
    /// A plan that differs from an earlier one only in its scalars' values compiles nothing. One
    /// with the same sources does not translate them again. A thread that asks for what another is
    /// compiling waits for that result.
    pub fn fuse(&self, plan: &Plan, options: &Options) -> Result<Fused, Error> {
        catching_panics(|| {
            let plan = without_unloaded(plan, |ptx| match &self.caches {
                Some(caches) => caches.loads.of(ptx),
                None => Arc::new(Loads::of(ptx)),
            });
            let request = Fusing {
                plan: &plan,
                options,
                translations: self.translations(),
            };
            match &self.caches {
                Some(caches) => caches.fused.answer(&request),
                None => Ok(request.make()?.1),
            }
        })
    }

    /// Starts the code generator for the target of `options` in the background, so that the first
    /// [`fuse`](Self::fuse) need not wait for it. Call it while your program starts up.
    pub fn warm_up(&self, options: &Options) -> Result<(), Error> {
        let plan = Plan::default();
        catching_panics(|| pipeline::translate(&plan, options, Some(options.emit), None).map(drop))
    }

    /// Loads a plan on a device as it is written. Nothing is fused, and of `options` only those that
    /// choose the backend count. Gives the plan that the session's ids refer to, and the session,
    /// whose buffers the caller fills.
    ///
    /// A device that takes LLVM IR gets what the front end made. Any other gets the sources
    /// themselves if it can take them, and otherwise code compiled as for [`Options::unfused`].
    pub fn load(
        &self,
        plan: &Plan,
        device: &dyn Device,
        options: &Options,
    ) -> Result<(Plan, Box<dyn Session>), Error> {
        plan.validate()?;
        if device.accepts(SourceKind::Bitcode) {
            let plan =
                catching_panics(|| pipeline::to_bitcode(plan, options, self.translations()))?;
            let session = device.load(&plan)?;
            return Ok((plan, session));
        }
        if plan.sources.iter().all(|it| device.accepts(it.kind)) {
            match device.load(plan) {
                Err(DeviceError::NeedsCompiling(_)) => {}
                session => return Ok((plan.clone(), session?)),
            }
        }
        let unfused = Options {
            unfused: true,
            fast_math: false,
            ..options.clone()
        };
        let plan = self.fuse(plan, &unfused.suited_to(device)?)?.plan;
        let session = device.load(&plan)?;
        Ok((plan, session))
    }

    pub(crate) fn translations(&self) -> Option<&Store<Translated>> {
        Some(&self.caches.as_ref()?.translations)
    }
}

/// A call of [`Compiler::fuse`].
struct Fusing<'a> {
    plan: &'a Plan,
    options: &'a Options,
    translations: Option<&'a Store<Translated>>,
}

impl Request for Fusing<'_> {
    type Entry = Entry;
    type Answer = Fused;

    /// Both forms of the code share an entry.
    fn key(&self) -> Option<Key> {
        let mut options = self.options.clone();
        options.emit = Emit::Llvm;
        Key::new(self.plan, &options)
    }

    /// An untyped scalar got its type from the first request's value, and may need another.
    fn recall(&self, entry: &Entry, origin: Origin) -> Option<Fused> {
        self.fused(entry, origin)?.ok()
    }

    fn make(&self) -> Result<(Entry, Fused), Error> {
        let (entry, timings) = pipeline::compile(self.plan, self.options, self.translations)?;
        let fused = self.fused(&entry, Origin::Compiled);
        let fused = fused.expect("the form that was asked for is made")?;
        Ok((entry, Fused { timings, ..fused }))
    }

    /// An error can be about a scalar's value or the generator, and points into the plan's text.
    fn particulars(&self) -> String {
        let Plan {
            scalars,
            buffers,
            steps,
            ..
        } = self.plan;
        format!("{:?}", (self.options.emit, scalars, buffers, steps))
    }
}

impl Fusing<'_> {
    /// `None` if the entry lacks the form of code that is asked for.
    fn fused(&self, entry: &Entry, origin: Origin) -> Option<Result<Fused, Error>> {
        let code = entry.code(self.options.emit)?;
        Some(entry.plan_for(self.plan, code).map(|plan| Fused {
            plan,
            code: code.bytes.clone(),
            report: entry.report.clone(),
            origin,
            timings: Timings::default(),
            has_state: entry.has_state,
        }))
    }
}

impl Default for Compiler {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Compiler {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Compiler");
        fields.field("disk", &self.disk).finish_non_exhaustive()
    }
}
