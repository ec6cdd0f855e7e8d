//! The variables of a loop that step evenly.

use fusion_llvm::{Opcode, Value};
use fusion_prove::{Affine, Interval, LoopId, Var};

use super::flow::BlockId;
use super::values::{MOST_ROUNDS, Values, width};

/// A phi whose low `bits` bits grow by `step` each round.
pub(super) struct Induction<'ctx> {
    pub phi: Value<'ctx>,
    pub start: Affine,
    pub step: i128,
    pub bits: u32,
    /// Where its later values lie.
    pub later: Interval,
}

impl<'ctx> Values<'ctx> {
    pub(super) fn incoming(&self, phi: Value<'ctx>, from: BlockId) -> Option<Value<'ctx>> {
        let from = self.flow.blocks[from];
        let (value, _) = phi.incoming().into_iter().find(|edge| edge.1 == from)?;
        // A choice by the condition that leads here is already made. SYCL's wrappers step so.
        let end = from.terminator().filter(|end| end.is(Opcode::Br));
        let is_made = value.is_instruction()
            && value.is(Opcode::Select)
            && end.and_then(Value::condition) == Some(value.operand(0));
        Some(match from.successors()[..] {
            [yes, no] if is_made && yes != no => value.operand(1 + usize::from(no == phi.block())),
            _ => value,
        })
    }

    /// A phi's value in the first round, given that the loop is entered.
    pub(super) fn start(&mut self, id: LoopId, phi: Value<'ctx>) -> Option<Affine> {
        let (header, preheader) = (self.flow.loops[id].header, self.flow.loops[id].preheader);
        let start = self.at(self.incoming(phi, preheader)?, header);
        Some(match start.is_linear() {
            true => start,
            false => start.given(&self.condition(preheader)),
        })
    }

    pub(super) fn induction(&mut self, id: LoopId, phi: Value<'ctx>) -> Option<Induction<'ctx>> {
        let (latch, whole) = (self.flow.loops[id].latch, width(phi)?);
        let start = self.start(id, phi)?;
        let before = self.opaque(whole);
        self.known.insert(phi, before.clone());
        let after = self.at(self.incoming(phi, latch)?, latch);
        // LLVM keeps some 32-bit variables in 64-bit phis, and extends them each round.
        [whole, 32]
            .into_iter()
            .filter(|&bits| bits == whole || (bits < whole && !start.has_base()))
            .find_map(|bits| {
                let step = after.minus(&before).truncated(bits).as_constant()?;
                Some(Induction {
                    phi,
                    start: start.clone(),
                    step,
                    bits,
                    later: after.interval(),
                })
            })
    }

    /// The phis that step evenly because they take their values from others that do.
    pub(super) fn followers(
        &mut self,
        id: LoopId,
        phis: &[Value<'ctx>],
        known: &[Induction<'ctx>],
    ) -> Vec<Induction<'ctx>> {
        let (latch, counter) = (self.flow.loops[id].latch, Var::Counter(id));
        self.define_inductions(known, &Affine::var(counter, Interval::new(0, MOST_ROUNDS)));
        let follow = |&phi: &Value<'ctx>| {
            let (whole, start) = (width(phi)?, self.start(id, phi)?);
            let next = self.at(self.incoming(phi, latch)?, latch);
            [whole, whole.min(32)].into_iter().find_map(|bits| {
                let step = next.truncated(bits).coefficient(counter);
                let gap = next
                    .without(|var| var == counter)
                    .minus(&start)
                    .shifted(-step);
                let is_even = gap.truncated(bits).as_constant() == Some(0)
                    && (bits == whole || !start.has_base());
                is_even.then(|| Induction {
                    phi,
                    start: start.clone(),
                    step,
                    bits,
                    later: next.interval(),
                })
            })
        };
        let others = phis
            .iter()
            .filter(|&&phi| known.iter().all(|it| it.phi != phi));
        others.filter_map(follow).collect()
    }

    pub(super) fn define_inductions(&mut self, inductions: &[Induction<'ctx>], counter: &Affine) {
        for Induction {
            phi,
            start,
            step,
            bits,
            later,
        } in inductions
        {
            let low = start.plus(&counter.times(*step));
            let value = if Some(*bits) == width(*phi) {
                Some(low)
            } else if let Some(signed) = [true, false].into_iter().find(|&signed| {
                Interval::of_width(*bits, signed).contains(later.hull(start.interval()))
            }) {
                self.number(&low, *bits, signed)
            } else {
                Some(low.plus(&self.opaque(64 - bits).times(1 << bits)))
            };
            self.define(*phi, value);
        }
    }

    /// Finds the variables whose high bits follow too, now that the rounds are bounded.
    pub(super) fn widen(
        &mut self,
        id: LoopId,
        inductions: &mut [Induction<'ctx>],
        counter: &Affine,
    ) {
        let latch = self.flow.loops[id].latch;
        for induction in inductions
            .iter_mut()
            .filter(|induction| Some(induction.bits) < width(induction.phi))
        {
            let before = induction.start.plus(&counter.times(induction.step));
            let after = self.on_trial(|this| {
                this.known.insert(induction.phi, before.clone());
                Some(this.at(this.incoming(induction.phi, latch)?, latch))
            });
            if after == Some(before.shifted(induction.step)) {
                induction.bits = width(induction.phi).unwrap_or(induction.bits);
            }
        }
    }

    /// Gives the phis their first values, and takes the first step of each for its only one.
    pub(super) fn first_steps(&mut self, id: LoopId, phis: &[Value<'ctx>]) -> Vec<Induction<'ctx>> {
        let latch = self.flow.loops[id].latch;
        for &phi in phis {
            let start = self.start(id, phi);
            self.define(phi, start);
        }
        let guess = |&phi: &Value<'ctx>| {
            let (bits, start, next) = (
                width(phi)?,
                self.of(phi),
                self.at(self.incoming(phi, latch)?, latch),
            );
            let step = next.minus(&start).truncated(bits).as_constant()?;
            Some(Induction {
                phi,
                start,
                step,
                bits,
                later: next.interval(),
            })
        };
        phis.iter().filter_map(guess).collect()
    }

    /// The position of one that does not make its step in each of the counter's rounds.
    pub(super) fn find_uneven(
        &mut self,
        id: LoopId,
        guessed: &[Induction<'ctx>],
        counter: &Affine,
    ) -> Option<usize> {
        let latch = self.flow.loops[id].latch;
        self.define_inductions(guessed, counter);
        guessed.iter().position(|each| {
            let next = self
                .incoming(each.phi, latch)
                .map(|next| self.at(next, latch));
            let wanted = each.start.plus(&counter.shifted(1).times(each.step));
            next.and_then(|next| next.minus(&wanted).truncated(each.bits).as_constant()) != Some(0)
        })
    }
}
