//! What a release read and wrote, every later one opens and runs with the same results.
//!
//! Each folder of `tests/released` has a plan, its results, and what that release fused from it.
//! A new release adds a folder. The files in there never change.

use std::fs;
use std::path::{Path, PathBuf};

use kfuse::Plan;

use crate::support::{Folder, Outcome, assert_has};

fn for_each_release(check: impl Fn(&Path)) {
    let all = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released");
    let releases = fs::read_dir(all).unwrap();
    let releases: Vec<PathBuf> = releases.map(|it| it.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases.iter().for_each(|release| check(release));
}

#[track_caller]
fn assert_same_results(release: &Path, plan: &str, device: &str) {
    let folder = Folder::new();
    let mut run = folder.command(&format!("run --save saved --device {device}"));
    Outcome::of(run.arg(release.join(plan))).succeeds();
    let results = fs::read_dir(release.join("results")).unwrap();
    for result in results.map(Result::unwrap) {
        let saved = fs::read(folder.path("saved").join(result.file_name())).unwrap();
        let is_same = saved == fs::read(result.path()).unwrap();
        assert!(is_same, "{plan} on {device}: {result:?}");
    }
}

#[test]
fn released_plans_run_and_fuse() {
    for_each_release(|release| {
        assert_same_results(release, "plan.toml", "host");
        let folder = Folder::new();
        let mut check = folder.command("check --against");
        check.args(["results", "plan.toml"].map(|name| release.join(name)));
        Outcome::of(&mut check).succeeds();
    });
}

#[test]
fn released_output_runs() {
    for_each_release(|release| {
        assert_same_results(release, "spirv/plan.toml", "host");
        assert_same_results(release, "spirv-llvm/plan.toml", "host");
        #[cfg(feature = "opencl")]
        assert_same_results(release, "spirv/plan.toml", "opencl");
        #[cfg(feature = "nvptx")]
        assert_same_results(release, "nvptx-llvm/plan.toml", "host");
        #[cfg(feature = "amdgcn")]
        assert_same_results(release, "amdgcn-llvm/plan.toml", "host");
        // Running it takes a GPU.
        let ptx = Plan::read(&release.join("nvptx/plan.toml"), &[]).unwrap();
        assert_eq!(ptx.target.as_deref(), Some("nvptx"));
    });
}

#[test]
fn released_output_is_replaced_by_output_that_states_its_version() {
    for_each_release(|release| {
        let folder = Folder::new();
        for name in ["plan.toml", "fused.spv"] {
            let bytes = fs::read(release.join("spirv").join(name)).unwrap();
            folder.write(&format!("out/{name}"), bytes);
        }
        folder.kfuse("fuse plan.toml -o out --emit llvm").succeeds();
        assert_eq!(folder.list("out"), ["fused.ll", "plan.toml"]);
        assert_has(&folder.text("out/plan.toml"), &["\nversion = 1\n"]);
    });
}
