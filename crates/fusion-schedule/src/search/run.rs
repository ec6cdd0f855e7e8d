//! Schedules one *run*: entries that follow each other, among which launches may move and fuse.

use std::collections::HashMap;
use std::rc::Rc;

use super::arrange::Arranger;
use super::clustering::{Clustering, Proposal, cluster};
use super::dead::drop_dead;
use super::precedents::Precedents;
use super::recompute::recompute;
use crate::compilation::Compilation;
use crate::cost::Model;
use crate::finding::Finding;
use crate::graph::{Live, Node, Readers};
use crate::proof::{FusedUse, Member};
use crate::schedule::{Schedule, Scheduled};
use crate::uses::Use;
use crate::{Cause, Error, explain, storage};

/// How often recomputing is tried. Each time can make new neighbours of two launches.
const MOST_PASSES: usize = 4;

/// Returns the schedule, and what is live before it.
pub(super) fn schedule_run<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    model: &Model<'_, '_, 'ctx>,
    nodes: &[Rc<Node<'ctx>>],
    after: &Live,
) -> Result<(Schedule, Live), Error> {
    let run = Run {
        cx,
        model,
        after,
        precedents: Precedents::default(),
    };
    if !cx.fuses {
        let launches = nodes
            .iter()
            .map(|node| Proposal::new(vec![Member::new(node.clone())]));
        let readers = Readers::new(cx, nodes, after);
        return complete(run.arranger(&readers), launches.collect(), after);
    }
    let mut best = Trial::new(&run, nodes, Vec::new())?;
    let mut declined = Vec::new();
    for _ in 0..MOST_PASSES {
        let outcome = recompute(run.arranger(&best.readers), &best.nodes, &best.clustering)?;
        declined = outcome.declined;
        let Some(nodes) = outcome.nodes else { break };
        let next = Trial::new(&run, &nodes, best.dropped.clone())?;
        if next.clustering.nanoseconds >= best.clustering.nanoseconds {
            break;
        }
        best = next;
    }

    // The last pass may have left out an end of a declined move, or made the move after all.
    let nodes: HashMap<_, _> = best.nodes.iter().map(|node| (node.entry, node)).collect();
    declined.retain(|it| {
        let reads = |each: &Use| each.reads && each.overlaps(&it.uses[0]);
        nodes.contains_key(&it.entries[0])
            && (nodes.get(&it.entries[1])).is_some_and(|node| node.uses.iter().any(reads))
    });

    let arranger = run.arranger(&best.readers);
    let (mut schedule, live) = complete(arranger, best.clustering.launches, after)?;
    let launches = schedule.kernels().enumerate();
    let launch_of: HashMap<_, _> = launches
        .flat_map(|(launch, kernel)| {
            kernel
                .entries()
                .into_iter()
                .map(move |entry| (entry, launch))
        })
        .collect();
    // Within one launch, the reason why a value is in memory is given with its buffer.
    declined.retain(|it| launch_of.get(&it.entries[0]) != launch_of.get(&it.entries[1]));
    schedule
        .findings
        .extend([best.clustering.refusals, declined, best.dropped].concat());
    Ok((schedule, live))
}

/// What all trials on a run share.
struct Run<'s, 'a, 'ctx> {
    cx: &'s Compilation<'a, 'ctx>,
    model: &'s Model<'s, 'a, 'ctx>,
    after: &'s Live,
    precedents: Precedents,
}

impl<'a, 'ctx> Run<'_, 'a, 'ctx> {
    fn arranger<'s>(&'s self, readers: &'s Readers) -> Arranger<'s, 'a, 'ctx> {
        Arranger {
            cx: self.cx,
            model: self.model,
            readers,
            precedents: &self.precedents,
        }
    }
}

/// The nodes of a run after some moves, and how they are best grouped.
struct Trial<'ctx> {
    nodes: Vec<Rc<Node<'ctx>>>,
    readers: Readers,
    clustering: Clustering<'ctx>,
    dropped: Vec<Finding>,
}

impl<'ctx> Trial<'ctx> {
    fn new(
        run: &Run<'_, '_, 'ctx>,
        nodes: &[Rc<Node<'ctx>>],
        mut dropped: Vec<Finding>,
    ) -> Result<Self, Error> {
        let nodes = drop_dead(run.cx, nodes, run.after, &mut dropped)?;
        let readers = Readers::new(run.cx, &nodes, run.after);
        let clustering = cluster(run.arranger(&readers), &nodes)?;
        Ok(Self {
            nodes,
            readers,
            clustering,
            dropped,
        })
    }
}

/// Completes each launch from the last on, and halves one that turns out to pass a limit.
fn complete<'ctx>(
    arranger: Arranger<'_, '_, 'ctx>,
    mut launches: Vec<Proposal<'ctx>>,
    after: &Live,
) -> Result<(Schedule, Live), Error> {
    let (cx, mut schedule, mut live) = (arranger.cx, Schedule::default(), after.clone());
    while let Some(mut launch) = launches.pop() {
        let first = launch.members[0].node.clone();
        if first.is_external() {
            live.step_back(cx, &first, |_| true);
            schedule.steps.push(Scheduled::External(first.entry));
            continue;
        }
        drop_forwarded_stores(arranger, &mut launch, &live, &mut schedule.findings)?;
        let arranged = match launch.arrangement {
            Some(known) => Ok(known),
            None => arranger
                .arrange(&launch.members)?
                .map_err(|refusal| refusal.cause),
        };
        let mut members = launch.members;
        match arranged.and_then(|it| Ok((storage::complete(cx, &it.fusion, &live)?, it.fusion))) {
            Ok((done, fusion)) => {
                for (stage, placed) in fusion.stages().iter().enumerate().rev() {
                    live.step_back(cx, &placed.node, |id| {
                        !done.promoted.contains(&FusedUse { stage, id })
                    });
                }
                schedule.findings.extend(done.findings);
                schedule.steps.push(Scheduled::Kernel(done.kernel));
            }
            Err(cause) if members.len() == 1 => {
                return Err(Error::at(
                    first.entry,
                    cx.step(first.entry),
                    explain::passed_limit(&cause),
                ));
            }
            Err(cause) => {
                let second = members.split_off(members.len() / 2);
                let entries = [&members[members.len() - 1], &second[0]].map(|it| it.node.entry);
                schedule
                    .findings
                    .push(Finding::new(cause, []).between(entries));
                launches.extend([members, second].map(Proposal::new));
            }
        }
    }
    schedule.steps.reverse();
    Ok((schedule, live))
}

/// A host and its guest hand their value over in a register, and store it too. This leaves the
/// store out where nobody else reads it.
fn drop_forwarded_stores<'ctx>(
    arranger: Arranger<'_, '_, 'ctx>,
    launch: &mut Proposal<'ctx>,
    after: &Live,
    findings: &mut Vec<Finding>,
) -> Result<(), Error> {
    if launch
        .members
        .iter()
        .all(|member| member.node.entries.len() == 1)
    {
        return Ok(());
    }
    let (cx, mut live) = (arranger.cx, after.clone());
    let (mut members, mut dropped) = (launch.members.clone(), Vec::new());
    for member in members.iter_mut().rev() {
        let mut own = Vec::new();
        if member.node.entries.len() > 1
            && let [lean] = &drop_dead(cx, std::slice::from_ref(&member.node), &live, &mut own)?[..]
        {
            member.node = lean.clone();
            dropped.extend(own.into_iter().map(|it| Finding {
                cause: Cause::Forwarded,
                ..it
            }));
        }
        live.step_back(cx, &member.node, |_| true);
    }
    if !dropped.is_empty()
        && let Ok(arrangement) = arranger.arrange(&members)?
    {
        *launch = Proposal {
            members,
            arrangement: Some(arrangement),
        };
        findings.extend(dropped);
    }
    Ok(())
}
