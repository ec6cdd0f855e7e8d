//! The tests that end a loop.

use fusion_llvm::{IntPredicate, Opcode, Value};
use fusion_prove::{Affine, Condition, Interval, LoopId, Var};

use super::flow::BlockId;
use super::inductions::Induction;
use super::values::{HEAVIEST, Values, flag, width};

pub(super) struct Ending {
    /// The ways out that are understood.
    pub exits: Vec<Exit>,
    /// Whether that is all of them.
    pub is_exact: bool,
    /// The counter in the round that takes the first of them.
    pub last: Option<Affine>,
}

impl Ending {
    pub(super) fn new(mut exits: Vec<Exit>, mut is_exact: bool) -> Self {
        // Each minimum holds its operands twice, so an unrolled loop's exits would double it each.
        let mut last = None::<Affine>;
        exits.retain(|exit| {
            let is_light = last.as_ref().is_none_or(|it| it.weight() <= HEAVIEST);
            if is_light {
                let round = exit.round();
                last = Some(last.take().map_or(round.clone(), |it| it.minimum(&round)));
            }
            is_exact &= is_light;
            is_light
        });
        Self {
            exits,
            is_exact,
            last,
        }
    }

    /// The counter of a loop that ends so, and does not pass `cap`.
    pub(super) fn counter(&self, id: LoopId, cap: i128) -> Affine {
        let highest = (self.last.as_ref()).map_or(cap, |last| last.interval().high.clamp(0, cap));
        Affine::var(Var::Counter(id), Interval::new(0, highest))
    }

    /// That no way out was taken before a round.
    pub(super) fn started(&self, counter: &Affine) -> Condition {
        Condition::all(self.exits.iter().map(|exit| exit.lets_start(counter)))
    }

    pub(super) fn is_within(&self, rounds: i128) -> bool {
        self.last
            .as_ref()
            .is_some_and(|last| last.interval().high <= rounds)
    }
}

/// The condition of a branch out of a loop.
pub(super) struct Test<'ctx> {
    pub value: Value<'ctx>,
    /// The truth with which the loop goes on.
    pub stays_if: bool,
    pub block: BlockId,
}

/// What is known before a loop's exits are looked at.
#[derive(Clone, Copy)]
struct Premises {
    /// It makes no more rounds than this.
    rounds: i128,
    /// Opaque values up to this number are from before the loop, so they stay the same in it.
    opaques: usize,
}

/// A way out of a loop, in terms of the number of the round that takes it.
pub(super) enum Exit {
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
                let reached = start.plus(&counter.shifted(-1).times(*step));
                let went_on = Condition::at_least_undivided(bound, &reached.shifted(1));
                // Where the test would pass before the first round too, it says all.
                if Condition::less(&start.shifted(-step), bound) == Condition::True {
                    went_on
                } else {
                    went_on.or(Condition::equal(counter, &0.into()))
                }
            }
            Self::At(round) => Condition::at_least_undivided(round, counter),
        }
    }
}

impl<'ctx> Values<'ctx> {
    /// How the loop ends, as seen in the first `rounds` rounds. It makes no more than `cap`.
    pub(super) fn ending(
        &mut self,
        id: LoopId,
        inductions: &[Induction<'ctx>],
        rounds: i128,
        cap: i128,
    ) -> Ending {
        let (exits, is_exact) = self.on_trial(|this| {
            let premises = Premises {
                rounds: cap,
                opaques: this.opaques,
            };
            this.define_inductions(
                inductions,
                &Affine::var(Var::Counter(id), Interval::new(0, rounds)),
            );
            this.exits(id, premises)
        });
        Ending::new(exits, is_exact)
    }

    pub(super) fn is_invariant(&self, id: LoopId, value: Value<'ctx>) -> bool {
        !value.is_instruction()
            || self
                .flow
                .position(value.block())
                .is_some_and(|block| !self.flow.contains(id, block))
    }

    /// The tests that every round must pass, and whether the loop has no other way out.
    pub(super) fn tests(&self, id: LoopId) -> (Vec<Test<'ctx>>, bool) {
        let (mut tests, mut is_all) = (Vec::new(), true);
        for block in self.flow.blocks_from(self.flow.loops[id].header) {
            let stays: Vec<_> = self.flow.successors[block]
                .iter()
                .map(|&next| self.flow.contains(id, next))
                .collect();
            if !self.flow.contains(id, block) || !stays.contains(&false) {
                continue;
            }
            let each_round = self.flow.loop_of[block] == Some(id)
                && self.flow.dominates(block, self.flow.loops[id].latch);
            let value = self.flow.blocks[block]
                .terminator()
                .filter(|end| end.is(Opcode::Br) && each_round)
                .and_then(Value::condition);
            is_all &= value.is_some();
            tests.extend(value.map(|value| Test {
                value,
                stays_if: stays[0],
                block,
            }));
        }
        (tests, is_all)
    }

    /// The ways out that are understood, and whether that is all of them.
    fn exits(&mut self, id: LoopId, premises: Premises) -> (Vec<Exit>, bool) {
        let (mut exits, (tests, mut is_exact)) = (Vec::new(), self.tests(id));
        for test in tests {
            for comparison in conjuncts(test.value, test.stays_if) {
                let exit = self.exit(id, comparison, test.stays_if, test.block, premises);
                is_exact &= exit.is_some();
                exits.extend(exit);
            }
        }
        (exits, is_exact)
    }

    /// The loop goes on while `test` is `wanted`.
    fn exit(
        &mut self,
        id: LoopId,
        test: Value<'ctx>,
        wanted: bool,
        at: BlockId,
        premises: Premises,
    ) -> Option<Exit> {
        use IntPredicate::*;
        if self.holds_only_at_first(id, test, wanted) {
            return Some(Exit::At(1.into()));
        }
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
            var == Var::Counter(id)
                || matches!(var, Var::Opaque(number) if number.0 > premises.opaques)
        };
        if step == 0 || start.mentions(&varies) || bound.mentions(&varies) {
            return None;
        }
        if is_equality {
            let distance = self.number(&bound.minus(&start).times(step.signum()), bits, false)?;
            if (predicate == EQ) == wanted {
                // Only the first round can pass this test. LLVM counts to two so.
                return Some(Exit::At(flag(Condition::equal(&distance, &0.into()))));
            }
            return (distance.is_multiple_of(step)).then(|| Exit::At(distance.floor(step.abs())));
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
                .saturating_add(step.abs().saturating_mul(premises.rounds)),
        );
        let cannot_wrap = furthest <= Interval::of_width(bits, signed).times(sign).high
            || self.must_not_wrap(id, moving, signed, step);
        (goes_on_below == (step > 0) && cannot_wrap).then_some(Exit::Reaches {
            start,
            step: step.abs(),
            bound,
        })
    }

    /// Whether `test` is a flag that is `wanted` in the first round alone.
    fn holds_only_at_first(&self, id: LoopId, test: Value<'ctx>, wanted: bool) -> bool {
        let each = &self.flow.loops[id];
        let is = |from, value: bool| {
            self.incoming(test, from).and_then(|it| it.as_unsigned()) == Some(value.into())
        };
        self.flow.blocks[each.header].phis().contains(&test)
            && is(each.preheader, wanted)
            && is(each.latch, !wanted)
    }

    /// Whether `value` is a phi or its increment, and wrapping would be undefined behaviour.
    fn must_not_wrap(&self, id: LoopId, value: Value<'ctx>, signed: bool, step: i128) -> bool {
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
