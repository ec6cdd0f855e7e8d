//! The OpenCL layer, as the chores that run programs under it meet it.
#![cfg_attr(
    not(feature = "llvm"),
    allow(dead_code, reason = "the demo needs only a part")
)]

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell;

const LIBRARY: &str = "libkfuse_opencl.so";

pub struct Layer {
    pub kfuse: PathBuf,
    pub library: PathBuf,
}

impl Layer {
    /// Builds it and the command, optimized, with these further arguments for cargo.
    pub fn build(arguments: &[&str]) -> Result<Self> {
        let both = ["--release", "--package=kfuse", "--package=kfuse-opencl"];
        Self::beside(&shell::build("kfuse", &[&both, arguments].concat())?)
    }

    pub fn beside(kfuse: &Path) -> Result<Self> {
        let kfuse =
            (kfuse.canonicalize()).with_context(|| format!("cannot find {}", kfuse.display()))?;
        let library = kfuse.with_file_name(LIBRARY);
        ensure!(library.exists(), "there is no {}", library.display());
        Ok(Self { kfuse, library })
    }
}

/// Keeps the user's own settings of layers from a program.
pub fn leave_out(command: &mut Command) {
    command.env_remove("OPENCL_LAYERS");
    for name in ["EAGER", "EARLY_COMPLETION", "REPORT", "PLANT", "LAYER"] {
        command.env_remove(format!("KFUSE_{name}"));
    }
}

/// The part of the layer's report that chores look at.
#[cfg(feature = "llvm")]
#[derive(serde::Deserialize)]
pub struct Report {
    pub launches: Launches,
    pub windows: Vec<Window>,
}

#[cfg(feature = "llvm")]
#[derive(serde::Deserialize)]
pub struct Launches {
    pub before: u64,
    pub after: u64,
}

#[cfg(feature = "llvm")]
#[derive(serde::Deserialize)]
pub struct Window {
    pub count: u64,
    pub fused: u64,
}

#[cfg(feature = "llvm")]
impl Report {
    pub fn read(file: &Path) -> Result<Self> {
        let bytes =
            std::fs::read(file).context("the layer left no report, so it was not loaded")?;
        serde_json::from_slice(&bytes).context("the layer's report cannot be read")
    }
}
