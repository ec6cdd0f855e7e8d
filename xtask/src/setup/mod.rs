//! Finds out what the machine lacks, says so, and installs it.

mod python;
mod rust;
mod system;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// Installs what it takes to build and run `kfuse`.
pub fn for_building() -> Result<()> {
    system::install(&[system::BUILDING])
}

/// Fails if something that [`for_building`] would install is missing.
pub fn require_for_building() -> Result<()> {
    system::require(system::BUILDING)
}

/// Installs what it takes to make the wheel and the tar file, and gives maturin's path.
pub fn for_dist() -> Result<PathBuf> {
    system::install(&[system::BUILDING, system::DIST])?;
    let prefix = apart("dist", "xtask/src/dist/requirements.txt", "maturin")?;
    Ok(prefix.join("bin/maturin"))
}

/// Installs what it takes to make a Debian root and give it a driver.
pub fn for_bare_root() -> Result<Environment> {
    system::install(&[system::BARE_ROOT])?;
    for_running()
}

/// Installs everything that the lints and tests use.
pub fn for_testing() -> Result<Environment> {
    let environment = for_running()?;
    rust::install()?;
    for_cupy()?;
    Ok(environment)
}

/// Installs what the Python package is tested with, and gives its interpreter.
pub fn for_cupy() -> Result<PathBuf> {
    let (requirements, what) = (
        "xtask/requirements-cupy.txt",
        "CuPy, NVRTC and pytest (600 MB)",
    );
    Ok(python::environment(&tools_folder()?, "cupy", requirements, what)?.join("bin/python"))
}

/// Installs what it takes to run and inspect fused code.
pub fn for_running() -> Result<Environment> {
    system::install(&[system::BUILDING, system::TESTING])?;
    let python = python::install(&tools_folder()?)?;

    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = python.programs.into_iter();
    let path = std::env::join_paths(path.chain(std::env::split_paths(&inherited)))?;
    Ok(Environment(vec![
        ("PATH", path),
        ("OCL_ICD_VENDORS", python.opencl_runtime.into()),
    ]))
}

/// Installs the libraries that only the benchmark's clients use.
#[cfg(feature = "llvm")]
pub fn for_clients() -> Result<()> {
    system::install(&[system::CLIENTS])
}

/// Installs wheels that would clash with the tests' own, and gives their prefix.
pub fn apart(name: &str, requirements: &str, what: &str) -> Result<PathBuf> {
    python::environment(&tools_folder()?, name, requirements, what)
}

/// The variables through which the tests find the downloaded tools.
pub struct Environment(pub Vec<(&'static str, OsString)>);

impl Environment {
    /// Prints commands that set the variables in a POSIX shell.
    pub fn print(&self) {
        for (name, value) in &self.0 {
            let value = value.to_string_lossy();
            println!("export {name}={}", shell_words::quote(&value));
        }
    }
}

/// Where downloads are kept, so that all checkouts share them.
fn tools_folder() -> Result<PathBuf> {
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute())
        .or_else(|| Some(std::env::home_dir()?.join(".cache")))
        .context("there is no home folder to keep tools in; set XDG_CACHE_HOME")?;
    Ok(cache.join("kfuse/tools"))
}
