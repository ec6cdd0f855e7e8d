//! Running programs and building the workspace.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The top folder of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask is inside the workspace")
}

/// Cargo, in the top folder.
pub fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root());
    command
}

/// Runs a command with its output shown. It is an error if the command fails.
pub fn run(command: &mut Command) -> Result<()> {
    let status = command
        .status()
        .with_context(|| format!("cannot start `{}`", describe(command)))?;
    ensure!(status.success(), "`{}`: {status}", describe(command));
    Ok(())
}

/// As [`run`], but it echoes the command and leaves our standard output clean.
pub fn run_aside(command: &mut Command) -> Result<()> {
    eprintln!("$ {}", describe(command));
    run(command.stdout(std::io::stderr()))
}

/// Whether a command starts and succeeds. Its output is dropped.
pub fn succeeds(command: &mut Command) -> bool {
    command.output().is_ok_and(|output| output.status.success())
}

/// Runs a command and returns its standard output. It is an error if the command fails.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot start `{}`", describe(command)))?;
    let status = output.status;
    ensure!(status.success(), "`{}`: {status}", describe(command));
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A command as one would type it.
pub fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    shell_words::join(words.map(|word| word.to_string_lossy()))
}

/// Runs `cargo build` with these arguments, and returns the path of the program called `name`.
pub fn build(name: &str, arguments: &[&str]) -> Result<PathBuf> {
    let messages = output(
        cargo()
            .args(["build", "--message-format=json-render-diagnostics"])
            .args(arguments),
    )?;
    messages
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .filter(|message| message["target"]["name"] == name && message["profile"]["test"] == false)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .with_context(|| format!("the build made no program called `{name}`"))
}
