//! `kfuse check`

mod runs;
mod undefined;
mod written;

use std::path::{Path, PathBuf};

use kfuse::{Options, Plan};

use crate::compare::{Tolerance, blind_spots, has_results};
use crate::data::{Data, LoadArgs};
use crate::device::{DeviceArgs, Order};
use crate::failure::Failure;
use crate::input::{CompileArgs, Input, PlanArgs};
use crate::pair::Externals;
use crate::{terminal, units};
use runs::Runs;

// What to do when fused differs from unfused, by the cause.
const STEADY: &str = "fast math, in a kernel or from --fast-math, and float atomics need \
    --tolerance; otherwise this is a bug in kfuse";
const UNSTEADY: &str = "the unfused results depend on the order of work-items too: a kernel has a \
    race, or uses atomics (for floats, use --tolerance)";
const DRIVER_ROUNDS: &str = "only the driver's rounding differs, and the fusion is right: on the \
    host, fused equals unfused. Use --tolerance on this device";

/// Run a plan unfused and fused, and compare the results
///
/// Where the device can run the plan as written, outside the fusing pipeline, that is compared too.
/// On the host, the fused plan runs with its groups and work-items in forward, reversed and shuffled
/// order, and every access is checked against its buffer's bounds.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kfuse check plan.toml --set n=4096
  kfuse check plan.toml --target amdgcn
  kfuse check plan.toml --load inputs --against outputs --tolerance 1e-5")]
pub struct Args {
    #[command(flatten)]
    plan: PlanArgs,
    #[command(flatten)]
    compile: CompileArgs,
    #[command(flatten)]
    device: DeviceArgs,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    tolerance: Tolerance,
    /// Compare each result NAME with DIR/NAME.npy too, where there is one
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    against: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let input = args.plan.read()?;
    let against = args.against.as_deref();
    let against = against.map(|folder| Ok::<_, Failure>((folder, own(folder, &input.plan)?)));
    let against = against.transpose()?;
    let mut runs = Runs::new(&input, &args.device, args.compile.options(), &args.load)?;
    Externals::Imitate.announce(&input.plan);
    let (tolerance, buffers) = (args.tolerance, &runs.pair.unfused.buffers.clone());

    let Comparison { expected, fused } = Comparison::new(&runs, tolerance)?;
    undefined::refuse_dependence(&mut runs, tolerance, &expected)?;
    for (order, actual) in &fused {
        let differences = tolerance.differences(buffers, &expected, actual);
        if !differences.is_empty() {
            let again = runs.unfused(*order)?;
            let advice = if !tolerance.differences(buffers, &expected, &again).is_empty() {
                UNSTEADY
            } else if !args.device.is_host()
                && tolerance.is_only_rounding(buffers, &expected, actual)
                && agrees_on_host(&input, runs.options.clone(), &args.load, tolerance)
                    .unwrap_or(false)
            {
                DRIVER_ROUNDS
            } else {
                STEADY
            };
            let heading = format!(
                "the {} differs from the unfused one",
                runs.name_fused(*order)
            );
            return Err(differs(&heading, &differences).with_help(advice));
        }
    }
    let with_others = undefined::compare_fused(&mut runs, tolerance, &expected)?;
    let as_written = written::compare(&runs, tolerance, &expected)?;
    if let Some((folder, own)) = &against {
        let mut differences = (fused.iter()).map(|(_, it)| tolerance.differences(buffers, own, it));
        if let Some(differences) = differences.find(|it| !it.is_empty()) {
            let heading = format!("the results differ from `{}`", folder.display());
            return Err(differs(&heading, &differences).with_help(
                "unfused and fused agree, so check the plan and its inputs (--load); \
                 another compiler's rounding needs --tolerance",
            ));
        }
    }

    for spot in blind_spots(buffers, &expected) {
        terminal::note(format_args!("warning: {spot}"));
    }
    let pair = &runs.pair;
    let target = pair.fused.target.as_deref().unwrap_or_default();
    let mut lines = vec![
        units::savings(&pair.report),
        format!(
            "Fused equals unfused, {tolerance}, for {target} on {}",
            runs.description
        ),
    ];
    let orders = args.device.orders();
    if orders.len() > 1 {
        let orders: Vec<_> = orders.iter().map(Order::to_string).collect();
        lines.push(format!("Orders of work-items: {}", orders.join(", ")));
    }
    lines.extend(with_others);
    lines.extend(against.map(|(folder, own)| {
        let names: Vec<_> = own.among(buffers).map(|(it, _)| &*it.name).collect();
        format!("Equal to `{}` too: {}", folder.display(), names.join(", "))
    }));
    lines.push(as_written);
    terminal::say(lines.join("\n"))
}

/// The results of the unfused plan, and those of the fused one in each order.
struct Comparison {
    expected: Data,
    fused: Vec<(Order, Data)>,
}

impl Comparison {
    fn new(runs: &Runs, tolerance: Tolerance) -> Result<Self, Failure> {
        // The unfused plan goes first, since its failures name the user's own launches.
        let mut fused = None;
        let agrees = |expected: &Data| {
            let results = fused.insert(runs.fused());
            all_agree(
                runs,
                tolerance,
                expected,
                results.as_deref().unwrap_or_default(),
            )
        };
        let expected = runs.reference(|order| runs.unfused(order), agrees)?;
        let fused = fused.unwrap_or_else(|| runs.fused())?;
        Ok(Self { expected, fused })
    }
}

fn all_agree(runs: &Runs, tolerance: Tolerance, expected: &Data, fused: &[(Order, Data)]) -> bool {
    let buffers = &runs.pair.unfused.buffers;
    (fused.iter()).all(|(_, actual)| tolerance.differences(buffers, expected, actual).is_empty())
}

/// Whether fused equals unfused on the host, which rounds each operation as the code says.
fn agrees_on_host(
    input: &Input,
    options: Options,
    load: &LoadArgs,
    tolerance: Tolerance,
) -> Result<bool, Failure> {
    let host = DeviceArgs::host();
    let runs = Runs::new(input, &host, options, load)?;
    let Comparison { expected, fused } = Comparison::new(&runs, tolerance)?;
    Ok(all_agree(&runs, tolerance, &expected, &fused))
}

/// The user's own results. With none, the check could not fail.
fn own(folder: &Path, plan: &Plan) -> Result<Data, Failure> {
    let data = Data::load(folder, plan.buffers.iter().filter(|it| has_results(it)))?;
    if data.among(&plan.buffers).next().is_none() {
        let problem = format!("`{}` holds none of the plan's results", folder.display());
        return Err(Failure::input(problem)
            .with_help("it needs NAME.npy for at least one buffer NAME that is not temporary"));
    }
    Ok(data)
}

/// A failure with one line for each buffer that differs.
pub fn differs(heading: &str, differences: &[String]) -> Failure {
    Failure::differs(format!("{heading}\n  {}", differences.join("\n  ")))
}
