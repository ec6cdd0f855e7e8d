//! These show what the device asks of the driver, not what a GPU makes of it.
#![allow(unsafe_code)]

use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use fusion_plan::{Plan, Source, SourceKind};
use fusion_runtime::cudarc::driver::{CudaContext, DevicePtr, sys};
use fusion_runtime::{Cuda, Device, DeviceError, Disjoint, Driver, Executable, Memory};
use proptest::prelude::*;

use crate::sessions::{check_refusals, check_steps_without_kernels, contents, start};
use crate::{FOLDER, plan};

const PREFIX: &str = "
    sources = 'kernels.ptx'
    buffers.out = { type = 'f32', shape = 9 }
    buffers.x = { type = 'f32', shape = 8, init = 'iota' }";

/// Loads the mock under the driver's name, which is where cudarc then finds it.
fn device() -> Cuda {
    static MOCK: OnceLock<libloading::Library> = OnceLock::new();
    MOCK.get_or_init(|| {
        // SAFETY: this only tries to open the driver.
        if !unsafe { sys::is_culib_present() } {
            assert!(matches!(Cuda::open(0), Err(DeviceError::Unavailable(why)) if why.contains("not installed")));
        }
        let folder = tempfile::tempdir().unwrap();
        let library = folder.path().join("mock.so");
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so", "mock_cuda.c", "-o"]).arg(&library);
        assert!(cc.current_dir(FOLDER).status().unwrap().success());
        // SAFETY: the mock runs nothing when it is loaded.
        unsafe { libloading::Library::new(&library) }.unwrap()
    });
    Cuda::open(0).unwrap()
}

/// The grid, the block, the shared bytes and two numbers from the arguments.
fn launched(device: &Cuda, keys: &str) -> Vec<f64> {
    let plan = plan(&format!("{PREFIX}\nlaunch = [{{ {keys} }}]"));
    let mut session = start(device, &plan);
    assert_eq!(session.run().unwrap(), Duration::from_millis(250));
    contents(&mut *session, &plan, "out")
}

#[test]
fn launches_reach_the_driver_as_stated() {
    let device = device();
    assert_eq!(Cuda::list().unwrap(), ["Mock (CUDA, sm_90)"]);
    let echo = "kernel = 'echo', args = ['out', { f32 = 1.5 }, { fields = [{ i16 = 20 }, { buffer = 'x', offset = 3 }] }]";
    assert_eq!(
        launched(
            &device,
            &format!("{echo}, grid = [5, 3], block = 64, shared = 65536")
        ),
        [5.0, 3.0, 1.0, 64.0, 1.0, 1.0, 65536.0, 1.5, 23.0]
    );
    assert_eq!(
        launched(
            &device,
            "kernel = 'shape<float>', global = 1, args = ['out', -4, 2]"
        )[7..],
        [-4.0, 2.0]
    );
    assert_eq!(
        launched(
            &device,
            "kernel = 'fixed', global = [32, 4], args = ['out']"
        )[..6],
        [4.0, 2.0, 1.0, 8.0, 2.0, 1.0]
    );
    for (global, shape) in [
        ("1024", [4, 1, 1, 256, 1, 1]),
        ("1000", [4, 1, 1, 250, 1, 1]),
        ("257", [257, 1, 1, 1, 1, 1]),
        ("[16, 64]", [1, 4, 1, 16, 16, 1]),
        ("[1, 1, 256]", [1, 1, 4, 1, 1, 64]),
        ("[1024, 131072]", [16, 32768, 1, 64, 4, 1]),
    ] {
        assert_eq!(
            launched(&device, &format!("{echo}, global = {global}"))[..6],
            shape.map(f64::from),
            "{global}"
        );
    }
    check_steps_without_kernels(&device);
}

#[test]
fn what_cuda_cannot_do_is_refused() {
    let device = device();
    check_refusals(
        &device,
        PREFIX,
        &[
            ("kernel = 'commented', global = 1", "no such kernel"),
            (
                "kernel = 'echo', global = 1, args = ['out', 1, 0]",
                "argument 2: the code does not say",
            ),
            (
                "kernel = 'echo', global = 1, args = ['out', { u32 = 1 }, { bytes = '00' }]",
                "takes 16 bytes, but the launch gives 1",
            ),
            (
                "kernel = 'echo', global = 1, offset = 1",
                "no launch `offset`",
            ),
            (
                "kernel = 'echo', global = 1, subgroup = 64",
                "a warp has 32 threads",
            ),
            (
                "kernel = 'echo', global = 1, shared = 1000000",
                "1000000 bytes of shared memory: CUDA_ERROR_INVALID_VALUE",
            ),
            ("kernel = 'echo', grid = 1, block = 1024", "at most 512"),
            (
                "kernel = 'echo', grid = [1, 65536], block = 1",
                "pass CUDA's limit",
            ),
        ],
    );
    let mut broken = Plan::default();
    broken.add_source(Source::from_memory(
        "broken",
        SourceKind::Ptx,
        ".target sm_90",
    ));
    assert!(
        device
            .load(&broken)
            .err()
            .unwrap()
            .to_string()
            .ends_with("Missing .version directive")
    );
    assert!(matches!(Cuda::open(1), Err(DeviceError::Unavailable(_))));
}

#[test]
fn kernels_run_on_the_callers_memory() {
    device();
    let stream = CudaContext::new(0).unwrap().default_stream();
    let (device, pool) = (Cuda::on(&stream), stream.alloc_zeros::<f32>(73).unwrap());
    // SAFETY: `pool` outlives the launch, and there is one stream.
    let tail = unsafe { device.memory_at(pool.device_ptr(&stream).0 + 256, 36) };
    let plan = plan(
        "sources = 'kernels.ptx'
        scalars.a = 0
        buffers.out = { type = 'f32', shape = 9 }
        launch = [{ kernel = 'shape<float>', global = 1, args = ['out', 0, 'a'] }]",
    );
    let mut executable = Executable::new(&device, &plan).unwrap();
    executable
        .bind(&[fusion_plan::Number::Int(7)], vec![tail.clone()])
        .unwrap()
        .enqueue()
        .unwrap();
    assert_eq!(stream.clone_dtoh(&pool).unwrap()[72], 7.0);
    assert_eq!(device.read(&tail).unwrap()[32..], 7f32.to_le_bytes());
}

#[test]
fn ranges_that_overlap_become_views_of_one_aligned_buffer() {
    device();
    let stream = CudaContext::new(0).unwrap().default_stream();
    let (device, pool) = (Cuda::on(&stream), stream.alloc_zeros::<u8>(4096).unwrap());
    // SAFETY: no kernel runs.
    let memory = |start, size| unsafe { device.memory(&pool.slice(start..start + size)) };
    let whole = memory(0, 4096);
    let place = |buffer: &_| whole.overlap(&whole.widened_to(buffer)).unwrap();
    let join = |ranges: &[(usize, usize)]| {
        let regions = ranges
            .iter()
            .map(|&(start, size)| memory(start, size).region());
        Disjoint::new(&regions.collect::<Vec<_>>(), Memory::<Cuda>::ALIGNMENT)
    };
    let disjoint = join(&[(512, 256), (256, 256), (512, 256)]);
    assert_eq!(
        disjoint.buffers.iter().map(place).collect::<Vec<_>>(),
        [512..768, 256..512]
    );

    proptest!(|(ranges in prop::collection::vec((0..3500usize, 1..500usize), 1..8))| {
        let Disjoint { buffers, views, .. } = join(&ranges);
        let places: Vec<_> = buffers.iter().map(place).collect();
        for (index, a) in places.iter().enumerate() {
            prop_assert_eq!(a.start % 256, 0);
            prop_assert!(places[..index].iter().all(|b| a.end <= b.start || b.end <= a.start));
        }
        for (view, &(start, size)) in views.iter().zip(&ranges) {
            let place = &places[view.buffer.0];
            prop_assert_eq!(place.start + view.offset, start as u64);
            prop_assert!((start + size) as u64 <= place.end);
        }
    });
}

#[test]
fn each_round_has_its_own_arguments_and_an_empty_launch_none() {
    let device = device();
    let shape = "kernel = 'shape<float>', args = ['out', '10 * i - 4', 'i']";
    let rounds = format!("repeat = 3, index = 'i', launch = [{{ {shape}, global = 1 }}]");
    assert_eq!(launched(&device, &rounds)[7..], [16.0, 2.0]);
    let empty = rounds.replace("global = 1", "global = [4, 0]");
    assert_eq!(launched(&device, &empty), [0.0; 9]);
}

#[test]
fn a_buffer_with_a_symbol_is_the_modules_variable() {
    let device = device();
    let with = |symbol: &str| {
        plan(&PREFIX.replace(
            "shape = 9",
            &format!("shape = 9, init = 3, symbol = '{symbol}'"),
        ))
    };
    let _writer = start(&device, &with("gain"));
    let mut reader = device.load(&with("count")).unwrap();
    assert_eq!(contents(&mut *reader, &with("count"), "out"), [3.0; 9]);
    let unknown = device
        .load(&with("echo_param_0"))
        .err()
        .unwrap()
        .to_string();
    assert!(
        unknown.contains("there is no variable `echo_param_0`"),
        "{unknown}"
    );
}
