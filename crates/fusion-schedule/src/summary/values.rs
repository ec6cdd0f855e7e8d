//! The integers and pointers of a function as expressions.
//!
//! An expression equals its value modulo `2^width`. Additions and multiplications keep that true
//! as they are. Whatever reads a value as a number first wraps it into range, exactly, so `nsw`
//! and `nuw` are not trusted here. An expression may use what the branches before its block have
//! tested, so it holds only where that block runs.

use std::collections::HashMap;

use fusion_core::NdRange;
use fusion_llvm::{Layout, Value};
use fusion_prove::{Affine, Atom, Condition, Interval, LoopId, OpaqueId, Var};
use index_vec::IndexVec;

use super::flow::{BlockId, Flow};

/// Larger expressions would only spend isl's budget.
pub(super) const HEAVIEST: usize = 160;

/// How far operands are followed ahead of their turn, when a loop is first looked at.
const DEEPEST: usize = 48;

/// No loop is taken to make more rounds than this.
pub(super) const MOST_ROUNDS: i128 = 1 << 48;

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

/// What holds for every function of a plan.
#[derive(Clone, Copy)]
pub(super) struct Setting<'ctx> {
    pub layout: Layout<'ctx>,
    pub global_space: u32,
    /// In bytes.
    pub largest_buffer: u64,
    pub ignores_wrap: bool,
}

pub(crate) struct Values<'ctx> {
    pub flow: Flow<'ctx>,
    /// What is known of each loop of `flow`, from when its header is reached.
    pub rounds: IndexVec<LoopId, Rounds<'ctx>>,
    pub range: NdRange,
    /// The ids of the items that are looked at, along each dimension.
    pub(super) ids: [Interval; 3],
    pub(super) known: HashMap<Value<'ctx>, Affine>,
    /// When each block runs, given that its anchor does.
    pub(super) conditions: IndexVec<BlockId, Condition>,
    pub(super) setting: Setting<'ctx>,
    pub(super) opaques: usize,
    pub(super) depth: usize,
}

/// The width of a value that expressions can stand for.
pub(super) fn width(value: Value) -> Option<u32> {
    let ty = value.ty();
    ty.int_bits()
        .filter(|&bits| bits <= 64)
        .or(ty.address_space().map(|_| 64))
}

impl<'ctx> Values<'ctx> {
    /// The instructions that can be reached, with their blocks, each after its operands but for
    /// the phis of loops.
    pub(crate) fn instructions(&self) -> Vec<(BlockId, Value<'ctx>)> {
        let blocks = self.flow.blocks.iter_enumerated();
        blocks
            .flat_map(|(position, block)| {
                block
                    .instructions()
                    .into_iter()
                    .map(move |each| (position, each))
            })
            .collect()
    }

    pub(super) fn opaque_within(&mut self, interval: Interval) -> Affine {
        self.opaques += 1;
        Affine::var(Var::Opaque(OpaqueId(self.opaques)), interval)
    }

    pub(super) fn opaque(&mut self, bits: u32) -> Affine {
        self.opaque_within(Interval::of_width(bits, false))
    }

    pub(super) fn opaque_condition(&mut self) -> Condition {
        Condition::equal(&self.opaque(1), &1.into())
    }

    /// The expression for an operand of something in block `at`.
    pub(crate) fn at(&mut self, value: Value<'ctx>, at: BlockId) -> Affine {
        let mut expression = self.of(value);
        let home = value
            .is_instruction()
            .then(|| self.flow.position(value.block()))
            .flatten();
        let left: Vec<_> = home
            .iter()
            .flat_map(|&home| self.flow.loops_around(home))
            .take_while(|&id| !self.flow.contains(id, at))
            .collect();
        // After a loop, its counter has the value of the last round.
        for id in left.into_iter().filter(|&id| id < self.rounds.len()) {
            let last = &self.rounds[id].last;
            expression =
                expression.substituted(&|var, _| (var == Var::Counter(id)).then(|| last.clone()));
        }
        if home.is_some_and(|home| home != at) {
            expression = self.unwrapped_at(at, expression);
        }
        expression
    }

    /// An expression without the wrapping that the branches which lead to a block rule out. LLVM
    /// computes many values before the test that guards their use.
    fn unwrapped_at(&self, at: BlockId, expression: Affine) -> Affine {
        let wraps = |atom: &Atom| matches!(atom, Atom::Floor(_, divisor, _) if *divisor >= 1 << 32);
        if !expression.terms().iter().any(|(atom, _)| wraps(atom)) {
            return expression;
        }
        expression.with_choices(&mut |atom, (condition, high, low)| {
            let is_high = wraps(atom).then(|| self.truth_at(at, condition))??;
            Some(if is_high { high } else { low }.clone())
        })
    }

    /// The expression for a value where it is defined.
    pub(crate) fn of(&mut self, value: Value<'ctx>) -> Affine {
        if let Some(known) = self.known.get(&value) {
            return known.clone();
        }
        let bits = width(value).unwrap_or(64);
        self.depth += 1;
        let computed = (self.depth < DEEPEST && width(value).is_some())
            .then(|| self.compute(value, bits))
            .flatten();
        self.depth -= 1;
        self.define(value, computed)
    }

    pub(super) fn define(&mut self, value: Value<'ctx>, expression: Option<Affine>) -> Affine {
        let bits = width(value).unwrap_or(64);
        let small = Interval::of_width(112, true);
        let fitted = |expression: Affine| {
            if Interval::of_width(bits + 1, true).contains(expression.interval())
                && bits > 1
                && expression.is_linear()
            {
                expression
            } else {
                expression.truncated(bits)
            }
        };
        let expression = expression.map(fitted).filter(|expression| {
            small.contains(expression.interval()) && (bits == 64 || !expression.has_base())
        });
        let expression = match expression {
            Some(light) if light.weight() <= HEAVIEST => light,
            Some(heavy) if !heavy.has_base() => self.opaque_within(heavy.interval()),
            _ => self.opaque(bits),
        };
        self.known.insert(value, expression.clone());
        expression
    }

    /// An expression as the number that `bits` bits of it spell.
    pub(super) fn number(&self, expression: &Affine, bits: u32, signed: bool) -> Option<Affine> {
        let range = Interval::of_width(bits, signed);
        match expression {
            _ if expression.has_base() => None,
            _ if range.contains(expression.interval()) || self.setting.ignores_wrap => {
                Some(expression.clone())
            }
            _ => Some(expression.truncated(bits).wrapped(range)),
        }
    }

    /// The same for an operand of something in block `at`. It holds only where that block runs.
    pub(crate) fn number_at(
        &mut self,
        value: Value<'ctx>,
        at: BlockId,
        signed: bool,
    ) -> Option<Affine> {
        let (bits, expression) = (width(value)?, self.at(value, at));
        let number = self.number(&expression, bits, signed)?;
        let fits = || {
            let range = Interval::of_width(bits, signed);
            self.holds_at(at, &Condition::at_least(&expression, &range.low.into()))
                && self.holds_at(at, &Condition::at_least(&range.high.into(), &expression))
        };
        Some(if number != expression && fits() {
            expression
        } else {
            number
        })
    }

    /// When an `i1` is true.
    pub(crate) fn truth(&mut self, value: Value<'ctx>, at: BlockId) -> Condition {
        let expression = self.at(value, at);
        if let ([(Atom::Choice(choice, _), 1 | -1)], 0) =
            (expression.terms(), expression.constant_term())
            && (choice.1.as_constant(), choice.2.as_constant()) == (Some(1), Some(0))
        {
            return choice.0.clone();
        }
        Condition::equal(&expression.modulo(2), &1.into())
    }
}

/// 1 where a condition holds, else 0.
pub(super) fn flag(condition: Condition) -> Affine {
    Affine::choice(condition, 1.into(), 0.into())
}

/// Expressions of which a sum always equals one: one for each way to make its first few choices.
pub(super) fn cases(sum: &Affine) -> Vec<Affine> {
    const MOST: usize = 32;
    let (mut found, mut work) = (Vec::new(), vec![sum.clone()]);
    while let Some(sum) = work.pop() {
        let choice = sum.terms().iter().find_map(|(atom, factor)| match atom {
            Atom::Choice(choice, _) => Some((Affine::from_term(atom), *factor, choice)),
            _ => None,
        });
        match choice.filter(|_| found.len() + work.len() < MOST) {
            Some((term, factor, choice)) => work.extend(
                [&choice.1, &choice.2].map(|side| sum.plus(&side.minus(&term).times(factor))),
            ),
            None => found.push(sum),
        }
    }
    found
}
