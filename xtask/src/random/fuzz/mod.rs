//! `cargo xtask fuzz`: fuses random plans for every target, and checks the results and the proofs.

mod generate;
pub(super) mod oracle;
mod races;
pub(super) mod saved;
mod scope;
pub(super) mod tally;

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use fusion_plan::Plan;
use fusion_runtime::Cuda;
use fusion_schedule::Fault;
use proptest::strategy::ValueTree;

use self::generate::{Program, Recipe};
use self::oracle::{Failure, FailureKind, Reference, Trial, Way};
use self::tally::Tally;
use super::backend::TargetAbi;
use super::hardware::Hardware;
use super::search::shrink;
use super::{FUZZ_CASES, FuzzOptions};
use crate::shell;

/// One in this many cases runs optimized, on one of the targets.
const OPTIMIZED_EVERY: u64 = 4;

pub fn run(options: &FuzzOptions) -> Result<()> {
    let fault = options.fault.map(|fault| match fault {
        super::Fault::IgnoreWriteAfterRead => Fault::IgnoreWriteAfterRead,
        super::Fault::DropBarrier => Fault::DropBarrier,
        super::Fault::IgnoreWrapAround => Fault::IgnoreWrapAround,
        super::Fault::ShiftIndexMap => Fault::ShiftIndexMap,
        super::Fault::SkipCoverage => Fault::SkipCoverage,
    });
    let way = (options.native.then_some(Way::Native))
        .or(options.cuda.then_some(Way::Cuda))
        .or(options.ptx.map(Way::Ptx));
    // The driver would make its context anew for each plan if nothing held it.
    let _device = options.cuda.then(|| Cuda::open(0)).transpose()?;
    if let Some(folder) = &options.replay {
        let ways = way.map_or(vec![Way::Checked, Way::Optimized], |it| vec![it]);
        return saved::replay(folder, fault, &ways);
    }
    let target = (options.cuda.then_some("nvptx")).or(options.search.target.as_deref());
    let fuzzer = Fuzzer {
        options,
        fault,
        way,
        backends: TargetAbi::select_for(target, options.ptx)?,
        tally: Mutex::default(),
        findings: Mutex::default(),
    };
    let start = Instant::now();
    options.search.share_out(1, || {
        let (strategy, fuzzer) = (generate::recipe(), &fuzzer);
        move |numbers| fuzzer.try_case(numbers.start, options.search.case(&strategy, numbers.start))
    });

    let tally = fuzzer.tally.into_inner().unwrap();
    let findings = fuzzer.findings.into_inner().unwrap();
    tally.print();
    println!("seed {}, {:.1?}", options.search.seed, start.elapsed());
    match fault {
        Some(fault) => ensure!(findings > 0, "the fault {fault:?} went unnoticed"),
        None if findings > 0 => bail!("{findings} of the plans failed"),
        None => {
            tally.require_fusion()?;
            tally.require_moves(FUZZ_CASES)?;
        }
    }
    Ok(())
}

struct Fuzzer<'a> {
    options: &'a FuzzOptions,
    fault: Option<Fault>,
    /// The one way to run every plan, if the options name one.
    way: Option<Way>,
    backends: Vec<TargetAbi>,
    tally: Mutex<Tally>,
    findings: Mutex<usize>,
}

/// A failure, and how to meet it again.
struct Finding<'a> {
    failure: Failure,
    backend: &'a TargetAbi,
    trial: Trial,
}

impl Fuzzer<'_> {
    fn try_case(&self, number: u64, tree: impl ValueTree<Value = Recipe>) -> ControlFlow<()> {
        let program = Program::new(&tree.current());
        let Err(finding) = self.check(number, &program) else {
            return ControlFlow::Continue(());
        };
        if self.fault.is_some() && !is_due_to_fault(&program.plan(finding.backend), &finding) {
            return ControlFlow::Continue(());
        }
        let (count, wanted) = (self.count_finding(), self.options.failures.get());
        let (target, Failure { kind, message }) = (finding.backend.target.name(), &finding.failure);
        let hardware = finding.trial.hardware;
        println!("case {number} on {target}, {hardware:?}: {kind:?}: {message}");

        if self.fault.is_none() && count <= wanted {
            let (plan, failure) = shrunk(tree, &finding);
            let folder =
                saved::regressions().join(format!("{}-{number}", self.options.search.seed));
            match saved::save(&folder, &plan) {
                Ok(()) => {
                    let folder = folder.strip_prefix(shell::root()).unwrap_or(&folder);
                    println!("  shrunk to {}: {}", folder.display(), failure.message);
                }
                Err(error) => println!("  cannot save {}: {error:#}", folder.display()),
            }
        }
        if count < wanted {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }

    fn count_finding(&self) -> usize {
        let mut findings = self.findings.lock().unwrap();
        *findings += 1;
        *findings
    }

    fn check(&self, number: u64, program: &Program) -> Result<(), Finding<'_>> {
        // The targets take turns to be the one whose plan runs as written.
        let turn = number as usize % self.backends.len();
        let trial = |index| Trial {
            hardware: Hardware::in_turn(number + index as u64),
            fault: self.fault,
            way: if let Some(way) = self.way {
                way
            } else if index == turn
                && number.is_multiple_of(OPTIMIZED_EVERY)
                && self.fault.is_none()
            {
                // A fault's code may leave its buffers, which only a checked run survives.
                Way::Optimized
            } else {
                Way::Checked
            },
        };
        let finding = |index: usize, failure| Finding {
            failure,
            backend: &self.backends[index],
            trial: trial(index),
        };
        let plans: Vec<_> = self
            .backends
            .iter()
            .map(|backend| program.plan(backend))
            .collect();
        let reference =
            Reference::record(&plans[turn]).map_err(|failure| finding(turn, failure))?;
        self.tally
            .lock()
            .unwrap()
            .add_plan(reference.dependences.has_hazard());
        for (index, (backend, plan)) in self.backends.iter().zip(&plans).enumerate() {
            let outcome = reference.judge(plan, backend, trial(index));
            let compiled = outcome.map_err(|failure| finding(index, failure))?;
            self.tally
                .lock()
                .unwrap()
                .add_fused(backend.target.name(), plan, &compiled);
        }
        Ok(())
    }
}

fn failure_of(plan: &Plan, backend: &TargetAbi, trial: Trial) -> Option<Failure> {
    Reference::record(plan)
        .and_then(|reference| reference.judge(plan, backend, trial))
        .err()
}

/// Whether the failure is a wrong fusion that the sound scheduler does not make.
fn is_due_to_fault(plan: &Plan, finding: &Finding) -> bool {
    let sound = Trial {
        fault: None,
        ..finding.trial
    };
    matches!(
        finding.failure.kind,
        FailureKind::Run | FailureKind::Results | FailureKind::Scope
    ) && failure_of(plan, finding.backend, sound).is_none()
}

/// A small plan that fails in the same way.
fn shrunk(tree: impl ValueTree<Value = Recipe>, finding: &Finding) -> (Plan, Failure) {
    let plan_of = |recipe: Recipe| Program::new(&recipe).plan(finding.backend);
    let first = (plan_of(tree.current()), finding.failure.clone());
    // Most steps change a choice that had no effect.
    let mut known = HashMap::new();
    shrink(tree, first, |recipe| {
        let plan = plan_of(recipe);
        let failure = (known.entry(format!("{plan:?}")))
            .or_insert_with(|| failure_of(&plan, finding.backend, finding.trial));
        let failure = failure
            .clone()
            .filter(|failure| failure.kind == finding.failure.kind)?;
        Some((plan, failure))
    })
}
