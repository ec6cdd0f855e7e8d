//! The parser, and the messages of the raiser. `kfuse`'s tests run what is raised.

use fusion_ptx::{
    Request, StatementKind, Term, limits, parse, parse_fragment, parse_headers, raise,
};

const SAMPLE: &str = include_str!("sample.ptx");

fn kernel(parameters: &str, body: &str) -> String {
    format!(".version 9.9\n.target sm_90\n.address_size 64\n.entry k({parameters}) {{\n{body}\n}}")
}

fn refusal(text: &str) -> String {
    let raised = parse(text).and_then(|module| raise(&module, &Request::default()));
    raised.expect_err(text).to_string()
}

#[test]
fn a_module_has_its_parts_with_their_places() {
    let module = parse(SAMPLE).unwrap();
    assert_eq!(module.version, Some((9, 4)));
    assert_eq!(module.target, ["sm_90a", "debug"]);
    let variables: Vec<_> = module
        .variables
        .iter()
        .map(|it| (it.name, it.space, it.bytes()))
        .collect();
    let expected = [
        ("table", "const", Some(24)),
        ("where", "global", Some(8)),
        ("spare", "shared", None),
    ];
    assert_eq!(variables, expected);

    let kernel = module.functions.iter().find(|it| it.is_kernel).unwrap();
    assert_eq!(&SAMPLE[kernel.span.clone()], "sample");
    let pointer = &kernel.parameters[0];
    assert_eq!(
        (pointer.points_into, pointer.alignment),
        (Some("global"), None)
    );
    assert_eq!(kernel.directives[0].operands[1].integer(), Some(2));
    let mut statements = kernel.body.iter().flatten();
    let (span, load) = (statements.find_map(|it| match &it.kind {
        StatementKind::Instruction(own) if own.guard.is_some() => Some((it.span.clone(), own)),
        _ => None,
    }))
    .unwrap();
    assert!(SAMPLE[span].starts_with("@!%p0 ld.global") && load.guard.unwrap().is_negated);
    assert_eq!(load.words, ["ld", "global", "L1::evict_last", "v2", "f32"]);
    assert_eq!(load.operands[1].address(), Some(("%rd0", -8)));

    let headers = parse_headers(SAMPLE).unwrap();
    assert_eq!(headers.functions.len(), module.functions.len());
    assert!(raise(&module, &Request::default()).is_ok());
}

#[test]
fn constants_are_evaluated_as_the_isa_has_it() {
    for (text, expected) in [
        ("0x10 + 010 + 0b11 + 7U", Term::Integer(34)),
        ("1 << 2 + 1 | 1", Term::Integer(9)),
        ("-8 / 3 * WARP_SZ", Term::Integer(-64)),
        ("-1 < 0U ? 5 : (.s64) ~0 >> 63", Term::Integer(-1)),
        ("0f3F800000", Term::Single(0x3f80_0000)),
        ("-1.5e-1", Term::Double(-0.15)),
        (".5", Term::Double(0.5)),
        ("1 / 0", Term::Other),
        ("%tid.x", Term::Name("%tid.x")),
    ] {
        let code = format!("mov.b32 x, {text}");
        let StatementKind::Instruction(only) = &parse_fragment(&code)[0].kind else {
            panic!("{text}");
        };
        assert_eq!(only.operands[1].term, expected, "{text}");
    }
}

#[test]
fn a_fragment_goes_on_after_what_it_cannot_read() {
    let kinds = parse_fragment("} .reg .b32 r<$0>; again: novel.2d {a}|p, [b].far, -c.h0 }");
    let kinds: Vec<_> = kinds.iter().map(|it| &it.kind).collect();
    use StatementKind::*;
    assert!(matches!(
        kinds[..],
        [Close, Unreadable, Label("again"), Instruction(it), Close] if it.operands.len() == 3
    ));
}

#[test]
#[allow(clippy::single_range_in_vec_init)]
fn only_bytes_that_can_be_loaded_count() {
    let loaded = |body: &str| {
        let text = kernel(".param .b8 a[32], .param .u64 b", body);
        parse(&text).unwrap().functions[0].loaded_bytes()
    };
    let loads = "ld.param.v2.u32 {x, y}, [a+8]; ld.param.u8 x, [a+16]; ld.param.u32 x, [a];";
    assert_eq!(loaded(loads), [vec![0..4, 8..17], vec![]]);
    let through_copies = "mov.b64 p, a; mov.u64 q, p; ld.param.u16 x, [q+30]; ld.param.u64 x, [b];";
    assert_eq!(loaded(through_copies), [[30..32], [0..8]]);
    for body in [
        "mov.b64 p, a; add.u64 p, p, 8; ld.param.u8 x, [p];",
        "cvta.param.u64 p, a;",
        "mov.b64 p, a+8; ld.param.u8 x, [p];",
        "ld.param.u8 x, a[3];",
        "mov.b64 p, a; ld.param.u64 p, [p];",
        "top: mov.b64 q, p; ld.param.u8 x, [q+9]; mov.b64 p, a; bra top;",
        "mov.b64 p, a; st.u64 [x], p;",
    ] {
        assert_eq!(loaded(body)[0], [0..32], "{body}");
    }
    let either = loaded("mov.b64 p, a; @c mov.b64 p, b; ld.param.u8 x, [p];");
    assert_eq!(either, [[0..32], [0..8]]);
}

#[test]
fn a_mistake_is_named_with_its_line() {
    let registers = ".reg .b32 r<4>; .reg .b64 w; .reg .pred p;\n";
    for (body, phrase) in [
        (
            "add.u32 r0, r1, r2 add.u32 r0, r1, r2;",
            "expected `;`, but found `add`",
        ),
        ("ld.u32 r0, [w;", "expected `]`"),
        ("add.u32 r0, , r2;", "expected an operand"),
        ("add.u32 r0, r1, #;", "found \"#\""),
        ("/* add.u32", "never ends"),
        ("add.u32 r0, r1;", "`add.u32` takes 3 operands, not 2"),
        ("add.u32 r0, r1, r4;", "`r4` is not declared"),
        ("novel.u32 %r9;", "`%r9` is not declared"),
        (
            "add.u32 r0, r1, w;",
            "holds 64 bits where the instruction has 32 bits",
        ),
        ("@r0 ret;", "`r0` is not a predicate"),
        ("bra away;", "there is no label `away`"),
        ("ld.param.u64 w, [a+8];", "outside the parameter `a`"),
        ("ld.global.u32 r0, [r1];", "an address of 32 bits"),
        (
            ".local .b8 big[2000000];",
            "passes the limit of 1048576 bytes",
        ),
        (".shared .align 3 .b8 odd[4];", "power of two"),
        (
            ".global .u32 two[2] = {1, 2, 3};",
            "no initial value for this variable",
        ),
        (".reg .b32 w;", "`w` is declared twice"),
    ] {
        let found = refusal(&kernel(".param .u64 a", &format!("{registers}{body}")));
        assert!(
            found.starts_with("line 6: ") && found.contains(phrase),
            "{found}"
        );
    }
    assert!(refusal("").contains("starts with `.version`"));
    assert!(refusal(".version 8.0 .target sm_90").contains("64-bit"));
    assert!(refusal("define void @f()").contains("line 1: expected a directive"));
    assert!(
        refusal(&(kernel("", "") + "\n.novel 1, 2\n")).starts_with("line 7: kfuse cannot follow")
    );
}

#[test]
fn nesting_has_a_limit() {
    let deep = limits::NESTING + 1;
    for body in [
        "{".repeat(deep),
        format!("mov.b32 x, {};", "(".repeat(deep)),
    ] {
        assert!(refusal(&kernel("", &body)).contains("nest at most 64 deep"));
    }
    let signs = format!(".reg .b32 x; mov.b32 x, {}1;", "-".repeat(100_000));
    assert!(refusal(&kernel("", &signs)).contains("is not a value"));
}

#[test]
fn a_kernel_that_is_cut_short_anywhere_is_refused() {
    let (start, end) = (
        SAMPLE.find(".visible .entry").unwrap(),
        SAMPLE.rfind("ret;").unwrap(),
    );
    for cut in start + 8..end {
        let text = &SAMPLE[..cut];
        let error = parse(text).expect_err(text);
        assert!(text.get(error.span).is_some() && error.line <= text.lines().count() + 1);
        assert!(parse_headers(text).is_err(), "{text}");
    }
}
