//! `kfuse check`

use std::path::{Path, PathBuf};

use kfuse::Plan;
use kfuse::plan::Temporary;

use crate::compare::{Tolerance, blind_spots};
use crate::data::{Data, LoadArgs};
use crate::device::{DeviceArgs, Order, Purpose};
use crate::failure::Failure;
use crate::input::{CompileArgs, PlanArgs};
use crate::pair::{Externals, Pair};
use crate::{terminal, units};

/// Run a plan unfused and fused, and compare the results
///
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
    let open = |order| args.device.open(Purpose::Check(order), &input.compiler);
    let device = open(Order::Forward)?;
    let options = args.compile.options().suited_to(&*device)?;
    let pair = Pair::new(&input, &options, &args.load, Externals::Imitate)?;
    let (tolerance, buffers) = (args.tolerance, &pair.unfused.buffers);

    let unfused = |order| {
        let device = open(order)?;
        let outcome =
            terminal::with_progress("Running unfused", || pair.start(&*device, &pair.unfused));
        Ok::<_, Failure>(
            outcome
                .map_err(|error| input.device_failure(pair.in_own_terms(error)))?
                .1,
        )
    };
    let expected = unfused(Order::Forward)?;
    let orders = args.device.orders();
    for &order in orders {
        let what = match orders {
            [_] => "fused plan".to_owned(),
            _ => format!("fused plan in {order} order"),
        };
        let device = open(order)?;
        let outcome = terminal::with_progress(format!("Running the {what}"), || {
            pair.start(&*device, &pair.fused)
        });
        let (_, actual) = outcome.map_err(|error| Failure::from(error).within(&what))?;

        let differences = tolerance.differences(buffers, &expected, &actual);
        if !differences.is_empty() {
            let again = unfused(order)?;
            let is_steady = tolerance.differences(buffers, &expected, &again).is_empty();
            let heading = format!("the {what} differs from the unfused one");
            return Err(differs(&heading, &differences).with_help(advice(is_steady)));
        }
        if let Some((folder, own)) = &against {
            let differences = tolerance.differences(buffers, own, &actual);
            if !differences.is_empty() {
                let heading = format!("the results differ from `{}`", folder.display());
                return Err(differs(&heading, &differences).with_help(
                    "unfused and fused agree, so check the plan and its inputs (--load); \
                     another compiler's rounding needs --tolerance",
                ));
            }
        }
    }

    for spot in blind_spots(buffers, &expected) {
        terminal::note(format_args!("warning: {spot}"));
    }
    let target = pair.fused.target.as_deref().unwrap_or_default();
    let mut lines = vec![
        units::savings(&pair.report),
        format!(
            "Fused equals unfused, {tolerance}, for {target} on {}",
            device.description()
        ),
    ];
    if orders.len() > 1 {
        let orders: Vec<_> = orders.iter().map(Order::to_string).collect();
        lines.push(format!("Orders of work-items: {}", orders.join(", ")));
    }
    lines.extend(against.map(|(folder, own)| {
        let names: Vec<_> = own.among(buffers).map(|(it, _)| &*it.name).collect();
        format!("Equal to `{}` too: {}", folder.display(), names.join(", "))
    }));
    terminal::say(lines.join("\n"))
}

/// The user's own results. With none, the check could not fail.
fn own(folder: &Path, plan: &Plan) -> Result<Data, Failure> {
    let results = plan.buffers.iter();
    let data = Data::load(
        folder,
        results.filter(|it| it.temporary != Temporary::Whole),
    )?;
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

fn advice(unfused_is_steady: bool) -> &'static str {
    if unfused_is_steady {
        "fast math, in a kernel or from --fast-math, and float atomics need --tolerance; \
         otherwise this is a bug in kfuse"
    } else {
        "the unfused results depend on the order of work-items too: a kernel has a race, \
         or uses atomics (for floats, use --tolerance)"
    }
}
