//! Saves a plan, and those of its sources that are in memory, in a new folder.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use fusion_plan::{Content, Plan};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// `prepare` may put files in the folder, and name them in the plan. Gives the plan's path.
pub(crate) fn write(
    parent: &Path,
    prefix: &str,
    mut plan: Plan,
    prepare: impl FnOnce(&mut Plan, &Path) -> Result<()>,
) -> Result<PathBuf> {
    fs::create_dir_all(parent)?;
    let folder = tempfile::Builder::new().prefix(prefix).tempdir_in(parent)?;
    prepare(&mut plan, folder.path())?;
    // This comes first, since it refuses a source whose name would lead out of the folder.
    fs::write(
        folder.path().join("plan.toml"),
        plan.to_toml(folder.path())?,
    )?;
    for source in &plan.sources {
        if let Content::Memory(bytes) = &source.content {
            fs::write(folder.path().join(source.file_name()), bytes)?;
        }
    }
    Ok(folder.keep().join("plan.toml"))
}
