//! Loops with an index.

use std::path::Path;

use fusion_plan::term::Term;
use fusion_plan::{Arg, ErrorKind, Formula, Launch, Plan, Step};
use proptest::prelude::*;

use crate::{normal, parse};

/// One launch with these keys, in a loop over `j` inside one over `i`.
fn nest(counts: [u64; 2], keys: &str) -> String {
    format!(
        "constants.n = 4
         buffers.x = {{ type = 'f32', shape = 64 }}
         launch = [{{ repeat = {}, index = 'i', launch = [{{ repeat = {}, index = 'j', launch = [
            {{ kernel = 'k', {keys} }},
         ] }}] }}]",
        counts[0], counts[1]
    )
}

fn written(plan: &Plan) -> String {
    plan.to_toml(Path::new("/plans")).unwrap()
}

#[test]
fn indices_are_written_and_read_back() {
    let args =
        "args = ['i', { u8 = 'n*(j+1)' }, { fields = [{ buffer = 'x', offset = '1<<i' }, 'n'] }]";
    let text = normal(&nest([3, 2], &format!("global = 1, {args}")));
    let line = r#"args = ["i", { u8 = "4 * (j + 1)" }, { fields = [{ buffer = "x", offset = "1 << i" }, 4] }]"#;
    assert!(
        text.contains(line) && text.contains("repeat = 2\nindex = \"j\""),
        "{text}"
    );
    assert_eq!(normal(&text), text);
}

#[test]
fn a_placeholder_is_no_scalar_or_view_of_the_plan() {
    let plan = parse(
        &nest(
            [3, 2],
            "global = 1, args = ['i', { buffer = 'x', offset = 'j' }]",
        ),
        &[],
    )
    .unwrap();
    let launch = plan.launches().next().unwrap();
    assert!(matches!(launch.args[0], Arg::Scalar(id) if plan.scalars.get(id.0).is_none()));
    assert!(matches!(launch.args[1], Arg::Buffer { offset, .. } if offset > 1 << 50));
    // A launch that has lost its formulas or its loops is refused.
    let rebuilt = Launch::new("k", [1]).arg(launch.args[0].clone());
    for step in [rebuilt, launch.clone()] {
        let mut plan = plan.clone();
        plan.steps = vec![step.into()];
        assert!(plan.validate().is_err());
    }
}

#[test]
fn an_index_outside_the_arguments_unrolls_just_its_loop() {
    let plan = parse(
        &nest([3, 5], "global = '2 - i', args = ['10 * i + j']"),
        &[],
    )
    .unwrap();
    assert!(matches!(
        plan.steps[..],
        [Step::Repeat { count: 5, .. }, _, _]
    ));
    let sizes: Vec<_> = plan.launches().map(|it| it.global[0]).collect();
    assert_eq!(sizes, [2, 1, 0]);
    assert!(written(&plan).contains("\"20 + j\""));

    let plan = parse(&nest([3, 2], "global = 'j', args = ['10 * i + j']"), &[]).unwrap();
    assert!(matches!(plan.steps[..], [Step::Repeat { count: 3, .. }]));
    assert!(written(&plan).contains("\"10 * i + 1\""));
}

#[test]
fn unrolling_gives_what_the_reader_gives() {
    let args = "args = ['10 * i + j', { buffer = 'x', offset = 'n * j' }]";
    let rolled = parse(&nest([3, 2], &format!("global = 1, {args}")), &[]).unwrap();
    let by_reader = normal(&nest(
        [3, 2],
        &format!("global = '1 + 0 * (i + j)', {args}"),
    ));
    assert_eq!(written(&rolled.unrolled().unwrap()), by_reader);
    let long = parse(&nest([1 << 40, 2], "global = 1, args = ['i']"), &[]).unwrap();
    assert_eq!(long.unrolled().unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_mistake_names_its_round() {
    let long = format!("global = 1, args = ['i{}']", " + i".repeat(65));
    for (keys, message) in [
        (
            "global = 1, args = ['n / (i - 70000000000)']",
            "in round i = 70000000000: the expression divides 4 by zero",
        ),
        (
            "global = 1, args = [{ u8 = 'i + j' }]",
            "in round i = 254, j = 2: u8 cannot hold 256",
        ),
        (
            "global = 1, args = ['1 << i']",
            "in round i = 64: 18446744073709551616 does not fit 64 bits",
        ),
        (
            "global = 1, args = [{ buffer = 'x', offset = 'j - 1' }]",
            "in round j = 0: the view starts at element -1",
        ),
        ("global = '1 - j'", "in round j = 2: -1 is negative"),
        ("global = 'i'", "the loop over `i` is too long to unroll"),
        (
            "global = 1, args = ['i', { buffer = 'x', offset = 1152921504606846976 }]",
            "the view starts at",
        ),
        (&long, "more than 64 operations"),
    ] {
        let error = parse(&nest([1 << 40, 3], keys), &[]).expect_err(keys);
        assert!(
            error.message().contains(message) && error.place().is_some(),
            "{error}"
        );
    }
    for (name, message) in [
        ("n", "`n` is defined twice"),
        ("i", "`i` is defined twice"),
        ("2j", "cannot be an index"),
    ] {
        let text = nest([2, 2], "global = 1").replace("'j'", &format!("'{name}'"));
        assert!(parse(&text, &[]).unwrap_err().message().contains(message));
    }
}

#[test]
fn an_index_that_code_has_named_like_a_buffer_is_renamed() {
    let mut plan = parse("buffers.x = { type = 'u8', shape = 1 }", &[]).unwrap();
    let mut launch = Launch::new("k", [1]);
    let arg = launch.number_by_round(Formula::parse("x + 1", &["x"]).unwrap());
    let body = vec![launch.arg(arg).into()];
    plan.add_step(Step::Repeat { count: 2, body });
    assert!(normal(&written(&plan)).contains("args = [\"i1 + 1\"]"));
}

fn expression() -> impl Strategy<Value = String> {
    let leaf = prop_oneof!["[ij]", (-9..9).prop_map(|it: i32| it.to_string())];
    leaf.prop_recursive(3, 8, 2, |inner| {
        let operator = "[-+*/%]|<<|>>|min|max|ceil_div|round_up";
        (inner.clone(), operator, inner).prop_map(|(a, operator, b)| match operator.len() {
            ..3 => format!("({a} {operator} {b})"),
            _ => format!("{operator}({a}, {b})"),
        })
    })
}

proptest! {
    #[test]
    fn intervals_agree_with_trying_each_round(text in expression(), least in -20..5i128, most in 0..40i128) {
        let Ok(Formula { term, .. }) = Formula::parse(&text, &["i", "j"]) else { return Ok(()) };
        let rounds = || (0..7).flat_map(|i| (0..5).map(move |j| vec![i, j]));
        let accepts = |number| (least..=most).contains(&number);
        let first = rounds().find(|it| !term.value(it).is_ok_and(accepts));
        prop_assert_eq!(term.first_refused(&[7, 5], accepts).unwrap(), first);
        for number in rounds().filter_map(|it| term.value(&it).ok()) {
            prop_assert!(number.unsigned_abs().is_multiple_of(term.divisor()));
            prop_assert!(term.bounds(&[7, 5]).is_none_or(|[low, high]| low <= number && number <= high));
        }
        let again: Term = Formula::parse(&term.to_string(), &["i", "j"]).unwrap().term;
        prop_assert_eq!(again, term);
    }
}
