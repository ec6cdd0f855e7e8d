//! SPIR-V asks a device for no more than its source does, and for nothing that the device lacks.

use std::fs;
use std::process::Command;

use fusion_core::Child;
use kfuse::runtime::{Device, DeviceError, OpenCl, Session};
use kfuse::{Compiler, Options, Plan, SourceKind};

use crate::support::Folder;

/// A folder whose plan launches these kernels in turn, each with all the buffers.
fn folder(source: &str, kernels: &[&str]) -> Folder {
    let mut plan = "sources = ['k.cl']
        buffers.y = { type = 'f32', shape = [1024] }
        buffers.h = { type = 'f16', shape = [1024] }
        buffers.t = { type = 'f16', shape = [1024], temporary = true }
        buffers.x = { type = 'f32', shape = [1024], init = 'random' }\n"
        .to_owned();
    for kernel in kernels {
        plan += &format!(
            "[[launch]]\nkernel = '{kernel}'\nglobal = [64]\nargs = ['y', 'h', 't', 'x']\n"
        );
    }
    let folder = Folder::new();
    folder.write("plan.toml", plan);
    let opening = "#define K(name) kernel void name(global float *y, global half *h, global half *t, global float *x)
        #define i get_global_id(0)\n";
    folder.write("k.cl", format!("{opening}{source}"));
    folder
}

/// The optional capabilities and the extensions of the fused module, which must be valid.
fn needs(folder: &Folder, arch: &str) -> Vec<String> {
    const ALWAYS: &str = "Addresses Float16Buffer Int8 Int16 Int64 Kernel Linkage Vector16";
    folder
        .kfuse(&format!("fuse plan.toml -o fused --arch {arch}"))
        .succeeds();
    let run = |program| {
        Child::run(
            Command::new(program).arg(folder.path("fused/fused.spv")),
            &[],
        )
        .unwrap()
    };
    run("spirv-val");
    let text = String::from_utf8(run("spirv-dis")).unwrap();
    let declared = text.lines().map(str::trim).filter_map(|line| {
        line.strip_prefix("OpCapability ")
            .or(line.strip_prefix("OpExtension "))
    });
    declared
        .filter(|name| !ALWAYS.split(' ').any(|it| it == *name))
        .map(str::to_owned)
        .collect()
}

#[test]
fn halves_in_memory_need_no_float16() {
    let mut source = "K(first) { vstore_half(x[i] * 3.1f, i, t); }
        K(second) { y[i] = vload_half(i, t) + vload_half(i, t); }
        K(vectors) {"
        .to_owned();
    let forms = [
        ("", 2, "_rtz"),
        ("", 3, "_rtp"),
        ("a", 3, "_rtn"),
        ("a", 4, "_rte"),
    ];
    for (place, (aligned, lanes, mode)) in (1..).zip(forms) {
        let at = format!("{} + i * 12", place * 64);
        source += &format!(
            "if (i < 4) {{
                vstore{aligned}_half{lanes}{mode}(vload{lanes}(i, x) - 0.5f, 1, h + {at});
                vstore{lanes}(vload{aligned}_half{lanes}(1, h + {at}), 0, y + {at});
            }}"
        );
    }
    source += "if (i == 0) vstore_half16(vload16(0, x), 32, h); }";
    let folder = folder(&source, &["first", "second", "vectors"]);
    assert_eq!(needs(&folder, "v1.2"), [""; 0]);
    assert!(!folder.text("fused/plan.toml").contains("temporary"));
    // `host` runs the source as it is written, with conversions of its own.
    folder.kfuse("fuse plan.toml -o ir --emit llvm").succeeds();
    folder.kfuse("run plan.toml --save written").succeeds();
    folder
        .kfuse("run fused/plan.toml --device opencl --save native")
        .succeeds();
    folder.kfuse("run ir/plan.toml --save host").succeeds();
    assert_eq!(needs(&folder, "v1.4:fp16+"), ["Float16"]);
    folder
        .kfuse("run fused/plan.toml --device opencl --save fp16")
        .succeeds();
    for (side, name) in ["native", "host", "fp16"]
        .into_iter()
        .flat_map(|it| [(it, "y"), (it, "h")])
    {
        let read = |side| fs::read(folder.path(&format!("{side}/{name}.npy"))).unwrap();
        assert!(read(side) == read("written"), "{name} of {side}");
    }
}

#[test]
fn only_what_the_source_computes_with_is_declared() {
    let plain = folder(
        "float second(global float *p, int at) { return fract(p[0], p + at); }
        K(k) {
            float c; int e;
            y[768 + i] = second(y + 832 + 3 * i, i % 2 + 1);
            y[i] = sincos(x[i], &c) + c + frexp(x[i], &e) + modf(x[i], y + 64 + i) + (e + 5) / 3;
            vstore4(fract(vload4(i, x), (global float4 *)y + 32 + i), 128 + i, y);
        }",
        &["k"],
    );
    for arch in ["v1.0", "v1.4"] {
        assert_eq!(needs(&plain, arch), [""; 0], "{arch}");
    }
    plain
        .kfuse("run plan.toml --device opencl --save driver")
        .succeeds();
    plain
        .kfuse("check plan.toml --device opencl --against driver --tolerance 1e-5")
        .succeeds();

    let literal = folder("K(k) { y[i] = x[i] * 0.1; }", &["k"]);
    assert_eq!(needs(&literal, "v1.4"), ["Float64"]);
    assert_eq!(needs(&literal, "v1.4:fp64-"), [""; 0]);
    assert_eq!(
        needs(&folder("K(k) { h[i] *= h[i]; }", &["k"]), "v1.4"),
        ["Float16"]
    );

    literal.kfuse("fuse plan.toml -o ir --emit llvm").succeeds();
    let again = literal.kfuse("fuse ir/plan.toml -o again --arch v1.4:fp64-");
    again.fails(2, &["`double`", "cl_khr_fp64"]);
}

/// A driver that reports SPIR-V 1.2 and no doubles.
struct Modest(OpenCl);

impl Device for Modest {
    fn description(&self) -> String {
        self.0.description()
    }

    fn arch(&self) -> Option<String> {
        Some("v1.2:fp64-".to_owned())
    }

    fn accepts(&self, kind: SourceKind) -> bool {
        kind == SourceKind::SpirV
    }

    fn load(&self, plan: &Plan) -> Result<Box<dyn Session>, DeviceError> {
        self.0.load(plan)
    }
}

#[test]
fn a_driver_gets_only_a_version_that_it_reports() {
    let folder = folder("K(k) { y[i] = x[i] * 0.1; }", &["k"]);
    let plan = Plan::read(&folder.path("plan.toml"), &[]).unwrap();
    let device = Modest(OpenCl::open(0).unwrap());
    let (loaded, _) =
        (Compiler::with_disk(None).load(&plan, &device, &Options::default())).unwrap();
    assert_eq!(loaded.arch.as_deref(), Some("v1.2:fp64-"));
    assert_eq!(loaded.sources[0].bytes().unwrap()[4..8], [0, 2, 1, 0]);

    folder.kfuse("fuse plan.toml -o fused").succeeds();
    let mut code = fs::read(folder.path("fused/fused.spv")).unwrap();
    code[5] = 99;
    folder.write("fused/fused.spv", code);
    folder
        .kfuse("run fused/plan.toml --device opencl")
        .fails(2, &["1.99", "--arch"]);
}

#[test]
fn what_needs_a_later_version_is_refused_by_name() {
    let source =
        "__attribute__((intel_reqd_sub_group_size(8))) K(k) { y[i] = sub_group_shuffle(x[i], 1); }";
    let folder = folder(source, &["k"]);
    let fuse = |arch| folder.kfuse(&format!("fuse plan.toml -o fused --arch {arch}"));
    fuse("v1.2").fails(2, &["`sub_group_shuffle`", "v1.3"]);
    fuse("v1.3").succeeds();
    folder.write(
        "k.cl",
        folder.text("k.cl").replace("sub_group_shuffle", "fmax"),
    );
    fuse("v1.0").fails(2, &["sub-group size", "v1.1"]);
}
