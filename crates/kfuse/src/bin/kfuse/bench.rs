//! `kfuse bench`

use std::time::Duration;

use kfuse::report::Totals;

use crate::compare::Tolerance;
use crate::data::LoadArgs;
use crate::device::{DeviceArgs, Purpose};
use crate::failure::Failure;
use crate::input::{CompileArgs, PlanArgs};
use crate::pair::{Externals, Pair};
use crate::{check, terminal, units};

/// Time a plan unfused and fused, in turn, after checking that the results agree
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kfuse bench plan.toml
  kfuse bench plan.toml --device opencl --rounds 101 --format json")]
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
    /// How often to time each
    #[arg(long, default_value_t = 21, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How to print the figures
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// A table
    Text,
    /// For programs
    Json,
}

#[derive(serde::Serialize)]
struct Figures {
    device: String,
    target: Option<String>,
    rounds: u32,
    unfused: Side,
    fused: Side,
    /// Unfused time over fused time, round by round, so that a busy moment slows both.
    ratio: Quartiles,
}

#[derive(serde::Serialize)]
struct Side {
    launches: u64,
    bytes: u64,
    seconds: Quartiles,
}

#[derive(Debug, PartialEq, serde::Serialize)]
struct Quartiles {
    low: f64,
    median: f64,
    high: f64,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let input = args.plan.read()?;
    let device = args.device.open(Purpose::Speed, &input.compiler)?;
    let options = args.compile.options().suited_to(&*device)?;
    let pair = Pair::new(&input, &options, &args.load, Externals::Skip)?;
    Externals::Skip.announce(&input.plan);

    let start = |plan| terminal::with_progress("Checking", || pair.start(&*device, plan));
    let (unfused, expected) =
        start(&pair.unfused).map_err(|error| input.device_failure(pair.in_own_terms(error)))?;
    let (fused, actual) = start(&pair.fused)?;
    let differences = (args.tolerance).differences(&pair.unfused.buffers, &expected, &actual);
    if !differences.is_empty() {
        let heading = "the fused plan differs from the unfused one, so it was not timed";
        return Err(check::differs(heading, &differences)
            .with_help("`kfuse check` says more; fast math and float atomics need --tolerance"));
    }
    drop((expected, actual));

    let mut sessions = [unfused, fused];
    let rounds = (0..args.rounds as usize).map(|round| {
        let mut seconds = [0.0; 2];
        // Each goes first in turn, since the second finds the caches warm.
        for side in [round % 2, 1 - round % 2] {
            seconds[side] = sessions[side].run()?.as_secs_f64();
        }
        Ok(seconds)
    });
    let rounds = terminal::with_progress("Timing", || rounds.collect::<Result<Vec<_>, Failure>>())?;

    let side = |index: usize, totals: Totals| Side {
        launches: totals.launches,
        bytes: totals.bytes,
        seconds: Quartiles::of(rounds.iter().map(|seconds| seconds[index])),
    };
    let figures = Figures {
        device: device.description(),
        target: pair.fused.target.clone(),
        rounds: args.rounds,
        unfused: side(0, pair.report.before),
        fused: side(1, pair.report.after),
        ratio: Quartiles::of(rounds.iter().map(|[unfused, fused]| unfused / fused)),
    };
    match args.format {
        Format::Text => terminal::say(table(&figures)),
        Format::Json => terminal::print_json(&figures),
    }
}

impl Quartiles {
    fn of(samples: impl Iterator<Item = f64>) -> Self {
        let mut samples: Vec<_> = samples.collect();
        samples.sort_by(f64::total_cmp);
        let last = samples.len() - 1;
        Self {
            low: samples[last / 4],
            median: samples[last / 2].midpoint(samples[last.div_ceil(2)]),
            high: samples[last - last / 4],
        }
    }
}

fn table(figures: &Figures) -> String {
    let row = |[name, launches, bytes, median, spread]: [&str; 5]| {
        format!("{name:<8}{launches:>9}{bytes:>13}{median:>11}  {spread}")
    };
    let time = |seconds| units::time(Duration::from_secs_f64(seconds));
    let side = |name, side: &Side| {
        let Quartiles { low, median, high } = side.seconds;
        let spread = format!("{} to {}", time(low), time(high));
        let (launches, bytes) = (side.launches.to_string(), units::bytes(side.bytes));
        row([name, &launches, &bytes, &time(median), &spread])
    };
    let Quartiles { low, median, high } = figures.ratio;
    [
        format!("{} rounds on {}", figures.rounds, figures.device),
        row(["", "launches", "bytes moved", "median", "middle half"]),
        side("unfused", &figures.unfused),
        side("fused", &figures.fused),
        format!("Fused runs at {median:.2} times the speed of unfused ({low:.2} to {high:.2})"),
    ]
    .join("\n")
}

#[cfg(test)]
mod tests {
    use super::Quartiles;

    #[test]
    fn quartiles_of_odd_and_even_counts() {
        let of = |samples: &[f64]| {
            let Quartiles { low, median, high } = Quartiles::of(samples.iter().copied());
            [low, median, high]
        };
        assert_eq!(of(&[7.0]), [7.0; 3]);
        assert_eq!(of(&[4.0, 2.0]), [2.0, 3.0, 4.0]);
        assert_eq!(of(&[90.0, 1.0, 4.0, 2.0, 3.0]), [2.0, 3.0, 4.0]);
    }
}
