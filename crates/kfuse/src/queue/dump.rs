//! Writes a recording, with its buffers' contents, as a plan that the `kfuse` command takes.

use std::io::{self, Write};
use std::path::Path;

use fusion_plan::{Init, Plan};
use fusion_runtime::{Driver, Memory};

/// Whoever set `KFUSE_DUMP` may not be the program's author, so the result goes to standard error,
/// and a failure does not stop the launches.
pub(super) fn write_and_tell<D: Driver>(
    parent: &Path,
    driver: &D,
    plan: Plan,
    memory: impl Iterator<Item = Memory<D>>,
) {
    let written = crate::dump::write(parent, "recording-", plan, |plan, folder| {
        for (buffer, memory) in plan.buffers.iter_mut().zip(memory) {
            let file = folder.join(format!("{}.npy", buffer.name));
            buffer.write_npy(&file, &driver.read(&memory)?)?;
            buffer.init = Init::File(file);
        }
        Ok(())
    });
    let news = match written {
        Ok(plan) => format!("wrote {}", plan.display()),
        Err(cause) => format!("cannot write a recording to {}: {cause}", parent.display()),
    };
    let _nowhere_else_to_tell = writeln!(io::stderr(), "kfuse: {news}");
}
