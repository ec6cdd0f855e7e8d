//! Every question and shortcut, against the enumeration of small accesses.
//!
//! `model` has expressions and an evaluator of its own, `generate` makes random ones from a seed, and
//! `translate` hands them to the crate. A property checks one case and names its outcome. [`check`]
//! then demands each outcome often, so that no property passes because its cases are dull.

mod bytes;
mod divisions;
mod facts;
mod generate;
mod items;
mod model;
mod shortcuts;
mod translate;
mod values;

use std::collections::BTreeMap;

use self::generate::Generator;
use crate::Prover;

/// Runs a property on seeded cases. Each of `outcomes` must come up in one case out of 50 or more.
fn check<T: ToString>(cases: u64, outcomes: &[&str], property: impl Fn(Generator) -> T) {
    let mut counts = BTreeMap::<String, u64>::new();
    for seed in 0..cases {
        let _report = ReportOnPanic(seed);
        *counts
            .entry(property(Generator::new(seed)).to_string())
            .or_default() += 1;
    }
    for &outcome in outcomes {
        let matching = counts.iter().filter(|(name, _)| name.contains(outcome));
        let count: u64 = matching.map(|(_, count)| count).sum();
        assert!(count * 50 >= cases, "`{outcome}` is rare: {counts:#?}");
    }
}

struct ReportOnPanic(u64);

impl Drop for ReportOnPanic {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the case of seed {}", self.0);
        }
    }
}

/// Enough for nearly all cases, in isl's operations. The few others could take minutes.
const AMPLE: u32 = 10_000;

/// Checks a question with an ample budget, and again with one that may run out at any point.
/// Exact answers are owed whenever the budget has lasted.
///
/// An outcome is the property's own, then `by isl` or `at once`, and then `but starved` if the small
/// budget changed it.
fn check_question(
    cases: u64,
    outcomes: &[&str],
    property: impl Fn(&mut Generator, &Prover) -> &'static str,
) {
    check(
        cases,
        &[outcomes, &["but starved"]].concat(),
        |mut random| {
            let few = 1 << random.between(0, 9);
            let few = random.between(few, 2 * few) as u32;
            let [(outcome, way), (starved, _)] = [AMPLE, few].map(|budget| {
                let prover = Prover::with_budget(budget);
                let outcome = property(&mut random.clone(), &prover);
                (
                    outcome,
                    if prover.has_used_isl() {
                        "by isl"
                    } else {
                        "at once"
                    },
                )
            });
            let note = if starved == outcome {
                ""
            } else {
                " but starved"
            };
            format!("{outcome} {way}{note}")
        },
    );
}

/// Checks a proof: it is never wrong, and is always found if it is `owed`.
fn judge(is_proved: bool, is_true: bool, owed: bool) -> &'static str {
    assert!(is_true || !is_proved, "a falsehood was proved");
    assert!(is_proved || !is_true || !owed, "a truth was not proved");
    if is_proved { "yes" } else { "no" }
}
