//! `sycl-kernel-fusion`: each stub becomes the kernel that it asks for.

mod attributes;
mod layout;
mod parameters;
mod records;
mod remappers;
mod stages;

use std::collections::HashSet;

use fusion_core::neutral::Fences;
use fusion_core::{Effect, Error, Stage, Target, fuse_with, seams};
use fusion_llvm::{Function, Module, Opcode, Place};

use self::attributes::Merged;
use self::layout::LocalMemory;
use self::parameters::Parameters;
use self::remappers::Remappers;
use self::stages::Stages;
use crate::inline::inline_calls;
use crate::prune::erase_functions;
use crate::{
    KernelInfo, Request, Warnings, info, module_info, read_stubs, set_module_info, stub, target_of,
};

/// The start of the names of the hooks that DPC++ calls for Intel's profilers.
const HOOKS: &str = "__itt_offload";

/// Builds the kernel of each stub, with a barrier that has these fences between its inputs, or
/// none if there are no fences. Then deletes the stubs, and the inputs that nothing needs any more.
///
/// A request that cannot be carried out gets a warning, and leaves nothing behind.
pub fn fuse_kernels(module: &Module, barriers: Fences) -> Result<Warnings, Error> {
    let requests = read_stubs(module)?;
    if requests.is_empty() {
        return Ok(Warnings::new());
    }
    let inputs = requests.iter().map(|request| request.inputs(module));
    let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
    let target = target_of(module)?;
    let mut fuser = Fuser {
        module,
        target,
        barriers,
        infos: module_info(module)?,
        remappers: Remappers::new(module, target),
        warnings: Warnings::new(),
    };
    erase_functions(module, &stub::stubs(module));

    let (mut spent, mut needed) = (Vec::new(), HashSet::new());
    for (request, inputs) in requests.iter().zip(inputs) {
        let (before, remappers) = (module.functions(), fuser.remappers.clone());
        match fuser.fuse(request, &inputs) {
            Ok(()) => spent.extend(inputs),
            Err(reason) => {
                let warning = format!("cannot fuse `{}`: {reason}", request.name);
                fuser.warnings.push(warning);
                needed.extend(inputs);
                fuser.remappers = remappers;
                erase_functions(module, &added_since(module, &before));
            }
        }
    }
    let mut unused = module.functions();
    unused.retain(|function| {
        let is_neutral = function.is_declaration() && function.name().starts_with("kfuse.");
        (is_neutral || spent.contains(function) && !needed.contains(function))
            && function.value().users().is_empty()
    });
    erase_functions(module, &unused);
    set_module_info(module, &fuser.infos);
    Ok(fuser.warnings)
}

fn added_since<'ctx>(module: &Module<'ctx>, before: &[Function<'ctx>]) -> Vec<Function<'ctx>> {
    let (before, mut functions): (HashSet<_>, _) = (before.iter().collect(), module.functions());
    functions.retain(|function| !before.contains(function));
    functions
}

struct Fuser<'a, 'ctx> {
    module: &'a Module<'ctx>,
    target: &'a dyn Target,
    barriers: Fences,
    infos: Vec<KernelInfo>,
    remappers: Remappers<'a, 'ctx>,
    warnings: Warnings,
}

impl<'ctx> Fuser<'_, 'ctx> {
    /// Changes no function that was there before, until nothing can be refused any more.
    fn fuse(&mut self, request: &Request, inputs: &[Function<'ctx>]) -> Result<(), Error> {
        let (module, target) = (self.module, self.target);
        let name = &request.name;
        if name.is_empty() || name.starts_with("llvm.") || module.has_symbol(name) {
            return Err(Error::BadInput("that name is taken".to_owned()));
        }
        let infos: Vec<_> = inputs.iter().map(|&it| self.info_of(it)).collect();
        let parameters = Parameters::merge(request, inputs, &mut self.warnings)?;
        let merged = Merged::of(target, inputs, &infos)?;
        let (range, remappers) = layout::lay_out(target, request, &merged, &mut self.warnings)?;

        let mut order = fusion_core::Request::new(name, range.without_offset());
        order.params = parameters.declarations();
        let mut local_memory = LocalMemory::new(target);
        for (position, (&kernel, remapper)) in inputs.iter().zip(remappers).enumerate() {
            if position + 1 < inputs.len() {
                layout::check_returns(kernel)?;
            }
            let mut fences = self.barriers;
            fences.local |= local_memory.add(kernel, remapper.as_ref())?;
            let mut stage = Stage::new(kernel, remapper, parameters.arguments(position));
            stage.barrier = (position > 0 && fences != Fences::default()).then_some(fences);
            order.stages.push(stage);
        }

        let before = module.functions();
        let mut stages = Stages::new(module, target, range, &mut self.remappers);
        let kernel = fuse_with(module, target, &order, &mut stages)?;
        let copies = stages.kernel_copies();
        merged.apply(module, target, kernel)?;
        parameters.describe(kernel, target);

        let calls: Vec<_> = copies.iter().flat_map(|copy| copy.calls()).collect();
        inline_calls(module, &calls)?;
        (copies.into_iter().filter(|it| it.calls().is_empty())).for_each(Function::erase);
        // Callees that the stages share are still the originals.
        for function in kernel.with_callees() {
            if function != kernel {
                seams::forget_memory_facts(function);
            }
            distrust_calls(target, function);
        }

        let is_remapped = order.stages[0].remapper.is_some();
        let known = (is_remapped && range.offset() == [0; 3]).then_some(&range);
        for function in added_since(module, &before) {
            if !function.is_declaration() {
                target.lower(module, function, known)?;
            }
        }
        self.put_first(kernel, &before);
        call_hooks_once(module, kernel);
        self.infos.retain(|info| info.name != *name);
        self.infos
            .push(parameters.info(name, infos, merged.sizes()));
        Ok(())
    }

    fn info_of(&mut self, kernel: Function) -> KernelInfo {
        let missing = info::missing(&self.infos, &kernel.name());
        (self.warnings).extend(missing.filter(|it| !self.warnings.contains(it)));
        KernelInfo::take(&mut self.infos.clone(), kernel)
    }

    /// Moves the functions that were made for a kernel behind it.
    fn put_first(&mut self, kernel: Function<'ctx>, before: &[Function<'ctx>]) {
        for function in added_since(self.module, before) {
            if function != kernel && !function.is_declaration() {
                let moved = self.module.recreate_function(function, &[]);
                self.remappers.replace(function, moved);
            }
        }
    }
}

/// Assembly that loads may claim to touch no memory, and an optimizer will have spread that claim
/// to its callers. It could then move ahead of the stage that writes what it loads.
fn distrust_calls(target: &dyn Target, function: Function) {
    for call in function.instructions() {
        let is_assembly = call.inline_assembly().is_some() && target.effect(call) != Effect::Pure;
        if is_assembly || call.callee().is_some_and(|it| !it.is_declaration()) {
            call.call_attributes(Place::Function).remove("memory");
        }
        if is_assembly {
            call.make_assembly_opaque();
        }
    }
}

/// Tells a profiler of one start and one finish for each work-item, if the module has the hooks.
fn call_hooks_once<'ctx>(module: &Module<'ctx>, kernel: Function<'ctx>) {
    let hooks = ["start", "finish"].map(|event| {
        let hook = module.function(&format!("{HOOKS}_wi_{event}_wrapper"))?;
        (!hook.is_declaration() && hook.ty() == module.ir().void().function(&[])).then_some(hook)
    });
    if let [Some(start), Some(finish)] = hooks {
        module.build_at_start(kernel.entry()).call(start, &[]);
        for exit in kernel.instructions() {
            if exit.is(Opcode::Return) {
                module.build_before(exit).call(finish, &[]);
            }
        }
    }
}
