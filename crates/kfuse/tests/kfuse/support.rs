//! A small plan, and a folder to run the command in.
#![allow(dead_code, reason = "which helpers are used depends on the features")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kfuse::{ElementType, Launch, Plan, Source, SourceKind};

/// Kernels as IR, so that no test waits for clang without need.
pub const KERNELS: &str = include_str!("kernels.ll");

/// `y = x * gain * 0.5`, through the temporary `t`.
pub const PLAN: &str = r#"sources = ["kernels.ll"]
constants = { n = 64 }
scalars = { gain = 3.0 }

[buffers]
x = { type = "f32", shape = ["n"], init = "iota" }
t = { type = "f32", shape = ["n"], temporary = true }
y = { type = "f32", shape = ["n"] }

[[launch]]
kernel = "scale"
global = ["n"]
args = ["t", "x", "gain"]

[[launch]]
kernel = "scale"
global = ["n"]
args = ["y", "t", 0.5]
"#;

/// The top of the repository.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The same steps as [`PLAN`], built in code.
pub fn chain(source: Source, n: u64) -> Plan {
    let mut plan = Plan::default();
    plan.add_source(source);
    let x = plan.add_buffer("x", ElementType::F32, [n]);
    let t = plan.add_temporary("t", ElementType::F32, [n]);
    let y = plan.add_buffer("y", ElementType::F32, [n]);
    let gain = plan.add_scalar("gain", 3.0f32);
    plan.add_step(Launch::new("scale", [n]).arg(t).arg(x).arg(gain));
    plan.add_step(Launch::new("scale", [n]).arg(y).arg(t).arg(0.5f32));
    plan
}

pub fn kernels() -> Source {
    Source::from_memory("kernels", SourceKind::LlvmText, KERNELS)
}

/// A temporary folder with `plan.toml` and `kernels.ll`.
pub struct Folder(tempfile::TempDir);

/// How a command ended.
#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        let folder = Self(tempfile::TempDir::with_prefix("kfusé ").unwrap());
        folder.write("plan.toml", PLAN);
        folder.write("kernels.ll", KERNELS);
        folder
    }

    /// One whose plan has the first `from` replaced.
    pub fn with(from: &str, to: &str) -> Self {
        assert!(PLAN.contains(from), "the plan has no `{from}`");
        let folder = Self::new();
        folder.write("plan.toml", PLAN.replacen(from, to, 1));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The names in one of its folders, sorted.
    pub fn list(&self, name: &str) -> Vec<String> {
        let files = fs::read_dir(self.path(name)).unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }

    /// The command with the arguments that spaces separate, to run in this folder.
    #[cfg(feature = "cli")]
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kfuse"));
        command.args(arguments.split(' ')).current_dir(&self.0);
        command.env("KFUSE_CACHE", "off");
        command
    }

    #[cfg(feature = "cli")]
    pub fn kfuse(&self, arguments: &str) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    /// Asserts success, and gives standard output.
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!(self.status, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// Asserts the exit status, and that the message has all the phrases.
    #[track_caller]
    pub fn fails(self, status: i32, phrases: &[&str]) {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        assert_has(&self.stderr, phrases);
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
    }
}

#[track_caller]
pub fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no `{phrase}` in:\n{text}");
    }
}
