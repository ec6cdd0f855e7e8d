//! Makes the fused plan and its code from a [`Schedule`]. Only here do kernels enter the module,
//! and the sources' own leave it.

mod code;
mod request;

use std::collections::HashMap;

use fusion_core::NdRange;
use fusion_plan::{Arg, BufferId, ElementType, Launch, Plan, Step};

use code::Code;

use crate::compilation::Compilation;
use crate::error::Error;
use crate::instance::{Binding, Catalog};
use crate::report::FusedLaunch;
use crate::schedule::{FusedKernel, Schedule, Scheduled};

struct Realizer<'e, 'a, 'ctx> {
    cx: &'e Compilation<'a, 'ctx>,
    code: Code<'e, 'a, 'ctx>,
    /// The buffers that stay, with their new ids.
    buffers: HashMap<BufferId, BufferId>,
    launches: Vec<FusedLaunch>,
}

/// The plan has the buffers `kept`, and scalars of the types `scalars`.
pub(crate) fn realize<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    arch: &str,
    schedule: &Schedule,
    catalog: &Catalog<'ctx>,
    kept: &[BufferId],
    scalars: &[ElementType],
) -> Result<(Plan, Vec<FusedLaunch>), Error> {
    cx.module.strip_debug_info();
    let mut realizer = Realizer {
        cx,
        code: Code::new(cx, catalog, scalars),
        buffers: kept.iter().copied().zip((0..).map(BufferId)).collect(),
        launches: Vec::new(),
    };
    let mut plan = Plan::default();
    plan.target = Some(cx.target.name().to_owned());
    plan.arch = Some(arch.to_owned());
    plan.scalars = cx.plan.scalars.clone();
    for (scalar, &ty) in plan.scalars.iter_mut().zip(scalars) {
        scalar.value.ty = Some(ty);
    }
    plan.buffers = kept
        .iter()
        .map(|id| cx.plan.buffers[id.0].clone())
        .collect();
    for buffer in &mut plan.buffers {
        (buffer.symbol, buffer.source) = (None, None);
    }
    plan.steps = realizer.steps(&schedule.steps)?;

    let ranges = realizer.code.finish(arch)?;
    set_ranges(&mut plan.steps, &ranges);
    for launch in &mut realizer.launches {
        launch.range = ranges[&launch.kernel].to_string();
    }
    Ok((plan, realizer.launches))
}

fn set_ranges(steps: &mut [Step], ranges: &HashMap<String, NdRange>) {
    for step in steps {
        match step {
            Step::Launch(launch) => {
                let range = ranges[&launch.kernel];
                let list = |sizes: [u64; 3]| sizes[..range.dimensions()].to_vec();
                (launch.global, launch.local) = (list(range.global()), range.local().map(list));
            }
            Step::Repeat { body, .. } => set_ranges(body, ranges),
            _ => {}
        }
    }
}

impl Realizer<'_, '_, '_> {
    fn steps(&mut self, steps: &[Scheduled]) -> Result<Vec<Step>, Error> {
        let step = |step: &Scheduled| {
            Ok(match step {
                Scheduled::Kernel(kernel) => Step::Launch(self.launch(kernel)?),
                Scheduled::Repeat(count, body) => Step::Repeat {
                    count: *count,
                    body: self.steps(body)?,
                },
                Scheduled::External(entry) => {
                    let mut step = self.cx.step(*entry).clone();
                    if let Step::External { reads, writes, .. } = &mut step {
                        for buffer in reads.iter_mut().chain(writes) {
                            *buffer = self.buffers[buffer];
                        }
                    }
                    step
                }
            })
        };
        steps.iter().map(step).collect()
    }

    /// All of a launch but its range, which tuning may still change.
    fn launch(&mut self, kernel: &FusedKernel) -> Result<Launch, Error> {
        let first = kernel.stages[0].entry;
        let mut launch = (self.code.launch(kernel))
            .map_err(|error| Error::blaming(first, self.cx.step(first), error))?;
        let args = kernel
            .parameters
            .iter()
            .filter_map(|(binding, _)| match binding {
                Binding::Buffer(buffer) => Some(Arg::Buffer {
                    buffer: self.buffers[buffer],
                    offset: 0,
                }),
                Binding::Scalar(scalar) => Some(match self.cx.round_value(*scalar) {
                    Some(value) => launch.number_by_round(value.formula.clone()),
                    None => Arg::Scalar(*scalar),
                }),
                Binding::Local { .. } => None,
            });
        launch.args = args.collect();
        self.launches.push(FusedLaunch {
            kernel: launch.kernel.clone(),
            range: String::new(),
            entries: kernel.entries(),
        });
        Ok(launch)
    }
}
