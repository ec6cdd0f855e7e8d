//! The entry point: a plan goes in, through the caches, and a fused plan comes out.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use fusion_plan::{Plan, SourceKind};
use fusion_runtime::{Device, DeviceError, Session};
use fusion_schedule::Report;

use crate::cache::{Entry, Key, MemoryCache};
use crate::{DiskCache, Error, ErrorKind, Options, pipeline};

/// Fuses plans, and remembers the results. Threads may share one, and clones share its caches.
#[derive(Clone)]
pub struct Compiler {
    memory: Arc<MemoryCache>,
    disk: Option<DiskCache>,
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
    /// Compiling or parsing the sources, and linking them.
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
        let memory = Arc::new(MemoryCache::new());
        Self { memory, disk }
    }

    /// Its disk cache.
    pub fn disk(&self) -> Option<&DiskCache> {
        self.disk.as_ref()
    }

    /// Fuses what can be proved safe to fuse, and generates the code.
    ///
    /// A plan that differs from an earlier one only in its scalars' values compiles nothing.
    pub fn fuse(&self, plan: &Plan, options: &Options) -> Result<Fused, Error> {
        catching_panics(|| self.find_or_compile(plan, options))
    }

    /// Starts the code generator for the target of `options` in the background, so that the first
    /// [`fuse`](Self::fuse) need not wait for it. Call it while your program starts up.
    pub fn warm_up(&self, options: &Options) -> Result<(), Error> {
        catching_panics(|| pipeline::translate(&Plan::default(), options, options.emit).map(drop))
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
            let plan = catching_panics(|| pipeline::to_bitcode(plan, options))?;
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

    fn find_or_compile(&self, plan: &Plan, options: &Options) -> Result<Fused, Error> {
        let key = Key::new(plan, options);
        // An untyped scalar got its type from the first request's value, and may need another.
        let hit = |entry: &Entry, origin| {
            let fused = entry.is_current().then(|| Fused::new(entry, plan, origin));
            fused?.ok()
        };
        let remembered = key.as_ref().and_then(|key| self.memory.get(key));
        if let Some(fused) = remembered.and_then(|entry| hit(&entry, Origin::Memory)) {
            return Ok(fused);
        }

        let disk = self.disk.as_ref();
        let place = disk.and_then(|disk| Some((disk, key.as_ref()?.lasting()?)));
        let stored = place.as_ref().and_then(|(disk, key)| {
            let entry = Entry::decode(&disk.read(key)?)?;
            Some((hit(&entry, Origin::Disk)?, entry))
        });
        let (fused, entry) = match stored {
            Some(found) => found,
            None => {
                let (entry, timings) = pipeline::compile(plan, options)?;
                let fused = Fused::new(&entry, plan, Origin::Compiled)?;
                (Fused { timings, ..fused }, entry)
            }
        };

        // A source may have been saved while it was being compiled.
        if let Some(key) = key.filter(|key| Some(key) == Key::new(plan, options).as_ref()) {
            if let Some((disk, key)) = place.filter(|_| fused.origin == Origin::Compiled)
                && let Some(bytes) = entry.encode()
            {
                disk.write(&key, &bytes);
            }
            self.memory.put(key, Arc::new(entry));
        }
        Ok(fused)
    }
}

impl Fused {
    fn new(entry: &Entry, request: &Plan, origin: Origin) -> Result<Self, Error> {
        Ok(Self {
            plan: entry.plan_for(request)?,
            code: entry.code.clone(),
            report: entry.report.clone(),
            origin,
            timings: Timings::default(),
            has_state: entry.has_state,
        })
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

/// Each request has an LLVM context of its own, so a panic leaves nothing behind half-changed.
fn catching_panics<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
        let message = format!("a bug in kfuse: {}", cause.unwrap_or("it panicked"));
        Err(Error::new(ErrorKind::Internal, message))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_an_internal_error() {
        let index = 3;
        let error = catching_panics::<()>(|| panic!("no stage {index}")).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Internal);
        assert_eq!(error.message(), "a bug in kfuse: no stage 3");
    }
}
