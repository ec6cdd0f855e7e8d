//! Code that would not load, or on which LLVM would abort or not end, is refused by name.

use std::process::Command;

use fusion_core::Child;
use kfuse::Emit;

use super::Program;
use crate::support::{Folder, assert_has};

/// The command's message, which is the same for fusing and for running on `host`.
fn refused_by_both(name: &str, source: &str, phrase: &str) {
    let folder = Folder::new();
    folder.write(name, source);
    folder.write(
        "plan.toml",
        format!(
            r#"sources = ["{name}"]
            buffers.y = {{ type = "i32", shape = 256 }}
            launch = [{{ kernel = "k", global = 1, args = ["y"] }}]"#
        ),
    );
    folder.kfuse("fuse plan.toml -o fused").fails(2, &[phrase]);
    folder.kfuse("run plan.toml").fails(2, &[phrase]);
}

#[test]
fn types_that_no_gpu_has_are_refused() {
    for (ty, phrase) in [
        ("<vscale x 4 x i32>", "scalable vector"),
        (
            "{ <vscale x 1 x i8>, <vscale x 1 x i8> }",
            "scalable vector",
        ),
        ("i8388608", "at most 1024 bits"),
        ("<65536 x i8>", "at most 1024 lanes"),
        ("[1000000 x i8]", "at most 65536 fields"),
        ("x86_fp80", "no GPU has"),
    ] {
        let source = format!(
            "target triple = \"nvptx64-nvidia-cuda\"
            define ptx_kernel void @k(ptr %y) {{
                %v = load volatile {ty}, ptr %y, align 4\n store volatile {ty} %v, ptr %y, align 4\n ret void
            }}"
        );
        refused_by_both("k.ll", &source, phrase);
    }
}

#[test]
fn calls_that_inline_without_end_are_refused() {
    let nest = |levels: usize, call: &str| {
        let mut source = "int f0(int n) { return n * n + 1; }\n".to_owned();
        for level in 1..=levels {
            let call = call.replace('f', &format!("f{}", level - 1));
            source += &format!("int f{level}(int n) {{ return {call}; }}\n");
        }
        source + &format!("kernel void k(global int *y) {{ *y = f{levels}(*y); }}")
    };
    refused_by_both(
        "k.cl",
        &nest(80, "f(f(n))"),
        "more than 1048576 instructions",
    );
    refused_by_both("k.cl", &nest(4000, "f(n) * n"), "nest so deeply");
    assert!(
        Program::single("k.cl", &nest(6, "f(f(n))"))
            .fuse("spirv", Emit::Llvm)
            .is_ok()
    );
}

/// A temporary that would fill local memory, and a work-group function that needs a little more.
#[test]
fn work_group_functions_get_room_in_local_memory() {
    let source = "kernel void a(global float *t, global float *y) {
            for (int j = 0; j < N; j += 256) t[get_group_id(0) * N + j + get_local_id(0)] = j + y[get_global_id(0)];
        }
        kernel void b(global float *y, global float *t) {
            float s = 0;
            for (int j = 0; j < N; j += 256) s += t[get_group_id(0) * N + j + 255 - get_local_id(0)];
            y[get_global_id(0)] = work_group_reduce_max(s) / work_group_reduce_add(s);
        }";
    for (target, floats, stays) in [
        ("nvptx", 12288, 1),
        ("nvptx", 12032, 0),
        ("amdgcn", 16384, 1),
    ] {
        let plan = format!(
            r#"sources = [{{ path = "k.cl", options = ["-DN={floats}"] }}]
            buffers.t = {{ type = "f32", shape = [2, {floats}], temporary = true }}
            buffers.y = {{ type = "f32", shape = 512 }}
            launch = [
                {{ kernel = "a", global = 512, local = 256, args = ["t", "y"] }},
                {{ kernel = "b", global = 512, local = 256, args = ["y", "t"] }},
            ]"#
        );
        let fused = Program::new(&[("k.cl", source)], &plan)
            .fuse(target, Emit::Native)
            .unwrap();
        assert_eq!(
            (fused.plan.launches().count(), fused.plan.buffers.len()),
            (1, 1 + stays)
        );
        if target == "nvptx" {
            let arguments = ["-arch=sm_90", "-o", "/dev/null", "-"];
            Child::run(Command::new("ptxas").args(arguments), &fused.code).unwrap();
        }
    }
}

#[test]
fn a_kernel_with_too_much_local_memory_is_refused() {
    let source = "kernel void k(global int *y) {
            local int tile[20000];
            tile[y[0]] = 1;
            barrier(CLK_LOCAL_MEM_FENCE);
            y[get_global_id(0)] = tile[y[1]];
        }";
    for target in ["nvptx", "amdgcn"] {
        assert_has(
            &Program::single("k.cl", source).refusal(target),
            &["`k` (launch 1) takes 80000 bytes"],
        );
    }
}
