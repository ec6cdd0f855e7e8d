//! The plan's launches on code that the vendor's compiler has built.
//!
//! The unfused side comes from kfuse's own pipeline, and so shares whatever that loses against the
//! vendor's. A baseline goes to the driver as it is.

use std::path::{Path, PathBuf};

use kfuse::plan::{Content, SourceId};
use kfuse::runtime::{Device, DeviceError, Session};
use kfuse::{Plan, Source, SourceKind, Step};

use crate::check::differs;
use crate::compare::Tolerance;
use crate::data::Data;
use crate::failure::Failure;
use crate::input::is_same;
use crate::pair::{Externals, Pair};
use crate::terminal;

pub struct Baseline {
    plan: Plan,
    /// What messages call it.
    name: String,
}

/// How its results compare with the unfused plan's.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Results {
    Equal,
    /// A source leaves some rounding to its compiler.
    OnlyRoundingDiffers,
}

impl Baseline {
    /// The plan with `files` in place of its sources, if there are any and the device takes them.
    pub fn new(
        files: &[PathBuf],
        original: &Plan,
        device: &dyn Device,
    ) -> Result<Option<Self>, Failure> {
        if files.is_empty() {
            return Ok(None);
        }
        let mut plan = original.clone();
        plan.sources.clear();
        for file in files {
            let within = |it: Failure| it.within(format_args!("baseline `{}`", file.display()));
            plan.sources
                .push(source(file, original, device).map_err(within)?);
        }
        let namesake = |id: SourceId| {
            let name = &original.sources[id.0].name;
            plan.sources.iter().position(|it| it.name == *name)
        };
        let renumbered: Vec<_> = (0..original.sources.len())
            .map(SourceId)
            .map(namesake)
            .collect();
        renumber(&mut plan.steps, &renumbered);
        for buffer in &mut plan.buffers {
            buffer.source = buffer.source.and_then(|id| renumbered[id.0]).map(SourceId);
        }
        Externals::Skip.apply(&mut plan);
        let files: Vec<_> = files.iter().map(|it| it.to_string_lossy()).collect();
        let name = format!("baseline `{}`", files.join("`, `"));
        Ok(Some(Self { plan, name }))
    }

    /// Loads it, runs it once, and compares its results with those of the unfused plan.
    pub fn start(
        &self,
        pair: &Pair,
        device: &dyn Device,
        (expected, tolerance): (&Data, Tolerance),
    ) -> Result<(Box<dyn Session>, Results), Failure> {
        let started = terminal::with_progress("Checking", || pair.start(device, &self.plan));
        let (session, actual) = started.map_err(|error| self.failure(error))?;
        let buffers = &pair.unfused.buffers;
        let differences = tolerance.differences(buffers, expected, &actual);
        if differences.is_empty() {
            Ok((session, Results::Equal))
        } else if tolerance.is_only_rounding(buffers, expected, &actual) {
            Ok((session, Results::OnlyRoundingDiffers))
        } else {
            let name = &self.name;
            let heading = format!("the {name} differs from the unfused plan, so nothing was timed");
            Err(differs(&heading, &differences).with_help(
                "build it from the same kernels with the same macros; \
                 fast math and float atomics need --tolerance",
            ))
        }
    }

    fn failure(&self, error: DeviceError) -> Failure {
        let help = match error {
            DeviceError::BadPlan(_) => Some(
                "a baseline has every kernel that the plan launches, with the same parameters, \
                 built for this device",
            ),
            DeviceError::NeedsCompiling(_) => {
                Some("the driver cannot take this plan as it is written, so it has no baseline")
            }
            _ => None,
        };
        let failure = Failure::from(error).within(&self.name);
        help.into_iter().fold(failure, Failure::with_help)
    }
}

/// A file that stands for one of the plan's own sources, and is of its kind, gets that one's options.
fn source(file: &Path, plan: &Plan, device: &dyn Device) -> Result<Source, Failure> {
    let loaded = "--device cuda takes .ptx, and --device opencl takes .spv or .cl";
    let mut source = Source::from_file(file).map_err(|it| Failure::from(it).with_help(loaded))?;
    let is_vendors =
        [SourceKind::Ptx, SourceKind::SpirV, SourceKind::OpenCl].contains(&source.kind);
    if !is_vendors || !device.accepts(source.kind) {
        let (device, kind) = (device.description(), source.kind.extension());
        let problem = format!("{device} cannot load a .{kind} file as it is");
        return Err(Failure::input(problem).with_help(loaded));
    }
    source.bytes()?;
    let is_it = |it: &&Source| matches!(&it.content, Content::File(own) if is_same(own, file));
    let is_like = |it: &&Source| it.name == source.name && it.kind == source.kind;
    let own = || plan.sources.iter();
    if let Some(own) = own().find(is_it).or_else(|| own().find(is_like)) {
        (source.name, source.options) = (own.name.clone(), own.options.clone());
    }
    Ok(source)
}

/// A launch that names its source keeps it if a file has that name, and otherwise looks in all.
fn renumber(steps: &mut [Step], sources: &[Option<usize>]) {
    for step in steps {
        match step {
            Step::Launch(launch) => {
                launch.source = launch.source.and_then(|id| sources[id.0]).map(SourceId);
            }
            Step::Repeat { body, .. } => renumber(body, sources),
            _ => {}
        }
    }
}
