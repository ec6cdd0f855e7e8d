//! A small `lit`: it runs a test's RUN lines in bash, with `kfuse opt` standing in for upstream's tools.
//!
//! REQUIRES and UNSUPPORTED lines describe upstream's builds, so every test is run.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex_lite::Captures;

use super::{Outcome, adapt, regex};

const LLVM_VERSION: u32 = 22;
const SECONDS_PER_COMMAND: &str = "60";

/// How much of a failed command's output is shown.
const SHOWN_LINES: usize = 12;

/// The tools that RUN lines name. `not` accepts a refusal, but no crash.
const TOOLS: &str = r#"
opt() { "$KFUSE" opt "$@"; }
igc_opt() { opt "$@"; }
FileCheck() { "$FILECHECK" "$@"; }
not() { "$@"; local status=$?; ((status > 0 && status < 100)); }
"#;

/// What `%name` stands for. Paths go through variables, so that the shell never reads them as code.
const SUBSTITUTIONS: [(&str, &str); 14] = [
    ("s", r#""$TEST""#),
    ("S", r#""$TEST_FOLDER""#),
    ("p", r#""$TEST_FOLDER""#),
    ("t", r#""$SCRATCH"/output"#),
    ("T", r#""$SCRATCH""#),
    ("%", "%"),
    ("opt", "opt"),
    ("opt_typed_ptrs", "opt"),
    ("opt_opaque_ptrs", "opt"),
    ("opt_legacy_typed", "opt"),
    ("opt_legacy_opaque", "opt"),
    ("use_old_pass_manager%", ""),
    ("shlibdir", "plugins"),
    ("shlibext", ".so"),
];

/// A file with RUN lines.
pub struct Test {
    path: PathBuf,
    text: String,
    /// Each command with the line that it starts on.
    pub commands: Vec<(usize, String)>,
}

impl Test {
    /// Gives `None` for a file with no RUN line.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let text = std::fs::read_to_string(path)?;
        let commands = commands(&text)?;
        Ok((!commands.is_empty()).then(|| Self {
            path: path.to_owned(),
            text,
            commands,
        }))
    }
}

fn commands(text: &str) -> Result<Vec<(usize, String)>> {
    let mut commands = Vec::new();
    let mut unfinished: Option<(usize, String)> = None;
    for (number, line) in (1..).zip(text.lines()) {
        let Some((_, rest)) = line.split_once("RUN:") else {
            continue;
        };
        let (start, mut command) = unfinished.take().unwrap_or((number, String::new()));
        let rest = rest.trim();
        if let Some(rest) = rest.strip_suffix('\\') {
            command = format!("{command}{rest} ");
            unfinished = Some((start, command));
        } else {
            commands.push((start, substitute(&(command + rest))));
        }
    }
    ensure!(
        unfinished.is_none(),
        "the last RUN line ends in a backslash"
    );
    Ok(commands)
}

fn substitute(command: &str) -> String {
    let choice = regex(r"%if\s+([^%]+)%\{(.*?)%\}(?:\s*%else\s*%\{(.*?)%\})?");
    let command = choice.replace_all(command, |found: &Captures| {
        let chosen = found.get(if holds(&found[1]) { 2 } else { 3 });
        chosen.map_or("", |text| text.as_str()).to_owned()
    });
    let mut pieces = String::new();
    let mut rest = &*command;
    while let Some((before, after)) = rest.split_once('%') {
        let known = SUBSTITUTIONS
            .iter()
            .filter(|(name, _)| after.starts_with(name));
        let (name, value) = known
            .max_by_key(|(name, _)| name.len())
            .unwrap_or(&("", "%"));
        pieces.extend([before, value]);
        rest = &after[name.len()..];
    }
    pieces + rest
}

/// Whether a condition such as `llvm-22-plus || !debug && cuda` is true here.
fn holds(condition: &str) -> bool {
    let is_true = |term: &str| match term.trim().strip_prefix('!') {
        Some(name) => !has_feature(name),
        None => has_feature(term.trim()),
    };
    (condition.split("||")).any(|terms| terms.split("&&").all(is_true))
}

fn has_feature(name: &str) -> bool {
    let version = name
        .strip_prefix("llvm-")
        .and_then(|rest| rest.strip_suffix("-plus"));
    version.is_some_and(|version| {
        version
            .parse()
            .is_ok_and(|version: u32| version <= LLVM_VERSION)
    })
}

pub struct Runner {
    kfuse: PathBuf,
    file_check: String,
}

impl Runner {
    pub fn new(kfuse: &Path) -> Result<Self> {
        let starts = |name: &String| Command::new(name).arg("--version").output().is_ok();
        let file_check = [format!("FileCheck-{LLVM_VERSION}"), "FileCheck".to_owned()]
            .into_iter()
            .find(starts)
            .context("cannot find FileCheck: run `cargo xtask setup`")?;
        Ok(Self {
            kfuse: kfuse.to_owned(),
            file_check,
        })
    }

    /// Runs a test as it is. If that fails, it may still pass with the lines in [`adapt`] respelled.
    pub fn check(&self, test: &Test) -> Outcome {
        let Err(failure) = self.run(test, &test.path) else {
            return Ok(Vec::new());
        };
        let name = test.path.file_name().unwrap_or_default();
        let (text, notes) = adapt::check_lines(&test.text);
        if notes.is_empty() {
            return Err(failure);
        }
        let folder = tempfile::tempdir()?;
        let copy = folder.path().join(name);
        std::fs::write(&copy, text)?;
        self.run(test, &copy)
            .map_err(|failure| anyhow!("{failure:#}\nThat was after:\n{}", notes.join("\n")))?;
        Ok(notes)
    }

    fn run(&self, test: &Test, file: &Path) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        for (line, command) in &test.commands {
            let output = Command::new("timeout")
                .args([SECONDS_PER_COMMAND, "bash", "-o", "pipefail", "-c"])
                .arg(format!("{TOOLS}{command}"))
                .env("KFUSE", &self.kfuse)
                .env("FILECHECK", &self.file_check)
                .env("FILECHECK_OPTS", "--dump-input=never")
                .env("TEST", file)
                .env("TEST_FOLDER", test.path.parent().unwrap_or(file))
                .env("SCRATCH", scratch.path())
                .current_dir(scratch.path())
                .stdin(Stdio::null())
                .output()
                .context("cannot start `timeout`")?;
            if !output.status.success() {
                let said = String::from_utf8_lossy(&output.stderr);
                let said: Vec<_> = said.lines().take(SHOWN_LINES).collect();
                bail!(
                    "line {line}: {command}\n{}\n{}",
                    output.status,
                    said.join("\n")
                );
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(text: &str) -> Outcome {
        let folder = tempfile::Builder::new().prefix("a b$(c)").tempdir()?;
        let path = folder.path().join("test.ll");
        std::fs::write(&path, text)?;
        Runner::new(Path::new("false"))?.check(&Test::read(&path)?.context("no RUN line")?)
    }

    #[test]
    fn lines_are_joined_and_substituted() {
        let text = "; RUN: %opt_typed_ptrs %use_old_pass_manager% a%shlibext\\\n\
                    ; RUN:   %s 5%% %if llvm-14-plus %{new%} %else %{old%}%if hip || !cuda %{!%}\n\
                    ; RUN: %if llvm-99-plus %{never%}b %x";
        let expected = [
            (1, r#"opt  a.so "$TEST" 5% new!"#.into()),
            (3, "b %x".into()),
        ];
        assert_eq!(commands(text).unwrap(), expected);
        assert!(commands("; RUN: a \\").is_err());
    }

    #[test]
    fn a_test_passes_only_if_every_command_of_every_line_does() {
        let checks = "; CHECK: one\n";
        let run = |lines: &str| check(&format!("{lines}\n{checks}"));
        assert!(
            run("; RUN: echo one > %t.ll\n; RUN: FileCheck %s --input-file=%t.ll")
                .unwrap()
                .is_empty()
        );
        assert!(run("; RUN: not opt").is_ok());
        assert!(run("; RUN: true\n; RUN: echo two | FileCheck %s").is_err());
        assert!(run("; RUN: (echo one; opt) | FileCheck %s").is_err());
        assert!(run("; RUN: not true").is_err());
        assert!(run("; RUN: not a_missing_program").is_err());
    }

    #[test]
    fn a_respelled_line_is_listed_and_still_checked() {
        let test =
            |printed| format!("; RUN: echo '{printed}' | FileCheck %s\n; CHECK: f(i8* @x)\n");
        assert!(check(&test("f(ptr @x)")).unwrap()[0].starts_with("line 2: "));
        assert!(check(&test("f(ptr @y)")).is_err());
    }
}
