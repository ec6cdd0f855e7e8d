//! The headers that a compilation read, and the places where a new file would hide one of them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fusion_plan::{Content, Source};

/// The options that are followed by a folder to search.
const SEARCH_OPTIONS: [&str; 4] = ["-I", "-isystem", "-iquote", "--include-path="];

/// Paths, each with the digest of its file, or `None` if no file is there.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Headers(Vec<(PathBuf, Option<[u8; blake3::OUT_LEN]>)>);

impl Headers {
    /// The state of the headers that a compilation read. `None` if one has changed since it
    /// `started`, since then nobody knows which version it saw.
    pub fn record(sources: &[Source], read: &[PathBuf], started: SystemTime) -> Option<Self> {
        let mut states = Vec::new();
        for path in rivals(sources, read) {
            let digest = digest(&path);
            if digest.is_some() || read.contains(&path) {
                let changed = path.metadata().ok()?.modified().ok()?;
                // A time in the future says only that some clock is wrong.
                if (started..=SystemTime::now()).contains(&changed) {
                    return None;
                }
            }
            states.push((path, digest));
        }
        Some(Self(states))
    }

    pub fn are_unchanged(&self) -> bool {
        self.0.iter().all(|(path, was)| digest(path) == *was)
    }
}

fn digest(path: &Path) -> Option<[u8; blake3::OUT_LEN]> {
    let bytes = path.is_file().then(|| fs::read(path))?.ok()?;
    Some(blake3::hash(&bytes).into())
}

/// The headers, and each name that they may have been included by, in each folder that is searched.
fn rivals(sources: &[Source], headers: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut folders: BTreeSet<_> = sources.iter().flat_map(searched).collect();
    folders.extend(headers.iter().filter_map(|it| absolute(it.parent()?)));
    let mut paths: BTreeSet<_> = headers.iter().cloned().collect();
    for header in headers.iter().filter_map(|header| absolute(header)) {
        for name in folders.iter().filter_map(|it| header.strip_prefix(it).ok()) {
            paths.extend(folders.iter().map(|folder| folder.join(name)));
        }
    }
    paths
}

fn searched(source: &Source) -> Vec<PathBuf> {
    let own = match &source.content {
        Content::File(path) => path.parent().unwrap_or(Path::new("")),
        Content::Memory(_) => Path::new(""),
    };
    let named = source.options.iter().map(|word| {
        let joined = SEARCH_OPTIONS.iter().find_map(|it| word.strip_prefix(it));
        Path::new(joined.unwrap_or(word))
    });
    let folders = named.filter(|folder| folder.is_dir()).chain([own]);
    folders.filter_map(absolute).collect()
}

fn absolute(path: &Path) -> Option<PathBuf> {
    std::path::absolute(Path::new(".").join(path)).ok()
}
