//! Debian packages.

use std::process::Command;

use anyhow::{Result, bail, ensure};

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

pub const DIST: &[Package] = &[
    ("patchelf", "makes the bundled libraries find each other"),
    ("python3-venv", "installs maturin"),
];

pub const BARE_ROOT: &[Package] = &[("mmdebstrap", "makes a Debian root")];

const NO_LLVM: &str = "apt has no LLVM 22 on this system. The LLVM project's own packages have it:
  add the source that https://apt.llvm.org gives for your release, and try again.
  Or do without LLVM: `cargo xtask dist` on Debian 12 makes a wheel and a tar file that bring it along";

/// As [`install`], but it only says what to install. A system without dpkg is taken on trust.
pub fn require(list: &[Package]) -> Result<()> {
    let missing: Vec<_> = list
        .iter()
        .map(|it| it.0)
        .filter(|it| !is_installed(it))
        .collect();
    let has_dpkg = shell::succeeds(Command::new("dpkg-query").arg("--version"));
    if has_dpkg && !missing.is_empty() {
        let advice = if missing.iter().copied().any(is_unknown_llvm) {
            NO_LLVM
        } else {
            ""
        };
        bail!(
            "kfuse needs some packages. As root:\n  apt-get install {}\n{advice}",
            missing.join(" ")
        );
    }
    Ok(())
}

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
    ensure!(
        !missing.iter().any(|(name, _)| is_unknown_llvm(name)),
        NO_LLVM
    );
    apt(&install)
}

/// Whether it is one of LLVM's packages, and apt has no source for it.
fn is_unknown_llvm(package: &str) -> bool {
    package.contains("-22") && !shell::succeeds(Command::new("apt-cache").args(["show", package]))
}

fn is_installed(package: &str) -> bool {
    Command::new("dpkg-query")
        .args(["--show", "--showformat=${db:Status-Status}\n", package])
        .output()
        .is_ok_and(|output| output.stdout.starts_with(b"installed"))
}
