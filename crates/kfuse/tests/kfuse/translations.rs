//! How often clang really runs. A script stands in front of it, and counts.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, thread};

use fusion_core::Tool;
use kfuse::{Compiler, DiskCache, Emit, Error, Fused, Options, Origin, Plan, Source};

use crate::support::{Folder, Outcome, assert_has, chain};

/// A run waits until the file `company` says that enough have started, for at most 20 s.
const COUNTING_CLANG: &str = r#"#!/bin/sh
echo run >> "$COUNTING_FOLDER/runs"
for _ in $(seq 400); do
    [ "$(wc -l < "$COUNTING_FOLDER/runs")" -ge "$(cat "$COUNTING_FOLDER/company")" ] &&
        exec "$COUNTING_CLANG" "$@"
    sleep 0.05
done
exit 1
"#;

const SCALE: &str = "#include <extra.h>
kernel void scale(global float *y, global const float *x, float a) {
    y[get_global_id(0)] = a * x[get_global_id(0)] + EXTRA;
}";

/// Makes a command use the script.
fn counted<'a>(folder: &Folder, command: &'a mut Command) -> &'a mut Command {
    folder.write("clang", COUNTING_CLANG);
    folder.write("runs", "");
    folder.write("company", "1");
    fs::set_permissions(folder.path("clang"), fs::Permissions::from_mode(0o755)).unwrap();
    command
        .env("COUNTING_FOLDER", folder.path(""))
        .env("COUNTING_CLANG", Tool::llvm("clang", "").path.unwrap())
        .env("KFUSE_CLANG", folder.path("clang"))
        .env("KFUSE_CUDA_HEADERS", "none")
}

/// The folder of a test whose process uses the script.
struct Counter(PathBuf);

impl Counter {
    /// Tools are chosen by the environment, so a test first runs itself in a process of its own.
    fn of(test: &str) -> Option<Self> {
        if let Some(folder) = env::var_os("COUNTING_FOLDER") {
            return Some(Self(folder.into()));
        }
        let (folder, mut again) = (Folder::new(), Command::new(env::current_exe().unwrap()));
        let outcome = Outcome::of(counted(&folder, again.arg(test)));
        assert_has(&outcome.succeeds(), &["1 passed"]);
        None
    }

    /// The runs since the last call.
    fn runs(&self) -> usize {
        let runs = fs::read_to_string(self.0.join("runs")).unwrap();
        self.write("runs", "");
        runs.lines().count()
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn source(&self, name: &str, text: &str) -> Source {
        self.write(name, text);
        self.write("far/extra.h", "#ifndef EXTRA\n#define EXTRA 5.0f\n#endif");
        let [near, far] = ["near", "far"].map(|it| self.0.join(it).display().to_string());
        let options = vec![format!("-isystem={far}"), format!("-I{near}")];
        Source::from_file_with(self.0.join(name), options).unwrap()
    }

    fn compiler(&self) -> Compiler {
        Compiler::with_disk(Some(DiskCache::new(self.0.join("cache"), 1 << 24)))
    }
}

fn fuse(compiler: &Compiler, plan: &Plan) -> Result<Fused, Error> {
    let mut options = Options::default();
    options.emit = Emit::Llvm;
    compiler.fuse(plan, &options)
}

#[test]
fn clang_runs_again_only_for_what_can_change_its_output() {
    let Some(counter) = Counter::of("clang_runs_again_only") else {
        return;
    };
    let (lasting, mut size) = (counter.compiler(), 0);
    // Each call has new sizes: in this compiler, and then in one that has only the disk.
    let mut check = |source: &Source, runs: usize, extra: u32| {
        for compiler in [&lasting, &counter.compiler()] {
            size += 64;
            let fused = fuse(compiler, &chain(source.clone(), size)).unwrap();
            assert_eq!(fused.origin, Origin::Compiled);
            assert_eq!(fused.plan.launches().count(), 1);
            let code = String::from_utf8_lossy(&fused.code);
            assert_has(&code, &[&format!("{extra}.000000e+00")]);
        }
        assert_eq!(counter.runs(), runs, "{extra}");
    };
    let mut source = counter.source("scale.cl", SCALE);
    check(&source, 1, 5);
    counter.write("far/unrelated.h", "");
    check(&source, 0, 5);
    counter.write("far/extra.h", "#define EXTRA 6.0f");
    check(&source, 1, 6);
    counter.write("near/extra.h", "#define EXTRA 7.0f");
    check(&source, 1, 7);
    fs::remove_file(counter.0.join("near/extra.h")).unwrap();
    check(&source, 1, 6);

    let probe = "#if __has_include(\"maybe.h\")\n#define EXTRA 8.0f\n#endif\n";
    counter.source("scale.cl", &format!("{probe}{SCALE}"));
    check(&source, 1, 5);
    counter.write("maybe.h", "");
    check(&source, 1, 8);
    fs::remove_file(counter.0.join("maybe.h")).unwrap();

    let file = counter.0.join("more.rsp").display().to_string();
    source.options.extend(["--options-file".into(), file]);
    for extra in [3, 4] {
        counter.write("more.rsp", &format!("-DEXTRA={extra}.0f"));
        check(&source, 1, extra);
    }

    for entry in fs::read_dir(counter.0.join("cache")).unwrap() {
        let path = entry.unwrap().path();
        let mut bytes = fs::read(&path).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        fs::write(path, bytes).unwrap();
    }
    check(&source, 1, 4);

    // The target decides what clang makes, and the code is the same however that was found.
    let (plan, options) = (chain(source, 64), Options::for_target("nvptx"));
    let first = lasting.fuse(&chain(plan.sources[0].clone(), 32), &options);
    assert_eq!((first.is_ok(), counter.runs()), (true, 1));
    let cached = counter.compiler().fuse(&plan, &options).unwrap();
    assert_eq!(counter.runs(), 0);
    let fresh = Compiler::with_disk(None).fuse(&plan, &options).unwrap();
    assert_eq!((cached.code, cached.report), (fresh.code, fresh.report));
}

#[test]
fn threads_translate_a_source_once_and_compile_a_plan_once() {
    let Some(counter) = Counter::of("threads_translate_a_source_once") else {
        return;
    };
    let (compiler, source) = (Compiler::with_disk(None), counter.source("k.cl", SCALE));
    let origins = thread::scope(|scope| {
        let (compiler, source) = (&compiler, &source);
        let ask = |size| scope.spawn(move || fuse(compiler, &chain(source.clone(), size)));
        let threads = [64, 64, 64, 128, 128, 128].map(ask);
        threads.map(|it| it.join().unwrap().unwrap().origin)
    });
    let compiled = origins.iter().filter(|it| **it == Origin::Compiled);
    assert_eq!((compiled.count(), counter.runs()), (2, 1));

    // A failure is not kept.
    counter.write("far/extra.h", "#error not yet");
    let plan = chain(source, 64);
    assert_has(fuse(&compiler, &plan).unwrap_err().message(), &["not yet"]);
    counter.write("far/extra.h", "#define EXTRA 1.0f");
    assert_eq!(fuse(&compiler, &plan).unwrap().origin, Origin::Compiled);
}

#[test]
fn sources_are_translated_side_by_side_and_each_on_its_own() {
    let Some(counter) = Counter::of("sources_are_translated_side_by_side") else {
        return;
    };
    let mut plan = chain(counter.source("a.cl", SCALE), 64);
    plan.add_source(counter.source("b.cl", "kernel void other() {}"));
    if thread::available_parallelism().is_ok_and(|it| it.get() > 1) {
        counter.write("company", "2");
    }
    let compiler = Compiler::with_disk(None);
    fuse(&compiler, &plan).unwrap();
    assert_eq!(counter.runs(), 2);

    counter.write("company", "1");
    counter.write("b.cl", "kernel void another() {}");
    assert_eq!(fuse(&compiler, &plan).unwrap().origin, Origin::Compiled);
    assert_eq!(counter.runs(), 1);
}

#[cfg(feature = "cuda")]
#[test]
fn a_queue_translates_its_cuda_source_once_for_all_sizes() {
    use kfuse::queue::{Outcome, Queue};
    use kfuse::runtime::{Cuda, cudarc::driver::CudaContext};

    let Some(counter) = Counter::of("a_queue_translates_its_cuda_source") else {
        return;
    };
    let _driver = crate::queue_cuda::mock_driver();
    let stream = CudaContext::new(0).unwrap().default_stream();
    let (pool, device) = (stream.alloc_zeros::<f32>(4096).unwrap(), Cuda::on(&stream));
    let text = "__global__ void twice(float *y) { y[blockIdx.x * 64 + threadIdx.x] *= 2; }";
    let (source, compiler) = (counter.source("k.cu", text), Compiler::with_disk(None));
    let mut queue = Queue::with_compiler(&device, [source], compiler, Options::default());
    for items in [64, 128, 4096] {
        #[allow(unsafe_code)]
        // SAFETY: `pool` outlives the launches, and there is one stream.
        let memory = unsafe { device.memory(&pool.slice(..items)) };
        let mut recording = queue.record();
        let y = recording.buffer(&memory);
        let launch = kfuse::Launch::new("twice", [items as u64]).with_local([64]);
        recording.launch(launch.arg(y));
        let outcome = recording.complete().unwrap();
        let is_new = matches!(outcome, Outcome::Fused { origin, .. } if origin == Origin::Compiled);
        assert!(is_new, "{outcome:?}");
    }
    assert_eq!(counter.runs(), 1);
}

#[cfg(all(feature = "cli", feature = "host"))]
#[test]
fn after_fuse_no_command_runs_clang_and_explain_compiles_nothing() {
    let folder = Folder::with("kernels.ll", "scale.cl");
    folder.write(
        "scale.cl",
        SCALE.replace("#include <extra.h>", "#define EXTRA 1"),
    );
    let mut template = Command::new("");
    counted(&folder, &mut template).env("KFUSE_CACHE", folder.path("cache"));
    let kfuse = |arguments: &str| {
        let variables = template.get_envs().map(|(name, it)| (name, it.unwrap()));
        Outcome::of(folder.command(arguments).envs(variables)).succeeds()
    };
    kfuse("fuse plan.toml -o out");
    // Compiling would write an entry, and each is a new file.
    let entries = || {
        let inode = |name| folder.path("cache").join(name).metadata().unwrap();
        let inodes = folder.list("cache").into_iter().map(inode);
        Vec::from_iter(inodes.map(|it| std::os::unix::fs::MetadataExt::ino(&it)))
    };
    let before = entries();
    let explained = kfuse("explain plan.toml");
    assert_eq!(entries(), before);
    kfuse("fuse plan.toml -o out --set n=128");
    kfuse("check plan.toml");
    assert_eq!(folder.text("runs"), "run\n");
    assert_eq!(kfuse("explain plan.toml --no-cache"), explained);
}
