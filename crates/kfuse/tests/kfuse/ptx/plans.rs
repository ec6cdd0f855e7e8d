//! Launches of PTX: their arguments, how they fuse, what is kept, and the messages about them.

use kfuse::{Compiler, Emit, Options, Origin, Plan, Source, SourceKind};

use super::{assembled, assert_gives, fuse, plan};
use crate::support::{Folder, assert_has};

/// `out.data[i] = in.data[i] OPERATION by`, for views of a pointer, two spare words and a count.
fn kernel(name: &str, directives: &str, operation: &str) -> String {
    format!(
        ".visible .entry {name}(.param .align 8 .b8 out[32], .param .align 8 .b8 in[32], .param .b32 by) {directives} {{
            .reg .b32 i, n, x, y; .reg .b64 from, to, view; .reg .pred p;
            mov.u32 i, %ctaid.x; mov.u32 n, %ntid.x; mov.u32 x, %tid.x; mad.lo.s32 i, i, n, x;
            mov.b64 view, out; ld.param.u32 n, [view+24]; setp.ge.s32 p, i, n; @p ret;
            ld.param.u64 from, [in]; ld.param.u64 to, [view]; ld.param.b32 y, [by];
            mad.wide.s32 from, i, 4, from; mad.wide.s32 to, i, 4, to;
            ld.global.b32 x, [from]; {operation}; st.global.b32 [to], x;
        }}\n"
    )
}

/// `first` and then `second` over 60 of 64 elements. `spare` fills the words that nobody loads.
fn chain(code: &str, spare: &str) -> Plan {
    let view = |buffer| format!("{{ fields = ['{buffer}', {spare}, {{ i32 = 60 }}] }}");
    let (x, t, out) = (view("x"), view("t"), view("out"));
    let text = format!(
        "scalars = {{ by = {{ i32 = 3 }} }}
        launch = [
            {{ kernel = 'first', grid = 2, block = 32, args = [{t}, {x}, 'by'] }},
            {{ kernel = 'second', grid = 2, block = 32, args = [{out}, {t}, {{ bytes = '07000000' }}] }},
        ]
        [buffers]
        x = {{ type = 'i32', shape = [64], init = 'iota' }}
        t = {{ type = 'i32', shape = [64], temporary = true }}
        out = {{ type = 'i32', shape = [64] }}"
    );
    plan(code, &text)
}

const ZEROS: &str = "{ i64 = 0 }, { i64 = 0 }";

fn pair(first: &str, second: &str) -> Plan {
    chain(
        &(kernel("first", "", first) + &kernel("second", "", second)),
        ZEROS,
    )
}

fn expected() -> impl Iterator<Item = i32> {
    (0..64).map(|it| if it < 60 { it * 3 + 7 } else { 0 })
}

#[test]
fn buffers_inside_structs_are_followed_and_temporaries_go() {
    let fused = assert_gives(&pair("mul.lo.s32 x, x, y", "add.s32 x, x, y"), expected());
    assert_eq!(fused.plan.launches().count(), 1);
    assert!(fused.plan.buffer_named("t").is_none());
}

#[test]
fn a_neighbours_element_keeps_launches_apart() {
    let plan = pair(
        "mul.lo.s32 x, x, y",
        "setp.lt.s32 p, i, 59; @p ld.global.b32 x, [from+4]; add.s32 x, x, y",
    );
    let expected = (0..64).map(|it| if it < 60 { (it + 1).min(59) * 3 + 7 } else { 0 });
    assert_gives(&plan, expected);
}

#[test]
fn words_that_are_never_loaded_are_no_part_of_the_key() {
    let code = kernel("first", "", "mul.lo.s32 x, x, y") + &kernel("second", "", "add.s32 x, x, y");
    let (compiler, options) = (Compiler::with_disk(None), Options::default());
    let origin = |plan: &Plan| compiler.fuse(plan, &options).unwrap().origin;
    assert_eq!(origin(&chain(&code, ZEROS)), Origin::Compiled);
    let stale = chain(&code, "'t', { i64 = 140735 }");
    assert_eq!(origin(&stale), Origin::Memory);
    assert!(
        assert_gives(&stale, expected())
            .plan
            .buffer_named("t")
            .is_none()
    );

    // Here an address is indexed, so every word counts.
    let indexed = "cvt.u64.u32 from, i; and.b64 from, from, 8; add.u64 view, view, from; ld.param.u32 x, [view+8]";
    let code = kernel("first", "", "mov.b32 x, y") + &kernel("second", "", indexed);
    assert_eq!(origin(&chain(&code, ZEROS)), Origin::Compiled);
    let other = chain(&code, "{ i64 = 4 }, { i64 = 5 }");
    assert_eq!(origin(&other), Origin::Compiled);
    assert_gives(
        &other,
        (0..64).map(|it| if it < 60 { 4 + it / 8 % 2 } else { 0 }),
    );
}

#[test]
fn rounding_and_directives_stay_and_nothing_contracts() {
    let first = kernel(
        "first",
        ".maxntid 64 .minnctapersm 2",
        "ex2.approx.ftz.f32 x, x; mul.f32 x, x, y",
    );
    let second = kernel(
        "second",
        "",
        "add.f32 x, x, y; mul.ftz.f32 x, x, y; fma.rz.f32 x, x, x, y; mul.sat.f32 x, x, x",
    );
    let (fused, code) = assembled(&chain(&(first + &second), ZEROS));
    assert_eq!(fused.plan.launches().count(), 1);
    let phrases = [
        "ex2.approx.ftz",
        "mul.rn.f32",
        "add.rn.f32",
        "mul.rn.ftz.f32",
        "fma.rz.f32",
        "mul.rn.sat",
        ".minnctapersm 2",
    ];
    assert_has(&code, &phrases);
    assert_eq!(code.matches("fma").count(), 1, "{code}");
}

#[test]
fn an_unknown_instruction_keeps_its_kernel_apart_and_its_version() {
    let with_version = |second: &str| {
        let mut plan = pair("mul.lo.s32 x, x, y", second);
        let text = String::from_utf8(plan.sources[0].bytes().unwrap().into_owned()).unwrap();
        plan.sources[0] =
            Source::from_memory("kernels", SourceKind::Ptx, text.replace("8.8", "12.3"));
        fuse(&plan, Emit::Native).unwrap()
    };
    let known = with_version("sad.s32 x, x, y, y");
    assert_eq!(known.plan.launches().count(), 1);
    assert_has(&String::from_utf8_lossy(&known.code), &[".version 8.0"]);

    let register = with_version("mov.u32 x, %clock");
    assert_has(&String::from_utf8_lossy(&register.code), &[".version 8.0"]);
    for newer in [
        "mov.u32 x, %novel_id",
        ".reg .b16 h; cvt.rn.bf16x2.e4m3x2 x, h",
    ] {
        let code = with_version(newer).code;
        assert_has(&String::from_utf8_lossy(&code), &[".version 12.3"]);
    }

    let novel = with_version("frobnicate.sync::far.b32 x, [to+4], y");
    assert_eq!(novel.plan.launches().count(), 2);
    assert_has(
        &String::from_utf8_lossy(&novel.code),
        &[".version 12.3", "frobnicate.sync::far.b32 %r"],
    );
    assert_has(&format!("{:?}", novel.report), &["frobnicate"]);
}

#[test]
fn an_unknown_directive_is_refused_only_where_it_is_launched() {
    let good = kernel("first", "", "mul.lo.s32 x, x, y") + &kernel("second", "", "add.s32 x, x, y");
    let idle = kernel("idle", ".novel 3", "add.s32 x, x, undeclared");
    assert_gives(&chain(&(good + &idle), ZEROS), expected());
    let code = kernel("first", ".novel 3", "not.b32 x, x") + &kernel("second", "", "not.b32 x, x");
    let error = fuse(&chain(&code, ZEROS), Emit::Llvm).unwrap_err();
    assert_has(&error.to_string(), &["ptx.novel"]);
}

#[test]
fn a_variable_can_be_a_buffer() {
    let code = ".const .align 4 .b8 _ZN3ops4gainE[16] = {9};
        .entry k(.param .u64 out) {
            .reg .b32 i, x; .reg .b64 at, to;
            mov.u32 i, %tid.x; mov.u64 at, _ZN3ops4gainE; mad.wide.u32 at, i, 4, at; xor.b64 at, at, 4;
            ld.const.u32 x, [at]; ld.const.u32 i, [_ZN3ops4gainE+12]; add.u32 x, x, i;
            ld.param.u64 to, [out]; mov.u32 i, %tid.x; mad.wide.u32 to, i, 4, to; st.u32 [to], x;
        }";
    let text = "launch = [{ kernel = 'k', grid = 1, block = 4, args = ['out'] }]
        [buffers]
        gain = { type = 'i32', shape = [4], init = 'iota', symbol = 'gain' }
        out = { type = 'i32', shape = [4] }";
    assert_gives(&plan(code, text), [4, 3, 6, 5]);
}

#[test]
fn a_table_of_pointers_in_a_depot_is_followed() {
    let code = ".entry first(.param .align 8 .b8 list[16]) {
            .local .align 8 .b8 depot[16]; .reg .b32 i, j; .reg .b64 base, a, b;
            mov.u64 base, depot; ld.param.v2.u64 {a, b}, [list]; st.local.u64 [base], a; st.local.u64 [base+8], b;
            mov.u32 j, %ctaid.x; mad.wide.u32 base, j, 8, base; ld.local.u64 a, [base];
            mov.u32 i, %tid.x; mad.wide.u32 a, i, 4, a; add.u32 j, j, i; st.global.u32 [a], j;
        }
        .entry second(.param .u64 out) {
            .reg .b32 i, x; .reg .b64 a;
            ld.param.u64 a, [out]; mov.u32 i, %tid.x; mad.wide.u32 a, i, 4, a; st.global.u32 [a], i;
        }";
    let text = "buffers = { out = { type = 'i32', shape = [12] } }
        launch = [
            { kernel = 'first', grid = 2, block = 4, args = [{ fields = ['out', { buffer = 'out', offset = 4 }] }] },
            { kernel = 'second', grid = 1, block = 4, args = [{ buffer = 'out', offset = 8 }] },
        ]";
    let fused = assert_gives(&plan(code, text), [0, 1, 2, 3, 1, 2, 3, 4, 0, 1, 2, 3]);
    assert_eq!(fused.plan.launches().count(), 1, "{:?}", fused.report);
}

/// `first` and `second` in sources of their own, each after some declarations.
fn two_sources([first, second]: [(&str, &str); 2]) -> Plan {
    let mut plan = chain("", ZEROS);
    let source = |name, (outside, operation)| {
        let code = format!(
            "{}{outside}\n{}",
            super::HEADER,
            kernel(name, "", operation)
        );
        Source::from_memory(name, SourceKind::Ptx, code)
    };
    plan.sources = vec![source("first", first), source("second", second)];
    plan
}

#[test]
fn an_exported_function_is_raised_only_if_some_source_needs_it() {
    let library = ".global .texref image;
        .visible .func idle() { .reg .f32 f; tex.1d.v4.f32.f32 {f, f, f, f}, [image, {f}]; ret; }
        .visible .func (.reg .b32 sum) plus(.reg .b32 a, .reg .b32 b) { add.s32 sum, a, b; ret; }";
    let import = ".extern .func (.reg .b32 sum) plus(.reg .b32 a, .reg .b32 b);";
    let plan = two_sources([
        (library, "mul.lo.s32 x, x, y"),
        (import, "call (x), plus, (x, y)"),
    ]);
    assert_eq!(assert_gives(&plan, expected()).plan.launches().count(), 1);
}

#[test]
fn dynamic_memory_keeps_the_alignment_that_any_source_states() {
    let uses = "mov.u32 n, %clock; st.shared.u32 [spare], n";
    let plan = two_sources([
        (".extern .shared .align 16 .b8 spare[];", uses),
        (".extern .shared .align 1024 .b8 spare[];", uses),
    ]);
    assert_has(&assembled(&plan).1, &[".align 1024 .b8 spare"]);
}

#[test]
fn part_of_an_address_does_not_tell_where_a_loaded_pointer_leads() {
    let kernel = |name: &str, body: &str| {
        format!(
            ".entry {name}(.param .u64 one, .param .u64 other) {{
                .reg .b64 a, b, c; .reg .b32 i; ld.param.u64 a, [one]; ld.param.u64 b, [other];
                mov.u32 i, %tid.x; mul.wide.u32 c, i, 4; {body}
            }}"
        )
    };
    let text = "launch = [
            { kernel = 'keep', grid = 1, block = 1, args = ['table', 't'] },
            { kernel = 'copy', grid = 1, block = 4, args = ['t', 'x'] },
            { kernel = 'through', grid = 1, block = 4, args = ['table', 'x'] },
            { kernel = 'copy', grid = 1, block = 4, args = ['out', 't'] },
        ]
        [buffers]
        table = { type = 'u64', shape = [1], temporary = true }
        x = { type = 'i32', shape = [4], init = 'iota' }
        t = { type = 'i32', shape = [4], temporary = true }
        out = { type = 'i32', shape = [4] }";
    let copy = "add.u64 a, a, c; add.u64 b, b, c; ld.global.u32 i, [b]; st.global.u32 [a], i;";
    for offset in [
        "add.u64 c, b, c; and.b64 c, c, 12;",
        "xor.b64 c, b, c; sub.u64 c, c, b;",
    ] {
        let through =
            format!("ld.global.u64 a, [a]; {offset} add.u64 a, a, c; st.global.u32 [a], 7;");
        let code = kernel("keep", "st.global.u64 [a], b;")
            + &kernel("copy", copy)
            + &kernel("through", &through);
        assert_gives(&plan(&code, text), [7; 4]);
    }
}

#[test]
fn assertions_and_atomics_of_vectors_fuse() {
    let fails = ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);";
    let asserts = "mul.lo.s32 x, x, y; setp.lt.s32 p, x, 0; @p call __assertfail, (0, 0, 0, 0, 1)";
    // Sums of zeros leave these small integers as they are.
    let updates = "mov.b32 n, 0; red.global.add.noftz.f16x2 [from], n;
        atom.acq_rel.gpu.global.add.noftz.v2.f16 {low, high}, [from], {zero, zero}; mov.b32 x, {low, high}; add.s32 x, x, y";
    let updates = format!(".reg .b16 low, high, zero; mov.b16 zero, 0; {updates}");
    let fused = assert_gives(&two_sources([(fails, asserts), ("", &updates)]), expected());
    assert_eq!(fused.plan.launches().count(), 1, "{:?}", fused.report);
}

#[test]
fn a_loop_of_one_round_is_computed_again_for_a_neighbour() {
    let code = ".entry triple(.param .u64 out, .param .u64 in) {
            .reg .b32 i, n, x; .reg .b64 a, b; .reg .pred p;
            mov.u32 i, %ctaid.x; mov.u32 x, %tid.x; mad.lo.u32 i, i, 256, x; mov.u32 n, %nctaid.x;
            again: ld.param.u64 a, [out]; ld.param.u64 b, [in]; mad.wide.u32 a, i, 4, a; mad.wide.u32 b, i, 4, b;
            ld.global.u32 x, [b]; mul.lo.u32 x, x, 3; st.global.u32 [a], x;
            mad.lo.u32 i, n, 256, i; setp.lt.u32 p, i, 4096; @p bra again;
        }
        .entry pairs(.param .u64 out, .param .u64 in) {
            .reg .b32 i, x, y; .reg .b64 a, b;
            mov.u32 i, %ctaid.x; mov.u32 x, %tid.x; mad.lo.u32 i, i, 63, x;
            ld.param.u64 a, [out]; ld.param.u64 b, [in]; mad.wide.u32 a, i, 4, a; mad.wide.u32 b, i, 4, b;
            ld.global.u32 x, [b]; ld.global.u32 y, [b+4]; add.u32 x, x, y; st.global.u32 [a], x;
        }";
    let text = "launch = [
            { kernel = 'triple', grid = 16, block = 256, args = ['t', 'x'] },
            { kernel = 'pairs', grid = 65, block = 63, args = ['out', 't'] },
        ]
        [buffers]
        x = { type = 'i32', shape = [4096], init = 'iota' }
        t = { type = 'i32', shape = [4096], temporary = true }
        out = { type = 'i32', shape = [4095] }";
    let fused = assert_gives(&plan(code, text), (0..4095).map(|it| 6 * it + 3));
    assert_eq!(fused.plan.launches().count(), 1, "{:?}", fused.report);
}

#[test]
fn sums_of_mixed_widths_run() {
    let mixed =
        ".reg .b16 two; mov.b16 two, 0x4000; cvt.rn.f32.s32 x, x; fma.rn.f32.f16 x, two, two, x;
        sub.f32.bf16 x, two, x; cvt.rzi.s32.f32 x, x; sub.s32 x, 5, x";
    let mut plan = pair("mul.lo.s32 x, x, y", mixed);
    plan.arch = Some("sm_100".to_owned());
    assert_gives(&plan, expected());
}

#[test]
fn arguments_must_fill_their_parameters() {
    let code = kernel("first", "", "not.b32 x, x") + &kernel("second", "", "not.b32 x, x");
    for (spare, phrase) in [
        ("{ i64 = 0 }", "takes 32 bytes, but the launch gives 24"),
        ("1, 2", "state it, as in `{ i32 = 1 }`"),
    ] {
        let error = fuse(&chain(&code, spare), Emit::Llvm).unwrap_err();
        assert_has(&error.to_string(), &["argument 1", phrase]);
    }
}

#[test]
fn the_command_says_what_is_wrong_with_a_source() {
    let folder = Folder::with("kernels.ll", "cut.ptx");
    let code = format!("{}{}", super::HEADER, kernel("scale", "", "not.b32 x, x"));
    folder.write("cut.ptx", &code[..code.find("[from]").unwrap() + 3]);
    (folder.kfuse("fuse plan.toml -o out")).fails(2, &["cut.ptx", "line 10", "cut short"]);

    folder.write("cut.ptx", b"\x7fELF\x02\x01");
    (folder.kfuse("fuse plan.toml -o out")).fails(2, &["cut.ptx", "cubin", "-ptx"]);
    folder.write("cut.ptx", b"\xff\xfe.\0v\0");
    (folder.kfuse("init cut.ptx")).fails(2, &["UTF-16"]);
    folder.write(
        "cut.ptx",
        format!("\u{feff}{}\0\r\n", code.replace('\n', "\r\n")),
    );
    folder.kfuse("init cut.ptx").succeeds();

    let triton = "define ptx_kernel void @scale() {\n%id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\nret void\n}";
    let folder = Folder::new();
    folder.write("kernels.ll", triton);
    (folder.kfuse("fuse plan.toml -o out"))
        .fails(2, &["has no `target triple`", "Triton's", "nvptx"]);
    folder.write("scale.llir", triton);
    folder
        .kfuse("init scale.llir")
        .fails(2, &["Triton's", ".ptx"]);
}

#[test]
fn init_finds_the_fields_of_a_struct() {
    let folder = Folder::new();
    let code = format!(
        "{}{}",
        super::HEADER,
        kernel("scale", ".reqntid 128", "add.f32 x, x, y")
    );
    folder.write("scale.ptx", code);
    let text = folder.kfuse("init scale.ptx").succeeds();
    let fields =
        r#"{ fields = ["scale_1_0", { i64 = 0 }, { i64 = 0 }, { i32 = 0 }, { i32 = 0 }] }"#;
    assert_has(&text, &[fields, "block = [128]", "scale_3 = { f32 = 1.0 }"]);
    folder.write("plan.toml", text);
    folder.kfuse("check plan.toml").succeeds();
}
