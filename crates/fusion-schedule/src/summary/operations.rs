//! What each integer or pointer operation makes of its operands' [expressions](super::values).

use fusion_core::{Mapping, Remapper, neutral};
use fusion_llvm::{IntPredicate, Opcode, Value};
use fusion_prove::{Affine, Condition, Interval, Var};

use super::flow::BlockId;
use super::values::{Values, flag, width};
use super::wide::plainest;
use crate::item::AnyItem;

impl<'ctx> Values<'ctx> {
    pub(super) fn compute(&mut self, value: Value<'ctx>, bits: u32) -> Option<Affine> {
        if let Some(constant) = value.as_signed() {
            return Some(i128::from(if bits == 1 { -constant } else { constant }).into());
        }
        if value.is_constant() && value.is_zero() {
            return Some(0.into());
        }
        let at = self
            .flow
            .position(value.is_instruction().then(|| value.block())?)?;
        let operand = |this: &mut Self, index| {
            width(value.operand(index)).map(|_| this.at(value.operand(index), at))
        };
        let number =
            |this: &mut Self, index, signed| this.number_at(value.operand(index), at, signed);
        let opcode = value.opcode()?;
        match opcode {
            Opcode::Add => {
                let sum = operand(self, 0)?.plus(&operand(self, 1)?);
                Some(sum.as_rounded_quotient().unwrap_or(sum))
            }
            Opcode::Or if value.is_disjoint() && bits > 1 => {
                Some(operand(self, 0)?.plus(&operand(self, 1)?))
            }
            Opcode::Sub => Some(operand(self, 0)?.minus(&operand(self, 1)?)),
            Opcode::Mul => {
                let (left, right) = (operand(self, 0)?, operand(self, 1)?);
                if let Some(product) = right
                    .as_constant()
                    .map(|factor| left.times(factor))
                    .or_else(|| Some(right.times(left.as_constant()?)))
                {
                    return Some(product.truncated(bits));
                }
                let (left, right) = (
                    number(self, 0, true)?.interval(),
                    number(self, 1, true)?.interval(),
                );
                Some(self.opaque_within(left.times(right.low).hull(left.times(right.high))))
            }
            Opcode::Shl => Some(
                operand(self, 0)?
                    .times(power_of_two(&number(self, 1, false)?, bits)?)
                    .truncated(bits),
            ),
            // The sign bit.
            Opcode::LShr
                if bits > 1 && value.operand(1).as_unsigned() == Some((bits - 1).into()) =>
            {
                Some(flag(Condition::less(&number(self, 0, true)?, &0.into())))
            }
            Opcode::LShr
            | Opcode::AShr
            | Opcode::UDiv
            | Opcode::URem
            | Opcode::SDiv
            | Opcode::SRem => {
                let signed = matches!(opcode, Opcode::AShr | Opcode::SDiv | Opcode::SRem);
                let (left, right) = (number(self, 0, signed)?, number(self, 1, signed)?);
                let result = self.divide(opcode, &left, &right, (bits, at))?;
                // Half a difference is the middle step of a division that avoids overflow.
                let is_halfway = right.as_constant() == Some(1) && value.operand(0).is(Opcode::Sub);
                let is_shift = matches!(opcode, Opcode::LShr | Opcode::AShr);
                Some(if is_shift && !is_halfway {
                    plainest(result)
                } else {
                    result
                })
            }
            Opcode::And | Opcode::Or | Opcode::Xor if bits == 1 => {
                let (left, right) = (
                    self.truth(value.operand(0), at),
                    self.truth(value.operand(1), at),
                );
                Some(flag(match opcode {
                    Opcode::And => left.and(right),
                    Opcode::Or => left.or(right),
                    _ => left.clone().and(right.not()).or(left.not().and(right)),
                }))
            }
            Opcode::And | Opcode::Or | Opcode::Xor => {
                let (left, right) = (operand(self, 0)?, operand(self, 1)?);
                // LLVM makes a mask of two shifts.
                self.bitwise(opcode, &left, &right, bits).map(plainest)
            }
            Opcode::Trunc if width(value.operand(0)).is_none() => {
                Some(plainest(self.wide(value.operand(0), at, 0)?).truncated(bits))
            }
            Opcode::Trunc => Some(operand(self, 0)?.truncated(bits)),
            Opcode::Freeze | Opcode::AddrSpaceCast => operand(self, 0),
            // Only an offset from a parameter is known to survive as a 64-bit address.
            Opcode::PtrToInt | Opcode::IntToPtr => {
                operand(self, 0).filter(|address| address.has_base())
            }
            Opcode::ZExt => number(self, 0, false),
            Opcode::SExt if width(value.operand(0)) == Some(1) => {
                Some(flag(self.truth(value.operand(0), at)).times(-1))
            }
            Opcode::SExt => number(self, 0, true),
            Opcode::GetElementPtr => {
                let (constant, scaled) = value.element_offsets(self.setting.layout);
                let start = operand(self, 0)?.shifted(constant.into());
                scaled.into_iter().try_fold(start, |sum, (index, size)| {
                    let index = if width(index) == Some(64) {
                        self.at(index, at)
                    } else {
                        self.number_at(index, at, true)?
                    };
                    Some(sum.plus(&index.times(size.into())).truncated(64))
                })
            }
            Opcode::ICmp => self.compare(value, at).map(flag),
            Opcode::Select => {
                let condition = self.truth(value.operand(0), at);
                Some(if bits == 1 {
                    let (then, otherwise) = (
                        self.truth(value.operand(1), at),
                        self.truth(value.operand(2), at),
                    );
                    flag(match (then, otherwise) {
                        (Condition::True, otherwise) => condition.or(otherwise),
                        (then, otherwise) => condition
                            .clone()
                            .and(then)
                            .or(condition.not().and(otherwise)),
                    })
                } else {
                    let sides = [operand(self, 1)?, operand(self, 2)?];
                    self.choice_at(at, condition, sides)
                })
            }
            Opcode::Call => self.call(value, at),
            Opcode::ExtractValue => self.overflowing(value, at),
            Opcode::Phi => self.any_incoming(value, at),
            _ => None,
        }
    }

    fn divide(
        &mut self,
        opcode: Opcode,
        left: &Affine,
        right: &Affine,
        (bits, at): (u32, BlockId),
    ) -> Option<Affine> {
        let is_shift = matches!(opcode, Opcode::LShr | Opcode::AShr);
        let is_remainder = matches!(opcode, Opcode::URem | Opcode::SRem);
        let Some(divisor) = (if is_shift {
            power_of_two(right, bits)
        } else {
            right.as_constant().filter(|&divisor| divisor != 0)
        }) else {
            let (left, right) = (left.interval(), right.interval());
            let high = if is_remainder {
                left.high.min((right.high - 1).max(0))
            } else {
                left.high
            };
            return (left.low >= 0 && right.low >= 0)
                .then(|| self.opaque_within(Interval::new(0, high)));
        };
        let mut quotient = left.floor(divisor.abs());
        if !is_shift {
            // Division rounds towards zero.
            let sides = [quotient, left.times(-1).floor(divisor.abs()).times(-1)];
            let is_positive = Condition::at_least(left, &0.into());
            quotient = (self.choice_at(at, is_positive, sides)).times(divisor.signum());
        }
        Some(if is_remainder {
            left.minus(&quotient.times(divisor))
        } else {
            quotient
        })
    }

    fn bitwise(
        &mut self,
        opcode: Opcode,
        left: &Affine,
        right: &Affine,
        bits: u32,
    ) -> Option<Affine> {
        if left.has_base() || right.has_base() {
            return None;
        }
        let (plain_left, plain_right) = (
            self.number(left, bits, false)?,
            self.number(right, bits, false)?,
        );
        let (value, mask) = if plain_left.as_constant().is_some() {
            (right, &plain_left)
        } else {
            (left, &plain_right)
        };
        // LLVM spells most wrapping as a mask.
        if self.setting.ignores_wrap
            && opcode == Opcode::And
            && let Some(mask @ (0xff | 0xffff | 0xffff_ffff)) = mask.as_constant()
        {
            return Some(value.truncated(mask.count_ones()));
        }
        if let Some(mask) = mask.as_constant()
            && let Some(masked) = masked(value, mask.rem_euclid(1 << bits), bits)
        {
            return Some(
                match opcode {
                    Opcode::And => masked,
                    Opcode::Or => value.shifted(mask).minus(&masked),
                    _ => value.shifted(mask).minus(&masked.times(2)),
                }
                .truncated(bits),
            );
        }
        let (small, large) = if plain_left.interval().high < plain_right.interval().high {
            (plain_left, plain_right)
        } else {
            (plain_right, plain_left)
        };
        let highest = small.interval().high.max(0);
        if opcode == Opcode::And {
            return Some(self.opaque_within(Interval::new(0, highest)));
        }
        // Only the low bits change, so the value stays within its block.
        let block = (highest as u128 + 1).next_power_of_two() as i128;
        if small.interval().low >= 0 && large.is_multiple_of(block) {
            return Some(large.plus(&small));
        }
        Some(
            large
                .floor(block)
                .times(block)
                .plus(&self.opaque_within(Interval::new(0, block - 1))),
        )
    }

    /// The two sides of a comparison. Addresses in one buffer compare as their signed offsets do.
    pub(super) fn sides(&mut self, left: Affine, right: Affine) -> Option<(Affine, Affine, bool)> {
        if !left.has_base() && !right.has_base() {
            return Some((left, right, false));
        }
        let offset = left.without(|var| matches!(var, Var::Base(_)));
        let base = left.minus(&offset);
        let other = right.minus(&base);
        (matches!(base.terms(), [(_, 1)]) && !offset.has_base() && !other.has_base())
            .then_some((offset, other, true))
    }

    fn compare(&mut self, value: Value<'ctx>, at: BlockId) -> Option<Condition> {
        use IntPredicate::*;
        let (bits, predicate) = (width(value.operand(0))?, value.int_predicate());
        let (left, right) = (self.at(value.operand(0), at), self.at(value.operand(1), at));
        let (left, right, are_offsets) = self.sides(left, right)?;
        let is_signed = are_offsets || matches!(predicate, SLT | SLE | SGT | SGE);
        if !is_signed
            && let Some(condition) = range_test(
                predicate,
                &left.truncated(bits),
                &right.truncated(bits),
                bits,
            )
        {
            return Some(condition);
        }
        let difference = left.minus(&right);
        let (left, right) = (
            self.number(&left, bits, is_signed)?,
            self.number(&right, bits, is_signed)?,
        );
        Some(match predicate {
            EQ | NE => {
                let equal = Condition::equal(&self.number(&difference, bits, true)?, &0.into());
                if predicate == EQ { equal } else { equal.not() }
            }
            SLT | ULT => Condition::less(&left, &right),
            SGT | UGT => Condition::less(&right, &left),
            SLE | ULE => Condition::at_least(&right, &left),
            SGE | UGE => Condition::at_least(&left, &right),
        })
    }

    fn call(&mut self, call: Value<'ctx>, at: BlockId) -> Option<Affine> {
        if let Some((query, axis)) = neutral::as_query(call) {
            let same = Remapper::new(self.range, self.range, Mapping::Items, 0)?;
            let narrow = |answer: Affine| {
                answer.substituted(&|var, _| match var {
                    Var::Id(dim) => Some(Affine::var(var, self.ids[dim.index()])),
                    _ => None,
                })
            };
            return same
                .answer(&AnyItem(self.range), query, axis)
                .map(narrow)
                .or_else(|| {
                    Some(
                        self.opaque_within(Interval::new(
                            0,
                            self.range.global()[axis.index()].into(),
                        )),
                    )
                });
        }
        if let Some((index, entries)) = neutral::as_lookup(call) {
            return self.lookup(index, &entries, at);
        }
        let Some(callee) = call.callee().filter(|callee| callee.is_intrinsic()) else {
            return self.high_product(call, at);
        };
        let callee = callee.name();
        let name = callee.strip_prefix("llvm.")?.rsplit_once('.')?.0;
        if let Some(name) = name.strip_suffix(".sat") {
            return self.saturated(call, name, at);
        }
        let mut number = |index, signed| self.number_at(call.operand(index), at, signed);
        match name {
            "smin" | "umin" => {
                Some(number(0, name == "smin")?.minimum(&number(1, name == "smin")?))
            }
            "smax" | "umax" => {
                Some(number(0, name == "smax")?.maximum(&number(1, name == "smax")?))
            }
            "abs" => number(0, true).map(|value| value.maximum(&value.times(-1))),
            "expect" => number(0, false),
            _ => None,
        }
    }
}

/// LLVM tests both ends of a range with one unsigned comparison. As two, they need no quotient.
fn range_test(
    predicate: IntPredicate,
    value: &Affine,
    bound: &Affine,
    bits: u32,
) -> Option<Condition> {
    use IntPredicate::*;
    let signed = Interval::of_width(bits, true);
    if !signed.contains(value.interval()) || !signed.contains(bound.interval()) {
        return None;
    }
    let is_below = match predicate {
        ULT | UGE => Condition::less(value, bound),
        ULE | UGT => Condition::at_least(bound, value),
        _ => return None,
    };
    let is_positive = Condition::at_least(value, &0.into());
    // Negative numbers are the large ones, in the same order.
    let is_below = match bound.interval() {
        Interval { low: 0.., .. } => is_positive.and(is_below),
        Interval { high: ..0, .. } => is_positive.or(is_below),
        _ => return None,
    };
    Some(if matches!(predicate, ULT | ULE) {
        is_below
    } else {
        is_below.not()
    })
}

fn power_of_two(exponent: &Affine, bits: u32) -> Option<i128> {
    exponent
        .as_constant()
        .filter(|exponent| (0..bits.into()).contains(exponent))
        .map(|exponent| 1 << exponent)
}

/// `value & mask`, modulo `2^bits`, if the mask has few runs of ones.
fn masked(value: &Affine, mut mask: i128, bits: u32) -> Option<Affine> {
    // LLVM does 32-bit arithmetic in 64 bits, where -3 is 2^32 - 3, and masks the result.
    let value = &match i128::BITS - mask.leading_zeros() {
        top @ 32.. if top < bits => value.truncated(top),
        _ => value.clone(),
    };
    let above = |bit: u32| {
        if bit < bits {
            value.floor(1 << bit).times(1 << bit)
        } else {
            value.minus(&value.modulo(1 << bits))
        }
    };
    let mut sum = Affine::default();
    for _ in 0..3 {
        if mask != 0 {
            let low = mask.trailing_zeros();
            let high = low + (mask >> low).trailing_ones();
            sum = sum.plus(&above(low)).minus(&above(high));
            mask = mask >> high << high;
        }
    }
    (mask == 0).then_some(sum)
}
