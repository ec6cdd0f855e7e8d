//! Loops whose variables step evenly only for as long as the loop goes on.
//!
//! A guard against overflow makes such a loop, and so does an iterator that stops at its end:
//!
//! ```text
//! for (i = x; i < n; i = n - i > 64 ? i + 64 : n)
//! guess   i = x + 64k in round k, which starts if k = 0 or x + 64k < n
//! check   if round k goes on, then round k + 1 starts, and the next i is x + 64k + 64
//! ```
//!
//! The guess takes each choice as it goes while the end is far off, and ignores wrapping. isl then
//! checks one round of the real code against it, so by induction nothing rests on the guess.

use std::collections::HashSet;

use fusion_llvm::{Opcode, Value};
use fusion_prove::{Affine, Condition, Interval, LoopId, Prover, Var};

use super::exits::{Ending, Exit};
use super::inductions::Induction;
use super::values::{MOST_ROUNDS, Values, cases, width};

/// More instructions than control an unrolled loop. Each may take a few questions to isl.
const MOST_INSTRUCTIONS: usize = 96;

/// Values to guess a step by: few sums with them wrap, even in 32 bits.
const HARMLESS: Interval = Interval {
    low: 0,
    high: 1 << 30,
};

/// What is proved of a loop.
pub(super) struct Stepping<'ctx> {
    pub inductions: Vec<Induction<'ctx>>,
    pub ending: Ending,
    /// The counter never passes this.
    pub cap: i128,
    /// The comparisons that come out the same in every round.
    pub settled: Vec<(Value<'ctx>, Affine)>,
}

/// What a guess and its check share.
struct Trial<'a, 'ctx> {
    prover: &'a Prover,
    id: LoopId,
    /// That the loop is entered.
    entered: Condition,
    /// The instructions that lead to its tests and to the next values of its variables, in order.
    control: Vec<Value<'ctx>>,
}

/// What the real code does in some rounds, if the guess has held until then.
struct Round<'ctx> {
    /// It holds if the loop goes on.
    goes_on: Condition,
    /// For each guessed variable, a condition that holds if it does not make its step.
    misses: Vec<Condition>,
    /// The comparisons that come out one way.
    settled: Vec<(Value<'ctx>, Affine)>,
}

impl<'ctx> Values<'ctx> {
    /// More than is known of a loop, which has `even` inductions so far, and perhaps an exact end.
    pub(super) fn conditional_steps(
        &mut self,
        prover: &Prover,
        id: LoopId,
        phis: &[Value<'ctx>],
        (even, is_exact): (usize, bool),
    ) -> Option<Stepping<'ctx>> {
        if is_exact && even == phis.len() {
            return None;
        }
        let mut guessed = self.on_trial(|this| this.likely_steps(id, phis));
        if guessed.len() < phis.len() {
            // In a loop of two rounds, LLVM gives a variable its second value outright.
            let mut first = self.on_trial(|this| this.first_steps(id, phis));
            first.retain(|it| it.step != 0 && guessed.iter().all(|other| other.phi != it.phi));
            guessed.extend(first);
        }
        if guessed.is_empty() || guessed.len() < even + usize::from(is_exact) {
            return None;
        }
        let (control, reads_data) = self.control(id, &guessed)?;
        if reads_data && guessed.len() == even {
            return None;
        }
        let (shape, entered) = (
            self.range.global(),
            self.condition(self.flow.loops[id].preheader),
        );
        for each in &mut guessed {
            each.start = prover.simplified(shape, &entered, &each.start)?;
        }
        let trial = Trial {
            prover,
            id,
            entered,
            control,
        };
        // Each is checked on the strength of the others, so check again after some have gone.
        while guessed.len() >= even.max(1) {
            let cap = self.on_trial(|this| this.rounds_in_bounds(id, &guessed));
            // The round at the cap may start and leave before its access, so it is checked too.
            let cap = cap.map_or(MOST_ROUNDS, |rounds| rounds + 1);
            let mut ending = self.on_trial(|this| this.likely_ending(&trial, &guessed, cap))?;
            let counter = ending.counter(id, cap);
            let (now, next) = (
                ending.started(&counter),
                ending.started(&counter.shifted(1)),
            );
            let facts =
                |also: Condition| Condition::all([trial.entered.clone(), now.clone(), also]);
            let (is_last, is_earlier) = (facts(next.not()), facts(next));
            let earlier =
                self.on_trial(|this| this.round(&trial, &guessed, &counter, &is_earlier))?;
            let is_never =
                |also: Condition| prover.is_impossible(shape, also.and(is_earlier.clone()));
            let are_even: Vec<_> = earlier
                .misses
                .into_iter()
                .map(is_never)
                .collect::<Option<_>>()?;
            if are_even.contains(&false) {
                let mut are_even = are_even.into_iter();
                guessed.retain(|_| are_even.next() == Some(true));
                continue;
            }
            let has_next = Condition::less(&counter, &counter.interval().high.into());
            ending.is_exact = self.tests(id).1 && is_never(has_next.and(earlier.goes_on.not()))?;
            let last = self.on_trial(|this| this.round(&trial, &guessed, &counter, &is_last))?;
            if !prover.is_impossible(shape, is_last.and(last.goes_on))? {
                return None;
            }
            let mut settled = earlier.settled;
            settled.retain(|it| last.settled.contains(it));
            let is_better = ending.is_exact >= is_exact
                && (guessed.len() > even || ending.is_exact != is_exact);
            return is_better.then_some(Stepping {
                inductions: guessed,
                ending,
                cap,
                settled,
            });
        }
        None
    }

    /// The phis that grow by a constant in some case, or follow one that does.
    fn likely_steps(&mut self, id: LoopId, phis: &[Value<'ctx>]) -> Vec<Induction<'ctx>> {
        let latch = self.flow.loops[id].latch;
        let before: Vec<_> = phis.iter().map(|_| self.opaque_within(HARMLESS)).collect();
        let newest = self.opaques;
        self.known.extend(phis.iter().copied().zip(before.clone()));
        let after = |&phi: &Value<'ctx>| {
            let next = self.incoming(phi, latch).map(|next| self.at(next, latch));
            // Data is no end to step towards.
            let is_data = |var| matches!(var, Var::Opaque(it) if it.0 > newest);
            (next.filter(|next| !next.mentions(&is_data))).map_or_else(Vec::new, |it| cases(&it))
        };
        let after: Vec<_> = phis.iter().map(after).collect();
        let gain = |from: usize, to: usize| {
            let gain = |case: &Affine| case.minus(&before[from]).truncated(32).as_constant();
            after[to].iter().filter_map(gain).max_by_key(|it| it.abs())
        };
        let own = |index| gain(index, index);
        let followed = |index| (0..phis.len()).find_map(|other| gain(other, index).and(own(other)));
        let guess = |(index, &phi): (usize, &Value<'ctx>)| {
            let (bits, step) = (width(phi)?, own(index).or_else(|| followed(index))?);
            Some(Induction {
                phi,
                start: self.start(id, phi)?,
                step,
                bits,
                later: Interval::of_width(bits, true),
            })
        };
        phis.iter().enumerate().filter_map(guess).collect()
    }

    /// See [`Trial::control`]. Also whether those instructions depend on what the loop reads.
    fn control(&self, id: LoopId, guessed: &[Induction<'ctx>]) -> Option<(Vec<Value<'ctx>>, bool)> {
        let each = &self.flow.loops[id];
        let (tests, is_all) = self.tests(id);
        let steps = guessed
            .iter()
            .filter_map(|it| self.incoming(it.phi, each.latch));
        let mut work: Vec<_> = tests.iter().map(|it| it.value).chain(steps).collect();
        let (mut found, mut reads_data) = (HashSet::new(), !is_all);
        while let Some(value) = work.pop() {
            if self.is_invariant(id, value) || guessed.iter().any(|it| it.phi == value) {
                continue;
            }
            if value.is(Opcode::Phi) || value.memory_operand().is_some() {
                reads_data = true;
            } else if found.insert(value) {
                work.extend(value.operands());
            }
        }
        let in_order = || {
            let all = self.instructions().into_iter().map(|(_, it)| it);
            all.filter(|&it| found.contains(&it) && width(it).is_some())
        };
        (found.len() <= MOST_INSTRUCTIONS).then(|| (in_order().collect(), reads_data))
    }

    /// Evaluates the instructions that control a loop, each from what `change` made of the last.
    fn replay(
        &mut self,
        trial: &Trial<'_, 'ctx>,
        change: impl Fn(Value, &Affine) -> Option<Affine>,
    ) -> Option<()> {
        for &instruction in &trial.control {
            let value = change(instruction, &self.of(instruction))?;
            self.define(instruction, Some(value));
        }
        Some(())
    }

    /// That a round passes the tests that every round must.
    fn goes_on(&mut self, id: LoopId) -> Condition {
        Condition::all(self.tests(id).0.into_iter().map(|test| {
            let holds = self.truth(test.value, test.block);
            if test.stays_if { holds } else { holds.not() }
        }))
    }

    fn likely_ending(
        &mut self,
        trial: &Trial<'_, 'ctx>,
        guessed: &[Induction<'ctx>],
        cap: i128,
    ) -> Option<Ending> {
        let (counter, older) = (Var::Counter(trial.id), self.opaques);
        self.define_inductions(guessed, &Affine::var(counter, Interval::new(0, cap)));
        self.replay(trial, |instruction, value| match width(instruction) {
            Some(1) => Some(value.clone()),
            _ => Some(early_value(value, counter)),
        })?;
        let goes_on = self.goes_on(trial.id);
        if goes_on == Condition::False {
            return Some(Ending::new(vec![Exit::At(0.into())], false));
        }
        let mut bounds = falling(&goes_on, counter);
        bounds.retain(|it| !it.mentions(&|var| matches!(var, Var::Opaque(it) if it.0 > older)));
        let exit = |room: Affine| {
            let first = room.substituted(&|var, _| (var == counter).then(|| 0.into()));
            let step = -room.coefficient(counter);
            // The test before a loop mostly shows that it has a round, which saves isl a case.
            let round = first.floor(step).shifted(1);
            let has_none = Condition::less(&round, &0.into()).and(trial.entered.clone());
            match trial.prover.is_impossible(self.range.global(), has_none) {
                Some(true) => Exit::At(round),
                _ => Exit::Reaches {
                    start: first.times(-1),
                    step,
                    bound: 1.into(),
                },
            }
        };
        Some(Ending::new(bounds.into_iter().map(exit).collect(), false))
    }

    /// The rounds of which `facts` hold.
    fn round(
        &mut self,
        trial: &Trial<'_, 'ctx>,
        guessed: &[Induction<'ctx>],
        counter: &Affine,
        facts: &Condition,
    ) -> Option<Round<'ctx>> {
        let (latch, shape) = (self.flow.loops[trial.id].latch, self.range.global());
        self.define_inductions(guessed, counter);
        self.replay(trial, |_, value| {
            trial.prover.simplified(shape, facts, value)
        })?;
        let mut miss = |each: &Induction<'ctx>| {
            let actual = self.at(self.incoming(each.phi, latch)?, latch);
            let gap = (actual.minus(&each.start)).minus(&counter.shifted(1).times(each.step));
            let gap = self.number(&gap.truncated(each.bits), each.bits, true)?;
            Some(Condition::equal(&gap, &0.into()).not())
        };
        let misses = guessed
            .iter()
            .map(|it| miss(it).unwrap_or(Condition::True))
            .collect();
        let flags = trial.control.iter().filter(|&&it| width(it) == Some(1));
        let flags = flags.map(|&flag| (flag, self.of(flag)));
        Some(Round {
            settled: flags.filter(|it| it.1.as_constant().is_some()).collect(),
            goes_on: self.goes_on(trial.id),
            misses,
        })
    }
}

/// A value with its choices made as they are in early rounds.
fn early_value(value: &Affine, counter: Var) -> Affine {
    value.with_choices(&mut |_, (condition, then, otherwise)| {
        let side = if holds_early(condition, counter)? {
            then
        } else {
            otherwise
        };
        Some(early_value(side, counter))
    })
}

/// How a condition comes out before the counter changes that, if it does.
fn holds_early(condition: &Condition, counter: Var) -> Option<bool> {
    let each = |parts: &[Condition]| -> Vec<_> {
        (parts.iter().filter_map(|it| holds_early(it, counter))).collect()
    };
    match condition {
        Condition::NotNegative(value) if value.coefficient(counter) != 0 => {
            Some(value.coefficient(counter) < 0)
        }
        Condition::Zero(value) if value.coefficient(counter) != 0 => Some(false),
        Condition::All(parts) => each(parts).into_iter().min(),
        Condition::Any(parts) => each(parts).into_iter().max(),
        _ => None,
    }
}

/// The values that fall from round to round, and are likely to end a condition by turning negative.
fn falling(condition: &Condition, counter: Var) -> Vec<Affine> {
    match condition {
        Condition::NotNegative(value) if value.coefficient(counter) < 0 => vec![value.clone()],
        Condition::All(parts) => parts.iter().flat_map(|it| falling(it, counter)).collect(),
        Condition::Any(parts) => {
            let mut each = parts.iter().map(|it| falling(it, counter));
            each.find(|it| !it.is_empty()).unwrap_or_default()
        }
        _ => Vec::new(),
    }
}
