//! Turns an instance that is one loop into one whose work-items are that loop's rounds.
//!
//! Grid-stride and row loops of equal shape then fuse like element-wise kernels: their loops are
//! merged, and what one hands to the next stays in a register. The caller proves that the rounds
//! are independent.

use fusion_core::{Axis, Error, NdRange};
use fusion_prove::{Affine, Condition, Dim, Interval, LoopId, Var};

use super::indices::{self, Writer};
use super::{Derived, Instance, Recipe, guards};
use crate::compilation::Compilation;
use crate::item::AnyItem;
use crate::summary::{Access, Values, work};

/// The work before a loop that finds its indices, most of which goes once they are simplified.
const SET_UP: u64 = 32;

impl<'ctx> Instance<'ctx> {
    /// The instance with one work-item for each round of its loop, if it has such a form.
    pub(crate) fn flattened(&self, cx: &Compilation<'_, 'ctx>) -> Result<Derived<'ctx>, Error> {
        if self.summary.loops.is_empty() {
            return Ok(None);
        }
        self.derive(Recipe::Flattened, || {
            let Some(numbering) = self.numbering(cx) else {
                return Ok(None);
            };
            let copy = self.copy(cx, &[]).function;
            if numbering.apply(cx, self, copy).is_none() {
                copy.erase();
                return Ok(None);
            }
            guards::settle(cx, copy, numbering.range);
            indices::simplify(cx, copy, numbering.range);
            Instance::new(cx, copy, numbering.range, self.modes.clone()).map(Some)
        })
    }

    /// Numbers the rounds in the order of the memory that they write.
    fn numbering(&self, cx: &Compilation<'_, 'ctx>) -> Option<Numbering> {
        let (summary, items) = (&self.summary, self.range.items());
        let store = summary.accesses.iter().find(|access| access.writes)?;
        let outer = *store.loops.last()?;
        let header = summary.loops[outer].blocks.header;
        let values = Values::new(cx, self.function, self.range);
        let is_before = |access: &Access| {
            values.flow.position(access.instruction.block()) < values.flow.position(header)
        };
        // Every round repeats what comes before the loop, so that must be little.
        let [mut inside, mut outside] = [0, 0];
        for (block, instruction) in values.instructions() {
            match values.flow.loops_around(block).last() {
                Some(id) if id == outer => inside += work(instruction),
                Some(_) => return None,
                None => outside += work(instruction),
            }
        }
        let suits = self.is_self_contained()
            && outside <= inside + SET_UP
            && self.range.global()[0] == items
            && summary.accesses.iter().all(|access| {
                access.loops.last() == Some(&outer) || (!access.writes && is_before(access))
            });
        let offset = &store.footprint.offset;
        let (by_item, by_round) = (
            offset.coefficient(Var::Id(Dim::X)),
            offset.coefficient(Var::Counter(outer)),
        );
        if !suits || by_round <= 0 || by_item < 0 {
            return None;
        }
        // This many neighbouring items take one round side by side.
        let interleaved = Some(by_item)
            .filter(|&by_item| by_item > 0 && by_round % by_item == 0)
            .map(|by_item| by_round / by_item);
        let interleaved = interleaved
            .filter(|interleaved| i128::from(items) % interleaved == 0)
            .unwrap_or(1);
        let rounds = summary.loops[outer].most_rounds;
        // Intervals miss that `min(start + 8, n) - start` is at most 8.
        let counter = Affine::var(
            Var::Counter(outer),
            Interval::new(0, i128::from(rounds) - 1),
        );
        let started = values.condition(values.flow.position(header)?);
        let last = cx
            .prover
            .bounds(self.range.global(), &started, &counter)?
            .high;
        // Unless many items get halfway, most of the new ones would idle.
        let halfway =
            started.substituted(&|var, _| (var == Var::Counter(outer)).then(|| (last / 2).into()));
        let busy = cx.prover.bounds(
            self.range.global(),
            &halfway,
            &AnyItem(self.range).id(Axis::X),
        )?;
        let rounds = u64::try_from(last + 1)
            .ok()
            .filter(|_| 4 * (busy.width() + 1) >= items.into())?;
        let whole = NdRange::new(&[items.checked_mul(rounds)?], None, &[]).ok()?;
        Some(Numbering {
            outer,
            interleaved,
            rounds: rounds.into(),
            range: whole,
        })
    }
}

/// New item `(block * rounds + round) * interleaved + lane` is a round of old item `block * interleaved + lane`.
struct Numbering {
    outer: LoopId,
    interleaved: i128,
    rounds: i128,
    range: NdRange,
}

impl Numbering {
    fn apply<'ctx>(
        &self,
        cx: &Compilation<'_, 'ctx>,
        instance: &Instance<'ctx>,
        function: fusion_llvm::Function<'ctx>,
    ) -> Option<()> {
        let (module, id) = (cx.module, AnyItem(self.range).id(Axis::X));
        let item = id
            .floor(self.interleaved * self.rounds)
            .times(self.interleaved)
            .plus(&id.modulo(self.interleaved));
        let round = id.floor(self.interleaved).modulo(self.rounds);

        let values = Values::new(cx, function, instance.range);
        let (each, rounds) = (
            values.flow.loops.get(self.outer)?,
            &values.rounds[self.outer],
        );
        let [header, latch, preheader] =
            [each.header, each.latch, each.preheader].map(|block| values.flow.blocks[block]);
        if header.phis().len() != rounds.inductions.len()
            || rounds
                .started
                .mentions(&|var| matches!(var, Var::Opaque(_)))
        {
            return None;
        }
        let started: Condition = rounds.started.substituted(&|var, _| match var {
            Var::Counter(_) => Some(round.clone()),
            Var::Id(_) => Some(item.clone()),
            _ => None,
        });

        // The old queries go first, since what follows asks new ones.
        let ids = [item, Affine::default(), Affine::default()];
        indices::renumber(cx, function, instance.range, &ids, self.range);
        let (guard, done) = (
            function.append_block("round"),
            function.append_block("done"),
        );
        let builder = module.build_at_end(guard);
        let writer = Writer::new(&builder, self.range);
        for &(phi, step) in &rounds.inductions {
            let (start, _) = phi
                .incoming()
                .into_iter()
                .find(|&(_, from)| from == preheader)?;
            let distance = writer.affine(&round.times(step))?;
            phi.replace_and_erase(match phi.ty().address_space() {
                Some(_) => builder.byte_offset(start, distance),
                None => builder.add(start, builder.resize(distance, phi.ty())),
            });
        }
        builder.branch(writer.condition(&started)?, header, done);
        builder.move_to_end(done);
        builder.ret(None);
        preheader.redirect(header, guard);
        latch.redirect(header, done);
        Some(())
    }
}
