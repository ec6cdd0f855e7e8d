//! Installs and uses the wheel and the tar file in a new Debian root, which has Python and no compiler.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::copy_into;
use crate::{setup, shell};

const DEBIAN: &str = "bookworm";
const ITS_PYTHON: &str = "3.11";

/// What is run there, in the folder that is brought along.
const STEPS: [&str; 17] = [
    "! ls /usr/lib/*/libLLVM* /usr/lib/llvm* /usr/bin/cc 2>/dev/null | grep .",
    "python3 -m venv 'an environment'",
    "'an environment/bin/pip' install --quiet --no-index --find-links=. kfuse pyopencl mako",
    "kfuse info",
    "kfuse check examples/first/plan.toml --set rows=64",
    "kfuse check examples/first/plan.toml --set rows=64 --device opencl",
    "kfuse check examples/cuda/plan.toml",
    "kfuse check examples/triton/plan.toml",
    "kfuse fuse examples/first/plan.toml --target nvptx -o nvptx",
    "kfuse fuse examples/hip/plan.toml -o amdgcn",
    "kfuse exec --eager --report report.json -- python pyopencl_blackscholes.py 100000 3",
    r#"python -c 'import json; it = json.load(open("report.json"))["launches"]; assert 2 * it["after"] < it["before"]'"#,
    r#"PATH=/usr/bin 'an environment/bin/python' -c 'import kfuse; it = kfuse.Plan.read("examples/first/plan.toml"); assert it.fuse().launches < it.launches'"#,
    "pip install --quiet --no-index --find-links=. --target target kfuse && target/bin/kfuse exec true",
    r#"PYTHONPATH=target /usr/bin/python3 -c 'import kfuse; kfuse.Plan.read("examples/first/plan.toml").fuse()'"#,
    "rm -r 'an environment' && mkdir 'a place' && tar -xf kfuse-*.tar.gz --strip-components=1 -C 'a place'",
    "'a place/bin/kfuse' check examples/first/plan.toml --set rows=64 && 'a place/bin/kfuse' exec true",
];

pub fn check(archive: &Path, wheel: &Path) -> Result<()> {
    let environment = setup::for_bare_root()?;
    let brought = tempfile::tempdir()?;
    let (brought, root) = (brought.path(), shell::root());
    for file in [
        archive,
        wheel,
        &root.join("bench/clients/pyopencl_blackscholes.py"),
    ] {
        copy_into(file, brought)?;
    }
    shell::run(
        Command::new("cp")
            .arg("-R")
            .arg(root.join("examples"))
            .arg(brought),
    )?;
    let mut download = Command::new("python");
    download.args(["-m", "pip", "download", "--quiet", "--only-binary=:all:"]);
    download.args(["--python-version", ITS_PYTHON, "--constraint"]);
    download
        .arg(root.join("xtask/requirements.txt"))
        .args(["pyopencl", "mako"]);
    shell::run_aside(download.envs(environment.0.clone()).current_dir(brought))?;

    // A user has a driver. This one is the files beside the tests' own.
    let (_, driver) = (environment.0.iter())
        .find(|(name, _)| *name == "OCL_ICD_VENDORS")
        .context("the tests have no OpenCL driver")?;
    let driver = Path::new(driver);
    for file in fs::read_dir(driver.with_file_name(""))? {
        let file = file?.path();
        if file.is_file() {
            copy_into(&file, &brought.join("driver"))?;
        }
    }

    let variables = format!(
        "export PATH='/check/an environment/bin':/usr/bin OCL_ICD_VENDORS=/check/driver/{}",
        driver.file_name().unwrap_or_default().display()
    );
    let steps = STEPS.map(|step| format!("{step} || exit 1\n")).concat();
    fs::write(
        brought.join("steps"),
        format!("set -x\ncd /check\n{variables}\n{steps}"),
    )?;
    let mut bootstrap = Command::new("mmdebstrap");
    // CUDA and HIP sources include the C++ library's headers.
    let packages = "--include=python3-venv,ocl-icd-libopencl1,libstdc++-12-dev";
    bootstrap.args(["--variant=apt", packages]);
    for hook in [
        r#"mkdir "$1/check""#,
        "sync-in . /check",
        r#"chroot "$1" env -i HOME=/root sh /check/steps"#,
    ] {
        bootstrap.arg(format!("--customize-hook={hook}"));
    }
    shell::run_aside(bootstrap.args([DEBIAN, "/dev/null"]).current_dir(brought))?;
    eprintln!("Both work in a bare root.");
    Ok(())
}
