//! Debian packages.

use std::process::Command;

use anyhow::{Result, bail};

use crate::shell;

/// A package's name, and what it is for.
type Package = (&'static str, &'static str);

pub const BUILDING: &[Package] = &[
    ("llvm-22-dev", "LLVM, which kfuse links"),
    ("libisl-dev", "integer relations, for the proofs"),
    ("clang-22", "compiles OpenCL C, CUDA and HIP"),
    ("lld-22", "links AMDGCN code objects"),
    ("libclc-22", "math for NVPTX and AMDGCN"),
];

pub const TESTING: &[Package] = &[
    ("llvm-22-tools", "FileCheck"),
    ("cppcheck", "lints C and C++"),
    ("spirv-tools", "validates SPIR-V"),
    ("ocl-icd-libopencl1", "the OpenCL loader"),
    ("ocl-icd-opencl-dev", "OpenCL's headers"),
    ("g++", "compiles the OpenCL layer's clients"),
    ("libclblast-dev", "a real client of the layer"),
    ("python3-venv", "installs the tools that come as wheels"),
];

#[cfg(feature = "llvm")]
pub const CLIENTS: &[Package] = &[("libboost-dev", "Boost.Compute, a client to time")];

pub fn install(lists: &[&[Package]]) -> Result<()> {
    let missing: Vec<_> = (lists.concat().into_iter())
        .filter(|(name, _)| !is_installed(name))
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    let has_apt = shell::succeeds(Command::new("apt-get").arg("--version"));
    eprintln!(
        "{}:",
        if has_apt {
            "These system packages are missing"
        } else {
            "This system has no apt. Make sure that it has its equivalents of these packages"
        }
    );
    for (name, purpose) in &missing {
        eprintln!("  {name:20} {purpose}");
    }

    let mut install = vec!["install", "--yes", "--no-install-recommends"];
    install.extend(missing.iter().map(|(name, _)| name));
    let by_hand = format!("apt-get update && apt-get {}", install.join(" "));
    if !has_apt {
        eprintln!("On Debian 12, as root:\n  {by_hand}");
        return Ok(());
    }
    let is_root = shell::output(Command::new("id").arg("-u"))?.trim() == "0";
    if !is_root && !shell::succeeds(Command::new("sudo").arg("--version")) {
        bail!("there is no sudo; run this as root, then try again:\n  {by_hand}");
    }
    let apt = |arguments: &[&str]| {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]);
        shell::run_aside(command.args(arguments))
    };
    // One unreachable source fails the update, though the others may have all that is wanted.
    if let Err(error) = apt(&["update"]) {
        eprintln!("warning: {error}");
    }
    apt(&install)
}

fn is_installed(package: &str) -> bool {
    Command::new("dpkg-query")
        .args(["--show", "--showformat=${db:Status-Status}\n", package])
        .output()
        .is_ok_and(|output| output.stdout.starts_with(b"installed"))
}
