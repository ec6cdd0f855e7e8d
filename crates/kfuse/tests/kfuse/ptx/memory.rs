//! Addresses, variables, calls, control flow and cooperation, against results worked out by hand.

use kfuse::Plan;

use super::{assembled, assert_gives, plan};
use crate::support::assert_has;

/// One block of `threads` runs `body`, which finds its id in `id`, and leaves in `r0` what is stored
/// at `at`, its element of `out`. `start` is the generic address of `out`, and `in` has 0, 1, 2 and so on.
fn one_block(outside: &str, body: &str, threads: u32, keys: &str) -> Plan {
    let code = format!(
        "{outside}
        .visible .entry k(.param .u64 results, .param .u64 inputs) {{
            .reg .b32 id, r<8>; .reg .b64 start, in, at, w<8>; .reg .pred p, q;
            ld.param.u64 start, [results]; ld.param.u64 in, [inputs]; mov.u32 id, %tid.x;
            cvta.to.global.u64 at, start; mad.wide.u32 at, id, 4, at;
            {body}
            st.global.u32 [at], r0;
        }}"
    );
    let text = format!(
        "buffers = {{ out = {{ type = 'i32', shape = [{threads}] }}, in = {{ type = 'i32', shape = [64], init = 'iota' }} }}
        launch = [{{ kernel = 'k', grid = 1, block = {threads}, args = ['out', 'in'] {keys} }}]"
    );
    plan(&code, &text)
}

fn code_of(outside: &str, body: &str) -> String {
    assembled(&one_block(outside, body, 32, "")).1
}

#[test]
fn shared_addresses_of_either_width_reach_static_and_dynamic_arrays() {
    let body = "
        .shared .align 1 .b8 odd[3]; .shared .align 1 .b8 tile[64];
        st.shared.u8 [odd+2], 9;
        mov.u32 r1, tile; mad.lo.u32 r2, id, 4, r1; st.shared.u32 [r2], id;
        mov.u64 w0, spare; mad.wide.u32 w1, id, 4, w0; mul.lo.u32 r3, id, 100; st.shared.u32 [w1], r3;
        bar.sync 0;
        xor.b32 r4, r2, 4; ld.shared.u32 r0, [r4];
        shl.b32 r5, id, 2; sub.u32 r5, r1, r5; add.u32 r5, r5, 64; ld.shared.u32 r6, [r5+-4];
        mad.lo.u32 r0, r6, 10000, r0;
        cvt.u64.u32 w2, r1; cvta.shared.u64 w2, w2; cvta.to.shared.u64 w3, w2; ld.shared.u32 r6, [w3+8];
        add.u32 r0, r0, r6;
        cvta.shared.u64 w4, w1; ld.u32 r6, [w4]; add.u32 r0, r0, r6;
        ld.shared.u8 r6, [odd+2]; add.u32 r0, r0, r6;";
    let plan = one_block(
        ".extern .shared .align 16 .b8 spare[];",
        body,
        16,
        ", shared = 64",
    );
    assert_gives(
        &plan,
        (0..16).map(|id| (id ^ 1) + 10000 * (15 - id) + 2 + 100 * id + 9),
    );
}

#[test]
fn a_generic_address_may_lead_to_any_memory() {
    let body = "
        .shared .u32 cell; .local .u32 own;
        st.shared.u32 [cell], 20; st.local.u32 [own], 30; bar.sync 0;
        add.u64 w0, in, 40; setp.eq.u32 p, id, 1; @p cvta.shared.u64 w0, cell;
        setp.eq.u32 p, id, 2; @!p bra skip; mov.u64 w1, own; cvta.local.u64 w0, w1;
        skip: setp.eq.u32 p, id, 3; @p cvta.const.u64 w0, table+4;
        ld.u32 r0, [w0]; isspacep.shared q, w0; @q neg.s32 r0, r0;";
    assert_gives(
        &one_block(".const .u32 table[] = {1, 40};", body, 4, ""),
        [10, -20, 30, 40],
    );
}

#[test]
fn a_local_depot_becomes_registers_unless_it_is_indexed() {
    for (bits, widen) in [(64, "mov.u64 w1, w0;"), (32, "cvt.u64.u32 w1, r7;")] {
        let base = if bits == 64 { "w0" } else { "r7" };
        let filled = format!(
            ".local .align 16 .b8 depot[16]; mov.u{bits} {base}, depot; {widen} cvta.local.u64 w1, w1;
            st.local.v2.u32 [{base}], {{id, 5}}; or.b64 w2, w1, 8; st.u32 [w2], 6; st.u32 [w1+12], 7;"
        );
        let indexed =
            "mad.wide.u32 w3, id, 4, w1; cvta.to.local.u64 w3, w3; ld.local.u32 r0, [w3];";
        assert_gives(
            &one_block("", &format!("{filled} {indexed}"), 4, ""),
            [0, 5, 6, 7],
        );
        let fixed =
            format!("{filled} ld.local.u32 r0, [{base}+8]; ld.u32 r1, [w1]; add.u32 r0, r0, r1;");
        let fused = assert_gives(&one_block("", &fixed, 4, ""), [6, 7, 8, 9]);
        assert!(
            !String::from_utf8_lossy(&fused.code).contains(".local"),
            "{bits} bits"
        );
    }
}

#[test]
fn an_address_that_passes_from_one_buffer_to_another_is_not_taken_for_the_first() {
    let through_depot = ".local .align 8 .b8 depot[8]; mov.u64 w3, depot; st.local.u64 [w3], w0; ld.local.u64 w0, [w3];";
    let same = ".func (.param .b64 y) same(.param .b64 x) { .reg .b64 w; ld.param.b64 w, [x]; st.param.b64 [y], w; }";
    let through_call = "{ .param .b64 x; .param .b64 y; st.param.b64 [x], w0; call (y), same, (x); ld.param.b64 w0, [y]; }";
    for detour in ["", through_depot, through_call] {
        let body = format!(
            "sub.u64 w0, in, start; {detour} st.global.u32 [at], 77; add.u64 w1, at, w0; st.global.u32 [w1], 5;
            mad.wide.u32 w2, id, 4, in; ld.global.u32 r0, [w2]; ld.global.u32 r1, [at]; add.u32 r0, r0, r1;"
        );
        assert_gives(&one_block(same, &body, 4, ""), [82; 4]);
    }
}

#[test]
fn what_a_guard_skips_cannot_go_wrong() {
    let check =
        ".func check(.reg .b32 x) { .reg .pred p; setp.lt.u32 p, x, 9; @p ret; trap; exit; }";
    let body = "
        mov.u32 r0, 7; setp.ne.u32 p, id, 0; @p div.u32 r0, 12, id; @p rem.s32 r1, 5, id; @p add.u32 r0, r0, r1;
        div.s32 r1, 0, id; selp.b32 r1, r1, 0, p; add.u32 r0, r0, r1;
        mov.u64 w0, 0; setp.gt.u32 q, id, 9; @q ld.global.u32 r0, [w0]; @q trap; call check, (id);";
    assert_gives(&one_block(check, body, 4, ""), [7, 12, 7, 6]);
}

#[test]
fn shuffles_and_votes_from_before_volta_meet_the_active_threads() {
    let body = "shfl.bfly.b32 r0, id, 1, 31; setp.lt.u32 p, id, 3; vote.ballot.b32 r1, p; mad.lo.u32 r0, r1, 100, r0;";
    assert_gives(
        &one_block("", body, 32, ""),
        (0..32).map(|it| 700 + (it ^ 1)),
    );
}

#[test]
fn a_loop_may_step_and_compare_addresses() {
    let body = "
        mov.u32 r0, 0; mov.u64 w0, in; mad.wide.u32 w1, id, 4, in;
        again: .pragma \"nounroll\";
        ld.global.u32 r1, [w0]; add.u32 r0, r0, r1; add.u64 w0, w0, 4;
        setp.le.u64 p, w0, w1; @p bra again;";
    let fused = assert_gives(
        &one_block("", body, 8, ""),
        (0..8).map(|id| id * (id + 1) / 2),
    );
    assert_has(&String::from_utf8_lossy(&fused.code), &["nounroll"]);
}

#[test]
fn variables_have_their_initial_values() {
    let outside = "
        .global .u16 grid[2][3] = {{1}, {4, 5}}; .global .f32 half = 0.5; .global .u32 zero;
        .global .u64 places[2] = {generic(grid)+8, half};
        .global .align 8 .u8 packed[16] = {1, 0, 0, 0, 0, 0, 0, 0, 0xFF(generic(half)), 0xFF00(generic(half)),
            0xFF0000(generic(half)), 0xFF000000(generic(half)), 0xFF00000000(generic(half)), 0xFF0000000000(generic(half)),
            0xFF000000000000(generic(half)), 0xFF00000000000000(generic(half))};
        .global .u32 unused = 3;";
    let body = "
        ld.global.u16 r0, [grid+6]; ld.global.u16 r1, [grid+2]; add.u32 r0, r0, r1;
        ld.global.u64 w0, places[0]; ld.u16 r1, [w0]; mad.lo.u32 r0, r1, 10, r0;
        ld.global.u64 w0, [packed+8]; ld.u32 r1, [w0]; add.u32 r0, r0, r1;
        atom.global.add.u32 r1, [zero], 1; add.u32 r0, r0, r1;";
    let fused = assert_gives(&one_block(outside, body, 1, ""), [0x3f00_0000 + 54]);
    assert!(!String::from_utf8_lossy(&fused.code).contains("unused"));
}

#[test]
fn calls_pass_registers_structs_and_functions() {
    let outside = "
        .func (.reg .b32 low, .reg .b32 high) split(.reg .b32 x) { and.b32 low, x, 1; shr.u32 high, x, 1; }
        .func (.param .align 4 .b8 result[12]) pick(.param .align 4 .b8 list[12], .param .b32 index) {
            .reg .b32 x; .reg .b64 w;
            ld.param.u32 x, [index]; mov.u64 w, list; mad.wide.u32 w, x, 4, w; ld.local.u32 x, [w];
            st.param.u32 [result+8], x; ret;
        }
        .func (.param .b32 result) triangle(.param .b32 n) {
            .reg .b32 x, y; .reg .pred p;
            ld.param.u32 x, [n]; st.param.u32 [result], 0; setp.eq.u32 p, x, 0; @p ret;
            { .param .b32 a; .param .b32 b; sub.u32 y, x, 1; st.param.u32 [a], y; call.uni (b), triangle, (a); ld.param.u32 y, [b]; }
            add.u32 x, x, y; st.param.u32 [result], x; ret;
        }";
    let body = "
        call (r1, r2), split, (id);
        { .param .align 4 .b8 a[12]; .param .b32 i; .param .align 4 .b8 b[12];
          st.param.u32 [a], 100; st.param.u32 [a+4], 200; st.param.u32 [a+8], 300; st.param.u32 [i], r2;
          call (b), pick, (a, i); ld.param.u32 r0, [b+8]; }
        { .param .b32 a; .param .b32 b; st.param.u32 [a], id; mov.u64 w0, triangle;
          kind: .callprototype (.param .b32 _) _ (.param .b32 _);
          call (b), w0, (a), kind; ld.param.u32 r3, [b]; }
        add.u32 r0, r0, r3; mad.lo.u32 r0, r1, 1000, r0;";
    let expected = (0..6).map(|id| 100 * (id / 2 + 1) + id * (id + 1) / 2 + 1000 * (id % 2));
    assert_gives(&one_block(outside, body, 6, ""), expected);
}

#[test]
fn names_and_labels_belong_to_their_braces() {
    let body = "
        mov.u32 r0, id;
        { .reg .b32 r<2>; mov.u32 r0, 0; mov.u32 r2, 0; top: add.u32 r0, r0, 1; add.u32 r2, r2, 10; setp.lt.u32 p, r0, 3; @p bra top; }
        { top: add.u32 r2, r2, 100; setp.lt.u32 p, r2, 200; @p bra top; }
        list: .branchtargets first, second, third;
        brx.idx id, list;
        second: st.global.u32 [at], -1; exit;
        third: add.u32 r0, r0, 5;
        first: add.u32 r0, r0, r2;";
    assert_gives(&one_block("", body, 3, ""), [230, -1, 237]);
}

#[test]
fn warps_and_blocks_cooperate() {
    let body = "
        shfl.sync.down.b32 r0|p, id, 3, 31, -1; @!p mov.u32 r0, 99;
        setp.lt.u32 q, id, 5; vote.sync.ballot.b32 r1, !q, -1; popc.b32 r1, r1; mad.lo.u32 r0, r1, 100, r0;
        bar.red.popc.u32 r1, 0, q; mad.lo.u32 r0, r1, 10000, r0;
        sub.u32 r2, id, 2; redux.sync.min.s32 r1, r2, -1; redux.sync.min.u32 r2, r2, -1; add.u32 r1, r1, r2;
        mad.lo.u32 r0, r1, -100000, r0;
        shr.u32 r2, id, 4; match.any.sync.b32 r1, r2, -1; and.b32 r1, r1, 1; mad.lo.u32 r0, r1, 1000000, r0;";
    let expected = |id| {
        (if id < 29 { id + 3 } else { 99 }) + 2700 + 50000 + 200000 + i32::from(id < 16) * 1000000
    };
    assert_gives(&one_block("", body, 32, ""), (0..32).map(expected));
}

#[test]
fn atomics_compute_what_they_name() {
    let body = "
        atom.global.min.s32 r1, [in+20], -1; atom.global.min.u32 r1, [in+24], -1;
        atom.global.inc.u32 r1, [in+28], 7; atom.global.dec.u32 r1, [in], 9; red.add.u32 [in+4], 2;
        atom.cas.b32 r1, [in+8], 2, 50; atom.cas.b32 r1, [in+12], 2, 50; atom.exch.b32 r2, [in+16], r1;
        ld.v4.u32 {r0, r1, r2, r3}, [in]; ld.v4.u32 {r4, r5, r6, r7}, [in+16];
        mad.lo.u32 r0, r0, 10, r1; mad.lo.u32 r0, r0, 100, r2; mad.lo.u32 r0, r0, 10, r3;
        mad.lo.u32 r0, r0, 10, r4; mad.lo.u32 r0, r0, 10, r6; mad.lo.u32 r0, r0, 10, r7; mul.lo.u32 r0, r0, r5;";
    assert_gives(&one_block("", body, 1, ""), [-93_503_360]);
}

#[test]
fn orders_scopes_and_volatility_reach_the_output() {
    let code = code_of(
        "",
        "ld.acquire.gpu.global.u32 r0, [in]; st.release.sys.global.u32 [in+4], r0;
        ld.relaxed.cta.u32 r1, [in+8]; ld.volatile.global.u32 r1, [in+12]; ld.volatile.global.u32 r1, [in+12];
        atom.acq_rel.cta.global.add.u32 r1, [in+16], 1; red.release.gpu.global.max.s32 [in+20], r1;
        atom.global.add.f32 r1, [in+24], r1; atom.acquire.sys.global.cas.b32 r1, [in+28], 0, 1;
        fence.sc.gpu; st.global.u32 [in+32], 1; fence.acq_rel.cta; membar.sys; ld.global.cg.u32 r1, [in+36];",
    );
    let phrases = [
        "ld.acquire.gpu",
        "st.release.sys",
        "ld.relaxed.cta",
        "atom.acq_rel.cta.global.add",
        "atom.release.gpu.global.max.s32",
        "add.f32",
        "acquire.sys",
        "fence.sc.gpu",
        "fence.acq_rel.cta",
        "membar.sys",
    ];
    assert_has(&code, &phrases);
    assert_eq!(code.matches("ld.volatile").count(), 3, "{code}");
    assert_eq!(code.matches(".cas").count(), 1, "{code}");
}

#[test]
fn an_asynchronous_copy_is_followed() {
    let body = "
        .shared .align 16 .b8 tile[64];
        mov.u32 r1, tile; mad.lo.u32 r2, id, 16, r1; mad.wide.u32 w0, id, 16, in;
        cp.async.cg.shared.global [r2+0], [w0+16], 0x10; cp.async.commit_group; cp.async.wait_group 0;
        ld.shared.u32 r0, [r2+4];";
    let fused = assert_gives(&one_block("", body, 4, ""), [5, 9, 13, 17]);
    assert_has(
        &String::from_utf8_lossy(&fused.code),
        &["cp.async.cg.shared.global"],
    );
}

#[test]
fn what_is_not_known_runs_as_it_came() {
    let code = code_of(
        ".shared .align 16 .b8 tile[512]; .shared .b64 gate;",
        "mov.u32 r1, tile; mov.u64 w3, %clock64;
        mbarrier.init.shared.b64 [gate], 32; mbarrier.arrive.shared.b64 w0, [gate];
        wait: mbarrier.try_wait.shared.b64 p, [gate], w0; @!p bra wait;
        ldmatrix.sync.aligned.m8n8.x2.shared.b16 {r2, r3}, [r1+16];
        mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {r4, r5}, {r2, r3}, {r2}, {r3, r3};
        tex.2d.v4.s32.s32 {r0, r1, r2, r3}, [w3, {r4, r5}];
        vadd.u32.u32.u32.sat r0.b1, r0.h1, r1.b0, r2; bar.sync 1, 32; atom.global.add.noftz.f16x2 r0, [in], r0;",
    );
    let phrases = [
        "%clock64",
        "mbarrier.init",
        "mbarrier.try_wait",
        "ldmatrix.sync",
        "mma.sync",
        "tex.2d",
        ".h1",
        "f16x2",
    ];
    assert_has(&code, &phrases);
}

#[test]
fn a_register_that_was_never_written_is_still_one_number() {
    let discarded = "shl.b32 r2, 1, r1; div.u32 r2, r2, r3; setp.gt.u32 q, r2, 1;
        setp.gt.u32 p, id, 100; and.pred p, p, q; selp.b32 r0, 1, 2, p;";
    assert_gives(&one_block("", discarded, 4, ""), [2; 4]);
    let cancelled = "xor.b32 r2, r1, id; xor.b32 r0, r2, r1;";
    assert_gives(&one_block("", cancelled, 4, ""), 0..4);
}

#[test]
fn dynamic_arrays_overlap_in_a_kernel_that_is_kept_apart() {
    let outside = ".extern .shared .align 4 .b8 one[]; .extern .shared .align 256 .b8 other[];";
    let body = "
        mov.u32 r5, %clock; mov.u32 r1, one; mov.u32 r2, other; mad.lo.u32 r1, id, 4, r1; mad.lo.u32 r2, id, 4, r2;
        st.shared.u32 [r1], 1; st.shared.u32 [r2], 2; ld.shared.u32 r0, [r1];";
    let fused = assert_gives(&one_block(outside, body, 4, ", shared = 16"), [2; 4]);
    assert_has(&String::from_utf8_lossy(&fused.code), &[".align 256"]);
}

#[test]
fn a_variable_in_an_instruction_without_a_space_has_its_generic_address() {
    let body = "
        .shared .u32 pair; st.shared.u32 [pair], 0x40003C00; mov.b32 r1, 0x3C003C00;
        red.add.noftz.f16x2 [pair], r1; ld.shared.u32 r0, [pair];";
    assert_gives(&one_block("", body, 1, ""), [0x4200_4000]);
    assert_has(&code_of("", body), &["cvta.shared"]);
}

#[test]
fn an_instruction_may_follow_a_source_position_on_its_line() {
    let body = r#"mov.u32 r0, 1; .loc 1 2 3 add.u32 r0, r0, 10;
        .loc 1 4 5, function_name $L__info+2, inlined_at 1 2 3 add.u32 r0, r0, 100;"#;
    let files = r#".file 1 "a\"b.cu", 1700000000, 99
        .file 2 "folder\" .global .u32 unused;"#;
    assert_gives(&one_block(files, body, 1, ""), [111]);
}
