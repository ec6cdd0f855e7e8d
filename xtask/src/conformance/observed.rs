//! Comparing with modules recorded before and after the passes of Intel's compiler.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, bail, ensure};

use super::structure::Structure;
use super::{Outcome, regex};

/// How a recording's name ends before and after a pass, the pass, and the driver's option for it.
#[rustfmt::skip]
const STAGES: [(&str, &str, &str, &str); 6] = [
    (".before.ll", ".after.ll", "genx-bindless", "-vc-use-bindless-buffers"),
    (".0-before.ll", ".1-analysis.ll", "igc-device-enqueue-func-analysis", OFFSETS),
    (".1-analysis.ll", ".2-propagated.ll", "igc-callgraphscc-analysis", OFFSETS),
    (".2-propagated.ll", ".3-appended.ll", "igc-add-implicit-args", OFFSETS),
    (".3-appended.ll", ".4-resolved.ll", "igc-device-enqueue-func-resolution", OFFSETS),
    (".0-before.ll", ".4-resolved.ll", "igc-enqueue", OFFSETS),
];
const OFFSETS: &str = "-cl-intel-has-buffer-offset-arg";

/// Whose output a [`Fix`] is applied to.
#[derive(PartialEq)]
enum Side {
    Ours,
    Recorded,
}

/// A defect of Intel's compiler that kfuse does not share, and the edit that cancels the difference.
struct Fix {
    side: Side,
    pattern: &'static str,
    replacement: &'static str,
    reason: &'static str,
}

const FIXES: [Fix; 3] = [
    Fix {
        side: Side::Recorded,
        pattern: r"(?m)(call .*@llvm\.genx\.lsc\.[a-z.]+)\.bindless(\..*, i32 \d+(?:, <\d+ x \w+> [^,]+)?\))$",
        replacement: "$1.bti$2",
        reason: "an LSC access to a constant surface stays stateful: the constant is a table index",
    },
    Fix {
        side: Side::Ours,
        pattern: r"tail (call [^@]*@llvm\.genx\.[a-z0-9.]+\.(?:predef\.surface|bindless|bti)\.)",
        replacement: "$1",
        reason: "an access keeps its `tail` marker",
    },
    Fix {
        side: Side::Ours,
        pattern: r"(?m)(call [^@]*@[^_(][^(]*\(.*%deviceEnqueue.*\)) #\d+$",
        replacement: "$1",
        reason: "a call that gains arguments keeps its attributes",
    },
];

/// One pass, run on one recording and compared with another.
pub struct Case {
    input: PathBuf,
    expected: PathBuf,
    pub pass: &'static str,
    option: &'static str,
}

/// The cases whose expected output is `file`.
pub fn cases(file: &Path) -> Vec<Case> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let case = |&(before, after, pass, option): &(&str, &str, _, _)| {
        Some(Case {
            input: file.with_file_name(format!("{}{before}", name.strip_suffix(after)?)),
            expected: file.to_owned(),
            pass,
            option,
        })
    };
    STAGES.iter().filter_map(case).collect()
}

/// Whether `file` is a stage of a recorded compilation, or its source.
pub fn is_recording(file: &Path) -> bool {
    let name = file.to_string_lossy();
    let mut ends = STAGES.iter().flat_map(|stage| [stage.0, stage.1]);
    name.ends_with(".source.ll") || ends.any(|end| name.ends_with(end))
}

impl Case {
    pub fn check(&self, kfuse: &Path) -> Outcome {
        let read = |path: &Path| {
            std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
        };
        let (input, mut recorded) = (read(&self.input)?, read(&self.expected)?);
        let output = Command::new(kfuse)
            .args(["opt", "-S", self.option, "--passes", self.pass])
            .arg(&self.input)
            .output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let mut ours = String::from_utf8(output.stdout)?;

        let difference = |ours: &str, recorded: &str| {
            Structure::of(ours, &input).difference(&Structure::of(recorded, &input))
        };
        let mut notes = Vec::new();
        for fix in &FIXES {
            if difference(&ours, &recorded).is_none() {
                break;
            }
            let text = if fix.side == Side::Ours {
                &mut ours
            } else {
                &mut recorded
            };
            let pattern = regex(fix.pattern);
            let count = pattern.find_iter(text).count();
            if count > 0 {
                *text = pattern.replace_all(text, fix.replacement).into_owned();
                notes.push(format!("fixed on purpose ({count}): {}", fix.reason));
            }
        }
        match difference(&ours, &recorded) {
            None => Ok(notes),
            Some((ours, recorded)) => bail!("kfuse:    {ours}\nrecorded: {recorded}"),
        }
    }
}
