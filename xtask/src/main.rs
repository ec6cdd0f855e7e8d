//! Project chores, run as `cargo xtask COMMAND`.
//!
//! This builds without LLVM, so that it can set up a bare machine.

mod bench;
mod conformance;
mod demo;
mod dist;
mod features;
mod kernels;
mod layer;
#[cfg(test)]
mod layers;
mod package;
mod python;
mod random;
mod semver;
mod setup;
mod shell;
mod test;

use std::process::ExitCode;

use clap::Parser;

/// Chores of the kfuse workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Chore {
    /// Install what is missing, then run every lint and test.
    Test,
    /// Install what is missing, build kfuse, then fuse, check and time an example, and speed up a PyOpenCL program.
    Demo,
    /// Install what is missing, then measure kernel speed, compile latency and GPU resources.
    Bench(bench::Args),
    /// Run upstream's tests, and compare with recorded output of upstream's compiler.
    Conformance(conformance::Args),
    /// Fuse random plans for every target, and check the results and the proofs.
    Fuzz(random::FuzzOptions),
    /// Fuse random plans of OpenCL C, and compare with the OpenCL driver's own build.
    FuzzSource(random::SourceOptions),
    /// Make random OpenCL calls with and without the layer, and compare all that they observe.
    FuzzCalls(random::CallsOptions),
    /// Run the index remapping of random ranges on every target, against plain enumeration.
    Proptest(random::Options),
    /// Test the Python package with CuPy on a stand-in for CUDA, or time its calls.
    Python(python::Args),
    /// Check that a program written for the last release still compiles.
    Semver(semver::Args),
    /// Package the crates, then depend on them and install them from outside the checkout.
    Package,
    /// Make a wheel and a tar file that work without LLVM.
    Dist(dist::Args),
    /// Install everything that the tests need.
    Setup,
    /// Set up, then print the tests' environment, for `eval "$(cargo xtask env)"`.
    Env,
}

fn main() -> ExitCode {
    let outcome = match Chore::parse() {
        Chore::Test => test::run(),
        Chore::Demo => demo::run(),
        Chore::Conformance(args) => conformance::run(&args),
        #[cfg(feature = "llvm")]
        Chore::Bench(args) => bench::sections::run(&args),
        #[cfg(feature = "llvm")]
        Chore::Fuzz(options) => random::fuzz::run(&options),
        #[cfg(feature = "llvm")]
        Chore::FuzzSource(options) => random::source::run(&options),
        #[cfg(feature = "llvm")]
        Chore::FuzzCalls(options) => random::calls::run(&options),
        #[cfg(feature = "llvm")]
        Chore::Proptest(options) => random::ranges::run(&options),
        #[cfg(not(feature = "llvm"))]
        Chore::Bench(_)
        | Chore::Fuzz(_)
        | Chore::FuzzSource(_)
        | Chore::FuzzCalls(_)
        | Chore::Proptest(_) => again_with_llvm(),
        Chore::Python(args) => python::run(args),
        Chore::Semver(args) => semver::run(&args),
        Chore::Dist(args) => dist::run(&args),
        Chore::Package => package::run(),
        Chore::Setup => setup::for_testing().map(drop),
        Chore::Env => setup::for_testing().map(|environment| environment.print()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Hands the command line to an optimized build of this program that links LLVM.
#[cfg(not(feature = "llvm"))]
fn again_with_llvm() -> anyhow::Result<()> {
    use std::os::unix::process::CommandExt;

    setup::for_building()?;
    let xtask = shell::build(
        "xtask",
        &["--package=xtask", "--features=llvm", "--release"],
    )?;
    let mut command = std::process::Command::new(xtask);
    Err(command.args(std::env::args_os().skip(1)).exec().into())
}
