//! Packages the crates, and uses them from outside the checkout as a user would.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::setup;
use crate::shell::{self, cargo};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Cargo takes the paths in it as relative to the parent of its folder.
const PATCHES: &str = "crates/patches.toml";
const TARGETS: [&str; 3] = ["spirv", "nvptx", "amdgcn"];

pub fn run() -> Result<()> {
    setup::for_building()?;
    let scratch = tempfile::TempDir::with_prefix("kfuse outside ")?;
    let outside = Outside {
        folder: scratch.path(),
        builds: shell::root().join("target/outside"),
    };
    outside.unpack()?;

    for target in TARGETS {
        let kfuse = format!(
            r#"kfuse = {{ version = "{VERSION}", default-features = false, features = ["{target}"] }}"#
        );
        outside.depend("crates/kfuse/examples/first.rs", &kfuse, target)?;
    }
    let core = format!("fusion-core = \"{VERSION}\"\ntarget-nvptx = \"{VERSION}\"");
    outside.depend("examples/request/src/main.rs", &core, "nvptx")?;

    let packaged = outside.folder.join(format!("crates/kfuse-{VERSION}"));
    outside.install(outside.patched("install").arg("--path").arg(packaged))?;
    let url = format!("file://{}", shell::root().display());
    outside.install(
        outside
            .cargo("install")
            .args(["--locked", "--git", &url, "kfuse"]),
    )?;
    eprintln!("Everything passed.");
    Ok(())
}

/// A folder in which cargo finds the packaged crates as if they were published.
struct Outside<'a> {
    folder: &'a Path,
    /// Shared by all builds, and kept for the next run.
    builds: PathBuf,
}

impl Outside<'_> {
    /// The builds that follow verify the packages, so cargo need not.
    fn unpack(&self) -> Result<()> {
        let mut package = cargo();
        package.args([
            "package",
            "--workspace",
            "--no-verify",
            "--quiet",
            "--target-dir",
        ]);
        shell::run_aside(package.arg(self.folder))?;

        let crates = self.folder.join("crates");
        fs::create_dir(&crates)?;
        let mut patches = String::from("[patch.crates-io]\n");
        for name in published()? {
            let stem = format!("{name}-{VERSION}");
            let archive = self.folder.join(format!("package/{stem}.crate"));
            shell::run(
                Command::new("tar")
                    .arg("-xf")
                    .arg(archive)
                    .current_dir(&crates),
            )?;
            for file in ["LICENSE", "NOTICE"] {
                ensure!(
                    crates.join(&stem).join(file).is_file(),
                    "{name} has no {file}"
                );
            }
            patches += &format!("{name} = {{ path = \"crates/{stem}\" }}\n");
        }
        Ok(fs::write(self.folder.join(PATCHES), patches)?)
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut command = cargo();
        command
            .args([subcommand, "--quiet"])
            .current_dir(self.folder);
        command.env("CARGO_TARGET_DIR", &self.builds);
        command.env("CARGO_PROFILE_DEV_DEBUG", "false");
        command
    }

    fn patched(&self, subcommand: &str) -> Command {
        let mut command = self.cargo(subcommand);
        command.arg("--config").arg(self.folder.join(PATCHES));
        command
    }

    /// Runs a program of the checkout as a crate of its own, which must link only one target.
    fn depend(&self, program: &str, dependencies: &str, target: &str) -> Result<()> {
        eprintln!("\n== {program}, with {dependencies}");
        let folder = self.folder.join("user");
        fs::create_dir_all(folder.join("src"))?;
        let package = "[package]\nname = \"user\"\nedition = \"2024\"";
        let manifest = format!("{package}\n[dependencies]\n{dependencies}\n");
        fs::write(folder.join("Cargo.toml"), manifest)?;
        fs::write(
            folder.join("src/main.rs"),
            fs::read(shell::root().join(program))?,
        )?;
        shell::output(self.patched("run").current_dir(&folder))?;

        let symbols = shell::output(Command::new("nm").arg(self.builds.join("debug/user")))?;
        let linked = TARGETS.into_iter();
        let linked: Vec<_> = linked
            .filter(|it| symbols.contains(&format!("target_{it}")))
            .collect();
        ensure!(linked == [target], "it links {linked:?}, not just {target}");
        Ok(())
    }

    /// Installs the command, then fuses, checks and runs a plan in a folder of its own.
    fn install(&self, install: &mut Command) -> Result<()> {
        eprintln!();
        let root = tempfile::tempdir_in(self.folder)?;
        shell::run_aside(install.args(["--debug", "--root"]).arg(root.path()))?;
        for file in ["plan.toml", "kernels.cl"] {
            fs::copy(
                shell::root().join("examples/first").join(file),
                root.path().join(file),
            )?;
        }
        for arguments in [
            "fuse plan.toml --set rows=8 -o native",
            "fuse plan.toml --set rows=8 -o llvm --emit llvm",
            "check plan.toml --set rows=8",
            "run llvm/plan.toml",
        ] {
            let mut kfuse = Command::new(root.path().join("bin/kfuse"));
            shell::run_aside(kfuse.args(arguments.split(' ')).current_dir(root.path()))?;
        }
        Ok(())
    }
}

/// The names of the crates that are meant for a registry.
pub fn published() -> Result<Vec<String>> {
    let metadata = shell::output(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"]
        .as_array()
        .context("cargo lists no packages")?;
    let published = packages
        .iter()
        .filter(|package| package["publish"].is_null());
    Ok(published
        .filter_map(|it| it["name"].as_str().map(String::from))
        .collect())
}
