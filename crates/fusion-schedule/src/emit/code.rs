//! Builds, optimizes and lowers the fused kernels.

use std::collections::{HashMap, HashSet};

use fusion_core::neutral::Fences;
use fusion_core::{
    Argument, Error, NdRange, ParamId, Promotion, Remapper, Request, Scratch, optimize, poison,
};
use fusion_llvm::{Function, Global, Linkage, Place};
use fusion_plan::ElementType;

use crate::schedule::{Kernel, Use, UseId, wording};
use crate::session::{Fault, Session};
use crate::stage::{Binding, Modes, ir_type};
use crate::tune::tune;

/// Launches with equal keys share a kernel.
#[derive(PartialEq, Eq, Hash)]
struct Key<'ctx> {
    range: NdRange,
    scratch: Vec<Scratch>,
    facts: Vec<&'static [&'static str]>,
    stages: Vec<StageKey<'ctx>>,
}

type StageKey<'ctx> = (
    Function<'ctx>,
    Option<Remapper>,
    Vec<Argument<'ctx>>,
    Option<Fences>,
    Vec<Promotion<'ctx>>,
);

/// A fused kernel.
struct Built<'ctx> {
    function: Function<'ctx>,
    /// What messages call its first stage.
    title: String,
    range: NdRange,
    subgroup: Option<u32>,
    /// Whether all that it does and needs of its launch is known, so that it may be tuned.
    is_understood: bool,
    /// See [`tune`].
    loop_items: Option<u64>,
}

/// The fused kernels of one module.
pub(super) struct Code<'e, 'a, 'ctx> {
    session: &'e Session<'a, 'ctx>,
    scalars: &'e [ElementType],
    kernels: Vec<Built<'ctx>>,
    known: HashMap<Key<'ctx>, Function<'ctx>>,
}

impl<'e, 'a, 'ctx> Code<'e, 'a, 'ctx> {
    pub(super) fn new(session: &'e Session<'a, 'ctx>, scalars: &'e [ElementType]) -> Self {
        Self {
            session,
            scalars,
            kernels: Vec::new(),
            known: HashMap::new(),
        }
    }

    /// The function for a launch.
    pub(super) fn kernel(
        &mut self,
        kernel: &Kernel<'_, 'ctx>,
        modes: &Modes<'ctx>,
    ) -> Result<Function<'ctx>, Error> {
        let (session, request) = (self.session, self.request(kernel));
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
            facts: facts(kernel),
            stages: stages.collect(),
        };
        if let Some(&known) = self.known.get(&key) {
            return Ok(known);
        }
        let function = fusion_core::fuse(session.module, session.target, &request)?;
        for (index, facts) in key.facts.iter().enumerate() {
            facts
                .iter()
                .for_each(|fact| function.attributes(Place::Param(index)).set_flag(fact));
        }
        if let Some(requirements) = &modes.requirements {
            requirements.state(function);
        }
        self.kernels.push(Built {
            function,
            title: wording::title(&kernel.layout.stages[0].node),
            range: request.range,
            subgroup: modes.subgroup,
            loop_items: kernel
                .layout
                .stages
                .iter()
                .filter_map(|stage| stage.node.loop_items)
                .max(),
            is_understood: kernel
                .layout
                .stages
                .iter()
                .all(|stage| stage.node.why_alone().is_none()),
        });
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

    /// Inlines, optimizes and lowers the kernels, and deletes everything else. Gives the range to
    /// launch each over, by its name.
    pub(super) fn finish(mut self, arch: &str) -> Result<HashMap<String, NdRange>, Error> {
        let Session {
            module,
            target,
            machine,
            ..
        } = self.session;
        let kernels: HashSet<_> = self.kernels.iter().map(|built| built.function).collect();
        let helpers = || {
            module
                .definitions()
                .into_iter()
                .filter(|function| !kernels.contains(function))
        };
        helpers().for_each(|helper| helper.set_linkage(Linkage::Internal));
        optimize::inline(module, machine)?;
        for function in module.definitions() {
            optimize::kernel(module, function, machine)?;
            if poison::fold_conversions(module, function) {
                optimize::kernel(module, function, machine)?;
            }
        }
        let before = helpers().count();
        for built in &mut self.kernels {
            if self.session.fuses && built.is_understood {
                built.range = tune(self.session, built.function, built.range, built.loop_items)?;
            }
        }
        if helpers().count() > before {
            optimize::inline(module, machine)?;
        }
        for built in &self.kernels {
            target.mark_kernel(module, built.function, &built.range, built.subgroup)?;
            target.lower(module, built.function, Some(&built.range))?;
        }
        helpers().try_for_each(|helper| target.lower(module, helper, None))?;
        optimize::tidy(module, machine)?;
        for function in module.definitions() {
            poison::unwrap_conversions(module, function);
            // Those of a function that was not inlined are still marked.
            poison::NoWrap::take_dropped(function);
        }
        target.finish(module, arch)?;
        (self.kernels.iter()).try_for_each(|built| check_local_memory(self.session, built))?;
        module.set_name("fused");
        module.verify()?;
        Ok(self
            .kernels
            .iter()
            .map(|built| (built.function.name(), built.range))
            .collect())
    }
}

/// Refuses a launch that asks for too much on its own, since its code would not load. Where a driver
/// picks the groups, the limit is only what every device has.
fn check_local_memory(session: &Session, built: &Built) -> Result<(), Error> {
    let (limits, module) = (&session.limits, session.module);
    let mut arrays = module.globals();
    arrays.retain(|it| {
        it.address_space() == session.target.spaces().local && it.initializer().is_some()
    });
    if limits.driver_picks_group || arrays.is_empty() {
        return Ok(());
    }
    let functions = built.function.with_callees();
    let is_used = |array: &Global| {
        let mut users = array.value().users();
        while let Some(user) = users.pop() {
            if !user.is_instruction() {
                users.extend(
                    user.is_constant_expression()
                        .then(|| user.users())
                        .into_iter()
                        .flatten(),
                );
            } else if functions.contains(&user.block().function()) {
                return true;
            }
        }
        false
    };
    let sizes = arrays
        .into_iter()
        .filter(is_used)
        .map(|it| module.layout().size(it.content_type()));
    match sizes.fold(0, u64::saturating_add) {
        bytes if bytes > limits.local_bytes => Err(Error::Unsupported(format!(
            "{} takes {bytes} bytes of static local memory, and the target allows {}",
            built.title, limits.local_bytes
        ))),
        _ => Ok(()),
    }
}

/// The attributes that the proof gives each parameter. Distinct buffers never overlap. But `noalias`
/// also says that nobody else changes one, and lets LLVM move accesses past the barriers and
/// atomics that show other items' writes.
fn facts(kernel: &Kernel) -> Vec<&'static [&'static str]> {
    let layout = &kernel.layout;
    let summaries = || {
        layout
            .stages
            .iter()
            .map(|stage| &stage.node.kernel().summary)
    };
    let is_understood = summaries().all(|summary| summary.unknown.is_none());
    let changed: HashSet<_> = (kernel.uses_in_memory())
        .filter(|each| each.writes || !each.is_plain)
        .filter_map(Use::buffer)
        .collect();
    let in_stages = (layout.stages.iter().zip(summaries()))
        .filter(|(_, summary)| summary.synchronizes)
        .flat_map(|(stage, _)| &stage.node.uses);
    let links = layout.stages.iter().flat_map(|stage| &stage.barrier);
    let shown: HashSet<_> = (in_stages.chain(links.map(|link| layout.used(link.later))))
        .filter_map(Use::buffer)
        .filter(|buffer| changed.contains(buffer))
        .collect();
    let facts = |binding: &Binding| match binding {
        Binding::Buffer(buffer) if is_understood && !changed.contains(buffer) => {
            &["noalias", "readonly"][..]
        }
        Binding::Buffer(buffer) if is_understood && !shown.contains(buffer) => &["noalias"],
        _ => &[],
    };
    kernel.parameters.iter().map(facts).collect()
}
