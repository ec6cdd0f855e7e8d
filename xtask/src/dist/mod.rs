//! A wheel and a tar file that work where there is no LLVM and no Rust.
//!
//! Both hold one tree, whose files find each other by relative paths:
//!
//! ```text
//! bin/kfuse
//! libexec/libkfuse_opencl.so
//! libexec/kfuse/         the parts of LLVM, clang, isl and libclc that kfuse needs
//! share/doc/kfuse/       the licences
//! ```
//!
//! pip puts it into the prefix of its environment, beside the Python package. Nothing is in `lib`,
//! which `pip install --target` leaves out.

mod bare;
mod bundle;
mod licences;

use std::env::consts::ARCH;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::layer::Layer;
use crate::{setup, shell};

/// What a package index takes without being asked.
const MOST_BYTES: u64 = 100_000_000;

#[derive(clap::Args)]
pub struct Args {
    /// Then install and use both in a bare Debian root.
    #[arg(long)]
    check: bool,
    /// Only make what a wheel has beside the package, for the LLVM of this machine. pip asks for this.
    #[arg(long, hide = true, conflicts_with = "check")]
    for_pip: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let out = shell::root().join("target/dist");
    let name = format!("kfuse-{}-linux-{ARCH}", env!("CARGO_PKG_VERSION"));
    if args.for_pip {
        // pip is not expected to change the system.
        setup::require_for_building()?;
        let scratch = shell::root().join("target/for-pip");
        build_into(&emptied(scratch.clone())?)?;
        return hand_to_maturin(&scratch);
    }
    let maturin = setup::for_dist()?;
    let tree = emptied(out.clone())?.join(&name);
    build_into(&tree)?;
    let bundled = bundle::add_llvm(&tree)?;
    licences::add(&tree.join("share/doc/kfuse"), &bundled)?;

    let archive = out.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args([
        "--create",
        "--gzip",
        "--owner=0",
        "--group=0",
        "--sort=name",
        "--file",
    ]);
    shell::run_aside(tar.arg(&archive).arg(&name).current_dir(&out))?;

    hand_to_maturin(&tree)?;
    // The bundle has met auditwheel's rules already, and the extension links only the C library.
    let mut build = Command::new(maturin);
    build.args([
        "build",
        "--release",
        "--locked",
        "--auditwheel=skip",
        "--compatibility",
    ]);
    build.arg(manylinux()?).arg("--out").arg(&out);
    shell::run_aside(build.current_dir(shell::root()))?;
    let files = fs::read_dir(&out)?.flatten().map(|it| it.path());
    let wheel = { files }.find(|it| it.extension().is_some_and(|it| it == "whl"));
    let wheel = wheel.context("maturin made no wheel")?;

    for file in [&archive, &wheel] {
        let bytes = file.metadata()?.len();
        println!("{}: {:.0} MB", file.display(), bytes as f64 / 1e6);
        ensure!(bytes < MOST_BYTES, "{} is too large", file.display());
    }
    if args.check {
        bare::check(&archive, &wheel)?;
    }
    Ok(())
}

/// Builds the command and the layer, and puts them in their places.
fn build_into(tree: &Path) -> Result<()> {
    let Layer { kfuse, library } = Layer::build(&["--locked"])?;
    for (file, folder) in [(kfuse, "bin"), (library, "libexec")] {
        let copy = copy_into(&file, &tree.join(folder))?;
        shell::run(Command::new("strip").arg(copy))?;
    }
    Ok(())
}

/// Moves the tree to where `pyproject.toml` expects it, under a wheel's names for its parts.
fn hand_to_maturin(tree: &Path) -> Result<()> {
    let data = emptied(shell::root().join("target/wheel"))?;
    fs::rename(tree.join("bin"), data.join("scripts"))?;
    Ok(fs::rename(tree, data.join("data"))?)
}

/// The tag of systems whose C library is no older than this one's.
fn manylinux() -> Result<String> {
    let text = shell::output(Command::new("getconf").arg("GNU_LIBC_VERSION"))?;
    let version = text.trim().trim_start_matches("glibc ");
    Ok(format!("manylinux_{}", version.replace('.', "_")))
}

fn emptied(folder: PathBuf) -> Result<PathBuf> {
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Copies a file, or what it links to, under its own name. A wheel cannot hold links.
fn copy_into(file: &Path, folder: &Path) -> Result<PathBuf> {
    let copy = folder.join(file.file_name().unwrap_or_default());
    fs::create_dir_all(folder)?;
    fs::copy(file, &copy).with_context(|| format!("cannot copy {}", file.display()))?;
    Ok(copy)
}
