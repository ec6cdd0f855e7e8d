//! A case as files: a plan with its inputs, and what is known of its results.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use fusion_plan::{Init, Plan};

use super::case::Case;
use crate::random::fuzz::saved;
use crate::shell;

/// Lists each result's elements: a number, `LOW to HIGH` or `open`.
const RESULTS: &str = "results.json";

/// A test replays every plan in here.
pub fn regressions() -> PathBuf {
    shell::root().join("xtask/source-regressions")
}

pub fn save(folder: &Path, case: &Case) -> Result<()> {
    fs::create_dir_all(folder)?;
    let (mut plan, mut results) = (case.plan.clone(), BTreeMap::new());
    for ((buffer, input), known) in plan.buffers.iter_mut().zip(&case.inputs).zip(&case.results) {
        let path = folder.join(format!("{}.npy", buffer.name));
        buffer.write_npy(&path, input)?;
        buffer.init = Init::File(path);
        let known: Vec<_> = known.iter().map(ToString::to_string).collect();
        results.insert(buffer.name.clone(), known);
    }
    fs::write(
        folder.join(RESULTS),
        serde_json::to_string(&results)? + "\n",
    )?;
    saved::save(folder, &plan)
}

pub fn read(folder: &Path) -> Result<Case> {
    let mut case = Case {
        plan: Plan::read(&folder.join("plan.toml"), &[])?,
        ..Case::default()
    };
    let results: BTreeMap<String, Vec<String>> =
        serde_json::from_slice(&fs::read(folder.join(RESULTS))?)?;
    for buffer in &case.plan.buffers {
        case.inputs.push(buffer.initial_bytes()?);
        let known = results.get(&buffer.name).into_iter().flatten();
        (case.results).push(known.map(|it| it.parse()).collect::<Result<_, _>>()?);
    }
    Ok(case)
}
