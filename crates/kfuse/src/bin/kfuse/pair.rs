//! A plan compiled twice, unfused and fused, for `check` and `bench`.

use std::collections::HashMap;
use std::sync::Arc;

use kfuse::plan::{Buffer, Init, Number, Temporary, Value};
use kfuse::runtime::{Device, DeviceError, Session};
use kfuse::{Options, Plan, Report, Step};

use crate::compare::has_results;
use crate::data::{Data, LoadArgs};
use crate::failure::Failure;
use crate::input::Input;
use crate::terminal;

/// Both sides, specialized alike, and what their buffers start with.
pub struct Pair {
    pub unfused: Plan,
    pub fused: Plan,
    pub report: Arc<Report>,
    unfused_report: Arc<Report>,
    pub inputs: Data,
}

/// What to do about the steps that the caller performs, which no device can.
#[derive(Clone, Copy)]
pub enum Externals {
    /// Leave them out.
    Skip,
    /// Keep a copy of what each reads, as a result, and fill what it writes with ones. One that
    /// sets scalars stays, with no buffers, for [`Pair::start`] to give them other values.
    Imitate,
}

impl Pair {
    pub fn new(
        input: &Input,
        options: &Options,
        load: &LoadArgs,
        externals: Externals,
    ) -> Result<Self, Failure> {
        let fused = input.fuse(options)?;
        let mut baseline = options.clone();
        baseline.unfused = true;
        baseline.fast_math = false;
        let unfused = input.fuse(&baseline)?;
        let mut pair = Self {
            unfused: unfused.plan,
            unfused_report: unfused.report,
            fused: fused.plan,
            report: fused.report,
            inputs: load.inputs(&input.plan)?,
        };
        for plan in [&mut pair.unfused, &mut pair.fused] {
            externals.apply(plan);
            pair.inputs.complete(plan)?;
        }
        Ok(pair)
    }

    /// Makes an error of the unfused side name the user's launch, not the one compiled from it.
    pub fn in_own_terms(&self, mut error: DeviceError) -> DeviceError {
        if let DeviceError::Kernel { launch, kernel, .. } = &mut error {
            let earlier = self.unfused.entries().take(launch.saturating_sub(1));
            let index = earlier.filter(|it| matches!(it, Step::Launch(_))).count();
            let Report {
                launches, entries, ..
            } = &*self.unfused_report;
            let id = launches.get(index).and_then(|it| it.entries.first());
            if let Some(entry) = entries.iter().find(|entry| Some(&entry.id) == id) {
                (*launch, *kernel) = (entry.id.0, entry.name.clone());
            }
        }
        error
    }

    /// Loads one side, and runs it once from the inputs.
    pub fn start(
        &self,
        device: &dyn Device,
        plan: &Plan,
    ) -> Result<(Box<dyn Session>, Data), DeviceError> {
        let mut session = device.load(plan)?;
        self.inputs.upload(&mut *session, plan)?;
        let mut turn = 0;
        session.run_with(&mut |name, session| {
            turn += 1;
            // All sides have the same scalars, and this one has given each a type.
            plan.scalars_set_by(name).try_for_each(|id| {
                session.set_scalar(id, another_value(self.unfused.scalars[id.0].value, turn))
            })
        })?;
        let results = Data::download(&mut *session, plan, has_results)?;
        Ok((session, results))
    }
}

impl Externals {
    /// Tells the user, if the plan has such steps.
    pub fn announce(self, plan: &Plan) {
        let mut entries = plan.entries();
        if entries.any(|step| matches!(step, Step::External { .. })) {
            terminal::note(match self {
                Self::Skip => "note: external steps are left out",
                Self::Imitate => {
                    if plan.scalars.iter().all(|it| it.set_by.is_empty()) {
                        "note: what external steps read is compared, and what they write is set to 1"
                    } else {
                        "note: what external steps read is compared, the buffers that they write \
                         are set to 1, and the scalars to other values"
                    }
                }
            });
        }
    }

    pub fn apply(self, plan: &mut Plan) {
        let steps = std::mem::take(&mut plan.steps);
        plan.steps = self.replace(steps, plan, &mut HashMap::new());
    }

    /// `seen` counts the reads of each buffer as they happen, so that both sides name the copies
    /// alike even if one has a loop unrolled. In a loop, a copy is left with the last round's read.
    fn replace(
        self,
        steps: Vec<Step>,
        plan: &mut Plan,
        seen: &mut HashMap<String, u64>,
    ) -> Vec<Step> {
        let mut replaced = Vec::new();
        for step in steps {
            match (step, self) {
                (Step::Repeat { count, body }, _) => {
                    let inside = if count == 0 { Self::Skip } else { self };
                    if let Self::Imitate = inside {
                        count_reads(&body, count - 1, plan, seen);
                    }
                    let body = inside.replace(body, plan, seen);
                    replaced.push(Step::Repeat { count, body });
                }
                (Step::External { .. }, Self::Skip) => {}
                (
                    Step::External {
                        name,
                        reads,
                        writes,
                    },
                    Self::Imitate,
                ) => {
                    let buffers = &mut plan.buffers;
                    for from in reads {
                        buffers.push(snapshot(&buffers[from.0], seen));
                        let to = kfuse::plan::BufferId(buffers.len() - 1);
                        replaced.push(Step::Copy { from, to });
                    }
                    let value = Number::Int(1);
                    replaced.extend(writes.iter().map(|&buffer| Step::Fill { buffer, value }));
                    if plan.scalars_set_by(&name).next().is_some() {
                        let (reads, writes) = (Vec::new(), Vec::new());
                        replaced.push(Step::External {
                            name,
                            reads,
                            writes,
                        });
                    }
                }
                (step, _) => replaced.push(step),
            }
        }
        replaced
    }
}

/// What the external step of some turn sets a scalar to. An integer is often a size or an offset, so
/// it stays between 0 and the stated value.
fn another_value(stated: Value, turn: u32) -> Number {
    match stated
        .number
        .to_integer()
        .filter(|_| !stated.ty.is_some_and(|it| it.is_float()))
    {
        Some(number) => Number::Int(number - number / 2 * i128::from(turn % 2)),
        None => Number::Float(stated.number.to_f64() / 2.0 + 1.0 / f64::from(turn % 16 + 2)),
    }
}

/// Counts what external steps read in some rounds of a loop.
fn count_reads(steps: &[Step], rounds: u64, plan: &Plan, seen: &mut HashMap<String, u64>) {
    for step in steps {
        match step {
            Step::Repeat { count, body } => {
                count_reads(body, rounds.wrapping_mul(*count), plan, seen)
            }
            Step::External { reads, .. } => {
                for buffer in reads {
                    let count = seen.entry(plan.buffers[buffer.0].name.clone()).or_default();
                    *count = count.wrapping_add(rounds);
                }
            }
            _ => {}
        }
    }
}

fn snapshot(buffer: &Buffer, seen: &mut HashMap<String, u64>) -> Buffer {
    let count = seen.entry(buffer.name.clone()).or_default();
    *count = count.wrapping_add(1);
    let mut copy = buffer.clone();
    copy.name = format!("({} at external read {count})", buffer.name);
    if copy.init != Init::Undefined {
        copy.init = Init::Constant(Number::Int(0));
    }
    (copy.symbol, copy.source) = (None, None);
    copy.temporary = Temporary::No;
    copy
}
