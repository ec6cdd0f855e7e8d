//! The one fusing mechanism: a new kernel that calls a copy of each stage in turn.

use fusion_llvm::{
    Builder, CallingConvention, Function, IntPredicate, Linkage, Module, Place, Value,
};

use crate::neutral::{self, Query};
use crate::queries::own_callees;
use crate::{
    Argument, Arithmetic, Axis, Effect, Error, Guard, IrArithmetic, Mapping, NdRange, Owner,
    Remapper, Request, Stage, Target, effect_of, optimize, promote, remap_queries, seams,
};

/// Adds the kernel that `request` describes to the module. The stages' kernels stay as they are.
///
/// The result still has neutral calls, and calls its stages: [`optimize::inline`] and
/// [`Target::lower`] come next, and [`Target::mark_kernel`] makes it launchable. After an error
/// the module may hold unused internal functions, but nothing in it has changed its meaning.
pub fn fuse<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    request: &Request<'ctx>,
) -> Result<Function<'ctx>, Error> {
    let mut adapter = Copier {
        module,
        target,
        request,
    };
    fuse_with(module, target, request, &mut adapter)
}

/// Fits stages to the fused launch. An interface that prescribes the look of the result has its own.
pub trait Adapter<'ctx> {
    /// The function that is called for a stage, with the stage's promotions and remapping applied.
    fn adapt(&mut self, stage: &Stage<'ctx>) -> Result<Function<'ctx>, Error>;

    /// Does [`Remapper::guard`].
    fn guard(
        &mut self,
        math: &IrArithmetic<'_, '_, 'ctx>,
        remapper: &Remapper,
    ) -> Option<Guard<Value<'ctx>>> {
        remapper.guard(math)
    }
}

/// Gives each stage copies of its own, with the equations written where the queries were.
struct Copier<'a, 'ctx> {
    module: &'a Module<'ctx>,
    target: &'a dyn Target,
    request: &'a Request<'ctx>,
}

impl<'ctx> Adapter<'ctx> for Copier<'_, 'ctx> {
    fn adapt(&mut self, stage: &Stage<'ctx>) -> Result<Function<'ctx>, Error> {
        copy_stage(self.module, self.target, self.request, stage)
    }
}

/// [`fuse`] with the caller's [`Adapter`].
pub fn fuse_with<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    request: &Request<'ctx>,
    adapter: &mut dyn Adapter<'ctx>,
) -> Result<Function<'ctx>, Error> {
    let extent = request.check()?;
    let copies = request
        .stages
        .iter()
        .map(|stage| adapter.adapt(stage))
        .collect::<Result<Vec<_>, _>>()?;

    let types: Vec<_> = request.params.iter().map(|&(_, ty)| ty).collect();
    let kernel = module.add_function(&request.name, module.ir().void().function(&types));
    let params = kernel.params();
    params
        .iter()
        .zip(&request.params)
        .for_each(|(param, (name, _))| param.set_name(name));
    for flag in ["convergent", "nounwind"] {
        kernel.attributes(Place::Function).set_flag(flag);
    }

    let builder = module.build_at_end(kernel.append_block("entry"));
    let math = IrArithmetic {
        builder: &builder,
        range: request.range,
    };
    let scratch = allocate(&builder, target, request);
    skip_padding(&math, extent);

    // Neighbours that the same items play share one guard.
    let same_guard = |(left, _): &(&Stage, _), (right, _): &(&Stage, _)| {
        right.barrier.is_none() && played_by(left) == played_by(right)
    };
    let stages: Vec<_> = request.stages.iter().zip(copies).collect();
    for run in stages.chunk_by(same_guard) {
        let leader = run[0].0;
        if let Some(fences) = leader.barrier {
            neutral::barrier(&builder, fences);
        }
        let join = leader
            .remapper
            .and_then(|remapper| adapter.guard(&math, &remapper))
            .map(|guard| {
                let (active, join) = (kernel.append_block(""), kernel.append_block(""));
                builder.branch(math.is_active(&guard), active, join);
                builder.move_to_end(active);
                join
            });
        for &(stage, copy) in run {
            let promoted = stage.scratch_ids().into_iter().map(Argument::Scratch);
            let arguments = stage
                .arguments
                .iter()
                .copied()
                .chain(promoted)
                .zip(copy.params())
                .map(|(argument, param)| {
                    let value = match argument {
                        Argument::Param(id) => params[id.0],
                        Argument::Constant(value) => value,
                        Argument::Scratch(id) => scratch[id.0],
                        Argument::Absent(number) => {
                            return promote::absent_buffer(&builder, number, param.ty());
                        }
                    };
                    param
                        .ty()
                        .address_space()
                        .map_or(value, |space| builder.to_space(value, space))
                });
            let call = builder.call(copy, &arguments.collect::<Vec<_>>());
            for index in 0..stage.arguments.len() {
                call.call_attributes(Place::Param(index))
                    .copy_from(copy.attributes(Place::Param(index)));
            }
        }
        if let Some(join) = join {
            builder.jump(join);
            builder.move_to_end(join);
        }
    }
    builder.ret(None);
    Ok(kernel)
}

impl Request<'_> {
    /// Checks that the parts fit together, and gives the range that the stages are laid over.
    fn check(&self) -> Result<NdRange, Error> {
        let bad = |problem: String| {
            Err(Error::BadInput(format!(
                "request for `{}`: {problem}",
                self.name
            )))
        };
        let extent = self
            .stages
            .iter()
            .find_map(|stage| stage.remapper)
            .map_or(self.range, |remapper| remapper.fused());
        let padded = extent.global() != self.range.global();
        let fits = (0..3).all(|index| extent.global()[index] <= self.range.global()[index])
            && extent.offset() == self.range.offset();
        if !fits
            || extent
                .local()
                .is_some_and(|local| padded || Some(local) != self.range.local())
        {
            return bad(format!(
                "its stages are laid over {extent}, which does not fit {}",
                self.range
            ));
        }
        if self
            .scratch
            .iter()
            .any(|scratch| !scratch.alignment.is_power_of_two())
        {
            return bad("the alignment of scratch memory is not a power of two".to_owned());
        }
        for stage in &self.stages {
            let (name, params) = (stage.kernel.name(), stage.kernel.params());
            if stage.kernel.is_declaration() {
                return bad(format!("`{name}` has no body"));
            }
            if stage
                .remapper
                .is_some_and(|remapper| remapper.fused() != extent)
            {
                return bad(format!("`{name}` is laid over another range than {extent}"));
            }
            if padded && stage.barrier.is_some() {
                return bad(format!(
                    "the items that round up the range would miss the barrier before `{name}`"
                ));
            }
            if params.len() != stage.arguments.len() {
                return bad(format!(
                    "`{name}` takes {} arguments, not {}",
                    params.len(),
                    stage.arguments.len()
                ));
            }
            for (index, (argument, param)) in stage.arguments.iter().zip(params).enumerate() {
                let is_pointer = param.ty().address_space().is_some();
                let suits = |ty: fusion_llvm::Type| {
                    ty == param.ty() || (is_pointer && ty.address_space().is_some())
                };
                let suited = match argument {
                    Argument::Param(id) => self.params.get(id.0).is_some_and(|&(_, ty)| suits(ty)),
                    Argument::Constant(value) => value.is_constant() && suits(value.ty()),
                    Argument::Scratch(id) => is_pointer && id.0 < self.scratch.len(),
                    Argument::Absent(_) => is_pointer,
                };
                if !suited {
                    return bad(format!(
                        "argument {index} of `{name}` is not a `{}`",
                        param.ty()
                    ));
                }
            }
            if !stage.promotions.iter().all(|promotion| {
                promotion.scratch.0 < self.scratch.len()
                    && promote::is_valid(stage.kernel, promotion)
            }) {
                return bad(format!(
                    "a promotion in `{name}` does not name one of its accesses and a place for it"
                ));
            }
        }
        Ok(extent)
    }
}

impl Stage<'_> {
    /// The scratch memory that promotions use, which the copy takes as extra parameters.
    fn scratch_ids(&self) -> Vec<crate::ScratchId> {
        let mut ids: Vec<_> = self
            .promotions
            .iter()
            .map(|promotion| promotion.scratch)
            .collect();
        ids.sort_by_key(|id| id.0);
        ids.dedup();
        ids
    }
}

/// Equal for stages that the same fused items play.
fn played_by(stage: &Stage) -> Option<(Mapping, u64, u64)> {
    stage.remapper.map(|remapper| {
        (
            remapper.mapping(),
            remapper.first(),
            remapper.source().items(),
        )
    })
}

fn copy_stage<'ctx>(
    module: &Module<'ctx>,
    target: &dyn Target,
    request: &Request<'ctx>,
    stage: &Stage<'ctx>,
) -> Result<Function<'ctx>, Error> {
    let (ids, spaces) = (stage.scratch_ids(), target.spaces());
    let pointer = |id: &crate::ScratchId| {
        module
            .ir()
            .pointer(if request.scratch[id.0].owner == Owner::Item {
                spaces.private
            } else {
                spaces.local
            })
    };
    let copy = module.copy_function(
        stage.kernel,
        &stage.kernel.name(),
        &ids.iter().map(pointer).collect::<Vec<_>>(),
    );
    let function = copy.function;
    function.set_convention(CallingConvention::C);
    optimize::mark_for_inlining(function);

    let homes = &function.params()[stage.arguments.len()..];
    let mut promoter = promote::Promoter::new(module, &copy);
    for promotion in &stage.promotions {
        let home = homes[ids.partition_point(|id| id.0 < promotion.scratch.0)];
        promoter.apply(
            promotion,
            home,
            request.scratch[promotion.scratch.0].alignment,
        );
    }

    let owned = own_callees(module, function, |_| true);
    owned
        .iter()
        .for_each(|&each| seams::forget_memory_facts(each));
    if let Some(remapper) = &stage.remapper {
        for &each in &owned {
            target.raise(module, each)?;
            check_remappable(target, &each.instructions(), remapper, request.range).map_err(
                |problem| {
                    Error::Unsupported(format!(
                        "cannot run `{}` over {} in place of {}: {problem}",
                        stage.kernel.name(),
                        request.range,
                        remapper.source()
                    ))
                },
            )?;
        }
        remap_queries(module, function, remapper, request.range);
    }
    Ok(function)
}

/// Says which of these raised instructions would notice the remapping, if any would.
pub fn check_remappable(
    target: &dyn Target,
    instructions: &[Value],
    remapper: &Remapper,
    launch: NdRange,
) -> Result<(), String> {
    let source = remapper.source();
    if source.without_offset() == launch.without_offset() && remapper.first() == 0 {
        return Ok(());
    }
    let keeps_groups = remapper.mapping() == Mapping::Groups;
    for &instruction in instructions {
        let problem = match (
            neutral::as_query(instruction),
            effect_of(target, instruction),
        ) {
            (Some((query, _)), _) if query.is_about_groups() && source.local().is_none() => {
                "asks about groups whose size is not stated"
            }
            (_, Some(Effect::WorkGroup)) if !keeps_groups => "needs its group to stay together",
            (_, Some(Effect::WorkGroup))
                if !instruction.ty().is_void() && source.local() != launch.local() =>
            {
                "needs its group to keep its shape"
            }
            (_, Some(Effect::SubGroup)) if !keeps_groups || source.local() != launch.local() => {
                "needs its sub-groups to stay as they are"
            }
            (_, Some(Effect::Unknown)) => "may ask for an index in a way that is not known",
            _ => continue,
        };
        let what = instruction
            .callee()
            .map_or_else(|| instruction.to_string(), Function::name);
        return Err(format!("`{what}` {problem}"));
    }
    Ok(())
}

fn allocate<'ctx>(
    builder: &Builder<'_, 'ctx>,
    target: &dyn Target,
    request: &Request<'ctx>,
) -> Vec<Value<'ctx>> {
    let allocate_one = |(id, scratch): (usize, &crate::Scratch)| {
        // Words rather than bytes, which typed backends would have to cast at every access.
        let word = scratch.alignment.min(4);
        let ty = builder
            .ir()
            .int(word * 8)
            .array(scratch.bytes.div_ceil(word.into()));
        if scratch.owner == Owner::Item {
            let (array, ir) = (builder.alloca(ty, scratch.alignment), builder.ir());
            if request.zeroed.contains(&crate::ScratchId(id)) {
                for at in (0..scratch.bytes).step_by(word as usize) {
                    builder.store(
                        ir.int(word * 8).zero(),
                        builder.byte_offset(array, ir.i64(at)),
                        word,
                    );
                }
            }
            return array;
        }
        let global = builder.module().add_global(
            &format!("{}_local", request.name),
            ty,
            target.spaces().local,
        );
        global.set_linkage(Linkage::Internal);
        global.set_initializer(ty.undef());
        global.value().set_alignment(scratch.alignment);
        global.value()
    };
    request
        .scratch
        .iter()
        .enumerate()
        .map(allocate_one)
        .collect()
}

/// Lets the items that only round up the range leave at once.
fn skip_padding(math: &IrArithmetic, extent: NdRange) {
    let builder = math.builder;
    let padded = Axis::ALL
        .into_iter()
        .filter(|axis| extent.global()[axis.index()] < math.range.global()[axis.index()]);
    let inside = padded.map(|axis| {
        let end = extent.offset()[axis.index()] + extent.global()[axis.index()];
        builder.compare(
            IntPredicate::ULT,
            math.fused_id(Query::GlobalId, axis),
            math.constant(end),
        )
    });
    if let Some(inside) = inside.reduce(|all, one| builder.and(all, one)) {
        let kernel = builder.block().function();
        let (padding, body) = (kernel.append_block("padding"), kernel.append_block("body"));
        builder.branch(inside, body, padding);
        builder.move_to_end(padding);
        builder.ret(None);
        builder.move_to_end(body);
    }
}
