//! The folders in which tools are looked for.

use std::env;
use std::path::{Path, PathBuf};

/// The major version of the LLVM that kfuse is built on. Its tools must be of the same one.
pub(crate) const LLVM_VERSION: &str = "22";

/// The folders in which the right version of LLVM may be installed.
pub fn llvm_prefixes() -> impl Iterator<Item = PathBuf> {
    let usual = ["/usr/lib/llvm-", "/usr/lib/llvm", "/usr/lib64/llvm"]
        .map(|start| PathBuf::from(format!("{start}{LLVM_VERSION}")));
    let built_with = option_env!("LLVM_SYS_221_PREFIX").map(PathBuf::from);
    built_with.into_iter().chain(usual)
}

/// The folder of downloaded tools, and each environment directly inside it.
pub fn download_prefixes() -> Vec<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    let Some(root) = cache.map(|cache| cache.join("kfuse/tools")) else {
        return Vec::new();
    };
    let inside = folders_in(&root);
    [root].into_iter().chain(inside).collect()
}

/// The folders directly inside one, by name. None if it cannot be read.
pub fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries
        .map(|entry| entry.path())
        .filter(|path| path.is_dir())
        .collect();
    folders.sort();
    folders
}

/// The programs of this name on `PATH`, and then among the downloaded tools.
pub(crate) fn programs_named(name: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let name = name.to_owned();
    let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let downloaded = std::iter::once_with(download_prefixes)
        .flatten()
        .map(|prefix| prefix.join("bin"));
    on_path
        .into_iter()
        .filter(|folder| !folder.as_os_str().is_empty())
        .chain(downloaded)
        .map(move |folder| folder.join(&name))
        .filter(|path| path.is_file())
}
