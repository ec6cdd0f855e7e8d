//! Holds a report to its fused plan, and its reasons to each other.

use std::collections::{HashMap, HashSet};

use kfuse::Fused;
use kfuse::plan::Temporary;
use kfuse::report::{Cause, Decision, DecisionKind as Kind, EntryId, Report};

/// Fails with the first reason that the plan, or another reason, contradicts.
pub fn check(fused: &Fused) -> Result<(), String> {
    let report = &*fused.report;
    let mut launch_of = HashMap::new();
    for (place, launch) in report.launches.iter().enumerate() {
        for entry in &launch.entries {
            if launch_of.insert(*entry, place).is_some() {
                return Err(format!("entry {entry} is in two launches"));
            }
        }
    }
    let dead = (report.decisions.iter()).filter(|it| it.cause == Cause::DeadLaunch);
    let facts = Facts {
        fused,
        report,
        launch_of,
        dead: dead.flat_map(|it| it.entries.clone()).collect(),
    };
    for (index, one) in report.decisions.iter().enumerate() {
        if let Err(fault) = facts.check(one) {
            return Err(format!("{fault}: {}", one.reason));
        }
        let mut earlier = report.decisions[..index].iter();
        if let Some(other) = earlier.find(|it| facts.clash(one, it) || facts.clash(it, one)) {
            return Err(format!("both are said:\n{}\n{}", other.reason, one.reason));
        }
    }
    Ok(())
}

struct Facts<'a> {
    fused: &'a Fused,
    report: &'a Report,
    launch_of: HashMap<EntryId, usize>,
    dead: HashSet<EntryId>,
}

impl Facts<'_> {
    fn check(&self, decision: &Decision) -> Result<(), &'static str> {
        let require = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        let launches: Vec<_> = (decision.entries.iter().map(|it| self.launch(it))).collect();
        let is_run = |entry: &EntryId| !self.dead.contains(entry);
        let is_cost = matches!(decision.kind, Kind::Split | Kind::InMemory)
            && !matches!(decision.cause, Cause::NotAdopted { .. });
        require(decision.remedy.is_some() == is_cost, "a cost has a remedy")?;
        require(is_cost || decision.bytes == 0, "only a cost has bytes")?;

        match decision.kind {
            Kind::Split | Kind::NotRecomputed => {
                require(self.apart(decision).is_some(), "they share a launch")?;
                require(decision.entries.iter().all(is_run), "one is left out")?;
            }
            Kind::Fused | Kind::Barrier | Kind::Private | Kind::Local => {
                let are_together = launches.iter().all(|it| it.is_some() && *it == launches[0]);
                require(are_together, "they share no launch")?;
            }
            Kind::InMemory => {
                let name = decision.buffer.as_deref().unwrap_or_default();
                let is_kept = self.fused.plan.buffer_named(name).is_some();
                require(is_kept, "the buffer is gone")?;
                require(decision.entries.iter().all(is_run), "one is left out")?;
            }
            _ => {}
        }
        match &decision.cause {
            Cause::DeadLaunch => require(launches == [None], "it is launched"),
            Cause::Isolated { entry, .. } => {
                let own = self.launch(entry).map(|it| &self.report.launches[it]);
                require(
                    own.is_none_or(|it| it.entries == [*entry]),
                    "it has company",
                )
            }
            Cause::Intervening { entry, .. } => match (self.launch(entry), &launches[..]) {
                (Some(middle), &[Some(one), Some(other)]) => require(
                    one.min(other) < middle && middle < one.max(other),
                    "it does not come between",
                ),
                _ => require(is_run(entry), "it is left out"),
            },
            Cause::ReadLater {
                reader: Some(reader),
                ..
            } => require(
                is_run(reader) && (self.launch(reader)).is_none_or(|it| Some(it) > launches[0]),
                "the reader does not come later",
            ),
            Cause::StillUsed => {
                let mut buffers = self.fused.plan.buffers.iter();
                let buffer = buffers.find(|it| Some(&it.name) == decision.buffer.as_ref());
                let is_temporary = buffer.is_some_and(|it| it.temporary == Temporary::Whole);
                require(is_temporary, "it is a result")
            }
            _ => Ok(()),
        }
    }

    fn clash(&self, one: &Decision, other: &Decision) -> bool {
        let is_alike = one.entries == other.entries && one.buffer == other.buffer;
        // Such as "`pool[0..64]`".
        let subject = |it: &Decision| it.reason.split(' ').next().map(String::from);
        match (one.kind, other.kind) {
            // Two launches have one reason, which more than one move may fail to lift.
            (Kind::Split, Kind::Split) => {
                one.remedy.is_some()
                    && other.remedy.is_some()
                    && self.apart(one) == self.apart(other)
            }
            (Kind::Recomputed, Kind::NotRecomputed) => is_alike,
            (Kind::Private | Kind::Local, Kind::InMemory) => {
                is_alike && one.cause != Cause::Forwarded && subject(one) == subject(other)
            }
            _ => false,
        }
    }

    /// `None` for an external step, and for what is left out.
    fn launch(&self, entry: &EntryId) -> Option<usize> {
        self.launch_of.get(entry).copied()
    }

    /// The first entries of the two steps that a decision is about, if they are two.
    fn apart(&self, decision: &Decision) -> Option<[EntryId; 2]> {
        let first =
            |entry| (self.launch(&entry)).map_or(entry, |it| self.report.launches[it].entries[0]);
        let [one, other] = <[_; 2]>::try_from(&decision.entries[..]).ok()?.map(first);
        (one != other).then_some([one.min(other), one.max(other)])
    }
}
