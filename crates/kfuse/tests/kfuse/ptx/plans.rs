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
