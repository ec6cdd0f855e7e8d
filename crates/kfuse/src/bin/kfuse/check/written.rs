//! Compares the unfused results with those of the plan as written.
//!
//! Fused and unfused code come from one pipeline, so they agree on its mistakes. As written, a plan
//! goes from the front end straight to the host, or is built by the driver. But a source leaves
//! some rounding to its compiler, such as whether `a * b + c` is one operation, and a difference of
//! that kind is reported without failing the check.

use fusion_llvm::{Context, FastMath, Module};
use kfuse::plan::Content;
use kfuse::runtime::DeviceError;
use kfuse::{Plan, Source, SourceKind, Step};

use super::differs;
use super::runs::Runs;
use crate::compare::Tolerance;
use crate::data::Data;
use crate::device::Order;
use crate::failure::Failure;
use crate::pair::Externals;
use crate::terminal;

const NAME: &str = "the plan as written";

/// The line that says how the comparison went, or why there was none.
pub fn compare(runs: &Runs, tolerance: Tolerance, unfused: &Data) -> Result<String, Failure> {
    let skipped = |why: Failure| format!("Not compared with {NAME}: {}", why.summary());
    let plan = match prepare(runs) {
        Ok(plan) => plan,
        Err(why) => return Ok(skipped(why)),
    };
    let differences = |written: &Data| tolerance.differences(&plan.buffers, written, unfused);
    let run = |order| runs.one(NAME, &plan, order, |error| in_own_terms(runs, &plan, error));
    let written = match runs.reference(run, |written| differences(written).is_empty()) {
        Ok(written) => written,
        Err(why) => {
            // What the optimizer deletes may be all that is wrong, such as an idle read out of bounds.
            terminal::note(format_args!("warning: {NAME} does not run here"));
            return Ok(skipped(why));
        }
    };
    let differences = differences(&written);
    let who = if runs.device.is_host() {
        "compiler"
    } else {
        "driver"
    };
    if differences.is_empty() {
        Ok(format!("Equal to {NAME} too, {tolerance}"))
    } else if tolerance.is_only_rounding(&plan.buffers, &written, unfused)
        || agrees_when_strict(runs, &plan, tolerance).unwrap_or(false)
    {
        Ok(format!(
            "Only the {who}'s rounding differs from {NAME}, fused or not:\n  {}",
            differences.join("\n  ")
        ))
    } else {
        let heading = format!("fused and unfused agree, but differ from {NAME}");
        Err(differs(&heading, &differences).with_help(format_args!(
            "fusing is not the cause. A kernel may rely on undefined behaviour, or magnify the \
             {who}'s rounding (use --tolerance); otherwise this is a bug in kfuse"
        )))
    }
}

/// The plan in a form that the device takes, on which nothing of the fusing pipeline has run.
fn prepare(runs: &Runs) -> Result<Plan, Failure> {
    let (device, mut plan) = (runs.open(Order::Forward, None)?, runs.input.plan.clone());
    if device.accepts(SourceKind::Bitcode) {
        let load = || runs.input.compiler.load(&plan, &*device, &runs.options);
        plan = terminal::with_progress("Compiling", load)?.0;
    } else if let Some(source) = plan.sources.iter().find(|it| !device.accepts(it.kind)) {
        let kind = source.kind.extension();
        return Err(Failure::input(format!(
            "the driver takes no .{kind} source"
        )));
    }
    Externals::Imitate.apply(&mut plan);
    Ok(plan)
}

/// Makes an error number the launch as the user's plan does, in which no external step is imitated.
fn in_own_terms(runs: &Runs, plan: &Plan, mut error: DeviceError) -> Failure {
    let numbers = |plan: &Plan| -> Vec<usize> {
        let entries = (1..).zip(plan.entries());
        let launches = entries.filter(|(_, step)| matches!(step, Step::Launch(_)));
        launches.map(|(number, _)| number).collect()
    };
    if let DeviceError::Kernel { launch, .. } = &mut error {
        let mut pairs = numbers(plan).into_iter().zip(numbers(&runs.input.plan));
        *launch = pairs.find(|it| it.0 == *launch).map_or(*launch, |it| it.1);
    }
    error.into()
}

/// Whether the pipeline changes no result once the code leaves no rounding open. That tells
/// rounding from a fault where a kernel magnifies it, as a count of iterations does.
fn agrees_when_strict(runs: &Runs, plan: &Plan, tolerance: Tolerance) -> Option<bool> {
    // PTX leaves none open. And `plan` has it as assembly, so its raising would go unchecked.
    if (runs.input.plan.sources.iter()).any(|it| it.kind == SourceKind::Ptx) {
        return None;
    }
    // Only the host's plan is bitcode.
    let [source] = &plan.sources[..] else {
        return None;
    };
    let (Content::Memory(bytes), SourceKind::Bitcode) = (&source.content, source.kind) else {
        return None;
    };
    let context = Context::new();
    let module = Module::parse(&context, "strict", bytes).ok()?;
    for function in module.definitions() {
        fusion_core::seams::commit_to_fma(&module, function);
        for instruction in function.instructions() {
            if instruction.fast_math().is_some() {
                instruction.set_fast_math(FastMath::NONE);
            }
        }
    }
    let mut strict = plan.clone();
    strict.sources = vec![Source::from_memory(
        "strict",
        source.kind,
        module.to_bitcode(),
    )];
    let mut options = runs.options.clone();
    (options.unfused, options.fast_math) = (true, false);
    let compiled = runs.input.compiler.fuse(&strict, &options).ok()?.plan;
    let [written, unfused] = [&strict, &compiled].map(|plan| {
        runs.one(
            "with strict rounding",
            plan,
            Order::Concurrent,
            Failure::from,
        )
        .ok()
    });
    Some(
        tolerance
            .differences(&plan.buffers, &written?, &unfused?)
            .is_empty(),
    )
}
