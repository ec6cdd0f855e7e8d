//! Builds, optimizes and lowers the fused kernels.

use std::collections::{HashMap, HashSet};

use fusion_core::neutral::Fences;
use fusion_core::{
    Argument, Error, NdRange, Promotion, Remapper, Scratch, ScratchId, Stage, optimize, poison,
};
use fusion_llvm::{Function, Global, Linkage, Place, Value};
use fusion_plan::{ElementType, Launch};

use super::request::request;
use crate::compilation::Compilation;
use crate::instance::{Binding, Catalog};
use crate::round;
use crate::schedule::{Aliasing, FusedKernel};
use crate::summary::is_stray_prefetch;
use crate::tune::{match_vendors, tune};
use crate::{EntryId, lookup};

/// Launches with equal keys share a kernel.
#[derive(PartialEq, Eq, Hash)]
struct KernelKey<'ctx> {
    range: NdRange,
    scratch: Vec<Scratch>,
    zeroed: Vec<ScratchId>,
    aliasing: Vec<Aliasing>,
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
    /// That of its first stage.
    entry: EntryId,
    range: NdRange,
    /// The range before it was rounded up. The other items do nothing.
    frame: NdRange,
    subgroup: Option<u32>,
    /// Whether all that it does and needs of its launch is known, so that it may be tuned.
    is_understood: bool,
    /// Whether it is given only the buffers that it is known to access.
    may_lack_buffers: bool,
    /// See [`tune`].
    loop_items: Option<u64>,
}

/// The fused kernels of one module.
pub(super) struct Code<'e, 'a, 'ctx> {
    cx: &'e Compilation<'a, 'ctx>,
    catalog: &'e Catalog<'ctx>,
    scalars: &'e [ElementType],
    kernels: Vec<Built<'ctx>>,
    known: HashMap<KernelKey<'ctx>, Function<'ctx>>,
}

impl<'e, 'a, 'ctx> Code<'e, 'a, 'ctx> {
    pub(super) fn new(
        cx: &'e Compilation<'a, 'ctx>,
        catalog: &'e Catalog<'ctx>,
        scalars: &'e [ElementType],
    ) -> Self {
        Self {
            cx,
            catalog,
            scalars,
            kernels: Vec::new(),
            known: HashMap::new(),
        }
    }

    /// A launch of the function for a kernel, with no range or arguments yet.
    pub(super) fn launch(&mut self, kernel: &FusedKernel) -> Result<Launch, Error> {
        let instances = || {
            kernel
                .stages
                .iter()
                .map(|stage| &self.catalog[&stage.instance])
        };
        let subgroup = instances().find_map(|it| it.modes.subgroup);
        let shared = instances().map(|it| it.modes.shared).sum();
        let mut launch = Launch::new(self.function(kernel, subgroup)?.name(), []);
        (launch.shared, launch.subgroup) = (shared, subgroup);
        Ok(launch)
    }

    fn function(
        &mut self,
        kernel: &FusedKernel,
        subgroup: Option<u32>,
    ) -> Result<Function<'ctx>, Error> {
        let cx = self.cx;
        let mut names = (self.kernels.len()..).map(|number| format!("fused_{number}"));
        let name = names
            .find(|name| !cx.module.has_symbol(name))
            .unwrap_or_default();
        let request = request(cx, &name, kernel, self.catalog, self.scalars);
        let stages = request.stages.iter().map(|it| {
            (
                it.kernel,
                it.remapper,
                it.arguments.clone(),
                it.barrier,
                it.promotions.clone(),
            )
        });
        let key = KernelKey {
            range: request.range,
            scratch: request.scratch.clone(),
            zeroed: request.zeroed.clone(),
            aliasing: kernel.parameters.iter().map(|it| it.1).collect(),
            stages: stages.collect(),
        };
        if let Some(&known) = self.known.get(&key) {
            return Ok(known);
        }
        let function = fusion_core::fuse(cx.module, cx.target, &request)?;
        for (index, aliasing) in key.aliasing.iter().enumerate() {
            let flags: &[_] = match aliasing {
                Aliasing::Unknown => &[],
                Aliasing::Unshared => &["noalias"],
                Aliasing::ReadOnly => &["noalias", "readonly"],
            };
            flags
                .iter()
                .for_each(|flag| function.attributes(Place::Param(index)).set_flag(flag));
        }
        for (index, (binding, _)) in kernel.parameters.iter().enumerate() {
            if let Binding::Scalar(scalar) = *binding {
                let bounds = cx.round_value(scalar).and_then(|it| it.bounds);
                round::state_bounds(function.attributes(Place::Param(index)), bounds);
            }
        }
        if let [stage] = &request.stages[..] {
            keep_restrict(stage, function);
        }
        let instances = || {
            kernel
                .stages
                .iter()
                .map(|stage| &self.catalog[&stage.instance])
        };
        let mut requirements = instances().filter_map(|it| it.modes.requirements.as_ref());
        if let Some(mut all) = requirements.next().cloned() {
            requirements.for_each(|other| all.merge(other));
            all.state(function);
        }
        self.kernels.push(Built {
            function,
            entry: kernel.stages[0].entry,
            range: request.range,
            frame: kernel.stages[0].remapper.fused(),
            subgroup,
            loop_items: kernel
                .stages
                .iter()
                .filter_map(|stage| stage.loop_items)
                .max(),
            may_lack_buffers: instances().all(|it| it.summary.unknown.is_none()),
            is_understood: instances().all(|it| it.obstacle().is_none()),
        });
        self.known.insert(key, function);
        Ok(function)
    }

    /// Inlines, optimizes and lowers the kernels, and deletes everything else. Gives the range to
    /// launch each over, by its name.
    pub(super) fn finish(mut self, arch: &str) -> Result<HashMap<String, NdRange>, Error> {
        let Compilation {
            module,
            target,
            machine,
            ..
        } = self.cx;
        let kernels: HashSet<_> = self.kernels.iter().map(|built| built.function).collect();
        let helpers = || {
            module
                .definitions()
                .into_iter()
                .filter(|function| !kernels.contains(function))
        };
        helpers().for_each(|helper| helper.set_linkage(Linkage::Internal));
        optimize::inline(module, machine)?;
        for built in self.kernels.iter().filter(|it| it.may_lack_buffers) {
            // The buffer may be gone, and a made-up address have taken its place.
            let mut strays = built.function.instructions();
            strays.retain(|&it| is_stray_prefetch(*target, it));
            strays.into_iter().for_each(Value::erase);
        }
        for function in module.definitions() {
            optimize::kernel(module, function, machine)?;
            if poison::fold_conversions(module, function) {
                optimize::kernel(module, function, machine)?;
            }
        }
        let before = helpers().count();
        for built in &mut self.kernels {
            match_vendors(self.cx, built.function, built.range)?;
            if self.cx.fuses && built.is_understood {
                let (range, frame) = (built.range, built.frame);
                built.range = tune(self.cx, built.function, range, frame, built.loop_items)?;
            }
        }
        if helpers().count() > before {
            optimize::inline(module, machine)?;
        }
        for function in module.definitions() {
            round::forget_bounds(function);
            optimize::loops(module, function, machine)?;
            if lookup::lower(module, function) {
                optimize::fold(module, function, machine)?;
            }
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
        (self.kernels.iter()).try_for_each(|built| check_local_memory(self.cx, built))?;
        module.set_name("fused");
        module.verify()?;
        Ok(self
            .kernels
            .iter()
            .map(|built| (built.function.name(), built.range))
            .collect())
    }
}

/// Gives a kernel what its only stage says about aliasing, as one that is not understood may.
fn keep_restrict<'ctx>(stage: &Stage<'ctx>, kernel: Function<'ctx>) {
    for (index, argument) in stage.arguments.iter().enumerate() {
        let stated = stage.kernel.attributes(Place::Param(index));
        for flag in ["noalias", "readonly"] {
            if let (Argument::Param(own), true) = (argument, stated.has(flag)) {
                kernel.attributes(Place::Param(own.0)).set_flag(flag);
            }
        }
    }
}

/// Refuses a launch that asks for too much on its own, since its code would not load. Where a driver
/// picks the groups, the limit is only what every device has.
fn check_local_memory(cx: &Compilation, built: &Built) -> Result<(), Error> {
    let (limits, module) = (&cx.limits, cx.module);
    let mut arrays = module.globals();
    arrays
        .retain(|it| it.address_space() == cx.target.spaces().local && it.initializer().is_some());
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
            cx.title(built.entry),
            limits.local_bytes
        ))),
        _ => Ok(()),
    }
}
