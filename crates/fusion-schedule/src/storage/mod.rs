//! Completes a [`Fusion`] to a [`FusedKernel`], once it is known what is read after it: which
//! temporaries leave global memory, how local memory is shared out, and what is launched.

mod homes;
mod locals;
mod parameters;
mod slots;
mod spans;
mod trim;

use std::collections::HashSet;

use fusion_core::neutral::Fences;
use fusion_core::{Owner, Scratch, ScratchId};

use locals::{Locals, Need};
pub(crate) use parameters::check_results;
use slots::Home;
use spans::Span;

use crate::compilation::Compilation;
use crate::finding::Finding;
use crate::graph::Live;
use crate::instance::Binding;
use crate::proof::{FusedUse, Fusion, Link};
use crate::schedule::{FusedKernel, FusedStage};
use crate::{Cause, Resource, ranges};

pub(crate) struct Completed {
    pub kernel: FusedKernel,
    /// The uses that no longer go to global memory.
    pub promoted: HashSet<FusedUse>,
    pub findings: Vec<Finding>,
}

/// Fails with the limit that the launch would pass. A launch of one stage never does: it asks no
/// more than the original.
pub(crate) fn complete(
    cx: &Compilation,
    fusion: &Fusion,
    after: &Live,
) -> Result<Completed, Cause> {
    let mut done = Completed::new(fusion);
    let is_alone = fusion.stages().len() == 1;
    let mut needs = own_needs(fusion);
    let own_count = needs.len();
    let homes = if cx.fuses {
        done.choose_homes(cx, fusion, after, &mut needs)
    } else {
        Vec::new()
    };

    let (room, allowed) = (locals::local_room(cx, fusion), cx.limits.local_bytes);
    let locals = Locals::allocate(fusion, &needs, room);
    if !is_alone && locals.bytes() > room {
        let (resource, needed) = (Resource::LocalBytes, locals.bytes() + (allowed - room));
        return Err(Cause::PassesLimit {
            resource,
            needed,
            allowed,
        });
    }
    done.kernel.scratch.clone_from(&locals.arrays);
    for (need, &array) in needs.iter().zip(&locals.given).take(own_count) {
        done.kernel.stages[need.first].locals.push(array);
    }
    done.promote(fusion, homes, &locals.given[own_count..]);
    done.place_barriers(fusion, &locals.barriers)?;

    let in_memory: Vec<_> = fusion
        .use_ids()
        .filter(|id| !done.promoted.contains(id))
        .collect();
    let kernel = &mut done.kernel;
    kernel.in_memory = in_memory
        .iter()
        .map(|&id| fusion.used(id).clone())
        .collect();
    kernel.parameters = parameters::list(fusion, &in_memory);
    if !is_alone {
        parameters::check_count(cx, kernel.parameters.len())?;
    }
    if fusion.stages()[0].node.obstacle().is_none() {
        let trimmed = cx
            .fuses
            .then(|| trim::trimmed(cx, fusion, &in_memory))
            .flatten();
        let fusion = trimmed.as_ref().unwrap_or(fusion);
        for (stage, placed) in kernel.stages.iter_mut().zip(fusion.stages()) {
            stage.remapper = placed.remapper;
        }
        kernel.range = ranges::launch_range(fusion.frame(), &cx.limits).unwrap_or(fusion.frame());
    }
    Ok(done)
}

/// The local arrays that the stages declare or are given.
fn own_needs(fusion: &Fusion) -> Vec<Need> {
    let mut needs = Vec::new();
    for (stage, placed) in fusion.stages().iter().enumerate() {
        for binding in &placed.node.bindings {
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
    needs
}

impl Completed {
    fn new(fusion: &Fusion) -> Self {
        let stages = fusion.stages().iter().map(|placed| FusedStage {
            entry: placed.node.entry,
            entries: placed.node.entries.clone(),
            instance: placed.node.instance().id,
            bindings: placed.node.bindings.clone(),
            remapper: placed.remapper,
            barrier: None,
            locals: Vec::new(),
            promotions: Vec::new(),
            loop_items: placed.node.loop_items,
            #[cfg(feature = "faults")]
            is_rewritten: placed.node.is_rewritten,
        });
        Self {
            kernel: FusedKernel {
                range: fusion.frame(),
                stages: stages.collect(),
                parameters: Vec::new(),
                scratch: Vec::new(),
                zeroed: Vec::new(),
                in_memory: Vec::new(),
            },
            promoted: HashSet::new(),
            findings: fusion.findings().collect(),
        }
    }

    /// Finds homes for spans while they fit. Each that goes to local memory adds its need.
    fn choose_homes(
        &mut self,
        cx: &Compilation,
        fusion: &Fusion,
        after: &Live,
        needs: &mut Vec<Need>,
    ) -> Vec<(Span, Home)> {
        let room = locals::local_room(cx, fusion);
        let (mut chosen, mut private) = (Vec::new(), 0);
        for span in spans::spans(cx, fusion) {
            let fits = |home: &Home| match home.owner {
                // Single values become registers, which the backend shares out over time.
                Owner::Item if home.bytes <= 16 => true,
                Owner::Item => {
                    let fits = home.bytes <= cx.limits.private_bytes - private;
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
                    let fits = Locals::allocate(fusion, needs, room).bytes() <= room;
                    needs.truncate(needs.len() - usize::from(!fits));
                    fits
                }
            };
            let home = homes::homes(cx, fusion, &span, after).and_then(|homes| {
                homes
                    .into_iter()
                    .find(fits)
                    .ok_or_else(|| Finding::new(Cause::TooLarge, []))
            });
            let mut finding = match home {
                Ok(Home {
                    owner: Owner::Item,
                    bytes,
                    ..
                }) => Finding::new(Cause::OwnedByItem { bytes }, []),
                Ok(Home { bytes, .. }) => Finding::new(Cause::OwnedByGroup { bytes }, []),
                Err(ref finding) => finding.clone(),
            };
            let uses = span
                .uses
                .iter()
                .map(|&id| fusion.used(id).clone())
                .collect();
            finding.span = Some(Box::new((span.buffer, span.bytes.clone(), uses)));
            self.findings.push(finding);
            chosen.extend(home.map(|home| (span, home)));
        }
        chosen
    }

    /// Sends the uses of each span to its home. `arrays` are for those in local memory, in order.
    fn promote(&mut self, fusion: &Fusion, homes: Vec<(Span, Home)>, arrays: &[ScratchId]) {
        let (kernel, mut arrays) = (&mut self.kernel, arrays.iter().copied());
        for (span, home) in homes {
            let local = (home.owner == Owner::Group)
                .then(|| arrays.next())
                .flatten();
            let scratch = local.unwrap_or_else(|| {
                kernel.scratch.push(Scratch {
                    owner: Owner::Item,
                    bytes: home.bytes,
                    alignment: alignment(home.bytes),
                });
                ScratchId(kernel.scratch.len() - 1)
            });
            (kernel.zeroed).extend((home.reads_blanks && local.is_none()).then_some(scratch));
            for (id, slot) in span.uses.into_iter().zip(home.slots) {
                if let Some(access) = fusion.used(id).access {
                    kernel.stages[id.stage]
                        .promotions
                        .push((access, scratch, slot));
                    self.promoted.insert(id);
                }
            }
        }
        for stage in &mut kernel.stages {
            stage.promotions.sort_by_key(|promotion| promotion.0);
        }
    }

    fn place_barriers(&mut self, fusion: &Fusion, for_reuse: &[usize]) -> Result<(), Cause> {
        let mut diverged = None;
        for (stage, placed) in fusion.stages().iter().enumerate() {
            // A link that the barrier before would have served too is not why this one is here.
            let own = placed
                .barrier
                .iter()
                .filter(|link| link.later.stage == stage);
            let link = own
                .max_by_key(|link| link.earlier.stage)
                .or(placed.barrier.first());
            let finding = link
                .map(|&link| fusion.about(Cause::WithinGroup, link))
                .or_else(|| {
                    (for_reuse.contains(&stage))
                        .then(|| Finding::new(Cause::LocalMemoryReuse, [placed.node.entry]))
                });
            if let Some(finding) = finding {
                if let Some(entry) = diverged {
                    return Err(Cause::Divergence { entry });
                }
                let is_promoted = |link: &Link| {
                    self.promoted.contains(&link.earlier) && self.promoted.contains(&link.later)
                };
                // Always local too, since local arrays change hands at barriers.
                self.kernel.stages[stage].barrier = Some(Fences {
                    local: true,
                    global: !placed.barrier.iter().all(is_promoted),
                });
                self.findings.push(finding);
            }
            if placed.node.instance().summary.may_diverge {
                diverged = Some(placed.node.entry);
            }
        }
        Ok(())
    }
}

fn alignment(bytes: u64) -> u32 {
    1 << (bytes | 16).trailing_zeros()
}
