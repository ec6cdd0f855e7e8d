//! Rewrites index arithmetic from its symbolic form, so that remapping costs nothing.
//!
//! `group * size + lane` becomes the global id, and `(id / w) * w + id % w` the id again.

use fusion_core::neutral::{self, Query};
use fusion_core::{Arithmetic, IrArithmetic, NdRange, rewrite_queries};
use fusion_llvm::{Builder, Function, IntPredicate, Opcode, Value};
use fusion_prove::{Affine, Atom, Condition, Interval, LoopId, Var};

use crate::compilation::Compilation;
use crate::item::axis_of;
use crate::summary::Values;

pub(super) fn asks_about_groups(function: Function) -> bool {
    function
        .instructions()
        .into_iter()
        .filter_map(neutral::as_query)
        .any(|(query, _)| query.is_about_groups())
}

/// Recomputes each sum whose quotients cancel. Returns whether there was one.
pub(super) fn simplify<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    function: Function<'ctx>,
    range: NdRange,
) -> bool {
    let mut values = Values::new(cx, function, range);
    let is_plain = |value: &Affine| {
        value.is_linear() && !value.mentions(&|var| matches!(var, Var::Counter(_) | Var::Opaque(_)))
    };
    let mut sums = Vec::new();
    for (_, instruction) in values.instructions() {
        let is_number = instruction
            .ty()
            .int_bits()
            .is_some_and(|bits| (2..=64).contains(&bits))
            || instruction.ty().address_space().is_some();
        if !is_number
            || !matches!(
                instruction.opcode(),
                Some(Opcode::Add | Opcode::Sub | Opcode::Or | Opcode::GetElementPtr)
            )
        {
            continue;
        }
        let sum = values.of(instruction);
        if is_plain(&sum)
            && instruction
                .operands()
                .into_iter()
                .any(|operand| !values.of(operand).is_linear())
        {
            sums.push((instruction, sum));
        }
    }
    let mut changed = false;
    for (instruction, sum) in sums {
        let builder = cx.module.build_before(instruction);
        let writer = Writer::new(&builder, range);
        let offset = sum.without(|var| matches!(var, Var::Base(_)));
        let value = match (sum.minus(&offset).terms(), instruction.ty().address_space()) {
            ([], None) => writer
                .affine(&offset)
                .map(|value| builder.resize(value, instruction.ty())),
            ([(Atom::Var(Var::Base(param), _), 1)], Some(space)) => {
                // Stepping by whole elements is what vectorizers recognize.
                let size = 1 << (offset.step() | offset.constant_term() | 16).trailing_zeros();
                let element = builder.ir().int(8).array(size as u64);
                let base = builder.to_space(function.params()[*param], space);
                writer
                    .affine(&offset.floor(size))
                    .map(|index| builder.element_pointer(element, base, &[index], false))
            }
            _ => None,
        };
        if let Some(value) = value {
            instruction.replace_and_erase(value);
            changed = true;
        }
    }
    changed
}

/// Makes a function that was launched over `old` ask only for the id in `line`, of which its old
/// ids are these expressions.
pub(super) fn renumber<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    function: Function<'ctx>,
    old: NdRange,
    ids: &[Affine; 3],
    line: NdRange,
) {
    let local = old.local().unwrap_or([1; 3]);
    rewrite_queries(cx.module, function, &|builder, query, axis| {
        let (id, size) = (&ids[axis.index()], local[axis.index()].into());
        Writer::new(builder, line).affine(&match query {
            Query::LocalId => id.modulo(size),
            Query::GroupId => id.floor(size),
            _ => id.clone(),
        })
    });
}

/// Writes expressions over ids, scalars and counters as `i64` instructions.
pub(crate) struct Writer<'a, 'm, 'ctx> {
    math: IrArithmetic<'a, 'm, 'ctx>,
    /// The counters of the loops around the builder's place, as far as they have values.
    pub counters: &'a [(LoopId, Value<'ctx>)],
}

impl<'a, 'm, 'ctx> Writer<'a, 'm, 'ctx> {
    pub(crate) fn new(builder: &'a Builder<'m, 'ctx>, range: NdRange) -> Self {
        Self {
            math: IrArithmetic { builder, range },
            counters: &[],
        }
    }

    pub(crate) fn affine(&self, value: &Affine) -> Option<Value<'ctx>> {
        let builder = self.math.builder;
        let fits = |value: &Affine| Interval::of_width(64, true).contains(value.interval());
        let number = |number: i128| builder.ir().i64(number as u64);
        let (mut sum, mut so_far) = (None, Affine::default());
        for (atom, factor) in value.terms() {
            let mut term = match atom {
                Atom::Var(Var::Id(axis), _) => self.math.fused_id(Query::GlobalId, axis_of(*axis)),
                Atom::Var(Var::Param(param), _) => builder.resize_signed(
                    builder.block().function().params()[*param],
                    builder.ir().int(64),
                ),
                Atom::Var(Var::Counter(id), _) => self.counters.iter().find(|it| it.0 == *id)?.1,
                Atom::Var(..) => return None,
                Atom::Floor(inner, divisor, interval) => {
                    let lifted =
                        inner.shifted(-inner.interval().low.min(0).div_euclid(*divisor) * divisor);
                    let lift = (lifted.constant_term() - inner.constant_term()) / divisor;
                    let quotient = self.math.divide(
                        self.affine(&lifted)
                            .filter(|_| fits(&lifted) && interval.high <= i64::MAX.into())?,
                        u64::try_from(*divisor).ok()?,
                    );
                    builder.sub(quotient, number(lift))
                }
                Atom::Choice(choice, _) => builder.select(
                    self.condition(&choice.0)?,
                    self.affine(&choice.1)?,
                    self.affine(&choice.2)?,
                ),
            };
            let scaled = Affine::from_term(atom).times(*factor);
            term = builder.mul(term, number(*factor));
            term.set_no_wrap(
                fits(&scaled) && fits(&Affine::from_term(atom)) && i64::try_from(*factor).is_ok(),
                false,
            );
            let was_exact = fits(&so_far) && fits(&scaled);
            so_far = so_far.plus(&scaled);
            sum = Some(sum.map_or(term, |sum| {
                let sum = builder.add(sum, term);
                sum.set_no_wrap(was_exact && fits(&so_far), false);
                sum
            }));
        }
        Some(sum.map_or(number(value.constant_term()), |sum| {
            builder.add(sum, number(value.constant_term()))
        }))
    }

    pub(crate) fn condition(&self, condition: &Condition) -> Option<Value<'ctx>> {
        let (builder, ir) = (self.math.builder, self.math.builder.ir());
        let compare = |predicate, value: &Affine| {
            let exact = self
                .affine(value)
                .filter(|_| Interval::of_width(64, true).contains(value.interval()))?;
            Some(builder.compare(predicate, exact, ir.i64(0)))
        };
        let join = |opcode, parts: &[Condition], start| {
            parts
                .iter()
                .try_fold(ir.int(1).constant(start), |all, part| {
                    Some(builder.binary(opcode, all, self.condition(part)?))
                })
        };
        match condition {
            Condition::True => join(Opcode::And, &[], 1),
            Condition::False => join(Opcode::Or, &[], 0),
            Condition::NotNegative(value) => compare(IntPredicate::SGE, value),
            Condition::Zero(value) => compare(IntPredicate::EQ, value),
            Condition::All(parts) => join(Opcode::And, parts, 1),
            Condition::Any(parts) => join(Opcode::Or, parts, 0),
        }
    }
}
