//! How many rounds a loop makes, and which of its variables step evenly.

use fusion_llvm::{IntPredicate, Opcode, Value};

use super::values::{Values, width};
use crate::symbolic::{Affine, Condition, Interval, Var};

/// No loop is taken to make more rounds than this.
const MOST_ROUNDS: i128 = 1 << 62;

/// More rounds than a 32-bit variable can count.
const FEW_ROUNDS: i128 = 1 << 33;

/// A loop that is known to end this soon needs no closer look.
const SHORT: i128 = 1 << 16;

/// What is known of a loop. Its counter is `Var::Counter` with the loop's number.
pub(crate) struct Rounds<'ctx> {
    /// The counter never passes this.
    pub highest: i128,
    /// For which counters a round starts, given that the loop is entered. It has an opaque part
    /// unless every way out is understood.
    pub started: Condition,
    /// The counter in the last round.
    pub last: Affine,
    /// The header's phis that grow by a constant each round, with that constant.
    pub inductions: Vec<(Value<'ctx>, i128)>,
}

/// A phi whose low `bits` bits grow by `step` each round.
struct Induction<'ctx> {
    phi: Value<'ctx>,
    start: Affine,
    step: i128,
    bits: u32,
    /// Where its later values lie.
    later: Interval,
}

/// What is known before a loop's exits are looked at.
#[derive(Clone, Copy)]
struct Limits {
    /// It makes no more rounds than this.
    rounds: i128,
    /// Opaque values up to this number are from before the loop, so they stay the same in it.
    opaques: usize,
}

/// A way out of a loop, in terms of the number of the round that takes it.
enum Exit {
    /// The first round `k` with `start + step * k >= bound`, where `step` is positive.
    Reaches {
        start: Affine,
        step: i128,
        bound: Affine,
    },
    At(Affine),
}

impl Exit {
    fn round(&self) -> Affine {
        match self {
            Self::Reaches { start, step, bound } => bound
                .minus(start)
                .shifted(step - 1)
                .floor(*step)
                .maximum(&0.into()),
            Self::At(round) => round.clone(),
        }
    }

    fn lets_start(&self, counter: &Affine) -> Condition {
        match self {
            _ if let Some(round) = self.round().as_constant() => {
                Condition::at_least(&round.into(), counter)
            }
            Self::Reaches { start, step, bound } => {
                let went_on =
                    Condition::less(&start.plus(&counter.shifted(-1).times(*step)), bound);
                // Where the test would pass before the first round too, it says all.
                if Condition::less(&start.shifted(-step), bound) == Condition::True {
                    went_on
                } else {
                    went_on.or(Condition::equal(counter, &0.into()))
                }
            }
            Self::At(round) => Condition::at_least(round, counter),
        }
    }
}

impl<'ctx> Values<'ctx> {
    /// Defines the phis of a loop's header, and says when a round starts.
    pub(super) fn enter_loop(&mut self, id: usize) -> Condition {
        let header = self.flow.loops[id].header;
        let phis: Vec<_> = self.flow.blocks[header]
            .phis()
            .into_iter()
            .filter(|&phi| width(phi).is_some())
            .collect();
        let mut inductions: Vec<_> = phis
            .iter()
            .filter_map(|&phi| self.on_trial(|this| this.induction(id, phi)))
            .collect();

        // What holds for the first rounds holds for all if the loop ends within them, and small
        // counters keep more of its arithmetic from wrapping.
        let ends_within = |last: &Option<Affine>, rounds| {
            last.as_ref()
                .is_some_and(|last| last.interval().high <= rounds)
        };
        let (mut found, mut cap) = (
            self.exits_within(id, &inductions, FEW_ROUNDS, MOST_ROUNDS),
            MOST_ROUNDS,
        );
        if !found.1 || !ends_within(&found.2, SHORT) {
            cap = self
                .on_trial(|this| this.rounds_in_bounds(id, &inductions))
                .unwrap_or(cap);
            if cap < MOST_ROUNDS {
                found = self.exits_within(id, &inductions, cap.min(FEW_ROUNDS), cap);
            }
        }
        if !ends_within(&found.2, FEW_ROUNDS) && cap > FEW_ROUNDS {
            found = self.exits_within(id, &inductions, cap, cap);
        }
        let (exits, is_exact, last) = found;
        let highest = last
            .as_ref()
            .map_or(cap, |last| last.interval().high.clamp(0, cap));
        let counter = Affine::var(Var::Counter(id), Interval::new(0, highest));
        let mut started = Condition::all(exits.iter().map(|exit| exit.lets_start(&counter)));
        let last = last.filter(|_| is_exact).unwrap_or_else(|| {
            started = started.clone().and(
                self.opaque_condition()
                    .or(Condition::equal(&counter, &0.into())),
            );
            self.opaque_within(Interval::new(0, highest))
        });
        self.widen(id, &mut inductions, &counter);
        self.define_inductions(&inductions, &counter);
        let whole = inductions
            .iter()
            .filter(|induction| Some(induction.bits) == width(induction.phi));
        self.rounds.push(Rounds {
            highest,
            started: started.clone(),
            last,
            inductions: whole
                .map(|induction| (induction.phi, induction.step))
                .collect(),
        });
        started
    }

    /// The ways out, as seen in the first `rounds` rounds; whether that is all; and the last round.
    fn exits_within(
        &mut self,
        id: usize,
        inductions: &[Induction<'ctx>],
        rounds: i128,
        cap: i128,
    ) -> (Vec<Exit>, bool, Option<Affine>) {
        let (exits, is_exact) = self.on_trial(|this| {
            let limits = Limits {
                rounds: cap,
                opaques: this.opaques,
            };
            this.define_inductions(
                inductions,
                &Affine::var(Var::Counter(id), Interval::new(0, rounds)),
            );
            this.exits(id, limits)
        });
        let last = exits
            .iter()
            .map(Exit::round)
            .reduce(|earliest, round| earliest.minimum(&round));
        (exits, is_exact, last)
    }

    /// Finds the variables whose high bits follow too, now that the rounds are bounded.
    fn widen(&mut self, id: usize, inductions: &mut [Induction<'ctx>], counter: &Affine) {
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

    /// Looks ahead into a loop, and forgets the expressions that this gave.
    fn on_trial<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> T {
        let known = self.known.clone();
        let found = look(self);
        self.known = known;
        found
    }

    fn incoming(&self, phi: Value<'ctx>, from: usize) -> Option<Value<'ctx>> {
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

    fn induction(&mut self, id: usize, phi: Value<'ctx>) -> Option<Induction<'ctx>> {
        let (each, whole) = (&self.flow.loops[id], width(phi)?);
        let (header, latch, preheader) = (each.header, each.latch, each.preheader);
        let start = self.at(self.incoming(phi, preheader)?, header);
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

    fn define_inductions(&mut self, inductions: &[Induction<'ctx>], counter: &Affine) {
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

    fn is_invariant(&self, id: usize, value: Value<'ctx>) -> bool {
        !value.is_instruction()
            || self
                .flow
                .position(value.block())
                .is_some_and(|block| !self.flow.contains(id, block))
    }

    /// A number that the counter cannot pass, if every round steps on through a buffer, since
    /// accesses stay in bounds.
    fn rounds_in_bounds(&mut self, id: usize, inductions: &[Induction<'ctx>]) -> Option<i128> {
        let (before, counter) = (self.opaques, Var::Counter(id));
        let varies = |var| var == counter || matches!(var, Var::Opaque(number) if number > before);
        let (room, mut caps) = (i128::from(self.setting.largest_buffer), Vec::new());
        self.define_inductions(
            inductions,
            &Affine::var(counter, Interval::new(0, room + 1)),
        );
        for (block, instruction) in self.instructions() {
            let every_round = self.flow.loop_of[block] == Some(id)
                && self.flow.dominates(block, self.flow.loops[id].latch);
            let Some((operand, _)) = instruction.memory_operand().filter(|_| every_round) else {
                continue;
            };
            let address = self.at(instruction.operand(operand), block);
            let params = instruction.block().function().params();
            let Some((_, offset)) = address.split_base().filter(|(base, _)| {
                params[*base].ty().address_space() == Some(self.setting.global_space)
            }) else {
                continue;
            };
            // A 32-bit index steps evenly only modulo a power of two. But where it wrapped, two
            // neighbouring rounds would be further apart than any buffer is long.
            caps.extend([64, 36, 35, 34, 33, 32].into_iter().find_map(|bits| {
                let offset = offset.truncated(bits);
                let step = offset.coefficient(counter).abs();
                let is_even = !offset.without(|var| var == counter).mentions(&varies);
                (step > 0 && is_even && room + step <= 1 << bits).then(|| room / step + 1)
            }));
        }
        caps.into_iter().min()
    }

    /// The ways out that are understood, and whether that is all of them.
    fn exits(&mut self, id: usize, limits: Limits) -> (Vec<Exit>, bool) {
        let (mut exits, mut is_exact) = (Vec::new(), true);
        for block in self.flow.loops[id].header..self.flow.blocks.len() {
            let stays: Vec<_> = self.flow.successors[block]
                .iter()
                .map(|&next| self.flow.contains(id, next))
                .collect();
            if !self.flow.contains(id, block) || !stays.contains(&false) {
                continue;
            }
            let each_round = self.flow.loop_of[block] == Some(id)
                && self.flow.dominates(block, self.flow.loops[id].latch);
            let test = self.flow.blocks[block]
                .terminator()
                .filter(|end| end.is(Opcode::Br) && each_round)
                .and_then(Value::condition);
            let Some(test) = test else {
                is_exact = false;
                continue;
            };
            for comparison in conjuncts(test, stays[0]) {
                let exit = self.exit(id, comparison, stays[0], block, limits);
                is_exact &= exit.is_some();
                exits.extend(exit);
            }
        }
        (exits, is_exact)
    }

    /// The loop goes on while `test` is `wanted`.
    fn exit(
        &mut self,
        id: usize,
        test: Value<'ctx>,
        wanted: bool,
        at: usize,
        limits: Limits,
    ) -> Option<Exit> {
        use IntPredicate::*;
        if !test.is_instruction() || !test.is(Opcode::ICmp) {
            return None;
        }
        let side = usize::from(self.is_invariant(id, test.operand(0)));
        let (mut moving, fixed, mut bits) = (
            test.operand(side),
            test.operand(1 - side),
            width(test.operand(0))?,
        );
        let predicate = test.int_predicate();
        let is_equality = matches!(predicate, EQ | NE);
        let mut signed = matches!(predicate, SLT | SLE | SGT | SGE);
        let (bound_bits, bound_signed) = (bits, signed);
        if !is_equality && (moving.is(Opcode::ZExt) || (moving.is(Opcode::SExt) && signed)) {
            (signed, moving) = (moving.is(Opcode::SExt), moving.operand(0));
            bits = width(moving)?;
        }
        let (value, bound) = (self.at(moving, at).truncated(bits), self.at(fixed, at));
        let (value, bound, are_offsets) = self.sides(value, bound)?;
        let (step, start) = (
            value.coefficient(Var::Counter(id)),
            value.without(|var| var == Var::Counter(id)),
        );
        let varies = |var| {
            var == Var::Counter(id) || matches!(var, Var::Opaque(number) if number > limits.opaques)
        };
        if step == 0 || start.mentions(&varies) || bound.mentions(&varies) {
            return None;
        }
        if is_equality {
            let distance = self.number(&bound.minus(&start).times(step.signum()), bits, false)?;
            return ((predicate == NE) == wanted && distance.is_multiple_of(step))
                .then(|| Exit::At(distance.floor(step.abs())));
        }

        signed |= are_offsets;
        let (start, bound) = (
            self.number(&start, bits, signed)?,
            self.number(&bound, bound_bits, bound_signed || are_offsets)?,
        );
        let goes_on_below = matches!(predicate, SLT | SLE | ULT | ULE) ^ (side == 1) ^ !wanted;
        let is_strict = matches!(predicate, SLT | SGT | ULT | UGT) == wanted;
        // Mirror a loop that counts down, so that one rule serves.
        let sign = step.signum();
        let (start, bound) = (
            start.times(sign),
            bound.times(sign).shifted((!is_strict).into()),
        );
        let furthest = (bound.interval().high - 1 + step.abs()).min(
            start
                .interval()
                .high
                .saturating_add(step.abs().saturating_mul(limits.rounds)),
        );
        let cannot_wrap = furthest <= Interval::of_width(bits, signed).times(sign).high
            || self.must_not_wrap(id, moving, signed, step);
        (goes_on_below == (step > 0) && cannot_wrap).then_some(Exit::Reaches {
            start,
            step: step.abs(),
            bound,
        })
    }

    /// Whether `value` is a phi or its increment, and wrapping would be undefined behaviour.
    fn must_not_wrap(&self, id: usize, value: Value<'ctx>, signed: bool, step: i128) -> bool {
        let each = &self.flow.loops[id];
        self.flow.blocks[each.header].phis().into_iter().any(|phi| {
            let Some(next) = self
                .incoming(phi, each.latch)
                .filter(|next| next.is(Opcode::Add) && next.operand(0) == phi)
            else {
                return false;
            };
            (value == phi || value == next)
                && if signed {
                    next.has_no_signed_wrap()
                } else {
                    step > 0 && next.has_no_unsigned_wrap()
                }
        })
    }
}

/// Conditions that must all be `wanted` for `test` to be.
fn conjuncts(test: Value, wanted: bool) -> Vec<Value> {
    let (mut found, mut work) = (Vec::new(), vec![test]);
    while let Some(test) = work.pop() {
        let (decided, other) = if wanted { (2, 1) } else { (1, 2) };
        if found.len() + work.len() > 8 {
            found.push(test);
        } else if test.is(if wanted { Opcode::And } else { Opcode::Or }) {
            work.extend(test.operands());
        } else if test.is(Opcode::Select)
            && test.operand(decided).as_unsigned() == Some((!wanted).into())
        {
            work.extend([test.operand(0), test.operand(other)]);
        } else {
            found.push(test);
        }
    }
    found
}
