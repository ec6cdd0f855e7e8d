//! Builds client programs, and runs them with and without the layer.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use tempfile::TempDir;

/// A file of the repository.
pub fn file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// The layer of this build. Cargo leaves its newest form beside the test programs.
pub fn library() -> PathBuf {
    let library = env::current_exe()
        .unwrap()
        .with_file_name("libkfuse_opencl.so");
    assert!(library.exists(), "run `cargo build -p kfuse-opencl` first");
    library
}

/// Runs a command that must succeed, and gives its standard output.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (status, errors) = (output.status, String::from_utf8_lossy(&output.stderr));
    assert!(status.success(), "{command:?}: {status}\n{errors}");
    String::from_utf8(output.stdout).unwrap()
}

/// A program, with a folder for its caches and for kfuse's. They start empty.
pub struct Client {
    pub folder: TempDir,
    words: Vec<OsString>,
    variables: Vec<(&'static str, OsString)>,
}

impl Client {
    pub fn python(script: &str) -> Self {
        let mut client = Self::new();
        client.words = vec!["python3".into(), file(script).into()];
        client
    }

    /// Compiles C or C++, with warnings denied.
    pub fn compile(source: &str, libraries: &[&str]) -> Self {
        let mut client = Self::new();
        let program = client.folder.path().join("client");
        let mut compiler = Command::new(if source.ends_with(".c") { "gcc" } else { "g++" });
        compiler
            .args(["-O1", "-Wall", "-Wextra", "-Werror"])
            .arg(file(source));
        output(
            compiler
                .args(libraries)
                .args(["-lOpenCL", "-o"])
                .arg(&program),
        );
        client.words = vec![program.into()];
        client
    }

    fn new() -> Self {
        Self {
            folder: TempDir::with_prefix("kfusé ").unwrap(),
            words: Vec::new(),
            variables: Vec::new(),
        }
    }

    pub fn arguments(mut self, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.words.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub fn variable(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    /// What it prints with no layer. This has caches of its own.
    pub fn plain(&self) -> String {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs(self.variables.clone());
        output(command.env("XDG_CACHE_HOME", self.folder.path().join("plain")))
    }

    /// What it prints under `kfuse exec` with these options, and the report.
    pub fn exec(&self, options: &[&str]) -> (String, Report) {
        let report = self.folder.path().join("report.json");
        let mut command = Command::new(env!("CARGO_BIN_EXE_kfuse"));
        command
            .arg("exec")
            .args(options)
            .arg("--report")
            .arg(&report);
        command.arg("--").args(&self.words);
        let printed = output(self.set_up(command.env("KFUSE_LAYER", library())));
        let report = fs::read(report).unwrap();
        (printed, serde_json::from_slice(&report).unwrap())
    }

    /// The program itself, with the layer set by variables. Its report is `report.json` in its folder.
    pub fn under_layer(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        (command.args(&self.words[1..]))
            .env("OPENCL_LAYERS", library())
            .env("KFUSE_COMMAND", env!("CARGO_BIN_EXE_kfuse"))
            .env("KFUSE_REPORT", "report.json");
        self.set_up(&mut command);
        command
    }

    fn set_up<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let folder = self.folder.path();
        (command.current_dir(folder))
            .env("KFUSE_CACHE", folder.join("kfuse"))
            .env("XDG_CACHE_HOME", folder.join("cache"))
            .envs(self.variables.clone())
    }
}

#[derive(Debug, Deserialize)]
#[allow(dead_code, reason = "a failed assertion shows every field")]
pub struct Report {
    pub launches: Launches,
    pub windows: Vec<Window>,
    pub notes: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[allow(dead_code, reason = "a failed assertion shows every field")]
pub struct Window {
    pub kernels: Vec<String>,
    pub count: u64,
    pub fused: u64,
    pub launches: Launches,
    pub state: String,
    pub why: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Launches {
    pub before: u64,
    pub after: u64,
}

impl Report {
    #[track_caller]
    pub fn assert_launches(&self, before: u64, after: u64) {
        assert_eq!(
            (self.launches.before, self.launches.after),
            (before, after),
            "{self:#?}"
        );
    }

    /// Some reason or note must have these words.
    #[track_caller]
    pub fn assert_says(&self, words: &str) {
        let mut all = self
            .windows
            .iter()
            .flat_map(|it| &it.why)
            .chain(&self.notes);
        assert!(
            all.any(|it| it.contains(words)),
            "no `{words}` in {self:#?}"
        );
    }

    /// Leave a margin: on a busy machine the layer's timer cuts some windows short.
    #[track_caller]
    pub fn assert_saves(&self, percent: u64) {
        let Launches { before, after } = self.launches;
        assert!(
            before > 0 && after * 100 <= before * (100 - percent),
            "under {percent}% of the launches were saved: {self:#?}"
        );
    }
}
