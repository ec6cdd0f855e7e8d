//! Reads plans for `kfuse.Plan`, which leaves compiling and running them to the command.

use std::path::{Path, PathBuf};

use fusion_plan::{Override, Plan, Temporary};
use pyo3::prelude::*;

use crate::Error;

/// A buffer's name, type and shape, and whether it is all temporary.
type Buffer = (String, &'static str, Vec<u64>, bool);

/// A plan's text with constants evaluated, its buffers, and how many launches it states.
type Summary = (String, Vec<Buffer>, usize);

/// `settings` are as for `--set`.
#[pyfunction]
pub fn read_plan(py: Python<'_>, path: PathBuf, settings: Vec<String>) -> PyResult<Summary> {
    summarize(py, &settings, |overrides| Plan::read(&path, overrides))
}

#[pyfunction]
pub fn parse_plan(
    py: Python<'_>,
    text: &str,
    folder: PathBuf,
    settings: Vec<String>,
) -> PyResult<Summary> {
    summarize(py, &settings, |overrides| {
        Plan::parse(text, &folder, overrides)
    })
}

fn summarize(
    py: Python<'_>,
    settings: &[String],
    read: impl FnOnce(&[Override]) -> Result<Plan, fusion_plan::Error> + Send,
) -> PyResult<Summary> {
    let summary = py.detach(|| {
        let overrides: Vec<_> = settings
            .iter()
            .map(|it| it.parse())
            .collect::<Result<_, _>>()?;
        let plan = read(&overrides)?;
        let buffers = plan.buffers.iter().map(|it| {
            let is_temporary = it.temporary == Temporary::Whole;
            (
                it.name.clone(),
                it.ty.name(),
                it.shape.clone(),
                is_temporary,
            )
        });
        // No file lies in this folder, so all are named by absolute paths.
        let text = plan.to_toml(Path::new("/dev/null"))?;
        Ok((text, buffers.collect(), plan.launches().count()))
    });
    summary.map_err(|error: fusion_plan::Error| Error::new_err(format!("{error:#}")))
}
