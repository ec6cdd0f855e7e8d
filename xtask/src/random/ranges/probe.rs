//! Fuses kernels that log what each work-item is told.

use anyhow::{Context as _, Result};
use fusion_core::neutral::{Fences, Query};
use fusion_core::{Argument, Axis, NdRange, ParamId, Remapper, Request, optimize};
use fusion_llvm::{Context, Module};

use super::case::{Case, PlacedRange};
use crate::random::backend::{TargetAbi, builtin};
use crate::random::items::Item;

/// Odd and unremarkable, so that a wrong answer changes the digest.
const MULTIPLIER: u64 = 0x1e37_79b9_7f4a_7c15;

/// Sizes come first, so that they fold to one constant.
fn questions(has_groups: bool) -> impl Iterator<Item = (Query, Axis)> {
    let mut queries = Query::ALL;
    queries.reverse();
    (queries.into_iter())
        .filter(move |query| has_groups || !query.is_about_groups())
        .flat_map(|query| Axis::ALL.map(|axis| (query, axis)))
}

/// What an item of a stage must log.
pub fn digest(stage: usize, range: &NdRange, item: Item) -> u64 {
    questions(range.local().is_some()).fold(stage as u64, |digest, (query, axis)| {
        (digest.wrapping_mul(MULTIPLIER)).wrapping_add(item.answer(range, query)[axis.index()])
    })
}

pub fn kernel_name(case: usize) -> String {
    format!("case{case}")
}

fn probe_name(has_groups: bool, has_barrier: bool) -> String {
    format!("probe_{has_groups}_{has_barrier}")
}

/// A kernel that appends its digest to the log, whose first word counts the entries. With a
/// barrier it does so on both sides of it.
fn probe(backend: &TargetAbi, has_groups: bool, has_barrier: bool) -> String {
    let log = format!("ptr addrspace({})", backend.target.spaces().global);
    let name = probe_name(has_groups, has_barrier);
    let mut text = format!("define internal void @{name}({log} %log, i64 %d0) convergent {{\n");
    let mut last = 0;
    for (query, axis) in questions(has_groups) {
        let (function, axis, next) = (builtin(query), axis.index(), last + 1);
        text += &match query {
            Query::Dimensions => {
                format!("%n{next} = call i32 @{function}()\n%a{next} = zext i32 %n{next} to i64\n")
            }
            _ => format!("%a{next} = call i64 @{function}(i32 {axis})\n"),
        };
        text += &format!("%m{next} = mul i64 %d{last}, {MULTIPLIER}\n");
        text += &format!("%d{next} = add i64 %m{next}, %a{next}\n");
        last = next;
    }
    let append = |side: &str| {
        format!(
            "%{side} = atomicrmw add {log} %log, i32 1 monotonic\n\
             %{side}.entry = getelementptr i64, {log} %log, i32 %{side}\n\
             store i64 %d{last}, {log} %{side}.entry\n"
        )
    };
    if has_barrier {
        text += &append("before");
        text += "call void @_Z7barrierj(i32 3)\n";
    }
    text + &append("after") + "ret void\n}\n"
}

/// The lowered and finished IR of one fused kernel for each case.
pub fn fused_module(backend: &TargetAbi, cases: &[Case]) -> Result<String> {
    let mut text = backend.module_header.clone();
    for (has_groups, has_barrier) in [(false, false), (true, false), (true, true)] {
        text += &probe(backend, has_groups, has_barrier);
    }
    text += "declare void @_Z7barrierj(i32) convergent\n";
    for query in Query::ALL {
        text += &match query {
            Query::Dimensions => format!("declare i32 @{}()\n", builtin(query)),
            _ => format!("declare i64 @{}(i32)\n", builtin(query)),
        };
    }

    let (target, arch) = (backend.target, backend.arch);
    let (context, machine) = (Context::new(), target.machine(arch)?);
    let module = Module::parse(&context, "probes", text.as_bytes())?;
    for probe in module.definitions() {
        target.raise(&module, probe)?;
    }
    let mut kernels = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        let mut request = Request::new(&kernel_name(index), case.launch);
        let log = module.ir().pointer(target.spaces().global);
        request.params.push(("log".into(), log));
        for (index, stage) in case.stages.iter().enumerate() {
            request
                .stages
                .push(request_stage(&module, case, index, stage)?);
        }
        let kernel = fusion_core::fuse(&module, target, &request)?;
        target.mark_kernel(&module, kernel, &case.launch, None)?;
        kernels.push(kernel);
    }
    optimize::inline(&module, &machine)?;
    for (case, kernel) in cases.iter().zip(kernels) {
        if case.is_optimized {
            optimize::canonicalize(&module, kernel, &machine)?;
        }
        target.lower(&module, kernel, case.tells_range.then_some(&case.launch))?;
        if case.is_optimized {
            optimize::canonicalize(&module, kernel, &machine)?;
        }
    }
    target.finish(&module, arch)?;
    Ok(module.to_string())
}

fn request_stage<'ctx>(
    module: &Module<'ctx>,
    case: &Case,
    index: usize,
    stage: &PlacedRange,
) -> Result<fusion_core::Stage<'ctx>> {
    let probe = probe_name(stage.range.local().is_some(), stage.barrier_inside);
    let remapper = Remapper::new(stage.range, case.extent, stage.mapping, stage.first)
        .filter(Remapper::is_complete)
        .context("the remapper refuses a stage that fits")?;
    let arguments = vec![
        Argument::Param(ParamId(0)),
        Argument::Constant(module.ir().i64(index as u64)),
    ];
    let probe = module.function(&probe).context("a probe is missing")?;
    let mut request = fusion_core::Stage::new(probe, Some(remapper), arguments);
    request.barrier = stage.barrier_before.then_some(Fences::ALL);
    Ok(request)
}
