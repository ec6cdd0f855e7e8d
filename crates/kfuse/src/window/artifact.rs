//! A fused plan as the launches that a front makes, and its report as a few sentences.

use std::cmp::Reverse;

use fusion_engine::remote::{Artifact, Call, Hex, Operand, PointerOffsets, Refusal};
use fusion_plan::{Arg, Launch, Plan, SourceKind, Step, Temporary, Value};
use fusion_runtime::Blocks;

use super::typing::Typed;
use crate::report::{Cause, FusedLaunch, Report};
use crate::{Fused, units};

/// How many of the costliest decisions are told.
const MOST_REASONS: usize = 3;

pub(super) fn of(
    fused: &Fused,
    typed: Typed,
    pointers: Vec<PointerOffsets>,
    is_ptx: bool,
) -> Result<Artifact, Refusal> {
    let call = |step: &Step| match step {
        Step::Launch(launch) if launch.shared == 0 && launch.offset.iter().all(|&it| it == 0) => {
            call(launch, &fused.plan, &typed, is_ptx)
        }
        _ => None,
    };
    let calls = fused.plan.steps.iter().map(call).collect::<Option<_>>();
    let calls = calls.ok_or_else(|| Refusal::lasting("its fused launches do not suit OpenCL"))?;

    // Fills and copies are the launches that name no source.
    let is_kernel: Vec<_> = typed
        .plan
        .launches()
        .map(|it| it.source.is_some())
        .collect();
    let has_kernel = |it: &&FusedLaunch| it.entries.iter().any(|id| is_kernel[id.0 - 1]);
    let Report { before, after, .. } = *fused.report;
    Ok(Artifact {
        code: Hex(fused.code.to_vec()),
        binary: Hex::default(),
        calls,
        launches: fused.report.launches.iter().filter(has_kernel).count() as u64,
        is_better: after.launches < before.launches || after.bytes < before.bytes,
        why: reasons(&fused.report, &typed.plan),
        guard: typed.guard,
        pointers,
    })
}

fn call(launch: &Launch, fused: &Plan, typed: &Typed, is_ptx: bool) -> Option<Call> {
    let operand = |arg: &Arg| match *arg {
        Arg::Buffer { buffer, offset: 0 } => {
            let own = typed.plan.buffer_named(&fused.buffers[buffer.0].name)?;
            Some(Operand::Buffer(own.0))
        }
        Arg::Scalar(scalar) => {
            let scalar = &fused.scalars[scalar.0];
            let own = typed.plan.scalar_named(&scalar.name)?;
            let is_alike = typed.plan.scalars[own.0].value.ty == scalar.value.ty;
            is_alike.then(|| Operand::Data(typed.places[own.0].clone()))
        }
        Arg::Value(Value { number, ty }) => {
            let bytes = number.to_bits(ty?)?.to_le_bytes();
            Some(Operand::Bytes(bytes[..ty?.size() as usize].to_vec()))
        }
        Arg::Local(bytes) => Some(Operand::Local(bytes as usize)),
        _ => None,
    };
    // Left to itself, a driver may cut a grid that is too large, which kfuse's PTX would not notice.
    let local = match is_ptx {
        true => {
            Some(Blocks::of(launch, None, u64::MAX).ok()?.block[..launch.global.len()].to_vec())
        }
        false => launch.local.clone(),
    };
    let sizes = |sizes: &Vec<u64>| sizes.iter().map(|&size| size as usize).collect();
    Some(Call {
        kernel: launch.kernel.clone(),
        global: sizes(&launch.global),
        local: local.as_ref().map(sizes),
        operands: launch.args.iter().map(operand).collect::<Option<_>>()?,
    })
}

fn reasons(report: &Report, plan: &Plan) -> Vec<String> {
    // These follow from other decisions, or cost nothing.
    let is_minor = |cause: &Cause| {
        matches!(
            cause,
            Cause::Intervening { .. } | Cause::ReadLater { .. } | Cause::StillUsed
        )
    };
    let mut costly: Vec<_> = (report.decisions.iter())
        .filter(|it| it.remedy.is_some() && !is_minor(&it.cause))
        .collect();
    costly.sort_by_key(|it| Reverse(it.bytes));
    let mut why = vec![units::savings(report)];
    why.extend(costly.iter().take(MOST_REASONS).map(|it| it.reason.clone()));
    if plan.buffers.iter().all(|it| it.temporary == Temporary::No) {
        why.push("no buffer is released before the window ends, so every result is stored".into());
        if plan.sources.iter().any(|it| it.kind == SourceKind::SpirV) {
            why.push("SYCL releases a `buffer` in time only under --early-completion".into());
        }
    }
    why
}
