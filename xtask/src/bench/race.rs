//! Checks that several plans compute the same thing, and times those that do, in turn.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use fusion_plan::{Buffer, ElementType, Plan, Temporary};
use fusion_runtime::{Driver, Executable, OpenCl, opencl3};

use super::rig::Rig;
use super::table::median;

/// Short plans get more rounds, until this is over.
const LEAST_TIME: Duration = Duration::from_millis(500);

/// The rivals come from different compilers, which contract and approximate differently.
const TOLERANCE: f32 = 1e-4;

/// The seconds that a plan took in each round.
#[derive(Clone, Debug)]
pub struct Laps(pub Vec<f64>);

impl Laps {
    pub fn median(&self) -> f64 {
        median(self.0.iter().copied())
    }

    /// Round by round, so that a busy moment slows both.
    pub fn speed_over(&self, other: &Self) -> f64 {
        median(other.0.iter().zip(&self.0).map(|(other, own)| other / own))
    }
}

/// The first value that differs from the reference's.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("element {index} of `{buffer}` is wrong")]
pub struct Wrong {
    buffer: String,
    index: usize,
}

/// How long to time, at least.
#[derive(Clone, Copy)]
pub struct Length {
    pub rounds: usize,
    pub time: Duration,
}

/// A whole [`Race`] of the usual length.
pub fn run(rig: &Rig, plans: &[&Plan], rounds: usize) -> Result<Vec<Result<Laps, Wrong>>> {
    let time = LEAST_TIME;
    Race::new(rig, plans, TOLERANCE)?.time(Length { rounds, time })
}

/// Plans that are built and checked.
pub struct Race<'a> {
    arena: Arena<'a>,
    runners: Vec<(&'a Plan, Result<Executable<OpenCl>, Wrong>)>,
}

impl<'a> Race<'a> {
    /// The first plan is the reference. Buffers of one name are the same memory in all plans.
    pub fn new(rig: &'a Rig, plans: &[&'a Plan], tolerance: f32) -> Result<Self> {
        let mut arena = Arena::new(rig, plans)?;
        let (mut expected, mut runners) = (None, Vec::new());
        for &plan in plans {
            let mut executable = Executable::new(&rig.device, plan)?;
            arena.reset()?;
            arena.time(plan, &mut executable)?;
            let actual = arena.results(plans[0])?;
            let mut pairs = expected
                .get_or_insert_with(|| actual.clone())
                .iter()
                .zip(&actual);
            let wrong = pairs.find_map(|((buffer, expected), (_, actual))| {
                differ(buffer, expected, actual, tolerance)
            });
            runners.push((plan, wrong.map_or(Ok(executable), Err)));
        }
        Ok(Self { arena, runners })
    }

    /// The times of each plan whose results are right.
    pub fn time(&mut self, Length { rounds, time }: Length) -> Result<Vec<Result<Laps, Wrong>>> {
        let mut laps = vec![Laps(Vec::new()); self.runners.len()];
        let mut order: Vec<_> = (0..laps.len()).collect();
        let (start, mut random) = (Instant::now(), fastrand::Rng::with_seed(1));
        for _ in (0..).take_while(|&round| round < rounds || start.elapsed() < time) {
            // What runs before a plan decides what the caches hold.
            random.shuffle(&mut order);
            for &index in &order {
                if let (plan, Ok(executable)) = &mut self.runners[index] {
                    laps[index].0.push(self.arena.time(plan, executable)?);
                }
            }
        }
        let outcomes = self.runners.iter().zip(laps);
        let outcomes = outcomes.map(|((_, runner), laps)| match runner {
            Ok(_) => Ok(laps),
            Err(wrong) => Err(wrong.clone()),
        });
        Ok(outcomes.collect())
    }
}

/// Each buffer by name, with its initial contents.
struct Arena<'a> {
    rig: &'a Rig,
    buffers: HashMap<&'a str, (opencl3::memory::Buffer<u8>, Vec<u8>)>,
}

impl<'a> Arena<'a> {
    fn new(rig: &'a Rig, plans: &[&'a Plan]) -> Result<Self> {
        let mut buffers = HashMap::new();
        for buffer in plans.iter().flat_map(|plan| &plan.buffers) {
            if !buffers.contains_key(buffer.name.as_str()) {
                let bytes = buffer.initial_bytes()?;
                buffers.insert(buffer.name.as_str(), (rig.allocate(bytes.len())?, bytes));
            }
        }
        Ok(Self { rig, buffers })
    }

    /// So that no earlier result passes for the next plan's own.
    fn reset(&mut self) -> Result<()> {
        let mut buffers = self.buffers.values_mut();
        buffers.try_for_each(|(buffer, bytes)| self.rig.write(buffer, bytes))
    }

    fn memory(&self, buffer: &Buffer) -> Result<fusion_runtime::Memory<OpenCl>> {
        let (memory, _) = &self.buffers[buffer.name.as_str()];
        Ok(self.rig.device.memory(memory)?)
    }

    fn time(&self, plan: &Plan, executable: &mut Executable<OpenCl>) -> Result<f64> {
        let scalars: Vec<_> = plan.scalars.iter().map(|it| it.value.number).collect();
        let buffers = plan.buffers.iter().map(|buffer| self.memory(buffer));
        (self.rig).time(executable.bind(&scalars, buffers.collect::<Result<_>>()?)?)
    }

    fn results<'p>(&self, plan: &'p Plan) -> Result<Vec<(&'p Buffer, Vec<u8>)>> {
        let kept = plan.buffers.iter();
        kept.filter(|buffer| buffer.temporary == Temporary::No)
            .map(|buffer| Ok((buffer, self.rig.device.read(&self.memory(buffer)?)?)))
            .collect()
    }
}

fn differ(buffer: &Buffer, expected: &[u8], actual: &[u8], tolerance: f32) -> Option<Wrong> {
    let index = if buffer.ty == ElementType::F32 {
        let mut pairs = expected.as_chunks().0.iter().zip(actual.as_chunks().0);
        pairs.position(|(&expected, &actual)| {
            let [expected, actual] = [expected, actual].map(f32::from_le_bytes);
            let is_close = (actual - expected).abs() <= tolerance * (1.0 + expected.abs());
            !is_close
        })
    } else {
        let byte = expected.iter().zip(actual).position(|(a, b)| a != b);
        byte.map(|byte| byte / buffer.ty.size() as usize)
    };
    Some(Wrong {
        index: index?,
        buffer: buffer.name.clone(),
    })
}

#[cfg(test)]
mod tests {
    use fusion_plan::{Launch, Source, SourceKind};

    use super::*;

    fn storing(statement: &str) -> Plan {
        let code = format!(
            "kernel void k(global float *out) {{ size_t i = get_global_id(0); {statement}; }}"
        );
        let mut plan = Plan::default();
        plan.add_source(Source::from_memory("k", SourceKind::OpenCl, code));
        let out = plan.add_buffer("out", ElementType::F32, [64]);
        plan.add_step(Launch::new("k", [64]).arg(out));
        plan
    }

    #[test]
    fn only_a_rival_with_the_right_results_is_timed() {
        let plans = [
            "out[i] = i",
            "if (i != 9) out[i] = i",
            "out[i] = i * 1.00001f",
            "out[i] = i == 5 ? NAN : i",
        ]
        .map(storing);
        let outcomes = run(&Rig::open().unwrap(), &plans.each_ref(), 3).unwrap();
        let outcomes = outcomes.into_iter();
        let outcomes = outcomes.map(|it| it.map(|laps| laps.0.len() >= 3).map_err(|it| it.index));
        assert_eq!(
            outcomes.collect::<Vec<_>>(),
            [Ok(true), Err(9), Ok(true), Err(5)]
        );
    }
}
