//! Completes a proved layout: promotions, local memory, barriers, parameters and the range.

use std::collections::HashMap;

use fusion_core::neutral::Fences;
use fusion_core::{Mapping, NdRange, Owner, Promotion, Remapper, Scratch, ScratchId};

use fusion_plan::BufferId;

use super::layout::{Layout, UseId};
use super::live::Live;
use super::node::{Use, traffic};
use super::place::{self, Home, Span};
use super::resources::{self, Locals, Need};
use super::{frame, wording};
use crate::Decision;
use crate::session::Session;
use crate::stage::Binding;

/// All that there is to know about one fused launch.
pub(crate) struct Kernel<'a, 'ctx> {
    pub layout: Layout<'a, 'ctx>,
    /// What is launched.
    pub range: NdRange,
    /// The buffers and scalars that it is given.
    pub parameters: Vec<Binding>,
    pub scratch: Vec<Scratch>,
    pub promotions: HashMap<UseId, Promotion<'ctx>>,
    /// For each stage, the scratch memory for its local bindings in order.
    pub locals: Vec<Vec<ScratchId>>,
    /// For each stage, the barrier before it.
    pub barriers: Vec<Option<Fences>>,
    /// The buffers that are not promoted only because they do not fit.
    pub oversized: Vec<BufferId>,
    pub decisions: Vec<Decision>,
}

impl<'a, 'ctx> Kernel<'a, 'ctx> {
    /// Fails with the limit that the launch would pass. A launch of one stage never does: it asks
    /// no more than the original.
    pub(super) fn new(
        session: &Session<'_, 'ctx>,
        layout: Layout<'a, 'ctx>,
        after: &Live,
    ) -> Result<Self, String> {
        let stages = layout.stages.len();
        let mut kernel = Self {
            range: layout.frame,
            layout,
            parameters: Vec::new(),
            scratch: Vec::new(),
            promotions: HashMap::new(),
            locals: vec![Vec::new(); stages],
            barriers: vec![None; stages],
            oversized: Vec::new(),
            decisions: Vec::new(),
        };
        let mut needs = Vec::new();
        for (stage, laid) in kernel.layout.stages.iter().enumerate() {
            for binding in &laid.node.bindings {
                if let Binding::Local { bytes, alignment } = *binding {
                    needs.push(Need {
                        bytes,
                        alignment,
                        first: stage,
                        last: stage,
                    });
                }
            }
        }
        let own_needs = needs.len();
        let promoted = if session.fuses {
            kernel.choose_homes(session, after, &mut needs)
        } else {
            Vec::new()
        };

        let room = resources::local_room(session, &kernel.layout);
        let locals = Locals::allocate(&kernel.layout, &needs, room);
        if stages > 1 && locals.bytes() > room {
            return Err(format!(
                "the kernel would take {} bytes of local memory, and the target allows {}",
                locals.bytes() + (session.limits.local_bytes - room),
                session.limits.local_bytes
            ));
        }
        kernel.scratch.clone_from(&locals.arrays);
        needs
            .iter()
            .zip(&locals.given)
            .take(own_needs)
            .for_each(|(need, &array)| kernel.locals[need.first].push(array));
        let mut arrays = locals.given[own_needs..].iter().copied();
        for (span, home) in promoted {
            let scratch = (home.owner == Owner::Group)
                .then(|| arrays.next())
                .flatten()
                .unwrap_or_else(|| {
                    kernel.scratch.push(Scratch {
                        owner: Owner::Item,
                        bytes: home.bytes,
                        alignment: alignment(home.bytes),
                    });
                    ScratchId(kernel.scratch.len() - 1)
                });
            for (id, slot) in span.uses.into_iter().zip(home.slots) {
                let access = kernel.layout.stages[id.stage]
                    .node
                    .access(kernel.layout.used(id));
                kernel.promotions.extend(access.map(|access| {
                    (
                        id,
                        Promotion {
                            access: access.instruction,
                            operand: access.operand,
                            scratch,
                            slot,
                        },
                    )
                }));
            }
        }
        kernel.place_barriers(session, &locals.barriers)?;
        kernel.list_parameters();
        if let Some(why) =
            resources::too_many_parameters(session, kernel.parameters.len()).filter(|_| stages > 1)
        {
            return Err(why);
        }
        if kernel.layout.stages[0].node.why_alone().is_none() {
            if session.fuses {
                kernel.trim(session);
            }
            kernel.range =
                frame::launch_range(kernel.layout.frame, &session.limits).unwrap_or(kernel.range);
        }
        Ok(kernel)
    }

    /// The uses that still go to global memory.
    pub(crate) fn uses_in_memory(&self) -> impl Iterator<Item = &Use<'ctx>> + Clone {
        self.layout
            .use_ids()
            .filter(|id| !self.promotions.contains_key(id))
            .map(|id| self.layout.used(id))
    }

    pub(crate) fn traffic(&self) -> u64 {
        traffic(self.uses_in_memory())
    }

    /// Promotes spans while they fit. Each that goes to local memory adds its need.
    fn choose_homes(
        &mut self,
        session: &Session<'_, 'ctx>,
        after: &Live,
        needs: &mut Vec<Need>,
    ) -> Vec<(Span, Home<'ctx>)> {
        let (layout, limits) = (&self.layout, &session.limits);
        let room = resources::local_room(session, layout);
        let (mut promoted, mut private) = (Vec::new(), 0);
        for span in place::spans(layout) {
            let home = place::homes(session, layout, &span, after).and_then(|homes| {
                let fits = |home: &Home| match home.owner {
                    // Single values become registers, which the backend shares out over time.
                    Owner::Item if home.bytes <= 16 => true,
                    Owner::Item => {
                        let fits = home.bytes <= limits.private_bytes - private;
                        private += if fits { home.bytes } else { 0 };
                        fits
                    }
                    Owner::Group if home.bytes > room => false,
                    Owner::Group => {
                        needs.push(Need {
                            bytes: home.bytes,
                            alignment: alignment(home.bytes),
                            first: span.uses[0].stage,
                            last: span.uses[span.uses.len() - 1].stage,
                        });
                        let fits = Locals::allocate(layout, needs, room).bytes() <= room;
                        needs.truncate(needs.len() - usize::from(!fits));
                        fits
                    }
                };
                homes.into_iter().find(fits).ok_or_else(|| {
                    self.oversized.push(span.buffer);
                    wording::TOO_LARGE.to_owned()
                })
            });
            self.decisions
                .extend(wording::placement(session, layout, &span, home.as_ref()));
            promoted.extend(home.map(|home| (span, home)));
        }
        promoted
    }

    fn place_barriers(&mut self, session: &Session, for_reuse: &[usize]) -> Result<(), String> {
        let mut has_diverged = false;
        for (stage, laid) in self.layout.stages.iter().enumerate() {
            let in_memory = laid.barrier.iter().find(|link| {
                !self.promotions.contains_key(&link.earlier)
                    || !self.promotions.contains_key(&link.later)
            });
            // A link that the barrier before would have served too is not why this one is here.
            let cause = laid
                .barrier
                .iter()
                .filter(|link| link.later.stage == stage)
                .max_by_key(|link| link.earlier.stage);
            if let Some(&link) = cause.or(laid.barrier.first()) {
                self.decisions
                    .push(wording::barrier(session, &self.layout, link));
            } else if for_reuse.contains(&stage) {
                self.decisions.push(wording::barrier_for_reuse(&laid.node));
            } else {
                has_diverged |= laid.node.kernel().summary.may_diverge;
                continue;
            }
            if has_diverged {
                return Err(
                    "only some items of a group may reach a barrier of an earlier launch"
                        .to_owned(),
                );
            }
            has_diverged = laid.node.kernel().summary.may_diverge;
            // Always local too, since local arrays change hands at barriers.
            self.barriers[stage] = Some(Fences {
                local: true,
                global: in_memory.is_some(),
            });
        }
        Ok(())
    }

    fn list_parameters(&mut self) {
        let accessed: std::collections::HashSet<_> =
            self.uses_in_memory().filter_map(Use::buffer).collect();
        let mut listed = std::collections::HashSet::new();
        for laid in &self.layout.stages {
            let stage = laid.node.kernel();
            for (index, (&binding, param)) in laid
                .node
                .bindings
                .iter()
                .zip(stage.function.params())
                .enumerate()
            {
                let is_needed = match binding {
                    Binding::Buffer(buffer) => {
                        accessed.contains(&buffer) || stage.summary.escaping.contains(&index)
                    }
                    Binding::Scalar(_) => !param.users().is_empty(),
                    Binding::Local { .. } => false,
                };
                if is_needed && listed.insert(binding) {
                    self.parameters.push(binding);
                }
            }
        }
    }

    /// Leaves out the last items if they write nothing, or only what is promoted.
    fn trim(&mut self, session: &Session) {
        let frame = self.layout.frame;
        let writers = self
            .layout
            .use_ids()
            .filter(|id| self.layout.used(*id).writes && !self.promotions.contains_key(id));
        let ends = writers.map(|id| {
            let remapper = &self.layout.stages[id.stage].remapper;
            let is_line =
                frame.global()[0] == frame.items() && self.layout.used(id).access.is_some();
            if let Some(last) = is_line
                .then(|| session.prover.last_item(self.layout.footprint(id)))
                .flatten()
            {
                return last + 1;
            }
            let unit = if remapper.mapping() == Mapping::Groups {
                frame.group_items().unwrap_or(1)
            } else {
                1
            };
            remapper.first() * unit + remapper.source().items()
        });
        let Some(shorter) = ends
            .max()
            .and_then(|end| frame::resized(frame, end))
            .filter(|shorter| shorter.items() < frame.items())
        else {
            return;
        };
        let moved = self.layout.stages.iter().map(|laid| {
            Remapper::new(
                laid.remapper.source(),
                shorter,
                laid.remapper.mapping(),
                laid.remapper.first(),
            )
        });
        if let Some(remappers) = moved.collect::<Option<Vec<_>>>() {
            self.layout
                .stages
                .iter_mut()
                .zip(remappers)
                .for_each(|(laid, remapper)| laid.remapper = remapper);
            self.layout.frame = shorter;
        }
    }
}

fn alignment(bytes: u64) -> u32 {
    1 << (bytes | 16).trailing_zeros()
}
