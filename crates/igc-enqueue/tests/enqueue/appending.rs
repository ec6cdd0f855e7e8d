//! Adding parameters and passing them on.

use igc_enqueue::Options;
use igc_enqueue::Step::{self, Appending};

use crate::{assert_fails, assert_has, list, module, run, run_with};

#[test]
fn nothing_changes_but_parameters_and_arguments() {
    let code = r#"
$group = comdat any
@llvm.used = appending global [1 x ptr] [ptr @f], section "llvm.metadata"
define void @before() { ret void }
define linkonce_odr hidden spir_func noundef float @f(ptr byval(i64) align 8 %s, i32 %0) unnamed_addr cold section "text" comdat($group) align 16 !dbg !2 !note !{i32 1} {
entry:
    #dbg_declare(ptr %s, !4, !DIExpression(), !3)
  br label %loop
loop:
  %i = phi i32 [ %0, %entry ], [ %i, %loop ]
  br label %loop, !dbg !3
}
declare float @llvm.fabs.f32(float)
define void @elsewhere() addrspace(3) { ret void }
define dllexport spir_kernel void @k(ptr %p) !dbg !6 {
  %r = tail call nnan spir_func noundef float @f(ptr byval(i64) align 8 %p, i32 1) cold [ "tag"(i32 2) ], !dbg !7, !note !{i32 3}
  %a = call float @llvm.fabs.f32(float %r)
  ret void
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!5}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = distinct !DISubprogram(name: "f", unit: !0, spFlags: DISPFlagDefinition)
!3 = !DILocation(line: 7, scope: !2)
!4 = !DILocalVariable(name: "s", scope: !2)
!5 = !{i32 2, !"Debug Info Version", i32 3}
!6 = distinct !DISubprogram(name: "k", unit: !0, spFlags: DISPFlagDefinition)
!7 = !DILocation(line: 9, scope: !6)
"#;
    let source = module(code, &[("f", "43"), ("k", "43")]);
    let extra = ", i32 %deviceEnqueueParentEvent";
    let output = run(&source, &[Appending]).unwrap();
    assert_eq!(output.matches(extra).count(), 3);
    assert_eq!(output.replace(extra, ""), run(&source, &[]).unwrap());
}

#[test]
fn parameters_follow_the_list_and_arguments_follow_the_callee() {
    let code = "define void @k(i32 %x, i32 %y) { musttail call void @f(i32 %y, i32 %x)\n ret void }
                define void @f(i32 %a, i32 %b) { ret void }";
    let source = module(code, &[("k", "46:1025 45:1 46:1 45:0"), ("f", "45:0 46:1")]);
    let output = run(&source, &[Appending]).unwrap();
    let output = output.replace("i32 %deviceEnqueueGet", "");
    assert_has(
        &output,
        "@k(i32 %x, i32 %y, BlockSimdSize, ObjectId, BlockSimdSize1, ObjectId2)",
    );
    assert_has(
        &output,
        " tail call void @f(i32 %y, i32 %x, ObjectId, BlockSimdSize1)",
    );
}

#[test]
fn later_entries_go_after_the_parameters_that_exist() {
    let code = "define i32 @k(i32 %bufferOffset) { call void @f(i32 %bufferOffset)\n ret i32 0 }
                define void @f(i32 %bufferOffset) { call i32 @get_parent_event()\n ret void }";
    let output = run(&module(code, &[("k", "14 2"), ("f", "14")]), &Step::ALL).unwrap();
    assert_eq!(list(&output, "k"), "14 2 43");
    assert_has(
        &output,
        "@k(i32 %bufferOffset, i32 %workDim, i32 %deviceEnqueueParentEvent)",
    );
    assert_has(
        &output,
        "call void @f(i32 %bufferOffset, i32 %deviceEnqueueParentEvent)",
    );
}

#[test]
fn a_source_parameter_with_an_implicit_name_is_not_mistaken() {
    let code = "define i32 @k(i32 %deviceEnqueueParentEvent) { %v = call i32 @get_parent_event()\n ret i32 %v }";
    let mut text = module(code, &[("k", "")]);
    for step in Step::ALL {
        text = run(&text, &[step]).unwrap();
    }
    assert_has(&text, "ret i32 %deviceEnqueueParentEvent1");
    assert!(!text.contains("kfuse"), "{text}");
}

#[test]
fn a_caller_that_lacks_an_entry_is_an_error() {
    let code = "define void @k() { call void @f()\n ret void }\n define void @f() { ret void }";
    assert_fails(
        &module(code, &[("k", ""), ("f", "43")]),
        &[Appending],
        "@k does not list deviceEnqueueParentEvent, which its callee @f needs: run igc-callgraphscc-analysis first",
    );
    assert_fails(
        &module(code, &[("f", "43")]),
        &[Appending],
        "@k has a body but no node",
    );
}

#[test]
fn stack_calls_and_all_they_call_get_no_parameters() {
    for mark in ["visaStackCall", "referenced-indirectly"] {
        let code = format!(
            "define void @k() {{ call void @f()\n ret void }}
             define void @f() \"{mark}\" {{ call void @g()\n ret void }}
             define void @g() {{ call void @g()\n ret void }}"
        );
        let lists = [("k", "43"), ("f", "43"), ("g", "43")];
        let output = run(&module(&code, &lists), &[Appending]).unwrap();
        assert_eq!(
            ["k", "f", "g"].map(|name| list(&output, name)),
            ["43", "", ""]
        );
        assert_has(&output, "define void @g() {");

        let code = code.replace("@g() {", "@g() { call i32 @get_parent_event()\n");
        let message = "@g calls __builtin_IB_get_parent_event but can take no implicit arguments";
        assert_fails(&module(&code, &lists), &Step::ALL, message);
    }
}

#[test]
fn an_address_may_be_taken_only_of_a_kernel_or_of_a_function_that_gains_nothing() {
    for other_use in [
        "@table = global [1 x ptr] [ptr @X]",
        "@twin = alias void (ptr), ptr @X",
        "define void @g() { call void (...) @use(ptr @X)\n ret void }",
        "define void @g() { call void @X(ptr getelementptr (i8, ptr @X, i64 1))\n ret void }",
    ] {
        let source = |name: &str, needs| {
            let code = format!("define void @X(ptr %p) {{ ret void }}\n{other_use}");
            let lists = [(name, needs), ("g", "43")];
            module(
                &code.replace('X', name),
                &lists[..1 + usize::from(code.contains("@g"))],
            )
        };
        assert_fails(&source("f", "43"), &[Appending], "uses it otherwise");
        assert_has(
            &run(&source("f", ""), &[Appending]).unwrap(),
            "@f(ptr %p) {",
        );
        assert_has(
            &run(&source("k", "43"), &[Appending]).unwrap(),
            "@k(ptr %p, i32 %device",
        );
    }
    let code =
        "define void @k() { call void @f(i32 1)\n ret void }\n define void @f() { ret void }";
    assert_fails(
        &module(code, &[("k", "43"), ("f", "43")]),
        &[Appending],
        "`call void @f(i32 1)` in @k",
    );
}

const BUFFERS: &str = r#"
define void @k(ptr addrspace(1) %a, ptr addrspace(3) %b, ptr addrspace(1) %c, ptr addrspace(2) %d)
    !kernel_arg_base_type !{!"int*", !"int*", !"image2d_t", !"image_row*"} { ret void }
define void @f(ptr addrspace(1) %a) { ret void }"#;

#[test]
fn kernels_get_buffer_offsets_on_request() {
    let mut options = Options::default();
    options.buffer_offsets = true;
    let output = run_with(
        &module(BUFFERS, &[("k", "43"), ("f", "")]),
        &Step::ALL,
        options,
    )
    .unwrap();
    assert_eq!(
        ["k", "f"].map(|name| list(&output, name)),
        ["43 14:0 14:3", ""]
    );
}

#[test]
fn options_in_the_module_ask_for_offsets_too() {
    let source = module(BUFFERS, &[("k", ""), ("f", "")])
        + r#"!IGCMetadata = !{!1}
!1 = !{!"ModuleMD", !2, !{!"FuncMD", !{!"FuncMDMap[0]", ptr @k}, !{!"FuncMDValue[0]", !3, !4}}}
!2 = !{!"compOpt", !{!"HasBufferOffsetArg", i1 true}, !{!"UseBindlessMode", i1 true}, !{!"UseLegacyBindlessMode", i1 false}}
!3 = !{!"pulledArgs", !{!"pulledArgsVec[0]", i32 3}}
!4 = !{!"implicitArgInfoList", !{!"implicitArgInfoListVec[0]", !{!"argId", i32 12}}}"#;
    assert_eq!(
        list(&run(&source, &[Appending]).unwrap(), "k"),
        "12 15:0 15:3 54:0 54:4"
    );
    let legacy = source.replace("i1 false", "i1 true");
    assert_eq!(
        list(&run(&legacy, &[Appending]).unwrap(), "k"),
        "12 15:0 15:3"
    );
}
