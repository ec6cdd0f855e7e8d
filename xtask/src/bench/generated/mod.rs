//! Times generated plans against their unfused forms, to find any that fusing makes slower.
//!
//! A plan is a few *motifs* in a row, such as a stencil or a sum, on a matrix of a million floats
//! or more. Its seed and its number decide all of it.

mod cover;
mod draft;
mod elements;
mod neighbours;
mod reductions;

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use fusion_plan::{Plan, Source};
use kfuse::{Compiler, Options};

use self::draft::Draft;
use super::race::{Laps, Length, Race};
use super::rig::Rig;
use super::table::{self, Table, milliseconds, quantile};

const PLANS: u64 = 200;

/// The least speed over unfused that passes.
const FLOOR: f64 = 0.9;

/// Intel's driver may reorder the sum of a long chunk, and a million floats then round otherwise.
const TOLERANCE: f32 = 1e-2;

const SLOWEST_SHOWN: usize = 10;

/// Enough to tell which plans need a closer look.
const GLANCE: Length = Length {
    rounds: 7,
    time: Duration::from_millis(100),
};

type Motif = fn(&mut Draft);

/// Each with its share of the draws.
const MOTIFS: [(Motif, usize); 17] = [
    (elements::light, 7),
    (elements::heavy, 5),
    (elements::widths, 2),
    (elements::broadcast, 3),
    (elements::scalar, 1),
    (elements::part, 1),
    (elements::bystanders, 2),
    (elements::accumulate, 2),
    (neighbours::stencil, 3),
    (neighbours::padded_stencil, 2),
    (neighbours::relaxation, 1),
    (neighbours::sweep, 1),
    (neighbours::transpose, 2),
    (neighbours::gather, 2),
    (neighbours::product, 2),
    (reductions::lines, 3),
    (reductions::total, 3),
];

pub struct Generated {
    /// In three digits.
    pub number: String,
    /// Its size and its launches, in words.
    pub shape: String,
    plan: Plan,
}

struct Row<'a> {
    generated: &'a Generated,
    launches: [u64; 2],
    unfused: Laps,
    fused: Laps,
}

pub fn all(seed: u64) -> Vec<Generated> {
    let mut seeds = fastrand::Rng::with_seed(seed);
    let draws = MOTIFS.map(|(motif, share)| vec![motif; share]).concat();
    let generate = |number| {
        let mut draft = Draft::new(seeds.fork());
        for _ in 0..draft.random.u8(2..5) {
            draft.pick(&draws)(&mut draft);
        }
        let (plan, shape) = draft.finish();
        Generated {
            number: format!("{number:03}"),
            shape,
            plan,
        }
    };
    (0..PLANS).map(generate).collect()
}

impl Generated {
    /// Writes `NUMBER/plan.toml` and its kernels.
    pub fn save(&self, parent: &Path) -> Result<()> {
        let folder = std::path::absolute(parent.join(&self.number))?;
        let write = || -> Result<()> {
            fs::create_dir_all(&folder)?;
            let (mut plan, code) = (self.plan.clone(), folder.join("kernels.cl"));
            fs::write(&code, plan.sources[0].bytes()?)?;
            plan.sources = vec![Source::from_file(code)?];
            let text = format!("# {}\n{}", self.shape, plan.to_toml(&folder)?);
            Ok(fs::write(folder.join("plan.toml"), text)?)
        };
        write().with_context(|| format!("cannot write {}", folder.display()))?;
        eprintln!("Wrote {}", folder.join("plan.toml").display());
        Ok(())
    }
}

/// Times one or more plans. One that is under the floor gets `rounds` more, and only those count.
pub fn report(plans: &[Generated], rounds: usize) -> Result<()> {
    let rig = Rig::open()?;
    let repeat = Length {
        rounds,
        time: Duration::from_secs(1),
    };
    let mut rows = Vec::new();
    for plan in plans {
        let Generated { number, shape, .. } = plan;
        let row = measure(&rig, plan, repeat).with_context(|| format!("plan {number}: {shape}"))?;
        eprintln!("{}", row.cells().join("  "));
        rows.push(row);
    }
    rows.sort_by(|a, b| a.speed().total_cmp(&b.speed()));

    let joined = rows.iter().filter(|it| it.launches[1] < it.launches[0]);
    let (machine, joined) = (rig.description(), joined.count());
    println!("## Generated plans\n");
    println!(
        "{machine}. Of {} plans, {joined} have fewer launches fused.\n",
        rows.len()
    );
    println!("{}\n{}", spread(&rows), slowest(&rows));
    judge(&rows)
}

fn measure<'a>(rig: &Rig, generated: &'a Generated, repeat: Length) -> Result<Row<'a>> {
    let options = Options::default().suited_to(&rig.device)?;
    let mut baseline = options.clone();
    baseline.unfused = true;
    let compile = |options| Compiler::with_disk(None).fuse(&generated.plan, options);
    let (unfused, fused) = thread::scope(|scope| {
        let unfused = scope.spawn(|| compile(&baseline));
        let fused = compile(&options);
        (unfused.join().expect("`fuse` catches panics"), fused)
    });
    let (unfused, fused) = (unfused?, fused?);

    let plans = [&unfused.plan, &fused.plan];
    let mut race = Race::new(rig, &plans, TOLERANCE)?;
    let mut time = |length| -> Result<_> {
        let mut laps = race.time(length)?;
        Ok(Row {
            generated,
            launches: [fused.report.before.launches, fused.report.after.launches],
            unfused: laps.remove(0).context("unfused")?,
            fused: laps.remove(0).context("fused")?,
        })
    };
    let row = time(GLANCE)?;
    if row.is_slow() { time(repeat) } else { Ok(row) }
}

impl Row<'_> {
    fn speed(&self) -> f64 {
        self.fused.speed_over(&self.unfused)
    }

    fn is_slow(&self) -> bool {
        self.speed() < FLOOR
    }

    fn cells(&self) -> [String; 5] {
        [
            format!("{}: {}", self.generated.number, self.generated.shape),
            format!("{} → {}", self.launches[0], self.launches[1]),
            milliseconds(self.unfused.median()),
            milliseconds(self.fused.median()),
            format!("{:.2}", self.speed()),
        ]
    }
}

fn spread(rows: &[Row]) -> Table {
    let names = [
        "lowest",
        "lower quartile",
        "median",
        "upper quartile",
        "highest",
    ];
    table::summary((0u8..).zip(names).map(|(quarters, name)| {
        let speed = quantile(rows.iter().map(Row::speed), f64::from(quarters) / 4.0);
        (format!("× unfused, {name}"), speed)
    }))
}

/// `rows` start with the slowest.
fn slowest(rows: &[Row]) -> Table {
    let headings = [
        "Slowest plans",
        "Launches",
        "Unfused, ms",
        "kfuse",
        "× unfused",
    ];
    let mut table = Table::new(&headings);
    let shown = rows.partition_point(Row::is_slow).max(SLOWEST_SHOWN);
    (rows.iter().take(shown)).for_each(|row| table.add(row.cells()));
    table
}

fn judge(rows: &[Row]) -> Result<()> {
    let slow = rows.iter().filter(|row| row.is_slow());
    let slow: Vec<_> = slow.map(|row| row.generated.number.as_str()).collect();
    ensure!(
        slow.is_empty(),
        "some plans stay under {FLOOR} of unfused; `--only {} --save DIR` writes them out",
        slow.join(",")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_gives_the_same_valid_plans_of_a_million_elements() {
        for (one, again) in all(1).iter().zip(all(1)) {
            assert_eq!(one.plan, again.plan);
            one.plan.validate().unwrap();
            assert!(one.plan.buffers[0].elements() >= 1_000_000);
        }
        assert_ne!(all(1)[0].plan, all(2)[0].plan);
    }

    #[test]
    fn a_saved_plan_is_the_one_that_is_timed() {
        let (folder, generated) = (tempfile::tempdir().unwrap(), all(1).remove(7));
        generated.save(folder.path()).unwrap();
        let saved = Plan::read(&folder.path().join("007/plan.toml"), &[]).unwrap();
        let fuse = |plan| Compiler::with_disk(None).fuse(plan, &Options::default());
        assert!(fuse(&saved).unwrap().code == fuse(&generated.plan).unwrap().code);
    }

    #[test]
    fn only_a_plan_under_the_floor_fails() {
        let plans = all(1);
        let row = |index: usize, fused: f64| Row {
            generated: &plans[index],
            launches: [2, 1],
            unfused: Laps(vec![1.0; 3]),
            fused: Laps(vec![fused, fused, 9.0]),
        };
        assert!(judge(&[row(3, 1.1), row(4, 0.5)]).is_ok());
        let error = judge(&[row(3, 1.1), row(4, 1.12)]).unwrap_err();
        assert!(error.to_string().contains("`--only 004 "), "{error}");
    }
}
