//! `kfuse bench`

mod baseline;

use std::path::PathBuf;
use std::time::Duration;

use kfuse::report::Totals;

use crate::compare::Tolerance;
use crate::data::LoadArgs;
use crate::device::{DeviceArgs, Purpose};
use crate::failure::Failure;
use crate::input::{CompileArgs, PlanArgs};
use crate::pair::{Externals, Pair};
use crate::{check, terminal, units};
use baseline::{Baseline, Results};

/// Time a plan unfused and fused, in turn, after checking that the results agree
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  kfuse bench plan.toml
  kfuse bench plan.toml --device opencl --rounds 101 --format json
  kfuse bench plan.toml --device cuda --baseline kernels.ptx")]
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
    /// Also time the vendor's own build of the plan's kernels: .ptx on CUDA, .spv or .cl on OpenCL.
    /// Give one for each file of kernels
    #[arg(long, value_name = "FILE", value_hint = clap::ValueHint::FilePath)]
    baseline: Vec<PathBuf>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<BaselineSide>,
}

#[derive(serde::Serialize)]
struct BaselineSide {
    #[serde(flatten)]
    side: Side,
    results: Results,
    /// Its time over fused time, round by round.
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
    let baseline = Baseline::new(&args.baseline, &input.plan, &*device)?;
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
    drop(actual);
    let baseline = baseline.map(|it| it.start(&pair, &*device, (&expected, args.tolerance)));
    let (baseline, results) = baseline.transpose()?.unzip();
    drop(expected);

    let mut sessions: Vec<_> = [unfused, fused].into_iter().chain(baseline).collect();
    let rounds = (0..args.rounds as usize).map(|round| {
        let mut seconds = vec![0.0; sessions.len()];
        // Each goes first in turn, since the others find the caches warm.
        for turn in 0..sessions.len() {
            let side = (round + turn) % sessions.len();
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
    let ratio = |index: usize| Quartiles::of(rounds.iter().map(|it| it[index] / it[1]));
    let figures = Figures {
        device: device.description(),
        target: pair.fused.target.clone(),
        rounds: args.rounds,
        unfused: side(0, pair.report.before),
        fused: side(1, pair.report.after),
        ratio: ratio(0),
        baseline: results.map(|results| BaselineSide {
            side: side(2, pair.report.before),
            results,
            ratio: ratio(2),
        }),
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
    let speed = |name, &Quartiles { low, median, high }| {
        format!("Fused runs at {median:.2} times the speed of {name} ({low:.2} to {high:.2})")
    };
    let mut lines = vec![
        format!("{} rounds on {}", figures.rounds, figures.device),
        row(["", "launches", "bytes moved", "median", "middle half"]),
        side("unfused", &figures.unfused),
        side("fused", &figures.fused),
        speed("unfused", &figures.ratio),
    ];
    if let Some(baseline) = &figures.baseline {
        lines.insert(2, side("baseline", &baseline.side));
        lines.push(speed("the baseline", &baseline.ratio));
        if baseline.results == Results::OnlyRoundingDiffers {
            lines.push("The baseline's results differ, by rounding only".to_owned());
        }
    }
    lines.join("\n")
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
