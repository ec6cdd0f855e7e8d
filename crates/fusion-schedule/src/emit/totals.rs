//! What a plan's entries touch, and what it costs before and after.

use std::collections::BTreeSet;

use crate::schedule::{Item, Part, Program, traffic};
use crate::session::Session;
use crate::{Entry, Totals};

pub(super) fn entries(session: &Session, program: &Program) -> Vec<Entry> {
    let entry = |node: &std::rc::Rc<crate::schedule::Node>| {
        let names = |writes: bool| {
            let uses = node
                .uses
                .iter()
                .filter(|each| if writes { each.writes } else { each.reads });
            uses.filter_map(|each| each.buffer())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .map(|buffer| session.plan.buffers[buffer.0].name.clone())
                .collect()
        };
        Entry {
            id: node.entry,
            name: crate::report::name_of(node.step).to_owned(),
            reads: names(false),
            writes: names(true),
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
                    .filter(|node| node.stage.is_some())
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

pub(super) fn after(items: &[Item]) -> Totals {
    items
        .iter()
        .fold(Totals::default(), |all, item| match item {
            Item::Kernel(kernel) => all.plus(
                1,
                Totals {
                    launches: 1,
                    bytes: kernel.traffic(),
                },
            ),
            Item::External(_) => all,
            Item::Repeat(count, body) => all.plus(*count, after(body)),
        })
}
