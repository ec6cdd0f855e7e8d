//! Checks the scheduler's proofs against the accesses that a plan really makes.
//!
//! Two entries of one fused launch may conflict only within a work-item, or within a group if a
//! barrier stands between them. This finds a false proof even where the results happen to agree.
//!
//! Only a trace can excuse a dependence, never the report's lists of buffers, which come from the
//! analysis under test. A rewritten stage has other items or accesses than the plan as written, so
//! [`races`](super::races) judges it by the trace of the fused code.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;
use fusion_core::neutral::Query;
use fusion_core::{Mapping, NdRange, Remapper};
use fusion_host::Access;
use fusion_plan::{BufferId, Plan, Step};
use fusion_schedule::{Compiled, DecisionKind, EntryId, Report};

use crate::random::items::{Item, group_count, group_size, unrank};

/// A work-item of an entry, by its global id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Actor {
    entry: EntryId,
    id: [u64; 3],
}

/// Two accesses to one byte, with no write between them and at least one write among them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Dependence {
    earlier: Actor,
    later: Actor,
    buffer: BufferId,
    kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// Read after write.
    Flow,
    /// Write after read.
    Anti,
    /// Write after write.
    Output,
}

#[derive(Clone, Default)]
struct Byte {
    writer: Option<Actor>,
    /// Since that write.
    readers: Vec<Actor>,
}

/// The dependences between the launches of a plan.
#[derive(Clone)]
pub struct Dependences {
    /// `fill` and `copy` have none, since how they are spread over work-items is kfuse's choice.
    ranges: HashMap<EntryId, NdRange>,
    /// The name and the size in bytes of each buffer.
    buffers: Vec<(String, u64)>,
    found: BTreeSet<Dependence>,
    /// Who writes to which buffer.
    writers: HashSet<(Actor, BufferId)>,
}

impl Dependences {
    pub fn new(plan: &Plan) -> Result<Self> {
        let mut ranges = HashMap::new();
        for (number, step) in (1..).zip(plan.entries()) {
            if let Step::Launch(launch) = step {
                let range = NdRange::new(&launch.global, launch.local.as_deref(), &launch.offset)?;
                ranges.insert(EntryId(number), range);
            }
        }
        Ok(Self {
            ranges,
            buffers: (plan.buffers.iter().map(|it| (it.name.clone(), it.bytes()))).collect(),
            found: BTreeSet::new(),
            writers: HashSet::new(),
        })
    }

    /// Adds those of one run.
    pub fn add(&mut self, trace: &[Access]) {
        // A loop's next round is another launch, whatever is fused within a round.
        for round in trace.chunk_by(|earlier, later| earlier.launch <= later.launch) {
            let mut memory: Vec<_> = (self.buffers.iter())
                .map(|&(_, size)| vec![Byte::default(); size as usize])
                .collect();
            for access in round {
                let bytes = &mut memory[access.buffer.0][access.offset as usize..];
                for byte in &mut bytes[..access.length as usize] {
                    self.touch(byte, access);
                }
            }
        }
    }

    fn touch(&mut self, byte: &mut Byte, access: &Access) {
        let later = Actor {
            entry: EntryId(access.launch),
            id: access.item,
        };
        let mut depend = |earlier: Actor, kind| {
            let is_launch = |actor: Actor| self.ranges.contains_key(&actor.entry);
            if earlier.entry != later.entry && is_launch(earlier) && is_launch(later) {
                let buffer = access.buffer;
                self.found.insert(Dependence {
                    earlier,
                    later,
                    buffer,
                    kind,
                });
            }
        };
        if let Some(writer) = byte.writer {
            depend(
                writer,
                if access.write {
                    Kind::Output
                } else {
                    Kind::Flow
                },
            );
        }
        if access.write {
            byte.readers
                .drain(..)
                .for_each(|reader| depend(reader, Kind::Anti));
            byte.writer = Some(later);
            self.writers.insert((later, access.buffer));
        } else if byte.readers.last() != Some(&later) {
            byte.readers.push(later);
        }
    }

    /// Whether running each item's entries back to back would be wrong.
    pub fn has_hazard(&self) -> bool {
        let number = |actor: Actor| {
            let range = &self.ranges[&actor.entry];
            Item::with_id(range, actor.id).number(range)
        };
        (self.found.iter()).any(|dependence| number(dependence.earlier) != number(dependence.later))
    }

    /// Leaves out those that `unfused` lacks, the dependences of the plan in `compiled`.
    /// The optimizer makes a load only in the items that use it, and deletes a store that changes
    /// nothing.
    pub fn confirmed_by(&self, unfused: &Self, compiled: &Compiled) -> Self {
        let moved = |actor: Actor| {
            let mut launches = (1..).zip(&compiled.placements);
            let (number, stages) = launches.find(|(_, it)| it[0].entry == actor.entry)?;
            let remapper = &stages[0].remapper;
            let item = self.fused_item(actor, remapper);
            Some(Actor {
                entry: EntryId(number),
                id: item.answer(&remapper.fused(), Query::GlobalId),
            })
        };
        let mut confirmed = self.clone();
        confirmed.found.retain(|&dependence| {
            let ends = moved(dependence.earlier).zip(moved(dependence.later));
            let name = &self.buffers[dependence.buffer.0].0;
            let buffer = unfused.buffers.iter().position(|it| it.0 == *name);
            let remains = |(earlier, later)| {
                buffer
                    .map(BufferId)
                    .is_some_and(|buffer| match dependence.kind {
                        Kind::Output => [earlier, later]
                            .iter()
                            .all(|&actor| unfused.writers.contains(&(actor, buffer))),
                        kind => unfused.found.contains(&Dependence {
                            earlier,
                            later,
                            buffer,
                            kind,
                        }),
                    })
            };
            ends.is_none_or(remains)
        });
        confirmed
    }

    pub fn check(&self, plan: &Plan, compiled: &Compiled) -> Result<(), String> {
        let report = &compiled.report;
        for (launch, placements) in report.launches.iter().zip(&compiled.placements) {
            let stages = || placements.iter().filter(|stage| !stage.rewritten);
            let stage = |actor: Actor| stages().find(|stage| stage.entry == actor.entry);
            for dependence in &self.found {
                let Dependence {
                    earlier,
                    later,
                    buffer,
                    kind,
                } = *dependence;
                let Some((from, to)) = stage(earlier).zip(stage(later)) else {
                    continue;
                };
                let first = self.fused_item(earlier, &from.remapper);
                let second = self.fused_item(later, &to.remapper);
                let has_barrier = from.barriers_before < to.barriers_before;
                let is_ordered = first == second || (has_barrier && first.group == second.group);
                let buffer = &plan.buffers[buffer.0].name;
                // Where each item or group has its own copy, only the flow of values is left.
                if !is_ordered && (kind == Kind::Flow || !is_copied(buffer, report)) {
                    return Err(format!(
                        "`{}` does not order the {kind:?} dependence on `{buffer}` from item {:?} \
                         of entry {} to item {:?} of entry {}",
                        launch.kernel, earlier.id, earlier.entry, later.id, later.entry
                    ));
                }
            }
        }
        Ok(())
    }

    /// Who plays a source item, by the definition of the two mappings.
    fn fused_item(&self, actor: Actor, remapper: &Remapper) -> Item {
        let (source, fused) = (remapper.source(), remapper.fused());
        // The remapper's source may have adopted a group size.
        let offset = self.ranges[&actor.entry].offset();
        let position = [0, 1, 2].map(|axis| actor.id[axis] - offset[axis]);
        let item = Item::with_id(&source.without_offset(), position);
        match remapper.mapping() {
            Mapping::Items => Item::numbered(&fused, remapper.first() + item.number(&source)),
            Mapping::Groups => Item {
                group: unrank(
                    remapper.first() + item.group_number(&source),
                    group_count(&fused),
                ),
                local: unrank(item.local_number(&source), group_size(&fused)),
            },
        }
    }
}

/// Whether the report moves a buffer out of global memory. Accesses that stay there all the same
/// are in the trace of the fused code.
fn is_copied(buffer: &String, report: &Report) -> bool {
    report.decisions.iter().any(|decision| {
        matches!(decision.kind, DecisionKind::Private | DecisionKind::Local)
            && decision.buffer.as_ref() == Some(buffer)
    })
}
