//! Files that are written aside, and moved into their folder only once all of them are whole.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use crate::failure::Failure;

/// Dropping it leaves the folder as it was, or absent.
pub struct Staging<'a> {
    folder: &'a Path,
    /// On the folder's file system, so that a rename moves what is in it.
    scratch: TempDir,
    names: Vec<String>,
}

impl<'a> Staging<'a> {
    pub fn new(folder: &'a Path) -> Result<Self, Failure> {
        let start = || {
            let whole = std::path::absolute(folder)?;
            let existing = whole.ancestors().find(|it| it.exists()).unwrap_or(&whole);
            let scratch = TempDir::with_prefix_in(".kfuse-", existing)?;
            let names = Vec::new();
            let staging = Self {
                folder,
                scratch,
                names,
            };
            fs::create_dir(staging.aside())?;
            Ok(staging)
        };
        start().map_err(|error| failure(folder, error))
    }

    /// Where to write the file of this name. Files are moved in the order of these calls.
    pub fn add(&mut self, name: &str) -> PathBuf {
        self.names.push(name.to_owned());
        self.aside().join(name)
    }

    pub fn write(&mut self, name: &str, bytes: &[u8]) -> Result<(), Failure> {
        fs::write(self.add(name), bytes).map_err(|error| failure(self.folder, error))
    }

    pub fn commit(self) -> Result<(), Failure> {
        let (aside, folder) = (self.aside(), self.folder);
        // Its rename would fail after earlier ones have replaced their files.
        let mut places = self.names.iter().map(|name| folder.join(name));
        if let Some(path) = places.find(|it| it.symlink_metadata().is_ok_and(|it| it.is_dir())) {
            let problem = format!("the folder `{}` is in the way", path.display());
            return Err(Failure::input(problem));
        }
        let moved = if folder.exists() {
            let mut names = self.names.iter();
            names.try_for_each(|name| fs::rename(aside.join(name), folder.join(name)))
        } else {
            // Nothing can be renamed to `new/.`.
            let folder: PathBuf = folder.components().collect();
            let parent = folder.parent().map_or(Ok(()), fs::create_dir_all);
            parent.and_then(|()| fs::rename(&aside, &folder))
        };
        moved.map_err(|error| failure(folder, error))
    }

    /// A folder of its own has the usual permissions, which the scratch folder lacks.
    fn aside(&self) -> PathBuf {
        self.scratch.path().join("output")
    }
}

fn failure(folder: &Path, error: io::Error) -> Failure {
    Failure::broken(format!("cannot write `{}`: {error}", folder.display()))
}
