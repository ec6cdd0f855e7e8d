//! The plans that `kfuse init` prints.

use std::path::Path;

use fusion_frontend::{choose_backend, plan_template};
use fusion_llvm::Context;
use fusion_plan::{Plan, Source};

use crate::{assert_has, example, load, opencl};

/// The template without its padding, once it has proved to be a plan that launches every kernel.
fn template(sources: &[Source]) -> String {
    let backend = choose_backend(sources, None, None).unwrap();
    let text = plan_template(sources, backend.target, &backend.arch).unwrap();
    let plan =
        Plan::parse(&text, Path::new("."), &[]).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let context = Context::new();
    let program = load(&context, sources).unwrap();
    assert_eq!(plan.launches().count(), program.kernels().len());
    for (launch, kernel) in plan.launches().zip(program.kernels()) {
        let function = program.kernel(launch).unwrap();
        assert_eq!(function.name(), kernel.linked);
        assert_eq!(launch.args.len(), function.params().len());
    }
    text.split(' ')
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn opencl_parameters_are_named_and_typed() {
    let text = template(&[
        opencl("a", "typedef struct { float scale; int limits[2]; } Setup;
            kernel __attribute__((reqd_work_group_size(16, 4, 1)))
            void k(global uint4 *x, local int *tile, Setup setup, float gain, uint n) { x[0] += n; }"),
        opencl("b", "kernel void k(global float *x) { x[get_global_id(0)] = 1; }"),
    ]);
    let parts = [
        "x = { type = \"u32\", shape = [\"n\", 4], init = \"random\" }",
        "x_2 = { type = \"f32\", shape = [\"n\"] }",
        "gain = { f32 = 1.0 }",
        "source = \"a\"\nglobal = [32, 32]\nlocal = [16, 4]\n",
        "source = \"b\"\nglobal = [\"n\"]\nargs",
        "{ local = 4096 }, # tile: int*",
        "{ fields = [{ f32 = 0 }, { i32 = 0 }, { i32 = 0 }] }, # setup: Setup",
        "\"n\", # n: uint",
    ];
    parts.iter().for_each(|part| assert_has(&text, part));
}

#[test]
fn hip_gets_a_grid_and_shared_memory() {
    let text = template(&[example("hip/kernels.hip")]);
    for part in [
        "kernel = \"quantize\"\ngrid = [\"ceil_div(n, 64)\"]\nblock = [64]",
        "# samples: float2 const*",
        "histogram = { type = \"u32\"",
    ] {
        assert_has(&text, part);
    }
    assert_eq!(text.matches("\nshared = ").count(), 1, "{text}");
}

#[test]
fn plain_ir_is_typed_by_what_it_does() {
    let rust = template(&[example("rust/kernels.ll")]);
    assert_has(
        &rust,
        "keys = { type = \"i32\", shape = [\"n\"], init = \"random\" }",
    );
    let numba = template(&[example("numba/center.ll")]);
    for part in [
        "kernel = \"center\"",
        "{ null = true }, # x.0",
        "4, # x.3: bytes of an element",
        "\"x\", # x.4",
        "x = { type = \"f32\"",
    ] {
        assert_has(&numba, part);
    }
    let sycl = template(&[example("sycl/kernels.spv")]);
    assert_has(&sycl, "kernel = \"__pf_kernel_wrapper<Shift>\"");
    assert_has(
        &sycl,
        "kernel = \"Reverse\"\nglobal = [\"n\"]\nlocal = [64]",
    );
}
