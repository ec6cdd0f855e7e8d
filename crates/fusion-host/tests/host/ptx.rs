//! Each modifier of inline PTX is implemented, or refused.

use fusion_plan::Plan;

use crate::common::*;

const TRIPLE: &str = "nvptx64-nvidia-cuda";

/// Applies assembly, with the output `$0` and the input `$1`, to each input.
fn plan_of(assembly: &str, inputs: &[u32]) -> Plan {
    let table: Vec<_> = inputs.iter().map(|it| format!("i32 {it}")).collect();
    let (count, table) = (inputs.len(), table.join(", "));
    let text = format!(
        r#"@inputs = constant [{count} x i32] [{table}]
        define ptx_kernel void @k(ptr %out) {{
          %id = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
          %from = getelementptr i32, ptr @inputs, i32 %id
          %x = load i32, ptr %from
          %y = call i32 asm "{assembly};", "=r,r"(i32 %x)
          %to = getelementptr i32, ptr %out, i32 %id
          store i32 %y, ptr %to
          ret void
        }}"#
    );
    single(
        &ir(TRIPLE, &text),
        "u32",
        count,
        &format!("grid = {count}, block = 1"),
    )
}

fn apply(assembly: &str, inputs: &[u32]) -> Vec<u32> {
    let results = run(CHECK, &plan_of(assembly, inputs)).ints("out");
    results.into_iter().map(|it| it as u32).collect()
}

#[test]
fn eight_bit_floats_convert_both_ways() {
    for (format, fraction_bits, bias, finite) in [("e4m3", 3, 7, 0x7f), ("e5m2", 2, 15, 0x7c)] {
        let value = |code: u32| {
            let (exponent, fraction) = (code >> fraction_bits, code % (1 << fraction_bits));
            let significand = fraction + (exponent.min(1) << fraction_bits);
            significand as f32 * 2f32.powi(exponent.max(1) as i32 - bias - fraction_bits)
        };
        // Each number, and the tie above it with the floats on either side.
        let mut cases = vec![(f32::INFINITY, finite - 1), (1e9, finite - 1)];
        for code in 0..finite {
            let (tie, next) = (
                value(code).midpoint(value(code + 1)),
                (code + 1).min(finite - 1),
            );
            let even = if code % 2 == 0 { code } else { next };
            cases.extend([
                (value(code), code),
                (tie.next_down(), code),
                (tie, even),
                (tie.next_up(), next),
            ]);
        }
        let (mut inputs, mut codes): (Vec<_>, Vec<_>) =
            cases.iter().map(|&(x, code)| (x.to_bits(), code)).unzip();
        let both = |relu| format!("neg.f32 n, $1; cvt.rn.satfinite{relu}.{format}x2.f32 $0, n, $1");
        let signed: Vec<_> = codes.iter().map(|code| (code | 0x80) << 8 | code).collect();
        assert_eq!(apply(&both(""), &inputs), signed, "{format}");
        inputs.push(f32::NAN.to_bits());
        codes.push(0x7f7f);
        assert_eq!(apply(&both(".relu"), &inputs), codes, "{format}");

        let pairs: Vec<_> = (0..finite).map(|code| (code | 0x80) << 8 | 1).collect();
        let widen = format!("cvt.rn.f16x2.{format}x2 w, $1;");
        let upper: Vec<_> = (0..finite).map(|code| (-value(code)).to_bits()).collect();
        assert_eq!(
            apply(
                &format!("{widen} mov.b32 {{l, h}}, w; cvt.f32.f16 $0, h"),
                &pairs
            ),
            upper
        );
        assert_eq!(
            apply(
                &format!("{widen} cvt.rn.satfinite.{format}x2.f16x2 $0, w"),
                &pairs
            ),
            pairs
        );
        assert_eq!(apply(&format!("{widen} mov.b32 $0, w"), &[0xff]), [0x7fff]);
    }
}

#[test]
fn modifiers_change_results() {
    let bits = f32::to_bits;
    for (assembly, input, expected) in [
        ("cvt.rna.tf32.f32 $0, $1", 0x3f80_1000, 0x3f80_2000),
        ("cvt.rn.tf32.f32 $0, $1", 0x3f80_1000, 0x3f80_0000),
        ("cvt.rz.tf32.f32 $0, $1", 0x3f80_3fff, 0x3f80_2000),
        (
            "cvt.rna.satfinite.tf32.f32 $0, $1",
            bits(f32::MAX),
            0x7f7f_e000,
        ),
        ("cvt.rn.satfinite.f16.f32 $0, $1", bits(-1e9), 0xfbff),
        (
            "cvt.rn.relu.bf16x2.f32 $0, 0f3f800000, $1",
            bits(-1.0),
            0x3f80_0000,
        ),
        ("cvt.rn.ftz.f16.f32 $0, $1", bits(6e-8), 1),
        ("cvt.rpi.ftz.s32.f32 $0, $1", 1, 0),
        ("cvt.rpi.s32.f32 $0, $1", 1, 1),
        ("set.gt.ftz.u32.f32 $0, $1, 0f00000000", 1, 0),
        (
            "setp.eq.s32 p, $1, 1; setp.gt.xor.s32 q, $1, 0, p; selp.u32 $0, 5, 6, q",
            1,
            6,
        ),
        (
            "min.xorsign.abs.f32 $0, $1, 0f40000000",
            bits(-3.0),
            bits(-2.0),
        ),
        ("max.f32 $0, $1, $1, 0f40000000", bits(1.0), bits(2.0)),
        ("copysign.f32 $0, $1, 0f40000000", bits(-1.0), bits(-2.0)),
        ("add.sat.s32 $0, $1, 010", 0x7fff_fffa, 0x7fff_ffff),
        ("add.s32 $0, $1, 010", 0, 8),
        (
            "add.cc.u32 t, $1, 1; addc.cc.u32 t, $1, 0; addc.u32 $0, 5, 0",
            !0,
            6,
        ),
        ("sub.cc.u32 t, $1, 1; subc.u32 $0, 5, 0", 0, 4),
        (
            "cvt.f64.f32 d, $1; add.rz.f64 d, d, 0d8000000000000001; mov.b64 {$0, h}, d",
            bits(1.0),
            !0,
        ),
        (
            "cvt.f64.f32 d, $1; add.rp.f64 d, d, 0d0000000000000001; mov.b64 {$0, h}, d",
            bits(1.0),
            1,
        ),
        (
            "cvt.f64.f32 d, $1; sub.rm.f64 d, d, 0d0000000000000001; mov.b64 {$0, h}, d",
            bits(-1.0),
            1,
        ),
    ] {
        assert_eq!(apply(assembly, &[input]), [expected], "{assembly}");
    }
}

#[test]
fn an_unknown_word_is_refused_by_name() {
    for name in [
        "cvt.rn.satfinite.e2m1x2.f32",
        "cvt.rs.f16x2.f32",
        "cvt.pack.sat.u16.s32",
        "addc.u32",
        "mul.rn.f32.f16",
        "mul.novel.f32",
    ] {
        let message = failure(CHECK, &plan_of(&format!("{name} $0, $1, $1"), &[0]));
        assert!(
            message.contains("cannot run") && message.contains(name),
            "{message}"
        );
    }
}
