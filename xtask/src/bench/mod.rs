//! The benchmarks. Their options are always known, but running them takes LLVM.

#[cfg(feature = "llvm")]
mod bundle;
#[cfg(feature = "llvm")]
mod chart;
#[cfg(feature = "llvm")]
mod clients;
#[cfg(feature = "llvm")]
mod generated;
#[cfg(feature = "llvm")]
mod latency;
#[cfg(feature = "llvm")]
mod new_size;
#[cfg(feature = "llvm")]
mod peer;
#[cfg(feature = "llvm")]
mod probe;
#[cfg(feature = "llvm")]
mod race;
#[cfg(feature = "llvm")]
mod raising;
#[cfg(feature = "llvm")]
mod recording;
#[cfg(feature = "llvm")]
mod resources;
#[cfg(feature = "llvm")]
mod rig;
#[cfg(feature = "llvm")]
mod scaling;
#[cfg(feature = "llvm")]
pub mod sections;
#[cfg(feature = "llvm")]
mod speed;
#[cfg(feature = "llvm")]
mod synthetic;
#[cfg(feature = "llvm")]
mod table;
#[cfg(feature = "llvm")]
mod workload;

use std::num::NonZero;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// What to measure. The default is everything.
    sections: Vec<Section>,
    /// Only the workloads, the peer's cases and the clients whose names start with one of these, and the
    /// generated plans whose numbers do or whose shapes hold one.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// How often to time each thing, at least.
    #[arg(long, default_value = "21")]
    rounds: NonZero<usize>,
    /// Where to draw the chart. The default is docs/speed.svg if every kernel and client is timed.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Run the clients under this command, with the layer beside it, and build neither.
    #[arg(long, value_name = "FILE")]
    kfuse: Option<PathBuf>,
    /// Decides the generated plans.
    #[arg(long, default_value = "1")]
    seed: u64,
    /// Measure nothing, but write each generated plan to DIR/NUMBER.
    #[arg(long, value_name = "DIR", conflicts_with_all = ["bundle", "chart", "rounds"])]
    save: Option<PathBuf>,
    /// Measure nothing, but pack the NVIDIA benchmark into a new folder, to run on a GPU machine.
    #[arg(long, value_name = "DIR", conflicts_with_all = ["sections", "chart", "rounds"])]
    bundle: Option<PathBuf>,
    /// The oldest GPU that the bundle is for.
    #[arg(long, default_value = "sm_75", requires = "bundle")]
    arch: String,
    /// The tools are installed, and the environment leads to them.
    #[arg(long, hide = true)]
    set_up: bool,
    /// Do one job that needs a process of its own, as standard input says.
    #[arg(long, hide = true)]
    probe: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Section {
    /// The ten workloads: unfused, hand-fused and fused by kfuse.
    Workloads,
    /// The six cases of the comparison with Intel's fusion JIT.
    Peer,
    /// Unmodified OpenCL programs under `kfuse exec`, and SYCL ones if SYCL_PREFIX names a DPC++.
    Clients,
    /// What the queue and the layer take to record a launch.
    Recording,
    /// 200 generated plans, none of which may run under 0.9 of its unfused speed.
    Generated,
    /// Compile time of a short chain, and the caches.
    Latency,
    /// Compile time of a chain from PTX, against the same chain from LLVM IR.
    Raising,
    /// Compile time and memory for 100 and 1,000 launches.
    Scaling,
    /// Registers, spills, stack and accesses of the workloads' PTX and AMDGCN.
    Resources,
}
