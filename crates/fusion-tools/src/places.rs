//! The folders in which tools are looked for.

use std::env;
use std::path::{Path, PathBuf};

/// The major version of the LLVM that kfuse is built on. Its tools must be of the same one.
pub(crate) const LLVM_VERSION: &str = "22";

/// The folder above this program's own, such as that of a Python environment.
fn own_prefix() -> Option<PathBuf> {
    Some(env::current_exe().ok()?.ancestors().nth(2)?.to_owned())
}

/// Where kfuse's wheel and tar file have their LLVM.
pub(crate) fn bundled_llvm() -> Option<PathBuf> {
    Some(own_prefix()?.join("libexec/kfuse"))
}

/// The folders in which the right version of LLVM may be installed.
pub fn llvm_prefixes() -> impl Iterator<Item = PathBuf> {
    let usual = ["/usr/lib/llvm-", "/usr/lib/llvm", "/usr/lib64/llvm"]
        .map(|start| PathBuf::from(format!("{start}{LLVM_VERSION}")));
    let built_with = option_env!("LLVM_SYS_221_PREFIX").map(PathBuf::from);
    bundled_llvm().into_iter().chain(built_with).chain(usual)
}

/// Where pip may have put tools: beside this program, or in an environment in the folder of
/// downloaded tools, which is among the results itself.
pub fn download_prefixes() -> Vec<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    let root = cache.map(|cache| cache.join("kfuse/tools"));
    let inside = root.as_deref().map(folders_in).unwrap_or_default();
    own_prefix().into_iter().chain(root).chain(inside).collect()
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
