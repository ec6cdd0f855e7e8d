//! The proof that some nodes can run one after the other in each item of a frame.
//!
//! Every two accesses with a write among them must meet only within one item, or within one group
//! with a barrier between them. With groups of 64, after a write of `t[x]`:
//!
//! | A read of | Meets it | So |
//! |---|---|---|
//! | `t[x]` | in the same item | they fuse |
//! | `t[x ^ 1]` | in the same group | they fuse, with a barrier |
//! | `t[x + 1]` | across groups | they do not |

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use fusion_core::{NdRange, Remapper};
use fusion_prove::{FootprintId, Scope};
use index_vec::IndexVec;

use super::frame::Frame;
use super::member::Member;
use crate::Cause;
use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::Node;
use crate::summary::Access;
use crate::uses::{Region, Use, UseId};

/// A use in a fusion: the position of its stage, and its place in that node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FusedUse {
    pub stage: usize,
    pub id: UseId,
}

/// Two uses that can meet at a byte.
#[derive(Clone, Copy)]
pub(crate) struct Link {
    pub earlier: FusedUse,
    pub later: FusedUse,
    pub scope: Scope,
}

/// A member, and where it lies in the frame.
pub(crate) struct PlacedStage<'ctx> {
    pub node: Rc<Node<'ctx>>,
    pub partition: usize,
    pub remapper: Remapper,
    /// The links that a barrier before this stage orders. There is none without them.
    pub barrier: Vec<Link>,
    /// One link from an earlier stage, if there is any.
    pub link: Option<Link>,
    /// The node's uses, by the items of the frame. Those of memory that no member writes are left as
    /// they were, since nothing is asked about them.
    footprints: IndexVec<UseId, FootprintId>,
}

/// Nodes that are proved to share a launch. Nothing can change one after its proof.
pub(crate) struct Fusion<'ctx> {
    frame: NdRange,
    stages: Vec<PlacedStage<'ctx>>,
}

impl<'ctx> Fusion<'ctx> {
    /// Proves that compatible members can run in a frame, or names two uses that forbid it.
    pub(crate) fn prove(
        cx: &Compilation,
        members: &[Member<'ctx>],
        frame: &Frame,
    ) -> Result<Self, Finding> {
        let mut fusion = Self {
            frame: frame.range,
            stages: Vec::new(),
        };
        let uses = members.iter().flat_map(|member| &member.node.uses);
        let written: HashSet<_> = uses.filter(|it| it.writes).map(|it| it.region).collect();
        let (mut earlier, mut seen, mut last_barrier) = (HashMap::new(), HashSet::new(), 0);
        for (stage, (member, &remapper)) in members.iter().zip(&frame.remappers).enumerate() {
            let uses = &member.node.uses;
            let moved = |each: &Use| match each.access {
                Some(_) if written.contains(&each.region) => cx.remapped(each.footprint, &remapper),
                _ => each.footprint,
            };
            fusion.stages.push(PlacedStage {
                node: member.node.clone(),
                partition: member.partition,
                remapper,
                barrier: Vec::new(),
                link: None,
                footprints: uses.iter().map(moved).collect(),
            });
            let own = uses
                .indices()
                .filter(|&id| written.contains(&uses[id].region));
            let own: Vec<_> = own.map(|id| FusedUse { stage, id }).collect();
            let links = fusion.links(cx, &earlier, &own)?;

            // A barrier as late as possible also serves the most links that are still to come.
            let in_group = links.iter().filter(|link| link.scope == Scope::Group);
            if in_group
                .clone()
                .any(|link| link.earlier.stage >= last_barrier)
            {
                last_barrier = stage;
            }
            fusion.stages[last_barrier].barrier.extend(in_group);
            fusion.stages[stage].link = (links.into_iter())
                .max_by_key(|link| (fusion.used(link.later).reads, link.earlier.stage));
            // Of equal earlier uses, the latest is enough: what orders it orders the others.
            for id in own {
                let same_region: &mut Vec<_> = earlier.entry(fusion.used(id).region).or_default();
                if !seen.insert(fusion.signature(id)) {
                    same_region.retain(|&old| fusion.signature(old) != fusion.signature(id));
                }
                same_region.push(id);
            }
        }
        // Partitions are whole groups, but every group passes every barrier.
        let before = &members[..last_barrier];
        match before
            .iter()
            .find(|it| it.node.instance().summary.may_diverge)
        {
            Some(Member { node, .. }) => Err(Finding::new(
                Cause::Divergence { entry: node.entry },
                [node.entry, members[last_barrier].node.entry],
            )),
            None => Ok(fusion),
        }
    }

    /// How the uses of the newest stage meet earlier ones, if all meet within a group.
    fn links(
        &self,
        cx: &Compilation,
        earlier: &HashMap<Region, Vec<FusedUse>>,
        own: &[FusedUse],
    ) -> Result<Vec<Link>, Finding> {
        let (mut links, mut asked) = (Vec::new(), HashSet::new());
        for &later in own.iter().filter(|&&id| asked.insert(self.signature(id))) {
            let used = self.used(later);
            for &earlier in earlier.get(&used.region).into_iter().flatten() {
                let first = self.used(earlier);
                if !first.conflicts(used) || (planted!(cx, IgnoreWriteAfterRead) && !first.writes) {
                    continue;
                }
                let [from, to] = [earlier, later].map(|id| self.footprint(id));
                let cause = match cx.prover.scope(from, to, self.frame.local()) {
                    Scope::None => continue,
                    scope @ (Scope::Item | Scope::Group) => {
                        links.push(Link {
                            earlier,
                            later,
                            scope,
                        });
                        continue;
                    }
                    _ if used.region == Region::Output => Cause::OutputOrder,
                    Scope::Grid => Cause::AcrossGroups,
                    Scope::Unknown => Cause::ProofBudget,
                };
                return Err(Finding::about(cause, [first, used]));
            }
        }
        Ok(links)
    }

    /// Equal for uses that meet the same others in the same way.
    fn signature(&self, id: FusedUse) -> (Region, FootprintId, bool) {
        (
            self.used(id).region,
            self.footprint(id),
            self.used(id).writes,
        )
    }

    /// The same stages over another frame, proved again.
    pub(crate) fn reframed(&self, cx: &Compilation, range: NdRange) -> Option<Self> {
        let moved = self.stages.iter().map(|stage| {
            let old = stage.remapper;
            Remapper::new(old.source(), range, old.mapping(), old.first())
        });
        let remappers = moved.collect::<Option<_>>()?;
        Self::prove(cx, &self.members(), &Frame { range, remappers }).ok()
    }

    /// The range that the stages are laid over.
    pub(crate) fn frame(&self) -> NdRange {
        self.frame
    }

    pub(crate) fn stages(&self) -> &[PlacedStage<'ctx>] {
        &self.stages
    }

    pub(crate) fn has_barrier(&self) -> bool {
        self.stages.iter().any(|stage| !stage.barrier.is_empty())
    }

    pub(crate) fn members(&self) -> Vec<Member<'ctx>> {
        let member = |stage: &PlacedStage<'ctx>| Member {
            node: stage.node.clone(),
            partition: stage.partition,
        };
        self.stages.iter().map(member).collect()
    }

    pub(crate) fn used(&self, id: FusedUse) -> &Use {
        &self.stages[id.stage].node.uses[id.id]
    }

    pub(crate) fn access(&self, id: FusedUse) -> Option<&Access<'ctx>> {
        self.stages[id.stage].node.access(self.used(id))
    }

    pub(crate) fn footprint(&self, id: FusedUse) -> FootprintId {
        self.stages[id.stage].footprints[id.id]
    }

    /// The distinct footprints of some uses.
    pub(crate) fn footprints(&self, ids: impl Iterator<Item = FusedUse>) -> Vec<FootprintId> {
        let mut footprints: Vec<_> = ids.map(|id| self.footprint(id)).collect();
        footprints.sort_unstable();
        footprints.dedup();
        footprints
    }

    pub(crate) fn use_ids(&self) -> impl Iterator<Item = FusedUse> + Clone {
        self.stages.iter().enumerate().flat_map(|(stage, placed)| {
            placed
                .footprints
                .indices()
                .map(move |id| FusedUse { stage, id })
        })
    }

    /// A finding about the two ends of a link.
    pub(crate) fn about(&self, cause: Cause, link: Link) -> Finding {
        Finding::about(cause, [self.used(link.earlier), self.used(link.later)])
    }

    /// How each stage was rewritten, and why each but the first is in the launch.
    pub(crate) fn findings(&self) -> impl Iterator<Item = Finding> {
        let moves = self
            .stages
            .iter()
            .flat_map(|stage| stage.node.findings.clone());
        let pairs = self.stages.iter().zip(&self.stages[1..]);
        let joins = pairs.map(|(before, stage)| {
            let entries = [before.node.entry, stage.node.entry];
            match stage.link {
                Some(link) if link.scope == Scope::Item => self.about(Cause::SameItem, link),
                Some(link) => self.about(Cause::SameGroup, link),
                None if before.partition == stage.partition => {
                    Finding::new(Cause::Independent, entries)
                }
                None => Finding::new(Cause::SideBySide, entries),
            }
        });
        moves.chain(joins)
    }
}
