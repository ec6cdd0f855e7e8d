//! Every intrinsic that has a twin.
//!
//! Operand `n` of each call is a vector of `n + 1` lanes and the result has 32, so a name that is
//! built from the wrong operand shows.

use genx_bindless::Options;

use crate::{assert_has, buffers, images, options, promote, wide};

const PLAIN: &str = "nounwind";
const READS: &str = "nounwind memory(read)";
const RETURNS: &str = "nounwind willreturn";
const LOADS: &str = "nounwind willreturn memory(read)";
const STORES: &str = "nounwind willreturn memory(write)";

/// Stems, operands (`s` a surface, `m` a sampler, `a` the address size), types in the new name, attributes.
type Row = (&'static str, &'static str, &'static str, &'static str);

#[rustfmt::skip]
const DATAPORT: [Row; 8] = [
    ("dword.atomic2.{add sub min max xchg and or xor imin imax fmin fmax fadd fsub}", "-s--", "v32f32.v1i32.p0.v3i32", PLAIN),
    ("dword.atomic2.{inc dec}", "-s-", "v32f32.v1i32.p0.v3i32", PLAIN),
    ("dword.atomic2.{cmpxchg fcmpwr}", "-s---", "v32f32.v1i32.p0.v3i32", PLAIN),
    ("{gather.masked.scaled2 gather4.masked.scaled2}", "--s---", "v32f32.p0.v5i32.v6i32", READS),
    ("{scatter.scaled scatter4.scaled}", "---s---", "v1i32.p0.v6i32.v7i32", PLAIN),
    ("oword.{ld}", "-s-", "v32f32.p0", READS),
    ("oword.{ld.unaligned}", "-s-", "v32f32.p0", READS),
    ("oword.{st}", "s--", "p0.v3i32", PLAIN),
];

#[rustfmt::skip]
const LSC: [Row; 4] = [
    ("lsc.{load load.quad}", "-----------s", "v32f32.v1i32.v11i32", READS),
    ("lsc.{prefetch}", "-----------s", "v1i32.v11i32", PLAIN),
    ("lsc.{store store.quad}", "------------s", "v1i32.v11i32.v12i32", PLAIN),
    ("lsc.{xatomic}", "-------------s-", "v32f32.v1i32.v11i32", PLAIN),
];

#[rustfmt::skip]
const IMAGE: [Row; 7] = [
    ("media.{ld}", "-s----", "v32f32.p0", LOADS),
    ("media.{st}", "-s-----", "p0.v7i32", STORES),
    ("{gather4.typed}", "--s----", "v32f32.v2i32.p0.v4i32", LOADS),
    ("{scatter4.typed}", "--s----", "v2i32.p0.v4i32.v7i32", STORES),
    ("typed.atomic.{add sub min max xchg and or xor imin imax}", "-s-----", "v32f32.v1i32.p0.v4i32", PLAIN),
    ("typed.atomic.{inc dec}", "-s----", "v32f32.v1i32.p0.v3i32", PLAIN),
    ("typed.atomic.{cmpxchg}", "-s------", "v32f32.v1i32.p0.v5i32", PLAIN),
];

const SAMPLE: [Row; 2] = [
    ("{sampler.load}", "----s---", "v32f32.v1i32.p0.v7i32", LOADS),
    ("{sample}", "----sm---", "v32f32.v1i32.p0.p0.v8i32", LOADS),
];

const INTERNAL_LSC: [Row; 4] = [
    ("lsc.{load load.quad}", "-a---s----", "i8", LOADS),
    ("lsc.{store store.quad}", "-a---s----", "i8", STORES),
    ("lsc.{prefetch prefetch.quad}", "-a---s---", "i8", RETURNS),
    ("lsc.{atomic}", "--a--s------", "i8", PLAIN),
];

const BLOCK_2D: [Row; 2] = [
    ("lsc.{load.2d.tgm}", "-s----", "i8", LOADS),
    ("lsc.{store.2d.tgm}", "-s-----", "i8", STORES),
];

const TYPED_QUAD: [Row; 3] = [
    ("lsc.{load.quad.tgm}", "---s-----", "i8", LOADS),
    ("lsc.{store.quad.tgm}", "---s-----", "i8", STORES),
    ("lsc.{prefetch.quad.tgm}", "---s----", "i8", RETURNS),
];

/// What stands for a surface, a sampler and an address size in a call.
type Spelled = [&'static str; 3];
const STATEFUL: Spelled = ["i32 %s", "i32 %m", "i8 2"];
const CONSTANT: Spelled = ["i32 7", "i32 1", "i8 2"];
const VARIABLES: Spelled = [
    "ptr @llvm.vc.predef.var.bss",
    "ptr @llvm.vc.predef.var.bindless.sampler",
    "i8 2",
];
const POINTERS: Spelled = ["i64 %state, i8 0", "i64 %filter, i8 0", "i8 4"];

fn operands(shape: &str, [surface, sampler, size]: Spelled) -> Vec<String> {
    let spell = |(position, letter)| match letter {
        's' => surface.to_owned(),
        'm' => sampler.to_owned(),
        'a' => size.to_owned(),
        _ => format!("<{} x i32> zeroinitializer", position + 1),
    };
    shape.chars().enumerate().map(spell).collect()
}

fn module(name: &str, operands: &[String]) -> String {
    let types: Vec<_> = (operands.iter())
        .map(|operand| operand.rsplit_once(' ').unwrap().0)
        .collect();
    let read = "call i32 @llvm.genx.rdregioni.i32.v2i32.i16(<2 x i32>";
    format!(
        "declare <32 x float> @{name}({})
         declare i32 @llvm.genx.rdregioni.i32.v2i32.i16(<2 x i32>, i32, i32, i32, i16, i32)
         define <32 x float> @f(i64 %state, i64 %filter) {{
           %x = bitcast i64 %state to <2 x i32>
           %y = bitcast i64 %filter to <2 x i32>
           %s = {read} %x, i32 0, i32 1, i32 0, i16 0, i32 undef)
           %m = {read} %y, i32 0, i32 1, i32 0, i16 0, i32 undef)
           %r = call <32 x float> @{name}({})
           ret <32 x float> %r
         }}",
        types.join(", "),
        operands.join(", ")
    )
}

/// Checks rows whose names are `old` and `new` around the stem, and counts their intrinsics.
fn check(rows: &[Row], old: &str, new: &str, on: Options, spelled: Spelled) -> usize {
    let off = options(!on.buffers && !on.efficient_64bit, on.buffers, false);
    let mut count = 0;
    for &(stems, shape, types, attributes) in rows {
        let (start, ends) = stems.trim_end_matches('}').split_once('{').unwrap();
        for stem in ends.split(' ').map(|end| format!("{start}{end}")) {
            let old = old.replace('*', &stem) + ".i8";
            let types = if spelled == POINTERS { "i8" } else { types };
            let new = format!("{}.{types}", new.replace('*', &stem));
            let source = module(&old, &operands(shape, STATEFUL));
            let output = promote(&source, on).unwrap();

            let mut expected = String::new();
            if spelled == VARIABLES {
                let [surface, sampler, _] = VARIABLES;
                expected +=
                    &format!("  call void @llvm.genx.write.predef.surface.p0({surface}, i32 %s)\n");
                if shape.contains('m') {
                    expected += &format!(
                        "  call void @llvm.vc.internal.write.predef.sampler.p0({sampler}, i32 %m)\n"
                    );
                }
            }
            let arguments = operands(shape, spelled).join(", ");
            expected +=
                &format!("  %r = call <32 x float> @{new}({arguments})\n  ret <32 x float> %r");
            assert_has(&output, &format!("i32 undef)\n{expected}"));
            assert_has(
                &output,
                &format!("Attrs: {attributes}\n; Unknown intrinsic\ndeclare <32 x float> @{new}("),
            );
            assert_eq!(output.contains("llvm.vc.predef.var"), spelled == VARIABLES);
            assert!(!output.contains(&old), "{output}");

            let constant = module(&old, &operands(shape, CONSTANT));
            for (source, options) in [
                (&source, off),
                (&source, Options::default()),
                (&constant, on),
            ] {
                if spelled != POINTERS || options != off {
                    assert_has(
                        &promote(source, options).unwrap(),
                        &format!("%r = call <32 x float> @{old}("),
                    );
                }
            }
            count += 1;
        }
    }
    count
}

#[test]
fn dataport() {
    let new = "llvm.genx.*.predef.surface";
    assert_eq!(
        check(&DATAPORT, "llvm.genx.*", new, buffers(), VARIABLES),
        25
    );
}

#[test]
fn lsc() {
    let new = "llvm.genx.*.bindless";
    assert_eq!(check(&LSC, "llvm.genx.*.bti", new, buffers(), STATEFUL), 6);
}

#[test]
fn images_and_samplers() {
    let new = "llvm.vc.internal.*.predef.surface";
    assert_eq!(check(&IMAGE, "llvm.genx.*", new, images(), VARIABLES), 17);
    assert_eq!(
        check(&SAMPLE, "llvm.vc.internal.*.bti", new, images(), VARIABLES),
        2
    );
}

#[test]
fn internal_lsc() {
    let (old, new) = ("llvm.vc.internal.*.bti", "llvm.vc.internal.*.bss");
    assert_eq!(check(&INTERNAL_LSC, old, new, buffers(), STATEFUL), 7);
    assert_eq!(check(&BLOCK_2D, old, new, images(), STATEFUL), 2);
    assert_eq!(
        check(&TYPED_QUAD, "llvm.vc.internal.*", new, images(), STATEFUL),
        3
    );
}

#[test]
fn efficient_64bit() {
    let (old, new) = ("llvm.vc.internal.*.bti", "llvm.vc.internal.*.surf");
    for on in [wide(), options(true, true, true)] {
        let rows = [&INTERNAL_LSC[..], &BLOCK_2D, &SAMPLE].concat();
        assert_eq!(check(&rows, old, new, on, POINTERS), 11);
        assert_eq!(
            check(&TYPED_QUAD, "llvm.vc.internal.*", new, on, POINTERS),
            3
        );
    }
}
