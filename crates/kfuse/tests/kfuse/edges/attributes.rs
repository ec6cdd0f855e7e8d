//! What a kernel asks for is kept, or refused by name.

use kfuse::Emit;

use super::Program;
use crate::support::assert_has;

/// `t = ...` by a kernel with these attributes, then `y = t + 1` by one with those.
fn pair(ending: &str, first: &str, second: &str) -> Program {
    let (name, source) = (
        format!("k.{ending}"),
        format!(
            "#define I (blockIdx.x * blockDim.x + threadIdx.x)
            __global__ void {first} a(int *t) {{ t[I] = threadIdx.x; }}
            __global__ void {second} b(int *y, int *t) {{ y[I] = t[I] + 1; }}"
        ),
    );
    Program::new(&[(&name, &source)], &pair_plan(&name))
}

fn pair_plan(source: &str) -> String {
    format!(
        r#"sources = ["{source}"]
        buffers.t = {{ type = "i32", shape = 1024, temporary = true }}
        buffers.y = {{ type = "i32", shape = 1024 }}
        launch = [
            {{ kernel = "a", global = 1024, local = 256, args = ["t"] }},
            {{ kernel = "b", global = 1024, local = 256, args = ["y", "t"] }},
        ]"#
    )
}

/// The same as IR of single items, with attributes on the first kernel and metadata after both.
fn pair_in_ir(target: &str, attributes: &str, metadata: &str) -> Program {
    let (triple, convention) = match target {
        "nvptx" => ("nvptx64-nvidia-cuda", "ptx_kernel"),
        _ => ("spirv64-unknown-unknown", "spir_kernel"),
    };
    let source = format!(
        "target triple = \"{triple}\"
        define {convention} void @a(ptr addrspace(1) %t) {attributes} {{
            store float 1.0, ptr addrspace(1) %t\n ret void
        }}
        define {convention} void @b(ptr addrspace(1) %y, ptr addrspace(1) %t) {{
            %v = load float, ptr addrspace(1) %t\n store float %v, ptr addrspace(1) %y\n ret void
        }}
        {metadata}"
    );
    let plan = pair_plan("k.ll").replace("global = 1024, local = 256", "global = 2, local = 2");
    Program::new(&[("k.ll", &source)], &plan)
}

/// The number of launches, and all reasons.
fn outcome(program: &Program, target: &str) -> (usize, String) {
    let fused = program.fuse(target, Emit::Llvm).unwrap();
    let reasons = fused.report.decisions.iter().map(|it| it.reason.as_str());
    (fused.plan.launches().count(), reasons.collect())
}

#[test]
fn a_fused_kernel_keeps_the_tightest_bounds_of_its_stages() {
    let program = pair(
        "cu",
        "__launch_bounds__(256, 2)",
        "__launch_bounds__(256, 4)",
    );
    assert_eq!(outcome(&program, "nvptx").0, 1);
    assert_has(&program.code("nvptx"), &[".minnctapersm 4"]);
    let program = pair("cu", "__maxnreg__(40)", "__attribute__((maxnreg(32)))");
    assert_has(&program.code("nvptx"), &[".maxnreg 32"]);

    let program = pair(
        "hip",
        "__launch_bounds__(256, 2)",
        "__attribute__((amdgpu_num_vgpr(64)))",
    );
    assert_eq!(outcome(&program, "amdgcn").0, 1);
    let wanted = [r#""amdgpu-waves-per-eu"="2""#, r#""amdgpu-num-vgpr"="64""#];
    assert_has(&program.code("amdgcn"), &wanted);
}

#[test]
fn a_kernel_in_clusters_keeps_them_and_its_launch() {
    for spelling in [
        "__cluster_dims__(2, 1, 1)",
        "__attribute__((cluster_dims(1 + 1)))",
    ] {
        let program = pair("cu", spelling, "");
        let (launches, reasons) = outcome(&program, "nvptx");
        assert_eq!(launches, 2);
        assert_has(&reasons, &["`nvvm.cluster_dim`"]);
        assert_eq!(
            program
                .code("nvptx")
                .matches(".reqnctapercluster 2")
                .count(),
            1
        );
    }
    assert_has(
        &pair("cu", "__cluster_dims__()", "").refusal("nvptx"),
        &["nvvm.cluster_dim"],
    );
}

#[test]
fn the_name_of_an_attribute_can_still_name_a_variable() {
    let variable = "void host() { dim3 cluster_dims(2, 1, 1); cluster_dims.x++; }";
    let source = |attribute| {
        format!("{variable}\n__global__ void {attribute} k(int *y) {{ y[threadIdx.x] = 1; }}")
    };
    let program = Program::single("k.cu", &source("__cluster_dims__(2, 1, 1)"));
    assert_has(&program.code("nvptx"), &[".reqnctapercluster 2"]);
    let program = Program::single("k.cu", &source("__attribute__((cluster_dims(2, 1, 1)))"));
    assert_has(
        &program.refusal("nvptx"),
        &["unknown attribute 'cluster_dims"],
    );
}

#[test]
fn what_nobody_knows_is_kept_and_named() {
    for (attributes, metadata, name) in [
        (r#""vendor-magic"="3""#, "", "vendor-magic"),
        ("!vendor.magic !0", "!0 = !{i32 3}", "!vendor.magic"),
        (
            "",
            "!nvvm.annotations = !{!0}\n!0 = !{ptr @a, !\"magic\", i32 3}",
            "nvvm.magic",
        ),
    ] {
        let program = pair_in_ir("nvptx", attributes, metadata);
        let (launches, reasons) = outcome(&program, "nvptx");
        assert_eq!(launches, 2);
        assert_has(&reasons, &[&format!("asks for `{name}`")]);
        let code = program.fuse("nvptx", Emit::Llvm).unwrap().code;
        assert_has(&String::from_utf8_lossy(&code), &[name]);
    }
}

#[test]
fn an_execution_mode_is_kept_or_refused() {
    let with_mode = |mode| {
        let metadata =
            format!("!spirv.ExecutionMode = !{{!0}}\n!0 = !{{ptr @a, i32 {mode}, i32 32}}");
        pair_in_ir("spirv", "", &metadata)
    };
    let code = with_mode(4459).fuse("spirv", Emit::Native).unwrap().code;
    let text = fusion_core::Child::run(std::process::Command::new("spirv-dis").arg("-"), &code);
    let text = String::from_utf8(text.unwrap()).unwrap();
    assert_has(&text, &["OpCapability DenormPreserve", "DenormPreserve 32"]);
    assert_has(
        &with_mode(4463).refusal("spirv"),
        &["launch 1", "spirv.execution-mode.4463"],
    );
}

#[test]
fn the_address_of_a_grid_constant_is_not_given_to_assembly() {
    let source = r#"struct Map { int words[32]; };
        __global__ void k(const __grid_constant__ Map map) { asm volatile("prefetch.tensormap [%0];" :: "l"(&map)); }"#;
    let plan = format!(
        r#"sources = ["k.cu"]
        launch = [{{ kernel = "k", global = 1, args = [{{ fields = {:?} }}] }}]"#,
        [0; 32]
    );
    assert_has(
        &Program::new(&[("k.cu", source)], &plan).refusal("nvptx"),
        &["nvvm.grid_constant"],
    );
}

#[test]
fn a_kernel_that_is_recomputed_in_a_copy_keeps_its_denormals() {
    let program = Program::new(
        &[
            (
                "a.cu",
                "__global__ void transpose(float *t, const float *x) {
                    int i = blockIdx.x * 16 + threadIdx.x, j = blockIdx.y * 16 + threadIdx.y;
                    t[i * 64 + j] = x[j * 64 + i] * 3.0f;
                }",
            ),
            (
                "b.cu",
                "__global__ void inc(float *y, float *u) { int i = blockIdx.x * 64 + threadIdx.x; y[i] = u[i] + 1; }",
            ),
        ],
        r#"sources = ["a.cu", { path = "b.cu", options = ["--use_fast_math"] }]
        launch = [
            { kernel = "transpose", grid = [4, 4], block = [16, 16], args = ["t", "x"] },
            { copy = "t", to = "u" },
            { kernel = "inc", grid = 64, block = 64, args = ["y", "u"] },
        ]
        [buffers]
        x = { type = "f32", shape = 4096 }
        t = { type = "f32", shape = 4096, temporary = true }
        u = { type = "f32", shape = 4096 }
        y = { type = "f32", shape = 4096 }"#,
    );
    assert_has(&program.code("nvptx"), &["mul.rn.f32", "add.rn.ftz.f32"]);
}
