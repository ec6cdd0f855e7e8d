//! A folder with a `plan.toml` to fuse, and perhaps a `hand.toml` that a programmer fused.

use std::path::PathBuf;

use anyhow::{Context, Result};
use fusion_plan::Plan;

use crate::shell;

pub struct Workload {
    pub name: String,
    pub plan: Plan,
    pub hand: Option<Plan>,
}

impl Workload {
    /// The workloads inside a folder of the checkout, by name.
    pub fn all(folder: &str) -> Result<Vec<Self>> {
        let folders = fusion_tools::folders_in(&shell::root().join(folder));
        let paths = folders.into_iter().map(|folder| folder.join("plan.toml"));
        paths.filter(|it| it.exists()).map(Self::read).collect()
    }

    fn read(path: PathBuf) -> Result<Self> {
        let folder = path.parent().and_then(|folder| folder.file_name());
        let hand = Some(path.with_file_name("hand.toml")).filter(|hand| hand.exists());
        Ok(Self {
            name: folder.context("no folder")?.to_string_lossy().into_owned(),
            plan: Plan::read(&path, &[])?,
            hand: hand.map(|hand| Plan::read(&hand, &[])).transpose()?,
        })
    }
}
