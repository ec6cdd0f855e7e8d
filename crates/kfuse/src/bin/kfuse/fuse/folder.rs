//! Writes a fused plan's folder, whole or not at all, and replaces only what `kfuse fuse` wrote.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use kfuse::Fused;
use kfuse::plan::{Content, Init};

use crate::failure::Failure;
use crate::input::Input;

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
        if is_input(&path, input) {
            return Err(refusal(&path, "is an input, and would be overwritten"));
        }
        if path.symlink_metadata().is_ok() && !is_ours {
            return Err(refusal(&path, "is in the way, and kfuse did not write it"));
        }
    }

    let text = format!("{MARK}{code}\n{}", fused.plan.to_toml(folder)?);
    place(folder, [(&code, &fused.code), (PLAN, text.as_bytes())]).map_err(|error| {
        Failure::broken(format!("cannot write `{}`: {error}", folder.display()))
    })?;
    let outdated = earlier_code.filter(|earlier| *earlier != code);
    if let Some(path) = outdated.map(|name| folder.join(name))
        && !is_input(&path, input)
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

fn is_input(path: &Path, input: &Input) -> bool {
    let Ok(path) = path.canonicalize() else {
        return false;
    };
    let sources = input.plan.sources.iter().map(|it| match &it.content {
        Content::File(file) => Some(file),
        Content::Memory(_) => None,
    });
    let data = input.plan.buffers.iter().map(|it| match &it.init {
        Init::File(file) => Some(file),
        _ => None,
    });
    let mut files = sources.chain(data).flatten().chain([&input.path]);
    files.any(|file| file.canonicalize().is_ok_and(|file| file == path))
}

/// Writes the files elsewhere on the same file system, and only then renames them into place.
fn place(folder: &Path, files: [(&str, &[u8]); 2]) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|it| it.exists()).unwrap_or(&folder);
    let scratch = tempfile::TempDir::with_prefix_in(".kfuse-", existing)?;
    // A folder of its own has the usual permissions, which the scratch folder lacks.
    let staged = scratch.path().join("output");
    fs::create_dir(&staged)?;
    for (name, bytes) in files {
        fs::write(staged.join(name), bytes)?;
    }
    if existing == folder {
        let mut names = files.into_iter().map(|(name, _)| name);
        return names.try_for_each(|name| fs::rename(staged.join(name), folder.join(name)));
    }
    folder.parent().map(fs::create_dir_all).transpose()?;
    fs::rename(staged, folder)
}
