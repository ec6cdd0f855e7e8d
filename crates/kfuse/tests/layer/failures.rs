//! Whatever fails inside the layer, the program gets its results and the report says why.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::scenes::scene;
use crate::support::{Client, Report};

/// A shell script, to stand in for a program that kfuse runs.
fn script(client: &Client, text: &str) -> PathBuf {
    let path = client.folder.path().join("script");
    fs::write(&path, format!("#!/bin/sh\n{text}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

#[track_caller]
fn assert_goes_on(client: Client, cause: &str) {
    let (_, report) = client.exec(&["--eager"]);
    report.assert_launches(12, 12);
    report.assert_says(cause);
}

#[test]
fn a_tool_is_missing() {
    assert_goes_on(
        scene("rounds").variable("KFUSE_COMMAND", "/none"),
        "/none, which is not there",
    );
    assert_goes_on(
        scene("rounds").variable("KFUSE_CLANG", "/none"),
        "cannot find clang",
    );
}

#[test]
fn the_child_is_killed_or_hangs() {
    for (text, cause) in [
        ("kill -9 $$", "SIGKILL"),
        ("sleep 100", "did not finish within"),
    ] {
        let client = scene("rounds").variable("KFUSE_TOOL_TIMEOUT", "0.3");
        let command = script(&client, text);
        assert_goes_on(client.variable("KFUSE_COMMAND", command), cause);
    }
}

/// This takes a layer that is built with the feature `planted`.
#[test]
fn the_layer_panics_or_the_driver_refuses_the_code() {
    assert_goes_on(
        scene("rounds").variable("KFUSE_PLANT", "panic"),
        "a bug in kfuse: planted",
    );
    assert_goes_on(
        scene("rounds").variable("KFUSE_PLANT", "refused-code"),
        "the driver refuses the fused code",
    );
}

#[test]
fn a_cache_that_cannot_be_written_only_misses() {
    let (_, report) = scene("rounds")
        .variable("KFUSE_CACHE", "/dev/full/cache")
        .exec(&["--eager"]);
    report.assert_launches(12, 6);
    report.assert_says("/dev/full/cache cannot be written");
}

#[test]
fn the_compiler_inherits_neither_files_nor_an_ignored_sigchld() {
    let client = scene("childless");
    client.exec(&["--eager"]).1.assert_launches(12, 6);
    let clang = script(
        &client,
        "test -e /proc/$$/fd/99 || echo it is closed >&2; exit 1",
    );
    let client = client.variable("KFUSE_CACHE", "off");
    assert_goes_on(client.variable("KFUSE_CLANG", clang), "it is closed");
}

/// Starts the scene that goes on until its input ends.
fn start(client: &Client) -> Child {
    client.under_layer().stdin(Stdio::piped()).spawn().unwrap()
}

fn wait_for<T>(look: impl Fn() -> Option<T>) -> T {
    let mut looks = (0..6000).inspect(|_| sleep(Duration::from_millis(20)));
    looks.find_map(|_| look()).expect("it did not happen")
}

#[test]
fn a_long_program_is_compiled_in_the_background_and_raced() {
    let client = scene("endless");
    let mut program = start(&client);
    let report = wait_for(|| {
        let text = fs::read(client.folder.path().join("report.json")).ok()?;
        let report: Report = serde_json::from_slice(&text).ok()?;
        matches!(&*report.windows.first()?.state, "fused" | "no-gain").then_some(report)
    });
    drop(program.stdin.take());
    assert!(program.wait().unwrap().success());
    assert!(report.windows[0].fused >= 3, "{report:#?}");
    report.assert_says("it was timed at");
}

#[test]
fn no_child_outlives_the_program() {
    for is_killed in [false, true] {
        let client = scene("endless");
        let clang = script(&client, r#"echo $$ > "$0.id"; exec sleep 300"#);
        let client = client.variable("KFUSE_CLANG", &clang);
        let mut program = start(&client);
        let id: u32 = wait_for(|| {
            fs::read_to_string(clang.with_extension("id"))
                .ok()?
                .trim()
                .parse()
                .ok()
        });
        if is_killed {
            kill_process(Pid::from_child(&program), Signal::KILL).unwrap();
        }
        drop(program.stdin.take());
        assert_eq!(program.wait().unwrap().success(), !is_killed);
        // Where nobody reaps orphans, one that has ended stays listed, with no program.
        wait_for(|| (!Path::new(&format!("/proc/{id}/exe")).exists()).then_some(()));
    }
}
