//! What a plan's entries touch, and what it costs before and after.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use crate::compilation::Compilation;
use crate::entry::name_of;
use crate::graph::{Node, Part, Program, traffic};
use crate::schedule::Scheduled;
use crate::uses::Use;
use crate::{Entry, Obstacle, Totals};

pub(super) fn entries(cx: &Compilation, program: &Program) -> Vec<Entry> {
    let entry = |node: &Rc<Node>| {
        let names = |writes: bool| {
            let uses = node
                .uses
                .iter()
                .filter(|each| if writes { each.writes } else { each.reads });
            uses.filter_map(|each| each.buffer())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .map(|buffer| cx.plan.buffers[buffer.0].name.clone())
                .collect::<Vec<_>>()
        };
        let scalars = (node.sets.iter()).map(|id| cx.plan.scalars[id.0].name.clone());
        Entry {
            id: node.entry,
            name: name_of(cx.step(node.entry)).to_owned(),
            label: cx.labels.of(node.entry).to_owned(),
            reads: names(false),
            writes: [names(true), scalars.collect()].concat(),
            obstacle: node.obstacle().filter(|it| *it != Obstacle::External),
        }
    };
    program.nodes.iter().map(entry).collect()
}

pub(super) fn before(parts: &[Part]) -> Totals {
    parts
        .iter()
        .fold(Totals::default(), |all, part| match part {
            Part::Run(nodes) => {
                nodes
                    .iter()
                    .filter(|node| !node.is_external())
                    .fold(all, |all, node| {
                        all.plus(
                            1,
                            Totals {
                                launches: 1,
                                bytes: traffic(node.uses.iter()),
                            },
                        )
                    })
            }
            Part::Repeat(count, body) => all.plus(*count, before(body)),
        })
}

pub(super) fn after(steps: &[Scheduled]) -> Totals {
    steps
        .iter()
        .fold(Totals::default(), |all, step| match step {
            Scheduled::Kernel(kernel) => all.plus(
                1,
                Totals {
                    launches: 1,
                    bytes: traffic(without_handed_on(&kernel.in_memory).into_iter()),
                },
            ),
            Scheduled::External(_) => all,
            Scheduled::Repeat(count, body) => all.plus(*count, after(body)),
        })
}

/// A launch's uses, but for each load of just what an earlier entry of it has stored. A result that
/// later stages use is stored and not fetched again.
fn without_handed_on(uses: &[Use]) -> Vec<&Use> {
    let mut stored = HashMap::new();
    let is_made = |each: &&Use| {
        let place = (each.region, each.footprint);
        if each.writes && each.is_plain {
            stored.entry(place).or_insert(each.entry);
        }
        each.writes || !each.is_plain || stored.get(&place).is_none_or(|&by| by == each.entry)
    };
    uses.iter().filter(is_made).collect()
}
