//! `kfuse exec` leaves a program's input, output, signals and status as they are.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::library;

fn exec(words: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kfuse"));
    command
        .arg("exec")
        .args(words)
        .env("KFUSE_LAYER", library());
    command
}

#[test]
fn output_and_status_are_the_programs() {
    let script = r#"printf '%s|' "$@"; echo trouble >&2; exit 7"#;
    let output = exec(&["--", "sh", "-c", script, "sh", "--eager", "a b"])
        .output()
        .unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout),
        (Some(7), &b"--eager|a b|"[..])
    );
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(
        errors.starts_with("trouble\nkfuse: no process of the program loaded the layer"),
        "{errors}"
    );
}

#[test]
fn a_signal_reaches_the_program_and_its_death_is_the_commands() {
    let mut command = exec(&[
        "sh",
        "-c",
        "trap 'kill -USR2 $$' TERM; echo; while :; do sleep 0.05; done",
    ]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).lines().next();
    // The command relays signals from just after the program's start.
    let status = format!("/proc/{}/status", child.id());
    let is_caught = |line: &str| {
        let mask = line
            .strip_prefix("SigCgt:")
            .map(|it| u64::from_str_radix(it.trim(), 16).unwrap());
        mask.is_some_and(|it| it >> (Signal::TERM.as_raw() - 1) & 1 == 1)
    };
    while !std::fs::read_to_string(&status)
        .unwrap()
        .lines()
        .any(is_caught)
    {}
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::USR2.as_raw()));
}

#[test]
fn the_program_does_not_outlive_a_command_that_is_killed() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = exec(&["sh", "-c", "echo; read line; echo alive"]);
    command.env("TMPDIR", folder.path()).stdin(Stdio::piped());
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let input = child.stdin.take();
    lines.next();
    child.kill().unwrap();
    child.wait().unwrap();
    drop(input);
    assert!(lines.next().is_none());
}

#[test]
fn what_cannot_work_is_refused_before_the_program_runs() {
    let refusal = |command: &mut Command| {
        let output = command.output().unwrap();
        assert!(output.stdout.is_empty());
        (
            output.status.code().unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    for (mut command, status, cause) in [
        (
            exec(&["no-such-program"]),
            127,
            "cannot run `no-such-program`",
        ),
        (
            exec(&["--report", "/none/report.json", "echo"]),
            2,
            "cannot write to /none/report.json",
        ),
        (
            exec(&["--dump", "/dev/null/dumps", "echo"]),
            2,
            "cannot write to /dev/null/dumps",
        ),
    ] {
        let (found, errors) = refusal(&mut command);
        assert!(
            found == status && errors.contains(cause),
            "{found}: {errors}"
        );
    }
    let (status, errors) = refusal(exec(&["echo"]).env("KFUSE_LAYER", "/none"));
    assert!(
        status == 3 && errors.contains("KFUSE_LAYER is /none"),
        "{errors}"
    );
}
