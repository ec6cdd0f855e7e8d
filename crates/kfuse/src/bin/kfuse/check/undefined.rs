//! Runs a plan with other contents in its `undefined` buffers, on which no result may depend.

use kfuse::plan::{Buffer, Init};

use super::runs::Runs;
use super::{STEADY, differs};
use crate::compare::Tolerance;
use crate::data::Data;
use crate::device::Order;
use crate::failure::Failure;

/// Bytes that make a NaN or -1, and a large positive number. A product with 0 shows only the first,
/// and a maximum only the second.
const JUNK: [u8; 2] = [0xff, 0x5a];

const ADVICE: &str =
    "a kernel reads what nothing has written; give the buffer an `init`, or `fill` it";

/// Fails if the unfused results depend on those contents, which is the plan's fault.
pub fn refuse_dependence(
    runs: &mut Runs,
    tolerance: Tolerance,
    expected: &Data,
) -> Result<(), Failure> {
    let unfused = |runs: &Runs| Ok(vec![runs.unfused(Order::Forward)?]);
    let all = undefined(runs);
    let is_harmless = |outcome: &Result<Vec<_>, _>| outcome.as_ref().is_ok_and(Vec::is_empty);
    if is_harmless(&with_junk(runs, &all, tolerance, expected, unfused)) {
        return Ok(());
    }
    // Results that differ from run to run are reported as such.
    let again = runs.unfused(Order::Forward)?;
    if !(tolerance.differences(&runs.pair.unfused.buffers, expected, &again)).is_empty() {
        return Ok(());
    }
    for buffers in all.chunks(1).chain([&all[..]]) {
        let heading = format!(
            "the results depend on the undefined contents of {}",
            names(buffers)
        );
        match with_junk(runs, buffers, tolerance, expected, unfused) {
            Ok(differences) if differences.is_empty() => {}
            Ok(differences) => return Err(differs(&heading, &differences).with_help(ADVICE)),
            Err(failure) => return Err(failure.within(heading).with_help(ADVICE)),
        }
    }
    Ok(())
}

/// The line that says that the fused results do not either, if there are such buffers.
pub fn compare_fused(
    runs: &mut Runs,
    tolerance: Tolerance,
    expected: &Data,
) -> Result<Option<String>, Failure> {
    let fused = |runs: &Runs| Ok(runs.fused()?.into_iter().map(|it| it.1).collect());
    let all = undefined(runs);
    let differences = with_junk(runs, &all, tolerance, expected, fused)?;
    let others = format!("with other contents in {}", names(&all));
    if !differences.is_empty() {
        let heading = format!("{others}, the fused plan differs from the unfused one");
        return Err(differs(&heading, &differences).with_help(STEADY));
    }
    Ok((!all.is_empty()).then(|| format!("Equal {others} too")))
}

fn undefined(runs: &Runs) -> Vec<Buffer> {
    let buffers = runs.input.plan.buffers.iter();
    buffers
        .filter(|it| it.init == Init::Undefined)
        .cloned()
        .collect()
}

fn names(buffers: &[Buffer]) -> String {
    let names: Vec<_> = buffers.iter().map(|it| format!("`{}`", it.name)).collect();
    names.join(", ")
}

/// How the first results of `run` that differ do so, with each junk in `buffers` in turn.
fn with_junk(
    runs: &mut Runs,
    buffers: &[Buffer],
    tolerance: Tolerance,
    expected: &Data,
    run: impl Fn(&Runs) -> Result<Vec<Data>, Failure>,
) -> Result<Vec<String>, Failure> {
    for junk in JUNK.into_iter().filter(|_| !buffers.is_empty()) {
        let replace = |it: &Buffer| {
            runs.pair
                .inputs
                .replace(it, vec![junk; it.bytes() as usize])
        };
        let originals: Vec<_> = buffers.iter().map(replace).collect();
        let outcome = run(runs);
        for (buffer, bytes) in buffers.iter().zip(originals) {
            runs.pair.inputs.replace(buffer, bytes);
        }
        for mut actual in outcome? {
            excuse_untouched(runs, junk, expected, &mut actual);
            let differences = tolerance.differences(&runs.pair.unfused.buffers, expected, &actual);
            if !differences.is_empty() {
                return Ok(differences);
            }
        }
    }
    Ok(Vec::new())
}

/// A byte of an undefined buffer that both runs left as it was is no result.
fn excuse_untouched(runs: &Runs, junk: u8, expected: &Data, actual: &mut Data) {
    let buffers = &runs.pair.unfused.buffers;
    for (buffer, wanted) in expected
        .among(buffers)
        .filter(|it| it.0.init == Init::Undefined)
    {
        let mut bytes = actual.replace(buffer, Vec::new());
        let before = runs.pair.inputs.get(buffer).unwrap_or_default();
        for ((byte, wanted), before) in bytes.iter_mut().zip(wanted).zip(before) {
            if *byte == junk && wanted == before {
                *byte = *wanted;
            }
        }
        actual.replace(buffer, bytes);
    }
}
