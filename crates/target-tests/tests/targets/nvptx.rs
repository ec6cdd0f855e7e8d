//! CUDA's registers, inline PTX and libraries.

use fusion_core::{Effect, Error};
use fusion_llvm::Context;
use fusion_plan::SourceKind;

use crate::pipeline::{Job, NVPTX, assert_in_order, lacks_tool};

pub fn kernel(declarations: &str, body: &str) -> Job {
    let text =
        format!("{declarations}\ndefine ptx_kernel void @k(ptr %w) {{\n{body}\nret void\n}}");
    Job::ir(NVPTX, &text)
}

#[test]
fn a_cache_hint_load_sees_the_store_before_it() {
    let job = kernel(
        "",
        r#"store i32 -2, ptr %w
        %pair = call {i32, i32} asm "ld.global.cs.v2.s16 {$0,$1}, [$2];", "=r,=r,l"(ptr %w) memory(none) nounwind willreturn
        %low = extractvalue {i32, i32} %pair, 0
        store i32 5, ptr %w
        %address = ptrtoint ptr %w to i64
        call void asm sideeffect "st.global.wt.u32 [$0+4], $1;", "l,r"(i64 %address, i32 %low)"#,
    );
    assert_eq!(job.effects(), []);
    assert_eq!(job.run_on_host((&[1], &[1]), &[0, 0]), [5, -2i32 as u32]);
}

#[test]
fn unknown_assembly_is_not_believed() {
    let job = kernel(
        "",
        r#"store i32 1, ptr %w
        %seen = call i32 asm "ld.acquire.gpu.u32 $0, [$1];", "=r,l"(ptr %w) memory(none) nounwind willreturn
        store i32 %seen, ptr %w"#,
    );
    assert_eq!(job.effects(), [Effect::Unknown]);
    assert_in_order(
        &job.finished_text(),
        &["store i32 1", "ld.acquire", "store i32 %seen"],
    );
}

#[test]
fn every_special_register_is_raised_or_classified() {
    for (register, expected) in [
        ("tid.y", None),
        ("nctaid.z", None),
        ("laneid", Some(Effect::SubGroup)),
        ("warpid", Some(Effect::SubGroup)),
        ("lanemask.lt", Some(Effect::SubGroup)),
        ("cluster.ctaid.x", Some(Effect::Unknown)),
        ("smid", Some(Effect::Unknown)),
    ] {
        let body =
            format!("%n = call i32 @llvm.nvvm.read.ptx.sreg.{register}()\nstore i32 %n, ptr %w");
        assert_eq!(
            kernel("", &body).effects(),
            Vec::from_iter(expected),
            "{register}"
        );
    }
    assert_eq!(
        kernel("", "call void @llvm.nvvm.exit()").effects(),
        [Effect::Unknown]
    );
}

#[test]
fn raising_drops_stale_ranges_and_leaves_other_calls_alone() {
    let job = kernel(
        "declare void @other(ptr)",
        "%n = call range(i32 0, 8) i32 @llvm.nvvm.read.ptx.sreg.tid.x(), !range !{i32 0, i32 8}
        store i32 %n, ptr %w
        call void @other(ptr nonnull align 64 %w)",
    );
    let raised = job.raised_text();
    assert_in_order(
        &raised,
        &[
            "call i64 @kfuse.local_id.x()\n",
            "@other(ptr nonnull align 64 %w)",
        ],
    );
}

#[test]
fn implicit_offsets_leave_no_symbol_behind() {
    let job = kernel(
        "declare ptr @llvm.nvvm.implicit.offset()",
        "%axis = load i64, ptr %w
        %offsets = call ptr @llvm.nvvm.implicit.offset()
        %at = getelementptr i32, ptr %offsets, i64 %axis
        %offset = load i32, ptr %at
        store i32 %offset, ptr %w",
    );
    assert!(job.raised_text().contains("@kfuse.global_offset.z()"));
    assert!(!job.checked_assembly().contains("implicit"));
}

#[test]
fn old_annotations_keep_all_their_entries() {
    let job = Job::ir(
        NVPTX,
        r#"define void @k() { ret void }
        !nvvm.annotations = !{!0, !1, !2}
        !0 = !{ptr @k, !"reqntidx", i32 8}
        !1 = !{ptr @k, !"kernel", i32 1}
        !2 = !{ptr @k, !"reqntidy", i32 4}"#,
    );
    let context = Context::new();
    let module = job.raised(&context).unwrap();
    assert_eq!(
        NVPTX.required_group(module.function("k").unwrap()),
        Some([8, 4, 1])
    );
    assert_in_order(
        &job.over(&[8, 8], &[8, 4]).checked_assembly(),
        &[".entry k", ".reqntid 8, 4, 1"],
    );
}

#[test]
fn a_half_product_in_assembly_cannot_be_contracted() {
    let job = kernel(
        "",
        r#"%x = load i16, ptr %w
        %y = call i16 asm "{mul.f16 $0,$1,$1;}", "=h,h"(i16 %x)
        store i16 %y, ptr %w"#,
    );
    assert_eq!(job.effects(), [Effect::Pure]);
    assert!(job.checked_assembly().contains("mul.rn.f16"));
}

const MATH: &str = r#"extern "C" __global__ void k(float *f, int *n) {
    f[threadIdx.x] = expf(f[0]) + __logf(f[1]) + frexpf(f[2], n) + __builtin_fmodf(f[3], f[4]) + sqrtf(f[5]);
}"#;

#[test]
fn cuda_math_is_linked_and_precise() {
    let assembly = Job::new(NVPTX, SourceKind::Cuda, MATH).checked_assembly();
    assert_in_order(&assembly, &["ex2.approx", "sqrt.rn.f32"]);
    assert!(!assembly.contains("call"), "{assembly}");
}

#[test]
fn without_libdevice_common_math_still_compiles() {
    if lacks_tool("KFUSE_LIBDEVICE") {
        let assembly = Job::new(NVPTX, SourceKind::Cuda, MATH).checked_assembly();
        assert!(!assembly.contains("call"), "{assembly}");
        let rare = Job::new(NVPTX, SourceKind::Cuda, &MATH.replace("sqrtf", "erfinvf"));
        assert!(matches!(rare.emit(), Err(Error::Missing { name, .. }) if name == "libdevice"));
    }
}

#[test]
fn code_that_aborts_the_backend_is_an_error() {
    let body = "%n = call i32 @llvm.nvvm.redux.sync.add(i32 1, i32 -1)\nstore i32 %n, ptr %w";
    let job = kernel("", body);
    let error = Job {
        arch: "sm_50",
        ..job.clone()
    }
    .emit()
    .unwrap_err();
    assert!(
        matches!(&error, Error::Tool { problem, .. } if problem.contains("redux.sync.add")),
        "{error}"
    );
    assert!(job.checked_assembly().contains("redux.sync.add"));
}
