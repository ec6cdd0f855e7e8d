//! `cargo xtask proptest`: runs the IR that remapping generates, on every target, and compares
//! what each work-item is told with plain enumeration.
//!
//! All targets are held to one expectation, so they also agree with each other.

mod case;
mod expect;
mod probe;

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use fusion_host::{Host, Mode, Order};
use fusion_plan::{ElementType, Plan};
use fusion_runtime::Session;
use proptest::strategy::ValueTree;

use self::case::{Case, cases, is_sampled};
use self::expect::{Expectation, Record};
use super::Options;
use super::backend::{self, TargetAbi};
use super::search::{catch_panic, shrink};

/// Cases in one module. They share the cost of setting up passes and the JIT.
const BATCH: u64 = 50;

#[derive(Default)]
struct Tally {
    sampled: usize,
    failure: Option<anyhow::Error>,
}

pub fn run(options: &Options) -> Result<()> {
    let backends = TargetAbi::select(options.target.as_deref())?;
    // The limits of all targets, so that `--target` does not change the cases.
    let targets = fusion_core::targets().into_iter();
    let limits: Vec<_> = targets
        .map(|target| target.limits(target.default_arch()))
        .collect();
    let (tally, start) = (Mutex::new(Tally::default()), Instant::now());

    options.share_out(BATCH, || {
        let (strategy, backends, tally) = (cases(limits.clone()), &backends, &tally);
        move |numbers| {
            let case = |number| options.case(&strategy, number);
            let batch: Vec<_> = numbers
                .clone()
                .map(|number| case(number).current())
                .collect();
            let Err(error) = check(backends, &batch) else {
                let sampled = batch.iter().filter(|case| is_sampled(&case.launch)).count();
                tally.lock().unwrap().sampled += sampled;
                return ControlFlow::Continue(());
            };
            let alone = |case: Case| {
                let error = check(backends, std::slice::from_ref(&case)).err()?;
                Some(anyhow!("{error:#}\n{case}"))
            };
            let shrunk = numbers.clone().find_map(|number| {
                let error = shrink(case(number), alone(case(number).current())?, alone);
                Some(error.context(format!("case {number}")))
            });
            let error = shrunk.unwrap_or(error.context(format!("cases {numbers:?} together")));
            tally.lock().unwrap().failure = Some(error);
            ControlFlow::Break(())
        }
    });

    let Tally { sampled, failure } = tally.into_inner().unwrap();
    if let Some(error) = failure {
        return Err(error.context(format!("seed {}", options.seed)));
    }
    let names: Vec<_> = backends
        .iter()
        .map(|backend| backend.target.name())
        .collect();
    println!(
        "{} lists of ranges agree with enumeration on {} ({sampled} of them sampled) in {:.1?}",
        options.cases,
        names.join(", "),
        start.elapsed()
    );
    Ok(())
}

fn check(backends: &[TargetAbi], cases: &[Case]) -> Result<()> {
    let expectations: Vec<_> = cases.iter().map(Expectation::new).collect();
    for backend in backends {
        let check = || {
            let logs = run_fused(backend, cases, &expectations)?;
            (expectations.iter().zip(cases).zip(logs))
                .try_for_each(|((expectation, case), log)| expectation.check(case, &log))
        };
        let outcome = catch_panic(check).unwrap_or_else(|panic| Err(anyhow!(panic)));
        outcome.with_context(|| format!("on {}", backend.target.name()))?;
    }
    Ok(())
}

/// What each case logs. The host reports a barrier that only a part of a group reaches.
fn run_fused(
    backend: &TargetAbi,
    cases: &[Case],
    expectations: &[Expectation],
) -> Result<Vec<Vec<Record>>> {
    let mut plan = Plan::default();
    plan.add_source(backend::source(&probe::fused_module(backend, cases)?));
    // Spare room lets items that run by mistake be named.
    let words = 1024 + expectations.iter().map(Expectation::records).sum::<usize>();
    let log = plan.add_buffer("log", ElementType::U64, [words as u64]);
    for (index, case) in cases.iter().enumerate() {
        plan.add_step(backend::launch(
            probe::kernel_name(index),
            &case.launch,
            vec![log.into()],
        ));
    }

    let mut session = Host::new(Mode::Trace(Order::Shuffled(cases[0].seed))).session(&plan)?;
    for (index, expectation) in expectations.iter().enumerate() {
        session.choose_groups(index + 1, expectation.sample.clone());
    }
    let mut empty = vec![0; words * 8];
    // The first word is the counter, so the first entry is the second.
    empty[0] = 1;
    session.write(log, &empty)?;
    session.run()?;

    let bytes = session.read(log)?;
    let (words, _) = bytes.as_chunks();
    let mut logs: Vec<_> = cases.iter().map(|_| Vec::new()).collect();
    for access in session
        .take_trace()
        .iter()
        .filter(|access| access.offset != 0)
    {
        logs[access.launch - 1].push(Record {
            id: access.item,
            digest: u64::from_le_bytes(words[access.offset as usize / 8]),
        });
    }
    Ok(logs)
}
