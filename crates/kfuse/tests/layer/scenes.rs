//! What the layer makes of particular calls. Each scene checks its own results.

use std::fs;

use crate::support::{Client, Report, file};

pub fn scene(name: &str) -> Client {
    let files =
        ["windows", "kernels", "threads"].map(|it| format!("crates/kfuse/tests/layer/{it}.c"));
    let has_it = |it: &&String| {
        let text = fs::read_to_string(file(it)).unwrap();
        text.contains(&format!("SCENE({name})"))
    };
    Client::compile(files.iter().find(has_it).unwrap(), &[]).arguments([name])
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
fn an_integer_that_differs_between_runs_costs_one_more_compile() {
    let client = scene("seeded");
    for _ in 0..2 {
        client.exec(&["--eager"]).1.assert_launches(2, 1);
    }
    let client = client.variable("KFUSE_CLANG", "/none");
    client.exec(&["--eager"]).1.assert_launches(2, 1);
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
fn large_buffers_of_fused_code_get_huge_pages_unless_they_are_host_arrays_or_hardly_used() {
    let has_them = fs::exists("/sys/kernel/mm/transparent_hugepage").unwrap();
    let client = scene("large");
    let (printed, report) = client.exec(&["--eager"]);
    report.assert_launches(5, 2);
    assert_eq!(printed, format!("{} 0 0\n", u8::from(has_them)));
    let client = client.variable("KFUSE_HUGE_PAGES", "off");
    assert_eq!(client.exec(&["--eager"]).0, "0 0 0\n");
}

#[test]
fn a_source_means_what_it_meant_to_the_driver() {
    eagerly("headers").assert_launches(4, 2);
    eagerly("macros").assert_launches(6, 4);
    eagerly("namesakes").assert_launches(2, 1);
}

#[test]
fn predefined_macros_are_the_drivers_wherever_they_are_named() {
    eagerly("hidden_macros").assert_launches(9, 6);
}

#[test]
fn a_header_that_includes_itself_is_read_as_often_as_by_the_driver() {
    eagerly("recursive_header").assert_launches(6, 4);
}

#[test]
fn odd_arguments_arrive_as_they_were_given() {
    eagerly("odd_fields").assert_launches(6, 3);
    eagerly("disguises").assert_says("looks like a buffer's handle");
    assert!(eagerly("empty_local").notes.is_empty());
}

#[test]
fn a_wait_list_that_a_driver_may_take_for_empty_ends_the_window() {
    eagerly("empty_list").assert_says("ends at clEnqueueReadBuffer");
}

#[test]
fn a_callback_may_take_a_mutex_and_call_opencl() {
    eagerly("locking").assert_saves(50);
    eagerly("crossing").assert_saves(25);
}

#[test]
fn a_fork_does_not_find_the_layer_locked() {
    eagerly("forking").assert_launches(12, 6);
}

#[test]
fn a_question_about_sub_groups_counts_for_launches_that_are_held() {
    let report = eagerly("late_question");
    report.assert_launches(2, 2);
    report.assert_says("sub-group size");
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
fn fused_code_stays_loaded_from_one_queue_to_the_next() {
    let client = scene("fresh_queues");
    client.exec(&["--eager"]).1.assert_launches(600, 300);
    // A window that has to load its code is no lap, so the race could never end.
    let (_, report) = client.exec(&[]);
    let state = report.windows[0].state.as_str();
    assert!(["fused", "no-gain"].contains(&state), "{report:#?}");
}

#[test]
fn launches_that_go_around_the_layer_are_counted_and_later_windows_still_fuse() {
    let client = scene("second_wind");
    client.exec(&["--eager"]).1.assert_launches(14_000, 12_000);
    let (_, report) = client.exec(&[]);
    assert_eq!(report.launches.before, 14_000);
    assert!(report.launches.after < 14_000, "{report:#?}");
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
    eagerly("bystander").assert_launches(2, 1);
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
        (&["--eager"][..], "-> 49.2 kB"),
        (&["--eager", "--early-completion"], "-> 32.8 kB"),
    ] {
        let (_, report) = scene("late_release").exec(options);
        report.assert_launches(12, 6);
        assert!(report.windows[0].why[0].ends_with(traffic), "{report:#?}");
    }
}

#[test]
fn early_completion_leaves_markers_whole_and_blocks_no_callback() {
    let early = |name| scene(name).exec(&["--eager", "--early-completion"]).1;
    early("marker").assert_launches(1, 1);
    early("continued").assert_launches(2, 1);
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
