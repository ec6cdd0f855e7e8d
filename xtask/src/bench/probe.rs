//! Jobs that need a process of their own: a first call, peak memory, or a library that may exit.

use std::process::Command;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::peer;
use crate::shell;

#[derive(Serialize, Deserialize)]
pub enum Job {
    PeerFusion(peer::Fusion),
}

impl Job {
    /// Has a new process do it.
    pub fn ask<Answer: DeserializeOwned>(&self) -> Result<Answer> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(["bench", "--probe", &serde_json::to_string(self)?]);
        Ok(serde_json::from_str(&shell::output(&mut command)?)?)
    }
}

/// The new process's side of [`Job::ask`].
pub fn answer(job: &str) -> Result<()> {
    let answer = match serde_json::from_str(job)? {
        Job::PeerFusion(job) => serde_json::to_string(&job.run()?),
    };
    println!("{}", answer?);
    Ok(())
}
