//! What a rewritten call keeps, and modules that clash with the rewrite.

use genx_bindless::Error;

use crate::{assert_has, buffers, images, kernel, promote};

const LOAD: &str = "call <8 x i32> @llvm.genx.oword.ld.v8i32(i32 0, i32 %a, i32 0)";

#[test]
fn a_call_keeps_its_name_marks_and_debug_information() {
    let source = r#"
declare <4 x half> @llvm.genx.oword.ld.v4f16(i32, i32, i32)
define void @f(i32 %s) !dbg !2 {
  %v = tail call nnan noundef <4 x half> @llvm.genx.oword.ld.v4f16(i32 0, i32 signext %s, i32 noundef 8) #0 [ "tag"(i32 %s) ], !dbg !3, !note !{i32 5}
    #dbg_value(<4 x half> %v, !4, !DIExpression(), !3)
  ret void
}
attributes #0 = { cold }
!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!5}
!0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1)
!1 = !DIFile(filename: "f.c", directory: "")
!2 = distinct !DISubprogram(name: "f", unit: !0, spFlags: DISPFlagDefinition)
!3 = !DILocation(line: 7, scope: !2)
!4 = !DILocalVariable(name: "v", scope: !2)
!5 = !{i32 2, !"Debug Info Version", i32 3}
"#;
    let output = promote(source, buffers()).unwrap();
    assert_has(
        &output,
        r#"  call void @llvm.genx.write.predef.surface.p0(ptr @llvm.vc.predef.var.bss, i32 %s), !dbg !4
  %v = tail call nnan noundef <4 x half> @llvm.genx.oword.ld.predef.surface.v4f16.p0(i32 0, ptr @llvm.vc.predef.var.bss, i32 noundef 8) #3 [ "tag"(i32 %s) ], !dbg !4, !note !5
    #dbg_value(<4 x half> %v, !6, !DIExpression(), !4)"#,
    );
    assert_has(&output, "!4 = !DILocation(line: 7");
    assert_has(&output, "@llvm.vc.predef.var.bss = external global i32 #0");
    assert_has(&output, r#"#0 = { "VCPredefinedVariable" }"#);
    assert_has(&output, "#1 = { nounwind memory(write) }");
    assert_has(&output, "#3 = { cold }");
}

#[test]
fn a_call_does_not_keep_a_claim_that_hides_its_read_of_the_variable() {
    let output = promote(&kernel(&format!("{LOAD} memory(none) cold")), buffers()).unwrap();
    assert_has(&output, "= { cold }");
}

#[test]
fn an_image_access_loses_its_tail_marker() {
    let body = "%v = tail call <8 x i32> @llvm.genx.media.ld.v8i32(i32 0, i32 %image, i32 0, i32 8, i32 0, i32 0)";
    let output = promote(&kernel(body), images()).unwrap();
    assert_has(
        &output,
        "%v = call <8 x i32> @llvm.vc.internal.media.ld.predef",
    );
}

#[test]
fn a_surface_may_come_from_another_rewritten_access() {
    let body = "%s = call i32 @llvm.genx.oword.ld.i32(i32 0, i32 %a, i32 0)
                call i32 @llvm.genx.oword.ld.i32(i32 0, i32 %s, i32 %s)";
    let source = kernel(body) + "declare i32 @llvm.genx.oword.ld.i32(i32, i32, i32)";
    let output = promote(&source, buffers()).unwrap();
    assert_has(&output, "surface.p0(ptr @llvm.vc.predef.var.bss, i32 %s)");
}

#[test]
fn an_existing_variable_is_reused_and_writes_are_not_merged() {
    let source =
        kernel(&format!("{LOAD}\n{LOAD}")) + "@llvm.vc.predef.var.bss = external global i32";
    let output = promote(&source, buffers()).unwrap();
    assert_eq!(output.matches("external global").count(), 1);
    assert_eq!(
        output
            .matches("(ptr @llvm.vc.predef.var.bss, i32 %a)")
            .count(),
        2
    );
}

#[test]
fn a_name_that_is_taken_is_an_error() {
    for taken in [
        "@llvm.vc.predef.var.bss = external global i64",
        "@llvm.vc.predef.var.bss = external addrspace(1) global i32",
        "declare void @llvm.vc.predef.var.bss()",
        "declare void @llvm.genx.write.predef.surface.p0(ptr)",
        "@llvm.genx.oword.ld.predef.surface.v8i32.p0 = external global i32",
    ] {
        let error = promote(&(kernel(LOAD) + taken), buffers()).unwrap_err();
        assert!(matches!(error, Error::NameTaken { .. }), "{taken}: {error}");
    }
}

#[test]
fn a_call_with_the_wrong_operands_is_an_error() {
    for (result, params, arguments, problem) in [
        (
            "i32",
            "i32",
            "i32 0",
            "needs an i32 surface or sampler as operand 1",
        ),
        (
            "i32",
            "i32, i64",
            "i32 0, i64 0",
            "needs an i32 surface or sampler as operand 1",
        ),
        (
            "void",
            "i32, i32",
            "i32 0, i32 %a",
            "needs a number or a vector as its result",
        ),
    ] {
        let source = kernel(&format!("call {result} @llvm.genx.oword.ld({arguments})"))
            + &format!("declare {result} @llvm.genx.oword.ld({params})");
        assert_eq!(
            promote(&source, buffers()).unwrap_err().to_string(),
            format!("in @k, the call of llvm.genx.oword.ld {problem}")
        );
    }
}
