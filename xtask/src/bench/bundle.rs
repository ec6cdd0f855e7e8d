//! Packs the workloads and hazards as PTX, with a runner, for a GPU machine that has no LLVM.
//!
//! `plans/NAME/SIZE` has the plans `unfused`, `fused` and perhaps `hand`. The small size also has
//! `inputs`, and the results `expected` from running the plan as written on the host.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use fusion_host::{Host, Mode, Order};
use fusion_plan::{BufferId, Override, Plan, Temporary};
use kfuse::{Compiler, Fused, Options};

use crate::shell;

const MOST_BYTES: u64 = 50_000_000;

/// The part of an entry in `workloads/expect.toml` that says how to check it.
#[derive(serde::Deserialize)]
struct Expectation {
    #[serde(default)]
    small: BTreeMap<String, u64>,
    #[serde(default)]
    exact: bool,
}

/// An entry of `cases.json`.
#[derive(serde::Serialize)]
struct Case {
    name: String,
    exact: bool,
    /// The bytes that the fused plan moves at full size, if it is to be timed.
    moved: Option<u64>,
}

pub fn pack(folder: &Path, arch: &str, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
    let is_empty = fs::read_dir(folder).map_or(!folder.exists(), |mut it| it.next().is_none());
    ensure!(
        is_empty,
        "{} is in the way; name a new or empty folder",
        folder.display()
    );
    let mut options = Options::for_target("nvptx");
    options.arch = Some(arch.to_owned());
    let workloads = shell::root().join("workloads");
    let expectations: BTreeMap<String, Expectation> =
        toml::from_str(&fs::read_to_string(workloads.join("expect.toml"))?)?;

    let mut cases = Vec::new();
    for (entry, expectation) in expectations.iter().filter(|(entry, _)| is_chosen(entry)) {
        let name = entry.trim_end_matches("/plan");
        let packer = Packer {
            plan: &workloads.join(format!("{entry}.toml")),
            folder: &folder.join("plans").join(name),
            options: &options,
        };
        let moved = packer.pack(expectation, name != entry);
        cases.push(Case {
            name: name.to_owned(),
            exact: expectation.exact,
            moved: moved.with_context(|| name.to_owned())?,
        });
    }
    ensure!(!cases.is_empty(), "no plan has such a name");
    fs::write(folder.join("cases.json"), serde_json::to_vec(&cases)?)?;
    for file in fs::read_dir(shell::root().join("bench/cuda"))? {
        let file = file?;
        if file.path().extension().is_some_and(|it| it == "py") {
            fs::copy(file.path(), folder.join(file.file_name()))?;
        }
    }

    let files = walkdir::WalkDir::new(folder).into_iter();
    let bytes = (files.map(|file| Ok(file?.metadata()?.len()))).sum::<Result<u64>>()?;
    let (count, megabytes) = (cases.len(), bytes as f64 / 1e6);
    ensure!(bytes < MOST_BYTES, "the bundle has {megabytes:.0} MB");
    eprintln!("Packed {count} plans for {arch} and later in {megabytes:.1} MB.");
    eprintln!("Copy the folder to a GPU machine, and in it run `python run.py`.");
    Ok(())
}

struct Packer<'a> {
    plan: &'a Path,
    folder: &'a Path,
    options: &'a Options,
}

impl Packer<'_> {
    fn pack(&self, expectation: &Expectation, is_timed: bool) -> Result<Option<u64>> {
        let small = expectation.small.iter();
        let small = small.map(|(name, value)| format!("{name}={value}").parse());
        let small: Vec<Override> = small.collect::<Result<_, _>>()?;
        self.write_rivals("small", &small)?;
        self.write_reference(&Plan::read(self.plan, &small)?)?;
        let full = is_timed.then(|| self.write_rivals("full", &[]));
        Ok(full.transpose()?.map(|fused| fused.report.after.bytes))
    }

    /// Gives the fused one.
    fn write_rivals(&self, size: &str, overrides: &[Override]) -> Result<Fused> {
        let write = |rival: &str, path: &Path| -> Result<Fused> {
            let mut options = self.options.clone();
            options.unfused = rival != "fused";
            let fused = Compiler::with_disk(None).fuse(&Plan::read(path, overrides)?, &options)?;
            let folder = self.folder.join(size).join(rival);
            fs::create_dir_all(&folder)?;
            fs::write(folder.join("plan.toml"), fused.plan.to_toml(&folder)?)?;
            fs::write(folder.join(fused.plan.sources[0].file_name()), &fused.code)?;
            Ok(fused)
        };
        write("unfused", self.plan)?;
        let hand = self.plan.with_file_name("hand.toml");
        if hand.exists() {
            write("hand", &hand)?;
        }
        write("fused", self.plan)
    }

    /// The host runs the SPIR-V front end's IR, so nothing of the NVPTX backend is in the results.
    fn write_reference(&self, plan: &Plan) -> Result<()> {
        let host = Host::new(Mode::Check(Order::Forward));
        let (plan, mut session) =
            Compiler::with_disk(None).load(plan, &host, &Options::default())?;
        let save = |which: &str, id: BufferId, bytes: &[u8]| -> Result<()> {
            let (folder, buffer) = (self.folder.join("small").join(which), &plan.buffers[id.0]);
            fs::create_dir_all(&folder)?;
            Ok(buffer.write_npy(&folder.join(format!("{}.npy", buffer.name)), bytes)?)
        };
        let buffers = || (0..).map(BufferId).zip(&plan.buffers);
        for (id, buffer) in buffers() {
            let bytes = buffer.initial_bytes()?;
            session.write(id, &bytes)?;
            save("inputs", id, &bytes)?;
        }
        session.run()?;
        for (id, _) in buffers().filter(|(_, it)| it.temporary == Temporary::No) {
            save("expected", id, &session.read(id)?)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_runner_accepts_a_bundle_and_notices_wrong_results_and_arguments() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let is_chosen = |entry: &str| entry.ends_with("/plan") || entry == "hazards/rounding";
        pack(folder.path(), "sm_75", is_chosen).unwrap();
        assert!(pack(folder.path(), "sm_75", is_chosen).is_err());
        let run = || {
            let mut python = Command::new("python");
            let output = python.arg(path("run.py")).arg("--no-gpu").output().unwrap();
            let text = String::from_utf8([output.stderr, output.stdout].concat());
            (output.status.code(), text.unwrap())
        };
        let (status, text) = run();
        assert!(status == Some(0) && text.contains("11 of 11"), "{text}");

        let [before, after] =
            ["inputs", "expected"].map(|it| path(&format!("plans/adam/small/{it}/p.npy")));
        fs::copy(before, after).unwrap();
        let plan = path("plans/chain8/full/fused/plan.toml");
        let widened = fs::read_to_string(&plan).unwrap();
        fs::write(plan, widened.replace("{ f32 =", "{ f64 =")).unwrap();
        let (status, text) = run();
        assert!(status == Some(1) && text.contains("9 of 11"), "{text}");
        assert!(text.contains("WRONG  adam: the formula: p["), "{text}");
        assert!(text.contains("takes arguments of"), "{text}");
    }
}
