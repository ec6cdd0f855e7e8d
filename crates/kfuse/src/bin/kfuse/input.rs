//! The plan that a command works on, and the options that several commands share.

use std::ops::Range;
use std::path::{Path, PathBuf};

use kfuse::plan::{Content, Init, Override, SourceKind};
use kfuse::runtime::DeviceError;
use kfuse::{Compiler, DiskCache, Fused, Options, Plan, Processor, Step};

use crate::failure::Failure;
use crate::terminal;

#[derive(clap::Args)]
pub struct PlanArgs {
    /// The plan, a TOML file
    #[arg(value_hint = clap::ValueHint::FilePath)]
    plan: PathBuf,
    /// Give a constant or a scalar another value
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Override>,
    /// Neither read nor write the disk cache
    #[arg(long)]
    no_cache: bool,
}

#[derive(clap::Args)]
pub struct TargetArgs {
    /// The backend: spirv, nvptx or amdgcn [default: the sources' own; spirv for OpenCL C]
    #[arg(long)]
    target: Option<String>,
    /// The architecture, such as sm_90, gfx1100 or gfx90a:xnack-
    #[arg(long)]
    arch: Option<String>,
    /// The version of an amdgcn code object: 4, 5 or 6 [default: the sources' own, or 6]
    #[arg(long, value_name = "N")]
    code_object_version: Option<u32>,
}

#[derive(clap::Args)]
pub struct CompileArgs {
    #[command(flatten)]
    target: TargetArgs,
    /// Let floating-point operations contract and reassociate across kernels
    #[arg(long)]
    fast_math: bool,
    /// The kind of device to schedule and tune for [default: the device's; else cpu for spirv, and
    /// gpu for the others]
    #[arg(long)]
    profile: Option<ProfileName>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ProfileName {
    Cpu,
    Gpu,
}

/// A plan, with the text that messages point into and the compiler to use on it.
pub struct Input {
    pub path: PathBuf,
    pub plan: Plan,
    pub compiler: Compiler,
    text: String,
}

impl PlanArgs {
    pub fn read(self) -> Result<Input, Failure> {
        if SourceKind::of_path(&self.plan).is_some() {
            let file = self.plan.display();
            return Err(Failure::input(format!("`{file}` is a source, not a plan"))
                .with_help("`kfuse init` prints a plan for a source's kernels"));
        }
        let disk = DiskCache::from_env().filter(|_| !self.no_cache);
        let mut input = Input {
            text: kfuse::plan::read_text(&self.plan)?,
            path: self.plan,
            plan: Plan::default(),
            compiler: Compiler::with_disk(disk),
        };
        let folder = input.path.parent().unwrap_or(Path::new(""));
        let plan = Plan::parse(&input.text, folder, &self.set);
        input.plan = plan.map_err(|error| input.failure(error.into()))?;
        Ok(input)
    }
}

impl TargetArgs {
    pub fn options(self) -> Options {
        let mut options = Options::default();
        options.target = self.target;
        options.arch = self.arch;
        options.code_object_version = self.code_object_version;
        options
    }
}

impl CompileArgs {
    pub fn options(self) -> Options {
        let mut options = self.target.options();
        options.fast_math = self.fast_math;
        options.profile = self.profile.map(|name| match name {
            ProfileName::Cpu => Processor::Cpu,
            ProfileName::Gpu => Processor::Gpu,
        });
        options
    }
}

impl Input {
    pub fn fuse(&self, options: &Options) -> Result<Fused, Failure> {
        let fused =
            terminal::with_progress("Compiling", || self.compiler.fuse(&self.plan, options));
        fused.map_err(|error| self.failure(error))
    }

    /// Whether `path` leads to the plan, to one of its sources or to its data.
    pub fn reads(&self, path: &Path) -> bool {
        let sources = self.plan.sources.iter().map(|it| match &it.content {
            Content::File(file) => Some(file),
            _ => None,
        });
        let data = self.plan.buffers.iter().map(|it| match &it.init {
            Init::File(file) => Some(file),
            _ => None,
        });
        let mut files = sources.chain(data).flatten().chain([&self.path]);
        path.exists() && files.any(|file| is_same(file, path))
    }

    /// An error about this plan, with its place.
    pub fn failure(&self, error: kfuse::Error) -> Failure {
        let span = error.span();
        self.pointing(error.into(), span)
    }

    /// An error from running a plan that has this one's entries, with the place of its launch.
    pub fn device_failure(&self, error: DeviceError) -> Failure {
        let entry = match error {
            DeviceError::Kernel { launch, .. } => self.plan.entries().nth(launch.wrapping_sub(1)),
            _ => None,
        };
        let span = match entry {
            Some(Step::Launch(launch)) => launch.span.clone(),
            _ => None,
        };
        self.pointing(error.into(), span)
    }

    fn pointing(&self, failure: Failure, span: Option<Range<usize>>) -> Failure {
        failure.at(&self.path.to_string_lossy(), &self.text, span)
    }
}

/// Whether both paths lead to one file or folder.
pub fn is_same(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}
