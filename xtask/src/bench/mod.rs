//! The benchmarks. Their options are always known, but running them takes LLVM.

#[cfg(feature = "llvm")]
mod chart;
#[cfg(feature = "llvm")]
mod peer;
#[cfg(feature = "llvm")]
mod probe;
#[cfg(feature = "llvm")]
mod race;
#[cfg(feature = "llvm")]
mod rig;
#[cfg(feature = "llvm")]
pub mod sections;
#[cfg(feature = "llvm")]
mod speed;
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
    /// Only the workloads and the peer's cases whose names start with one of these.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// How often to time each thing, at least.
    #[arg(long, default_value = "21")]
    rounds: NonZero<usize>,
    /// Where to draw the chart. The default is docs/speed.svg if every kernel is timed.
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// The tools are installed, and the environment leads to them.
    #[arg(long, hide = true)]
    set_up: bool,
    /// Do one job that needs a process of its own.
    #[arg(long, hide = true, value_name = "JSON")]
    probe: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Section {
    /// The ten workloads: unfused, hand-fused and fused by kfuse.
    Workloads,
    /// The six cases of the comparison with Intel's fusion JIT.
    Peer,
}
