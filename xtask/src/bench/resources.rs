//! What can be told of GPU code without a GPU, from `ptxas -v` and the AMDGCN resource notes.

use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use fusion_core::Tool;
use fusion_plan::Plan;
use kfuse::{Compiler, Fused, Options};
use regex_lite::Regex;

use super::table::Table;
use super::workload::Workload;

const TARGETS: [&str; 2] = ["nvptx", "amdgcn"];

/// Of all the kernels of a plan.
#[derive(Debug, PartialEq)]
struct Usage {
    /// For one work-item, in the kernel that needs most. On AMDGCN these are the vector registers.
    registers: u64,
    /// Bytes on NVPTX, and registers on AMDGCN.
    spills: u64,
    stack_bytes: u64,
    /// Instructions in the code, of any width and however often each runs.
    loads: usize,
    stores: usize,
}

struct Comparison {
    arch: String,
    fused: Usage,
    hand: Option<Usage>,
    /// The bytes of memory traffic that the reports give, fused and by hand.
    #[cfg(test)]
    traffic: (u64, Option<u64>),
}

pub fn report(workloads: &[Workload]) -> Result<()> {
    eprintln!("Reading GPU code");
    let mut table = Table::new(&[
        "Plan",
        "Architecture",
        "Registers",
        "Spills",
        "Stack, bytes",
        "Global loads",
        "Global stores",
    ]);
    for target in TARGETS {
        for workload in workloads {
            let both = Comparison::new(workload, target)?;
            let cell = |figure: fn(&Usage) -> u64| match &both.hand {
                Some(hand) => format!("{} / {}", figure(&both.fused), figure(hand)),
                None => figure(&both.fused).to_string(),
            };
            table.add([
                workload.name.clone(),
                both.arch.clone(),
                cell(|it| it.registers),
                cell(|it| it.spills),
                cell(|it| it.stack_bytes),
                cell(|it| it.loads as u64),
                cell(|it| it.stores as u64),
            ]);
        }
    }
    println!("## GPU code\n\nkfuse / by hand. Loads and stores are instructions in the code.\n");
    println!("{table}");
    Ok(())
}

impl Comparison {
    fn new(workload: &Workload, target: &str) -> Result<Self> {
        let compile = |plan: &Plan, unfused| {
            let mut options = Options::for_target(target);
            options.unfused = unfused;
            Compiler::with_disk(None).fuse(plan, &options)
        };
        let fused = compile(&workload.plan, false)?;
        let hand = workload.hand.as_ref().map(|hand| compile(hand, true));
        let hand = hand.transpose()?;
        Ok(Self {
            arch: fused.plan.arch.clone().unwrap_or_default(),
            fused: Usage::of(&fused)?,
            hand: hand.as_ref().map(Usage::of).transpose()?,
            #[cfg(test)]
            traffic: (
                fused.report.after.bytes,
                hand.map(|it| it.report.after.bytes),
            ),
        })
    }

    /// No spills, no stack, and no more accesses than by hand. Where tuning has copied them, the
    /// traffic that the reports estimate stands in.
    #[cfg(test)]
    fn is_lean(&self) -> bool {
        let (fused, (bytes, by_hand)) = (&self.fused, self.traffic);
        let is_level = |hand: &Usage| fused.loads <= hand.loads && fused.stores <= hand.stores;
        let moves_no_more = self.hand.as_ref().is_none_or(is_level) || Some(bytes) <= by_hand;
        fused.spills == 0 && fused.stack_bytes == 0 && moves_no_more
    }
}

impl Usage {
    fn of(fused: &Fused) -> Result<Self> {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(&fused.code)?;
        let run = |tool: Tool, arguments: &[&str]| {
            let mut command = Command::new(tool.require("run `cargo xtask setup`")?);
            let output = command.args(arguments).arg(file.path()).output()?;
            let text = String::from_utf8([output.stdout, output.stderr].concat())?;
            ensure!(output.status.success(), "{} failed: {text}", tool.name);
            Ok(text)
        };
        let purpose = "reading GPU code";
        if fused.plan.target.as_deref() == Some("nvptx") {
            let arch = fused.plan.arch.as_deref().unwrap_or_default();
            let arguments = ["-v", "-arch", arch, "-o", "/dev/null"];
            let log = run(Tool::program("ptxas", purpose), &arguments)?;
            Self::of_nvptx(&log, str::from_utf8(&fused.code)?)
        } else {
            let notes = run(Tool::llvm("llvm-readelf", purpose), &["--notes"])?;
            Self::of_amdgcn(&notes, &run(Tool::llvm("llvm-objdump", purpose), &["-d"])?)
        }
    }

    fn of_nvptx(log: &str, ptx: &str) -> Result<Self> {
        // An access that names no space may be to global memory.
        let accesses = |start: &str| {
            let words = ptx.split_whitespace().filter(|it| it.starts_with(start));
            let elsewhere = [".param", ".shared", ".local", ".const"];
            (words.filter(|word| !elsewhere.iter().any(|space| word.contains(space)))).count()
        };
        Ok(Self {
            registers: most(log, r"Used (\d+) registers")?,
            spills: most(log, r"(\d+) bytes spill")?,
            stack_bytes: most(log, r"(\d+) bytes stack frame")?,
            loads: accesses("ld."),
            stores: accesses("st."),
        })
    }

    fn of_amdgcn(notes: &str, assembly: &str) -> Result<Self> {
        let accesses = |kind: &str| {
            let starts = ["global", "flat"].map(|space| format!("{space}_{kind}_"));
            let words = assembly.split_whitespace();
            (words.filter(|word| starts.iter().any(|start| word.starts_with(start)))).count()
        };
        Ok(Self {
            registers: most(notes, r"\.vgpr_count: +(\d+)")?,
            spills: most(notes, r"gpr_spill_count: +(\d+)")?,
            stack_bytes: most(notes, r"\.private_segment_fixed_size: +(\d+)")?,
            loads: accesses("load"),
            stores: accesses("store"),
        })
    }
}

/// The largest of the numbers that a pattern captures.
fn most(text: &str, pattern: &str) -> Result<u64> {
    let regex = Regex::new(pattern)?;
    let numbers = regex
        .captures_iter(text)
        .filter_map(|it| it[1].parse().ok());
    (numbers.max()).with_context(|| format!("nothing matches `{pattern}` in:\n{text}"))
}

#[cfg(test)]
mod tests {
    use fusion_plan::{ElementType, Launch, Source, SourceKind};

    use super::*;

    #[test]
    fn the_workloads_need_no_stack_and_no_more_traffic_than_by_hand() {
        let (workloads, mut misses) = (Workload::all("workloads").unwrap(), Vec::new());
        assert!(!workloads.is_empty());
        for workload in &workloads {
            for target in TARGETS {
                let both = Comparison::new(workload, target).unwrap();
                let (name, Comparison { fused, traffic, .. }) = (&workload.name, &both);
                if !both.is_lean() {
                    misses.push(format!(
                        "{name} on {target}: {fused:?}, traffic {traffic:?}"
                    ));
                }
            }
        }
        assert!(misses.is_empty(), "{}", misses.join("\n"));
    }

    #[test]
    fn a_stack_and_the_accesses_are_seen() {
        let code = "kernel void k(global int *a) {
            size_t i = get_global_id(0);
            volatile int table[300];
            table[a[i]] = 1;
            a[i] = table[a[i + 64]];
        }";
        let mut plan = Plan::default();
        plan.add_source(Source::from_memory("k", SourceKind::OpenCl, code));
        let a = plan.add_buffer("a", ElementType::I32, [128]);
        plan.add_step(Launch::new("k", [64]).arg(a));
        for target in TARGETS {
            let fused = Compiler::with_disk(None).fuse(&plan, &Options::for_target(target));
            let usage = Usage::of(&fused.unwrap()).unwrap();
            assert!(usage.stack_bytes >= 1200, "{target}: {usage:?}");
            assert_eq!((usage.loads, usage.stores), (2, 1), "{target}");
        }
    }
}
