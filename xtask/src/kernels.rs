//! Lints the project's OpenCL C, CUDA and HIP with clang's warnings. cppcheck knows none of them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use crate::shell;

const FOLDERS: [&str; 4] = ["bench", "crates", "examples", "workloads"];

const WARNINGS: &str = "-fsyntax-only -Wall -Wextra -Werror -Wno-unknown-cuda-version";

const OPENCL: &str = "-x cl -cl-std=CL2.0";
const CUDA: &str =
    "-x cuda --cuda-device-only --cuda-gpu-arch=sm_80 --cuda-feature=+ptx80 -nogpuinc -nogpulib";
const HIP: &str = "-x hip --cuda-device-only --offload-arch=gfx90a -nogpuinc -nogpulib";

/// The prelude is linted with each source that uses it. These headers reach all of its others, but
/// for the two that need an SDK.
const PRELUDE: [&str; 5] = ["prelude.h", "fp16.h", "bf16.h", "groups.h", "constants.h"];

/// The sources of this crate's tests have no prelude, and are given a macro `CHECK`.
const BARE: &str = "crates/fusion-host";

pub fn lint() -> Result<()> {
    let (root, mut failed) = (shell::root(), Vec::new());
    let files = (FOLDERS.iter()).flat_map(|it| WalkDir::new(root.join(it)).sort_by_file_name());
    for file in files {
        let file = file?.into_path();
        let stem = file.file_stem().unwrap_or_default();
        let language = match file.extension().and_then(|it| it.to_str()) {
            Some("cl") if stem == "amdgcn" => {
                format!("{OPENCL} --target=amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib")
            }
            Some("cl") => format!("{OPENCL} --target=spirv64"),
            Some("cu") => CUDA.to_owned(),
            Some("hip") => HIP.to_owned(),
            _ => continue,
        };
        if !is_clean(&file, &language)? {
            failed.push(file.strip_prefix(root)?.display().to_string());
        }
    }
    ensure!(failed.is_empty(), "clang warns of {}", failed.join(", "));
    Ok(())
}

fn is_clean(file: &Path, language: &str) -> Result<bool> {
    let (root, scratch) = (shell::root(), tempfile::tempdir()?);
    let mut clang = Command::new("clang-22");
    clang.args(WARNINGS.split(' ').chain(language.split(' ')));
    if language.starts_with(OPENCL) {
        let opening = scratch.path().join("half.h");
        fs::write(&opening, "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n")?;
        clang.arg("-include").arg(opening);
    }
    if file.starts_with(root.join(BARE)) {
        // The checks compare builtins of either sign with numbers, and compute some only for a trap.
        clang.args(["-Wno-sign-compare", "-Wno-unused-value"]);
        clang.arg("-DCHECK(...)=(out[0] = !(__VA_ARGS__))");
    } else if !language.starts_with(OPENCL) {
        for header in PRELUDE {
            let folder = root.join("crates/fusion-frontend/prelude");
            clang.arg("-include").arg(folder.join(header));
        }
        // That has declared all that the SDK's headers would, so they may be empty.
        let included = regex_lite::Regex::new(r"#include <((?:cuda|hip/|cooperative)[\w/]*\.h)>")?;
        for found in included.captures_iter(&fs::read_to_string(file)?) {
            let header = scratch.path().join(&found[1]);
            fs::create_dir_all(header.parent().unwrap_or(scratch.path()))?;
            fs::write(header, "")?;
        }
        clang.arg("-I").arg(scratch.path());
    }
    Ok(shell::run(clang.arg(file)).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_fails() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("kernel.cl");
        for (body, expected) in [("*x = 1;", true), ("int unused; *x = 1;", false)] {
            fs::write(&file, format!("kernel void k(global int *x) {{ {body} }}")).unwrap();
            let language = format!("{OPENCL} --target=spirv64");
            assert_eq!(is_clean(&file, &language).unwrap(), expected);
        }
    }
}
