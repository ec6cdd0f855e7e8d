//! What `kfuse explain` puts first, what it calls kernels, and that its remedies work.

use std::fmt::Write;
use std::os::unix::fs::PermissionsExt;

use kfuse::report::{Cause, DecisionKind};
use kfuse::{Compiler, Emit, Fused, Options, Plan};
use serde_json::Value;

use crate::consistency;
use crate::support::{Folder, KERNELS, Outcome, assert_has};

/// Pairs of launches that stay apart, since the second gathers from what the first changes in place.
/// Each pair has these kernels, and buffers of this many elements.
fn pairs(pairs: &[(&str, &str, u64)]) -> Folder {
    let mut plan = "sources = [\"kernels.ll\"]\n".to_owned();
    for (number, (first, second, n)) in pairs.iter().enumerate() {
        let (t, y) = (format!("t{number}"), format!("y{number}"));
        write!(
            plan,
            r#"[buffers.{t}]
            type = "f32"
            shape = [{n}]
            temporary = true
            [buffers.{y}]
            type = "f32"
            shape = [{n}]
            [[launch]]
            kernel = "{first}"
            global = [{n}]
            args = ["{t}", "{t}", 2.0]
            [[launch]]
            kernel = "{second}"
            global = [{n}]
            args = ["{y}", "{t}", 2.0]
            [[launch]]
            repeat = 2
            launch = [{{ fill = "{t}", value = 0 }}]
            "#
        )
        .unwrap();
    }
    let folder = Folder::new();
    folder.write("plan.toml", plan);
    folder
}

#[track_caller]
fn assert_fits_a_screen(text: &str) {
    let width = text.lines().map(|line| line.chars().count()).max();
    assert!(text.lines().count() <= 40 && width <= Some(100), "{text}");
}

/// With no line breaks or indents.
fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn equal_splits_are_folded_and_the_costliest_comes_first() {
    let mut layers = vec![("scale", "gather", 1 << 16); 30];
    layers.push(("gather", "gather", 1 << 22));
    let folder = pairs(&layers);
    let screen = folder.kfuse("explain plan.toml").succeeds();
    assert_fits_a_screen(&screen);
    // Each temporary is stored once and loaded once.
    let first = "What costs most 33.6 MB Split: `gather` (launch 91)";
    let second = "15.7 MB 30 splits like this: `scale` (launch 1)";
    let phrases = [
        first,
        second,
        "Keeps in memory: `t30` Remedy: ",
        "30 like fused_",
    ];
    assert_has(&unwrapped(&screen), &phrases);

    let all = folder.kfuse("explain plan.toml --all").succeeds();
    let json = folder.kfuse("explain plan.toml --format json").succeeds();
    let report: kfuse::Report = serde_json::from_str(&json).unwrap();
    for decision in &report.decisions {
        assert_has(&all, &[&decision.reason]);
    }
    let last = format!(
        "`--all` adds {} decisions, and each launch's entries and buffers: {} lines in all",
        report.decisions.len() - 2,
        all.lines().count()
    );
    assert_eq!(screen.lines().last(), Some(&*last));
}

#[test]
fn many_kernels_with_long_names_fit_a_screen_and_stay_distinct() {
    let (start, end) = (
        KERNELS.find("; out[i] = in[(int)"),
        KERNELS.find("; out[0]"),
    );
    let gather = &KERNELS[start.unwrap()..end.unwrap()];
    let lambda = |number| {
        let function = "advec_mom_kernel_with_a_long_name";
        let scope = format!(
            "_ZTSZZ{}{function}iiPdS_ENKUlRN4sycl3_V17handlerEE",
            function.len()
        );
        format!("{scope}{number}_clES3_EUlNS1_2idILi2EEEE_")
    };
    let names: Vec<_> = (0..32).map(lambda).collect();
    let layers = names
        .iter()
        .zip(0..)
        .map(|(it, n)| ("scale", &**it, (1 << 16) + 256 * n));
    let folder = pairs(&layers.collect::<Vec<_>>());
    let copies = names.iter().map(|it| gather.replace("gather", it));
    folder.write(
        "kernels.ll",
        KERNELS.to_owned() + &copies.collect::<String>(),
    );

    let screen = folder.kfuse("explain plan.toml").succeeds();
    assert_fits_a_screen(&screen);
    let costliest = "`advec_mom_kernel_with_a_long_name::lambda#33.1` (launch 95)";
    assert_has(
        &unwrapped(&screen),
        &[costliest, "The other ", "Launches fused_0"],
    );
    let json = folder.kfuse("explain plan.toml --format json").succeeds();
    let report: kfuse::Report = serde_json::from_str(&json).unwrap();
    for one in &report.entries {
        let mut entries = report.entries.iter();
        assert!(entries.all(|it| (it.name == one.name) == (it.label == one.label)));
    }
    assert_eq!(report.entries[1].name, names[0]);
    assert!(report.decisions.iter().all(|it| !it.reason.contains("_Z")));
}

const SOURCE: &str = "
#define I get_global_id(0)
#define K(name) kernel void name(global float *y, global const float *x, int n)
K(twice) { y[I] = 2 * x[I]; }
K(next) { y[I] = x[I + n]; }
K(blur) { y[I] = x[I] + x[min(I + 1, get_global_size(0) - 1)]; }
K(lane) { y[I] = x[I] + get_local_id(0); }
K(turn) {
    local float tile[128];
    tile[get_local_id(0)] = x[I];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[I] = tile[get_local_id(0) ^ 1];
}
K(quads) { ((global float4 *)y)[I] = 2 * ((global const float4 *)x)[I].wzyx; }
K(plane) { int i = 256 * get_global_id(1) + I; y[i] = 2 * x[i]; }
K(transpose) {
    local float tile[16][17];
    int u = get_local_id(0), v = get_local_id(1), c = 16 * get_group_id(0), r = 16 * get_group_id(1);
    tile[v][u] = x[256 * (r + v) + c + u];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[4096 * (c + v) + r + u] = tile[u][v];
}
K(some) { if (x[I] > 0) y[I] = x[I]; }
K(all) { y[I] = x[I] > 0 ? x[I] : 0; }";

fn fuse(folder: &Folder, launches: &[&str]) -> Fused {
    fuse_for("nvptx", folder, launches)
}

/// Fuses launches such as `twice/4096 t x 0 64`: the kernel, perhaps its range, its three arguments,
/// and perhaps its group.
fn fuse_for(target: &str, folder: &Folder, launches: &[&str]) -> Fused {
    let mut text = r#"sources = ["k.cl"]
        scalars = { k = 0 }
        [buffers]
        x = { type = "f32", shape = [1048576] }
        y = { type = "f32", shape = [1048576] }
        z = { type = "f32", shape = [2097152] }
        t = { type = "f32", shape = [1048576], temporary = true }
        pool = { type = "f32", shape = [2097152], temporary = true }
        "#
    .to_owned();
    for launch in launches {
        let words: Vec<_> = launch.split(' ').collect();
        let args = words[1..4].iter().map(|&word| match word.split_once('+') {
            Some((name, offset)) => format!("{{ buffer = {name:?}, offset = {offset} }}"),
            None if word.starts_with(char::is_alphabetic) => format!("{word:?}"),
            None => word.to_owned(),
        });
        let args = args.collect::<Vec<_>>().join(", ");
        let (kernel, global) = words[0].split_once('/').unwrap_or((words[0], "1048576"));
        text += &format!("[[launch]]\nkernel = {kernel:?}\nglobal = {global}\nargs = [{args}]\n");
        text.extend(words.get(4).map(|local| format!("local = {local}\n")));
    }
    let plan = Plan::parse(&text, &folder.path(""), &[]).unwrap();
    let mut options = Options::for_target(target);
    options.emit = Emit::Llvm;
    let fused = Compiler::with_disk(None).fuse(&plan, &options).unwrap();
    consistency::check(&fused).unwrap();
    fused
}

#[test]
fn following_a_remedy_lifts_its_cost() {
    let folder = Folder::new();
    folder.write("k.cl", SOURCE);
    let cases: [([&str; 2], &str, [&str; 2]); 6] = [
        (
            ["twice t x 0", "lane y t 0"],
            "State `local` in each launch of `lane`",
            ["twice t x 0", "lane y t 0 64"],
        ),
        (
            ["turn t x 0 64", "turn y t 0 128"],
            "Launch both with the same `local`",
            ["turn t x 0 64", "turn y t 0 64"],
        ),
        (
            ["twice x x 0", "blur y x 0"],
            "Leave the inputs of `twice` unchanged",
            ["twice t x 0", "blur y t 0"],
        ),
        (
            ["blur y x 0", "twice x y 0"],
            "Have `twice` write somewhere else",
            ["blur y x 0", "twice z y 0"],
        ),
        (
            ["turn t x 0 64", "next y t k"],
            "only for some values of `k`",
            ["turn t x 0 64", "next y t 0"],
        ),
        (
            ["some t x 0", "twice y t 0"],
            "Write every element before it is read",
            ["all t x 0", "twice y t 0"],
        ),
    ];
    for (before, remedy, after) in cases {
        let remedies = |launches: &[&str]| -> Vec<_> {
            let report = fuse(&folder, launches).report;
            (report.decisions.iter().filter_map(|it| it.remedy.clone())).collect()
        };
        assert_has(&remedies(&before).join("\n"), &[remedy]);
        assert_eq!(remedies(&after), [""; 0], "{after:?}");
    }
}

#[test]
fn a_part_of_a_pool_is_kept_for_the_launch_that_reads_that_part() {
    let folder = Folder::new();
    folder.write("k.cl", SOURCE);
    let launches = [
        "lane pool x 0",
        "lane pool+1048576 x 0",
        "lane y pool+1048576 0",
        "lane z pool 0",
    ];
    let report = fuse(&folder, &launches).report;
    let readers = report.decisions.iter().filter_map(|it| match it.cause {
        Cause::ReadLater { reader, .. } => Some((it.entries[0].0, reader?.0, it.bytes)),
        _ => None,
    });
    assert_eq!(Vec::from_iter(readers), [(1, 4, 8 << 20), (2, 3, 8 << 20)]);
}

#[test]
fn a_temporary_with_two_places_is_told_apart_by_its_writers() {
    let folder = Folder::new();
    folder.write("k.cl", SOURCE);
    let launches = ["twice t x 0", "twice y t 0", "lane t y 0", "twice x t 0"];
    let report = fuse(&folder, &launches).report;
    let reason = |kind| &(report.decisions.iter().find(|it| it.kind == kind).unwrap()).reason;
    assert_has(
        reason(DecisionKind::Private),
        &["where `twice` (launch 1) writes it"],
    );
    assert_has(
        reason(DecisionKind::InMemory),
        &["where `lane` (launch 3) writes it"],
    );
}

/// The last two share a launch in tiles. In a range that suits the first they could not, which is no
/// reason to say that those two meet across groups.
#[test]
fn a_split_is_not_blamed_on_two_kernels_that_are_fused() {
    let folder = Folder::new();
    folder.write("k.cl", SOURCE);
    let launches = [
        "quads/262144 y x 0",
        "plane/[256,4096] t y 0 [16,16]",
        "transpose/[256,4096] z t 0 [16,16]",
    ];
    let report = fuse_for("spirv", &folder, &launches).report;
    let mut decisions = report.decisions.iter();
    let split = decisions.find(|it| it.kind == DecisionKind::Split).unwrap();
    assert_eq!(split.cause, Cause::NoCommonRange, "{}", split.reason);
    assert_has(
        &split.reason,
        &["`quads` (launch 1) and `plane` (launch 2)"],
    );
}

#[test]
fn registers_are_shown_if_ptxas_tells_them() {
    let folder = Folder::new();
    folder.write("k.cl", SOURCE);
    let plan = folder.text("plan.toml").replace("kernels.ll", "k.cl");
    let plan = plan
        .replace("\"scale\"", "\"twice\"")
        .replace("\"gain\"]", "0]");
    folder.write("plan.toml", plan.replace("0.5]", "0]"));
    let explain = |options: &str| folder.command(&format!("explain plan.toml --target {options}"));

    let json = Outcome::of(&mut explain("nvptx --format json")).succeeds();
    let usage = &serde_json::from_str::<Value>(&json).unwrap()["kernels"]["fused_0"];
    assert!((4..=32).contains(&usage["registers"].as_u64().unwrap()));
    assert_eq!(usage["spill_bytes"], 0);

    let with = |script: Option<&str>| {
        if let Some(script) = script {
            folder.write("ptxas", format!("#!/bin/sh\n{script}"));
            let mode = std::fs::Permissions::from_mode(0o755);
            std::fs::set_permissions(folder.path("ptxas"), mode).unwrap();
        }
        Outcome::of(explain("nvptx").env("KFUSE_PTXAS", folder.path("ptxas")))
    };
    let (missing, failing) = (
        with(None),
        with(Some("echo Unsupported .version >&2; exit 9")),
    );
    assert_eq!(missing.stderr, "");
    assert_has(
        &failing.stderr,
        &["registers are not shown", "Unsupported .version"],
    );
    assert_eq!(failing.succeeds(), missing.succeeds());
    let spilling = with(Some(
        "echo \"Compiling entry function 'fused_0' for 'sm_90'
            96 bytes stack frame, 88 bytes spill stores, 120 bytes spill loads
        Used 255 registers\" >&2",
    ));
    assert_has(&spilling.succeeds(), &[", 255 registers, 88 B spilled\n"]);
}
