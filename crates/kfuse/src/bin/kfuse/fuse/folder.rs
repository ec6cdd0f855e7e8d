//! Writes a fused plan's folder, whole or not at all, and replaces only what `kfuse fuse` wrote.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use kfuse::Fused;

use crate::failure::Failure;
use crate::input::Input;
use crate::staging::Staging;

const PLAN: &str = "plan.toml";

/// The plan's first line is this and the name of its code, which marks both as replaceable.
const MARK: &str = "# Written by `kfuse fuse`, which may replace this file and ";

/// Gives the paths of the plan and its code.
pub fn write(folder: &Path, fused: &Fused, input: &Input) -> Result<[PathBuf; 2], Failure> {
    let [source] = &fused.plan.sources[..] else {
        return Err(Failure::input("a plan file cannot name this target's code")
            .with_help("use `--emit llvm`, or the library"));
    };
    if folder.symlink_metadata().is_ok() && !folder.is_dir() {
        return Err(refusal(folder, "is not a folder"));
    }
    let code = source.file_name();
    let earlier_code = earlier_code(folder);
    for (name, is_ours) in [
        (PLAN, earlier_code.is_some()),
        (&code, earlier_code.as_ref() == Some(&code)),
    ] {
        let path = folder.join(name);
        if input.reads(&path) {
            return Err(refusal(&path, "is an input, and would be overwritten"));
        }
        if path.symlink_metadata().is_ok() && !is_ours {
            return Err(refusal(&path, "is in the way, and kfuse did not write it"));
        }
    }

    let text = format!("{MARK}{code}\n{}", fused.plan.to_toml(folder)?);
    let mut staging = Staging::new(folder)?;
    staging.write(&code, &fused.code)?;
    staging.write(PLAN, text.as_bytes())?;
    staging.commit()?;
    let outdated = earlier_code.filter(|earlier| *earlier != code);
    if let Some(path) = outdated.map(|name| folder.join(name))
        && !input.reads(&path)
    {
        // The new plan does not name it, so it does no harm if it stays.
        let _ = fs::remove_file(path);
    }
    Ok([PLAN, &code].map(|name| folder.join(name)))
}

fn refusal(path: &Path, problem: &str) -> Failure {
    Failure::input(format!("`{}` {problem}", path.display()))
        .with_help("name another folder with `-o`")
}

/// The name of the code that an earlier run left in the folder.
fn earlier_code(folder: &Path) -> Option<String> {
    let path = Some(folder.join(PLAN)).filter(|path| path.is_file())?;
    let start = File::open(path).ok()?.take(1024);
    let line = BufReader::new(start).lines().next()?.ok()?;
    let name = line.strip_prefix(MARK)?;
    (Path::new(name).file_name()? == name).then(|| name.to_owned())
}
