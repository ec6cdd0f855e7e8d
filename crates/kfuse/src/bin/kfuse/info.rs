//! `kfuse info`

use kfuse::{Compiler, DiskCache};

use crate::device::Name;
use crate::failure::Failure;
use crate::terminal;

/// List the targets, passes, devices and outside tools that are found
#[derive(clap::Args)]
#[command(after_help = "Example:\n  KFUSE_CLANG=/opt/llvm/bin/clang kfuse info")]
pub struct Args {}

/// A name, and what there is to say about it.
type Row = (String, String);

pub fn run(_: Args) -> Result<(), Failure> {
    let [major, minor, patch] = fusion_llvm::version();
    let version = env!("CARGO_PKG_VERSION");
    let cache = match DiskCache::from_env() {
        Some(cache) => cache.folder().display().to_string(),
        None => "off".to_owned(),
    };
    let sections = [
        format!("kfuse {version}, LLVM {major}.{minor}.{patch}"),
        section("Targets", targets()),
        section("Passes", passes()),
        section(
            "Devices",
            terminal::with_progress("Asking drivers", devices),
        ),
        section("Tools", tools()),
        format!("Disk cache: {cache}"),
    ];
    terminal::say(sections.join("\n\n"))
}

fn targets() -> Vec<Row> {
    let rows = fusion_core::targets().into_iter().map(|target| {
        let (extension, arch) = (target.extension(), target.default_arch());
        let about = format!("writes .{extension}; --arch defaults to {arch}");
        (target.name().to_owned(), about)
    });
    rows.collect()
}

fn passes() -> Vec<Row> {
    let passes = fusion_core::passes().into_iter();
    let rows = passes.map(|pass| (pass.name().to_owned(), pass.summary().to_owned()));
    rows.collect()
}

/// Each device that opens, or for a kind with none, the reason.
fn devices() -> Vec<Row> {
    let compiler = Compiler::with_disk(None);
    let describe = |name: Name| {
        let device = name.open(&compiler);
        device.map(|device| device.description())
    };
    let mut rows = Vec::new();
    for first in [Name::Host, Name::OpenCl(0), Name::Cuda(0)] {
        let about = describe(first).unwrap_or_else(|error| format!("not available: {error}"));
        rows.push((first.to_string(), about));
        let others = (1..).map_while(|number| match first {
            Name::Host => None,
            Name::OpenCl(_) => Some(Name::OpenCl(number)),
            Name::Cuda(_) => Some(Name::Cuda(number)),
        });
        rows.extend(others.map_while(|name| Some((name.to_string(), describe(name).ok()?))));
    }
    rows
}

fn tools() -> Vec<Row> {
    let tools = kfuse::tools().into_iter().chain([crate::exec::layer()]);
    #[cfg(feature = "nvptx")]
    let tools = tools.chain([target_nvptx::ptxas()]);
    let rows = tools.map(|tool| {
        let place = match &tool.path {
            Some(path) => path.display().to_string(),
            None => format!("not found; {} can name it", tool.variable()),
        };
        (tool.name, format!("{place} ({})", tool.purpose))
    });
    rows.collect()
}

fn section(title: &str, rows: Vec<Row>) -> String {
    let Some(width) = rows.iter().map(|(name, _)| name.len()).max() else {
        return format!("{title}: none in this build");
    };
    let rows = rows.iter();
    let lines = rows.map(|(name, about)| format!("\n  {name:width$}  {about}"));
    format!("{title}:{}", lines.collect::<String>())
}
