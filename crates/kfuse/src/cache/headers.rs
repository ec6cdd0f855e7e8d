//! The headers that a compilation read, and the places where a new file would hide one of them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use fusion_plan::{Content, Source, SourceKind};

/// The options that are followed by a folder to search.
const SEARCH_OPTIONS: [&str; 4] = ["-I", "-isystem", "-iquote", "--include-path"];

/// Paths, each with the digest of its file, or `None` if no file is there.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Headers(Vec<(PathBuf, Option<[u8; blake3::OUT_LEN]>)>);

impl Headers {
    /// The state of the headers that a compilation read. `None` if one has changed since it
    /// `started`, since then nobody knows which version it saw, or if it may have embedded a file,
    /// which clang does not list.
    pub fn record(sources: &[Source], read: &[PathBuf], started: SystemTime) -> Option<Self> {
        use SourceKind::{Cuda, Hip, OpenCl};
        let compiled = (sources.iter()).filter(|it| matches!(it.kind, OpenCl | Cuda | Hip));
        let own = compiled.filter_map(|it| match &it.content {
            // A pipe cannot be read twice.
            Content::File(path) => contents(path),
            Content::Memory(bytes) => Some(bytes.to_vec()),
        });
        let mut texts = own.chain(read.iter().filter_map(|path| contents(path)));
        if texts.any(|text| embeds(&text)) {
            return None;
        }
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

fn contents(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path))?.ok()
}

fn digest(path: &Path) -> Option<[u8; blake3::OUT_LEN]> {
    Some(blake3::hash(&contents(path)?).into())
}

/// Whether C text may have an `#embed`.
fn embeds(text: &[u8]) -> bool {
    let mut directives = text.split(|&byte| byte == b'#').skip(1);
    directives.any(|it| it.trim_ascii_start().starts_with(b"embed"))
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

/// A folder counts even if it is not there yet.
fn searched(source: &Source) -> Vec<PathBuf> {
    let own = match &source.content {
        Content::File(path) => path.parent().unwrap_or(Path::new("")),
        Content::Memory(_) => Path::new(""),
    };
    let mut folders = vec![own];
    let mut words = source.options.iter().map(|word| word.trim());
    while let Some(word) = words.next() {
        if let Some(rest) = SEARCH_OPTIONS.iter().find_map(|it| word.strip_prefix(it)) {
            let joined = Some(rest.trim_start_matches(['=', ' '])).filter(|it| !it.is_empty());
            folders.extend(joined.or_else(|| words.next()).map(Path::new));
        }
    }
    folders.into_iter().filter_map(absolute).collect()
}

fn absolute(path: &Path) -> Option<PathBuf> {
    std::path::absolute(Path::new(".").join(path)).ok()
}
