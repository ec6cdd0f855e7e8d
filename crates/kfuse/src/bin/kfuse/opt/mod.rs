//! `kfuse opt`

mod pipeline;
mod request;

use std::ffi::OsString;
use std::fmt::Write as _;
use std::fs;
use std::io::{self, IsTerminal, Read, Write as _};
use std::path::Path;
use std::process::Command;

use fusion_core::{Child, Tool};
use fusion_llvm::{Context, Module};

use self::request::Request;
use crate::failure::Failure;
use crate::terminal;

/// Run kfuse's passes and LLVM's own on LLVM IR, as `opt` does
#[derive(clap::Args)]
#[command(disable_help_flag = true, after_help = help())]
pub struct Args {
    /// The input (IR text or bitcode; standard input if absent or `-`) and options
    #[arg(
        value_name = "FILE OR OPTION",
        trailing_var_arg = true,
        allow_hyphen_values = true
    )]
    words: Vec<OsString>,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let request = Request::parse(args.words)?;
    if request.help {
        let mut command = <Args as clap::Args>::augment_args(clap::Command::new("kfuse opt"));
        return terminal::print(command.render_help().to_string());
    }
    let bitcode_to_terminal =
        !request.text && request.output.is_none() && io::stdout().is_terminal();
    if bitcode_to_terminal && !request.force && !request.discard {
        return Err(Failure::input(
            "refusing to write bitcode to a terminal: pass -S for text, -o FILE, or -f",
        ));
    }

    let context = Context::new();
    let module = read(&context, request.input.as_deref())?;
    if let Some(triple) = request.options.get("mtriple") {
        module.set_triple(triple);
    }
    pipeline::run(&request.pipeline, &module, &request.options)?;
    if request.discard {
        return Ok(());
    }
    let bytes = if request.text {
        module.to_string().into_bytes()
    } else {
        module.to_bitcode()
    };
    match &request.output {
        None => terminal::print(bytes),
        Some(path) => write(path, &bytes).map_err(|error| {
            let message = format!("cannot write {}: {error}", path.display());
            match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::IsADirectory => Failure::input(message),
                _ => Failure::broken(message),
            }
        }),
    }
}

/// A file that exists may be the input, so it is replaced only once its successor is whole.
fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let Ok(old) = fs::metadata(path) else {
        return fs::write(path, bytes).inspect_err(|_| drop(fs::remove_file(path)));
    };
    if !old.is_file() {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize()?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(bytes)?;
    new.as_file().set_permissions(old.permissions())?;
    new.persist(path)?;
    Ok(())
}

fn read<'ctx>(context: &'ctx Context, path: Option<&Path>) -> Result<Module<'ctx>, Failure> {
    let name = path.map_or("<stdin>".into(), Path::to_string_lossy);
    let mut bytes = Vec::new();
    match path {
        Some(path) => fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
        None => io::stdin().read_to_end(&mut bytes),
    }
    .map_err(|error| Failure::input(format!("cannot read {name}: {error}")))?;
    if fusion_frontend::is_bitcode(&bytes) {
        // Corrupt bitcode can crash its reader. `opt` itself would refuse Intel's triples.
        let tool = Tool::llvm("llvm-dis", "reading bitcode");
        let mut command = Command::new(tool.require("install llvm-22")?);
        bytes = Child::start(&mut command)?
            .finish(&bytes)
            .map_err(|error| {
                Failure::input(format!(
                    "{name} is cut short, corrupt, or from an LLVM newer than 22: {error}"
                ))
            })?;
    }
    // Editors add a byte-order mark, which LLVM does not skip.
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Module::parse(context, &name, text).map_err(Failure::input)
}

fn help() -> String {
    let mut text = "\
Options, with one dash or two:
  --passes=A,B       Passes to run: those below and LLVM's own, such as function(sroa,dce)
  -NAME              Run one pass, in the order given; -O0 to -O3, -Os and -Oz run LLVM's pipelines
  -S                 Write IR text instead of bitcode
  -o FILE            Write here instead of to standard output
  -disable-output    Write no module
  -f                 Write bitcode even to a terminal
  -mtriple=TRIPLE    Set the module's target triple

Passes:
"
    .to_owned();
    for pass in fusion_core::passes() {
        let _ = writeln!(text, "  {}\n      {}", pass.name(), pass.summary());
        for alias in pass.aliases() {
            let _ = writeln!(text, "      Also -{alias}");
        }
    }
    text.push_str("\nOptions of passes:\n");
    for flag in request::pass_flags() {
        let value = flag.value.map(|value| format!("={value}"));
        let value = value.unwrap_or_default();
        let _ = writeln!(text, "  -{}{value}\n      {}", flag.name, flag.help);
    }
    text + "\nExample:\n  kfuse opt kernel.ll --passes=igc-enqueue,sroa -S"
}
