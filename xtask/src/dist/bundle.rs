//! Copies Debian's LLVM into the tree, with the libraries that it and the command link.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::copy_into;
use crate::shell;

const LLVM: &str = "/usr/lib/llvm-22";
const PROGRAMS: [&str; 5] = ["clang", "llc", "opt", "ld.lld", "llvm-dis"];
const HEADERS: &str = "lib/clang/22/include";
const LIBCLC: [&str; 2] = [
    "/usr/lib/clc/nvptx64--.bc",
    "/usr/lib/clc/amdgcn-amd-amdhsa.bc",
];

/// Every manylinux system has these.
const EVERYWHERE: [&str; 6] = [
    "ld-linux",
    "libc.",
    "libm.",
    "libgcc_s.",
    "libstdc++.",
    "libz.",
];
/// LLVM links these for its static analyzer, Windows manifests and line editor. With ICU, which the
/// second links, they would add 58 MB.
const UNUSED: [&str; 3] = ["libz3.", "libxml2.", "libedit."];

/// Returns the system's files that it took.
pub fn add_llvm(tree: &Path) -> Result<Vec<PathBuf>> {
    let (llvm, prefix) = (Path::new(LLVM), tree.join("libexec/kfuse"));
    let mut bundle = Bundle {
        libraries: prefix.join("lib"),
        done: BTreeSet::new(),
        taken: vec![llvm.join(HEADERS).join("stddef.h")],
    };
    for header in WalkDir::new(llvm.join(HEADERS)).follow_links(true) {
        let header = header?.into_path();
        if let Some(folder) = header.parent().filter(|_| header.is_file()) {
            copy_into(&header, &prefix.join(folder.strip_prefix(llvm)?))?;
        }
    }
    for file in LIBCLC {
        bundle.take(file.as_ref(), &prefix.join("lib/clc"))?;
    }
    for name in PROGRAMS {
        let original = llvm.join("bin").join(name);
        let copy = bundle.take(&original, &prefix.join("bin"))?;
        bundle.relink(&copy, "$ORIGIN/../lib")?;
    }
    bundle.relink(&tree.join("bin/kfuse"), "$ORIGIN/../libexec/kfuse/lib")?;
    Ok(bundle.taken)
}

struct Bundle {
    libraries: PathBuf,
    /// The libraries that are there, by their original names.
    done: BTreeSet<String>,
    taken: Vec<PathBuf>,
}

impl Bundle {
    fn take(&mut self, file: &Path, folder: &Path) -> Result<PathBuf> {
        self.taken.push(file.to_owned());
        copy_into(file, folder)
    }

    /// Adds the libraries that a copy links, and has it look for them in `folder`.
    fn relink(&mut self, copy: &Path, folder: &str) -> Result<()> {
        let is_among = |name: &str, starts: &[&str]| starts.iter().any(|it| name.starts_with(it));
        let needed = shell::output(patchelf(copy).arg("--print-needed"))?;
        let found = libraries_of(copy)?;
        // In one call, since each adds a copy of the file's table of names.
        let mut rename = patchelf(copy);
        for name in needed.lines().filter(|it| !is_among(it, &EVERYWHERE)) {
            // A driver in the command's process must get the system's own `libzstd`, say. But two
            // copies of LLVM would clash, so that keeps its name.
            let private = match is_among(name, &["libLLVM", "libclang"]) {
                true => name.to_owned(),
                false => name.replacen("lib", "libkfuse-", 1),
            };
            if self.done.insert(name.to_owned()) {
                let original = found.get(name);
                let original = original.with_context(|| format!("cannot find {name}"))?;
                let library = self.libraries.join(&private);
                if is_among(name, &UNUSED) {
                    write_stand_in(&library, original, copy)?;
                } else {
                    fs::rename(self.take(original, &self.libraries.clone())?, &library)?;
                    self.relink(&library, "$ORIGIN")?;
                }
                if private != name {
                    shell::run(patchelf(&library).args(["--set-soname", &private]))?;
                }
            }
            if private != name {
                rename.args(["--replace-needed", name, &private]);
            }
        }
        shell::run(&mut rename)?;
        // Unlike a `RUNPATH`, this wins over the user's `LD_LIBRARY_PATH`.
        shell::run(patchelf(copy).args(["--force-rpath", "--set-rpath", folder]))
    }
}

fn patchelf(file: &Path) -> Command {
    let mut command = Command::new("patchelf");
    command.arg(file);
    command
}

/// Where the loader finds each library that a file links.
fn libraries_of(file: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let text = shell::output(Command::new("ldd").arg(file))?;
    let pair = |line: &str| {
        let (name, place) = line.trim().split_once(" => ")?;
        Some((name.to_owned(), place.rsplit_once(" (")?.0.into()))
    };
    Ok(text.lines().filter_map(pair).collect())
}

/// Builds a library with those symbols of `original` that `user` refers to. Each ends the process.
fn write_stand_in(library: &Path, original: &Path, user: &Path) -> Result<()> {
    let symbols = |which: &str, file: &Path| {
        let options = ["--dynamic", "--format=just-symbols", which];
        let text = shell::output(Command::new("nm").args(options).arg(file))?;
        anyhow::Ok(
            text.replace("@@", "@")
                .lines()
                .map(String::from)
                .collect::<BTreeSet<_>>(),
        )
    };
    let (defined, wanted) = (
        symbols("--defined-only", original)?,
        symbols("--undefined-only", user)?,
    );
    let mut code = String::from("#include <stdio.h>\n#include <stdlib.h>\n");
    let mut versions = BTreeMap::<_, String>::new();
    for symbol in defined.intersection(&wanted) {
        let name = match symbol.split_once('@') {
            Some((name, version)) => {
                *versions.entry(version).or_default() += &format!("{name}; ");
                name
            }
            None => symbol,
        };
        code += &format!(
            "void {name}(void) {{ fputs(\"kfuse's LLVM has no {name}\\n\", stderr); abort(); }}\n"
        );
    }
    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("code.c"), code)?;
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "code.c", "-o"]).arg(library);
    if !versions.is_empty() {
        let script = versions
            .iter()
            .map(|(version, names)| format!("{version} {{ global: {names}}};\n"));
        fs::write(scratch.path().join("versions"), script.collect::<String>())?;
        cc.arg("-Wl,--version-script=versions");
    }
    shell::run(cc.current_dir(&scratch))
}
