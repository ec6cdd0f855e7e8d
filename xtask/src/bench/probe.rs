//! Jobs that need a process of their own: a first call, peak memory, or a library that may exit.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use fusion_core::Child;
use fusion_plan::{Plan, Source, SourceKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{latency, new_size, peer, recording, scaling};

#[derive(Serialize, Deserialize)]
pub enum Job {
    PeerFusion(peer::Fusion),
    Compilation(latency::Compilation),
    Start(latency::Start),
    Sizes(new_size::Sizes),
    LongPlan(scaling::LongPlan),
    Chain(recording::Chain),
}

impl Job {
    /// Has a new process do it.
    pub fn ask<Answer: DeserializeOwned>(&self) -> Result<Answer> {
        self.ask_with(&[])
    }

    /// The same, with some more environment variables.
    pub fn ask_with<Answer: DeserializeOwned>(
        &self,
        variables: &[(&str, &OsStr)],
    ) -> Result<Answer> {
        let mut command = Command::new(std::env::current_exe()?);
        command.envs(variables.iter().copied());
        let job = serde_json::to_vec(self)?;
        let answer = Child::run(command.args(["bench", "--probe"]), &job)?;
        Ok(serde_json::from_slice(&answer)?)
    }
}

/// The new process's side of [`Job::ask`].
pub fn answer() -> Result<()> {
    let answer = match serde_json::from_reader(std::io::stdin().lock())? {
        Job::PeerFusion(job) => serde_json::to_string(&job.run()?),
        Job::Compilation(job) => serde_json::to_string(&job.run()?),
        Job::Start(job) => serde_json::to_string(&job.run()?),
        Job::Sizes(job) => serde_json::to_string(&job.run()?),
        Job::Chain(job) => serde_json::to_string(&job.run()?),
        Job::LongPlan(job) => serde_json::to_string(&job.run()?),
    };
    println!("{}", answer?);
    Ok(())
}

/// A plan with one source, on its way to another process. There the source is in memory.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parcel {
    text: String,
    file: String,
    code: Vec<u8>,
}

impl Parcel {
    pub fn new(plan: &Plan) -> Result<Self> {
        let mut plan = plan.clone();
        let source = plan.sources.pop().context("the plan has no source")?;
        Ok(Self {
            text: plan.to_toml(Path::new(""))?,
            file: source.file_name(),
            code: source.bytes()?.into_owned(),
        })
    }

    pub fn open(&self) -> Result<Plan> {
        let mut plan = Plan::parse(&self.text, Path::new(""), &[])?;
        let kind = SourceKind::of_path(Path::new(&self.file)).context("an unknown source")?;
        plan.add_source(Source::from_memory("code", kind, &self.code));
        Ok(plan)
    }
}
