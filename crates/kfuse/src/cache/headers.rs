//! The headers that a translation read, and the folders where a new file would hide one of them.
//!
//! If clang found `far/lib/a.h`, a new `near/lib/a.h` could take its place. To list every name in
//! every folder would be quadratic. So each folder is listed once, and only the entries count that
//! are a *word* of some header's name: here `lib` and `a.h`. Other files may come and go.
//!
//! A file or folder whose inode, size and times are what they were is not read again.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use fusion_frontend::Inputs;
use fusion_plan::{Content, Source};
use serde::{Deserialize, Serialize};

/// The coarsest step of a file system's clock. Two changes within it can leave the same times.
const CLOCK_STEP: Duration = Duration::from_secs(2);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Headers {
    /// In lower case, since a file system may ignore case.
    words: BTreeSet<String>,
    /// `None` if nothing is there.
    states: BTreeMap<PathBuf, Option<State>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct State {
    /// Of a file's bytes, or of a folder's entries that are words.
    digest: String,
    /// `None` if the last change was so recent that the next might not show in it.
    stamp: Option<u64>,
}

/// An entry of a folder, and what it leads to. A broken link leads to nothing.
type Listed = (OsString, Option<Metadata>);

impl Headers {
    /// The state of what a translation read. `None` if some of it cannot be read again, or has
    /// changed since the translation `started`, since then nobody knows which version that saw.
    pub fn record(source: &Source, inputs: &Inputs, started: SystemTime) -> Option<Self> {
        (!inputs.has_gaps).then_some(())?;
        let mut headers = Self::default();
        let mut names: HashSet<_> = inputs.stand_ins.iter().cloned().collect();
        match &source.content {
            // A pipe cannot be read twice.
            Content::File(path) => names.extend(probed(&contents(path)?)),
            Content::Memory(text) => names.extend(probed(text)),
        }
        let absolute = |paths: &BTreeSet<PathBuf>| -> Option<HashSet<_>> {
            let here = |path| std::path::absolute(Path::new(".").join(path)).ok();
            paths.iter().map(here).collect()
        };
        let (files, mut folders) = (absolute(&inputs.files)?, absolute(&inputs.folders)?);
        // `#include "..."` looks beside the file that has it first.
        folders.extend(files.iter().filter_map(|it| Some(it.parent()?.to_owned())));
        for file in files {
            let text = contents(&file)?;
            let metadata = file.metadata().ok()?;
            (!has_changed_since(&metadata, started)).then_some(())?;
            names.extend(probed(&text));
            let roots = file.ancestors().filter(|it| folders.contains(*it));
            names.extend(roots.filter_map(|root| Some(file.strip_prefix(root).ok()?.to_owned())));
            let state = State::new(blake3::hash(&text), &metadata);
            headers.states.insert(file, Some(state));
        }
        // An absolute name has one place to be, and is looked for from the root.
        if names.iter().any(|name| name.has_root()) {
            folders.insert("/".into());
        }
        if !names.is_empty() {
            headers.watch(folders, &names, started)?;
        }
        Some(headers)
    }

    /// Adds the folders, and those inside them that some of `names` lead through.
    fn watch(
        &mut self,
        folders: HashSet<PathBuf>,
        names: &HashSet<PathBuf>,
        started: SystemTime,
    ) -> Option<()> {
        let mut ways = HashSet::new();
        for name in names {
            let words = name.iter().filter(|it| *it != "." && *it != "/");
            let words: Vec<_> = words.map(word).collect();
            ways.extend((1..words.len()).map(|count| PathBuf::from_iter(&words[..count])));
            self.words.extend(words);
        }
        let mut open: Vec<_> = folders.into_iter().map(|it| (it, PathBuf::new())).collect();
        while let Some((folder, way)) = open.pop() {
            if !folder.exists() {
                self.states.insert(folder, None);
                continue;
            }
            let entries = self.list(&folder)?;
            let state = State::new(digest_of(&entries), &folder.metadata().ok()?);
            let mut inner = vec![OsString::from("..")];
            for (name, target) in entries {
                match target {
                    None => drop(self.states.insert(folder.join(name), None)),
                    Some(it) if it.is_dir() => inner.push(name),
                    Some(it) => (!has_changed_since(&it, started)).then_some(())?,
                }
            }
            let inner = inner.iter().map(|it| (folder.join(it), way.join(word(it))));
            open.extend(inner.filter(|(_, way)| ways.contains(way)));
            self.states.insert(folder, Some(state));
        }
        Some(())
    }

    /// Whether translating now would read the same.
    pub fn are_unchanged(&self) -> bool {
        self.states
            .iter()
            .all(|(path, was)| match (was, path.metadata()) {
                (Some(was), Ok(now)) => {
                    was.stamp == Some(stamp(&now))
                        || (self.digest(path)).is_some_and(|it| *it.to_hex() == was.digest)
                }
                (was, now) => was.is_none() && now.is_err(),
            })
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        self.states.len() * 256
    }

    fn digest(&self, path: &Path) -> Option<blake3::Hash> {
        match contents(path) {
            Some(text) => Some(blake3::hash(&text)),
            None => Some(digest_of(&self.list(path)?)),
        }
    }

    /// A folder's entries that are words, by name.
    fn list(&self, folder: &Path) -> Option<Vec<Listed>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder).ok()? {
            let name = entry.ok()?.file_name();
            if self.words.contains(&word(&name)) {
                let target = folder.join(&name).metadata().ok();
                entries.push((name, target));
            }
        }
        entries.sort_by(|one, other| one.0.cmp(&other.0));
        Some(entries)
    }
}

impl State {
    /// `metadata` is from after the reading that gave `digest`.
    fn new(digest: blake3::Hash, metadata: &Metadata) -> Self {
        let is_settled = changed(metadata)
            .elapsed()
            .is_ok_and(|age| age > CLOCK_STEP);
        Self {
            digest: digest.to_string(),
            stamp: is_settled.then(|| stamp(metadata)),
        }
    }
}

fn word(name: &OsStr) -> String {
    name.to_string_lossy().to_lowercase()
}

fn contents(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path))?.ok()
}

fn digest_of(entries: &[Listed]) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new_derive_key("kfuse folder");
    for (name, target) in entries {
        let kind = target.as_ref().map_or(0, |it| 1 + u8::from(it.is_dir()));
        hasher.update(name.as_bytes()).update(&[0, kind]);
    }
    hasher.finalize()
}

/// Stands for a version of a file. No program can set the time of an inode's last change.
fn stamp(it: &Metadata) -> u64 {
    let times = [it.mtime(), it.mtime_nsec(), it.ctime(), it.ctime_nsec()];
    BuildHasherDefault::<DefaultHasher>::default().hash_one((it.dev(), it.ino(), it.len(), times))
}

fn changed(metadata: &Metadata) -> SystemTime {
    let seconds = u64::try_from(metadata.ctime()).unwrap_or(0);
    SystemTime::UNIX_EPOCH + Duration::new(seconds, metadata.ctime_nsec() as u32)
}

fn has_changed_since(metadata: &Metadata, started: SystemTime) -> bool {
    let is_coarse = metadata.ctime_nsec() == 0;
    let earliest = if is_coarse {
        started - CLOCK_STEP
    } else {
        started
    };
    // A time in the future says only that some clock is wrong.
    (earliest..=SystemTime::now()).contains(&changed(metadata))
}

/// The names that C text asks about, as in `__has_include(<a.h>)`. clang lists only those it finds.
fn probed(text: &[u8]) -> impl Iterator<Item = PathBuf> {
    memchr::memmem::find_iter(text, "__has_").filter_map(|at| {
        let mut questions = ["__has_include_next", "__has_include", "__has_embed"].into_iter();
        let rest = questions.find_map(|it| text[at..].strip_prefix(it.as_bytes()))?;
        let rest = rest
            .trim_ascii_start()
            .strip_prefix(b"(")?
            .trim_ascii_start();
        let rest = (rest.strip_prefix(b"<")).or_else(|| rest.strip_prefix(b"\""))?;
        let name = rest.split(|byte| b">\"\n".contains(byte)).next()?;
        Some(OsStr::from_bytes(name).into())
    })
}

#[cfg(test)]
mod tests {
    use fusion_plan::SourceKind;

    use super::*;

    struct Tree(tempfile::TempDir);

    impl Tree {
        fn with(files: &[&str]) -> Self {
            let tree = Self(tempfile::tempdir().unwrap());
            files.iter().for_each(|file| tree.write(file, "one"));
            tree
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().join(name)
        }

        fn write(&self, name: &str, text: &str) {
            fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
            fs::write(self.path(name), text).unwrap();
        }

        /// For a source that read `files`, and searched `near`, `absent` and `far`.
        fn record(&self, files: &[&str], started: SystemTime) -> Option<Headers> {
            let text = "#if __has_include ( <maybe/b.h> )";
            let source = Source::from_memory("k", SourceKind::Cuda, text);
            let mut inputs = Inputs::default();
            inputs.files.extend(files.iter().map(|it| self.path(it)));
            let folders = ["in/near", "absent", "far"];
            inputs.folders.extend(folders.map(|it| self.path(it)));
            inputs.stand_ins.insert("cuda_fp16.h".into());
            Headers::record(&source, &inputs, started)
        }
    }

    fn later() -> SystemTime {
        SystemTime::now() + 2 * CLOCK_STEP
    }

    #[test]
    fn only_a_file_that_a_translation_could_read_counts() {
        let read = ["far/lib/a.h", "far/../up/c.h"];
        for (file, counts) in [
            ("far/lib/a.h", true),
            ("in/near/lib/a.h", true),
            ("in/near/LIB/a.h", true),
            ("absent/lib/a.h", true),
            ("in/up/c.h", true),
            ("far/maybe/b.h", true),
            ("in/near/cuda_fp16.h", true),
            ("in/near/lib/other.h", false),
            ("far/out/a.h", false),
            ("elsewhere/lib/a.h", false),
        ] {
            let tree = Tree::with(&["far/lib/a.h", "up/c.h", "in/near/lib/x", "in/up/x"]);
            let headers = tree.record(&read, later()).unwrap();
            assert!(headers.are_unchanged());
            tree.write(file, "two");
            assert_eq!(headers.are_unchanged(), !counts, "{file}");
        }
    }

    #[test]
    fn a_broken_link_that_is_mended_counts() {
        let tree = Tree::with(&["far/a.h", "in/near/x"]);
        std::os::unix::fs::symlink(tree.path("target"), tree.path("in/near/a.h")).unwrap();
        let headers = tree.record(&["far/a.h"], later()).unwrap();
        assert!(headers.states[&tree.path("in/near/a.h")].is_none());
        tree.write("target", "two");
        assert!(!headers.are_unchanged());
    }

    #[test]
    fn a_stamp_spares_the_reading_but_no_edit_keeps_it() {
        let tree = Tree::with(&["far/a.h"]);
        let (path, mut headers) = (tree.path("far/a.h"), Headers::default());
        let before = path.metadata().unwrap();
        let (digest, stamp) = ("not read".to_owned(), Some(stamp(&before)));
        (headers.states).insert(path.clone(), Some(State { digest, stamp }));
        assert!(headers.are_unchanged());

        while changed(&path.metadata().unwrap()) == changed(&before) {
            tree.write("far/a.h", "two");
        }
        let file = fs::File::open(&path).unwrap();
        file.set_modified(before.modified().unwrap()).unwrap();
        assert!(!headers.are_unchanged());
    }

    #[test]
    fn what_changed_during_the_translation_is_not_known() {
        let tree = Tree::with(&["far/a.h"]);
        let earlier = SystemTime::now() - Duration::from_secs(3600);
        assert!(tree.record(&["far/a.h"], earlier).is_none());
        assert!(tree.record(&[], earlier).is_some());
        tree.write("far/maybe/b.h", "");
        assert!(tree.record(&[], earlier).is_none());
        assert!(tree.record(&["far/gone.h"], later()).is_none());
    }

    #[test]
    fn the_record_grows_with_the_headers_and_not_with_their_square() {
        let files: Vec<_> = (0..100).map(|it| format!("far/d{it}/h{it}.h")).collect();
        let files: Vec<_> = files.iter().map(String::as_str).collect();
        let headers = Tree::with(&files).record(&files, later()).unwrap();
        assert_eq!(headers.states.len(), 2 * files.len() + 3);
    }
}
