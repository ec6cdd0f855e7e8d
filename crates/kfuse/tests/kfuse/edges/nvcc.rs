//! nvcc's options reach the code.

use fusion_core::{Child, Tool};
use kfuse::Emit;
use kfuse::host::{Host, Mode, Order};

use super::{Program, run};
use crate::support::assert_has;

/// One launch of `k(y)`, over one block.
fn program(files: &[(&str, &str)], options: &[&str], block: u32) -> Program {
    let plan = format!(
        r#"sources = [{{ path = "{}", options = {options:?} }}]
        buffers.y = {{ type = "f32", shape = 1024, init = "iota" }}
        launch = [{{ kernel = "k", grid = 1, block = {block}, args = ["y"] }}]"#,
        files[0].0
    );
    Program::new(files, &plan)
}

/// `y[0]` as written and as fused, which must agree.
fn result(program: &Program, target: &str) -> f32 {
    let fused = program.fuse(target, Emit::Llvm).unwrap().plan;
    let word = run(&fused, &Host::new(Mode::Check(Order::Forward)), &["y"])[0];
    assert_eq!(word, program.as_written(target, "y"));
    f32::from_bits(word as u32)
}

#[test]
fn a_command_line_from_cmake_gives_the_kernel_that_nvcc_sees() {
    let files = [
        (
            "k.cpp",
            "#include <a.h>\n#include <b.h>
            __global__ void k(float *y) { y[0] = A + B + C + D + ((char)200 > 0) * 10000; }",
        ),
        ("system/a.h", "#error -I comes first"),
        ("system/b.h", "#define B 20"),
        ("build/own/a.h", "#define A 1"),
        ("build/includes.rsp", "-I\"own\""),
    ];
    let options = "-forward-unknown-to-host-compiler -isystem=system --options-file \
        build/includes.rsp -DC=300,UNUSED -Xcompiler=-fPIC,-DD=4000,-funsigned-char -Wall -O3 \
        --generate-code=arch=compute_80,code=[compute_80,sm_80] -MD -MT k.o -MF k.d -x cu -c k.cpp -o k.o";
    let program = program(&files, &options.split(' ').collect::<Vec<_>>(), 1);
    assert_eq!(result(&program, "nvptx"), 14321.0);
    assert_has(&program.code("nvptx"), &[".target sm_80"]);
}

#[test]
fn a_language_option_overrides_the_ending() {
    let text = "#pragma once\n__global__ void k(float *y) { y[0] = __HIP__; }";
    let hip = program(&[("k.cuh", text)], &["-xhip", "-Werror"], 1);
    assert_eq!(result(&hip, "amdgcn"), 1.0);
    let written = hip.plan.to_toml("".as_ref()).unwrap();
    let read = kfuse::Plan::parse(&written, "".as_ref(), &[]).unwrap();
    assert_eq!(read.sources, hip.plan.sources);
}

#[test]
fn arithmetic_is_as_precise_as_the_options_say() {
    let text =
        "__global__ void k(float *y) { y[0] = sqrtf(y[36] / y[4]) + __fdiv_rn(y[6], y[3]); }";
    for (options, instructions) in [
        (&["--prec-div=false"][..], ["div.full.f32", "sqrt.rn.f32"]),
        (
            &["--use_fast_math"],
            ["div.approx.ftz.f32", "sqrt.approx.ftz.f32"],
        ),
        (
            &["-prec-div=true", "-ftz=false", "--use_fast_math"],
            ["div.rn.f32", "sqrt.approx.f32"],
        ),
    ] {
        let program = program(&[("k.cu", text)], options, 1);
        let code = program.code("nvptx");
        assert_has(&code, &instructions);
        let is_precise = instructions[0].contains(".rn");
        assert_eq!(code.matches("div.rn").count(), 1 + usize::from(is_precise));
        assert_eq!(result(&program, "nvptx"), 5.0);
    }
}

#[test]
fn a_limit_on_registers_holds_and_never_keeps_a_block_from_starting() {
    let text = |bounds: &str| {
        format!(
            "__global__ void {bounds} k(volatile float *y) {{
                float held[100];
                _Pragma(\"unroll\") for (int i = 0; i < 100; i++) held[i] = y[i];
                __syncthreads();
                _Pragma(\"unroll\") for (int i = 0; i < 100; i++) y[i] = held[99 - i] + threadIdx.x;
            }}"
        )
    };
    let registers = |bounds, option, block| {
        let code = program(&[("k.cu", &text(bounds))], &[option], block).code("nvptx");
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, code).unwrap();
        let mut ptxas = std::process::Command::new(Tool::program("ptxas", "").path.unwrap());
        ptxas.args(["-v", "-arch=sm_90", "-o", "/dev/null"]);
        let output = Child::start(ptxas.arg(file.path())).unwrap().output(&[]);
        let said = String::from_utf8(output.unwrap().stderr).unwrap();
        let count = said.split("Used ").nth(1).unwrap().split(' ').next();
        count.unwrap().parse::<u32>().unwrap()
    };
    assert!(registers("", "-maxrregcount=40", 32) <= 40);
    assert!(registers("", "-maxrregcount=128", 1024) <= 64);
    assert!(registers("__launch_bounds__(32)", "-maxrregcount=40", 32) > 40);
}
