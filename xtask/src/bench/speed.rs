//! The speed of kfuse's kernels against unfused launches, hand-fused kernels and Intel's JIT.

use std::process::Command;

use anyhow::{Context, Result};
use fusion_core::{Child, Tool};
use fusion_plan::{Plan, Source, SourceKind};
use kfuse::{Compiler, Options};

use super::peer::Peer;
use super::race::{self, Laps};
use super::rig::Rig;
use super::table::{self, Table, median, milliseconds};
use super::workload::Workload;

/// One workload's times. Each baseline is the fastest of its kind.
pub struct Row {
    pub name: String,
    launches: [usize; 2],
    pub unfused: Laps,
    pub hand: Option<Laps>,
    pub peer: PeerResult,
    pub kfuse: Laps,
}

pub enum PeerResult {
    /// This is not one of its cases.
    Absent,
    /// No choice of options gave the right results.
    Wrong,
    /// Its best options, and their times.
    Best(String, Laps),
}

impl Row {
    pub fn is_peer_case(&self) -> bool {
        !matches!(self.peer, PeerResult::Absent)
    }

    pub fn peer_laps(&self) -> Option<&Laps> {
        match &self.peer {
            PeerResult::Best(_, laps) => Some(laps),
            _ => None,
        }
    }
}

pub fn measure(rig: &Rig, workload: &Workload, peer: Option<&Peer>, rounds: usize) -> Result<Row> {
    let name = &workload.name;
    eprintln!("Timing {name}");
    let unfused = builds(&workload.plan)?;
    let hand = workload.hand.as_ref().map(builds).transpose()?;
    let hand = hand.unwrap_or_default();
    let options = Options::for_target("spirv").suited_to(&rig.device)?;
    let fused = Compiler::with_disk(None).fuse(&workload.plan, &options)?;
    let by_peer = peer.map(|peer| peer.fuse_every_way(workload)).transpose()?;
    let (choices, by_peer): (Vec<_>, Vec<_>) = by_peer.into_iter().flatten().unzip();

    let plans = unfused.iter().chain(&hand).chain([&fused.plan]);
    let plans: Vec<_> = plans.chain(&by_peer).collect();
    let outcomes = race::run(rig, &plans, rounds).with_context(|| name.clone())?;
    let mut outcomes = outcomes.into_iter();
    let mut take = |count, what: &str| {
        let laps: Result<Vec<_>, _> = outcomes.by_ref().take(count).collect();
        laps.with_context(|| format!("{name}, {what}"))
    };
    let unfused = take(unfused.len(), "unfused")?;
    let hand = take(hand.len(), "fused by hand")?;
    let kfuse = take(1, "fused by kfuse")?.remove(0);

    let lead = |laps: &Laps| kfuse.speed_over(laps);
    let fastest = |all: Vec<Laps>| all.into_iter().min_by(|a, b| lead(a).total_cmp(&lead(b)));
    let right = choices.into_iter().zip(outcomes);
    let right = right.filter_map(|(choice, laps)| Some((choice, laps.ok()?)));
    Ok(Row {
        name: name.clone(),
        launches: [&workload.plan, &fused.plan].map(|plan| plan.launches().count()),
        unfused: fastest(unfused).context("nothing ran unfused")?,
        hand: fastest(hand),
        peer: match right.min_by(|(_, a), (_, b)| lead(a).total_cmp(&lead(b))) {
            Some((choice, laps)) => PeerResult::Best(choice.to_string(), laps),
            None if peer.is_some() => PeerResult::Wrong,
            None => PeerResult::Absent,
        },
        kfuse,
    })
}

/// The plan as the driver builds it, and its OpenCL C as clang does. They differ up to fourfold.
fn builds(plan: &Plan) -> Result<Vec<Plan>> {
    let run = |tool: &str, arguments: &[&str], input: &[u8]| -> Result<_> {
        let tool = Tool::llvm(tool, "building baselines");
        let mut command = Command::new(tool.require("run `cargo xtask setup`")?);
        Ok(Child::run(command.args(arguments), input)?)
    };
    let mut by_clang = plan.clone();
    for source in &mut by_clang.sources {
        if source.kind == SourceKind::OpenCl {
            let options = "-x cl -cl-std=CL1.2 --target=spirv64 -O2 -emit-llvm -c - -o -";
            let own = source.options.iter().map(String::as_str);
            let options: Vec<_> = options.split(' ').chain(own).collect();
            let bitcode = run("clang", &options, &source.bytes()?)?;
            let code = run("llc", &["-filetype=obj"], &bitcode)?;
            *source = Source::from_memory(&source.name, SourceKind::SpirV, code);
        }
    }
    let mut plans = vec![plan.clone(), by_clang];
    plans.dedup();
    Ok(plans)
}

pub fn table(rows: &[Row]) -> Table {
    let mut table = Table::new(&[
        "Plan",
        "Launches",
        "Unfused, ms",
        "By hand",
        "Intel's JIT",
        "kfuse",
        "× unfused",
        "× by hand",
        "× Intel's JIT",
    ]);
    for row in rows {
        let time = |laps: &Laps| milliseconds(laps.median());
        let lead = |laps: &Laps| format!("{:.2}", row.kfuse.speed_over(laps));
        table.add([
            row.name.clone(),
            format!("{} → {}", row.launches[0], row.launches[1]),
            time(&row.unfused),
            row.hand.as_ref().map(time).unwrap_or_default(),
            match &row.peer {
                PeerResult::Absent => String::new(),
                PeerResult::Wrong => "wrong results".to_owned(),
                PeerResult::Best(choice, laps) => format!("({choice}) {}", time(laps)),
            },
            time(&row.kfuse),
            lead(&row.unfused),
            row.hand.as_ref().map(lead).unwrap_or_default(),
            row.peer_laps().map(lead).unwrap_or_default(),
        ]);
    }
    table
}

pub fn summary(rows: &[Row]) -> Table {
    let leads = |baseline: fn(&Row) -> Option<&Laps>| -> Vec<(&str, f64)> {
        let lead = |row: &Row| Some(row.kfuse.speed_over(baseline(row)?));
        let rows = rows.iter();
        rows.filter_map(|row| Some((row.name.as_str(), lead(row)?)))
            .collect()
    };
    let over_hand = leads(|row| row.hand.as_ref().filter(|_| !row.is_peer_case()));
    let over_peer = leads(Row::peer_laps);
    let over_unfused = leads(|row| Some(&row.unfused));

    let mut figures = Vec::new();
    if !over_hand.is_empty() {
        let leads = || over_hand.iter().map(|(_, lead)| *lead);
        let mean = (leads().map(f64::ln).sum::<f64>() / over_hand.len() as f64).exp();
        figures.push(("× by hand, geometric mean".to_owned(), mean));
        figures.push(("× by hand, median".to_owned(), median(leads())));
    }
    for (baseline, leads) in [
        ("by hand", over_hand),
        ("Intel's JIT", over_peer),
        ("unfused", over_unfused),
    ] {
        let lowest = leads.into_iter().min_by(|a, b| a.1.total_cmp(&b.1));
        figures.extend(lowest.map(|(name, lead)| (format!("× {baseline}, lowest ({name})"), lead)));
    }
    table::summary(figures)
}
