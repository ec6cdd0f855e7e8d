//! The plan as nodes and loops, and the bytes that are its results.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use fusion_plan::{BufferId, Init, Step, Temporary};

use super::bytes::Bytes;
use super::node::Node;
use crate::compilation::Compilation;
use crate::instance::{Binding, Specialized};
use crate::round::Sample;
use crate::unwritten::{Unwritten, Write};
use crate::uses::{Region, Use, in_round};
use crate::{EntryId, Error};

pub(crate) struct Program<'ctx> {
    pub parts: Vec<Part<'ctx>>,
    /// One for each entry.
    pub nodes: Vec<Rc<Node<'ctx>>>,
    /// The bytes that somebody may read after the plan.
    pub results: Bytes,
    /// The buffers whose addresses a launch may keep. They count as results.
    pub escaped: HashSet<BufferId>,
}

pub(crate) enum Part<'ctx> {
    /// Nodes that follow each other, among which launches may move and fuse.
    Run(Vec<Rc<Node<'ctx>>>),
    Repeat(u64, Vec<Self>),
}

impl<'ctx> Part<'ctx> {
    /// In the order of the text.
    fn nodes(&self) -> Vec<&Node<'ctx>> {
        match self {
            Self::Run(nodes) => nodes.iter().map(|node| &**node).collect(),
            Self::Repeat(_, body) => body.iter().flat_map(Self::nodes).collect(),
        }
    }
}

impl<'ctx> Program<'ctx> {
    pub(crate) fn new(
        cx: &Compilation<'_, 'ctx>,
        specialized: &Specialized<'ctx>,
    ) -> Result<Self, Error> {
        let plan = cx.plan;
        let kept = specialized
            .entries
            .iter()
            .flatten()
            .flat_map(|(instance, bindings)| {
                instance
                    .summary
                    .escaping
                    .iter()
                    .map(|&param| bindings[param])
            });
        let escaped: HashSet<_> = kept.filter_map(Binding::buffer).collect();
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
        for (index, specialized) in specialized.entries.iter().enumerate() {
            let (instance, bindings) = specialized.clone().unzip();
            let mut node = Node::new(
                cx,
                EntryId(index + 1),
                instance,
                bindings.unwrap_or_default(),
            );
            add_unknown_uses(cx, &mut node, &results)?;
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

    /// Whether somebody may read after the plan what a use touches.
    pub(crate) fn is_result(&self, each: &Use) -> bool {
        (each.buffer()).is_some_and(|buffer| self.results.count_in(buffer, &each.bytes) > 0)
    }

    pub(crate) fn unwritten(&self, cx: &Compilation) -> Unwritten {
        let buffers = (0..).map(BufferId).zip(&cx.plan.buffers);
        let undefined = buffers.filter(|(_, buffer)| buffer.init == Init::Undefined);
        let mut unwritten = Unwritten(undefined.map(|(id, _)| (id, Vec::new())).collect());
        for part in &self.parts {
            let nodes = part.nodes();
            let first = nodes.first().filter(|_| matches!(part, Part::Repeat(..)));
            for each in (nodes.iter().flat_map(|node| &node.uses)).filter(|it| it.writes) {
                if let Some(writes) = each.buffer().and_then(|it| unwritten.0.get_mut(&it)) {
                    writes.push(Write {
                        entry: each.entry,
                        loop_start: first.map(|node| node.entry),
                        bytes: each.bytes.clone(),
                    });
                }
            }
        }
        unwritten
    }

    /// The buffers that the fused plan keeps: those that its launches are `given`, and those that
    /// the caller sees.
    pub(crate) fn kept_buffers(
        &self,
        cx: &Compilation,
        given: &BTreeSet<BufferId>,
    ) -> Vec<BufferId> {
        let externals = self.nodes.iter().filter(|node| node.is_external());
        let external: HashSet<_> = externals
            .flat_map(|node| &node.uses)
            .filter_map(Use::buffer)
            .collect();
        let stays = |id: &BufferId| {
            let is_result = self
                .results
                .count_in(*id, &(0..cx.plan.buffers[id.0].bytes()))
                > 0;
            !cx.fuses || is_result || given.contains(id) || external.contains(id)
        };
        (0..cx.plan.buffers.len())
            .map(BufferId)
            .filter(stays)
            .collect()
    }
}

/// Adds what an external step or an instance that is not understood may touch, and checks the bounds
/// of any other.
fn add_unknown_uses<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    node: &mut Node<'ctx>,
    results: &Bytes,
) -> Result<(), Error> {
    let (entry, step) = (node.entry, cx.step(node.entry));
    let anywhere = |region, reads, writes| Use::anywhere(cx, entry, region, reads, writes);
    if let Step::External {
        name,
        reads,
        writes,
    } = step
    {
        node.sets = cx.plan.scalars_set_by(name).collect();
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
    } else if node.is_external() {
        // A launch that does nothing.
    } else if node.instance().summary.unknown.is_some() {
        // The caller may have put the address of any result in memory, but not of a temporary.
        let buffers = cx
            .plan
            .buffers
            .iter()
            .enumerate()
            .map(|(index, buffer)| (BufferId(index), buffer));
        let reachable = buffers.filter(|&(id, buffer)| {
            results.count_in(id, &(0..buffer.bytes())) > 0
                || node.bindings.contains(&Binding::Buffer(id))
        });
        let variables = (cx.variables.indices()).map(Region::Variable);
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
            if let Some(byte) = cx.prover.stray_byte(each.footprint) {
                return Err(Error::at(entry, step, out_of_bounds(cx, each, byte)));
            }
            for (sample, which) in [(Sample::First, "first"), (Sample::Last, "last")] {
                let footprint = in_round(cx, each.footprint, sample);
                if let Some(byte) = footprint.and_then(|it| cx.prover.stray_byte(it)) {
                    let problem = out_of_bounds(cx, each, byte);
                    return Err(Error::at(
                        entry,
                        step,
                        format!("in the {which} round, {problem}"),
                    ));
                }
            }
        }
    }
    Ok(())
}

fn out_of_bounds(cx: &Compilation, each: &Use, byte: i64) -> String {
    let place = each
        .place_in_source()
        .map_or_else(String::new, |it| format!(" at {it}"));
    let (access, size) = (each.describe(cx), cx.prover.footprint(each.footprint).limit);
    format!(
        "out of bounds: it {access}{place}, which reaches byte {byte} of a buffer of {size} bytes; \
         enlarge the buffer, shrink the range or guard the access"
    )
}

fn gather<'ctx>(
    steps: &[Step],
    nodes: &mut dyn Iterator<Item = Rc<Node<'ctx>>>,
    parts: &mut Vec<Part<'ctx>>,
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
            (_, last) => {
                let is_launch = matches!(step, Step::Launch(_));
                match (
                    nodes.next().filter(|it| !(is_launch && it.is_external())),
                    last,
                ) {
                    (None, _) => {}
                    (Some(node), Some(Part::Run(run))) => run.push(node),
                    (Some(node), _) => parts.push(Part::Run(vec![node])),
                }
            }
        }
    }
}
