//! Each command, used well.

use std::process::Stdio;

use kfuse::{ElementType, Plan};
use serde_json::{Value, json};

use crate::support::{Folder, KERNELS, Outcome, PLAN, assert_has};

/// The first launch changes `t` in place and the second reads it anywhere, and there are too many
/// items for one group, so they stay apart.
fn gathering() -> Folder {
    let folder = Folder::new();
    let plan = PLAN.replace(r#""t", "x""#, r#""t", "t""#);
    let plan = plan.replace("n = 64", "n = 65536");
    let (first, second) = plan.rsplit_once("scale").unwrap();
    folder.write("plan.toml", format!("{first}gather{second}"));
    folder
}

fn write_npy(folder: &Folder, name: &str, element: impl Fn(f32) -> f32) {
    let mut plan = Plan::default();
    plan.add_buffer("data", ElementType::F32, [64]);
    let bytes = (0..64u8).flat_map(|index| element(index.into()).to_le_bytes());
    folder.write(name, "");
    let written = plan.buffers[0].write_npy(&folder.path(name), &bytes.collect::<Vec<_>>());
    written.unwrap();
}

#[test]
fn fuse_writes_a_plan_that_runs_with_the_same_results() {
    let folder = Folder::with(r#"init = "iota""#, r#"file = "data/x.npy""#);
    write_npy(&folder, "data/x.npy", |i| 2.0 * i);
    let summary = folder.kfuse("fuse plan.toml -o a/b --emit llvm").succeeds();
    assert_has(&summary, &["2 launches -> 1", "no longer allocated: 1"]);
    assert_eq!(folder.list("a/b"), ["fused.ll", "plan.toml"]);

    let result = "y: f32[64] = 0.0, 3.0, 6.0, 9.0, 12.0, 15.0, ...";
    assert_has(
        &folder.kfuse("run plan.toml --save one").succeeds(),
        &[result],
    );
    let mut elsewhere = folder.command("run b/plan.toml --save ../two");
    let printed = Outcome::of(elsewhere.current_dir(folder.path("a"))).succeeds();
    assert_has(&printed, &[result]);
    assert_eq!(folder.list("one"), ["t.npy", "x.npy", "y.npy"]);
    assert_eq!(folder.list("two"), ["x.npy", "y.npy"]);
    let saved = |name| std::fs::read(folder.path(name)).unwrap();
    assert_eq!(saved("one/y.npy"), saved("two/y.npy"));
}

#[test]
fn fuse_replaces_its_own_output_and_leaves_the_rest() {
    let folder = Folder::new();
    folder.write("out/notes.txt", "mine");
    folder.kfuse("fuse plan.toml -o out --emit llvm").succeeds();
    folder.kfuse("fuse plan.toml -o out --set n=32").succeeds();
    assert_eq!(folder.list("out"), ["fused.spv", "notes.txt", "plan.toml"]);
    assert_has(&folder.text("out/plan.toml"), &["shape = [32]"]);
}

#[test]
fn a_plan_as_people_save_it_fuses_to_the_same_output() {
    let folder = Folder::new();
    let saved = PLAN.replace("global = [\"n\"]", "global = 64");
    let saved = saved.replace("\"f32\"", "\"float\"").replace('\n', "\r\n");
    folder.write("saved.toml", format!("\u{feff}{saved}"));
    folder.kfuse("fuse plan.toml -o a --emit llvm").succeeds();
    folder.kfuse("fuse saved.toml -o b --emit llvm").succeeds();
    for name in ["plan.toml", "fused.ll"] {
        let [a, b] = ["a", "b"].map(|it| folder.text(&format!("{it}/{name}")));
        assert_eq!(a, b);
    }
}

#[test]
fn run_takes_ir_without_a_triple_and_a_plan_without_sources() {
    let folder = Folder::new();
    folder.write("kernels.ll", KERNELS.split_once('\n').unwrap().1);
    assert_has(
        &folder.kfuse("run plan.toml").succeeds(),
        &["0.0, 1.5, 3.0"],
    );
    let plan = r#"buffers.x = { type = "i8", shape = 2 }
        launch = [{ fill = "x", value = 7 }]"#;
    folder.write("plan.toml", plan);
    assert_has(&folder.kfuse("run plan.toml").succeeds(), &["i8[2] = 7, 7"]);
}

#[test]
fn run_loads_buffers_and_takes_new_values() {
    let folder = Folder::new();
    write_npy(&folder, "in/x.npy", |i| i + 10.0);
    let printed = folder
        .kfuse("run plan.toml --load in --set gain=4")
        .succeeds();
    assert_has(&printed, &["y: f32[64] = 20.0, 22.0, 24.0"]);
}

#[cfg(feature = "opencl")]
#[test]
fn opencl_runs_and_checks_sources_that_it_does_not_take_itself() {
    let folder = Folder::new();
    let printed = folder.kfuse("run plan.toml --device opencl:0").succeeds();
    assert_has(&printed, &["y: f32[64] = 0.0, 1.5, 3.0"]);
    let printed = folder.kfuse("check plan.toml --device opencl").succeeds();
    assert_has(&printed, &["2 launches -> 1", "bit for bit"]);
    assert_has(
        &printed,
        &["Not compared with the plan as written: the driver takes no .ll"],
    );
}

#[cfg(feature = "opencl")]
#[test]
fn opencl_runs_a_fused_plan_with_nothing_left_to_launch() {
    let folder = Folder::new();
    let plan = r#"sources = ["kernels.ll"]
        buffers.x = { type = "i8", shape = 2, init = 7 }
        buffers.t = { type = "i8", shape = 2, temporary = true }
        launch = [{ copy = "x", to = "t" }]"#;
    folder.write("plan.toml", plan);
    assert_has(&folder.kfuse("fuse plan.toml -o out").succeeds(), &["-> 0"]);
    let printed = folder.kfuse("run out/plan.toml --device opencl").succeeds();
    assert_has(&printed, &["i8[2] = 7, 7"]);
}

#[test]
fn check_compares_with_the_users_own_results() {
    let folder = Folder::new();
    write_npy(&folder, "good/y.npy", |i| 1.5 * i);
    write_npy(&folder, "good/t.npy", |_| -1.0);
    write_npy(
        &folder,
        "off/y.npy",
        |i| if i == 4.0 { 6.001 } else { 1.5 * i },
    );
    let check = |rest: &str| folder.kfuse(&format!("check plan.toml --against {rest}"));
    let phrases = [
        "bit for bit",
        "forward, reversed, shuffled",
        "`good` too: y",
    ];
    assert_has(&check("good").succeeds(), &phrases);
    check("off").fails(1, &["y[4] is 6.0, not 6.001 (1 of 64 elements differ)"]);
    assert_has(&check("off --tolerance 1e-3").succeeds(), &["within 1e-3"]);
    check(".").fails(2, &["holds none of the plan's results"]);
}

/// A plan of one launch of `k`, over an input `x` and a result `y`.
fn one_kernel(file: &str, code: &str) -> Folder {
    let folder = Folder::new();
    folder.write(file, code);
    let plan = format!(
        r#"sources = ["{file}"]
        buffers.x = {{ type = "f32", shape = 256, init = "random" }}
        buffers.y = {{ type = "f32", shape = 256 }}
        launch = [{{ kernel = "k", global = [256], local = [64], args = ["y", "x"] }}]"#
    );
    folder.write("plan.toml", plan);
    folder
}

/// `body` computes `%v` from `%a`, which is the work-item's element of `x`, or from its address `%p`.
fn one_function(body: &str) -> Folder {
    let code = format!(
        r#"target triple = "spir64-unknown-unknown"
        declare spir_func i64 @_Z13get_global_idj(i32)
        define spir_kernel void @k(ptr addrspace(1) %y, ptr addrspace(1) %x) {{
          %i = call spir_func i64 @_Z13get_global_idj(i32 0)
          %p = getelementptr float, ptr addrspace(1) %x, i64 %i
          %q = getelementptr float, ptr addrspace(1) %y, i64 %i
          %a = load float, ptr addrspace(1) %p
          {body}
          store float %v, ptr addrspace(1) %q
          ret void
        }}"#
    );
    one_kernel("k.ll", &code)
}

#[test]
fn check_compares_with_the_plan_as_written() {
    let printed = Folder::new().kfuse("check plan.toml").succeeds();
    assert_has(&printed, &["Equal to the plan as written too, bit for bit"]);

    // Only an optimizer answers this with yes, so both compiled sides differ from the source.
    let folder = one_function(
        "%zero = sub i64 %i, %i
        %known = call i1 @llvm.is.constant.i64(i64 %zero)
        %v = select i1 %known, float 1.0, float 2.0",
    );
    let phrases = [
        "differ from the plan as written",
        "y[0] is 1.0, not 2.0",
        "fusing is not the cause",
    ];
    folder.kfuse("check plan.toml").fails(1, &phrases);
}

#[test]
fn check_tells_the_rounding_that_a_source_leaves_open() {
    // As written, the first sum loses a few digits of `%a`, or all of them.
    for large in ["4.0", "1.0e8"] {
        let body = &format!(
            "%sum = fadd reassoc nsz float %a, {large}
            %v = fsub reassoc nsz float %sum, {large}"
        );
        let printed = one_function(body).kfuse("check plan.toml").succeeds();
        assert_has(
            &printed,
            &["Only the compiler's rounding differs", "elements differ"],
        );
    }
}

#[test]
fn check_says_when_the_plan_as_written_does_not_run() {
    let folder = one_function(
        "%past = getelementptr float, ptr addrspace(1) %p, i64 1
        %idle = load float, ptr addrspace(1) %past
        %v = fadd float %a, %a",
    );
    let phrases = [
        "Not compared with the plan as written: launch 1 (`k`)",
        "out of bounds",
    ];
    assert_has(&folder.kfuse("check plan.toml").succeeds(), &phrases);
}

#[cfg(feature = "opencl")]
#[test]
fn check_compares_with_the_drivers_own_build() {
    // The driver's compiler is another clang than kfuse's.
    let check = |own: &str| {
        let code = format!(
            "kernel void k(global float *y, global float *x) {{
                y[get_global_id(0)] = x[get_global_id(0)] * (__clang_major__ != 22 ? {own} : 1.0f);
            }}"
        );
        one_kernel("k.cl", &code).kfuse("check plan.toml --device opencl")
    };
    assert_has(&check("1.0f").succeeds(), &["Equal to the plan as written"]);
    let printed = check("1.0000002f").succeeds();
    assert_has(&printed, &["Only the driver's rounding differs"]);
    check("2.0f").fails(1, &["differ from the plan as written"]);
}

#[cfg(feature = "opencl")]
#[test]
fn check_does_not_blame_the_fusion_for_a_drivers_rounding() {
    let check = |value: &str| {
        let code = format!(
            "kernel void k(global float *y, global float *x) {{
                size_t i = get_global_id(0);
                y[i] = {value};
            }}"
        );
        one_kernel("k.cl", &code).kfuse("check plan.toml --device opencl --fast-math")
    };
    // The driver takes the liberty to reassociate, and the host does not.
    check("x[i] + 4.0f - 4.0f").fails(1, &["only the driver's rounding differs"]);
    // Both contract the two statements.
    check("x[i] * x[i]; y[i] += 0.3f").fails(1, &["fast math, in a kernel or from"]);
}

#[test]
fn parts_that_cover_a_buffer_leave_it_no_result() {
    for parts in [
        "{ offset = 0, count = 64 }",
        "{ offset = 32, count = 32 }, { offset = 0, count = 32 }",
        "{ offset = 0, count = 40 }, { offset = 8, count = 56 }",
    ] {
        let folder = Folder::with("temporary = true", &format!("temporary = [{parts}]"));
        assert_has(&folder.kfuse("check plan.toml").succeeds(), &["-> 1"]);
        folder.kfuse("bench plan.toml --rounds 1").succeeds();
        write_npy(&folder, "own/t.npy", |_| -1.0);
        let against = folder.kfuse("check plan.toml --against own");
        against.fails(2, &["holds none of the plan's results"]);
    }
}

#[test]
fn check_finds_a_race_and_says_whose_it_is() {
    let folder = Folder::with("\"scale\"", "\"race\"");
    let phrases = ["reversed order differs", "y[0] is", "a kernel has a race"];
    folder.kfuse("check plan.toml").fails(1, &phrases);
}

#[test]
fn check_warns_when_it_could_hardly_have_failed() {
    let no_results = Folder::with("init = \"iota\"", "temporary = true");
    let plan = no_results.text("plan.toml");
    no_results.write("plan.toml", plan.replace("] }", "], temporary = true }"));
    for (folder, warning) in [
        (Folder::new(), ""),
        (Folder::with("3.0", "nan"), "`y` holds only NaN"),
        (no_results, "no result"),
    ] {
        let outcome = folder.kfuse("check plan.toml");
        assert_eq!(outcome.stderr.is_empty(), warning.is_empty());
        outcome.fails(0, &[warning]);
    }
}

#[test]
fn a_folder_in_the_way_leaves_earlier_results_as_they_were() {
    let folder = Folder::new();
    folder.kfuse("run plan.toml --save out/.").succeeds();
    folder.write("out/x.npy", "earlier");
    std::fs::remove_file(folder.path("out/y.npy")).unwrap();
    folder.write("out/y.npy/notes", "");
    let outcome = folder.kfuse("run plan.toml --save out");
    outcome.fails(2, &["y.npy` is in the way"]);
    assert_eq!(folder.list("out"), ["t.npy", "x.npy", "y.npy"]);
    assert_eq!(folder.text("out/x.npy"), "earlier");
}

#[test]
fn check_imitates_external_steps() {
    let external = "[[launch]]\nexternal = \"blas\"\nreads = [\"t\"]\nwrites = [\"t\"]\n\n";
    let (first, second) = PLAN.split_at(PLAN.rfind("[[launch]]").unwrap());
    let folder = Folder::new();
    folder.write("plan.toml", format!("{first}{external}{second}"));
    write_npy(&folder, "own/y.npy", |_| 0.5);
    let outcome = folder.kfuse("check plan.toml --against own");
    assert_has(&outcome.stderr, &["what they write is set to 1"]);
    outcome.succeeds();
}

#[test]
fn bench_gives_launches_traffic_and_times() {
    let printed = Folder::new().kfuse("bench plan.toml --rounds 3 --format json");
    let figures: Value = serde_json::from_str(&printed.succeeds()).unwrap();
    for (side, launches, bytes) in [("unfused", 2, 1024), ("fused", 1, 512)] {
        assert_eq!(figures[side]["launches"], launches);
        assert_eq!(figures[side]["bytes"], bytes);
        assert!(figures[side]["seconds"]["median"].is_number());
    }
    assert!(figures["ratio"]["median"].is_number());
}

#[test]
fn explain_gives_the_reason_for_a_split_in_each_format() {
    let folder = gathering();
    let explain = |format| folder.kfuse(&format!("explain plan.toml --format {format}"));
    let report: Value = serde_json::from_str(&explain("json").succeeds()).unwrap();
    let mut decisions = report["decisions"].as_array().unwrap().iter();
    let split = decisions.find(|it| it["kind"] == "split").unwrap();
    assert_eq!(split["entries"], json!([1, 2]));
    assert_eq!(split["buffer"], "t");
    let reason = split["reason"].as_str().unwrap();
    assert_has(reason, &["scale", "gather", "`t`"]);

    let entry = "2. gather (reads t; writes y)";
    assert_has(
        &explain("text").succeeds(),
        &["Launch 2", entry, "Remedy: "],
    );
    assert_has(
        &explain("text --all").succeeds(),
        &["Launch 2", entry, reason],
    );
    let graph = [
        "digraph",
        "cluster_1",
        "e1 -> e2 [label=\"t\"]",
        "color=red",
    ];
    assert_has(&explain("dot").succeeds(), &graph);
    assert_has(&folder.kfuse("fuse plan.toml -o out").succeeds(), &[reason]);
}

#[test]
fn info_lists_what_is_linked_and_found() {
    let printed = Folder::new().kfuse("info").succeeds();
    let passes = fusion_core::passes().into_iter().map(|pass| pass.name());
    assert_has(&printed, &passes.collect::<Vec<_>>());
    let phrases = [
        "LLVM 22.",
        "spirv ",
        "host ",
        "cuda:0",
        "clang",
        "cache: off",
    ];
    assert_has(&printed, &phrases);
}

#[test]
fn completions_know_the_commands() {
    let script = Folder::new().kfuse("completions bash").succeeds();
    assert_has(&script, &["explain", "--fast-math"]);
}

#[test]
fn a_closed_pipe_is_no_failure_but_a_full_disk_is() {
    let folder = Folder::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let outcome = Outcome::of(folder.command("explain plan.toml").stdout(writer));
    assert_eq!((outcome.status, &*outcome.stderr), (Some(0), ""));

    let full = std::fs::File::options().write(true).open("/dev/full");
    let mut explain = folder.command("explain plan.toml");
    Outcome::of(explain.stdout(Stdio::from(full.unwrap()))).fails(3, &["standard output"]);
}
