//! The recording queue on a mock of NVIDIA's driver, which runs no kernel: a launch only writes its
//! grid and block to the buffer that is its first argument.
#![allow(unsafe_code)]

use std::path::Path;
use std::process::Command;

use kfuse::plan::Number;
use kfuse::queue::{Outcome, Queue};
use kfuse::runtime::cudarc::driver::CudaContext;
use kfuse::runtime::{Cuda, Executable};
use kfuse::{Compiler, Launch, Options, Origin, Source, SourceKind};

use crate::support::{Folder, assert_has, chain, root};

const N: usize = 1 << 14;
const SCALE: &str = "kernel void scale(global float *y, global const float *x, float a) {
    y[get_global_id(0)] = a * x[get_global_id(0)];
}";

pub fn build_mock(library: &Path) {
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so", "-o"]);
    cc.arg(library);
    cc.arg(root().join("crates/fusion-runtime/tests/runtime/mock_cuda.c"));
    assert!(cc.status().unwrap().success());
}

/// Loads the mock under the driver's name, which is where cudarc then finds it.
pub fn mock_driver() -> libloading::Library {
    let folder = Folder::new();
    build_mock(&folder.path("mock.so"));
    // SAFETY: the mock runs nothing when it is loaded.
    unsafe { libloading::Library::new(folder.path("mock.so")) }.unwrap()
}

#[test]
fn views_of_one_slice_fuse_by_their_addresses_and_compile_once() {
    let _driver = mock_driver();
    let stream = CudaContext::new(0).unwrap().default_stream();
    let pool = stream.alloc_zeros::<f32>(4 * N).unwrap();
    let device = Cuda::on(&stream);
    let source = Source::from_memory("scale", SourceKind::OpenCl, SCALE);
    let compiler = Compiler::with_disk(None);
    let mut queue = Queue::with_compiler(&device, [source.clone()], compiler, Options::default());
    // SAFETY: `pool` outlives the launches, and there is one stream.
    let at = |start: usize| unsafe { device.memory(&pool.slice(start..start + N)) };

    // The first launch updates `N..2 * N` in place, and the second reads from `read`.
    let mut step = |read: usize, gain: f32| {
        let mut recording = queue.record();
        let [t, read, y] = [N, read, 3 * N].map(|start| recording.buffer(&at(start)));
        let gain = recording.scalar(gain);
        let scale = || Launch::new("scale", [N as u64]);
        recording.launch(scale().arg(t).arg(t).arg(gain));
        recording.launch(scale().arg(y).arg(read).arg(0.5f32));
        match recording.complete().unwrap() {
            Outcome::Fused { report, origin, .. } => (report.after.launches, origin),
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(step(N, 2.0), (1, Origin::Compiled));
    let block = &stream.clone_dtoh(&pool).unwrap()[N + 3..N + 6];
    assert_eq!(block, [256.0, 1.0, 1.0]);
    assert_eq!(step(N, 3.0), (1, Origin::Memory));
    assert_eq!(step(N + 1, 3.0), (2, Origin::Compiled));

    // Fused code may move 16 bytes at once, so memory that starts anywhere else must not reach it.
    let plan = chain(source, N as u64);
    let fused = Compiler::with_disk(None).fuse(&plan, &Options::for_target("nvptx"));
    let mut executable = Executable::new(&device, &fused.unwrap().plan).unwrap();
    let gain = [Number::Int(2)];
    assert!(executable.bind(&gain, vec![at(0), at(2 * N)]).is_ok());
    let refusal = executable.bind(&gain, vec![at(0), at(2 * N + 1)]).err();
    assert_has(&refusal.unwrap().to_string(), &["`y`", "256 bytes"]);
}

/// Needs `sm_90a`.
const HOPPER: &str = r#"target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @fence(ptr %y) #0 {
  call void asm sideeffect "wgmma.fence.sync.aligned;", "~{memory}"()
  store float 1.0, ptr %y
  ret void
}
attributes #0 = { "target-cpu"="sm_90a" }"#;

#[test]
fn a_sources_architecture_holds_where_the_card_can_run_it() {
    let _driver = mock_driver();
    let stream = CudaContext::new(0).unwrap().default_stream();
    let (device, compiler) = (Cuda::on(&stream), Compiler::with_disk(None));
    let source =
        |arch| Source::from_memory("k", SourceKind::LlvmText, HOPPER.replace("sm_90a", arch));
    let load = |arch, options: &Options| {
        let mut plan = kfuse::Plan::default();
        plan.add_source(source(arch));
        let y = plan.add_buffer("y", kfuse::ElementType::F32, [N as u64]);
        plan.add_step(Launch::new("fence", [128]).arg(y));
        let loaded = compiler.load(&plan, &device, options);
        loaded
            .map(|(plan, _)| plan.arch.unwrap())
            .map_err(|error| error.to_string())
    };
    let mut options = Options::default().suited_to(&device).unwrap();
    assert_eq!(options.arch.as_deref(), Some("sm_90"));
    assert_eq!(load("sm_90a", &options).unwrap(), "sm_90a");
    assert_has(
        &load("sm_100f", &options).unwrap_err(),
        &["k: it is for sm_100f", "sm_90"],
    );
    assert_has(
        &load("sm_80", &options).unwrap_err(),
        &["`wgmma`", "sm_90a"],
    );
    options.arch = Some("sm_100a".into());
    assert_has(
        &load("sm_90a", &options).unwrap_err(),
        &["cannot run code for sm_100a"],
    );

    let pool = stream.alloc_zeros::<f32>(N).unwrap();
    let mut queue = Queue::with_compiler(&device, [source("sm_90a")], compiler, Options::default());
    let mut recording = queue.record();
    // SAFETY: `pool` outlives the launch, and there is one stream.
    let y = recording.buffer(&unsafe { device.memory(&pool) });
    recording.launch(Launch::new("fence", [128]).arg(y));
    assert!(matches!(
        recording.complete().unwrap(),
        Outcome::Fused { .. }
    ));
}
