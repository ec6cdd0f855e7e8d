//! Spells a [`FusedKernel`] as a request to the core.

use std::collections::HashMap;

use fusion_core::{Argument, ParamId, Promotion, Request, Slot, Stage};
use fusion_plan::ElementType;

use crate::compilation::Compilation;
use crate::instance::{Binding, Catalog, Instance, ir_type};
use crate::schedule::{FusedKernel, FusedStage, Slotting};

pub(super) fn request<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    name: &str,
    kernel: &FusedKernel,
    catalog: &Catalog<'ctx>,
    scalars: &[ElementType],
) -> Request<'ctx> {
    let (mut request, ir) = (Request::new(name, kernel.range), cx.module.ir());
    request.scratch.clone_from(&kernel.scratch);
    request.zeroed.clone_from(&kernel.zeroed);
    let bindings = kernel.parameters.iter().map(|parameter| parameter.0);
    // Names would keep launches that differ only in their buffers from sharing a kernel.
    request
        .params
        .extend(bindings.clone().map(|binding| match binding {
            Binding::Scalar(scalar) => (String::new(), ir_type(ir, scalars[scalar.0])),
            _ => (String::new(), ir.pointer(cx.target.spaces().global)),
        }));
    let positions = bindings.zip((0..).map(ParamId)).collect();
    for fused in &kernel.stages {
        let instance = &catalog[&fused.instance];
        let arguments = arguments(fused, instance, &positions);
        let mut stage = Stage::new(instance.function, Some(fused.remapper), arguments);
        stage.barrier = fused.barrier.filter(|_| !planted!(cx, DropBarrier));
        stage.promotions = promotions(fused, instance);
        request.stages.push(stage);
    }
    request
}

fn arguments<'ctx>(
    stage: &FusedStage,
    instance: &Instance<'ctx>,
    positions: &HashMap<Binding, ParamId>,
) -> Vec<Argument<'ctx>> {
    let mut locals = stage.locals.iter();
    let params = stage.bindings.iter().zip(instance.function.params());
    let arguments = params.map(|(binding, param)| match binding {
        _ if let Some(&id) = positions.get(binding) => Argument::Param(id),
        Binding::Local { .. } if let Some(&id) = locals.next() => Argument::Scratch(id),
        Binding::Buffer(_) => Argument::Absent(
            stage
                .bindings
                .iter()
                .take_while(|&other| other != binding)
                .count() as u16,
        ),
        _ => Argument::Constant(param.ty().zero()),
    });
    arguments.collect()
}

fn promotions<'ctx>(stage: &FusedStage, instance: &Instance<'ctx>) -> Vec<Promotion<'ctx>> {
    let summary = &instance.summary;
    let promotions = stage
        .promotions
        .iter()
        .map(|(access, scratch, slotting)| Promotion {
            access: summary.accesses[*access].instruction,
            operand: summary.accesses[*access].operand,
            scratch: *scratch,
            slot: match *slotting {
                Slotting::Counted { start, ref loops } => Slot::Counted {
                    start,
                    loops: loops
                        .iter()
                        .map(|&(id, stride)| (summary.loops[id].blocks, stride))
                        .collect(),
                },
                Slotting::Wrapped { base, tile } => Slot::Wrapped { base, tile },
            },
        });
    promotions.collect()
}
