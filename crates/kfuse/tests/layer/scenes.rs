//! What the layer makes of particular calls. Each scene of `scenes.c` checks its own results.

use std::fs;

use crate::support::{Client, Report};

pub fn scene(name: &str) -> Client {
    Client::compile("crates/kfuse/tests/layer/scenes.c", &[]).arguments([name])
}

fn eagerly(name: &str) -> Report {
    scene(name).exec(&["--eager"]).1
}

#[test]
fn an_integer_that_varies_stays_in_one_kind_of_window() {
    let report = eagerly("counter");
    report.assert_launches(12, 6);
    assert_eq!((report.windows.len(), report.windows[0].fused), (1, 6));
}

#[test]
fn a_released_or_discarded_buffer_is_not_stored() {
    // The chain reads and writes two buffers of 16 kB, and with its temporary it would be three.
    for name in ["rounds", "discard"] {
        let report = eagerly(name);
        assert!(
            report.windows[0].why[0].ends_with("-> 32.8 kB"),
            "{report:#?}"
        );
    }
}

#[test]
fn a_source_means_what_it_meant_to_the_driver() {
    eagerly("headers").assert_launches(4, 2);
    eagerly("macros").assert_launches(3, 2);
}

#[test]
fn all_bytes_of_a_union_count() {
    eagerly("unions").assert_launches(4, 2);
}

#[test]
fn a_kernel_with_state_runs_as_it_came_and_its_neighbours_fuse() {
    let report = eagerly("state");
    // The first round finds out.
    report.assert_launches(30, 5 + 5 * 3);
    report.assert_says("`count` uses a program-scope variable");
}

#[test]
fn a_program_that_never_flushes_gets_its_results() {
    let report = eagerly("unflushed");
    report.assert_launches(4, 2);
}

#[test]
fn what_is_held_at_the_exit_runs() {
    let (printed, report) = scene("leaving").exec(&["--eager"]);
    assert_eq!(printed, "said 4\n");
    report.assert_launches(3, 3);
}

#[test]
fn held_releases_stay_within_their_bound() {
    eagerly("hoard").assert_launches(16, 1);
    let (_, report) = scene("hoard")
        .variable("KFUSE_HOLD_MB", "0")
        .exec(&["--eager"]);
    report.assert_launches(16, 8);
    report.assert_says("the limit on released memory");
}

#[test]
fn early_completion_lets_a_temporary_die_after_a_wait() {
    for (options, traffic) in [
        (&["--eager"][..], "-> 65.5 kB"),
        (&["--eager", "--early-completion"], "-> 32.8 kB"),
    ] {
        let (_, report) = scene("late_release").exec(options);
        report.assert_launches(12, 6);
        assert!(report.windows[0].why[0].ends_with(traffic), "{report:#?}");
    }
}

#[test]
fn a_short_program_is_only_watched_and_its_windows_can_be_dumped() {
    let client = scene("rounds");
    let dumps = client.folder.path().join("dumps");
    let (_, report) = client.exec(&["--dump", dumps.to_str().unwrap()]);
    report.assert_launches(12, 12);
    let dump = fs::read_dir(dumps).unwrap().next().unwrap().unwrap();
    let plan = kfuse::Plan::read(&dump.path().join("plan.toml"), &[]).unwrap();
    let fused = kfuse::Compiler::with_disk(None).fuse(&plan, &kfuse::Options::default());
    assert_eq!((plan.steps.len(), fused.unwrap().plan.steps.len()), (2, 1));
}
