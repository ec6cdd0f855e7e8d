//! `kfuse opt`

use std::fs::File;

use crate::support::{Folder, Outcome, assert_has};

/// Both Intel passes have work here, and so has `dce`. LLVM has no backend for the triple.
const MODULE: &str = r#"
target triple = "genx64-unknown-unknown"
declare i32 @__builtin_IB_get_parent_event()
declare void @llvm.genx.oword.st.i32(i32, i32, i32)
define void @k(i32 %buffer) {
  %dead = add i32 %buffer, 1
  %event = call i32 @__builtin_IB_get_parent_event()
  call void @llvm.genx.oword.st.i32(i32 %buffer, i32 0, i32 %event)
  ret void
}
!igc.functions = !{!0}
!0 = !{ptr @k, !{!{!"function_type", i32 0}}}
"#;

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("in.ll", format!("\u{feff}{MODULE}"));
    folder
}

#[test]
fn registered_passes_and_llvms_mix_in_every_spelling() {
    let folder = folder();
    let expected = folder
        .kfuse("opt in.ll -S --passes=dce,igc-enqueue,genx-bindless -vc-use-bindless-buffers")
        .succeeds();
    assert_has(
        &expected,
        &[
            "predef.surface.p0.i32(",
            "i32 0, i32 %deviceEnqueueParentEvent)",
        ],
    );
    assert!(!expected.contains("%dead"));
    for passes in [
        "-passes module(igc-enqueue,function(dce,genx-bindless,verify))",
        "-p=function<eager-inv>(dce) -igc-enqueue --GenXPromoteStatefulToBindless",
        "-load-pass-plugin x.so -enable-new-pm=0 --opaque-pointers -march genx64 -mcpu=Gen9 \
         -igc-device-enqueue-func-analysis -igc-callgraphscc-analysis -dce -igc-add-implicit-args \
         --igc-device-enqueue-func-resolution -genx-bindless -o -",
    ] {
        let arguments = format!("opt --vc-use-bindless-buffers=true {passes} -S in.ll");
        assert_eq!(folder.kfuse(&arguments).succeeds(), expected);
    }
}

#[test]
fn passes_run_in_the_order_given() {
    folder()
        .kfuse("opt in.ll -igc-device-enqueue-func-resolution -igc-enqueue")
        .fails(2, &["run igc-device-enqueue-func-analysis first"]);
}

#[test]
fn bitcode_is_the_default_and_standard_input_is_read() {
    let folder = folder();
    assert_eq!(folder.kfuse("opt in.ll -O2 -o out").succeeds(), "");
    let bitcode = std::fs::read(folder.path("out")).unwrap();
    assert!(bitcode.starts_with(b"BC"));
    let mut command = folder.command("opt -S");
    let text = Outcome::of(command.stdin(File::open(folder.path("out")).unwrap())).succeeds();
    assert!(text.contains("@k(") && !text.contains("%dead"));

    folder.write("cut", &bitcode[..bitcode.len() / 2]);
    folder
        .kfuse("opt cut")
        .fails(2, &["cut is cut short, corrupt"]);
    assert_eq!(folder.kfuse("opt in.ll -S -disable-output").succeeds(), "");
}

#[test]
fn a_file_is_replaced_only_on_success() {
    let folder = folder();
    let before = folder.text("in.ll");
    folder
        .kfuse("opt in.ll -S -o in.ll -dce -nonsense")
        .fails(2, &["nonsense"]);
    assert_eq!(folder.text("in.ll"), before);
    folder.kfuse("opt in.ll -S -o in.ll -dce").succeeds();
    assert!(!folder.text("in.ll").contains("%dead"));
    folder
        .kfuse("opt in.ll -o /dev/full")
        .fails(3, &["cannot write /dev/full"]);
}

#[test]
fn mistakes_are_named() {
    let folder = folder();
    let deep = format!("-p={}dce{}", "function(".repeat(100), ")".repeat(100));
    for (arguments, message) in [
        ("--passes=igc-enqeue", "did you mean `igc-enqueue`"),
        (
            "-vc-use-bindless-bufers",
            "did you mean `vc-use-bindless-buffers`",
        ),
        (
            "--pases=dce",
            "unknown option -pases; did you mean `passes`",
        ),
        ("--passes=function(dce", "leaves a bracket open"),
        ("--passes=dce)", "closes a bracket that is not open"),
        ("--passes=dce,", "has an empty name"),
        (&deep, "nests too deeply"),
        ("-vc-use-bindless-images=maybe", "is true or false"),
        ("-igc-enqueue -igc-implicit-arg-ids 1999", "is 2022 or 2026"),
        ("-o", "-o needs a value"),
        ("-o no/such/folder", "cannot write no/such/folder"),
        ("plan.toml", "reads one file"),
    ] {
        folder
            .kfuse(&format!("opt in.ll {arguments}"))
            .fails(2, &[message]);
    }
    folder.kfuse("opt plan.toml").fails(2, &["plan.toml:1:1"]);
    folder
        .kfuse("opt missing.ll")
        .fails(2, &["cannot read missing.ll"]);
}

#[test]
fn help_lists_passes_and_their_options() {
    let help = folder().kfuse("opt -help").succeeds();
    assert_has(
        &help,
        &["igc-enqueue", "-GenXPromoteStatefulToBindless", "-mcpu=CPU"],
    );
}
