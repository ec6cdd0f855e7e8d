//! Plans that once failed, kept as files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use fusion_plan::Plan;

use super::oracle::{Failure, Reference, Trial, Way};
use crate::random::backend::TargetAbi;
use crate::random::hardware::Hardware;
use crate::shell;

/// The test at the end of this file replays every plan in here.
pub fn regressions() -> PathBuf {
    shell::root().join("xtask/regressions")
}

pub fn save(folder: &Path, plan: &Plan) -> Result<()> {
    fs::create_dir_all(folder)?;
    for source in &plan.sources {
        fs::write(folder.join(source.file_name()), source.bytes()?)?;
    }
    Ok(fs::write(folder.join("plan.toml"), plan.to_toml(folder)?)?)
}

pub fn replay(folder: &Path, fault: Option<fusion_schedule::Fault>, ways: &[Way]) -> Result<()> {
    let plan = Plan::read(&folder.join("plan.toml"), &[])?;
    let backend =
        TargetAbi::new(fusion_frontend::choose_backend(&plan.sources, None, None)?.target)?;
    let judge = || {
        let reference = Reference::record(&plan)?;
        for (&way, hardware) in ways
            .iter()
            .flat_map(|way| Hardware::ALL.map(|it| (way, it)))
        {
            reference.judge(
                &plan,
                &backend,
                Trial {
                    fault,
                    way,
                    hardware,
                },
            )?;
        }
        Ok::<_, Failure>(())
    };
    judge()
        .map_err(|failure| anyhow!("{:?}: {}", failure.kind, failure.message))
        .with_context(|| folder.display().to_string())
}

#[test]
fn plans_that_once_failed_pass() {
    let folders: Vec<_> = fs::read_dir(regressions()).unwrap().collect();
    assert!(!folders.is_empty());
    let outcomes = folders
        .into_iter()
        .map(|folder| replay(&folder?.path(), None, &[Way::Checked, Way::Optimized]));
    let failures: Vec<_> = outcomes
        .filter_map(Result::err)
        .map(|error| format!("{error:#}"))
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
