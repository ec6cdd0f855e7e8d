//! The arithmetic that is wider than its result: high halves of products, saturation and overflow.

use fusion_core::opencl::{Builtin, declared_symbol};
use fusion_llvm::{Opcode, Value};
use fusion_prove::{Affine, Condition, Interval};

use super::flow::BlockId;
use super::values::{Values, flag, width};

/// A product, a sum and a few shifts.
const DEEPEST: usize = 6;

impl<'ctx> Values<'ctx> {
    /// OpenCL C's `mul_hi` by a constant, where it has stayed a call for want of a wider type.
    pub(super) fn high_product(&mut self, call: Value<'ctx>, at: BlockId) -> Option<Affine> {
        let builtin = Builtin::from_symbol(&declared_symbol(call)?)?;
        let ("mul_hi", &[left, right]) = (&*builtin.name, &call.arguments()[..]) else {
            return None;
        };
        let bits = width(call).filter(|_| left.ty() == call.ty() && right.ty() == call.ty())?;
        let left = self.number_at(left, at, builtin.signed)?;
        let product = product(&left, &self.number_at(right, at, builtin.signed)?)?;
        Some(plainest(product.floor(1 << bits)))
    }

    /// An integer of 128 bits as a signed number, if it stays far from wrapping.
    pub(super) fn wide(&mut self, value: Value<'ctx>, at: BlockId, depth: usize) -> Option<Affine> {
        value
            .ty()
            .int_bits()
            .filter(|&bits| bits == 128 && depth < DEEPEST)?;
        if let Some(constant) = value.as_wide() {
            return Affine::from(constant).checked_times(1);
        }
        let opcode = value.is_instruction().then(|| value.opcode())??;
        let mut operand = |index| self.wide(value.operand(index), at, depth + 1);
        match opcode {
            Opcode::ZExt | Opcode::SExt => {
                self.number_at(value.operand(0), at, opcode == Opcode::SExt)
            }
            Opcode::Add => operand(0)?.plus(&operand(1)?).checked_times(1),
            Opcode::Mul => product(&operand(0)?, &operand(1)?),
            Opcode::LShr | Opcode::AShr => {
                let (number, amount) = (operand(0)?, operand(1)?.as_constant()?);
                let is_quotient = opcode == Opcode::AShr || number.interval().low >= 0;
                (is_quotient && (0..112).contains(&amount)).then(|| number.floor(1 << amount))
            }
            _ => None,
        }
    }

    /// The true result of an intrinsic such as `uadd.sat`, and the values that its type can hold.
    fn unbounded(
        &mut self,
        call: Value<'ctx>,
        name: &str,
        at: BlockId,
    ) -> Option<(Affine, Interval)> {
        let (sign, operation) = name
            .split_at_checked(1)
            .filter(|it| ["s", "u"].contains(&it.0))?;
        let combine: fn(&Affine, &Affine) -> Option<Affine> = match operation {
            "add" => |left, right| Some(left.plus(right)),
            "sub" => |left, right| Some(left.minus(right)),
            "mul" => product,
            _ => return None,
        };
        let left = self.number_at(call.operand(0), at, sign == "s")?;
        let result = combine(&left, &self.number_at(call.operand(1), at, sign == "s")?)?;
        Some((
            result,
            Interval::of_width(width(call.operand(0))?, sign == "s"),
        ))
    }

    /// `name` is that of the intrinsic, up to `.sat`.
    pub(super) fn saturated(
        &mut self,
        call: Value<'ctx>,
        name: &str,
        at: BlockId,
    ) -> Option<Affine> {
        let (mut result, range) = self.unbounded(call, name, at)?;
        let values = result.interval();
        if values.low < range.low {
            result = result.maximum(&range.low.into());
        }
        if values.high > range.high {
            result = result.minimum(&range.high.into());
        }
        Some(result)
    }

    /// The result or the flag of an intrinsic such as `uadd.with.overflow`.
    pub(super) fn overflowing(&mut self, part: Value<'ctx>, at: BlockId) -> Option<Affine> {
        let call = part.operand(0);
        let callee = call.callee().filter(|callee| callee.is_intrinsic())?.name();
        let (name, _) = callee
            .strip_prefix("llvm.")?
            .split_once(".with.overflow.")?;
        let (result, range) = self.unbounded(call, name, at)?;
        Some(match part.indices()[..] {
            [0] => result,
            _ => flag(
                Condition::less(&result, &range.low.into())
                    .or(Condition::less(&range.high.into(), &result)),
            ),
        })
    }
}

/// A quotient as the division that it stands for, if it is one by a multiplier and a shift.
pub(super) fn plainest(quotient: Affine) -> Affine {
    quotient.as_division().unwrap_or(quotient)
}

/// The exact product, if one factor is a constant.
fn product(left: &Affine, right: &Affine) -> Option<Affine> {
    match right.as_constant() {
        Some(factor) => left.checked_times(factor),
        None => right.checked_times(left.as_constant()?),
    }
}
