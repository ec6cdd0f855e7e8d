//! Turns a schedule into the fused plan, its report and its code.

mod code;
mod totals;

use std::collections::{BTreeSet, HashMap, HashSet};

use fusion_core::NdRange;
use fusion_plan::{Arg, BufferId, ElementType, Launch, Plan, Step, Temporary};

use code::Code;

use crate::schedule::{Item, Kernel, Program, Schedule, wording};
use crate::session::Session;
use crate::stage::{Binding, Modes};
use crate::{DecisionKind, Error, FusedLaunch, Placement, Report};

struct Emitter<'e, 'a, 'ctx> {
    code: Code<'e, 'a, 'ctx>,
    /// The buffers that stay, with their new ids.
    buffers: HashMap<BufferId, BufferId>,

    launches: Vec<FusedLaunch>,
}

pub(crate) fn emit<'a, 'ctx>(
    session: &Session<'a, 'ctx>,
    arch: &str,
    scalars: &[ElementType],
    program: &Program<'a, 'ctx>,
    schedule: Schedule<'a, 'ctx>,
) -> Result<(Plan, Report), Error> {
    let original = session.plan;
    let mut used = BTreeSet::new();
    list_buffers(&schedule.items, &mut used);
    let stays = |id: &BufferId| {
        !session.fuses
            || used.contains(id)
            || program
                .results
                .count_in(*id, &(0..original.buffers[id.0].bytes()))
                > 0
    };
    let kept: Vec<_> = (0..original.buffers.len())
        .map(BufferId)
        .filter(stays)
        .collect();

    session.module.strip_debug_info();
    let buffers = kept
        .iter()
        .enumerate()
        .map(|(new, &old)| (old, BufferId(new)))
        .collect();
    let mut emitter = Emitter {
        code: Code::new(session, scalars),
        buffers,
        launches: Vec::new(),
    };
    let mut plan = Plan::default();
    plan.target = Some(session.target.name().to_owned());
    plan.arch = Some(arch.to_owned());
    plan.scalars = original.scalars.clone();
    plan.buffers = kept
        .iter()
        .map(|id| original.buffers[id.0].clone())
        .collect();
    plan.steps = emitter.steps(&schedule.items)?;
    plan.scalars
        .iter_mut()
        .zip(scalars)
        .for_each(|(scalar, &ty)| scalar.value.ty = Some(ty));

    let mut decisions = schedule.decisions;
    let explained: HashSet<_> = decisions
        .iter()
        .filter(|decision| decision.kind == DecisionKind::InMemory)
        .filter_map(|decision| decision.buffer.clone())
        .collect();
    for id in kept.iter().filter(|_| session.fuses) {
        let buffer = &original.buffers[id.0];
        if buffer.temporary == Temporary::Whole && !explained.contains(&buffer.name) {
            decisions.push(wording::still_read(session, program, *id));
        }
    }
    decisions.sort_by_key(|decision| decision.entries.last().copied());
    let mut said = HashSet::new();
    decisions.retain(|decision| said.insert((decision.entries.clone(), decision.reason.clone())));
    let entries = totals::entries(session, program);
    let ranges = emitter.code.finish(arch)?;
    set_ranges(&mut plan.steps, &ranges);
    for launch in &mut emitter.launches {
        launch.range = ranges[&launch.kernel].to_string();
    }
    let report = Report {
        entries,
        launches: emitter.launches,
        decisions,
        before: totals::before(&program.parts),
        after: totals::after(&schedule.items),
    };

    Ok((plan, report))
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

fn list_buffers(items: &[Item], used: &mut BTreeSet<BufferId>) {
    for item in items {
        match item {
            Item::Kernel(kernel) => used.extend(kernel.parameters.iter().filter_map(|binding| {
                if let Binding::Buffer(buffer) = binding {
                    Some(buffer)
                } else {
                    None
                }
            })),
            Item::External(node) => used.extend(node.uses.iter().filter_map(|each| each.buffer())),
            Item::Repeat(_, body) => list_buffers(body, used),
        }
    }
}

impl<'ctx> Emitter<'_, '_, 'ctx> {
    fn steps(&mut self, items: &[Item<'_, 'ctx>]) -> Result<Vec<Step>, Error> {
        let step = |item: &Item<'_, 'ctx>| {
            Ok(match item {
                Item::Kernel(kernel) => Step::Launch(self.launch(kernel)?),
                Item::Repeat(count, body) => Step::Repeat {
                    count: *count,
                    body: self.steps(body)?,
                },
                Item::External(node) => {
                    let mut step = node.step.clone();
                    if let Step::External { reads, writes, .. } = &mut step {
                        reads
                            .iter_mut()
                            .chain(writes)
                            .for_each(|buffer| *buffer = self.buffers[buffer]);
                    }
                    step
                }
            })
        };
        items.iter().map(step).collect()
    }

    /// All of a launch but its range, which tuning may still change.
    fn launch(&mut self, kernel: &Kernel<'_, 'ctx>) -> Result<Launch, Error> {
        let stages = &kernel.layout.stages;
        let modes = Modes {
            requirements: stages
                .iter()
                .filter_map(|stage| stage.node.kernel().modes.requirements.clone())
                .reduce(|mut all, other| {
                    all.merge(&other);
                    all
                }),
            subgroup: stages
                .iter()
                .find_map(|stage| stage.node.kernel().modes.subgroup),
            shared: stages[0].node.kernel().modes.shared,
        };
        let name = self
            .code
            .kernel(kernel, &modes)
            .map_err(|error| match error {
                fusion_core::Error::BadInput(problem)
                | fusion_core::Error::Unsupported(problem) => {
                    Error::at(stages[0].node.entry, stages[0].node.step, problem)
                }
                other => other.into(),
            })?
            .name();

        let mut barriers_before = 0;
        let placements = stages.iter().zip(&kernel.barriers).map(|(stage, barrier)| {
            barriers_before += usize::from(barrier.is_some());
            Placement {
                entry: stage.node.entry,
                remapper: stage.remapper,
                barriers_before,
                rewritten: stage.node.is_rewritten,
            }
        });
        let entries = stages.iter().map(|stage| stage.node.entry).collect();
        self.launches.push(FusedLaunch {
            kernel: name.clone(),
            range: String::new(),
            entries,
            stages: placements.collect(),
        });

        let args = kernel
            .parameters
            .iter()
            .filter_map(|binding| match binding {
                Binding::Buffer(buffer) => Some(Arg::Buffer {
                    buffer: self.buffers[buffer],
                    offset: 0,
                }),
                Binding::Scalar(scalar) => Some(Arg::Scalar(*scalar)),
                Binding::Local { .. } => None,
            });

        let mut launch = Launch::new(name, []);
        (launch.shared, launch.subgroup) = (modes.shared, modes.subgroup);
        launch.args = args.collect();
        Ok(launch)
    }
}
