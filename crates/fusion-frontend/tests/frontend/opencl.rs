//! OpenCL C through clang.

use std::fs;

use fusion_frontend::{Program, choose_backend, translate};
use fusion_llvm::Context;
use fusion_plan::{Launch, Source};

use crate::{assert_has, load, opencl, refusal};

#[test]
fn every_target_gets_unoptimized_ir_with_names_and_lines() {
    let text = "inline double twice(double x) { return x + x; }
        kernel void k(global half *out, global double *in) {
            out[get_sub_group_id()] = twice(in[0]);
        }";
    for name in ["spirv", "nvptx", "amdgcn"] {
        let sources = [opencl("a", text), opencl("b", text)];
        let backend = choose_backend(&sources, Some(name), None).unwrap();
        let context = Context::new();
        let program = Program::load(&context, &sources, backend.target, &backend.arch).unwrap();
        assert_eq!(program.kernels().len(), 2);
        let ir = program.module().to_string();
        for part in [
            "%out",
            "!kernel_arg_name",
            "alloca",
            "!DILocation(line: 3",
            "filename: \"b\"",
        ] {
            assert_has(&ir, part);
        }
        assert!(
            !ir.contains("optnone") && !ir.contains("available_externally"),
            "{ir}"
        );
    }
}

#[test]
fn the_version_is_3_unless_the_source_needs_another() {
    let context = Context::new();
    let named = "#define JOIN(a, b) a##b\n#define NAME(b) JOIN(v, b)\nkernel void NAME(__OPENCL_C_VERSION__)";
    let version = |body: &str, options: &[&str]| {
        let mut source = opencl("a", &format!("{named}(global int *x) {{ {body} }}"));
        source.options = options.iter().map(|&option| option.to_owned()).collect();
        load(&context, &[source]).unwrap().kernels()[0]
            .symbol
            .clone()
    };
    assert_eq!(version("", &[]), "v300");
    assert_eq!(version("", &["-cl-std=CL2.0"]), "v200");
    assert_eq!(version("int pipe = 1; *x = pipe;", &[]), "v120");
}

#[test]
fn odd_names_stay_names_and_includes_are_listed() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("-o é \"x\"");
    fs::create_dir_all(folder.join("more")).unwrap();
    let write = |name: &str, text: &str| {
        fs::write(folder.join(name), text).unwrap();
        folder.join(name)
    };
    write("options.cl", "-DNAME=injected");
    let beside = write("beside.h", "#include <far.h>");
    let far = write("more/far.h", "#ifndef NAME\n#define NAME k\n#endif");
    let mut source = Source::from_file(write(
        "@options.cl",
        "\u{feff}#include \"beside.h\"\r\nkernel void NAME() {}",
    ))
    .unwrap();
    source
        .options
        .push(format!("-I{}", folder.join("more").display()));

    let context = Context::new();
    let program = load(&context, &[source]).unwrap();
    assert!(program.kernel(&Launch::new("k", [1])).is_ok());
    assert_eq!(program.includes(), [beside, far]);
}

#[test]
fn the_same_source_gives_the_same_bytes() {
    let sources = [opencl("a", "kernel void k(global int *x) { *x = 1; }")];
    let backend = choose_backend(&sources, None, None).unwrap();
    let ir = || {
        translate(&sources[0], backend.target, &backend.arch)
            .unwrap()
            .ir
    };
    assert_eq!(ir(), ir());
}

#[test]
fn an_error_shows_clangs_message() {
    let message = refusal(&[opencl("step", "kernel void k() {\n  oops();\n}")]);
    assert_has(
        &message,
        "step:2:3: error: use of undeclared identifier 'oops'",
    );
    let mut source = opencl("step", "");
    source.options.push("-fplugin=a.so".into());
    assert_has(
        &refusal(&[source]),
        "step: the option `-fplugin=a.so` is not accepted",
    );
}
