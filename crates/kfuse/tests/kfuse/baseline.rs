//! `kfuse bench --baseline`, on the OpenCL device and on a mock of NVIDIA's driver.

use serde_json::Value;

use crate::queue_cuda::build_mock;
use crate::support::{Folder, Outcome, assert_has};

/// The folder's plan over OpenCL C, in which `scale` gives `value`.
fn source(value: &str) -> String {
    format!(
        "kernel void scale(global float *y, global const float *x, float by) {{
            size_t i = get_global_id(0);
            y[i] = {value};
        }}"
    )
}

#[test]
fn a_drivers_own_build_is_compared_and_timed() {
    let folder = Folder::with(
        "\"kernels.ll\"",
        r#"{ path = "k.cl", options = ["-DBY=by"] }"#,
    );
    folder.write("k.cl", source("x[i] * BY"));
    let bench = |options: &str| {
        folder.kfuse(&format!(
            "bench plan.toml --device opencl --rounds 3 --baseline {options}"
        ))
    };
    let figures: Value = serde_json::from_str(&bench("k.cl --format json").succeeds()).unwrap();
    let baseline = &figures["baseline"];
    assert_eq!(
        (&baseline["launches"], &baseline["results"]),
        (&2.into(), &"equal".into())
    );
    for figure in ["seconds", "ratio"] {
        assert!(baseline[figure]["median"].as_f64() > Some(0.0));
    }

    folder.write("near.cl", source("x[i] * by * 1.0000002f"));
    let phrases = [
        "\nbaseline        2 ",
        "the speed of the baseline",
        "by rounding only",
    ];
    assert_has(&bench("near.cl").succeeds(), &phrases);
    folder.write("wrong.cl", source("x[i] + by"));
    bench("wrong.cl").fails(1, &["baseline `wrong.cl` differs", "y[0] is 3.5, not 0.0"]);

    // Its one kernel is `fused_0`.
    folder.kfuse("fuse plan.toml -o out").succeeds();
    let lacking = ["baseline `out/fused.spv`", "`scale`", "no such kernel"];
    bench("out/fused.spv").fails(2, &lacking);
    bench("out/fused.spv --baseline k.cl").succeeds();
}

#[test]
fn spirv_from_another_compiler_is_a_baseline() {
    let folder = Folder::new();
    let mut llc = std::process::Command::new(fusion_core::Tool::llvm("llc", "").path.unwrap());
    llc.args(["-filetype=obj", "kernels.ll", "-o", "own.spv"]);
    Outcome::of(llc.current_dir(folder.path(""))).succeeds();
    let printed = folder.kfuse("bench plan.toml --device opencl --rounds 1 --baseline own.spv");
    assert_has(&printed.succeeds(), &["the speed of the baseline"]);
}

#[test]
fn a_file_that_does_not_suit_the_device_is_refused() {
    let folder = Folder::new();
    folder.write("k.ptx", PTX);
    folder.write("cut.spv", "SPIR");
    for (options, phrase) in [
        ("k.ptx", "cannot load a .ptx file"),
        ("k.ptx --device opencl", "--device cuda takes .ptx"),
        ("kernels.ll", "cannot load a .ll file"),
        ("k.cubin", "what kind of source"),
        ("none.spv --device opencl", "baseline `none.spv`"),
        ("cut.spv --device opencl", "not SPIR-V"),
    ] {
        (folder.kfuse(&format!("bench plan.toml --baseline {options}"))).fails(2, &[phrase]);
    }
}

const PTX: &str = ".version 8.0
.target sm_90
.address_size 64
.visible .entry _Z5scalePfPKff(.param .u64 y, .param .u64 x, .param .f32 by) { ret; }";

/// The mock runs no kernel: a launch writes its grid and block to its first argument, and takes 250 ms.
#[test]
fn ptx_is_a_baseline_on_cuda() {
    let folder = Folder::new();
    build_mock(&folder.path("libcuda.so"));
    folder.write("k.cl", source("x[i] * by"));
    folder.write(
        "plan.toml",
        r#"sources = ["k.cl"]
        buffers = { x = { type = "f32", shape = 64 }, y = { type = "f32", shape = 64 } }
        launch = [{ kernel = "scale", grid = 1, block = 64, args = ["y", "x", 2.0] }]"#,
    );
    let bench = |ptx: &str| {
        folder.write("own.ptx", ptx);
        let mut command = folder.command("bench plan.toml --device cuda --baseline own.ptx");
        Outcome::of(command.env("LD_LIBRARY_PATH", folder.path("")))
    };
    let phrases = ["on Mock", "1.00 times the speed of the baseline"];
    assert_has(&bench(PTX).succeeds(), &phrases);
    bench(&PTX.replace("5scale", "5scalp")).fails(2, &["own.ptx", "did you mean `scalp`"]);
    bench(&PTX.replace(", .param .f32 by", "")).fails(2, &["own.ptx", "the same parameters"]);
    bench(&PTX.replace("sm_90", "sm_100")).fails(3, &["own.ptx", "INVALID_PTX"]);
}
