//! AMD's launch records, barriers and libraries.

use fusion_core::{Effect, Error};
use fusion_plan::SourceKind;

use crate::pipeline::{AMDGCN, Job, assert_in_order, lacks_tool};

fn kernel(declarations: &str, body: &str) -> Job {
    let text = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %w) #0 {{\n{body}\nret void\n}}\n{declarations}"
    );
    Job::ir(AMDGCN, &text)
}

/// Copies some bytes of a record to the buffer.
fn copy(record: &str, offset: u32, ty: &str) -> Job {
    let body = format!(
        "%record = call ptr addrspace(4) @llvm.amdgcn.{record}.ptr()
        %at = getelementptr i8, ptr addrspace(4) %record, i64 {offset}
        %value = load {ty}, ptr addrspace(4) %at, align 1
        store {ty} %value, ptr addrspace(1) %w, align 4"
    );
    kernel("", &body)
}

#[test]
fn launch_records_are_raised_at_any_width() {
    let sizes = (&[600, 10, 7][..], &[300, 2, 1][..]);
    for (record, offset, ty, expected) in [
        ("dispatch", 2, "i16", [3, 0]),
        ("dispatch", 4, "i32", [300 | 2 << 16, 0]),
        ("dispatch", 5, "i16", [1 | 2 << 8, 0]),
        ("dispatch", 4, "<4 x i16>", [300 | 2 << 16, 1]),
        ("dispatch", 12, "<2 x i32>", [600, 10]),
        ("implicitarg", 4, "i64", [5, 7]),
        ("implicitarg", 14, "<3 x i16>", [2 | 1 << 16, 0]),
        ("implicitarg", 64, "i16", [3, 0]),
    ] {
        let job = copy(record, offset, ty);
        assert!(
            !job.effects().contains(&Effect::Unknown),
            "{ty} at {offset} of {record}"
        );
        // With the range known the answer is a constant, so one item shows it.
        let got = job
            .over(sizes.0, sizes.1)
            .run_on_host((&[300, 2, 1], sizes.1), &[0, 0]);
        assert_eq!(got, expected, "{ty} at {offset} of {record}");
    }
}

#[test]
fn a_field_that_is_not_known_blocks_fusion() {
    assert_eq!(copy("dispatch", 20, "i64").effects(), [Effect::Unknown]);
    assert_eq!(copy("implicitarg", 80, "i64").effects(), [Effect::Unknown]);
}

#[test]
fn implicit_offsets_compile_with_a_variable_index() {
    let job = kernel(
        "declare ptr addrspace(5) @llvm.amdgcn.implicit.offset()",
        "%axis = load i32, ptr addrspace(1) %w
        %offsets = call ptr addrspace(5) @llvm.amdgcn.implicit.offset()
        %at = getelementptr i32, ptr addrspace(5) %offsets, i32 %axis
        %offset = load i32, ptr addrspace(5) %at
        store i32 %offset, ptr addrspace(1) %w",
    );
    assert!(job.raised_text().contains("@kfuse.global_offset.z()"));
    job.checked_assembly();
}

#[test]
fn the_cache_is_invalidated_after_a_barrier() {
    let job = kernel(
        "",
        r#"store volatile i32 1, ptr addrspace(1) %w
        fence syncscope("workgroup") acq_rel
        call void @llvm.amdgcn.s.barrier()
        %seen = load volatile i32, ptr addrspace(1) %w"#,
    );
    assert!(!job.raised_text().contains("fence"));
    let assembly = Job {
        arch: "gfx1030",
        ..job
    }
    .checked_assembly();
    assert_in_order(
        &assembly,
        &["global_store", "s_barrier", "buffer_gl0_inv", "global_load"],
    );
}

#[test]
fn claims_of_unused_inputs_are_dropped() {
    let job = kernel(r#"attributes #0 = { "amdgpu-no-workitem-id-y" }"#, "");
    assert!(!job.finished_text().contains("amdgpu-no-"));
}

#[test]
fn code_for_another_wavefront_size_is_refused() {
    let job = kernel(
        r#"attributes #0 = { "target-features"="+wavefrontsize64" }"#,
        "%lane = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 0)\nstore i32 %lane, ptr addrspace(1) %w",
    );
    assert_eq!(job.effects(), [Effect::SubGroup]);
    let error = Job {
        arch: "gfx1100",
        ..job
    }
    .emit()
    .unwrap_err()
    .to_string();
    assert!(
        error.contains("wavefronts of 64 lanes, but gfx1100 has 32"),
        "{error}"
    );
}

#[test]
fn without_rocm_common_math_still_compiles() {
    const MATH: &str = r#"extern "C" __global__ void k(float *f, double *d) {
        f[blockIdx.x * blockDim.x + threadIdx.x] = sinf(f[0]) + expf(f[1]) + rsqrtf(f[2]) + tanhf(f[3]);
        d[0] = log(d[0]);
    }"#;
    if lacks_tool("KFUSE_ROCM_DEVICE_LIBS") {
        let job = Job::new(AMDGCN, SourceKind::Hip, MATH);
        assert!(job.effects().iter().all(|effect| *effect == Effect::Pure));
        assert!(!job.checked_assembly().contains("s_swappc"));
        let rare = Job::new(AMDGCN, SourceKind::Hip, &MATH.replace("tanhf", "erfinvf"));
        assert!(
            matches!(rare.emit(), Err(Error::Missing { name, .. }) if name == "rocm-device-libs")
        );
    }
}
