//! `kfuse exec`

mod program;
mod summary;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::{env, process};

use fusion_engine::report::Report;
use fusion_engine::settings;
use kfuse::Tool;

use crate::failure::Failure;
use crate::terminal;

const LIBRARY: &str = "libkfuse_opencl.so";

/// Run an OpenCL or SYCL program as it is, and fuse its launches
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  kfuse exec -- python app.py

The program's output, signals and exit status are its own. Afterwards, standard error says what was fused.")]
pub struct Args {
    /// Compile each window at first sight and wait for it, so that results do not depend on timing
    #[arg(long)]
    eager: bool,
    /// Report launches on buffers as complete before they have run, so that temporaries die sooner.
    /// The program's own timings are then wrong
    #[arg(long)]
    early_completion: bool,
    /// Write what was fused, and why not, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write each kind of window as a plan, in a new folder under DIR
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

/// The OpenCL layer's library.
pub fn layer() -> Tool {
    let folder = env::current_exe().ok();
    let folder = folder.as_deref().and_then(Path::parent);
    let places = [".", "../libexec"].into_iter();
    let places = places.filter_map(|it| folder?.join(it).join(LIBRARY).canonicalize().ok());
    Tool::among("layer", "kfuse exec", places)
}

pub fn run(args: Args) -> Result<(), Failure> {
    let broken = |what: &str, error| Failure::broken(format!("cannot {what}: {error}"));
    let unwritable =
        |path: &Path, error| Failure::input(format!("cannot write to {}: {error}", path.display()));
    // Each process of the program writes a report of its own here.
    let reports = tempfile::TempDir::with_prefix("kfuse");
    let reports = reports.map_err(|error| broken("make a temporary folder", error))?;
    let own_path = env::current_exe().map_err(|error| broken("find this program", error))?;
    let mut command = process::Command::new(&args.command[0]);
    (command.args(&args.command[1..]))
        .env("OPENCL_LAYERS", layers()?)
        .env(
            "KFUSE_COMMAND",
            settings::path("KFUSE_COMMAND").unwrap_or(own_path),
        )
        .env("KFUSE_REPORT", reports.path())
        .envs(args.eager.then_some(("KFUSE_EAGER", "1")))
        .envs(
            args.early_completion
                .then_some(("KFUSE_EARLY_COMPLETION", "1")),
        );

    // A path that cannot be written is refused now, and not after a long run.
    if let Some(folder) = &args.dump {
        let absolute = fs::create_dir_all(folder).and_then(|()| path::absolute(folder));
        command.env(
            "KFUSE_DUMP",
            absolute.map_err(|error| unwritable(folder, error))?,
        );
    }
    let open = |path: PathBuf| match File::create(&path) {
        Ok(file) => Ok((file, path)),
        Err(error) => Err(unwritable(&path, error)),
    };
    // A folder is for the layer itself, as when another `kfuse exec` has started this one.
    let inherited = settings::path("KFUSE_REPORT").filter(|it| !it.is_dir());
    let output = args.report.or(inherited);
    let output = output.map(open).transpose()?;

    let status = program::run(&mut command);
    let report = gather(reports.path());
    drop(reports);
    if status.is_ok() {
        terminal::note(summary::render(report.as_ref()));
    }
    if let Some((mut file, path)) = output {
        let text = serde_json::to_string_pretty(&report.unwrap_or_default());
        // The exit status stays the program's.
        if let Err(error) = writeln!(file, "{}", text.map_err(Failure::broken)?) {
            terminal::note(format_args!(
                "kfuse: cannot write to {}: {error}",
                path.display()
            ));
        }
    }
    program::end_alike(status)
}

/// `OPENCL_LAYERS` with this layer in it.
fn layers() -> Result<OsString, Failure> {
    // `cargo install` installs no library.
    let own = env::current_exe().unwrap_or_default();
    let advice = format!(
        "in kfuse's source folder, run `cargo build --release -p kfuse-opencl` and copy target/release/{LIBRARY} to {}",
        own.with_file_name("").display()
    );
    let layer = path::absolute(layer().require(&advice)?).map_err(Failure::broken)?;
    let others = env::var_os("OPENCL_LAYERS").unwrap_or_default();
    let is_other =
        |it: &PathBuf| it.file_name().is_some_and(|name| name != LIBRARY) && *it != layer;
    let others: Vec<_> = env::split_paths(&others).filter(is_other).collect();
    env::join_paths(others.iter().chain([&layer])).map_err(|_| {
        let layer = layer.display();
        Failure::input(format!(
            "an OpenCL loader cannot take {layer}, whose path has a colon"
        ))
    })
}

/// All reports in a folder as one. `None` if no process loaded the layer.
fn gather(folder: &Path) -> Option<Report> {
    let files = fs::read_dir(folder).ok()?.flatten();
    let is_whole = |path: &PathBuf| path.extension().is_some_and(|it| it == "json");
    let paths = files.map(|file| file.path()).filter(is_whole);
    let texts = paths.filter_map(|path| fs::read(path).ok());
    let reports = texts.filter_map(|text| serde_json::from_slice::<Report>(&text).ok());
    reports.reduce(|mut all, report| {
        all.merge(report);
        all
    })
}
