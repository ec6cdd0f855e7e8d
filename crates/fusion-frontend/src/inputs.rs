//! What a run of clang read and where it looked, from clang's own account. Caches rest on this.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// What ends clang's list of the folders that it searches.
const END_OF_LIST: &str = "End of search list.\n";

/// OpenCL C's built-in types. It is a part of clang, and no source asks for it.
const BUILT_IN: &str = "opencl-c-base.h";

/// All that decided a translation, besides its source and the tools.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Inputs {
    /// The files that were included, embedded or found by `__has_include`, and those of options.
    pub files: BTreeSet<PathBuf>,
    /// The folders that were searched, or would have been if they were there.
    pub folders: BTreeSet<PathBuf>,
    /// The names of the SDK's headers for which kfuse's own stood in.
    pub stand_ins: BTreeSet<PathBuf>,
    /// Whether clang gave no full account, so that the lists may lack something.
    pub has_gaps: bool,
}

/// One run of clang.
pub(crate) struct Run<'a> {
    /// Its working folder.
    pub folder: &'a Path,
    /// The folder of kfuse's own headers.
    pub scratch: &'a Path,
    /// The file that it is to list its inputs in.
    pub list: &'a Path,
}

impl Run<'_> {
    /// The arguments that make clang give its account.
    pub(crate) fn arguments(&self) -> impl Iterator<Item = OsString> {
        let flags = ["-v", "-sys-header-deps", "-MT", "all", "-dependency-file"];
        let words = flags.map(OsString::from).into_iter();
        let words = words.chain([self.list.into()]);
        words.flat_map(|word| ["-Xclang".into(), word])
    }

    /// Adds the account to `inputs`, and gives what else clang `printed`.
    pub(crate) fn account(&self, printed: &str, inputs: &mut Inputs) -> String {
        let (heading, rest) = printed.split_once(END_OF_LIST).unwrap_or(("", printed));
        let rule = fs::read_to_string(self.list).unwrap_or_default();
        let files = rule.strip_prefix("all:").map(prerequisites);
        inputs.has_gaps |= heading.is_empty() || files.is_none();

        let placed = |path: &str| self.folder.join(path).components().collect::<PathBuf>();
        for path in files.iter().flatten().map(|path| placed(path)) {
            if let Ok(name) = path.strip_prefix(self.scratch.join("sdk")) {
                // Each leads on to the prelude, through `..`.
                let is_asked_for = !name.iter().any(|part| part == "..");
                (inputs.stand_ins).extend(is_asked_for.then(|| name.to_owned()));
            } else if !path.starts_with(self.scratch) && !path.ends_with(BUILT_IN) {
                inputs.files.insert(path);
            }
        }
        let mut messages = String::new();
        inputs.folders.insert(placed("."));
        for line in heading.lines() {
            let ignored = line.strip_prefix("ignoring ").and_then(quoted);
            let searched = line.strip_prefix(' ').filter(|it| !it.starts_with(' '));
            match ignored.or(searched).map(placed) {
                Some(folder) if folder.starts_with(self.scratch) => {}
                Some(folder) => drop(inputs.folders.insert(folder)),
                None if line.contains("error: ") => messages += &format!("{line}\n"),
                None => {}
            }
        }
        messages + rest
    }
}

fn quoted(line: &str) -> Option<&str> {
    line.split_once('"')?.1.strip_suffix('"')
}

/// The paths of a rule for `make`. One that this misreads is no file, and so is never cached.
fn prerequisites(list: &str) -> Vec<String> {
    let (mut paths, mut path) = (Vec::new(), String::new());
    let mut letters = list.chars().peekable();
    while let Some(letter) = letters.next() {
        match (letter, letters.peek()) {
            ('\\', Some(' ' | '#')) | ('$', Some('$')) => path.extend(letters.next()),
            ('\\', Some('\n')) => {}
            (' ' | '\n', _) => paths.push(std::mem::take(&mut path)),
            _ => path.push(letter),
        }
    }
    paths.push(path);
    paths.retain(|path| !path.is_empty() && path != "-");
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_for_make_gives_its_paths() {
        let paths = prerequisites(" - a.h \\\n  /b\\ c/\\#$$.h d.h\n");
        assert_eq!(paths, ["a.h", "/b c/#$.h", "d.h"]);
    }
}
