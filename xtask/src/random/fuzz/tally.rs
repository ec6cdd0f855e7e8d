//! What the fuzzer has seen, so that a scheduler that splits everything cannot pass.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use fusion_plan::{Plan, Temporary};
use fusion_schedule::{Compiled, DecisionKind, Move};

/// Below this many plans, shares say little.
const ENOUGH_PLANS: u64 = 100;
/// The least percentage of plans in which two entries share a launch.
const LEAST_FUSED: u64 = 50;
/// The least percentage of temporaries that are gone from memory.
const LEAST_GONE: u64 = 25;

/// The decisions that are counted, with their headings.
const DECISIONS: [(DecisionKind, &str); 4] = [
    (DecisionKind::Split, "split"),
    (DecisionKind::Barrier, "barrier"),
    (DecisionKind::Local, "local"),
    (DecisionKind::Dropped, "dropped"),
];

/// The moves of the search, each of which a run must make.
const SCHEDULING: [(Move, &str); 6] = [
    (Move::AdoptBefore, "adopt before"),
    (Move::AdoptAfter, "adopt after"),
    (Move::Recompute, "recompute"),
    (Move::Roll, "roll"),
    (Move::Flatten, "flatten"),
    (Move::SideBySide, "side by side"),
];

/// The steps of tuning, which a target may do without.
const TUNING: [(Move, &str); 10] = [
    (Move::Scalarize, "scalarize"),
    (Move::Restride, "restride"),
    (Move::RestoreRows, "rows"),
    (Move::Tile, "tiles"),
    (Move::DropOverwritten, "overwritten"),
    (Move::Unwrap, "unwrap"),
    (Move::SplitEdges, "edges"),
    (Move::Hoist, "hoist"),
    (Move::Coarsen, "coarsen"),
    (Move::Deepen, "deepen"),
];

#[derive(Default)]
pub struct Tally {
    plans: u64,
    hazards: u64,
    targets: BTreeMap<&'static str, Counts>,
    /// The fused plans of all targets that show each move.
    moves: BTreeMap<Move, u64>,
}

#[derive(Default)]
struct Counts {
    plans: u64,
    fused: u64,
    /// Plans in which a rewritten stage shares a launch.
    rewritten: u64,
    temporaries: u64,
    gone: u64,
    /// Plans with each of [`DECISIONS`].
    decisions: [u64; DECISIONS.len()],
}

impl Tally {
    pub fn add_plan(&mut self, has_hazard: bool) {
        self.plans += 1;
        self.hazards += u64::from(has_hazard);
    }

    pub fn add_fused(&mut self, target: &'static str, plan: &Plan, compiled: &Compiled) {
        let (counts, report) = (self.targets.entry(target).or_default(), &compiled.report);
        counts.plans += 1;
        for &made in &compiled.moves {
            *self.moves.entry(made).or_default() += 1;
        }
        counts.fused += u64::from(
            report
                .launches
                .iter()
                .any(|launch| launch.entries.len() > 1),
        );
        let mut shared = compiled.placements.iter().filter(|it| it.len() > 1);
        counts.rewritten += u64::from(shared.any(|it| it.iter().any(|it| it.rewritten)));
        for buffer in (plan.buffers.iter()).filter(|buffer| buffer.temporary == Temporary::Whole) {
            counts.temporaries += 1;
            counts.gone += u64::from(compiled.plan.buffer_named(&buffer.name).is_none());
        }
        for (count, (kind, _)) in counts.decisions.iter_mut().zip(DECISIONS) {
            *count += u64::from(
                report
                    .decisions
                    .iter()
                    .any(|decision| decision.kind == kind),
            );
        }
    }

    pub fn print(&self) {
        let Self { plans, hazards, .. } = self;
        println!("{plans} plans, {hazards} with a dependence between different work-items");
        for (target, counts) in &self.targets {
            let Counts {
                plans,
                fused,
                rewritten,
                temporaries,
                gone,
                ..
            } = counts;
            let decisions = DECISIONS.iter().zip(counts.decisions);
            let decisions: Vec<_> = decisions
                .map(|((_, name), count)| format!("{name} {count}"))
                .collect();
            println!(
                "{target:>8}: {plans} agree, {fused} fused, {rewritten} rewritten, {gone} of {temporaries} temporaries gone; {}",
                decisions.join(", ")
            );
        }
        let all: u64 = self.targets.values().map(|counts| counts.plans).sum();
        for (heading, moves) in [("moves", &SCHEDULING[..]), ("tuning", &TUNING)] {
            let counts: Vec<_> = (moves.iter())
                .map(|(it, name)| format!("{name} {}", self.moves.get(it).unwrap_or(&0)))
                .collect();
            println!("{heading:>8}: {}, in {all} fused plans", counts.join(", "));
        }
    }

    /// Fails if the search never made one of its moves, unless there were fewer than `enough` plans.
    pub fn require_moves(&self, enough: u64) -> Result<()> {
        for (made, name) in SCHEDULING.iter().filter(|_| self.plans >= enough) {
            ensure!(
                self.moves.contains_key(made),
                "no plan made the move `{name}`"
            );
        }
        Ok(())
    }

    pub fn require_fusion(&self) -> Result<()> {
        for (target, counts) in self.targets.iter().filter(|_| self.plans >= ENOUGH_PLANS) {
            ensure!(
                counts.fused * 100 >= counts.plans * LEAST_FUSED,
                "fewer than {LEAST_FUSED}% of the plans fused on {target}"
            );
            ensure!(
                self.hazards > 0 && counts.rewritten > 0,
                "no hazard or no rewritten stage tried the proofs on {target}"
            );
            ensure!(
                counts.gone * 100 >= counts.temporaries * LEAST_GONE,
                "fewer than {LEAST_GONE}% of the temporaries went on {target}"
            );
        }
        Ok(())
    }
}

#[test]
fn a_large_run_must_make_every_move() {
    let mut tally = Tally {
        plans: 200,
        moves: SCHEDULING.iter().map(|it| (it.0, 1)).collect(),
        ..Tally::default()
    };
    assert!(tally.require_moves(200).is_ok());
    tally.moves.remove(&Move::Roll);
    let error = tally.require_moves(200).unwrap_err();
    assert_eq!(error.to_string(), "no plan made the move `roll`");
    assert!(tally.require_moves(201).is_ok());
}
