//! Holds the public Rust interface to the last release.
//!
//! `crates/released-interface` is a program that uses all that the release promised: it calls each
//! function, matches each struct and enum, and implements each trait. The check is that it still
//! compiles. So it needs no tool and no history, a changed type is a break, and an item that moves
//! to another crate behind a re-export is none. `cargo-semver-checks` gets the last two wrong.
//!
//! A release writes that program anew from rustdoc's JSON: [`exports`] finds what is public,
//! [`uses`] writes a use of each item, and [`syntax`] spells the types.

mod exports;
mod syntax;
mod uses;

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::setup;
use crate::shell::{self, cargo};
use exports::Exports;

const PROGRAM: &str = "released-interface";

/// Published, but only as parts of `kfuse`. What another crate re-exports from them is promised.
const INTERNAL: [&str; 6] = [
    "fusion_frontend",
    "fusion_prove",
    "fusion_schedule",
    "fusion_ptx",
    "fusion_spirv",
    "fusion_tools",
];

#[derive(clap::Args)]
pub struct Args {
    /// Promise the interface as it is now, for a release
    #[arg(long)]
    record: bool,
}

pub fn run(args: &Args) -> Result<()> {
    setup::for_building()?;
    if args.record {
        record()?;
    }
    shell::run(&mut check()).context("a program written for the last release no longer compiles")
}

/// The command that fails if the released interface is broken.
pub fn check() -> Command {
    let mut command = cargo();
    command.args(["check", "--locked", "--package", PROGRAM]);
    command
}

fn record() -> Result<()> {
    let crates = documented()?;
    let exports = Exports::new(&crates, &INTERNAL)?;
    let mut program = String::from(
        "// Written by `cargo xtask semver --record` at a release. An error here means that the\n\
         // item on that line has changed in a way that breaks its users: mend the item.\n",
    );
    for line in uses::of(&exports)? {
        program += &(line + "\n");
    }
    let path = shell::root().join(format!("crates/{PROGRAM}/src/uses.rs"));
    fs::write(&path, program).with_context(|| format!("cannot write {}", path.display()))
}

/// What rustdoc knows of each published crate.
fn documented() -> Result<Vec<rustdoc_types::Crate>> {
    let names = crate::package::published()?;
    // Apart, since the unstable flag would make cargo build everything else again.
    let builds = shell::root().join("target/semver");
    let mut doc = cargo();
    doc.args([
        "doc",
        "--no-deps",
        "--lib",
        "--all-features",
        "--target-dir",
    ]);
    doc.arg(&builds).env("RUSTC_BOOTSTRAP", "1");
    doc.env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json");
    shell::run_aside(doc.args(names.iter().map(|name| format!("--package={name}"))))?;

    let read = |name: &String| {
        let path = builds.join(format!("doc/{}.json", name.replace('-', "_")));
        let json: serde_json::Value = serde_json::from_slice(&fs::read(path)?)?;
        let version = &json["format_version"];
        ensure!(
            *version == rustdoc_types::FORMAT_VERSION,
            "this rustdoc writes format {version}, so xtask needs rustdoc-types 0.{version}"
        );
        Ok(serde_json::from_value(json)?)
    };
    names.iter().map(read).collect()
}
