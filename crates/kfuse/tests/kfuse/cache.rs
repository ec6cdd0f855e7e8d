//! What the caches give back, and when they must not.

use std::fs;

use kfuse::plan::{Init, Number};
use kfuse::{Compiler, DiskCache, Emit, ErrorKind, Fused, Options, Origin, Plan, Source};

use crate::support::{Folder, KERNELS, chain, kernels};

fn compiler(folder: &Folder) -> Compiler {
    Compiler::with_disk(Some(DiskCache::new(folder.path("cache"), 1 << 20)))
}

fn fuse(compiler: &Compiler, plan: &Plan) -> Fused {
    let mut options = Options::default();
    options.emit = Emit::Llvm;
    compiler.fuse(plan, &options).unwrap()
}

#[test]
fn a_hit_equals_a_fresh_compilation_with_the_new_scalar_and_data() {
    let folder = Folder::new();
    let first = compiler(&folder);
    let mut plan = chain(kernels(), 64);
    plan.buffers[0].init = Init::File("old.npy".into());
    assert_eq!(fuse(&first, &plan).origin, Origin::Compiled);

    plan.scalars[0].value = 7.5f32.into();
    plan.buffers[0].init = Init::File("new.npy".into());
    let fresh = fuse(&Compiler::with_disk(None), &plan);
    assert_eq!(fresh.plan.scalars[0].value.number, Number::Float(7.5));
    assert_eq!(fresh.plan.buffers[0], plan.buffers[0]);
    let second = compiler(&folder);
    for (compiler, origin) in [
        (&first.clone(), Origin::Memory),
        (&second, Origin::Disk),
        (&second, Origin::Memory),
    ] {
        let hit = fuse(compiler, &plan);
        assert_eq!(hit.origin, origin);
        assert_eq!(hit.plan, fresh.plan);
        assert_eq!(hit.code, fresh.code);
        let [hit, fresh] = [&hit, &fresh].map(|it| serde_json::to_value(&*it.report).unwrap());
        assert_eq!(hit, fresh);
    }
}

#[test]
fn the_cache_neither_refuses_a_good_scalar_nor_passes_a_bad_one() {
    let compiler = Compiler::with_disk(None);
    let mut plan = chain(kernels(), 64);
    plan.scalars[0].value = Number::Int(1).into();
    plan.add_scalar("spare", Number::Int(1));
    let options = Options::default();
    compiler.fuse(&plan, &options).unwrap();

    plan.scalars[0].value = Number::Float(0.5).into();
    assert_eq!(
        compiler.fuse(&plan, &options).unwrap().origin,
        Origin::Memory
    );
    plan.scalars[1].value = Number::Float(0.5).into();
    let fused = compiler.fuse(&plan, &options).unwrap();
    assert_eq!(fused.plan.scalars[1].value.number, Number::Float(0.5));

    plan.scalars[0].value = Number::Float(1e300).into();
    let error = compiler.fuse(&plan, &options).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Input);
    assert!(error.message().contains("1e300"), "{error}");
}

#[test]
fn a_file_counts_by_its_contents() {
    let folder = Folder::new();
    let compiler = compiler(&folder);
    let plan = chain(Source::from_file(folder.path("kernels.ll")).unwrap(), 64);
    let before = fuse(&compiler, &plan);
    folder.write("kernels.ll", KERNELS.replace("fmul", "fdiv"));
    let changed = fuse(&compiler, &plan);
    assert_eq!(changed.origin, Origin::Compiled);
    assert_ne!(changed.code, before.code);
    folder.write("kernels.ll", KERNELS);
    assert_eq!(fuse(&compiler, &plan).origin, Origin::Memory);
}

#[test]
fn a_header_that_changes_or_is_hidden_by_a_new_one_misses() {
    let folder = Folder::new();
    folder.write(
        "scale.cl",
        "#include <lib/extra.h>
        kernel void scale(global float *out, global float *in, float by) {
            out[get_global_id(0)] = in[get_global_id(0)] * by + EXTRA;
        }",
    );
    let mut source = Source::from_file(folder.path("scale.cl")).unwrap();
    source.options = ["near", "far"]
        .map(|name| format!("-I{}", folder.path(name).display()))
        .into();
    let plan = chain(source, 64);

    let lasting = compiler(&folder);
    for (header, extra) in [("far", 5), ("far", 6), ("near", 7)] {
        let text = format!("#define EXTRA {extra}.0f\n");
        folder.write(&format!("{header}/lib/extra.h"), text);
        let fused = fuse(&lasting, &plan);
        assert_eq!(fused.origin, Origin::Compiled, "{header} {extra}");
        assert!(String::from_utf8_lossy(&fused.code).contains(&format!("{extra}.000000e+00")));
        assert_eq!(fuse(&lasting, &plan).origin, Origin::Memory);
        assert_eq!(fuse(&compiler(&folder), &plan).origin, Origin::Disk);
    }
}

#[test]
fn an_embedded_file_is_read_afresh() {
    let folder = Folder::new();
    folder.write(
        "scale.cl",
        "constant char extra =
        #  embed \"extra.bin\"
        ;
        kernel void scale(global float *out, global float *in, float by) {
            out[get_global_id(0)] = in[get_global_id(0)] * by + extra;
        }",
    );
    let plan = chain(Source::from_file(folder.path("scale.cl")).unwrap(), 64);
    let compiler = compiler(&folder);
    for extra in [5, 6] {
        folder.write("extra.bin", [extra]);
        let code = fuse(&compiler, &plan).code;
        assert!(String::from_utf8_lossy(&code).contains(&format!("{extra}.000000e+00")));
    }
}

#[test]
fn a_damaged_or_unusable_cache_only_misses() {
    let folder = Folder::new();
    let plan = chain(kernels(), 64);
    let first = fuse(&compiler(&folder), &plan);
    let entry = format!("cache/{}", folder.list("cache")[0]);
    let bytes = fs::read(folder.path(&entry)).unwrap();
    folder.write(&entry, &bytes[..bytes.len() - 1]);
    let again = fuse(&compiler(&folder), &plan);
    assert_eq!((again.origin, again.code), (Origin::Compiled, first.code));
    assert_eq!(fuse(&compiler(&folder), &plan).origin, Origin::Disk);

    fs::remove_dir_all(folder.path("cache")).unwrap();
    folder.write("cache", "a file in the way");
    assert_eq!(fuse(&compiler(&folder), &plan).origin, Origin::Compiled);
}

#[cfg(feature = "cli")]
#[test]
fn processes_share_the_cache_unless_it_is_off_or_a_tool_differs() {
    use crate::support::Outcome;

    let folder = Folder::new();
    let command = |arguments: &str| {
        let mut command = folder.command(&format!("fuse plan.toml --timings -o {arguments}"));
        command.env("KFUSE_CACHE", folder.path("cache"));
        command
    };
    let hits = |command: &mut _| Outcome::of(command).succeeds().contains("in the cache");
    std::thread::scope(|scope| {
        for name in ["a", "b", "c"] {
            scope.spawn(move || hits(&mut command(name)));
        }
    });
    assert_eq!(folder.list("cache").len(), 1);
    assert!(hits(&mut command("d --set gain=9")));
    assert!(folder.text("d/plan.toml").contains("gain = { f32 = 9"));
    assert!(!hits(&mut command("e --no-cache")));
    let code = |name: &str| fs::read(folder.path(name).join("fused.spv")).unwrap();
    assert!(["b", "c", "d", "e"].iter().all(|it| code(it) == code("a")));

    assert!(!hits(command("a").env("KFUSE_CACHE", "off")));
    for (version, is_known) in [("one", false), ("three", false), ("", true)] {
        if !is_known {
            folder.write("clang", version);
        }
        let clang = folder.path("clang");
        assert_eq!(hits(command("a").env("KFUSE_CLANG", clang)), is_known);
    }
}

#[cfg(all(feature = "cli", feature = "opencl"))]
#[test]
fn the_drivers_binary_is_kept_and_runs_again() {
    use crate::support::{Outcome, assert_has};

    let folder = Folder::new();
    folder.kfuse("fuse plan.toml -o out").succeeds();
    for _ in 0..2 {
        let mut run = folder.command("run out/plan.toml --device opencl");
        let printed = Outcome::of(run.env("KFUSE_CACHE", folder.path("cache"))).succeeds();
        assert_has(&printed, &["y: f32[64] = 0.0, 1.5, 3.0"]);
        assert_eq!(folder.list("cache").len(), 1);
    }
}

#[test]
fn every_target_gives_the_same_bytes_warmed_up_or_not() {
    let path = crate::support::root().join("workloads/cg-step/plan.toml");
    let plan = Plan::read(&path, &[]).unwrap();
    for target in fusion_core::targets() {
        let options = Options::for_target(target.name());
        let first = Compiler::with_disk(None).fuse(&plan, &options).unwrap();
        let compiler = Compiler::with_disk(None);
        compiler.warm_up(&options).unwrap();
        let again = compiler.fuse(&plan, &options).unwrap();
        assert_eq!(again.origin, Origin::Compiled);
        assert_eq!((again.plan, again.report), (first.plan, first.report));
    }
    let error = Compiler::with_disk(None).warm_up(&Options::for_target("vax"));
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Input);
}
