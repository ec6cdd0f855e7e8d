//! `kfuse run`

use std::path::{Path, PathBuf};

use kfuse::plan::{Buffer, Temporary};

use crate::data::{self, Data, LoadArgs};
use crate::device::{DeviceArgs, Purpose};
use crate::failure::Failure;
use crate::input::{Input, PlanArgs, TargetArgs};
use crate::{terminal, units};

/// How many elements of a result are printed.
const PREVIEW: usize = 6;

/// Run a plan as it is written, fused or not
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kfuse run plan.toml --load inputs --save outputs
  kfuse run fused/plan.toml --device opencl")]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    load: LoadArgs,
    /// Write each buffer NAME to DIR/NAME.npy afterwards
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    save: Option<PathBuf>,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let input = args.plan.read()?;
    if let Some(folder) = &args.save {
        refuse_overwriting(folder, &input, &args.load)?;
    }
    let device = args.device.open(Purpose::Speed, &input.compiler)?;
    let options = args.target.options();
    let loaded = terminal::with_progress("Compiling", || {
        input.compiler.load(&input.plan, &*device, &options)
    });
    let (plan, mut session) = loaded.map_err(|error| input.failure(error))?;
    let inputs = args.load.inputs(&plan)?;

    let is_result = |buffer: &Buffer| buffer.temporary != Temporary::Whole;
    let outcome = terminal::with_progress("Running", || {
        inputs.upload(&mut *session, &plan)?;
        drop(inputs);
        let time = session.run()?;
        let wanted = |buffer: &Buffer| args.save.is_some() || is_result(buffer);
        Ok((time, Data::download(&mut *session, &plan, wanted)?))
    });
    let (time, outputs) = outcome.map_err(|error| input.device_failure(error))?;

    let time = units::time(time);
    let mut lines = vec![format!("Ran in {time} on {}", device.description())];
    let results = outputs.among(&plan.buffers).filter(|(it, _)| is_result(it));
    lines.extend(results.map(|(buffer, bytes)| preview(buffer, bytes)));
    if let Some(folder) = &args.save {
        outputs.save(folder, &plan)?;
        lines.push(format!("Saved the buffers in {}", folder.display()));
    }
    terminal::say(lines.join("\n"))
}

fn refuse_overwriting(folder: &Path, input: &Input, load: &LoadArgs) -> Result<(), Failure> {
    let refusal = |path: &Path, problem| {
        Failure::input(format!("`{}` {problem}", path.display()))
            .with_help("name another folder with `--save`")
    };
    if folder.exists() && !folder.is_dir() {
        return Err(refusal(folder, "is not a folder"));
    }
    for buffer in &input.plan.buffers {
        let path = folder.join(data::file_name(buffer));
        if input.reads(&path) || load.reads(buffer, &path) {
            return Err(refusal(&path, "is an input, and would be overwritten"));
        }
    }
    Ok(())
}

fn preview(buffer: &Buffer, bytes: &[u8]) -> String {
    let mut elements = bytes.chunks_exact(buffer.ty.size() as usize);
    let first = elements.by_ref().take(PREVIEW);
    let mut shown: Vec<_> = first.map(|bytes| data::show(buffer, bytes)).collect();
    shown.extend(elements.next().map(|_| "...".to_owned()));
    let Buffer {
        name, ty, shape, ..
    } = buffer;
    format!("  {name}: {ty}{shape:?} = {}", shown.join(", "))
}
