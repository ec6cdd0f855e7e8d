//! Judges a fused plan by running it next to the plan as written.

use std::fmt::{Debug, Display};
use std::path::Path;
use std::time::Duration;

use anyhow::Context as _;
use fusion_host::{Host, HostSession, Mode, Order};
use fusion_llvm::Context;
use fusion_plan::{
    Buffer, BufferId, Launch, Number, Plan, ScalarId, Source, SourceKind, Temporary,
};
use fusion_runtime::{Cuda, Device, OpenCl, Session};
use fusion_schedule::{Compiled, Fault};

use super::generate::SCALAR_VALUES;
use super::races::Races;
use super::scope::Dependences;
use crate::random::PtxMode;
use crate::random::backend::{self, TargetAbi};
use crate::random::hardware::Hardware;
use crate::random::search::catch_panic;

#[derive(Clone, Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// The plan as written does not run, or its results depend on the order. That is a fault of
    /// the generator or of the host device.
    Reference,
    /// kfuse refuses a valid plan, or panics.
    Compile,
    /// The fused plan does not run.
    Run,
    Results,
    /// Accesses conflict more widely than the fused launch orders them.
    Scope,
}

impl FailureKind {
    pub fn because(self, cause: impl Display) -> Failure {
        Failure {
            kind: self,
            message: cause.to_string(),
        }
    }
}

/// What a plan does as written.
pub struct Reference {
    /// The buffers after a run with each of [`SCALAR_VALUES`].
    results: Vec<Vec<Vec<u8>>>,
    pub dependences: Dependences,
    /// Those of each run, which come from atomics.
    races: Vec<Races>,
}

impl Reference {
    pub fn record(plan: &Plan) -> Result<Self, Failure> {
        let record = || {
            let mut session = on_host(plan, Mode::Trace(Order::Forward))?;
            let (inputs, mut dependences) = (Inputs::new(plan)?, Dependences::new(plan)?);
            let (mut results, mut races) = (Vec::new(), Vec::new());
            for round in 0..SCALAR_VALUES.len() {
                session.set_order(Order::Forward);
                results.push(inputs.run(&mut session, round)?);
                dependences.add(&session.take_trace());
                session.set_order(Order::Shuffled(round as u64));
                let again = inputs.run(&mut session, round)?;
                anyhow::ensure!(again == results[round], "its results depend on the order");
                races.push(Races::find(plan, &session.take_events()));
            }
            Ok(Self {
                results,
                dependences,
                races,
            })
        };
        attempt(FailureKind::Reference, record)
    }

    /// Fuses `plan`, which is the recorded plan or the same for another target, and checks it.
    pub fn judge(
        &self,
        plan: &Plan,
        backend: &TargetAbi,
        trial: Trial,
    ) -> Result<Compiled, Failure> {
        let is_round_trip = trial.way == Way::Ptx(PtxMode::RoundTrip);
        let compiled = attempt(FailureKind::Compile, || match is_round_trip {
            true => {
                let way = Way::Native;
                let unfused = compile(plan, backend, Trial { way, ..trial }, false)?;
                compile(&unfused.plan, backend, trial, true)
            }
            false => compile(plan, backend, trial, true),
        })?;
        let fused = &compiled.plan;
        let inputs = attempt(FailureKind::Run, || Inputs::new(fused))?;
        let check = |session: &mut dyn Session, round: usize, how: &dyn Debug| {
            let found = attempt(FailureKind::Run, || inputs.run(session, round))?;
            for (buffer, expected) in plan.buffers.iter().zip(&self.results[round]) {
                let found = fused.buffer_named(&buffer.name).map(|id| &*found[id.0]);
                compare(buffer, expected, found).map_err(|difference| {
                    let scalars: Vec<_> = scalars(plan, round).collect();
                    FailureKind::Results
                        .because(format!("{difference} ({how:?}, scalars {scalars:?})"))
                })?;
            }
            Ok(())
        };
        let mut rounds = 0..self.results.len();
        match trial.way {
            Way::Checked | Way::Ptx(_) => {
                let mode = Mode::Trace(Order::Forward);
                let mut session = attempt(FailureKind::Run, || on_host(fused, mode))?;
                for round in rounds {
                    let mut events = Vec::new();
                    let orders = [
                        Order::Forward,
                        Order::Reversed,
                        Order::Shuffled(round as u64),
                    ];
                    // With PTX it is the code that is on trial, so the orders take turns.
                    let turn = (trial.way != Way::Checked).then_some(round % orders.len());
                    for &order in turn.map_or(&orders[..], |it| &orders[it..=it]) {
                        session.set_order(order);
                        check(&mut session, round, &order)?;
                        events = session.take_events();
                    }
                    let races = Races::find(fused, &events).are_among(&self.races[round]);
                    races.map_err(|race| FailureKind::Scope.because(race))?;
                }
            }
            Way::Optimized => {
                let mut session = attempt(FailureKind::Run, || on_host(fused, Mode::Fast))?;
                rounds.try_for_each(|round| check(&mut session, round, &trial.way))?;
            }
            Way::Native if fused.sources[0].kind != SourceKind::SpirV => {}
            Way::Native | Way::Cuda => {
                let load = || match trial.way {
                    Way::Cuda => Ok(Cuda::open(0)?.load(fused)?),
                    _ => Ok(OpenCl::open(0)?.load(fused)?),
                };
                for round in rounds {
                    // Only a new session resets program-scope variables.
                    let mut session = attempt(FailureKind::Run, load)?;
                    check(&mut *session, round, &trial.way)?;
                }
            }
        }
        // After a round trip, the report is about other launches than the recorded ones.
        if !is_round_trip && self.dependences.check(plan, &compiled).is_err() {
            let sound = Trial {
                fault: None,
                way: Way::Checked,
                ..trial
            };
            let unfused = attempt(FailureKind::Compile, || {
                compile(plan, backend, sound, false)
            })?;
            let made = Self::record(&unfused.plan)?.dependences;
            let scopes = self
                .dependences
                .confirmed_by(&made, &unfused)
                .check(plan, &compiled);
            scopes.map_err(|conflict| FailureKind::Scope.because(conflict))?;
        }
        Ok(compiled)
    }
}

/// How to fuse and run a plan.
#[derive(Clone, Copy)]
pub struct Trial {
    pub fault: Option<Fault>,
    pub way: Way,
    pub hardware: Hardware,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    /// On the host in several orders, with every access checked.
    Checked,
    /// Optimized by the host, which exposes false claims such as `noalias`.
    Optimized,
    /// Emitted as a driver takes it. Only SPIR-V is then run, on the first OpenCL device.
    Native,
    /// Emitted as PTX, and run on the first CUDA device.
    Cuda,
    /// Through PTX, and then on the host with every access checked.
    Ptx(PtxMode),
}

pub fn attempt<T>(
    kind: FailureKind,
    work: impl FnOnce() -> anyhow::Result<T>,
) -> Result<T, Failure> {
    let outcome = catch_panic(work).map_err(|panic| kind.because(panic))?;
    outcome.map_err(|error| kind.because(format!("{error:#}")))
}

/// What `kfuse fuse` gives.
fn compile(plan: &Plan, backend: &TargetAbi, trial: Trial, fuse: bool) -> anyhow::Result<Compiled> {
    let (context, target, arch) = (Context::new(), backend.target, backend.arch);
    let program = fusion_frontend::Program::load(&context, &plan.sources, target, arch)?;
    let find = |launch: &Launch| program.kernel(launch).map_err(|error| error.to_string());
    let mut options = fusion_schedule::Options::new(target, arch);
    (options.fault, options.fuse) = (trial.fault, fuse);
    trial.hardware.configure(&mut options);
    let mut compiled = fusion_schedule::compile(program.module(), plan, &find, &options)?;
    let module = program.into_module();
    module.verify()?;
    compiled
        .plan
        .add_source(if matches!(trial.way, Way::Native | Way::Cuda) {
            let kind = SourceKind::of_path(&Path::new("fused").with_extension(target.extension()));
            let kind = kind.context("plans cannot name this target's code")?;
            Source::from_memory("fused", kind, target.emit(module, arch)?)
        } else if trial.way == Way::Ptx(PtxMode::Final) {
            backend::interpreted(&target.emit(module, arch)?)?
        } else {
            backend::source(&module.to_string())
        });
    compiled.plan.validate()?;
    Ok(compiled)
}

/// `found` is `None` if the fused plan has no such buffer.
fn compare(buffer: &Buffer, expected: &[u8], found: Option<&[u8]>) -> Result<(), String> {
    let name = &buffer.name;
    let is_result = |element: u64| match &buffer.temporary {
        Temporary::No => true,
        Temporary::Whole => false,
        Temporary::Parts(parts) => !parts.iter().any(|part| part.contains(&element)),
    };
    if found == Some(expected) || buffer.temporary == Temporary::Whole {
        return Ok(());
    }
    let size = buffer.ty.size() as usize;
    let mut found = found.unwrap_or_default().chunks(size);
    for (element, expected) in (0..).zip(expected.chunks(size)) {
        let found = found.next().unwrap_or_default();
        if found != expected && is_result(element) {
            return Err(format!(
                "{name}[{element}] is {found:02x?}, not {expected:02x?}"
            ));
        }
    }
    Ok(())
}

fn scalars(plan: &Plan, round: usize) -> impl Iterator<Item = i64> {
    let first = plan
        .scalars
        .iter()
        .map(|scalar| scalar.value.number.to_f64() as i64);
    first.map(SCALAR_VALUES[round])
}

fn on_host(plan: &Plan, mode: Mode) -> anyhow::Result<HostSession> {
    let mut host = Host::new(mode);
    host.time_limit = Some(Duration::from_secs(60));
    Ok(host.session(plan)?)
}

/// The state that each run of a plan starts from.
struct Inputs<'a> {
    plan: &'a Plan,
    buffers: Vec<Vec<u8>>,
}

impl<'a> Inputs<'a> {
    fn new(plan: &'a Plan) -> anyhow::Result<Self> {
        let buffers = plan.buffers.iter().map(Buffer::initial_bytes);
        let buffers = buffers.collect::<Result<_, _>>()?;
        Ok(Self { plan, buffers })
    }

    /// The buffers after one run.
    fn run(&self, session: &mut dyn Session, round: usize) -> anyhow::Result<Vec<Vec<u8>>> {
        for (index, bytes) in self.buffers.iter().enumerate() {
            session.write(BufferId(index), bytes)?;
        }
        for (index, value) in scalars(self.plan, round).enumerate() {
            session.set_scalar(ScalarId(index), Number::Int(value.into()))?;
        }
        session.run()?;
        let results = (0..self.buffers.len()).map(|index| session.read(BufferId(index)));
        Ok(results.collect::<Result<_, _>>()?)
    }
}

#[cfg(test)]
mod tests {
    use fusion_plan::{ElementType, Init};

    use super::*;

    /// `take` reads its neighbour's element of `x`, and `put` then stores there what it holds
    /// already, so no order changes a result.
    const KERNELS: &str = "
        kernel void take(global int *y, global int *spare, global int *x) {
            size_t i = get_global_id(0);
            y[i] = x[(i + 1) % 4096];
            spare[i] = 1;
        }
        kernel void put(global int *x, global int *y) { x[get_global_id(0)] = 7; y[get_global_id(0)]++; }";

    fn faulty() -> Trial {
        Trial {
            fault: Some(Fault::IgnoreWriteAfterRead),
            way: Way::Checked,
            hardware: Hardware::Cpu,
        }
    }

    fn hazard(spare: Temporary) -> (Plan, TargetAbi) {
        let backend = TargetAbi::select(Some("spirv")).unwrap().remove(0);
        let source = Source::from_memory("kernels", SourceKind::OpenCl, KERNELS);
        let translation =
            fusion_frontend::translate(&source, backend.target, backend.arch).unwrap();
        let mut plan = Plan::default();
        plan.add_source(backend::source(
            &translation.parse(&Context::new()).unwrap().to_string(),
        ));
        let [x, y, third] =
            ["x", "y", "spare"].map(|it| plan.add_buffer(it, ElementType::I32, [4096]));
        plan.buffers[x.0].init = Init::Constant(Number::Int(7));
        plan.buffers[third.0].temporary = spare;
        plan.add_step(Launch::new("take", [4096]).arg(y).arg(third).arg(x));
        plan.add_step(Launch::new("put", [4096]).arg(x).arg(y));
        (plan, backend)
    }

    #[test]
    fn a_report_that_lacks_a_buffer_excuses_nothing() {
        let (plan, backend) = hazard(Temporary::No);
        let mut compiled = compile(&plan, &backend, faulty(), true).unwrap();
        compiled.report.entries[0].reads.clear();
        let dependences = Reference::record(&plan).unwrap().dependences;
        let conflict = dependences.check(&plan, &compiled).unwrap_err();
        assert!(conflict.contains("Anti dependence on `x`"), "{conflict}");
    }

    #[test]
    fn a_rewritten_stage_is_held_to_its_own_accesses() {
        // Its store to `spare` is dropped.
        let (plan, backend) = hazard(Temporary::Whole);
        let compiled = compile(&plan, &backend, faulty(), true).unwrap();
        assert!(compiled.placements[0][0].rewritten);
        let reference = Reference::record(&plan).unwrap();
        let failure = reference.judge(&plan, &backend, faulty()).err().unwrap();
        assert_eq!(failure.kind, FailureKind::Scope);
        assert!(failure.message.ends_with("of `x`"), "{}", failure.message);

        let sound = Trial {
            fault: None,
            ..faulty()
        };
        assert!(reference.judge(&plan, &backend, sound).is_ok());
    }
}
