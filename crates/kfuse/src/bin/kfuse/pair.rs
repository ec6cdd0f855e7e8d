//! A plan compiled twice, unfused and fused, for `check` and `bench`.

use std::collections::HashMap;
use std::sync::Arc;

use kfuse::plan::{Buffer, Init, Number, Temporary};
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
    /// Keep a copy of what each reads, as a result, and fill what it writes with ones.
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
        session.run()?;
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
                    "note: what external steps read is compared, and what they write is set to 1"
                }
            });
        }
    }

    pub fn apply(self, plan: &mut Plan) {
        let steps = std::mem::take(&mut plan.steps);
        plan.steps = self.replace(steps, &mut plan.buffers, &mut HashMap::new());
    }

    /// `seen` counts the copies that have each name, so that both sides name them alike.
    fn replace(
        self,
        steps: Vec<Step>,
        buffers: &mut Vec<Buffer>,
        seen: &mut HashMap<String, usize>,
    ) -> Vec<Step> {
        let mut replaced = Vec::new();
        for step in steps {
            match (step, self) {
                (Step::Repeat { count, body }, _) => {
                    let body = self.replace(body, buffers, seen);
                    replaced.push(Step::Repeat { count, body });
                }
                (Step::External { .. }, Self::Skip) => {}
                (Step::External { reads, writes, .. }, Self::Imitate) => {
                    for from in reads {
                        buffers.push(snapshot(&buffers[from.0], seen));
                        let to = kfuse::plan::BufferId(buffers.len() - 1);
                        replaced.push(Step::Copy { from, to });
                    }
                    let value = Number::Int(1);
                    replaced.extend(writes.iter().map(|&buffer| Step::Fill { buffer, value }));
                }
                (step, _) => replaced.push(step),
            }
        }
        replaced
    }
}

fn snapshot(buffer: &Buffer, seen: &mut HashMap<String, usize>) -> Buffer {
    let count = seen.entry(buffer.name.clone()).or_default();
    *count += 1;
    let mut copy = buffer.clone();
    copy.name = format!("({} at external read {count})", buffer.name);
    copy.init = Init::Constant(Number::Int(0));
    copy.temporary = Temporary::No;
    copy
}
