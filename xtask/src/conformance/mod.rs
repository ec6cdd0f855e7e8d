//! `cargo xtask conformance DIR`: upstream's own tests, and recorded output of its compiler.
//!
//! Every `.ll` file under the folder that has RUN lines is a test for [`lit`]. Files named as
//! stages of a compilation are compared by [`observed`].

mod adapt;
mod lit;
mod observed;
mod structure;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::shell;

#[derive(clap::Args)]
pub struct Args {
    /// A folder of upstream's tests, or one test.
    path: PathBuf,
    /// Test this `kfuse` command instead of building one.
    #[arg(long, value_name = "PROGRAM")]
    kfuse: Option<PathBuf>,
}

/// How one case went: what had to be allowed for it to pass, or why it failed.
type Outcome = Result<Vec<String>>;

pub fn run(args: &Args) -> Result<()> {
    let top = (args.path.canonicalize())
        .with_context(|| format!("cannot read {}", args.path.display()))?;
    let files = ir_files(&top)?;
    let kfuse = match &args.kfuse {
        Some(path) => {
            (path.canonicalize()).with_context(|| format!("cannot find {}", path.display()))?
        }
        None => shell::build("kfuse", &["--package=kfuse"])?,
    };
    let runner = lit::Runner::new(&kfuse)?;

    let mut tally = Tally::default();
    for file in &files {
        let name = file.strip_prefix(&top).ok().filter(|name| *name != "");
        let name = name.unwrap_or(file).display();
        let cases = observed::cases(file);
        for case in &cases {
            tally.record(&format!("{name} ({})", case.pass), case.check(&kfuse));
        }
        match lit::Test::read(file) {
            Ok(Some(test)) => {
                let title = format!("{name} (RUN lines: {})", test.commands.len());
                tally.record(&title, runner.check(&test));
            }
            Ok(None) if observed::is_recording(file) => {}
            Ok(None) => println!("none {name}: it has no RUN line"),
            Err(error) => tally.record(&name.to_string(), Err(error)),
        }
    }

    let Tally {
        exact,
        allowed,
        failed,
    } = tally;
    ensure!(
        exact + allowed + failed > 0,
        "{} holds no tests",
        top.display()
    );
    println!(
        "\n{exact} passed as they are, {allowed} passed with the differences listed, {failed} failed"
    );
    ensure!(failed == 0, "kfuse does not conform");
    Ok(())
}

fn ir_files(top: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(top)
        .follow_links(true)
        .sort_by_file_name()
    {
        let entry = entry?;
        if entry.file_type().is_file() && entry.path().extension().is_some_and(|end| end == "ll") {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

#[derive(Default)]
struct Tally {
    exact: usize,
    allowed: usize,
    failed: usize,
}

impl Tally {
    fn record(&mut self, title: &str, outcome: Outcome) {
        let (verdict, count, details) = match outcome {
            Ok(notes) if notes.is_empty() => ("ok  ", &mut self.exact, String::new()),
            Ok(notes) => ("ok  ", &mut self.allowed, notes.join("\n")),
            Err(error) => ("FAIL", &mut self.failed, format!("{error:#}")),
        };
        *count += 1;
        println!("{verdict} {title}");
        details.lines().for_each(|line| println!("       {line}"));
    }
}

/// A pattern written in this module's source.
fn regex(pattern: &str) -> regex_lite::Regex {
    regex_lite::Regex::new(pattern).expect("a valid pattern")
}
