//! Replacing builtin calls, and noticing a step that was left out.

use igc_enqueue::Step::{self, Analysis, Appending, Propagation, Resolution};

use crate::{assert_fails, assert_has, module, run};

fn kernel(params: &str, body: &str, list: &str) -> String {
    let code = format!(
        "define i32 @k({params}) {{\n{body}\n %v = call i32 @get_parent_event()\n ret i32 %v }}"
    );
    module(&code, &[("k", list)])
}

#[test]
fn position_decides_whatever_the_names() {
    let output = run(
        &kernel("i32 %x, i32 %y, i32 %z", "", "43 42"),
        &[Resolution],
    )
    .unwrap();
    assert_has(&output, "{\n  ret i32 %y");
    assert_has(&output, "declare i32 @__builtin_IB_get_parent_event()");
}

#[test]
fn parameters_may_lose_their_names_after_appending() {
    let code = "define i32 @k() { %v = call i32 @get_parent_event()\n call i32 @f()\n ret i32 %v }
                define i32 @f() { %v = call i32 @get_parent_event()\n ret i32 %v }";
    let appended = run(
        &module(code, &[("k", ""), ("f", "")]),
        &[Analysis, Appending],
    )
    .unwrap();
    let output = run(
        &appended.replace("deviceEnqueueParentEvent", "p"),
        &[Resolution],
    )
    .unwrap();
    assert_eq!(output.matches("ret i32 %p").count(), 2);
}

#[test]
fn debug_records_move_to_the_parameter() {
    let code = r#"
define void @k() !dbg !2 {
  %v = call i32 @get_parent_event(), !dbg !3
    #dbg_value(i32 %v, !4, !DIExpression(), !3)
  ret void, !dbg !3
}
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!5}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
!1 = !DIFile(filename: "k.cl", directory: "")
!2 = distinct !DISubprogram(name: "k", unit: !0, spFlags: DISPFlagDefinition)
!3 = !DILocation(line: 7, scope: !2)
!4 = !DILocalVariable(name: "v", scope: !2)
!5 = !{i32 2, !"Debug Info Version", i32 3}"#;
    let output = run(&module(code, &[("k", "")]), &Step::ALL).unwrap();
    assert_has(&output, "#dbg_value(i32 %deviceEnqueueParentEvent, ");
    assert_has(&output, "ret void, !dbg");
}

#[test]
fn a_missing_analysis_is_an_error() {
    assert_fails(
        &kernel("", "", "42"),
        &[Appending, Resolution],
        "@k calls __builtin_IB_get_parent_event, but its implicit arguments lack \
         deviceEnqueueParentEvent, the ID 43: run igc-device-enqueue-func-analysis first",
    );
}

#[test]
fn a_source_parameter_is_never_taken_for_a_missing_one() {
    let message = "@k lists deviceEnqueueParentEvent, but has no i32 parameter for it: run igc-add-implicit-args first";
    for source in [
        kernel("", "", "43"),
        kernel("i64 %deviceEnqueueParentEvent", "", "43"),
        kernel("i32 %n", "call void (...) @use(i32 %n)", "43"),
    ] {
        assert_fails(&source, &[Resolution], message);
    }

    // Here only the history tells that `%n` is the source's.
    let source = kernel("i32 %n", "", "");
    assert_fails(&source, &[Analysis, Resolution], message);
    let listed = run(&run(&source, &[Analysis]).unwrap(), &[Propagation]).unwrap();
    assert_fails(&listed, &[Resolution], message);
    assert_has(
        &run(&listed, &[Appending, Resolution]).unwrap(),
        "ret i32 %deviceEnqueue",
    );
}
