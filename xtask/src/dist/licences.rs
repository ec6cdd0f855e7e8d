//! The licences of kfuse, of the Debian packages that are bundled, and of the crates that are linked in.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::copy_into;
use crate::shell::{self, cargo};

const SHIPPED: [&str; 3] = ["kfuse", "kfuse-opencl", "kfuse-python"];

/// `bundled` are files of the system.
pub fn add(folder: &Path, bundled: &[PathBuf]) -> Result<()> {
    for name in ["LICENSE", "NOTICE", "README.md"] {
        copy_into(&shell::root().join(name), folder)?;
    }
    let packages = debian(&folder.join("debian"), bundled)?;
    let mut lines = BTreeSet::new();
    for name in SHIPPED {
        lines.extend(crates(&folder.join("crates"), name)?);
    }
    let crates: String = lines.into_iter().collect();
    let list = format!(
        "libexec/kfuse holds files of these Debian packages, with new names and search paths for their libraries.\n\
         `apt-get source` gives the source of each, and debian/ has the licences. You may replace them.\n\n{packages}\n\
         These crates are linked in. crates/ has the licence files that they come with.\n\n{crates}"
    );
    Ok(fs::write(folder.join("COMPONENTS"), list)?)
}

/// Returns a line for each package.
fn debian(folder: &Path, files: &[PathBuf]) -> Result<String> {
    let query = |arguments: &[&str]| shell::output(Command::new("dpkg-query").args(arguments));
    let mut packages = BTreeSet::new();
    for file in files {
        // dpkg knows some files of `/usr/lib` as being in `/lib`, so ask for the end of the path.
        let file = file.canonicalize()?;
        let pattern = format!("*{}", file.to_string_lossy().trim_start_matches("/usr"));
        let owner = query(&["--search", &pattern])?;
        packages.extend(owner.split(':').next().map(String::from));
    }
    let mut lines = String::new();
    for package in &packages {
        lines += &query(&["--show", "--showformat=${Package} ${Version}\n", package])?;
        let copyright = Path::new("/usr/share/doc").join(package).join("copyright");
        copy_into(&copyright, &folder.join(package))?;
    }
    // Debian's files refer to these for the full texts.
    for text in fs::read_dir("/usr/share/common-licenses")? {
        copy_into(&text?.path(), &folder.join("common-licenses"))?;
    }
    Ok(lines)
}

/// Returns a line for each crate that `shipped` links, other than kfuse's own.
fn crates(folder: &Path, shipped: &str) -> Result<Vec<String>> {
    // By its manifest, since they are not all in one workspace.
    let root = format!("--manifest-path=crates/{shipped}/Cargo.toml");
    let options = [
        "tree",
        "--locked",
        "--edges=normal,no-proc-macro",
        "--prefix=none",
        "--no-dedupe",
    ];
    let linked = shell::output(cargo().args(options).arg(&root))?;
    let linked: BTreeSet<_> = linked.lines().collect();
    let metadata = shell::output(cargo().args([
        "metadata",
        "--locked",
        "--format-version=1",
        "--filter-platform=host-tuple",
        &root,
    ]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut lines = Vec::new();
    for package in metadata["packages"]
        .as_array()
        .context("cargo lists no packages")?
    {
        let [name, version, licence, manifest] = ["name", "version", "license", "manifest_path"]
            .map(|key| package[key].as_str().unwrap_or_default());
        // The line of one of kfuse's own crates ends with its path.
        if !linked.contains(format!("{name} v{version}").as_str()) {
            continue;
        }
        lines.push(format!("{name} {version}: {licence}\n"));
        for file in fs::read_dir(Path::new(manifest).with_file_name(""))? {
            let file = file?;
            let title = file.file_name().to_string_lossy().to_uppercase();
            let is_licence = ["LICEN", "COPYING", "NOTICE"]
                .iter()
                .any(|it| title.starts_with(it));
            if is_licence && file.path().is_file() {
                copy_into(&file.path(), &folder.join(format!("{name}-{version}")))?;
            }
        }
    }
    Ok(lines)
}
