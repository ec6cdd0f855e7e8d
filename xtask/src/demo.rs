//! A first fusion, from a bare machine to timings.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::setup;
use crate::shell::{self, Profile};

const PLAN: &str = "examples/first/plan.toml";

pub fn run() -> Result<()> {
    setup::for_building()?;
    let kfuse = shell::build_kfuse(Profile::Release)?;
    show(&kfuse, &["fuse", PLAN, "-o", "target/demo"])?;
    show(&kfuse, &["check", PLAN])?;
    show(&kfuse, &["bench", PLAN])?;
    println!("\nThe command is {}. Next, try:", kfuse.display());
    println!("  kfuse explain {PLAN}");
    Ok(())
}

fn show(kfuse: &Path, arguments: &[&str]) -> Result<()> {
    println!("\n$ kfuse {}", arguments.join(" "));
    let mut command = Command::new(kfuse);
    shell::run(command.args(arguments).current_dir(shell::root()))
}
