//! Each instruction that computes means the same to the raiser as to `host`, which share no code for it.

use super::{Results, plan, three_ways};

/// Edges of integers, of counts, of `f32` in the low half, and of `f64`.
#[rustfmt::skip]
const EDGES: [u64; 24] = [
    0, 1, 7, 15, 16, 31, 32, 33, 63, 64, 0x104, 0x1_0003, 0x7fff, 0xffff_8000, u64::MAX, 1 << 63,
    0x7fff_ffff_7fff_ffff, 0x3ff8_0000_8000_0000, 0xc004_0000_3fc0_0000, 0x7ff0_0000_c020_0000,
    0x4330_0000_7f80_0000, 0x0010_0000_0080_0000, 0x9e37_79b9_807f_4a7c, 0x1234_5678_4f3c_def1,
];

/// Each word of `pattern` such as `<s32 u32>` gives one form for each of its choices. `#` is then the
/// number that the last choice ends with.
fn forms(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('<') else {
        return vec![pattern.replace(".-", "")];
    };
    let (choices, after) = rest.split_once('>').unwrap();
    let each = |choice: &str| {
        let bits = choice
            .rsplit(|it: char| !it.is_ascii_digit())
            .next()
            .unwrap();
        let after = if after.contains('<') {
            after.to_owned()
        } else {
            after.replace('#', bits)
        };
        forms(&format!("{before}{choice}{after}"))
    };
    choices.split(' ').flat_map(each).collect()
}

/// What each piece of code leaves for each triple of inputs, in all three ways. The inputs are `a`,
/// `b` and `c` with a width, or as predicates `ap`, `bp` and `cp`. The result is `d` with a width, or `dp`.
fn evaluate(pieces: &[String], inputs: &[[u64; 3]]) -> [Vec<u64>; 3] {
    let mut code = ".entry k(.param .u64 inputs, .param .u64 results) {
        .reg .b64 a64, b64, c64, d64, from, to; .reg .b32 a32, b32, c32, d32, id, t, u;
        .reg .b16 a16, b16, c16, d16, h, i; .reg .pred ap, bp, cp, dp, p, q;
        ld.param.u64 from, [inputs]; ld.param.u64 to, [results]; mov.u32 id, %ctaid.x;
        mad.wide.u32 from, id, 24, from; mad.wide.u32 to, id, 8, to;"
        .to_owned();
    for (name, at) in [('a', 0), ('b', 8), ('c', 16)] {
        for bits in [16, 32, 64] {
            code += &format!("ld.global.b{bits} {name}{bits}, [from+{at}];");
        }
        code += &format!("and.b32 t, {name}32, 1; setp.ne.u32 {name}p, t, 0;\n");
    }
    for (index, piece) in pieces.iter().enumerate() {
        let bits = ["d16", "d64"]
            .iter()
            .find(|it| piece.contains(**it))
            .map_or("32", |it| &it[1..]);
        let truth = if piece.contains(" dp") {
            "selp.u32 d32, 1, 0, dp;"
        } else {
            ""
        };
        let at = index * inputs.len() * 8;
        code += &format!("{piece}; {truth} st.global.b{bits} [to+{at}], d{bits};\n");
    }
    let (threads, count) = (inputs.len(), pieces.len());
    let text = format!(
        "buffers = {{ in = {{ type = 'u64', shape = [{threads}, 3] }}, out = {{ type = 'u64', shape = [{count}, {threads}] }} }}
        launch = [{{ kernel = 'k', grid = {threads}, block = 1, args = ['in', 'out'] }}]"
    );
    let bytes = inputs.as_flattened().iter().flat_map(|it| it.to_le_bytes());
    let inputs = Results::from([("in".to_owned(), bytes.collect())]);
    let words = |results: Results| {
        results["out"]
            .as_chunks()
            .0
            .iter()
            .map(|it| u64::from_le_bytes(*it))
            .collect()
    };
    three_ways(&plan(&(code + "}"), &text), &inputs)
        .0
        .map(words)
}

/// `are_floats` lets one NaN stand for another.
fn assert_agree(patterns: &[&str], are_floats: bool) {
    let pieces: Vec<_> = patterns.iter().flat_map(|it| forms(it)).collect();
    let count = EDGES.len();
    let triple = |it: usize| {
        [
            it,
            it / count,
            5 * it + 7 * (it / count) + it / (count * count),
        ]
    };
    let inputs: Vec<_> = (0..2 * count * count)
        .map(|it| triple(it).map(|at| EDGES[at % count]))
        .collect();
    let [own, raised, last] = evaluate(&pieces, &inputs);
    let mut wrong = Vec::new();
    for (index, piece) in pieces.iter().enumerate() {
        let is_nan = |bits: u64| match () {
            () if piece.contains("d64") => f64::from_bits(bits).is_nan(),
            () if piece.contains("d16") => bits & 0x7fff > 0x7c00,
            () => f32::from_bits(bits as u32).is_nan(),
        };
        wrong.extend(
            (index * inputs.len()..)
                .zip(&inputs)
                .find_map(|(at, input)| {
                    let found = [own[at], raised[at], last[at]];
                    let is_same =
                        found == [own[at]; 3] || are_floats && found.into_iter().all(is_nan);
                    (!is_same).then(|| format!("`{piece}` of {input:x?} gives {found:x?}"))
                }),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn integer_arithmetic_agrees() {
    assert_agree(
        &[
            "<add sub min max mul.lo mul.hi div rem>.<s16 u16 s32 u32 s64 u64> d#, a#, b#",
            "mad.<lo hi>.<s16 u16 s32 u32 s64 u64> d#, a#, b#, c#",
            "mul.wide.<s16 u16> d32, a16, b16",
            "mul.wide.<s32 u32> d64, a32, <b32 -3>",
            "mad.wide.<s16 u16> d32, a16, b16, c32",
            "mad.wide.<s32 u32> d64, a32, b32, c64",
            "<mul24.lo mul24.hi>.<s32 u32> d32, a32, b32",
            "mad24.lo.<s32 u32> d32, a32, b32, c32",
            "<add.sat sub.sat min.relu max.relu>.s32 d32, a32, b32",
            "<abs neg>.<s16 s32 s64> d#, a#",
            "<add.cc sub.cc>.u32 t, a32, b32; <addc subc addc.cc subc.cc>.u32 u, c32, a32; addc.u32 d32, u, u",
            "<add.cc sub.cc>.u64 d64, a64, b64; <addc subc>.cc.u64 d64, c64, b64; subc.u64 d64, d64, 0",
            "mad.<lo hi>.cc.u32 t, a32, b32, c32; madc.<lo hi>.cc.s32 t, a32, b32, t; addc.u32 d32, t, t",
            "add.cc.u32 t, a32, b32; @cp add.cc.u32 t, a32, a32; addc.u32 d32, 0, 0",
        ],
        false,
    );
}

#[test]
fn bits_and_shifts_agree() {
    assert_agree(
        &[
            "<and or xor>.<b16 b32 b64> d#, a#, b#",
            "<not cnot>.<b16 b32 b64> d#, a#",
            "<popc clz>.<b32 b64> d32, a#",
            "brev.<b32 b64> d#, a#",
            "<shl.b16 shr.u16 shr.s16> d16, a16, <b32 15 16 65537>",
            "<shl.b32 shr.u32 shr.s32> d32, a32, <b32 31 32 -1>",
            "<shl.b64 shr.u64 shr.s64> d64, a64, <b32 63 64 256>",
            "shf.<l r>.<wrap clamp>.b32 d32, a32, b32, <c32 32 5>",
            "bfe.<s32 u32 s64 u64> d#, a#, b32, c32",
            "bfe.<s32 u32> d32, a32, <0 28 40>, <0 8 32>",
            "bfi.<b32 b64> d#, a#, c#, b32, c32",
            "bfi.b64 d64, a64, b64, <0 32 260>, <32 64>",
            "prmt.b32 d32, a32, b32, <c32 0x9b71>",
            "prmt.b32.<f4e b4e rc8 ecl ecr rc16> d32, a32, b32, c32",
            "mov.b64 d64, {a32, b32}",
            "mov.b64 d64, {a16, b16, c16, a16}",
            "mov.b64 {_, d32}, a64",
            "mov.b32 {h, i}, a32; sub.s16 d16, h, i",
            "cvt.<s8 u8 s16 u16 s32 u32 s64 u64>.<s8 u8 s16 u32 s32 u64> d64, a64",
        ],
        false,
    );
}

#[test]
fn comparisons_and_guards_agree() {
    assert_agree(
        &[
            "setp.<eq ne lt le gt ge>.<s16 u16 s32 u32 s64 u64> dp, a#, b#",
            "setp.<lo ls hi hs>.u32 dp, a32, b32",
            "setp.<eq ne lt le gt ge equ neu ltu leu gtu geu num nan>.<f32 ftz.f32 f64> dp, a#, b#",
            "setp.<eq gt leu>.ftz.f32 dp, a32, <0f00000000 0f00000007 0f00800000 0f80800000 0f7F800000>",
            "setp.lt.<and or xor>.s32 p|q, a32, b32, <cp !cp>; selp.u32 t, 1, 0, p; selp.u32 u, 2, 0, q; or.b32 d32, t, u",
            "setp.lt.f32 _|q, a32, b32; mov.pred dp, q",
            "mov.pred p, cp; setp.lt.and.s32 p|q, a32, b32, p; mov.pred dp, q",
            "set.<lt.u32.s32 gtu.f32.f32 ge.s32.u32> d32, a32, b32",
            "set.ne.xor.u32.s64 d32, a64, b64, !cp",
            "<and or xor>.pred dp, ap, <bp !bp 1>",
            "not.pred dp, ap",
            "selp.<b16 b32 f64> d#, a#, b#, cp",
            "slct.<b32.s32 b32.f32 ftz.b32.f32> d32, a32, b32, c32",
            "mov.b32 d32, c32; <@ap @!ap> <add.s32 div.u32 mul24.hi.u32> d32, d32, b32",
            "mov.pred p, ap; mov.pred q, bp; @p setp.lt.s32 p|q, a32, b32; xor.pred dp, p, q",
        ],
        false,
    );
}

#[test]
fn floats_agree() {
    assert_agree(
        &[
            "<add sub mul>.<- rn rz rm rp>.<f32 ftz.f32> d32, a32, b32",
            "<add sub mul add.rz sub.rm div.rn>.f64 d64, a64, b64",
            "<add sub mul>.<sat ftz.sat>.f32 d32, a32, b32",
            "div.<rn rz rp>.<f32 ftz.f32> d32, a32, b32",
            "<fma mad>.<rn.f32 rm.f32 rn.ftz.f32 rm.ftz.f32 rn.f64> d#, a#, b#, c#",
            "<sqrt rcp>.<rn.f32 rp.f32 rn.ftz.f32 rn.f64> d#, a#",
            "<min max>.<f32 ftz.f32 NaN.f32 f64> d#, a#, b#",
            "<abs neg>.<f32 ftz.f32 f64> d#, a#",
            "copysign.<f32 f64> d#, a#, b#",
            "mul.f32 t, a32, b32; add.f32 d32, t, c32",
            "add.<f32 sat.f32> d32, a32, <0.1 -1.5e-3 0d3FB999999999999A>",
            "cvt.<rn rz>.f32.<s16 u16 s32 u32 s64 u64> d32, a#",
            "cvt.rn.f64.<s32 u64> d64, a#",
            "cvt.<rni rzi rmi rpi>.<f32.f32 ftz.f32.f32 f64.f64> d#, a#",
            "cvt.<- ftz>.f64.f32 d64, a32",
            "cvt.<rn rn.ftz rz>.f32.f64 d32, a64",
            "cvt.f32.f16 d32, a16",
            "cvt.rn.f16.f32 d16, a32",
            "<add mul>.f16 d16, a16, b16",
        ],
        true,
    );
}

/// The results are worked out from the ISA's definitions, and for the mixed carry from `ptxas`'s code.
#[test]
fn edges_have_the_results_of_the_isa() {
    #[rustfmt::skip]
    let cases: &[(&str, [u64; 3], u64)] = &[
        ("shl.b32 d32, a32, b32", [1, 32, 0], 0),
        ("shr.s32 d32, a32, b32", [0x8000_0000, 200, 0], 0xffff_ffff),
        ("shr.u16 d16, a16, b32", [0x8000, 0x1_0001, 0], 0),
        ("shf.l.clamp.b32 d32, a32, b32, c32", [5, 9, 40], 5),
        ("bfe.s32 d32, a32, b32, c32", [0x8000_0000, 40, 1], 0xffff_ffff),
        ("bfe.s32 d32, a32, b32, c32", [0xf0, 0x104, 4], 0xffff_ffff),
        ("bfe.s32 d32, a32, b32, c32", [0xffff_ffff, 4, 0], 0),
        ("bfi.b32 d32, a32, b32, 28, 8", [0xab, 0x1234_5678, 0], 0xb234_5678),
        ("bfind.s32 d32, a32", [0xffff_ff00, 0, 0], 7),
        ("bfind.shiftamt.u64 d32, a64", [0, 0, 0], 0xffff_ffff),
        ("bmsk.wrap.b32 d32, a32, b32", [33, 2, 0], 6),
        ("szext.clamp.s32 d32, a32, b32", [0x80, 8, 0], 0xffff_ff80),
        ("dp2a.hi.s32.u32 d32, a32, b32, c32", [0xffff_0002, 0x0503_0000, 10], 11),
        ("cvt.s8.s32 d32, a32", [0x180, 0, 0], 0xffff_ff80),
        ("cvt.u16.s8 d32, a32", [0x80, 0, 0], 0xff80),
        ("cvt.sat.u8.s32 d32, a32", [0xffff_ffff, 0, 0], 0),
        ("cvt.rzi.s32.f32 d32, a32", [0x7f00_0000, 0, 0], 0x7fff_ffff),
        ("mov.b32 t, 0f7F000000; cvt.rzi.u32.f32 d32, t", [0; 3], 0xffff_ffff),
        ("cvt.sat.f32.f32 d32, a32", [0x7fc0_0000, 0, 0], 0),
        ("add.ftz.f32 d32, a32, b32", [0x807f_ffff, 0x8000_0001, 0], 0x8000_0000),
        ("mov.b32 t, 7; add.ftz.f32 d32, t, t", [0; 3], 0),
        ("add.f32 d32, a32, b32", [7, 7, 0], 14),
        ("div.u32 d32, 1, 0", [0; 3], 0xffff_ffff),
        ("div.s32 d32, 0x80000000, -1", [0; 3], 0x8000_0000),
        ("sub.rm.f32 d32, a32, b32", [0x3f80_0000, 0x3f80_0000, 0], 0x8000_0000),
        ("min.f32 d32, a32, b32", [0, 0x8000_0000, 0], 0x8000_0000),
        ("copysign.f32 d32, a32, b32", [0x8000_0000, 0x3f80_0000, 0], 0xbf80_0000),
        ("testp.normal.f32 dp, a32", [0; 3], 1),
        ("sub.cc.u32 t, a32, b32; subc.u32 d32, 0, 0", [1, 2, 0], 0xffff_ffff),
        ("sub.cc.u32 t, a32, b32; addc.u32 d32, 0, 0", [2, 1, 0], 1),
        ("ld.global.s8 d64, [from]", [0x180, 0, 0], 0xffff_ffff_ffff_ff80),
        ("ld.global.b16 d32, [from]", [0xffff_ffff, 0, 0], 0xffff),
        ("ld.global.v2.s16 {t, d32}, [from]", [0x8001_0002, 0, 0], 0xffff_8001),
        ("mov.u32 d32, (-7 % 4) + (-8 >> 1) * 0x100 + 010", [0; 3], 0xffff_fc09),
        ("{ .reg .v2 .b32 v; mov.v2.b32 v, {a32, b32}; mov.v2.b32 {v.x, v.y}, {v.y, v.x}; mov.b64 d64, v; }", [1, 2, 0], 0x1_0000_0002),
        ("{ .reg .b8 x, y; mov.b16 {x, y}, a16; cvt.rz.f32.s8 d32, y; }", [0xfe00, 0, 0], 0xc000_0000),
    ];
    let pieces: Vec<_> = cases.iter().map(|it| it.0.to_owned()).collect();
    let inputs: Vec<_> = cases.iter().map(|it| it.1).collect();
    let found = evaluate(&pieces, &inputs);
    for (index, (piece, _, expected)) in cases.iter().enumerate() {
        let own = found.each_ref().map(|it| it[index * (cases.len() + 1)]);
        assert_eq!(own, [*expected; 3], "{piece}");
    }
}
