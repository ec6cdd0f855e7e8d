//! Every lint and test.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::random::{FUZZ_CASES, Fault, Plant, PtxMode, SOURCE_CASES, SourceFault};
use crate::setup::{self, Environment};
use crate::shell::{self, cargo};
use crate::{features, kernels, python, semver};

/// One selection for all steps, so that they share what they build.
const EVERYTHING: [&str; 3] = ["--workspace", "--all-features", "--locked"];

pub fn run() -> Result<()> {
    let mut steps = Steps {
        environment: setup::for_testing()?,
        failed: Vec::new(),
    };

    steps.run("rustfmt", cargo().args(["fmt", "--all", "--check"]));
    steps.run(
        "clippy",
        (cargo().arg("clippy").args(EVERYTHING)).args(["--all-targets", "--", "-Dwarnings"]),
    );
    steps.run(
        "rustdoc",
        (cargo().arg("doc").args(EVERYTHING))
            .args(["--no-deps", "--lib"])
            .env("RUSTDOCFLAGS", "-Dwarnings"),
    );
    steps.run("semver", &mut semver::check());
    lint_python(&mut steps)?;
    steps.run(
        "cppcheck",
        (Command::new("cppcheck").current_dir(shell::root()))
            .args(["--quiet", "--error-exitcode=1"])
            .arg("--enable=warning,performance,portability")
            .args(["--file-filter=*.c", "--file-filter=*.cpp"])
            .args(["bench", "crates", "examples"]),
    );
    eprintln!("\n== kernels: clang -Wall -Wextra");
    steps.record("kernels", kernels::lint);
    // Tests load the OpenCL layer, which no test target makes cargo build.
    steps.run(
        "libraries",
        cargo().args(["build", "--lib", "--tests"]).args(EVERYTHING),
    );
    steps.run("tests", cargo().args(["nextest", "run"]).args(EVERYTHING));
    steps.run(
        "doc tests",
        cargo().args(["test", "--doc"]).args(EVERYTHING),
    );
    test_python(&mut steps)?;
    try_features(&mut steps);
    run_seeded(&mut steps)?;

    ensure!(
        steps.failed.is_empty(),
        "failed: {}",
        steps.failed.join(", ")
    );
    eprintln!("Everything passed.");
    Ok(())
}

/// The command and the stand-in for CUDA have been built with the libraries.
fn test_python(steps: &mut Steps) -> Result<()> {
    steps.run("extension's rustfmt", &mut python::format());
    let mut clippy = python::extension("clippy");
    steps.run("extension's clippy", clippy.args(["--", "-Dwarnings"]));
    steps.run("extension", &mut python::extension("build"));
    steps.run("Python package", &mut python::tests()?);
    Ok(())
}

fn try_features(steps: &mut Steps) {
    for selection in features::SELECTIONS {
        steps.run(
            &format!("clippy with only {selection}"),
            features::with_only(selection, "clippy").args(["--all-targets", "--", "-Dwarnings"]),
        );
        steps.run(
            &format!("tests with only {selection}"),
            features::with_only(selection, "test").args(["--test=kfuse", "backends::"]),
        );
    }
}

/// The randomized checks, each with a fixed seed.
fn run_seeded(steps: &mut Steps) -> Result<()> {
    // With `--tests` the dependencies have the features that they were just built with.
    let xtask = shell::build("xtask", &[&EVERYTHING[..], &["--bins", "--tests"]].concat())?;
    let mut run = |arguments: &[&str]| {
        steps.run(&arguments.join(" "), Command::new(&xtask).args(arguments));
    };
    run(&["proptest", "--cases=1000"]);
    run(&["fuzz", &format!("--cases={FUZZ_CASES}")]);
    for fault in names::<Fault>() {
        run(&["fuzz", "--cases=2000", "--target=spirv", "--fault", &fault]);
    }
    run(&[
        "fuzz-source",
        &format!("--cases={SOURCE_CASES}"),
        "--batch=16",
    ]);
    for mode in names::<PtxMode>() {
        run(&["fuzz", "--cases=40", "--ptx", &mode]);
        run(&["fuzz-source", "--cases=8", "--ptx", &mode]);
    }
    for fault in names::<SourceFault>() {
        run(&[
            "fuzz-source",
            "--batch=16",
            "--target=spirv",
            "--fault",
            &fault,
        ]);
    }
    let kfuse = format!("--kfuse={}", xtask.with_file_name("kfuse").display());
    run(&["fuzz-calls", &kfuse, "--cases=150", "--vocabulary=8"]);
    for plant in names::<Plant>() {
        run(&[
            "fuzz-calls",
            &kfuse,
            "--cases=20",
            "--vocabulary=2",
            "--fresh=0",
            "--shrink=0",
            "--plant",
            &plant,
        ]);
    }
    Ok(())
}

/// What the command line calls each value of an option.
fn names<T: ValueEnum>() -> Vec<String> {
    let values = T::value_variants().iter().filter_map(T::to_possible_value);
    values.map(|value| value.get_name().to_owned()).collect()
}

fn lint_python(steps: &mut Steps) -> Result<()> {
    let tool = |name: &str| {
        let mut command = Command::new(name);
        command.current_dir(shell::root());
        command
    };
    let mut list = tool("ruff");
    list.envs(steps.environment.0.clone());
    let files = shell::output(list.args(["check", "--show-files"]))?;
    let is_script = |file: &&str| file.ends_with(".py") || file.ends_with(".pyi");
    let scripts: Vec<_> = files.lines().filter(is_script).collect();
    if !scripts.is_empty() {
        steps.run("ruff", tool("ruff").arg("check"));
        steps.run(
            "ruff format",
            tool("ruff").args(["format", "--check"]).args(&scripts),
        );
        // Tests have no annotations.
        let typed = scripts.iter().filter(|it| !it.contains(python::TESTS));
        steps.run("mypy", tool("mypy").args(typed));
    }
    Ok(())
}

/// Goes on after a failure, so that one run shows all that is wrong.
struct Steps {
    environment: Environment,
    failed: Vec<String>,
}

impl Steps {
    fn run(&mut self, name: &str, command: &mut Command) {
        eprintln!("\n== {name}: {}", shell::describe(command));
        command.envs(self.environment.0.clone());
        self.record(name, || shell::run(command));
    }

    fn record(&mut self, name: &str, step: impl FnOnce() -> Result<()>) {
        let start = Instant::now();
        match step() {
            Ok(()) => eprintln!("== {name} passed in {:.0?}", start.elapsed()),
            Err(error) => {
                eprintln!("== {name} FAILED: {error:#}");
                self.failed.push(name.to_owned());
            }
        }
    }
}
