//! Writes a recording as a plan that the `kfuse` command takes.

use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fusion_plan::{Content, Init};
use fusion_runtime::Driver;

use super::Resolved;

/// Whoever set `KFUSE_DUMP` may not be the program's author, so the result goes to standard error,
/// and a failure does not stop the launches.
pub(super) fn write_and_tell<D: Driver>(folder: &Path, driver: &D, recorded: &Resolved<D>) {
    let news = match write(folder, driver, recorded) {
        Ok(plan) => format!("wrote {}", plan.display()),
        Err(cause) => format!("cannot write a recording to {}: {cause}", folder.display()),
    };
    let _nowhere_else_to_tell = writeln!(io::stderr(), "kfuse: {news}");
}

fn write<D: Driver>(
    parent: &Path,
    driver: &D,
    recorded: &Resolved<D>,
) -> Result<PathBuf, Box<dyn Error>> {
    fs::create_dir_all(parent)?;
    let folder = tempfile::Builder::new()
        .prefix("recording-")
        .tempdir_in(parent)?;
    let mut plan = recorded.plan.clone();
    for (buffer, memory) in plan.buffers.iter_mut().zip(&recorded.memory) {
        let file = folder.path().join(format!("{}.npy", buffer.name));
        buffer.write_npy(&file, &driver.read(memory)?)?;
        buffer.init = Init::File(file);
    }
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
