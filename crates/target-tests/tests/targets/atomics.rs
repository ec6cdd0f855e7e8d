//! Atomics keep their order and scope, and write nothing more than they should.

use fusion_plan::SourceKind;

use crate::nvptx::kernel;
use crate::pipeline::{ALL, AMDGCN, Job, NVPTX, SPIRV, assert_in_order};

/// The instructions of some PTX that order or are atomic, without their address spaces.
fn synchronization(job: &Job) -> String {
    let ptx = job.checked_assembly().replace(".global", "");
    let opcodes = ptx
        .lines()
        .filter_map(|line| line.split_whitespace().next());
    let marks = [
        "atom.",
        "fence.",
        "membar.",
        ".volatile",
        ".relaxed",
        ".acquire",
        ".release",
    ];
    let kept = opcodes.filter(|opcode| marks.iter().any(|mark| opcode.contains(mark)));
    kept.collect::<Vec<_>>().join(" ").replace(';', "")
}

#[test]
fn ptx_has_the_order_and_scope_of_each_atomic() {
    #[rustfmt::skip]
    let cases = [
        ("sm_90", "atomicrmw add ptr %w, i32 1 DEVICE monotonic", "atom.add.u32"),
        ("sm_90", "atomicrmw sub ptr %w, i64 1 monotonic", "atom.relaxed.sys.add.u64"),
        ("sm_90", "atomicrmw umax ptr %w, i32 1 BLOCK acquire", "atom.acquire.cta.max.u32"),
        ("sm_90", "atomicrmw min ptr %w, i32 1 CLUSTER release", "atom.release.cluster.min.s32"),
        ("sm_80", "atomicrmw min ptr %w, i32 1 CLUSTER release", "atom.release.gpu.min.s32"),
        ("sm_90", "atomicrmw fadd ptr %w, float 1.0 DEVICE acq_rel", "atom.acq_rel.gpu.add.f32"),
        ("sm_90", "atomicrmw fadd ptr %w, double 1.0 monotonic", "atom.relaxed.sys.add.f64"),
        ("sm_90", "atomicrmw fadd ptr %w, half 1.0 monotonic", "atom.relaxed.sys.add.noftz.f16"),
        ("sm_90", "atomicrmw fadd ptr %w, bfloat 1.0 monotonic", "atom.relaxed.sys.add.noftz.bf16"),
        ("sm_90", "atomicrmw xchg ptr %w, ptr %w seq_cst", "fence.sc.sys atom.acquire.sys.exch.b64"),
        ("sm_90", "atomicrmw and ptr %w, i8 1 BLOCK acquire", "atom.acquire.cta.and.b32"),
        ("sm_90", "atomicrmw nand ptr %w, i32 1 BLOCK acq_rel", "atom.acq_rel.cta.cas.b32"),
        ("sm_90", "atomicrmw fsub ptr %w, float 1.0 acquire", "atom.acquire.sys.cas.b32"),
        ("sm_90", "cmpxchg ptr %w, i32 0, i32 1 BLOCK release acquire", "atom.acq_rel.cta.cas.b32"),
        ("sm_90", "load atomic i32, ptr %w DEVICE acquire, align 4", "ld.acquire.gpu.b32"),
        ("sm_90", "fence syncscope(\"singlethread\") seq_cst", "fence.sc.cta"),
        ("sm_60", "atomicrmw add ptr %w, i32 1 acq_rel", "membar.sys atom.sys.add.u32 membar.sys"),
        ("sm_60", "cmpxchg ptr %w, i32 0, i32 1 acquire monotonic", "atom.sys.cas.b32 membar.sys"),
        ("sm_60", "cmpxchg ptr %w, i32 0, i32 1 release acquire", "membar.sys atom.sys.cas.b32 membar.sys"),
        ("sm_60", "cmpxchg ptr %w, i32 0, i32 1 release monotonic", "membar.sys atom.sys.cas.b32"),
        ("sm_60", "load atomic i32, ptr %w DEVICE acquire, align 4", "ld.volatile.b32 membar.gl"),
        ("sm_60", "store atomic i32 1, ptr %w BLOCK release, align 4", "membar.cta st.volatile.b32"),
        ("sm_50", "atomicrmw xchg ptr %w, i32 1 DEVICE seq_cst", "membar.gl atom.exch.b32 membar.gl"),
        ("sm_50", "cmpxchg ptr %w, i32 0, i32 1 DEVICE seq_cst seq_cst", "membar.gl atom.cas.b32 membar.gl"),
    ];
    let got = cases.map(|(arch, line, _)| {
        let scoped = |line: String, name: &str| {
            line.replace(&name.to_uppercase(), &format!("syncscope(\"{name}\")"))
        };
        let body = ["device", "block", "cluster"]
            .into_iter()
            .fold(line.to_owned(), scoped);
        // An exchange whose result is unused may become a store.
        let body = match body.starts_with("atomicrmw") {
            true => body.replace("atomicrmw", "atomicrmw volatile"),
            false => body,
        };
        synchronization(&Job {
            arch,
            ..kernel("", &body)
        })
    });
    assert_eq!(got, cases.map(|(_, _, expected)| expected));
}

#[test]
fn atomics_that_become_assembly_compute_the_same() {
    let job = kernel(
        "",
        "%byte = getelementptr i8, ptr %w, i32 1
        %short = getelementptr i8, ptr %w, i32 2
        %second = getelementptr i8, ptr %w, i32 4
        %old = atomicrmw and ptr %byte, i8 15 acquire
        atomicrmw xor ptr %short, i16 -1 monotonic
        %wide = zext i8 %old to i32
        atomicrmw sub ptr %second, i32 %wide seq_cst",
    );
    assert_eq!(
        job.run_completed((&[1], &[1]), &[0x1234_5678, 0x100]),
        [0xedcb_0678, 0xaa]
    );
}

#[test]
fn a_scope_that_ptx_lacks_is_refused_by_name() {
    let job = kernel(
        "",
        "atomicrmw add ptr %w, i32 1 syncscope(\"agent\") monotonic",
    );
    assert_in_order(&job.emit().unwrap_err().to_string(), &["no scope", "agent"]);
}

#[test]
fn cudas_atomics_are_relaxed_and_have_their_scopes() {
    const SOURCE: &str = r#"extern "C" __global__ void k(unsigned *w) {
        atomicAdd(w, 1); atomicMax_block(w + 1, 1); atomicInc_system(w + 2, 9);
        atomicCAS(w + 3, 0, 1); w[5] = atomicExch_system(w + 4, 7);
    }"#;
    let job = Job::new(NVPTX, SourceKind::Cuda, SOURCE);
    assert_eq!(
        synchronization(&job),
        "atom.add.u32 atom.relaxed.cta.max.u32 atom.relaxed.sys.inc.u32 atom.relaxed.gpu.cas.b32 \
         atom.relaxed.sys.exch.b32"
    );
    for run in [Job::run_completed, Job::run_untouched] {
        assert_eq!(
            run(&job, (&[1], &[1]), &[1, !0, 9, 0, 4, 0]),
            [2, !0, 0, 1, 7, 4]
        );
    }
}

#[test]
fn opencls_orders_and_scopes_reach_every_target() {
    const SOURCE: &str = "kernel void k(global atomic_int *w) {
        atomic_fetch_add_explicit(w, 1, memory_order_release, memory_scope_all_svm_devices);
        atomic_fetch_or_explicit(w + 1, 1, memory_order_acquire, memory_scope_work_group);
        atomic_fetch_xor(w + 2, 1);
    }";
    assert_eq!(
        synchronization(&Job::opencl(NVPTX, SOURCE)),
        "atom.release.sys.add.u32 atom.acquire.cta.or.b32 fence.sc.gpu atom.acquire.gpu.xor.b32"
    );
    assert_in_order(
        &Job::opencl(AMDGCN, SOURCE).checked_assembly(),
        &[
            "buffer_wbl2",
            "_atomic_add",
            "offset:4",
            "offset:8",
            "buffer_wbinvl1_vol",
        ],
    );
    // The scopes are CrossDevice, Workgroup and Device. The low bits of the semantics are the order.
    let spirv = Job::opencl(SPIRV, SOURCE).checked_assembly();
    // Zero is an `OpConstantNull`, which has no number in its name.
    let number = |id: &str| match id.strip_prefix("%uint_") {
        Some(digits) => digits.parse::<u32>().unwrap(),
        None if spirv.contains(&format!("{id} = OpConstantNull")) => 0,
        None => panic!("{id} in {spirv}"),
    };
    let atomics = spirv.lines().filter_map(|line| {
        let words: Vec<_> = line.split_once("OpAtomic")?.1.split(' ').collect();
        Some((number(words[3]), number(words[4]) & 0x1f))
    });
    assert_eq!(
        atomics.collect::<Vec<_>>(),
        [(0, 4), (2, 2), (1, 16)],
        "{spirv}"
    );
}

#[test]
fn only_a_failed_comparison_writes_the_expected_value() {
    // In the first call the object holds its own expected value, so a write would undo the exchange.
    const SOURCE: &str = "kernel void k(global int *w) {
        global atomic_int *a = (global atomic_int *)w;
        for (int round = 0; round < w[7]; round++) w[3] += atomic_compare_exchange_strong(a, w, 5);
        w[4] = atomic_compare_exchange_weak_explicit(a + 1, w + 2, 9, memory_order_release,
                                                     memory_order_relaxed, memory_scope_device);
        int own = 1;
        w[5] = atomic_compare_exchange_strong(a + 1, &own, 9);
        w[6] = own;
    }";
    let (sizes, input) = ((&[1][..], &[1][..]), [1, 2, 3, 0, 7, 7, 7, 2]);
    let expected = [5, 2, 2, 2, 0, 0, 2, 2];
    for target in ALL {
        let job = Job::opencl(target, SOURCE);
        assert_eq!(
            job.run_on_host(sizes, &input),
            expected,
            "{}",
            target.name()
        );
        job.checked_assembly();
    }
    let job = Job::opencl(SPIRV, SOURCE);
    assert_eq!(job.run_untouched(sizes, &input), expected);
    assert_eq!(job.run_on_opencl(sizes, &input), expected);
}

#[test]
fn a_lock_free_stack_loses_no_node() {
    const SOURCE: &str = "kernel void k(global int *w) {
        int node = get_global_id(0) + 1;
        while (!atomic_compare_exchange_strong((global atomic_int *)w, w + node, node)) {}
    }";
    let sizes = (&[64][..], &[8][..]);
    let on_host = ALL.map(|target| Job::opencl(target, SOURCE).run_on_host(sizes, &[0; 65]));
    let on_driver = Job::opencl(SPIRV, SOURCE).run_on_opencl(sizes, &[0; 65]);
    for mut links in on_host.into_iter().chain([on_driver]) {
        links.sort_unstable();
        assert_eq!(links, Vec::from_iter(0..65));
    }
}
