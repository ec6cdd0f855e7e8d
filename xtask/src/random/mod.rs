//! The randomized checks. Their options are always known, but running them takes LLVM.

#[cfg(feature = "llvm")]
mod backend;
#[cfg(feature = "llvm")]
pub mod calls;
#[cfg(feature = "llvm")]
pub mod fuzz;
#[cfg(feature = "llvm")]
mod hardware;
#[cfg(feature = "llvm")]
mod items;
#[cfg(feature = "llvm")]
pub mod ranges;
#[cfg(feature = "llvm")]
mod search;
#[cfg(feature = "llvm")]
pub mod source;

use std::fmt;
use std::num::NonZero;
use std::path::PathBuf;

/// How many cases CI gives `fuzz` and `fuzz-source`. A run of that size must make every move.
pub const FUZZ_CASES: u64 = 200;
pub const SOURCE_CASES: u64 = 32;

#[derive(clap::Args)]
pub struct Options {
    /// How many cases to try.
    #[arg(long, default_value_t = 1000)]
    cases: u64,
    /// The same seed gives the same cases, whatever the number of jobs.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The number of the first case.
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Threads. The default is one for each core.
    #[arg(long)]
    jobs: Option<NonZero<usize>>,
    /// Only this target. The default is every registered one.
    #[arg(long)]
    target: Option<String>,
    /// Print each case's number as it starts, to find one that ends the process.
    #[arg(long)]
    verbose: bool,
}

#[derive(clap::Args)]
pub struct FuzzOptions {
    #[command(flatten)]
    search: Options,
    /// Break the scheduler on purpose, and succeed only if that is found out.
    #[arg(long)]
    fault: Option<Fault>,
    /// Emit native code in place of IR, and run the SPIR-V on the first OpenCL device.
    #[arg(long)]
    native: bool,
    /// Fuse only for `nvptx`, and run the PTX on the first CUDA device.
    #[arg(long, conflicts_with_all = ["native", "target", "ptx"])]
    cuda: bool,
    /// Go through PTX, and only for `nvptx`.
    #[arg(long, conflicts_with_all = ["native", "target", "fault"])]
    ptx: Option<PtxMode>,
    /// Go on until this many plans have failed.
    #[arg(long, default_value = "1")]
    failures: NonZero<usize>,
    /// Check the saved plan in this folder, and no random ones.
    #[arg(long, value_name = "FOLDER")]
    replay: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct SourceOptions {
    #[command(flatten)]
    search: Options,
    /// Undo one of kfuse's precautions, and succeed only if that is found out.
    #[arg(long)]
    fault: Option<SourceFault>,
    /// Go through PTX, and only for `nvptx`.
    #[arg(long, conflicts_with_all = ["target", "fault"])]
    ptx: Option<PtxMode>,
    /// How many plans are built together.
    #[arg(long, default_value = "32")]
    batch: NonZero<u64>,
    /// How many smaller plans to try for one that fails. Each takes several builds.
    #[arg(long, default_value_t = 100)]
    shrink: usize,
    /// Go on until this many plans have failed.
    #[arg(long, default_value = "1")]
    failures: NonZero<usize>,
    /// Check the saved plan in this folder, and no random ones.
    #[arg(long, value_name = "FOLDER")]
    replay: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct CallsOptions {
    /// How many sequences to try.
    #[arg(long, default_value_t = 1000)]
    cases: u64,
    /// The same seed gives the same sequences, whatever the number of jobs.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The number of the first sequence.
    #[arg(long, default_value_t = 0)]
    first: u64,
    /// Workers at a time. The default is one for each core.
    #[arg(long)]
    jobs: Option<NonZero<usize>>,
    /// What to compare with a run that has no layer, in this order.
    #[arg(long, value_delimiter = ',', default_value = "eager,default,replay")]
    modes: Vec<LayerMode>,
    /// How many runs of launches recur, in each 500 sequences. Each takes some compiles.
    #[arg(long, default_value_t = 12)]
    vocabulary: usize,
    /// The percentage of runs of launches that are wholly random.
    #[arg(long, default_value_t = 0.5, value_name = "PERCENT")]
    fresh: f64,
    /// Break the layer on purpose, and succeed only if that is found out.
    #[arg(long)]
    plant: Option<Plant>,
    /// Go on until this many sequences have failed.
    #[arg(long, default_value = "1")]
    failures: NonZero<usize>,
    /// How many smaller sequences to try for one that fails.
    #[arg(long, default_value_t = 8)]
    shrink: usize,
    /// Run each sequence so many times in a row.
    #[arg(long, default_value = "1")]
    repeat: NonZero<u8>,
    /// Leave out this step of each sequence, counted from 0.
    #[arg(long, value_name = "STEP")]
    skip: Vec<u64>,
    /// Leave out the calls that should change nothing.
    #[arg(long)]
    quiet: bool,
    /// Build nothing, and take this command and the layer beside it.
    #[arg(long, value_name = "FILE")]
    kfuse: Option<PathBuf>,
    /// Make the calls of this job, and print their transcript.
    #[arg(long, hide = true)]
    worker: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum LayerMode {
    /// No layer, which tests the fuzzer and the driver.
    Plain,
    Eager,
    /// It fuses what an earlier mode has compiled.
    Default,
    /// Eager, with early completion.
    Early,
    /// Eager with no compiler, so that every window is held back and then runs as recorded.
    Replay,
}

impl fmt::Display for LayerMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_value(self, f)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Plant {
    MissedFlush,
    LiveForDead,
    StaleArgument,
}

impl fmt::Display for Plant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_value(self, f)
    }
}

/// As the command line has it.
fn write_value(value: &impl clap::ValueEnum, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    f.write_str(value.to_possible_value().ok_or(fmt::Error)?.get_name())
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum PtxMode {
    /// Run the fused plan's PTX on the host, with its math linked.
    Final,
    /// Emit the plan unfused as PTX, and fuse that.
    RoundTrip,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Fault {
    IgnoreWriteAfterRead,
    DropBarrier,
    IgnoreWrapAround,
    ShiftIndexMap,
    SkipCoverage,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SourceFault {
    KeepPoison,
    ShareDeclarationFacts,
    ShiftIndexMap,
}
