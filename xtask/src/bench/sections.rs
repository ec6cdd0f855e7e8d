//! Sets up, then runs the chosen sections. Standard output gets Markdown and nothing else.

use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::rig::Rig;
use super::workload::Workload;
use super::{
    Args, Section, bundle, chart, clients, generated, latency, peer, probe, raising, recording,
    resources, scaling, speed,
};
use crate::layer::Layer;
use crate::{setup, shell};

pub fn run(args: &Args) -> Result<()> {
    if args.probe {
        return probe::answer();
    }
    if !args.set_up {
        // The OpenCL loader and kfuse find the tools through the environment.
        let mut again = Command::new(std::env::current_exe()?);
        again.arg("bench").arg("--set-up");
        again.args(std::env::args_os().skip(2));
        return Err(again.envs(setup::for_running()?.0).exec().into());
    }

    if let Some(folder) = &args.bundle {
        return bundle::pack(folder, &args.arch, |name| args.takes(name));
    }

    let mut plans = generated::all(args.seed);
    plans.retain(|it| args.takes(&it.number) || args.has_word_of(&it.shape));
    ensure!(
        !plans.is_empty() || args.save.is_none() && !args.sections.contains(&Section::Generated),
        "no generated plan has `{}` in its shape, or as the start of its three digits",
        args.only.join("` or `")
    );
    if let Some(folder) = &args.save {
        return plans.iter().try_for_each(|plan| plan.save(folder));
    }

    let workloads = args.chosen(Section::Workloads, Workload::all("workloads")?);
    let cases = args.chosen(Section::Peer, Workload::all("bench/peer")?);
    let is_chosen = |it: &&clients::Client| args.wants(Section::Clients) && args.takes(it.name);
    let clients: Vec<_> = clients::available().filter(is_chosen).collect();
    if [Section::Workloads, Section::Peer, Section::Clients]
        .into_iter()
        .any(|it| args.wants(it))
    {
        ensure!(
            !workloads.is_empty() || !cases.is_empty() || !clients.is_empty(),
            "no workload's or client's name starts with `{}`",
            args.only.join("` or `")
        );
        time_kernels(args, &workloads, &cases, &clients)?;
    }
    if args.wants(Section::Recording) {
        recording::report(&args.layer()?)?;
    }
    if args.wants(Section::Latency) {
        latency::report(&peer::Peer::install()?)?;
    }
    if args.wants(Section::Raising) {
        raising::report()?;
    }
    if args.wants(Section::Scaling) {
        scaling::report()?;
    }
    if args.wants(Section::Resources) {
        resources::report(&args.chosen(Section::Resources, Workload::all("workloads")?))?;
    }
    if args.wants(Section::Generated) && !plans.is_empty() {
        generated::report(&plans, args.rounds.get())?;
    }
    Ok(())
}

fn time_kernels(
    args: &Args,
    workloads: &[Workload],
    cases: &[Workload],
    clients: &[&clients::Client],
) -> Result<()> {
    let (rig, rounds) = (Rig::open()?, args.rounds.get());
    let mut rows = Vec::new();
    for workload in workloads {
        rows.push(speed::measure(&rig, workload, None, rounds)?);
    }
    if !cases.is_empty() {
        let peer = peer::Peer::install()?;
        for case in cases {
            rows.push(speed::measure(&rig, case, Some(&peer), rounds)?);
        }
    }
    let machine = rig.description();
    if !rows.is_empty() {
        println!(
            "## Kernel speed\n\n{machine}; medians of at least {rounds} interleaved rounds.\n"
        );
        println!("{}\n{}", speed::table(&rows), speed::summary(&rows));
    }
    let mut programs = Vec::new();
    if !clients.is_empty() {
        programs = clients::measure(clients, &args.layer()?, rounds)?;
        clients::report(&programs, &machine);
    }

    let is_whole =
        args.only.is_empty() && !workloads.is_empty() && !cases.is_empty() && !clients.is_empty();
    let usual = is_whole.then(|| shell::root().join("docs/speed.svg"));
    if let Some(path) = args.chart.clone().or(usual) {
        std::fs::write(&path, chart::draw(&rows, &programs, &machine))
            .with_context(|| format!("cannot write {}", path.display()))?;
        eprintln!("Drew {}", path.display());
    }
    Ok(())
}

impl Args {
    fn layer(&self) -> Result<Layer> {
        (self.kfuse.as_deref()).map_or_else(|| Layer::build(&[]), Layer::beside)
    }

    fn wants(&self, section: Section) -> bool {
        self.sections.is_empty() || self.sections.contains(&section)
    }

    fn takes(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|start| name.starts_with(start))
    }

    /// Digits alone are a plan's number, and not a size in its shape.
    fn has_word_of(&self, shape: &str) -> bool {
        let mut words = self.only.iter().filter(|it| it.parse::<u64>().is_err());
        words.any(|word| shape.contains(word))
    }

    fn chosen(&self, section: Section, mut workloads: Vec<Workload>) -> Vec<Workload> {
        workloads.retain(|it| self.wants(section) && self.takes(&it.name));
        workloads
    }
}
