//! Shares the formulas of a launch between its kernel and whoever runs the fused plan.
//!
//! The kernel works out what is cheap and what the prover follows, so that `i` in one launch and
//! `i + 1` in the next are known to differ. The rest comes as [`RoundValue`]s:
//!
//! ```text
//! 2 * (1 << i) + i % 2    takes a = 1 << i and b = i, and computes 2 * a + b % 2
//! ```

use fusion_llvm::{Builder, IntPredicate, Opcode, Type, Value};
use fusion_plan::term::{Operator, Term};
use fusion_plan::{ElementType, Formula, Launch};

use crate::round::{RoundValue, Sample};

/// What an instance makes of the round.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Formulas {
    /// Each is one of its parameters.
    pub values: Vec<RoundValue>,
    sums: Vec<Sum>,
}

/// Arithmetic on 64 bits. What is divided or compared is known to fit.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Sum {
    Number(u64),
    /// The value at this position.
    Value(usize),
    Apply(Opcode, Box<[Self; 2]>),
    Least(Box<[Self; 2]>),
    Greatest(Box<[Self; 2]>),
}

/// A formula for one use: its position among [`Formulas`], and the type of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Computed(usize, pub ElementType);

/// Collects the [`Formulas`] of a launch that runs.
pub(super) struct Splitter<'a> {
    pub launch: &'a Launch,
    /// Of all loops around it, and of those that the fused plan keeps.
    pub all_counts: &'a [u64],
    counts: Vec<u64>,
    pub formulas: Formulas,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(launch: &'a Launch, all_counts: &'a [u64]) -> Self {
        Self {
            launch,
            all_counts,
            counts: all_counts.iter().copied().filter(|&it| it > 1).collect(),
            formulas: Formulas::default(),
        }
    }

    /// Whether the launch has no items, or formulas but no round in which they have values.
    pub(super) fn is_idle(&self) -> bool {
        self.launch.is_empty() || (self.all_counts.contains(&0) && !self.launch.formulas.is_empty())
    }

    /// Adds the launch's formula at `index`, for a use that wants an integer or else this `float`.
    pub(super) fn add(
        &mut self,
        index: usize,
        float: Option<ElementType>,
    ) -> Result<Computed, String> {
        if self.is_idle() {
            return Ok(Computed(0, ElementType::I64));
        }
        let formula = &self.launch.formulas[index];
        let inner = |outward: usize| self.all_counts.iter().rev().take(outward);
        let term =
            formula
                .term
                .substituted(&|outward, name| match inner(outward + 1).next_back() {
                    Some(1) => Term::Number(0),
                    _ => Term::Index {
                        outward: inner(outward).filter(|&&count| count > 1).count(),
                        name: name.clone(),
                    },
                });
        let term = term.map_err(|error| error.to_string())?;
        let float = formula.ty.filter(|it| it.is_float()).or(float);
        let sum = match (&term, float) {
            (Term::Number(number), Some(ty)) => {
                let bits = fusion_plan::Number::Int(*number).to_bits(ty);
                bits.map(Sum::Number)
            }
            (_, Some(ty)) => self.value(&term, ty),
            (_, None) => self.sum(&term),
        };
        let unfit = || format!("no one integer type holds all values of `{term}`");
        self.formulas.sums.push(sum.ok_or_else(unfit)?);
        let ty = float.unwrap_or(ElementType::I64);
        Ok(Computed(self.formulas.sums.len() - 1, ty))
    }

    fn sum(&mut self, term: &Term) -> Option<Sum> {
        let before = self.formulas.values.len();
        self.in_kernel(term).or_else(|| {
            self.formulas.values.truncate(before);
            let holds_all = |ty: &ElementType| {
                let holds = |number| fusion_plan::Number::Int(number).to_bits(*ty).is_some();
                matches!(term.first_refused(&self.counts, holds), Ok(None))
            };
            let ty = [ElementType::I64, ElementType::U64]
                .into_iter()
                .find(holds_all)?;
            self.value(term, ty)
        })
    }

    /// With its last operation left to the kernel, if that suits.
    fn in_kernel(&mut self, term: &Term) -> Option<Sum> {
        let (operator, [left, right]) = match term {
            Term::Number(number) => return Some(Sum::Number(*number as u64)),
            Term::Index { .. } => return None,
            Term::Apply(operator, operands) => (*operator, &**operands),
        };
        let number = |term: &Term| match *term {
            Term::Number(number) => Some(number),
            _ => None,
        };
        let [left_bounds, right_bounds] = [left, right].map(|it| self.bounds(it));
        let is_natural = left_bounds.is_some_and(|[low, _]| low >= 0);
        let divisor = number(right).filter(|&it| is_natural && right_bounds.is_some() && it > 0);
        let amount = number(right).filter(|it| (0..63).contains(it));
        let opcode = match operator {
            Operator::Add => Opcode::Add,
            Operator::Subtract => Opcode::Sub,
            Operator::Multiply if number(left).or(number(right)).is_some() => Opcode::Mul,
            Operator::ShiftLeft if amount.is_some() => Opcode::Shl,
            Operator::ShiftRight if amount.is_some() && is_natural => Opcode::LShr,
            Operator::Divide if divisor.is_some() => Opcode::UDiv,
            Operator::Remainder if divisor.is_some() => Opcode::URem,
            Operator::Min | Operator::Max if left_bounds.and(right_bounds).is_some() => {
                let operands = Box::new([self.sum(left)?, self.sum(right)?]);
                return Some(match operator {
                    Operator::Min => Sum::Least(operands),
                    _ => Sum::Greatest(operands),
                });
            }
            _ => return None,
        };
        Some(Sum::Apply(
            opcode,
            Box::new([self.sum(left)?, self.sum(right)?]),
        ))
    }

    /// Those of a term that is known to fit an `i64`.
    fn bounds(&self, term: &Term) -> Option<[i128; 2]> {
        let fit = |ends: &[i128; 2]| ends.iter().all(|&it| i64::try_from(it).is_ok());
        term.bounds(&self.counts).filter(fit)
    }

    fn value(&mut self, term: &Term, ty: ElementType) -> Option<Sum> {
        let [first, middle, last] = Sample::ALL.map(|sample| {
            let rounds: Vec<_> = self.counts.iter().map(|&it| sample.of(it)).collect();
            term.value(&rounds).ok()
        });
        let value = RoundValue {
            formula: Formula::new(term.clone(), Some(ty)),
            bounds: self.bounds(term).filter(|_| ty == ElementType::I64),
            samples: [first?, middle?, last?],
        };
        Some(Sum::Value(position_or_push(
            &mut self.formulas.values,
            value,
        )))
    }
}

pub(super) fn position_or_push(values: &mut Vec<RoundValue>, value: RoundValue) -> usize {
    let known = values.iter().rposition(|it| *it == value);
    known.unwrap_or_else(|| {
        values.push(value);
        values.len() - 1
    })
}

impl Formulas {
    /// Builds one formula in its type, given a parameter for each of the values.
    pub(super) fn build<'ctx>(
        &self,
        builder: &Builder<'_, 'ctx>,
        (Computed(index, _), ty): (Computed, Type<'ctx>),
        values: &[Value<'ctx>],
    ) -> Value<'ctx> {
        match &self.sums[index] {
            Sum::Number(bits) => ty.constant_from_bits(*bits),
            sum => sum.build(builder, values),
        }
    }
}

impl Sum {
    fn build<'ctx>(&self, builder: &Builder<'_, 'ctx>, values: &[Value<'ctx>]) -> Value<'ctx> {
        let both = |operands: &[Self; 2]| operands.each_ref().map(|it| it.build(builder, values));
        let choose = |predicate, [left, right]: [Value<'ctx>; 2]| {
            builder.select(builder.compare(predicate, left, right), left, right)
        };
        match self {
            Self::Number(bits) => builder.ir().i64(*bits),
            Self::Value(position) => values[*position],
            Self::Apply(opcode, operands) => {
                let [left, right] = both(operands);
                builder.binary(*opcode, left, right)
            }
            Self::Least(operands) => choose(IntPredicate::SLT, both(operands)),
            Self::Greatest(operands) => choose(IntPredicate::SGT, both(operands)),
        }
    }
}
