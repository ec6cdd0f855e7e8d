//! SPIR-V's spellings of builtins, and the IR that LLVM's backend cannot take as it is.

use fusion_core::{Effect, Target};
use fusion_llvm::{Context, Module};

use crate::pipeline::{Job, SPIRV, assert_in_order};
use crate::run::noise;

fn kernel(declarations: &str, body: &str) -> Job {
    let text = format!(
        "{declarations}\ndefine spir_kernel void @k(ptr addrspace(1) %w) {{\n{body}\nret void\n}}"
    );
    Job::ir(SPIRV, &text)
}

const VARIABLES: &str = "
    @__spirv_BuiltInGlobalInvocationId = external addrspace(1) constant <3 x i64>
    @__spirv_BuiltInSubgroupSize = external addrspace(1) constant i32
    declare spir_func i64 @_Z13get_global_idj(i32)
    declare spir_func i64 @_Z33__spirv_BuiltInGlobalInvocationIdi(i32)";

#[test]
fn every_spelling_of_an_id_is_raised() {
    const ID: &str = "ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId";
    for spelling in [
        "%y = call spir_func i64 @_Z13get_global_idj(i32 1)".to_owned(),
        "%y = call spir_func i64 @_Z33__spirv_BuiltInGlobalInvocationIdi(i32 1)".to_owned(),
        "%y = call i64 @llvm.spv.thread.id.i64(i32 1)".to_owned(),
        format!("%y = load i64, ptr addrspace(1) getelementptr (i8, {ID}, i64 8)"),
        format!("%all = load <3 x i64>, {ID}\n%y = extractelement <3 x i64> %all, i32 1"),
        format!(
            "%generic = addrspacecast {ID} to ptr addrspace(4)
            %at = getelementptr [3 x i64], ptr addrspace(4) %generic, i64 0, i64 1
            %y = load i64, ptr addrspace(4) %at"
        ),
    ] {
        let job = kernel(
            VARIABLES,
            &format!("{spelling}\nstore i64 %y, ptr addrspace(1) %w"),
        );
        let raised = job.raised_text();
        assert_in_order(
            &raised,
            &["define", "call i64 @kfuse.global_id.y()", "store"],
        );
        assert_eq!(
            raised.matches("= call").count() + raised.matches("= load").count(),
            1,
            "{raised}"
        );
    }
}

#[test]
fn a_builtin_variable_never_passes_for_a_buffer() {
    let body = "%n = load i32, ptr addrspace(1) @__spirv_BuiltInSubgroupSize
        store i32 %n, ptr addrspace(1) %w";
    let job = kernel(VARIABLES, body);
    assert_eq!(job.effects(), [Effect::SubGroup]);
    assert!(job.checked_assembly().contains("BuiltIn SubgroupSize"));

    let body = "store ptr addrspace(1) @__spirv_BuiltInGlobalInvocationId, ptr addrspace(1) %w";
    let error = kernel(VARIABLES, body).emit().unwrap_err().to_string();
    assert!(error.contains("other than by loading from it"), "{error}");
}

#[test]
fn queries_keep_the_width_of_a_32_bit_module() {
    const SOURCE: &str = r#"target datalayout = "e-p:32:32"
    target triple = "spirv32"
    declare spir_func i32 @_Z14get_local_sizej(i32)
    define spir_func i32 @k() {
        %x = call spir_func i32 @_Z14get_local_sizej(i32 0)
        %beyond = call spir_func i32 @_Z14get_local_sizej(i32 3)
        %sum = add i32 %x, %beyond
        ret i32 %sum
    }"#;
    let (context, target) = (Context::new(), target_spirv::Spirv);
    let module = Module::parse(&context, "test", SOURCE.as_bytes()).unwrap();
    let function = module.function("k").unwrap();
    target.raise(&module, function).unwrap();
    target.lower(&module, function, None).unwrap();
    module.run_passes("instcombine", None).unwrap();
    let lowered = function.to_string();
    assert_in_order(
        &lowered,
        &[
            "i32 @_Z28__spirv_BuiltInWorkgroupSizei(i32 0)",
            "add i32 %1, 1",
        ],
    );
    let error = target.prepare(&module, "v1.4").unwrap_err().to_string();
    assert!(error.contains("32-bit pointers"), "{error}");
}

#[test]
fn profiling_hooks_vanish_and_specialization_constants_take_their_defaults() {
    let job = kernel(
        "declare spir_func void @__itt_offload_wi_start_wrapper()
        declare spir_func i32 @_Z20__spirv_SpecConstantii(i32, i32)",
        "call spir_func void @__itt_offload_wi_start_wrapper()
        %n = call spir_func i32 @_Z20__spirv_SpecConstantii(i32 1, i32 42)
        store i32 %n, ptr addrspace(1) %w",
    );
    assert_eq!(job.effects(), []);
    assert!(job.raised_text().contains("store i32 42"));
}

#[test]
fn barriers_and_atomics_keep_what_they_order() {
    let job = kernel(
        "declare spir_func void @_Z22__spirv_ControlBarrieriii(i32, i32, i32)
        declare spir_func i32 @_Z18__spirv_AtomicLoadPU3AS1iii(ptr addrspace(1), i32, i32)",
        "call spir_func void @_Z22__spirv_ControlBarrieriii(i32 2, i32 2, i32 264)
        %n = call spir_func i32 @_Z18__spirv_AtomicLoadPU3AS1iii(ptr addrspace(1) %w, i32 1, i32 2)
        store atomic i32 %n, ptr addrspace(1) %w syncscope(\"workgroup\") release, align 4
        %old = atomicrmw fadd ptr addrspace(1) %w, float 1.0 monotonic",
    );
    assert_eq!(job.effects(), [Effect::WorkGroup]);
    let parts = [
        "OpControlBarrier %uint_2 %uint_2 %uint_272",
        "OpAtomicLoad",
        "%uint_1 %uint_770",
        "OpAtomicStore",
        "%uint_2 %uint_772",
        "OpAtomicFAddEXT",
    ];
    assert_in_order(&job.checked_assembly(), &parts);
}

/// Each turns the item's words `%a`, `%b` (both i64) and `%n` (i32) into `%r`, an i64. `$` makes
/// names unique.
const AWKWARD: &[&str] = &[
    "$x = trunc i64 %a to i33; $y = trunc i64 %b to i33; $p = mul i33 $x, $y; $q = sdiv i33 $p, 3; $r = sext i33 $q to i64",
    "$x = zext i64 %a to i128; $y = sext i64 %b to i128; $p = mul i128 $x, $y; $q = sub i128 $p, $x; $s = and i32 %n, 127
     $t = zext i32 $s to i128; $u = ashr i128 $q, $t; $r = trunc i128 $u to i64",
    "$x = load i96, ptr addrspace(1) %own, align 4; $y = shl i96 $x, 35; $c = icmp slt i96 $y, $x; $z = select i1 $c, i96 $y, i96 $x
     $h = lshr i96 $z, 40; $r = trunc i96 $h to i64",
    "$x = load i24, ptr addrspace(1) %own, align 1; $y = add i24 $x, 8388607; store i24 $y, ptr addrspace(1) %spare, align 1
     $r = load volatile i64, ptr addrspace(1) %spare, align 4",
    "$v = load <4 x i32>, ptr addrspace(1) %own, align 4; $c = icmp slt <4 x i32> $v, zeroinitializer
     $m = bitcast <4 x i1> $c to i4; $r = zext i4 $m to i64",
    "$v = load <5 x i8>, ptr addrspace(1) %own, align 1; $s = mul <5 x i8> $v, $v; $m = bitcast <5 x i8> $s to i40; $r = sext i40 $m to i64",
    "$c = icmp slt i32 %n, 0; $f = sitofp i1 $c to double; $r = bitcast double $f to i64",
    "$x = trunc i64 %a to i16; store volatile i16 $x, ptr addrspace(1) %spare; $y = zext i16 $x to i32; $z = udiv i32 %n, $y; $r = zext i32 $z to i64",
    "$r = call i64 @llvm.bitreverse.i64(i64 %a)",
    "$x = trunc i64 %a to i48; $s = call i48 @llvm.bswap.i48(i48 $x); $t = call i48 @llvm.bitreverse.i48(i48 $s)
     $u = call i48 @llvm.abs.i48(i48 $t, i1 false); $r = zext i48 $u to i64",
    "$x = trunc i64 %a to i5; $y = trunc i64 %b to i5; $l = call i5 @llvm.ctlz.i5(i5 $x, i1 false); $t = call i5 @llvm.cttz.i5(i5 $y, i1 false)
     $u = call i5 @llvm.uadd.sat.i5(i5 $x, i5 $l); $v = call i5 @llvm.usub.sat.i5(i5 $u, i5 $t); $r = zext i5 $v to i64",
    "$x = trunc i64 %a to i13; $y = trunc i64 %b to i13; $l = call i13 @llvm.fshl.i13(i13 $x, i13 $y, i13 $y)
     $v = call i13 @llvm.fshr.i13(i13 $l, i13 $x, i13 $x); $r = zext i13 $v to i64",
    "$o = call {i64, i1} @llvm.sadd.with.overflow.i64(i64 %a, i64 %b); $c = extractvalue {i64, i1} $o, 1
     $s = extractvalue {i64, i1} $o, 0; $r = select i1 $c, i64 7, i64 $s",
    "$x = lshr i64 %a, 30; $y = lshr i64 %b, 32; $o = call {i64, i1} @llvm.umul.with.overflow.i64(i64 $x, i64 $y)
     $c = extractvalue {i64, i1} $o, 1; $s = extractvalue {i64, i1} $o, 0; $r = select i1 $c, i64 7, i64 $s",
    "$x = ashr i32 %n, 15; $o = call {i32, i1} @llvm.smul.with.overflow.i32(i32 $x, i32 -60000); $c = extractvalue {i32, i1} $o, 1; $r = zext i1 $c to i64",
    "$o = call {i64, i1} @llvm.uadd.with.overflow.i64(i64 %a, i64 %b); $c = extractvalue {i64, i1} $o, 1; $s = extractvalue {i64, i1} $o, 0
     $p = call {i64, i1} @llvm.usub.with.overflow.i64(i64 $s, i64 %a); $d = extractvalue {i64, i1} $p, 1; $t = extractvalue {i64, i1} $p, 0
     $u = select i1 $c, i64 $t, i64 3; $r = select i1 $d, i64 $u, i64 $s",
    "$x = call i2 @llvm.scmp.i2.i64(i64 %a, i64 %b); $y = call i64 @llvm.ucmp.i64.i64(i64 %a, i64 %b); $z = sext i2 $x to i64; $t = shl i64 $z, 4; $r = add i64 $t, $y",
    "$v = load <2 x i32>, ptr addrspace(1) %own, align 4; $s = call <2 x i32> @llvm.sshl.sat.v2i32(<2 x i32> $v, <2 x i32> splat (i32 1))
     $u = call <2 x i32> @llvm.ushl.sat.v2i32(<2 x i32> $v, <2 x i32> splat (i32 1)); $x = sub <2 x i32> $s, $u; $r = bitcast <2 x i32> $x to i64",
    "$f = sitofp i32 %n to double; $v = insertelement <2 x double> zeroinitializer, double $f, i32 0; $o = call {<2 x double>, <2 x double>} @llvm.sincos.v2f64(<2 x double> $v)
     $c = extractvalue {<2 x double>, <2 x double>} $o, 1; $m = fmul <2 x double> $c, splat (double 9.0); $e = and i32 %n, 3
     $p = call <2 x double> @llvm.powi.v2f64.i32(<2 x double> $m, i32 $e); $x = extractelement <2 x double> $p, i32 0; $r = call i64 @llvm.lrint.i64.f64(double $x)",
    "$bits = or i32 %n, 2139095040; $maybe_nan = bitcast i32 $bits to float; $m = call float @llvm.maximum.f32(float $maybe_nan, float 1.0)
     $c = fcmp uno float $m, 0.0; $r = zext i1 $c to i64",
    "$c = icmp ult i64 %a, %b; $x = load {i32, float}, ptr addrspace(1) %own; $y = select i1 $c, {i32, float} $x, {i32, float} zeroinitializer
     store {i32, float} $y, ptr addrspace(1) %spare; $r = load volatile i64, ptr addrspace(1) %spare, align 4",
    "br label $loop; $loop:; $i = phi i2 [0, $before], [$j, $loop]; $s = phi i65 [1, $before], [$t, $loop]; $k = sext i64 %a to i65
     $t = mul i65 $s, $k; $j = add i2 $i, 1; switch i2 $j, label $loop [i2 0, label $done]; $done:; $h = lshr i65 $t, 1; $r = trunc i65 $h to i64",
];

#[test]
fn odd_types_and_intrinsics_compute_the_same_on_a_driver() {
    const ITEMS: u64 = 16;
    let mut body = "%id = call spir_func i64 @_Z13get_global_idj(i32 0)
        %own = getelementptr [64 x i32], ptr addrspace(1) %w, i64 %id
        %second = getelementptr i32, ptr addrspace(1) %own, i64 2
        %spare = getelementptr i32, ptr addrspace(1) %own, i64 4
        %a = load i64, ptr addrspace(1) %own
        %b = load i64, ptr addrspace(1) %second
        %n = load i32, ptr addrspace(1) %second\n"
        .to_owned();
    for (index, case) in AWKWARD.iter().enumerate() {
        let slot = index + 3;
        let text = format!(
            "br label $before; $before:; {case}; $out = getelementptr i64, ptr addrspace(1) %own, i64 {slot}
            store i64 $r, ptr addrspace(1) $out;"
        );
        for line in text.replace('$', &format!("%c{index}.")).split(';') {
            // A label is defined without its sigil.
            let line = line.trim();
            body += line
                .strip_prefix('%')
                .filter(|it| it.ends_with(':'))
                .unwrap_or(line);
            body.push('\n');
        }
    }
    let job = kernel("declare spir_func i64 @_Z13get_global_idj(i32)", &body);
    job.checked_assembly();
    let (sizes, input) = ((&[ITEMS][..], &[4][..]), noise(ITEMS as u32 * 64));
    let (got, expected) = (
        job.run_on_opencl(sizes, &input),
        job.run_untouched(sizes, &input),
    );
    assert_ne!(expected, input);
    for (index, (got, expected)) in got.iter().zip(expected).enumerate() {
        assert_eq!(
            *got,
            expected,
            "in {:?}",
            (index % 64 / 2).checked_sub(3).map(|it| AWKWARD.get(it))
        );
    }
}

#[test]
fn what_cannot_be_legalized_is_an_error() {
    let body = "%x = load i128, ptr addrspace(1) %w
        %y = udiv i128 100, %x
        store i128 %y, ptr addrspace(1) %w";
    let error = kernel("", body).emit().unwrap_err().to_string();
    assert!(error.starts_with("SPIR-V has no type for"), "{error}");
}

#[test]
fn a_masked_load_after_a_guarded_barrier_survives_the_driver() {
    const SOURCE: &str = "kernel void k(global uint *w) {
        local uint tile[64];
        size_t i = get_global_id(0), l = get_local_id(0);
        uint own = w[i];
        if (get_group_id(0) < 2) {
            tile[l] = own;
            barrier(CLK_LOCAL_MEM_FENCE);
            w[256 + i] = tile[(l + 1) & 63] + w[(l * 3) & 63];
        }
    }";
    let input = noise(384);
    let mut expected = input.clone();
    for i in 0..128 {
        expected[256 + i] = input[i / 64 * 64 + (i + 1) % 64].wrapping_add(input[i * 3 % 64]);
    }
    let job = Job::opencl(SPIRV, SOURCE).over(&[256], &[64]);
    job.checked_assembly();
    assert_eq!(job.run_on_opencl((&[256], &[64]), &input), expected);
}

#[test]
fn a_private_array_keeps_its_zeros_on_the_driver() {
    const SOURCE: &str = "kernel void k(global uint *w) {
        uint i = get_global_id(0), own[8] = {1, 2, 3, w[i]};
        w[i] = own[w[i] & 7];
    }";
    let input = noise(64);
    let expected: Vec<_> = (input.iter())
        .map(|&word| [1, 2, 3, word, 0, 0, 0, 0][word as usize & 7])
        .collect();
    let job = Job::opencl(SPIRV, SOURCE);
    job.checked_assembly();
    assert_eq!(job.run_on_opencl((&[64], &[16]), &input), expected);
}

#[test]
fn a_guard_on_the_low_bits_of_an_id_is_no_bound_on_the_driver() {
    type Holds = fn(u32) -> bool;
    let guards: [(&str, Holds); 4] = [
        ("i < 2047 && (uchar)i == 3", |i| i % 256 == 3),
        ("(uchar)i == 3", |i| i % 256 == 3),
        ("(char)(i + 7) < 5", |i| ((i + 7) as i8) < 5),
        ("i % 256 != 0 && i % 256 != 255", |i| (i + 1) % 256 > 1),
    ];
    for (guard, holds) in guards {
        let source = format!(
            "kernel void k(global uint *w) {{ size_t i = get_global_id(0); if ({guard}) w[i] = 1; }}"
        );
        let expected: Vec<_> = (0..2048).map(|i| u32::from(holds(i))).collect();
        let job = Job::opencl(SPIRV, &source);
        let actual = job.run_on_opencl((&[2048], &[64]), &[0; 2048]);
        assert_eq!(actual, expected, "{guard}");
    }
}

#[test]
fn a_narrow_multiple_of_an_id_keeps_growing_on_the_driver() {
    type Formula = fn(u32) -> u32;
    let formulas: [(&str, Formula); 5] = [
        ("(int)i * 31 + 961", |i| i * 31 + 961),
        ("(short)((short)i * 3)", |i| i * 3),
        ("(900 - (int)(i * 3)) * 6", |i| (900 - i * 3) * 6),
        ("w[(int)i * 3 + w[256] + 256]", |i| i * 3),
        ("((int2)((int)i, w[256]) * 3).x", |i| i * 3),
    ];
    // The first 256 words are for the results, and the others count from 0.
    let input: Vec<_> = (0..1024u32).map(|it| it.saturating_sub(256)).collect();
    for (text, formula) in formulas {
        let source = format!(
            "kernel void k(global uint *w) {{
                size_t i = get_global_id(0);
                w[i] = w[(i + 1) / 2 + 256] ^ ({text});
            }}"
        );
        let expected: Vec<_> = (0..128u32).map(|i| i.div_ceil(2) ^ formula(i)).collect();
        let actual = Job::opencl(SPIRV, &source).run_on_opencl((&[128], &[64]), &input);
        assert_eq!(actual[..128], expected, "{text}");
    }
}

#[test]
fn a_complement_beside_a_minimum_survives_the_driver() {
    type Formula = fn(u32, u32) -> u32;
    let formulas: [(&str, Formula); 4] = [
        ("~min(x, y)", |x, y| !x.min(y)),
        ("max(~x, y)", |x, y| y.max(!x)),
        ("~((x < y ? x : y) + y)", |x, y| !x.min(y).wrapping_add(y)),
        ("~max((int)x, (int)y)", |x, y| {
            !(x as i32).max(y as i32) as u32
        }),
    ];
    let input = noise(24);
    for (text, formula) in formulas {
        let source = format!(
            "kernel void k(global uint *w) {{
                size_t i = get_global_id(0);
                uint x = w[8 + i], y = w[16 + i];
                w[i] = {text};
            }}"
        );
        let expected: Vec<_> = (0..8)
            .map(|i| formula(input[8 + i], input[16 + i]))
            .collect();
        // Groups this small take the driver's scalar code.
        let actual = Job::opencl(SPIRV, &source).run_on_opencl((&[8], &[2]), &input);
        assert_eq!(actual[..8], expected, "{text}");
    }
}
