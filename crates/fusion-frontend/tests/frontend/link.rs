//! Several sources in one module, and their kernels by name.

use fusion_frontend::Program;
use fusion_llvm::{Context, Opcode};
use fusion_plan::{Launch, Source, SourceId};

use crate::{assert_has, load, nvptx, refusal};

/// A source whose kernel `k` stores what `pick` returns, which it reads from `table`.
fn picking(name: &str, linkage: &str, number: u32) -> Source {
    nvptx(
        name,
        &format!(
            "$pick = comdat any
         @table = {linkage} constant i32 {number}
         define {linkage} i32 @pick() comdat {{
           %x = load i32, ptr @table
           ret i32 %x
         }}
         {}
         !llvm.module.flags = !{{!0}}
         !0 = !{{i32 1, !\"wchar_size\", i32 {number}}}",
            calling(linkage)
        ),
    )
}

fn calling(linkage: &str) -> String {
    format!(
        "define {linkage} ptx_kernel void @k(ptr %out) {{
           %x = call i32 @pick()
           store i32 %x, ptr %out
           ret void
         }}"
    )
}

fn user(name: &str) -> Source {
    nvptx(name, &format!("declare i32 @pick()\n{}", calling("")))
}

/// The number that each source's `k` stores.
fn stored(sources: &[Source]) -> Vec<Option<u64>> {
    let context = Context::new();
    let program = load(&context, sources).unwrap();
    program.module().verify().unwrap();
    program.module().run_passes("default<O1>", None).unwrap();
    let number = |index| {
        let mut launch = Launch::new("k", [1]);
        launch.source = Some(SourceId(index));
        let code = program.kernel(&launch).ok()?.instructions();
        code.into_iter()
            .find(|instruction| instruction.is(Opcode::Store))?
            .operand(0)
            .as_unsigned()
    };
    (0..sources.len()).map(number).collect()
}

#[test]
fn each_source_keeps_its_own_definitions() {
    for first in ["", "linkonce_odr", "internal"] {
        for second in ["", "linkonce_odr", "internal"] {
            let sources = [
                picking("a", first, 1),
                picking("b", second, 2),
                picking("c", second, 3),
            ];
            assert_eq!(
                stored(&sources),
                [Some(1), Some(2), Some(3)],
                "{first}, {second}"
            );
        }
    }
}

#[test]
fn a_declaration_finds_the_one_definition_that_it_can_see() {
    let sources = [
        picking("a", "internal", 1),
        picking("b", "linkonce_odr", 2),
        picking("c", "", 3),
        user("d"),
    ];
    assert_eq!(stored(&sources), [Some(1), Some(2), Some(3), Some(3)]);
    let inline = nvptx("b", "define linkonce_odr i32 @pick() { ret i32 5 }");
    assert_eq!(
        stored(&[nvptx("a", ""), inline, user("c")]),
        [None, None, Some(5)]
    );
}

#[test]
fn aliases_lead_to_functions_and_kernels() {
    let aliases = "define internal i32 @real() { ret i32 4 }
        @pick = alias i32 (), ptr @real
        define ptx_kernel void @inner(ptr %out) { store i32 9, ptr %out\n ret void }
        @k = alias void (ptr), ptr @inner";
    assert_eq!(
        stored(&[user("a"), nvptx("b", aliases)]),
        [Some(4), Some(9)]
    );
}

#[test]
fn a_doubtful_declaration_is_an_error() {
    let twice = refusal(&[picking("a", "", 1), picking("b", "", 2), user("c")]);
    assert_has(&twice, "c: it uses `pick`, which more than one");
    let other = nvptx("b", "define float @pick() { ret float 0.0 }");
    assert_has(
        &refusal(&[user("a"), other]),
        "a: it declares `pick` as `i32 ()`, but",
    );
}

fn found(program: &Program, name: &str) -> String {
    match program.kernel(&Launch::new(name, [1])) {
        Ok(kernel) => kernel.name(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn kernels_are_found_by_the_names_that_people_write() {
    let kernels = |symbols: &[&str]| -> String {
        let define = |symbol| format!("define ptx_kernel void @{symbol}() {{ ret void }}\n");
        symbols.iter().map(define).collect()
    };
    let (float, double) = ("_ZN3ops5scaleIfEEvPT_", "_ZN3ops5scaleIdEEvPT_");
    let first = kernels(&[
        float,
        double,
        "_ZTS3Add",
        "_Z4fillPi",
        "_ZN3ops4fillEPi",
        "twin",
    ]);
    let second = kernels(&["twin"]) + "define void @helper() { ret void }";
    let context = Context::new();
    let program = load(&context, &[nvptx("a", &first), nvptx("b", &second)]).unwrap();

    let names = [
        ("scale<float>", float),
        ("ops::scale(double*)", double),
        (double, double),
        ("Add", "_ZTS3Add"),
        ("fill", "_Z4fillPi"),
        ("ops::fill", "_ZN3ops4fillEPi"),
    ];
    for (name, symbol) in names {
        assert_eq!(found(&program, name), symbol);
    }
    let mistakes = [
        (
            "scale",
            "could mean any of `ops::scale<float>(float*)`, `ops::scale<double>(double*)`",
        ),
        ("scale<int>", "there is only `ops::scale<float>(float*)`"),
        ("sacle", "did you mean `scale`?"),
        (
            "twin",
            "the sources `a`, `b` each have a kernel `twin`; pick one with `source",
        ),
        ("helper", "it is not a kernel"),
        ("", "the kernels are"),
    ];
    for (name, message) in mistakes {
        assert_has(&found(&program, name), message);
    }
    let mut elsewhere = Launch::new("Add", [1]);
    elsewhere.source = Some(SourceId(1));
    assert_has(
        &program.kernel(&elsewhere).unwrap_err().to_string(),
        "in the source `b`; the source `a` has one",
    );
}
