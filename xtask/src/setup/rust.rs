//! Cargo's subcommands.

use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{self, cargo};

const NEXTEST: &str = "cargo-nextest@0.9.143";

pub fn install() -> Result<()> {
    let lacks = |subcommand| !shell::succeeds(cargo().args([subcommand, "--version"]));
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if lacks(subcommand) {
            eprintln!("{component} is missing");
            shell::run_aside(Command::new("rustup").args(["component", "add", component]))
                .with_context(|| format!("install {component} the way you installed Rust"))?;
        }
    }
    if lacks("nextest") {
        eprintln!("cargo-nextest is missing");
        // It only starts other programs, and an optimized build takes several times as long.
        shell::run_aside(cargo().args(["install", "--locked", "--debug", NEXTEST]))?;
    }
    Ok(())
}
