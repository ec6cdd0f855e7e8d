//! Turns a schedule into the fused plan, its report and its code.

use std::collections::{BTreeSet, HashMap, HashSet};

use fusion_core::neutral::Fences;
use fusion_core::{Argument, NdRange, ParamId, Promotion, Remapper, Request, Scratch, optimize};
use fusion_llvm::{Function, Linkage, Place};
use fusion_plan::{Arg, BufferId, ElementType, Launch, Plan, Step, Temporary};

use crate::schedule::{Item, Kernel, Part, Program, Schedule, UseId, traffic, wording};
use crate::session::{Fault, Session};
use crate::stage::{Binding, Modes, ir_type};
use crate::{DecisionKind, Entry, Error, FusedLaunch, Placement, Report, Totals};

/// Launches with equal keys share a kernel.
#[derive(PartialEq, Eq, Hash)]
struct Key<'ctx> {
    range: NdRange,
    scratch: Vec<Scratch>,
    unaliased: Vec<bool>,
    stages: Vec<StageKey<'ctx>>,
}

type StageKey<'ctx> = (
    Function<'ctx>,
    Option<Remapper>,
    Vec<Argument<'ctx>>,
    Option<Fences>,
    Vec<Promotion<'ctx>>,
);

struct Emitter<'e, 'a, 'ctx> {
    session: &'e Session<'a, 'ctx>,
    scalars: &'e [ElementType],
    /// The buffers that stay, with their new ids.
    buffers: HashMap<BufferId, BufferId>,
    kernels: Vec<(Function<'ctx>, NdRange)>,
    known: HashMap<Key<'ctx>, Function<'ctx>>,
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
        session,
        scalars,
        buffers,
        kernels: Vec::new(),
        known: HashMap::new(),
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
    let report = Report {
        entries: entries(session, program),
        launches: emitter.launches,
        decisions,
        before: before(&program.parts),
        after: after(&schedule.items),
    };
    finish(session, arch, &emitter.kernels)?;
    Ok((plan, report))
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

    fn launch(&mut self, kernel: &Kernel<'_, 'ctx>) -> Result<Launch, Error> {
        let (stages, range) = (&kernel.layout.stages, kernel.range);
        let modes = Modes {
            attributes: stages
                .iter()
                .map(|stage| &stage.node.kernel().modes.attributes)
                .find(|attributes| !attributes.is_empty())
                .cloned()
                .unwrap_or_default(),
            subgroup: stages
                .iter()
                .find_map(|stage| stage.node.kernel().modes.subgroup),
            shared: stages[0].node.kernel().modes.shared,
        };
        let name = self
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
            range: range.to_string(),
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
        let list = |sizes: [u64; 3]| sizes[..range.dimensions()].to_vec();
        let mut launch = Launch::new(name, list(range.global()));
        launch.local = range.local().map(list);
        (launch.shared, launch.subgroup) = (modes.shared, modes.subgroup);
        launch.args = args.collect();
        Ok(launch)
    }

    fn kernel(
        &mut self,
        kernel: &Kernel<'_, 'ctx>,
        modes: &Modes,
    ) -> Result<Function<'ctx>, fusion_core::Error> {
        let (session, request) = (self.session, self.request(kernel));
        // Distinct buffers never overlap. But `noalias` also says that nobody else changes one, and
        // lets LLVM move accesses past the barriers and atomics that show other items' writes.
        let summaries = || {
            kernel
                .layout
                .stages
                .iter()
                .map(|stage| &stage.node.kernel().summary)
        };
        let is_understood = summaries().all(|summary| summary.unknown.is_none());
        let synchronizes = summaries().any(|summary| summary.synchronizes)
            || kernel.barriers.iter().any(Option::is_some);
        let written: HashSet<_> = kernel
            .uses_in_memory()
            .filter(|each| each.writes || !each.is_plain)
            .filter_map(|each| each.buffer())
            .collect();
        let is_unaliased = |binding: &Binding| matches!(binding, Binding::Buffer(buffer) if is_understood && !(synchronizes && written.contains(buffer)));

        let stages = request.stages.iter().map(|stage| {
            (
                stage.kernel,
                stage.remapper,
                stage.arguments.clone(),
                stage.barrier,
                stage.promotions.clone(),
            )
        });
        let key = Key {
            range: request.range,
            scratch: request.scratch.clone(),
            unaliased: kernel.parameters.iter().map(is_unaliased).collect(),
            stages: stages.collect(),
        };
        if let Some(&known) = self.known.get(&key) {
            return Ok(known);
        }
        let function = fusion_core::fuse(session.module, session.target, &request)?;
        for index in (0..key.unaliased.len()).filter(|&index| key.unaliased[index]) {
            function.attributes(Place::Param(index)).set_flag("noalias");
        }
        modes
            .attributes
            .iter()
            .for_each(|(key, value)| function.attributes(Place::Function).set_string(key, value));
        session
            .target
            .mark_kernel(session.module, function, &request.range, modes.subgroup)?;
        self.kernels.push((function, request.range));
        self.known.insert(key, function);
        Ok(function)
    }

    fn request(&self, kernel: &Kernel<'_, 'ctx>) -> Request<'ctx> {
        let (session, ir) = (self.session, self.session.module.ir());
        let name = (self.kernels.len()..)
            .map(|number| format!("fused_{number}"))
            .find(|name| {
                session.module.function(name).is_none() && session.module.global(name).is_none()
            });
        let mut request = Request::new(&name.unwrap_or_default(), kernel.range);
        request.scratch.clone_from(&kernel.scratch);
        // Names would keep launches that differ only in their buffers from sharing a kernel.
        request
            .params
            .extend(kernel.parameters.iter().map(|binding| match binding {
                Binding::Scalar(scalar) => (String::new(), ir_type(ir, self.scalars[scalar.0])),
                _ => (String::new(), ir.pointer(session.target.spaces().global)),
            }));
        let positions: HashMap<_, _> = kernel
            .parameters
            .iter()
            .enumerate()
            .map(|(position, binding)| (binding, ParamId(position)))
            .collect();
        for (position, laid) in kernel.layout.stages.iter().enumerate() {
            let (function, bindings, mut locals) = (
                laid.node.kernel().function,
                &laid.node.bindings,
                kernel.locals[position].iter(),
            );
            let arguments = bindings
                .iter()
                .zip(function.params())
                .map(|(binding, param)| match binding {
                    _ if let Some(&id) = positions.get(binding) => Argument::Param(id),
                    Binding::Local { .. } if let Some(&id) = locals.next() => Argument::Scratch(id),
                    Binding::Buffer(_) => Argument::Absent(
                        bindings
                            .iter()
                            .take_while(|&other| other != binding)
                            .count() as u16,
                    ),
                    _ => Argument::Constant(param.ty().zero()),
                });
            let mut stage =
                fusion_core::Stage::new(function, Some(laid.remapper), arguments.collect());
            stage.barrier = kernel.barriers[position].filter(|_| !session.has(Fault::DropBarrier));
            stage
                .promotions
                .extend((0..laid.node.uses.len()).filter_map(|index| {
                    kernel
                        .promotions
                        .get(&UseId {
                            stage: position,
                            index,
                        })
                        .cloned()
                }));
            request.stages.push(stage);
        }
        request
    }
}

/// Inlines, optimizes and lowers the fused kernels, and deletes everything else.
fn finish<'ctx>(
    session: &Session<'_, 'ctx>,
    arch: &str,
    kernels: &[(Function<'ctx>, NdRange)],
) -> Result<(), Error> {
    let (module, machine) = (session.module, &session.machine);
    let ranges: HashMap<_, _> = kernels.iter().copied().collect();
    for function in module
        .definitions()
        .into_iter()
        .filter(|function| !ranges.contains_key(function))
    {
        function.set_linkage(Linkage::Internal);
    }
    optimize::inline(module, machine)?;
    for function in module.definitions() {
        optimize::kernel(module, function, machine)?;
        session
            .target
            .lower(module, function, ranges.get(&function))?;
    }
    optimize::tidy(module, machine)?;
    session.target.finish(module, arch)?;
    module.set_name("fused");
    Ok(module.verify()?)
}

fn entries(session: &Session, program: &Program) -> Vec<Entry> {
    let entry = |node: &std::rc::Rc<crate::schedule::Node>| {
        let names = |writes: bool| {
            let uses = node
                .uses
                .iter()
                .filter(|each| if writes { each.writes } else { each.reads });
            uses.filter_map(|each| each.buffer())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .map(|buffer| session.plan.buffers[buffer.0].name.clone())
                .collect()
        };
        Entry {
            id: node.entry,
            name: crate::report::name_of(node.step).to_owned(),
            reads: names(false),
            writes: names(true),
        }
    };
    program.nodes.iter().map(entry).collect()
}

fn before(parts: &[Part]) -> Totals {
    parts
        .iter()
        .fold(Totals::default(), |all, part| match part {
            Part::Run(nodes) => {
                nodes
                    .iter()
                    .filter(|node| node.stage.is_some())
                    .fold(all, |all, node| {
                        all.plus(
                            1,
                            Totals {
                                launches: 1,
                                bytes: traffic(node.uses.iter()),
                            },
                        )
                    })
            }
            Part::Repeat(count, body) => all.plus(*count, before(body)),
        })
}

fn after(items: &[Item]) -> Totals {
    items
        .iter()
        .fold(Totals::default(), |all, item| match item {
            Item::Kernel(kernel) => all.plus(
                1,
                Totals {
                    launches: 1,
                    bytes: kernel.traffic(),
                },
            ),
            Item::External(_) => all,
            Item::Repeat(count, body) => all.plus(*count, after(body)),
        })
}
