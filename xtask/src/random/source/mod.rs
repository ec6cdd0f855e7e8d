//! `cargo xtask fuzz-source`: fuses random plans of OpenCL C, and compares the results with those of
//! the OpenCL driver's own build.
//!
//! The other fuzzer varies indices and compares kfuse with itself. This one varies arithmetic and
//! compiler options, and its oracle shares nothing with kfuse. A [`recipe`] becomes a [`case`], whose
//! kernels are also evaluated to learn which results the language leaves open ([`known`]). Cases are
//! built in [`batch`]es, and one that fails is tried again on its own.

mod batch;
mod case;
mod excused;
mod kernel;
mod known;
mod language;
mod operation;
mod oracle;
mod recipe;
mod saved;
mod shape;

use std::collections::{HashMap, HashSet};
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::slice;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use fusion_schedule::Fault;
use proptest::strategy::ValueTree;

use self::case::Case;
use self::known::Known;
use self::oracle::Reference;
use self::recipe::Recipe;
use super::backend::TargetAbi;
use super::fuzz::oracle::{Failure, FailureKind};
use super::fuzz::tally::Tally;
use super::hardware::Hardware;
use super::search::shrink;
use super::{SOURCE_CASES, SourceFault, SourceOptions};

/// The least percentage of the results' elements that are not open.
const LEAST_COMPARED: u64 = 50;

pub fn run(options: &SourceOptions) -> Result<()> {
    let backends = TargetAbi::select_for(options.search.target.as_deref(), options.ptx)?;
    let fault = options.fault.map(|fault| match fault {
        SourceFault::KeepPoison => Fault::KeepPoison,
        SourceFault::ShareDeclarationFacts => Fault::ShareDeclarationFacts,
        SourceFault::ShiftIndexMap => Fault::ShiftIndexMap,
    });
    if let Some(folder) = &options.replay {
        return replay(folder, &backends, fault);
    }
    let fuzzer = Fuzzer {
        options,
        fault,
        backends,
        tally: Mutex::default(),
        elements: Mutex::default(),
        findings: AtomicUsize::new(0),
    };
    let start = Instant::now();
    (options.search).share_out(options.batch.get(), || |numbers| fuzzer.try_batch(numbers));

    let tally = fuzzer.tally.into_inner().unwrap();
    let Elements {
        exact,
        inexact,
        open,
    } = fuzzer.elements.into_inner().unwrap();
    let share = |count: u64| count * 100 / (exact + inexact + open).max(1);
    tally.print();
    println!(
        "{} elements of results: {}% compared bit for bit, {}% within their precision, {}% open",
        exact + inexact + open,
        share(exact),
        share(inexact),
        share(open)
    );
    println!("seed {}, {:.1?}", options.search.seed, start.elapsed());
    match (fault, fuzzer.findings.into_inner()) {
        (Some(fault), 0) => bail!("the fault {fault:?} went unnoticed"),
        (Some(_), _) => return Ok(()),
        (None, 0) => {}
        (None, findings) => bail!("{findings} of the plans failed"),
    }
    ensure!(
        share(exact + inexact) >= LEAST_COMPARED,
        "fewer than {LEAST_COMPARED}% of the elements were compared"
    );
    tally.require_fusion()?;
    tally.require_moves(SOURCE_CASES)
}

struct Fuzzer<'a> {
    options: &'a SourceOptions,
    fault: Option<Fault>,
    backends: Vec<TargetAbi>,
    tally: Mutex<Tally>,
    elements: Mutex<Elements>,
    findings: AtomicUsize,
}

/// How many elements of the results were of each kind.
#[derive(Default)]
struct Elements {
    exact: u64,
    inexact: u64,
    open: u64,
}

/// A failure in a batch.
struct Finding<'a> {
    /// The position of the case, unless the batch failed as a whole.
    index: Option<usize>,
    /// The target, or none if the driver's own build failed.
    backends: &'a [TargetAbi],
    failure: Failure,
}

impl Finding<'_> {
    /// Its case, with the sources that the batch was built from.
    fn with_all_sources(&self, cases: &[Case]) -> Option<Case> {
        let mut case = cases[self.index?].clone();
        case.plan.sources = batch::sources(cases).ok()?;
        Some(case)
    }
}

impl Fuzzer<'_> {
    fn try_batch(&self, numbers: Range<u64>) -> ControlFlow<()> {
        let tree = |number| self.options.search.case(&recipe::recipe(number), number);
        let cases: Vec<_> = (numbers.clone())
            .map(|number| case(number, &tree(number).current()))
            .collect();
        let mut seen = HashSet::new();
        let findings = self.check(&cases);
        for finding in findings.iter().filter(|it| seen.insert(it.index)) {
            // Where the driver's own build failed, no target has been judged yet.
            let backends = match finding.backends {
                [] => &self.backends[..],
                some => some,
            };
            let index = finding.index;
            if self.fault.is_some() {
                if let Some(index) = index.filter(|_| is_due_to_fault(&cases, finding)) {
                    let number = numbers.start + index as u64;
                    println!("case {number}{}", describe(backends, &finding.failure));
                    self.count_finding()?;
                }
                continue;
            }
            let mut suspects = index.map_or(0..cases.len(), |index| index..index + 1);
            let alone = |index: usize| Some((index, failure_of(&cases[index], backends, None)?));
            let Some((index, failure)) = suspects.find_map(alone) else {
                self.report_batch(&numbers, &cases, finding)?;
                continue;
            };
            let (number, trials) = (numbers.start + index as u64, self.options.shrink);
            println!("case {number}{}", describe(backends, &failure));
            let (case, failure) = shrunk(number, tree(number), backends, failure, trials);
            println!("  case {number} shrunk{}", describe(backends, &failure));
            self.save(number, &case);
            self.count_finding()?;
        }
        ControlFlow::Continue(())
    }

    /// Reports a failure that needs the kernels of other cases beside it, which is not shrunk.
    fn report_batch(
        &self,
        numbers: &Range<u64>,
        cases: &[Case],
        finding: &Finding,
    ) -> ControlFlow<()> {
        let failure = describe(finding.backends, &finding.failure);
        println!("cases {numbers:?}, only when built together{failure}");
        if finding.index.is_some() && finding.failure.kind == FailureKind::Reference {
            println!("  That is the driver's fault. Built alone, the case agrees with kfuse.");
            return ControlFlow::Continue(());
        }
        if let Some((index, case)) = finding.index.zip(finding.with_all_sources(cases)) {
            self.save(numbers.start + index as u64, &case);
        }
        self.count_finding()
    }

    fn save(&self, number: u64, case: &Case) {
        let folder = saved::regressions().join(format!("{}-{number}", self.options.search.seed));
        match saved::save(&folder, case) {
            Ok(()) => println!("  saved as {}", folder.display()),
            Err(error) => println!("  cannot save {}: {error:#}", folder.display()),
        }
    }

    fn count_finding(&self) -> ControlFlow<()> {
        match self.findings.fetch_add(1, Ordering::Relaxed) + 1 < self.options.failures.get() {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        }
    }

    fn check(&self, cases: &[Case]) -> Vec<Finding<'_>> {
        let finding = |index, backends, failure| Finding {
            index,
            backends,
            failure,
        };
        let reference = match Reference::record(cases) {
            Ok(reference) => reference,
            Err(failure) => return vec![finding(None, &[], failure)],
        };
        let mut findings = Vec::new();
        for (index, case) in cases.iter().enumerate() {
            let failure = reference.confirm(index).err();
            findings.extend(failure.map(|failure| finding(Some(index), &[], failure)));
            self.count(case);
        }
        for backends in self.backends.chunks(1) {
            let outcomes = reference.judge(&backends[0], self.fault);
            let outcomes = outcomes.unwrap_or_else(|failure| {
                findings.push(finding(None, backends, failure));
                Vec::new()
            });
            let (mut tally, target) = (self.tally.lock().unwrap(), backends[0].target.name());
            for (index, outcome) in outcomes.into_iter().enumerate() {
                match outcome {
                    Ok(compiled) => tally.add_fused(target, &cases[index].plan, &compiled),
                    Err(failure) => findings.push(finding(Some(index), backends, failure)),
                }
            }
        }
        findings
    }

    fn count(&self, case: &Case) {
        self.tally.lock().unwrap().add_plan(case.has_hazard);
        let mut elements = self.elements.lock().unwrap();
        for known in case.results.iter().flatten() {
            match known {
                Known::Exact(_) => elements.exact += 1,
                Known::Between(..) => elements.inexact += 1,
                Known::Open => elements.open += 1,
            }
        }
    }
}

fn case(number: u64, recipe: &Recipe) -> Case {
    Case::new(&format!("k{number}"), recipe)
}

fn describe(backends: &[TargetAbi], Failure { kind, message }: &Failure) -> String {
    let target = backends.first().map(|it| it.target.name());
    let target = target.map_or(String::new(), |name| format!(" for {name}"));
    format!("{target}: {kind:?}: {message}")
}

/// How a case fails on its own, as written or fused for one of these targets.
fn failure_of(case: &Case, backends: &[TargetAbi], fault: Option<Fault>) -> Option<Failure> {
    failure_among(slice::from_ref(case), backends, fault)
}

/// The same for copies of one case.
fn failure_among(cases: &[Case], backends: &[TargetAbi], fault: Option<Fault>) -> Option<Failure> {
    let judge = || {
        let reference = Reference::record(cases)?;
        reference.confirm(0)?;
        for backend in backends {
            (reference.judge(backend, fault)?.into_iter()).try_for_each(|it| it.map(drop))?;
        }
        Ok(())
    };
    judge().err()
}

/// Whether a finding is wrong code, which kfuse does not make of the same sources without the fault.
fn is_due_to_fault(cases: &[Case], finding: &Finding) -> bool {
    matches!(
        finding.failure.kind,
        FailureKind::Results | FailureKind::Run
    ) && (finding.with_all_sources(cases))
        .is_some_and(|case| failure_of(&case, finding.backends, None).is_none())
}

/// A small case that fails in the same way.
fn shrunk(
    number: u64,
    tree: impl ValueTree<Value = Recipe>,
    backends: &[TargetAbi],
    failure: Failure,
    trials: usize,
) -> (Case, Failure) {
    let (kind, first) = (failure.kind, case(number, &tree.current()));
    // Most steps change a choice that had no effect.
    let mut known = HashMap::from([(format!("{:?}", first.plan), Some(failure.clone()))]);
    shrink(tree, (first, failure), |recipe| {
        let (case, may_try) = (case(number, &recipe), known.len() <= trials);
        let failure = (known.entry(format!("{:?}", case.plan)))
            .or_insert_with(|| may_try.then(|| failure_of(&case, backends, None))?);
        Some((case, failure.clone().filter(|it| it.kind == kind)?))
    })
}

fn replay(folder: &Path, backends: &[TargetAbi], fault: Option<Fault>) -> Result<()> {
    let case = saved::read(folder)?;
    let copy_for = |hardware| Case {
        hardware,
        ..case.clone()
    };
    let cases = Hardware::ALL.map(copy_for);
    for backend in backends.chunks(1) {
        if let Some(failure) = failure_among(&cases, backend, fault) {
            bail!("{}{}", folder.display(), describe(backend, &failure));
        }
    }
    Ok(())
}

#[test]
fn plans_that_once_failed_pass() {
    let backends = TargetAbi::select(None).unwrap();
    let folders: Vec<_> = std::fs::read_dir(saved::regressions()).unwrap().collect();
    assert!(!folders.is_empty());
    for folder in folders {
        replay(&folder.unwrap().path(), &backends, None).unwrap();
    }
}
