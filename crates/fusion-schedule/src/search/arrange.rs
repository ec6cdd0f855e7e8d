//! Finds the quickest way for some nodes to share a launch: their shapes, and the frame.

use std::rc::Rc;

use fusion_core::{Error, Processor, Profile};

use super::precedents::Precedents;
use super::{adopt, reshape};
use crate::compilation::Compilation;
use crate::cost::{Estimate, Model};
use crate::finding::Finding;
use crate::graph::{Node, Readers};
use crate::instance::Side;
use crate::proof::{self, Frame, Fusion, Member};
use crate::{Cause, ranges, storage};

/// A way that comes later is less natural, and is chosen only if it takes less than this share of
/// the time. The model is not finer than that.
const CLEARLY_LESS: f64 = 0.99;

/// A launch on its own gives up its loop or its range only for this share of its time, or less.
const WORTH_CHANGING: f64 = 0.7;

/// Handing values on through an array must take this share of the time that registers take, or less.
const WORTH_AN_ARRAY: f64 = 0.8;

/// On a CPU, one stage can keep the driver from vectorizing all, which the model cannot foresee. So
/// a launch must save this share of its time if it adds a barrier, or if its parts are independent.
const BARRIER_DOUBT: f64 = 0.2;
const PACKED_DOUBT: f64 = 0.05;

/// What scattered and strided accesses take differs widely among CPUs. So a launch must also save this
/// share of the time of those that its parts did not have.
const SCATTERING_DOUBT: f64 = 0.75;

/// The share of a frame's items that a stage has at least, if only rounding keeps it from having all.
const NEARLY_ALL: f64 = 0.9;

/// A proved way for members to share a launch.
#[derive(Clone)]
pub(super) struct Arrangement<'ctx> {
    /// In the shapes in which they came, from which a later join starts again.
    pub members: Vec<Member<'ctx>>,
    pub fusion: Rc<Fusion<'ctx>>,
    pub estimate: Estimate,
}

pub(super) type Verdict<'ctx> = Result<Arrangement<'ctx>, Finding>;

/// Arranges the nodes of one run.
#[derive(Clone, Copy)]
pub(super) struct Arranger<'s, 'a, 'ctx> {
    pub cx: &'s Compilation<'a, 'ctx>,
    pub model: &'s Model<'s, 'a, 'ctx>,
    pub readers: &'s Readers,
    pub precedents: &'s Precedents,
}

impl<'s, 'a, 'ctx> Arranger<'s, 'a, 'ctx> {
    /// The same for other nodes.
    pub(super) fn with(self, readers: &'s Readers) -> Self {
        Self { readers, ..self }
    }

    /// One launch for the members of two, in the same items, or one set inside the other.
    pub(super) fn join(
        &self,
        first: &[Member<'ctx>],
        second: &[Member<'ctx>],
    ) -> Result<Verdict<'ctx>, Error> {
        let mut best = self.arrange(&[first, second].concat())?;
        let has_loop = |members: &[Member]| {
            members
                .iter()
                .any(|it| !it.node.instance().summary.loops.is_empty())
        };
        let may_gain = match &best {
            Ok(it) => {
                // A core overlaps waits for memory with arithmetic only within one loop.
                let is_serial = self.cx.profile.processor == Processor::Cpu && it.adds_loop();
                it.estimate.hands_on_in_memory
                    || ((it.needs_array() || is_serial) && has_loop(first) != has_loop(second))
            }
            Err(refusal) => !matches!(
                refusal.cause,
                Cause::Isolated { .. } | Cause::PassesLimit { .. }
            ),
        };
        if may_gain {
            for (hosts, guests, side) in
                [(second, first, Side::Before), (first, second, Side::After)]
            {
                match adopt::adopt(self.cx, hosts, guests, side)? {
                    Ok(members) => best = prefer_adopted(best, self.arrange(&members)?),
                    Err(declined) => adopt::note_declined(&mut best, declined),
                }
            }
        }
        Ok(best)
    }

    /// One launch in which the members run in their order.
    pub(super) fn arrange(&self, members: &[Member<'ctx>]) -> Result<Verdict<'ctx>, Error> {
        let cx = self.cx;
        if let Err(refusal) = proof::check_compatible(cx, members) {
            return Ok(Err(refusal));
        }
        let mut best = self.in_best_frame(members, members);
        let flat = reshape::flattened(cx, members)?;
        if let Some(flat) = &flat {
            // Merged loops hand a value on in a register, so they win a tie.
            best = match (self.in_best_frame(members, flat), best) {
                (Ok(flat), plain) if flat.hands_on_directly() => better(Ok(flat), plain),
                (Ok(flat), Ok(plain))
                    if members.len() == 1 && flat.share_of(&plain) > WORTH_CHANGING =>
                {
                    Ok(plain)
                }
                (flat, plain) => better(plain, flat),
            };
        }
        let is_misaligned = best.as_ref().is_err_and(|it| it.cause.is_dependence());
        let flat = flat.as_deref().unwrap_or(members);
        // A refusal is best explained by the accesses as they were written.
        if let Some(scalar) = reshape::scalarized(cx, flat)?
            && let Ok(scalar) = self.in_best_frame(members, &scalar)
        {
            best = match best {
                Ok(old) if members.len() == 1 && scalar.share_of(&old) > WORTH_CHANGING => Ok(old),
                old => better(old, Ok(scalar)),
            };
        }
        if is_misaligned {
            for way in reshape::rolled(cx, members, flat)? {
                best = better(best, self.in_best_frame(members, &way));
            }
        }
        Ok(best)
    }

    fn in_best_frame(&self, members: &[Member<'ctx>], shaped: &[Member<'ctx>]) -> Verdict<'ctx> {
        let refuse =
            |cause| Finding::new(cause, [0, shaped.len() - 1].map(|it| shaped[it].node.entry));
        let mut best = None::<Verdict>;
        for (frame, estimate) in self.frames(shaped) {
            let time = |it: &Arrangement| it.estimate.nanoseconds;
            if let Some(Ok(known)) = &best
                && estimate.nanoseconds >= CLEARLY_LESS * time(known)
            {
                break;
            }
            let verdict = self
                .check_limits(shaped, &frame)
                .map_err(refuse)
                .and_then(|()| {
                    let fusion = Fusion::prove(self.cx, shaped, &frame)?;
                    if shaped.len() > 1 {
                        storage::check_results(self.cx, &fusion).map_err(refuse)?;
                    }
                    Ok(Arrangement {
                        members: members.to_vec(),
                        estimate: if fusion.has_barrier() {
                            self.model.fusion(&fusion, self.readers)
                        } else {
                            estimate
                        },
                        fusion: Rc::new(fusion),
                    })
                });
            best = Some(match best {
                Some(old) => better(old, verdict),
                None => verdict,
            });
        }
        best.unwrap_or_else(|| Err(refuse(Cause::RangeTooLarge)))
    }

    /// The frames to try, the quickest first, and among nearly equal ones the most natural.
    fn frames(&self, members: &[Member<'ctx>]) -> Vec<(Frame, Estimate)> {
        let weigh = |frame| {
            let estimate = self.model.frame(members, &frame, self.readers);
            (frame, estimate)
        };
        let others = || {
            proof::frames(members, &self.cx.limits)
                .into_iter()
                .map(weigh)
        };
        let mut left: Vec<_> = match members {
            // A launch that gains nothing stays as it came.
            [only] => {
                let own = weigh(Frame::identity(only.node.instance().range));
                let fits = self.check_limits(members, &own.0).is_ok();
                if only.node.obstacle().is_some() || (fits && !self.cx.fuses) {
                    return vec![own];
                }
                let most = WORTH_CHANGING * own.1.nanoseconds;
                let quicker = others().filter(|it| !fits || it.1.nanoseconds <= most);
                [own].into_iter().chain(quicker).collect()
            }
            _ => others().collect(),
        };
        let mut sorted = Vec::new();
        while let Some(least) = left.iter().map(|it| it.1.nanoseconds).reduce(f64::min) {
            let first = left
                .iter()
                .position(|it| CLEARLY_LESS * it.1.nanoseconds <= least);
            sorted.push(left.remove(first.unwrap_or(0)));
        }
        sorted
    }

    fn check_limits(&self, members: &[Member], frame: &Frame) -> Result<(), Cause> {
        if members[0].node.obstacle().is_some() {
            return Ok(());
        }
        let range =
            ranges::launch_range(frame.range, &self.cx.limits).ok_or(Cause::RangeTooLarge)?;
        ranges::passed_limit(range, &self.cx.limits).map_or(Ok(()), Err)
    }
}

impl Arrangement<'_> {
    fn share_of(&self, other: &Arrangement) -> f64 {
        self.estimate.nanoseconds / other.estimate.nanoseconds
    }

    /// Its time in place of the launches `parts`, and the time that they must take for it to replace
    /// them. `is_packed` says that neither depends on the other.
    pub(super) fn time_to_beat(
        &self,
        profile: &Profile,
        parts: &[Estimate],
        is_packed: bool,
    ) -> [f64; 2] {
        let (time, doubt) = match profile.processor {
            Processor::Cpu if is_packed && self.is_even() => {
                (self.estimate.nanoseconds, PACKED_DOUBT)
            }
            Processor::Cpu if is_packed => (self.estimate.packed(profile, parts), PACKED_DOUBT),
            // A tie goes to the one launch.
            _ => (self.estimate.nanoseconds, CLEARLY_LESS - 1.0),
        };
        let work = time - profile.launch_ns as f64;
        let margin = if profile.processor == Processor::Cpu {
            let before: f64 = parts.iter().map(|it| it.scattering).sum();
            let doubt = if self.fusion.has_barrier() {
                // The parts that have barriers already have nothing more to lose by one.
                let total = |(sum, all), it: &Estimate| {
                    let at_risk = if it.synchronizes { 0.0 } else { it.nanoseconds };
                    (sum + at_risk, all + it.nanoseconds)
                };
                let (at_risk, all) = parts.iter().fold((0.0, 0.0), total);
                BARRIER_DOUBT * if all > 0.0 { at_risk / all } else { 1.0 }
            } else {
                doubt
            };
            doubt * work + SCATTERING_DOUBT * (self.estimate.scattering - before).max(0.0)
        } else {
            doubt * work
        };
        [time, time + margin]
    }

    /// Whether values wait in private or local memory for the stage that reads them.
    fn needs_array(&self) -> bool {
        self.estimate.keeps_array || self.fusion.has_barrier()
    }

    /// Whether nearly all items run all stages.
    fn is_even(&self) -> bool {
        let most = self.fusion.frame().items() as f64 * NEARLY_ALL;
        (self.fusion.stages().iter()).all(|it| it.remapper.source().items() as f64 >= most)
    }

    /// Whether a member is rolled into a loop.
    fn adds_loop(&self) -> bool {
        let loops = |node: &Node| node.instance().summary.loops.len();
        let mut pairs = self.fusion.stages().iter().zip(&self.members);
        pairs.any(|(stage, member)| loops(&stage.node) > loops(&member.node))
    }

    fn hands_on_directly(&self) -> bool {
        self.fusion
            .stages()
            .iter()
            .any(|stage| stage.link.is_some())
            && !self.fusion.has_barrier()
    }
}

/// A register is better than an array, unless the model clearly says otherwise.
fn prefer_adopted<'ctx>(other: Verdict<'ctx>, adopted: Verdict<'ctx>) -> Verdict<'ctx> {
    match (other, adopted) {
        (Ok(old), Ok(new))
            if old.needs_array() && !new.needs_array() && old.share_of(&new) > WORTH_AN_ARRAY =>
        {
            Ok(new)
        }
        (old, new) => better(old, new),
    }
}

/// The first, unless the second is clearly quicker. Of two refusals, one that names a dependence, and
/// then the one whose proof got further.
pub(super) fn better<'ctx>(first: Verdict<'ctx>, second: Verdict<'ctx>) -> Verdict<'ctx> {
    let takes_second = match (&first, &second) {
        (Ok(one), Ok(other)) => other.share_of(one) < CLEARLY_LESS,
        (Ok(_), Err(_)) => false,
        (Err(_), Ok(_)) => true,
        (Err(one), Err(other)) => {
            let rank =
                |it: &Finding| (it.cause.is_dependence()).then(|| it.entries.iter().max().copied());
            rank(other) > rank(one)
        }
    };
    if takes_second { second } else { first }
}
