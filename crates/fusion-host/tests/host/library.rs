//! OpenCL C's builtins.

use crate::common::*;

#[test]
fn functions_give_what_the_specification_says() {
    let code = include_str!("library.cl");
    // clang declares these extensions' functions by itself only for SPIR-V.
    let extensions = "-Dcl_khr_extended_bit_ops -D__opencl_c_integer_dot_product_input_4x8bit \
        -D__opencl_c_integer_dot_product_input_4x8bit_packed";
    for target in [SPIRV, &format!("{AMDGCN} -O0 {extensions}")] {
        assert_checks_hold(
            &opencl(target, &with_checks("atomic_or", code)),
            code,
            "global = 1",
        );
    }
}

#[test]
fn printf_formats_numbers_vectors_and_strings() {
    let code = r#"kernel void k(global int *out) {
      printf("%d%% %5.2f %s %#v2hlx %ld %c|%v2hhd:%.1v3hlf\n", out[0] - 3, 1.5f, "words", (uint2)(10, 255), 1l << 40, 'x', (char2)(-1, 2), (float3)(1, 2, 3));
    }"#;
    for target in TARGETS {
        let plan = single(&opencl(target, code), "i32", 1, "global = 1");
        assert_eq!(
            String::from_utf8_lossy(run(CHECK, &plan).session.printed()),
            "-3%  1.50 words 0xa,0xff 1099511627776 x|-1,2:1.0,2.0,3.0\n"
        );
    }
}

#[test]
fn printf_works_in_cuda_and_hip() {
    let code = r#"extern "C" __attribute__((device)) int printf(const char *, ...);
      extern "C" __attribute__((global)) void k(int *out) { printf("%d %s %g;", *out - 1, "text", 0.5f); }"#;
    for language in [
        CUDA,
        "-x hip --cuda-device-only --offload-arch=gfx90a --no-gpu-bundle-output -nogpuinc -O1",
    ] {
        let plan = single(&clang(language, code), "i32", 1, "global = 2");
        assert_eq!(
            run(CHECK, &plan).session.printed(),
            b"-1 text 0.5;-1 text 0.5;"
        );
    }
}

#[test]
fn an_unknown_builtin_is_named_only_if_a_launch_needs_it() {
    let source = opencl(
        SPIRV,
        "int system(int); kernel void k(global int *out) { *out = system(1); } kernel void fine(global int *out) { *out = 1; }",
    );
    let mut plan = single(&source, "i32", 1, "global = 1");
    assert_eq!(
        failure(CHECK, &plan),
        "launch 1 (`k`): the host device cannot run the function `system`: no source defines it, and it is not a builtin of the spirv dialect"
    );
    plan.steps = vec![
        fusion_plan::Launch::new("fine", [1])
            .arg(fusion_plan::BufferId(0))
            .into(),
    ];
    assert_eq!(run(CHECK, &plan).ints("out"), [1]);
}

#[test]
fn a_builtin_of_the_wrong_type_is_an_error() {
    let call = "%x = call { i8 } @_Z3minii(ptr addrspace(1) %out)";
    let text = format!(
        "declare {{ i8 }} @_Z3minii(ptr addrspace(1))\ndefine spir_kernel void @k(ptr addrspace(1) %out) {{\n{call}\nret void\n}}"
    );
    let message = failure(
        CHECK,
        &single(&ir("spirv64", &text), "i32", 1, "global = 1"),
    );
    assert!(
        message.contains("`_Z3minii` is not that builtin"),
        "{message}"
    );
}
