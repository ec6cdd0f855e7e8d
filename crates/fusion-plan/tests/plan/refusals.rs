use std::path::Path;

use fusion_plan::{Arg, BufferId, ErrorKind, Launch, Plan, ScalarId, SourceId, Step, limits};

use crate::{EVERYTHING, parse};

/// What to replace in the sample, with what, the text pointed at, and the message.
#[rustfmt::skip]
const MISTAKES: &[(&str, &str, &str, &str)] = &[
    ("version = 1", "version = 2\nnovelty = 1", "2", "the plan has version 2, but this kfuse reads version 1 (use a newer kfuse)"),
    ("[buffers]", "[bufers]", "bufers", "unknown key `bufers` (did you mean `buffers`?)"),
    ("temporary = true", "temprary = true", "temprary", "unknown key `temprary` (did you mean `temporary`?)"),
    ("kernel = \"blend\"", "kernal = \"blend\"", "kernal", "unknown key `kernal` (did you mean `kernel`?)"),
    ("{ local = 1024 }", "{ loacl = 1024 }", "loacl", "unknown key `loacl` (did you mean `local`?)"),
    ("\"x\", \"lr\"", "\"x\", \"poll\"", "\"poll\"", "unknown buffer, scalar or constant `poll` (did you mean `pool`?)"),
    ("repeat = \"groups\"", "repeat = \"2 * gruops\"", "\"2 * gruops\"", "unknown constant `gruops` (did you mean `groups`?)"),
    ("source = \"twin\"", "source = \"other\"", "\"other\"", "unknown source `other` (choose from `a`, `twin`)"),
    ("\"a.cl\"", "\"twin.cl\"", "\"twin\"", "several sources are called `twin`"),
    ("\"a.cl\"", "\"a.c\"", "\"a.c\"", "cannot tell what kind of source `/plans/a.c` is"),
    ("\"f32\"", "\"float4\"", "\"float4\"", "unknown type `float4`"),
    ("\"iota\"", "\"itoa\"", "\"itoa\"", "unknown constant `itoa` (did you mean `iota`?)"),
    ("n = 1000", "n = \"groups\"", "\"groups\"", "`groups` is defined in terms of itself: groups -> n -> groups"),
    ("n = 1000", "n = 1000\nn = 5", "n", "not valid TOML: duplicate key"),
    ("n = 1000", "n = 1000.5", "\"ceil_div(n, 256)\"", "expressions are over integers, but `n` is 1000.5"),
    ("n / 2", "n / (n - n)", "\"n / (n - n)\"", "the expression divides 1000 by zero"),
    ("n / 2", "big * big * big", "\"big * big * big\"", "the expression overflows at `*`"),
    ("n / 2", "n < 2", "\"n < 2\"", "expected an operator in the expression, found `<`"),
    ("n / 2", "n << -1", "\"n << -1\"", "the expression shifts 1000 by -1"),
    ("temporary = true", "source = \"a\"", "\"a\"", "`source` goes with `symbol`"),
    ("temporary = true", "symbol = \"\"", "\"\"", "\"\" cannot be a variable's name"),
    ("n / 2", "min(n)", "\"min(n)\"", "`min` takes two arguments, not 1"),
    ("n / 2", "ceildiv(n, 2)", "\"ceildiv(n, 2)\"", "unknown function `ceildiv` (did you mean `ceil_div`?)"),
    ("n / 2", "step", "\"step\"", "`step` is a run-time scalar, but this number is fixed when fusing"),
    ("lr = ", "n = ", "n", "`n` is defined twice"),
    ("pool = ", "\"../pool\" = ", "\"../pool\"", "\"../pool\" cannot be a name"),
    ("n + 1", "-1", "\"-1\"", "u32 cannot hold -1"),
    ("lr = 0.001", "lr = 1e999", "1e999", "the number is too large"),
    ("shape = [64]", "shape = [64, 0]", "[64, 0]", "the buffer is empty"),
    ("shape = [64]", "shape = [-64]", "-64", "-64 is negative"),
    ("shape = [64]", "shape = [\"big\", 2]", "[\"big\", 2]", "shape [18446744073709551615, 2] of bf16 passes the limit"),
    ("[-1, \"scale\"]", "[1, 1]", "[1, 1]", "no f32 lies in the range from 1 up to 1"),
    ("init = \"random\", ", "", "[-1, \"scale\"]", "`range` goes with `init = \"random\"`"),
    ("count = 16", "count = 57", "[{ offset = 8, count = 57 }]", "the temporary part 8..65 lies outside"),
    ("[8, 4]", "[8, 4]\nlocal = [8, 0]", "[8, 0]", "the group [8, 0] is empty"),
    ("[8, 4]", "[8, \"big\"]", "[8, \"big\"]", "the range is too large"),
    ("[0, 3]", "[0, \"big\"]", "[0, \"big\"]", "the range is too large"),
    ("[\"groups\", 2]", "[\"big\"]", "[\"big\"]", "the range is too large"),
    ("[0, 3]", "[3]", "[3]", "`offset` is [3] but `global` is [8, 4]"),
    ("[8, 4]", "[8, 4]\nlocal = [3, 1]", "[3, 1]", "the group size 3 does not divide the global size 8"),
    ("block = ", "local = ", "[[launch]]", "the launch does not state one range"),
    ("subgroup = 32", "subgroup = 24", "24", "a sub-group cannot have 24 work-items"),
    ("offset = 8 },", "offset = 64 },", "{ buffer = \"pool\", offset = 64 }", "the view starts at element 64, but `pool` has 64"),
    ("0aFF", "0aF", "\"0aF\"", "expected two hexadecimal digits for each byte"),
    ("to = \"y\"", "to = \"pool\"", "\"pool\"", "cannot copy the 4000 bytes of `x` to the 128 bytes of `pool`"),
    ("value = -7", "value = 0.5", "0.5", "i32 cannot hold 0.5"),
    ("value = -7", "copy = \"x\"", "\"x\"", "`fill` and `copy` cannot share one table"),
];

#[test]
fn a_mistake_is_named_and_pointed_at() {
    for &(old, new, place, message) in MISTAKES {
        assert!(EVERYTHING.contains(old), "{old}");
        let text = EVERYTHING.replacen(old, new, 1);
        let error = parse(&text, &[]).expect_err(new);
        let span = error.span().expect(new);
        let line = 1 + text[..span.start].matches('\n').count();
        let shown = format!("{error:#}");
        assert!(
            shown.starts_with(&format!("plan:{line}: {message}")),
            "{new}: {shown}"
        );
        assert_eq!(&text[span], place, "{new}");
    }
}

#[test]
fn a_bad_override_is_named() {
    for (text, message) in [
        ("n", "expected NAME=VALUE"),
        (
            "group=3",
            "cannot set group=3: unknown constant or scalar `group` (did you mean `groups`?)",
        ),
        ("step=0.5", "cannot set step=0.5: u32 cannot hold 0.5"),
        ("n=4k", "cannot set n=4k: `4k` is not an integer"),
        ("n=n+1", "`n` is defined in terms of itself"),
        ("lr=1e999", "cannot set lr=1e999: the number is too large"),
    ] {
        let shown = format!("{:#}", parse(EVERYTHING, &[text]).expect_err(text));
        assert!(shown.contains(message), "{shown}");
    }
}

#[test]
fn limits_are_refusals_not_crashes() {
    let nested = |open: &str, inner: &str, close: &str, depth| {
        open.repeat(depth) + inner + &close.repeat(depth)
    };
    let loops = |depth| {
        format!(
            "launch = [{}]",
            nested("{ repeat = 2, launch = [", "", "] }", depth)
        )
    };
    let chain: String = (0..5000)
        .map(|n| format!("constants.c{n} = 'c{}'\n", n + 1))
        .collect();
    assert!(parse(&loops(limits::NESTING), &[]).is_ok());
    for text in [
        loops(limits::NESTING + 1),
        format!(
            "launch = [{{ kernel = 'k', global = 1, args = [{}] }}]",
            nested("{ fields = [", "1", "] }", 17)
        ),
        format!("constants.n = '{}'", nested("(", "1", ")", 100_000)),
        format!("constants.n = '{}'", nested("-", "1", "", 100_000)),
        format!("constants.{} = 1", "n".repeat(201)),
        chain,
    ] {
        assert_eq!(
            parse(&text, &[]).unwrap_err().kind(),
            ErrorKind::Limit,
            "{text:.60}"
        );
    }
    assert_eq!(
        parse(&loops(10_000), &[]).unwrap_err().kind(),
        ErrorKind::Syntax
    );
    assert_eq!(
        Plan::read(Path::new("/dev/zero"), &[]).unwrap_err().kind(),
        ErrorKind::Limit
    );

    let mut plan = parse(EVERYTHING, &[]).unwrap();
    plan.steps = vec![plan.steps[2].clone(); limits::STEPS + 1];
    assert_eq!(plan.validate().unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_plan_built_in_code_obeys_the_same_rules() {
    let launch = Launch::new("k", [8]);
    let with_arg = |arg: Arg| launch.clone().arg(arg);
    let mut of_no_source = launch.clone();
    of_no_source.source = Some(SourceId(2));
    for (launch, message) in [
        (
            with_arg(Arg::Buffer {
                buffer: BufferId(4),
                offset: 0,
            }),
            "argument 1: there is no buffer with id 4",
        ),
        (
            with_arg(Arg::Fields(vec![Arg::Scalar(ScalarId(2))])),
            "argument 1: there is no scalar with id 2",
        ),
        (of_no_source, "there is no source with id 2"),
        (launch.clone().with_local([0]), "the group [0] is empty"),
    ] {
        let mut plan = parse(EVERYTHING, &[]).unwrap();
        plan.steps.push(Step::Launch(launch));
        let shown = plan.validate().unwrap_err().to_string();
        assert!(
            shown.starts_with(&format!("launch 6 (`k`): {message}")),
            "{shown}"
        );
    }
    let mut plan = parse(EVERYTHING, &[]).unwrap();
    plan.buffers[0].name = "/etc/x".into();
    assert_eq!(
        plan.validate().unwrap_err().message(),
        "\"/etc/x\" cannot be a name"
    );
}

#[test]
fn a_name_without_quotes_is_told_from_a_misspelled_literal() {
    let help = |word| {
        let text = format!("buffers.x = {{ type = {word} }}");
        let error = Plan::parse(&text, Path::new(""), &[]).unwrap_err();
        error.help().map(String::from)
    };
    for word in ["f32", "iota", "n", "t"] {
        assert_eq!(help(word), Some(format!("a name needs quotes: \"{word}\"")));
    }
    assert_eq!(help("True"), None);
}

#[test]
fn a_source_over_the_limit_is_refused_unread() {
    let file = tempfile::NamedTempFile::with_suffix(".cl").unwrap();
    let size = limits::SOURCE_BYTES + 1;
    file.as_file().set_len(size).unwrap();
    let source = fusion_plan::Source::from_file(file.path()).unwrap();
    assert_eq!(source.bytes().unwrap_err().kind(), ErrorKind::Limit);
}
