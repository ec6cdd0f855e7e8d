//! A first fusion, from a bare machine to timings, and then a program that gains unmodified.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::layer::{self, Layer};
use crate::{setup, shell};

const PLAN: &str = "examples/first/plan.toml";
const PROGRAM: [&str; 4] = [
    "python3",
    "bench/clients/pyopencl_blackscholes.py",
    "4000000",
    "12",
];

pub fn run() -> Result<()> {
    setup::for_building()?;
    let kfuse = Layer::build(&[])?.kfuse;
    show(&kfuse, &["fuse", PLAN, "-o", "target/demo"])?;
    show(&kfuse, &["check", PLAN])?;
    show(&kfuse, &["bench", PLAN])?;
    speed_up_a_program(&kfuse)?;
    println!("\nThe command is {}. Next, try:", kfuse.display());
    println!("  kfuse explain {PLAN}");
    println!("  kfuse exec -- YOUR_OPENCL_PROGRAM");
    Ok(())
}

fn show(kfuse: &Path, arguments: &[&str]) -> Result<()> {
    println!("\n$ kfuse {}", arguments.join(" "));
    let mut command = Command::new(kfuse);
    shell::run(command.args(arguments).current_dir(shell::root()))
}

fn speed_up_a_program(kfuse: &Path) -> Result<()> {
    println!("\nNow a PyOpenCL program that knows nothing of kfuse, on the CPU.");
    let environment = setup::for_running()?;
    let seconds = |shown: &str, command: &mut Command| -> Result<f64> {
        println!("\n$ {shown}{}", PROGRAM.join(" "));
        // The layer cannot fuse binaries that PyOpenCL cached without it.
        let caches = tempfile::tempdir()?;
        layer::leave_out(command);
        command
            .envs(environment.0.clone())
            .current_dir(shell::root());
        command
            .env("XDG_CACHE_HOME", caches.path())
            .env("KFUSE_CACHE", caches.path().join("kfuse"));
        // PyOpenCL warns of every remark in a build's log.
        let printed = shell::output(command.env("PYTHONWARNINGS", "ignore"))?;
        print!("{printed}");
        let figure = printed
            .lines()
            .find_map(|line| line.strip_prefix("seconds: "));
        Ok(figure.context("the program printed no time")?.parse()?)
    };
    let plain = seconds("", Command::new(PROGRAM[0]).args(&PROGRAM[1..]))?;
    let exec = ["exec", "--eager", "--"];
    let fused = seconds(
        "kfuse exec --eager -- ",
        Command::new(kfuse).args(exec).args(PROGRAM),
    )?;
    println!(
        "\nAfter its warm-up, it ran at {:.1} times its speed.",
        plain / fused
    );
    Ok(())
}
