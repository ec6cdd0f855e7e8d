//! Threads and failing children do not harm the caller's process.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use fusion_core::{Child, Tool};
use kfuse::{Compiler, ErrorKind, Options, Origin};

use crate::support::{Folder, Outcome, assert_has, chain, kernels};

/// `KFUSE_TEST_COMPILATIONS=1000`, with the output shown, makes this a soak test.
#[test]
fn threads_that_share_a_compiler_all_get_valid_spirv() {
    const THREADS: u64 = 4;
    let count = env::var("KFUSE_TEST_COMPILATIONS").map_or(12, |text| text.parse().unwrap());
    let compiler = Compiler::with_disk(None);
    let work = |first: u64| {
        for number in (first..count).step_by(THREADS as usize) {
            let plan = chain(kernels(), 64 + number);
            let fused = compiler.fuse(&plan, &Options::default()).unwrap();
            assert_eq!(fused.origin, Origin::Compiled);
            assert_eq!(fused.plan.launches().count(), 1);
            Child::run(Command::new("spirv-val").arg("-"), &fused.code).unwrap();
            if number % 100 == 99 {
                let status = fs::read_to_string("/proc/self/status").unwrap();
                let resident = status.lines().find(|line| line.starts_with("VmRSS"));
                println!("after {}: {}", number + 1, resident.unwrap());
            }
        }
    };
    thread::scope(|scope| {
        for first in 0..THREADS {
            scope.spawn(move || work(first));
        }
    });
}

/// Stands in for `llc`. It looks at its orders only once it has its input, since it may have been
/// started ahead of need.
const MOODY_LLC: &str = r#"#!/bin/sh
input=$(mktemp -p "$MOODY_FOLDER") && cat > "$input"
case $(cat "$MOODY_FOLDER/orders") in
    die) kill -9 $$ ;;
    hang) exec sleep 60 ;;
esac
exec "$MOODY_LLC" "$@" < "$input"
"#;

#[cfg(all(feature = "cli", feature = "nvptx"))]
#[test]
fn only_plain_kernels_get_their_ptx_without_a_child() {
    let folder = Folder::new();
    folder.write(
        "k.cl",
        "kernel void plain(global int *x) { x[get_global_id(0)] *= 3; }
         kernel void other(global int *x) { atomic_inc(x); }",
    );
    let fuse = |kernel: &str| {
        let plan = format!(
            "sources = 'k.cl'
             buffers.x = {{ type = 'i32', shape = 64 }}
             launch = [{{ kernel = '{kernel}', global = 64, local = 32, args = ['x'] }}]"
        );
        folder.write("plan.toml", plan);
        let mut command = folder.command("fuse plan.toml --target nvptx -o out");
        Outcome::of(command.env("KFUSE_LLC", "/bin/false"))
    };
    fuse("plain").succeeds();
    assert_has(
        &folder.text("out/fused.ptx"),
        &[".entry fused_0", "st.global"],
    );
    fuse("other").fails(3, &["false failed"]);
}

#[test]
fn after_a_killed_or_hung_child_the_next_request_succeeds() {
    // Tools are chosen by the environment, so the test runs itself in a process of its own.
    let Some(folder) = env::var_os("MOODY_FOLDER").map(PathBuf::from) else {
        let folder = Folder::new();
        folder.write("llc", MOODY_LLC);
        fs::set_permissions(folder.path("llc"), fs::Permissions::from_mode(0o755)).unwrap();
        let mut again = Command::new(env::current_exe().unwrap());
        again
            .arg("after_a_killed_or_hung_child")
            .env("MOODY_FOLDER", folder.path(""))
            .env("MOODY_LLC", Tool::llvm("llc", "").path.unwrap())
            .env("KFUSE_LLC", folder.path("llc"))
            .env("KFUSE_TOOL_TIMEOUT", "4");
        return assert_has(&Outcome::of(&mut again).succeeds(), &["1 passed"]);
    };
    let compiler = Compiler::with_disk(None);
    for (n, orders, problem) in [(64, "die", "killed"), (128, "hang", "did not finish")] {
        let fuse = || compiler.fuse(&chain(kernels(), n), &Options::default());
        fs::write(folder.join("orders"), orders).unwrap();
        let error = fuse().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Tool, "{error}");
        assert_has(error.message(), &["llc", problem]);
        fs::write(folder.join("orders"), "work").unwrap();
        assert_eq!(fuse().unwrap().origin, Origin::Compiled);
    }
}
