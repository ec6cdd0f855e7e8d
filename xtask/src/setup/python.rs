//! Tools that come as Python wheels, in a virtual environment of their own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell;

pub struct Installed {
    /// The folders with programs in them.
    pub programs: Vec<PathBuf>,
    pub opencl_runtime: PathBuf,
}

pub fn install(tools: &Path) -> Result<Installed> {
    let what = "an OpenCL runtime, ptxas, llvm-spirv, PyOpenCL and linters (1 GB)";
    let venv = environment(tools, "python", "xtask/requirements.txt", what)?;
    let python = || Command::new(venv.join("bin/python"));
    let ask = "import sysconfig; print(sysconfig.get_path('platlib'))";
    let packages = PathBuf::from(shell::output(python().args(["-c", ask]))?.trim_end());
    Ok(Installed {
        programs: vec![
            venv.join("bin"),
            packages.join("nvidia/cuda_nvcc/bin"),
            packages.join("dpcpp_llvm_spirv/bin"),
        ],
        // The wheel's `.icd` file holds a placeholder for this path.
        opencl_runtime: venv.join("lib/libintelocl.so"),
    })
}

/// The virtual environment `name`, with the packages that a file of the checkout lists.
pub fn environment(tools: &Path, name: &str, requirements: &str, what: &str) -> Result<PathBuf> {
    fs::create_dir_all(tools).with_context(|| format!("cannot create {}", tools.display()))?;
    // Another checkout may be installing at the same time.
    let lock = File::create(tools.join("lock"))?;
    lock.lock()?;

    let venv = tools.join(name);
    let python = || Command::new(venv.join("bin/python"));
    if !shell::succeeds(python().args(["-c", "import pip"])) {
        let mut create = Command::new("python3");
        shell::run_aside(create.args(["-m", "venv", "--clear"]).arg(&venv))?;
    }

    let requirements = shell::root().join(requirements);
    let receipt = venv.join("requirements.txt");
    if fs::read(&receipt).ok() != Some(fs::read(&requirements)?) {
        eprintln!("Installing {what} in {}", venv.display());
        let pip = ["-m", "pip", "install", "--quiet", "--requirement"];
        shell::run_aside(python().args(pip).arg(&requirements))?;
        fs::copy(&requirements, &receipt)?;
    }
    Ok(venv)
}
