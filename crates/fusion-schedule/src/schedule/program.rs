//! The plan as nodes and loops, and the bytes that are its results.

use std::collections::HashSet;
use std::rc::Rc;

use fusion_plan::{BufferId, Step, Temporary};

use super::bytes::Bytes;
use super::node::{Node, Region, Use};
use super::wording;
use crate::session::Session;
use crate::stage::{Binding, Specialized};
use crate::{EntryId, Error};

pub(crate) struct Program<'a, 'ctx> {
    pub parts: Vec<Part<'a, 'ctx>>,
    /// One for each entry.
    pub nodes: Vec<Rc<Node<'a, 'ctx>>>,
    /// The bytes that somebody may read after the plan.
    pub results: Bytes,
    /// The buffers whose addresses a launch may keep. They count as results.
    pub escaped: HashSet<BufferId>,
}

pub(crate) enum Part<'a, 'ctx> {
    /// Nodes that follow each other, among which launches may move and fuse.
    Run(Vec<Rc<Node<'a, 'ctx>>>),
    Repeat(u64, Vec<Self>),
}

impl<'a, 'ctx> Program<'a, 'ctx> {
    pub(crate) fn new(
        session: &Session<'a, 'ctx>,
        specialized: &Specialized<'ctx>,
    ) -> Result<Self, Error> {
        let plan = session.plan;
        let kept = specialized
            .entries
            .iter()
            .flatten()
            .flat_map(|(stage, bindings)| {
                stage.summary.escaping.iter().map(|&param| bindings[param])
            });
        let escaped: HashSet<_> = kept
            .filter_map(|binding| {
                if let Binding::Buffer(buffer) = binding {
                    Some(buffer)
                } else {
                    None
                }
            })
            .collect();
        let mut results = Bytes::default();
        for (index, buffer) in plan.buffers.iter().enumerate() {
            let (id, size) = (BufferId(index), buffer.ty.size());
            results.insert(id, 0..buffer.bytes());
            match &buffer.temporary {
                _ if escaped.contains(&id) => {}
                Temporary::No => {}
                Temporary::Whole => results.remove(id, 0..buffer.bytes()),
                Temporary::Parts(parts) => parts
                    .iter()
                    .for_each(|part| results.remove(id, part.start * size..part.end * size)),
            }
        }

        let mut nodes = Vec::new();
        for (index, (step, specialized)) in plan.entries().zip(&specialized.entries).enumerate() {
            let (stage, bindings) = specialized.clone().unzip();
            let mut node = Node::new(
                session,
                EntryId(index + 1),
                step,
                stage,
                bindings.unwrap_or_default(),
            );
            add_unknown_uses(session, &mut node, &results)?;
            nodes.push(Rc::new(node));
        }
        let mut parts = Vec::new();
        gather(&plan.steps, &mut nodes.iter().cloned(), &mut parts);
        Ok(Self {
            parts,
            nodes,
            results,
            escaped,
        })
    }
}

/// Adds what an external step or a stage that is not understood may touch, and checks the bounds
/// of any other.
fn add_unknown_uses<'ctx>(
    session: &Session<'_, 'ctx>,
    node: &mut Node<'_, 'ctx>,
    results: &Bytes,
) -> Result<(), Error> {
    let anywhere = |region, reads, writes| Use::anywhere(session, region, [1; 3], reads, writes);
    if let Step::External { reads, writes, .. } = node.step {
        node.uses.extend(
            reads
                .iter()
                .map(|&buffer| anywhere(Region::Buffer(buffer), true, false)),
        );
        node.uses.extend(
            writes
                .iter()
                .map(|&buffer| anywhere(Region::Buffer(buffer), false, true)),
        );
        node.uses.push(anywhere(Region::Output, true, true));
    } else if node.kernel().summary.unknown.is_some() {
        // The caller may have put the address of any result in memory, but not of a temporary.
        let buffers = session
            .plan
            .buffers
            .iter()
            .enumerate()
            .map(|(index, buffer)| (BufferId(index), buffer));
        let reachable = buffers.filter(|&(id, buffer)| {
            results.count_in(id, &(0..buffer.bytes())) > 0
                || node.bindings.contains(&Binding::Buffer(id))
        });
        let variables = session
            .module
            .globals()
            .into_iter()
            .filter(|global| !global.is_constant())
            .map(Region::Variable);
        node.uses = reachable
            .map(|(id, _)| Region::Buffer(id))
            .chain(variables)
            .chain([Region::Output])
            .map(|region| anywhere(region, true, true))
            .collect();
    } else if !node.uses.iter().any(|each| each.region == Region::Output) {
        // One that prints or traps may end before it gets to the access.
        for each in node.uses.iter().filter(|each| {
            each.is_plain
                || node
                    .access(each)
                    .is_some_and(|access| access.instruction.is_atomic())
        }) {
            if let Some(byte) = session.prover.stray_byte(each.footprint) {
                return Err(Error::at(
                    node.entry,
                    node.step,
                    wording::out_of_bounds(session, node, each, byte),
                ));
            }
        }
    }
    Ok(())
}

fn gather<'a, 'ctx>(
    steps: &[Step],
    nodes: &mut dyn Iterator<Item = Rc<Node<'a, 'ctx>>>,
    parts: &mut Vec<Part<'a, 'ctx>>,
) {
    for step in steps {
        match (step, parts.last_mut()) {
            (Step::Repeat { count: 1, body }, _) => gather(body, nodes, parts),
            (Step::Repeat { count, body }, _) => {
                let mut inner = Vec::new();
                gather(body, nodes, &mut inner);
                if *count > 0 {
                    parts.push(Part::Repeat(*count, inner));
                }
            }
            (_, Some(Part::Run(run))) => run.extend(nodes.next()),
            _ => parts.push(Part::Run(nodes.next().into_iter().collect())),
        }
    }
}
