//! Many plans as one, since starting a compiler costs far more than one small kernel does.

use anyhow::Result;
use fusion_plan::{Arg, BufferId, Plan, Source, SourceKind, Step};
use fusion_runtime::Device;

use super::case::Case;
use super::language::MODES;

/// One source for each set of options, with the kernels of all cases.
pub fn sources(cases: &[Case]) -> Result<Vec<Source>> {
    if let [first, others @ ..] = cases
        && others
            .iter()
            .all(|it| it.plan.sources == first.plan.sources)
    {
        return Ok(first.plan.sources.clone());
    }
    let mut joined = Vec::new();
    for mode in &MODES {
        let all = cases.iter().flat_map(|case| &case.plan.sources);
        let parts: Vec<_> = all.filter(|source| source.name == mode.name).collect();
        let texts = parts.iter().map(|part| part.bytes());
        let text = texts.collect::<Result<Vec<_>, _>>()?.concat();
        if let Some(first) = parts.first() {
            let mut source = Source::from_memory(mode.name, SourceKind::OpenCl, text);
            source.options = first.options.clone();
            joined.push(source);
        }
    }
    Ok(joined)
}

/// The bytes of each buffer of a case, or `None` for one that fusing has removed.
pub type Outputs = Vec<Option<Vec<u8>>>;

/// Runs plans, each a case's own or its fused form, whose kernels are all in `sources`.
pub fn run(
    device: &dyn Device,
    sources: Vec<Source>,
    plans: &[(&Case, &Plan)],
) -> Result<Vec<Outputs>> {
    let mut joined = Plan::default();
    joined.sources = sources;
    let mut places: Vec<Vec<_>> = Vec::new();
    for (case, plan) in plans {
        let start = joined.buffers.len();
        append(&mut joined, plan);
        let ids = (case.plan.buffers.iter()).map(|buffer| plan.buffer_named(&buffer.name));
        places.push(ids.map(|id| Some(BufferId(start + id?.0))).collect());
    }
    let mut session = device.load(&joined)?;
    for (id, buffer) in joined.buffers.iter().enumerate() {
        session.write(BufferId(id), &buffer.initial_bytes()?)?;
    }
    for ((case, _), places) in plans.iter().zip(&places) {
        for (input, place) in case.inputs.iter().zip(places) {
            place.map(|id| session.write(id, input)).transpose()?;
        }
    }
    session.run()?;
    let mut read = |place: Option<BufferId>| Ok(place.map(|id| session.read(id)).transpose()?);
    (places.into_iter())
        .map(|places| places.into_iter().map(&mut read).collect())
        .collect()
}

/// Adds a plan's steps, on buffers and scalars of their own.
fn append(joined: &mut Plan, plan: &Plan) {
    let (buffers, scalars) = (joined.buffers.len(), joined.scalars.len());
    for mut buffer in plan.buffers.iter().cloned() {
        buffer.name = format!("{}_{buffers}", buffer.name);
        joined.buffers.push(buffer);
    }
    for scalar in &plan.scalars {
        joined.add_scalar(format!("{}_{buffers}", scalar.name), scalar.value);
    }
    for mut step in plan.steps.iter().cloned() {
        match &mut step {
            Step::Launch(launch) => {
                launch.source = None;
                for arg in &mut launch.args {
                    match arg {
                        Arg::Buffer { buffer, .. } => buffer.0 += buffers,
                        Arg::Scalar(scalar) => scalar.0 += scalars,
                        _ => {}
                    }
                }
            }
            Step::Fill { buffer, .. } => buffer.0 += buffers,
            Step::Copy { from, to } => (from.0, to.0) = (from.0 + buffers, to.0 + buffers),
            Step::Repeat { .. } | Step::External { .. } => unreachable!("no case has these"),
        }
        joined.steps.push(step);
    }
}
