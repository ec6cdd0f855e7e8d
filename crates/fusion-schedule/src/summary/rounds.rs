//! How many rounds a loop makes.

use fusion_llvm::Value;
use fusion_prove::{Affine, Condition, Interval, LoopId, Prover, Var};

use super::exits::{Ending, Exit};
use super::inductions::Induction;
use super::values::{MOST_ROUNDS, Rounds, Values, width};

/// More rounds than a 32-bit variable can count.
const FEW_ROUNDS: i128 = 1 << 33;

/// A loop that is known to end this soon needs no closer look.
const SHORT: i128 = 1 << 16;

impl<'ctx> Values<'ctx> {
    /// Defines the phis of a loop's header, and says when a round starts.
    pub(super) fn enter_loop(&mut self, prover: &Prover, id: LoopId) -> Condition {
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
        if !inductions.is_empty() && inductions.len() < phis.len() {
            let followers = self.on_trial(|this| this.followers(id, &phis, &inductions));
            inductions.extend(followers);
        }

        // What holds for the first rounds holds for all if the loop ends within them, and small
        // counters keep more of its arithmetic from wrapping.
        let (mut ending, mut cap) = (
            self.ending(id, &inductions, FEW_ROUNDS, MOST_ROUNDS),
            MOST_ROUNDS,
        );
        if !ending.is_exact
            && let Some(guess) = self.guess(id, &phis)
        {
            (inductions, ending) = guess;
        } else if (!ending.is_exact || !ending.is_within(SHORT))
            && let Some(rounds) = self.on_trial(|this| this.rounds_in_bounds(id, &inductions))
        {
            cap = rounds;
            ending = self.ending(id, &inductions, cap.min(FEW_ROUNDS), cap);
        }
        if !ending.is_within(FEW_ROUNDS) && cap > FEW_ROUNDS {
            ending = self.ending(id, &inductions, cap, cap);
        }
        let so_far = (inductions.len(), ending.is_exact);
        if let Some(proved) = self.conditional_steps(prover, id, &phis, so_far) {
            (inductions, ending, cap) = (proved.inductions, proved.ending, proved.cap);
            self.known.extend(proved.settled);
        }
        let counter = ending.counter(id, cap);
        let (highest, mut started) = (counter.interval().high, ending.started(&counter));
        let last = ending.last.filter(|_| ending.is_exact).unwrap_or_else(|| {
            started = started.clone().and(
                self.opaque_condition()
                    .or(Condition::equal(&counter, &0.into())),
            );
            self.opaque_within(Interval::new(0, highest))
        });
        self.widen(id, &mut inductions, &counter);
        self.define_inductions(&inductions, &counter);
        let mut others = phis;
        others.retain(|&phi| inductions.iter().all(|it| it.phi != phi));
        self.define_drifting(id, &others, highest);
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

    /// Looks ahead into a loop, and forgets the expressions that this gave.
    pub(super) fn on_trial<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> T {
        let known = self.known.clone();
        let found = look(self);
        self.known = known;
        found
    }

    /// A number that the counter cannot pass, if every round steps on through a buffer, since
    /// accesses stay in bounds.
    pub(super) fn rounds_in_bounds(
        &mut self,
        id: LoopId,
        inductions: &[Induction<'ctx>],
    ) -> Option<i128> {
        let (before, counter) = (self.opaques, Var::Counter(id));
        let varies =
            |var| var == counter || matches!(var, Var::Opaque(number) if number.0 > before);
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

    /// For a loop whose variables or tests LLVM has bent out of shape: guesses the steps from the
    /// first round and the end from the first two, and then checks both for all rounds until then.
    fn guess(
        &mut self,
        id: LoopId,
        phis: &[Value<'ctx>],
    ) -> Option<(Vec<Induction<'ctx>>, Ending)> {
        let (header, latch) = (self.flow.loops[id].header, self.flow.loops[id].latch);
        let (mut guessed, is_once) = self.on_trial(|this| {
            let guessed = this.first_steps(id, phis);
            (guessed, this.edge(latch, header) == Condition::False)
        });
        if is_once {
            let ending = Ending {
                exits: vec![Exit::At(0.into())],
                is_exact: true,
                last: Some(0.into()),
            };
            return Some((guessed, ending));
        }
        let rounds = self
            .ending(id, &guessed, 1, MOST_ROUNDS)
            .last?
            .interval()
            .high;
        let counter = Affine::var(Var::Counter(id), Interval::new(0, rounds.min(FEW_ROUNDS)));
        // Each was checked on the strength of the others, so check again after one has gone.
        while let Some(wrong) = self.on_trial(|this| this.find_uneven(id, &guessed, &counter)) {
            guessed.remove(wrong);
        }
        let ending = self.ending(id, &guessed, rounds.min(FEW_ROUNDS), MOST_ROUNDS);
        (ending.is_exact && ending.is_within(rounds.min(FEW_ROUNDS))).then_some((guessed, ending))
    }
}
