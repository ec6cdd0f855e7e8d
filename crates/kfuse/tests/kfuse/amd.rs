//! What AMD's sources ask for reaches the code object, as LLVM's own tools read it, and `host`.

use std::process::Command;

use fusion_core::{Child, Tool};

use crate::support::{Folder, Outcome, assert_has};

/// A folder whose plan launches `k` over two groups of 64, with the buffer `y`.
fn folder(sources: &str, files: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    let plan = format!(
        "sources = [{sources}]
        buffers.y = {{ type = 'i32', shape = [128], init = 'iota' }}
        [[launch]]
        kernel = 'k'
        global = [128]
        local = [64]
        args = ['y']"
    );
    folder.write("plan.toml", plan);
    files
        .iter()
        .for_each(|(name, text)| folder.write(name, text));
    folder
}

/// Runs the command with the prelude, whatever SDKs this machine has.
fn kfuse(folder: &Folder, arguments: &str) -> Outcome {
    let mut command = folder.command(arguments);
    Outcome::of(
        command
            .env("KFUSE_HIP_HEADERS", "none")
            .env("KFUSE_CUDA_HEADERS", "none"),
    )
}

fn llvm(folder: &Folder, program: &str, arguments: &str) -> String {
    let mut command = Command::new(Tool::llvm(program, "").require("install LLVM").unwrap());
    command
        .current_dir(folder.path(""))
        .args(arguments.split_whitespace());
    String::from_utf8(Child::run(&mut command, &[]).unwrap()).unwrap()
}

/// The header and metadata of the fused code object, with single spaces.
fn code_object(folder: &Folder, options: &str) -> String {
    kfuse(folder, format!("fuse plan.toml -o native {options}").trim()).succeeds();
    let text = llvm(folder, "llvm-readelf", "-h --notes native/fused.hsaco");
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Asserts what `host` prints, for the plan as written and fused.
#[track_caller]
fn assert_prints(folder: &Folder, phrase: &str) {
    assert_has(&kfuse(folder, "run plan.toml").succeeds(), &[phrase]);
    kfuse(folder, "fuse plan.toml --emit llvm -o ir").succeeds();
    assert_has(&kfuse(folder, "run ir/plan.toml").succeeds(), &[phrase]);
}

#[test]
fn vectors_are_laid_out_as_each_vendor_has_them() {
    // The alignments of two and four lanes in `amd_hip_vector_types.h` and `vector_types.h`.
    let types = [
        ("char uchar", 1, [2, 4], [2, 4]),
        ("short ushort", 2, [4, 8], [4, 8]),
        ("int uint float", 4, [8, 16], [8, 16]),
        (
            "long ulong longlong ulonglong double",
            8,
            [16, 32],
            [16, 16],
        ),
    ];
    for file in ["k.hip", "k.cu"]
        .into_iter()
        .filter(|it| cfg!(feature = "nvptx") || *it == "k.hip")
    {
        let mut text = "extern \"C\" __global__ void k(int *y) {}\n".to_owned();
        for (names, bytes, hip, cuda) in types {
            let [two, four] = if file == "k.hip" { hip } else { cuda };
            for name in names.split(' ') {
                for (lanes, alignment) in (1..).zip([bytes, two, bytes, four]) {
                    let (ty, size) = (format!("{name}{lanes}"), bytes * lanes);
                    text += &format!(
                        "static_assert(sizeof({ty}) == {size} && alignof({ty}) == {alignment});\n"
                    );
                }
            }
        }
        kfuse(
            &folder(&format!("'{file}'"), &[(file, &text)]),
            "explain plan.toml",
        )
        .succeeds();
    }
}

#[test]
fn a_sources_wavefront_size_holds() {
    const SOURCE: &str = r#"extern "C" __global__ void k(int *y) {
        int i = blockIdx.x * 64 + threadIdx.x;
        y[i] = warpSize * 10000 + __popcll(__ballot(1)) * 100 + __shfl(y[i], warpSize - 1);
    }"#;
    for (option, lanes) in [("-mwavefrontsize64", 64), ("-mno-wavefrontsize64", 32)] {
        let source = format!(
            "{{ path = 'k.hip', options = ['--offload-arch=gfx1100', '{option}', '-mcumode'] }}"
        );
        let folder = folder(&source, &[("k.hip", SOURCE)]);
        assert_prints(&folder, &format!("= {lanes}{lanes}{},", lanes - 1));
        let size = format!(".wavefront_size: {lanes}");
        assert_has(
            &code_object(&folder, ""),
            &[&size, ".workgroup_processor_mode: 0"],
        );
    }
}

#[test]
fn the_features_of_ir_hold() {
    const IR: &str = r#"target triple = "amdgcn-amd-amdhsa"
        define amdgpu_kernel void @k(ptr addrspace(1) %y) #0 {
          %lanes = call i32 @llvm.amdgcn.wavefrontsize()
          store i32 %lanes, ptr addrspace(1) %y
          ret void
        }
        attributes #0 = { "target-cpu"="gfx1010" "target-features"="+dpp,+wavefrontsize64,-xnack" }"#;
    let alone = folder("'k.ll'", &[("k.ll", IR)]);
    assert_prints(&alone, "= 64, 1,");
    assert_has(
        &code_object(&alone, ""),
        &["gfx1010:xnack-", ".wavefront_size: 64"],
    );
    let narrow = IR.replace("size64", "size32").replace("@k", "@other");
    let both = folder(
        "'k.ll', 'narrow.ll'",
        &[("k.ll", IR), ("narrow.ll", &narrow)],
    );
    kfuse(&both, "fuse plan.toml -o native").fails(2, &["k.ll", "narrow.ll"]);
}

#[test]
fn other_features_stay_on_their_kernel_or_are_refused_by_name() {
    let kernel = |name: &str, features: &str| {
        format!(
            r#"target triple = "amdgcn-amd-amdhsa"
            define amdgpu_kernel void @{name}(ptr addrspace(1) %y) #0 {{
              %id = call i32 @llvm.amdgcn.workitem.id.x()
              %at = getelementptr i32, ptr addrspace(1) %y, i32 %id
              %old = load i32, ptr addrspace(1) %at
              %new = add i32 %old, 3
              store i32 %new, ptr addrspace(1) %at
              ret void
            }}
            attributes #0 = {{ "target-cpu"="gfx900" "target-features"="+dpp,+gfx9-insts{features}" }}"#
        )
    };
    let fuse = |second: &str, options: &str| {
        let (first, second) = (kernel("k", ",-trap-handler"), kernel("other", second));
        let folder = folder("'k.ll', 'o.ll'", &[("k.ll", &first), ("o.ll", &second)]);
        let plan = folder.text("plan.toml").replace("= [128]\n", "= [64]\n");
        let launch = plan[plan.find("[[launch]]").unwrap()..].replace("'k'", "'other'");
        folder.write("plan.toml", format!("{plan}\n{launch}"));
        let outcome = kfuse(
            &folder,
            &format!("fuse plan.toml -o ir --emit llvm{options}"),
        );
        (folder, outcome)
    };
    for (second, launches) in [(",-trap-handler", 1), ("", 2)] {
        let (folder, outcome) = fuse(second, "");
        outcome.succeeds();
        let plan = folder.text("ir/plan.toml");
        assert_eq!(plan.matches("[[launch]]").count(), launches);
        let code = folder.text("ir/fused.ll");
        assert_eq!(code.matches("+wavefrontsize64,-trap-handler").count(), 1);
        assert_has(&kfuse(&folder, "run ir/plan.toml").succeeds(), &["= 6, 7,"]);
    }
    let (_folder, outcome) = fuse("", " --arch gfx906");
    outcome.fails(2, &["`-trap-handler`", "gfx900", "gfx906"]);
}

#[test]
fn target_ids_and_versions_reach_the_code_object() {
    const SOURCE: &str =
        r#"extern "C" __global__ void k(int *y) { y[0] = gridDim.x * 100 + blockDim.x; }"#;
    let source =
        "{ path = 'k.hip', options = ['--offload-arch=gfx90a:xnack-', '-mcode-object-version=4'] }";
    let folder = folder(source, &[("k.hip", SOURCE)]);
    assert_prints(&folder, "= 264, 1,");
    // ELF's ABI version is the code object's less 2.
    assert_has(
        &code_object(&folder, ""),
        &["--gfx90a:xnack-", "ABI Version: 2"],
    );
    let stated = code_object(
        &folder,
        "--arch gfx942:xnack+:sramecc- --code-object-version 5",
    );
    assert_has(&stated, &["--gfx942:sramecc-:xnack+", "ABI Version: 3"]);
    assert_has(
        &folder.text("native/plan.toml"),
        &["\"gfx942:sramecc-:xnack+:cov5\""],
    );
    kfuse(&folder, "fuse plan.toml -o native --code-object-version 7").fails(2, &["version `7`"]);
}

#[test]
fn each_source_reads_the_implicit_arguments_of_its_own_version() {
    // The first word is the offset along x in version 4, and the count of groups after that.
    let reader = |name: &str, version: u32| {
        format!(
            r#"target triple = "amdgcn-amd-amdhsa"
            define amdgpu_kernel void @{name}(ptr addrspace(1) %y) {{
              %arguments = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
              %first = load i32, ptr addrspace(4) %arguments
              %sum = add i32 %first, 70
              store i32 %sum, ptr addrspace(1) %y
              ret void
            }}
            !llvm.module.flags = !{{!0}}
            !0 = !{{i32 1, !"amdhsa_code_object_version", i32 {version}00}}"#
        )
    };
    let idle = |version| {
        reader("idle", version).replace(
            "call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()",
            "inttoptr i64 8 to ptr addrspace(4)",
        )
    };
    let opencl = "kernel void other(global int *y) { y[0] = 1; }";
    for (own, other, expected) in [(4, 6, "= 70, 1,"), (6, 4, "= 72, 1,")] {
        let (own_ir, idle) = (reader("k", own), idle(other));
        let files = [
            ("k.ll", &*own_ir),
            ("idle.ll", &*idle),
            ("other.cl", opencl),
        ];
        let folder = folder("'idle.ll', 'k.ll', 'other.cl'", &files);
        assert_prints(&folder, expected);
        assert_has(
            &code_object(&folder, ""),
            &[&format!("ABI Version: {}", own - 2)],
        );
        let stated = format!("fuse plan.toml -o native --code-object-version {other}");
        kfuse(&folder, &stated).fails(2, &["k.ll", "implicit"]);
        folder.write("idle.ll", reader("idle", other));
        kfuse(&folder, "run plan.toml").fails(2, &["k.ll", "idle.ll"]);
    }
}

#[test]
fn hips_printf_writes_the_records_that_clang_writes() {
    const SOURCE: &str = r#"extern "C" __attribute__((global)) void k(int *y) {
        if (__builtin_amdgcn_workitem_id_x() + __builtin_amdgcn_workgroup_id_x()) return;
        char word[] = "eight by";
        word[0] += y[1];
        printf("a: %d%% %s|%*ld %.1f %s\n", -y[3], word, 3, 7L, y[5] / 2.0f, "");
        printf(y[1] ? "%d is odd\n" : "%d is even\n", y[9]);
    }"#;
    const TEXT: &str = "a: -3% fight by|  7 2.5 \n9 is odd\n";
    let own = folder("'k.hip'", &[("k.hip", SOURCE)]);
    assert_prints(&own, TEXT);
    assert_has(&own.text("ir/fused.ll"), &["@__printf_alloc("]);
    assert_has(
        &code_object(&own, ""),
        &["hidden_printf_buffer", "0:0:", ",a: %d%%"],
    );

    // `host` has just read kfuse's records, and reads clang's the same way.
    let declared =
        format!("extern \"C\" __attribute__((device)) int printf(const char *, ...);\n{SOURCE}");
    let clangs = folder("'k.ll'", &[("k.hip", &declared)]);
    let arguments = "-x hip --cuda-device-only --offload-arch=gfx90a --no-gpu-bundle-output -nogpuinc \
        -nogpulib -mprintf-kind=buffered -O1 -S -emit-llvm k.hip -o k.ll";
    llvm(&clangs, "clang", arguments);
    assert_prints(&clangs, TEXT);

    own.write(
        "other.cl",
        "kernel void other(global int *y) { printf(\"%d\", y[0]); }",
    );
    let plan = own
        .text("plan.toml")
        .replace("'k.hip'", "'k.hip', 'other.cl'");
    own.write(
        "plan.toml",
        plan + "\n[[launch]]\nkernel = 'other'\nglobal = [1]\nargs = ['y']",
    );
    kfuse(&own, "fuse plan.toml -o native").fails(2, &["`printf`", "OpenCL"]);
}
