//! Inline PTX keeps what it asks for, and gives PTX that loads.

use fusion_core::Effect;
use fusion_plan::SourceKind;

use crate::nvptx::kernel;
use crate::pipeline::{Job, NVPTX, assert_in_order};

fn cuda(body: &str) -> Job {
    let text = format!("extern \"C\" __global__ void k(int *w) {{ int v; {body} }}");
    Job::new(NVPTX, SourceKind::Cuda, &text)
}

fn load(modifiers: &str, address: &str) -> String {
    format!(r#"asm volatile("ld.global{modifiers}.s32 %0, [%1];" : "=r"(v) : "l"({address}));"#)
}

#[test]
fn a_load_that_polls_is_repeated() {
    let loads = ["", ".cg", ".cs"].map(|it| load(it, "w + w[2]"));
    for load in loads.iter().map(String::as_str).chain(["v = __ldcg(w);"]) {
        let ptx = cuda(&format!("do {{ {load} }} while (!v); w[1] = v;")).checked_assembly();
        assert_in_order(&ptx, &["$L__BB", "ld.volatile", "bra"]);
    }
}

#[test]
fn a_hint_on_a_stream_is_dropped() {
    for hint in [".cs", ".nc", ".L1::no_allocate"] {
        let job = cuda(&format!(
            "for (int i = 1; i < *w; i++) {{ {} w[i] = v + 1; }}",
            load(hint, "w + i")
        ));
        assert_eq!(job.effects(), []);
        assert!(!job.raised_text().contains("load volatile"), "{hint}");
    }
}

#[test]
fn a_memory_clobber_keeps_other_accesses_on_their_side() {
    let job = cuda(
        r#"w[1] = 1; asm volatile("st.volatile.s32 [%0], %1;" :: "l"(w), "r"(2) : "memory"); w[1] = 3;"#,
    );
    assert_in_order(
        &job.finished_text(),
        &["store i32 1", "store volatile i32 2", "store i32 3"],
    );
    assert_eq!(job.run_on_host((&[1], &[1]), &[0, 0]), [2, 3]);
}

#[test]
fn assembly_that_declares_names_can_be_repeated() {
    let repeated = |body: &str| cuda(&format!("v = *w; {body} {body} *w = v;"));
    let own = repeated(
        r#"asm(".reg .s32 t; /* twice */ add.s32 t, %0, %0; add.s32 %0, t, 7;" : "+r"(v));"#,
    );
    assert_eq!(own.effects(), [Effect::Pure, Effect::Pure]);
    own.checked_assembly();
    repeated(r#"asm("bra over; add.s32 %0, %0, 1; over:" : "+r"(v));"#).checked_assembly();
    repeated(r#"asm(".shared .align 4 .b32 cell[2]; ld.shared.b32 %0, [cell];" : "+r"(v));"#)
        .checked_assembly();
    let user = r#"asm("selp.s32 %0, 3, 4, p;" : "=r"(v));"#;
    let shared = repeated(&format!(
        r#"asm(".reg .pred p, q; setp.eq.s32 p, %0, 0;" : "+r"(v)); {user}"#
    ));
    assert!(shared.effects().contains(&Effect::Unknown));
    assert_in_order(
        &shared.checked_assembly(),
        &[".reg .pred p;", "setp.eq", "selp", "setp.eq", "selp"],
    );
    repeated(&format!(
        r#"asm("{{ .reg .pred p;"); asm("setp.eq.s32 p, %0, 0;" :: "r"(v)); {user} asm("}}");"#
    ))
    .checked_assembly();
    let clash = cuda(&format!(
        r#"asm(".reg .pred p;"); asm(".reg .b32 p;"); {user}"#
    ));
    assert_in_order(
        &clash.emit().unwrap_err().to_string(),
        &[".pred p", ".b32 p"],
    );
}

fn version(job: &Job) -> String {
    let ptx = job.checked_assembly();
    let line = ptx.lines().find_map(|it| it.strip_prefix(".version "));
    line.unwrap().to_owned()
}

/// `ptxas` is the judge: it must take the stated version, and refuse the one before.
#[test]
fn the_version_is_the_lowest_that_has_every_instruction() {
    const REGISTERS: &str =
        ".reg .b64 a, d; .reg .b32 r; .reg .f32 f; .reg .b16 h; .reg .b128 q; .reg .pred p;";
    #[rustfmt::skip]
    let cases = [
        ("sm_90", "red.global.add.v2.f32 [a], {f, f}"),
        ("sm_90", "cvt.rn.satfinite.f16.f32 h, f"),
        ("sm_90", "cvt.rna.satfinite.tf32.f32 r, f"),
        ("sm_89", "cvt.rn.satfinite.e4m3x2.f32 h, f, f"),
        ("sm_90", "fma.rn.oob.f16 h, h, h, h"),
        ("sm_90", "multimem.st.b32 [a], r"),
        ("sm_90", "st.async.mbarrier::complete_tx::bytes.b32 [a], r, [d]"),
        ("sm_90", "mov.u32 r, %aggr_smem_size"),
        ("sm_90", "ld.mmio.relaxed.sys.b32 r, [a]"),
        ("sm_90", "lop3.or.b32 r|p, r, r, r, 1, p"),
        ("sm_90", "fence.proxy.tensormap::generic.release.gpu"),
        ("sm_90", "atom.exch.b128 q, [a], q"),
        ("sm_90", "atom.sys.exch.b128 q, [a], q"),
        ("sm_89", "mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {f,f,f,f}, {r,r,r,r}, {r,r}, {f,f,f,f}"),
        ("sm_89", "mma.sync.aligned.m16n8k16.row.col.f32.e4m3.e4m3.f32 {f,f,f,f}, {r,r}, {r}, {f,f,f,f}"),
        ("sm_80", "mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {r,r}, {r,r}, {r,r}, {r,r}, r, 0"),
        ("sm_90", "cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [r], [a], 16, [r]"),
        ("sm_100a", "cvt.rs.f16x2.f32 r, f, f, r"),
        ("sm_100", "ld.global.v4.b64 {d, d, d, d}, [a]"),
        ("sm_100", "max.f32 f, f, f, f"),
    ];
    let mut misses = Vec::new();
    for (arch, instruction) in cases {
        let registers = REGISTERS.replace(
            ".reg .b128 q;",
            if instruction.contains("b128") {
                ".reg .b128 q;"
            } else {
                ""
            },
        );
        let body = format!("call void asm sideeffect \"{registers} {instruction};\", \"\"()");
        let job = Job {
            arch,
            ..kernel("", &body)
        };
        let ptx = String::from_utf8(job.emit().unwrap()).unwrap();
        let (before, rest) = ptx.split_once(".version 8.").unwrap();
        let minor: u32 = rest[..1].parse().unwrap();
        let loads =
            |minor| job.check(format!("{before}.version 8.{minor}{}", &rest[1..]).into_bytes());
        if loads(minor).is_err() || minor > 0 && loads(minor - 1).is_ok() {
            misses.push((instruction, minor, loads(minor).err()));
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn the_version_covers_intrinsics_and_what_the_source_asks() {
    assert_eq!(version(&cuda("*w = 1;")), "8.0");
    let builtin = cuda("*w = __nvvm_f2tf32_rna_satfinite(*(float *)w);");
    assert_eq!(version(&builtin), "8.1");
    let asks = "define ptx_kernel void @k() \"target-features\"=\"+ptx84,+sm_90\" { ret void }";
    assert_eq!(version(&Job::ir(NVPTX, asks)), "8.4");
}
