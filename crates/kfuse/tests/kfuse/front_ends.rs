//! What each front end makes fuses, and computes what its source says.

use std::fs;

use kfuse::plan::Buffer;
use kfuse::{ElementType, Plan};

use crate::support::{Folder, Outcome, root};

/// A folder with a copy of an example.
fn example(name: &str) -> Folder {
    let folder = Folder::new();
    for file in fs::read_dir(root().join("examples").join(name)).unwrap() {
        let path = file.unwrap().path();
        if path.is_file() {
            fs::copy(
                &path,
                folder.path(path.file_name().unwrap().to_str().unwrap()),
            )
            .unwrap();
        }
    }
    folder
}

/// Runs the command with the prelude, whatever SDKs this machine has.
fn kfuse(folder: &Folder, arguments: &str) -> String {
    let mut command = folder.command(arguments);
    command
        .env("KFUSE_CUDA_HEADERS", "none")
        .env("KFUSE_HIP_HEADERS", "none");
    Outcome::of(&mut command).succeeds()
}

/// Asserts that a plan becomes one launch with no temporary and passes `check`, then runs that
/// launch and leaves its buffers in `saved`.
fn fuse_and_run(folder: &Folder, plan: &str) {
    kfuse(folder, &format!("fuse {plan} -o fused --emit llvm"));
    let fused = Plan::read(&folder.path("fused/plan.toml"), &[]).unwrap();
    assert_eq!(
        fused.launches().count(),
        1,
        "{}",
        kfuse(folder, &format!("explain {plan}"))
    );
    let is_temporary = |buffer: &Buffer| buffer.temporary != kfuse::plan::Temporary::No;
    assert!(
        !fused.buffers.iter().any(is_temporary),
        "{}",
        kfuse(folder, &format!("explain {plan}"))
    );
    kfuse(folder, &format!("check {plan}"));
    kfuse(folder, "run fused/plan.toml --save saved");
}

/// The numbers of a buffer in `saved`.
fn saved(folder: &Folder, name: &str, ty: ElementType, shape: &[u64]) -> Vec<f64> {
    let mut plan = Plan::default();
    plan.add_buffer(name, ty, shape.to_vec());
    let bytes = plan.buffers[0]
        .read_npy(&folder.path(&format!("saved/{name}.npy")))
        .unwrap();
    let bits = bytes.chunks(ty.size() as usize).map(|bytes| {
        bytes
            .iter()
            .rfold(0, |high, &low| high << 8 | u64::from(low))
    });
    bits.map(|bits| kfuse::plan::Number::from_bits(bits, ty).to_f64())
        .collect()
}

#[track_caller]
fn assert_close(actual: &[f64], tolerance: f64, expected: impl Fn(usize) -> f64) {
    for (i, actual) in actual.iter().enumerate() {
        let expected = expected(i);
        assert!(
            (actual - expected).abs() <= tolerance,
            "[{i}] is {actual}, not {expected}"
        );
    }
}

#[test]
fn sycl_fuses_from_spirv_and_from_ir() {
    let folder = example("sycl");
    folder.write(
        "ir.toml",
        folder
            .text("plan.toml")
            .replace("[\"kernels.spv\"]", "[\"kernels.ll\"]"),
    );
    for plan in ["plan.toml", "ir.toml"] {
        fuse_and_run(&folder, plan);
        let out = saved(&folder, "out", ElementType::I32, &[1024]);
        assert_close(&out, 0.0, |i| ((i ^ 63).pow(2) + 7) as f64);
    }
}

#[test]
fn sycl_wrappers_for_rounded_ranges_fuse() {
    let folder = example("sycl");
    fuse_and_run(&folder, "rounded.toml");
    assert_close(
        &saved(&folder, "shifted", ElementType::I32, &[1031]),
        0.0,
        |i| (i * i + 7) as f64,
    );
}

#[test]
fn numba_fuses() {
    let folder = example("numba");
    fuse_and_run(&folder, "plan.toml");
    assert_close(
        &saved(&folder, "out", ElementType::F32, &[1000]),
        1e-6,
        |i| (-(i as f64 - 500.0).powi(2)).exp(),
    );
}

#[test]
fn nvrtcs_ptx_fuses() {
    let folder = example("nvrtc");
    fuse_and_run(&folder, "plan.toml");
    let x = saved(&folder, "x", ElementType::F32, &[64, 128]);
    let bias = saved(&folder, "bias", ElementType::F32, &[128]);
    assert_close(
        &saved(&folder, "lengths", ElementType::F32, &[64]),
        1e-4,
        |row| {
            let biased = (0..128).map(|column| x[128 * row + column] + bias[column]);
            let active = biased.map(|it| it / (1.0 + (-1.5 * it).exp()));
            active.map(|it| it * it).sum::<f64>().sqrt()
        },
    );
}

#[test]
fn tritons_ptx_fuses_and_keeps_its_vectors() {
    let folder = example("triton");
    fuse_and_run(&folder, "plan.toml");
    let read = |name| saved(&folder, name, ElementType::F32, &[16, 1024]);
    let summed = read("x")
        .into_iter()
        .zip(read("y"))
        .map(|(x, y)| 0.5 * x + y);
    let weights: Vec<_> = summed.map(|it| (it / (1.0 + (-it).exp())).exp()).collect();
    let sums: Vec<f64> = weights.chunks(1024).map(|row| row.iter().sum()).collect();
    assert_close(&read("weights"), 1e-8, |i| weights[i] / sums[i / 1024]);

    kfuse(&folder, "fuse plan.toml -o native");
    let code = folder.text("native/fused.ptx");
    let accesses: Vec<_> = code
        .lines()
        .filter(|it| it.contains("d.global.") || it.contains("st.global."))
        .collect();
    assert!(
        accesses.len() == 6 && accesses.iter().all(|it| it.contains(".v4.")),
        "{code}"
    );
}

#[test]
fn warps_ptx_fuses() {
    let folder = example("warp");
    let read = |name| saved(&folder, name, ElementType::F32, &[1000, 3]);
    kfuse(&folder, "run plan.toml --save saved");
    let as_written = read("position");
    fuse_and_run(&folder, "plan.toml");
    assert_eq!(read("position"), as_written);

    let plan = Plan::read(&folder.path("plan.toml"), &[]).unwrap();
    let [position, velocity] = [0, 1].map(|id| {
        let bytes = plan.buffers[id].initial_bytes().unwrap();
        let floats = bytes
            .as_chunks()
            .0
            .iter()
            .map(|it| f64::from(f32::from_le_bytes(*it)));
        floats.collect::<Vec<_>>()
    });
    assert_close(&as_written, 1e-6, |i| {
        let length = position[i / 3 * 3..][..3]
            .iter()
            .map(|it| it * it)
            .sum::<f64>()
            .sqrt();
        let force = -2.0 * position[i] * (1.0 + length);
        position[i] + (velocity[i] + force * 0.125) * 0.125
    });
}

#[test]
fn rust_fuses() {
    let folder = example("rust");
    fuse_and_run(&folder, "plan.toml");
    assert_close(
        &saved(&folder, "buckets", ElementType::U32, &[1000]),
        0.0,
        |i| {
            let hash = (i as u32).wrapping_mul(0x9E37_79B9).rotate_left(13);
            ((u64::from(hash) * 37) >> 32) as f64
        },
    );
}

#[test]
fn cuda_fuses() {
    let folder = example("cuda");
    fuse_and_run(&folder, "plan.toml");
    let read = |name, ty| saved(&folder, name, ty, &[64, 128]);
    let inputs = read("x", ElementType::F16)
        .into_iter()
        .zip(read("residual", ElementType::F32));
    let active: Vec<_> = inputs
        .map(|(x, residual)| (x + residual) / (1.0 + (-x - residual).exp()))
        .collect();
    assert_close(&read("y", ElementType::F16), 4e-3, |i| {
        let squares: f64 = active[i / 128 * 128..][..128].iter().map(|x| x * x).sum();
        active[i] / (squares / 128.0 + 1e-5).sqrt()
    });
}

#[test]
fn hip_fuses() {
    let folder = example("hip");
    fuse_and_run(&folder, "plan.toml");
    let mut expected = [0.0; 16];
    for sample in saved(&folder, "samples", ElementType::F32, &[10000, 2]).chunks(2) {
        expected[((sample[0].hypot(sample[1]) * 16.0) as usize).min(15)] += 1.0;
    }
    assert_eq!(
        saved(&folder, "histogram", ElementType::U32, &[16]),
        expected
    );
}

/// What each row of `dialect.cu` holds for a thread.
const FEATURES: [fn(usize) -> f64; 28] = [
    |_| 164.0,
    |i| [2.0, 3.0, 5.0, 7.0][i % 4],
    |i| (8 * i + 3) as f64,
    |i| i.min(9) as f64 + (i as f64).max(3.5) + 1.0,
    |i| ([10, 27, 74, 201][i % 4] + i) as f64,
    |i| (i.count_ones() + 10 * ((i.trailing_zeros() + 1) % (usize::BITS + 1))) as f64,
    |i| (10.0 * (i as f64).sin()).round() + 100.0 * (i as f64).cos().floor(),
    |i| (i as f64 / 8.0).min(1.0) + f64::from(i == 0) * 3.0,
    |i| (63 - i) as f64,
    |_| 22.0,
    |_| 2016.0,
    |i| (i / 16 * 16 + 3) as f64,
    |i| if i % 16 < 2 { i } else { i - 2 } as f64,
    |i| if i % 16 < 14 { i + 2 } else { i } as f64,
    |i| (i ^ 5) as f64,
    |_| 1.0,
    |i| (i / 8 * 64 + 28) as f64,
    |i| ((i / 8 * 8..=i).sum::<usize>() + i % 8 * 1000) as f64,
    |i| (i + i % 8 / 2 * 100 + 64) as f64,
    |i| (0x0700 + i + i.abs_diff(9)) as f64,
    |i| 2048.0 + (i as f64 / 2.0).round_ties_even() * 2.0,
    |i| i as f64 / 2.0 + 1.0,
    |i| 256.0 + (i as f64 / 2.0).round_ties_even() * 2.0,
    |i| (2048 + i.div_ceil(2) * 4 - i / 2 * 2) as f64,
    |i| (i.saturating_sub(2) + 32767) as f64,
    |i| (usize::from(i > 9) + 2 * usize::from(i == 9)) as f64,
    |i| (i as f64 / 4.0 - 2.0).clamp(0.0, 1.0),
    |i| (i % 2 * 0x3C00) as f64,
];

/// Runs `dialect.cu` as written, and again once its target has raised and lowered it. Also compiles
/// it to the end without the vendor's device library.
fn check_features(source: &str) {
    let folder = Folder::new();
    folder.write(source, include_str!("dialect.cu"));
    let plan = format!(
        r#"sources = ["{source}"]
        buffers.out = {{ type = "f32", shape = [{}, 64] }}
        buffers.in = {{ type = "f32", shape = [64, 4], init = "iota" }}
        [[launch]]
        kernel = "features"
        grid = [1]
        block = [64]
        shared = 256
        args = ["out", "in", {{ null = true }}]"#,
        FEATURES.len()
    );
    folder.write("plan.toml", plan);
    let mut command = folder.command("fuse plan.toml -o native");
    for tool in [
        "CUDA_HEADERS",
        "HIP_HEADERS",
        "LIBDEVICE",
        "ROCM_DEVICE_LIBS",
    ] {
        command.env(format!("KFUSE_{tool}"), "none");
    }
    Outcome::of(&mut command).succeeds();
    kfuse(&folder, "fuse plan.toml -o fused --emit llvm");
    for plan in ["plan.toml", "fused/plan.toml"] {
        kfuse(&folder, &format!("run {plan} --save saved"));
        let out = saved(
            &folder,
            "out",
            ElementType::F32,
            &[FEATURES.len() as u64, 64],
        );
        assert_close(&out, 0.0, |at| FEATURES[at / 64](at % 64));
    }
}

#[test]
fn the_prelude_gives_cuda_its_meaning() {
    check_features("dialect.cu");
}

#[test]
fn the_prelude_gives_hip_its_meaning() {
    check_features("dialect.hip");
}

#[test]
fn the_plan_that_init_prints_runs() {
    let folder = Folder::new();
    folder.write(
        "a b.cl",
        "kernel void fill(global int *x, int n) { x[get_global_id(0)] = n + STEP; }",
    );
    let mut command = folder.command("init");
    let plan = Outcome::of(command.args(["a b.cl", "--", "-DSTEP=2"])).succeeds();
    folder.write("plan.toml", plan);
    kfuse(&folder, "run plan.toml --save saved");
    assert_close(&saved(&folder, "x", ElementType::I32, &[1024]), 0.0, |_| {
        1026.0
    });
}
