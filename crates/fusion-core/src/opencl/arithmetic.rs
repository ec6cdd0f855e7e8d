//! The builtins that LLVM has exact operations for, so that it can fold and analyse them.

use fusion_llvm::{Builder, FastMath, IntPredicate, Opcode, Type, Value};

use super::Builtin;
use super::rounding::Toward;
use crate::backend::{from_lanes, lane, lane_count, shaped_like};

pub(super) fn raise<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    builtin: &Builtin,
) -> Option<Value<'ctx>> {
    let ty = call.ty();
    if let Some(to) = builtin.name.strip_prefix("convert_") {
        return convert(builder, call, to, builtin.signed);
    }
    if matches!(&*builtin.name, "any" | "all") {
        return test_signs(builder, call, builtin.name == "all");
    }
    if builtin.name == "isnormal" {
        return is_normal_half(builder, call);
    }
    let emit = Emit::new(builder, call)?;
    if ty.scalar().is_float() {
        emit.float(&builtin.name)
    } else {
        ty.scalar().int_bits()?;
        emit.integer(builtin)
    }
}

/// Rewrites the float forms of `min`, `max` and `clamp`. They promise nothing for NaN, so a
/// driver that knows them does better than with what this gives.
pub(super) fn lower_bounds<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    name: &str,
) -> Option<Value<'ctx>> {
    let emit = Emit::new(builder, call).filter(|_| call.ty().scalar().is_float())?;
    emit.bound(name, "llvm.minnum", "llvm.maxnum")
}

/// A call whose arguments all have the type of its result, or of one lane of that.
struct Emit<'a, 'ctx> {
    builder: &'a Builder<'a, 'ctx>,
    ty: Type<'ctx>,
    flags: FastMath,
    arguments: Vec<Value<'ctx>>,
}

impl<'a, 'ctx> Emit<'a, 'ctx> {
    fn new(builder: &'a Builder<'a, 'ctx>, call: Value<'ctx>) -> Option<Self> {
        let (ty, arguments) = (call.ty(), call.arguments());
        let alike = (arguments.iter()).all(|it| it.ty() == ty || it.ty() == ty.scalar());
        alike.then(|| Self {
            builder,
            ty,
            flags: call.fast_math().unwrap_or(FastMath::NONE),
            arguments,
        })
    }

    /// The arguments, with scalars spread over the lanes, if there are `N` of them.
    fn take<const N: usize>(&self) -> Option<[Value<'ctx>; N]> {
        let arguments: [_; N] = self.arguments[..].try_into().ok()?;
        Some(arguments.map(|value| self.spread(value)))
    }

    fn spread(&self, value: Value<'ctx>) -> Value<'ctx> {
        if value.ty() == self.ty {
            value
        } else {
            from_lanes(self.builder, self.ty, |_| value)
        }
    }

    fn intrinsic(&self, name: &str, arguments: &[Value<'ctx>]) -> Value<'ctx> {
        let call = self.builder.call_intrinsic(name, &[self.ty], arguments);
        call.set_fast_math(self.flags);
        call
    }

    fn bound(&self, name: &str, min: &str, max: &str) -> Option<Value<'ctx>> {
        Some(match name {
            "min" => self.intrinsic(min, &self.take::<2>()?),
            "max" => self.intrinsic(max, &self.take::<2>()?),
            "clamp" => {
                let [value, low, high] = self.take()?;
                self.intrinsic(min, &[self.intrinsic(max, &[value, low]), high])
            }
            _ => return None,
        })
    }

    fn float(&self, name: &str) -> Option<Value<'ctx>> {
        Some(match name {
            "fabs" | "sqrt" | "floor" | "ceil" | "trunc" | "rint" => {
                self.intrinsic(&format!("llvm.{name}"), &self.take::<1>()?)
            }
            "fmin" => self.intrinsic("llvm.minnum", &self.take::<2>()?),
            "fmax" => self.intrinsic("llvm.maxnum", &self.take::<2>()?),
            "copysign" => self.intrinsic("llvm.copysign", &self.take::<2>()?),
            // `mad` may round either way. Always fusing it makes fused and unfused runs agree.
            "fma" | "mad" => self.intrinsic("llvm.fma", &self.take::<3>()?),
            _ => return None,
        })
    }

    fn integer(&self, builtin: &Builtin) -> Option<Value<'ctx>> {
        let builder = self.builder;
        Some(match &*builtin.name {
            "abs" if builtin.signed => {
                let [value] = self.take()?;
                self.intrinsic("llvm.abs", &[value, builder.ir().int(1).zero()])
            }
            "abs" => self.take::<1>()?[0],
            // What these give for operands of more than 24 bits is left to the implementation.
            "mul24" => self.take().map(|[a, b]| builder.mul(a, b))?,
            "mad24" => self
                .take()
                .map(|[a, b, c]| builder.add(builder.mul(a, b), c))?,
            // Not OpenCL's: the vendors' twins of `mul24`, which ignore the high bits.
            "mul_low24" if self.ty.int_bits() == Some(32) => {
                let back = if builtin.signed {
                    Opcode::AShr
                } else {
                    Opcode::LShr
                };
                let eight = self.ty.constant(8);
                let [a, b] = (self.take()?)
                    .map(|it| builder.binary(back, builder.binary(Opcode::Shl, it, eight), eight));
                builder.mul(a, b)
            }
            // No wider integer is common to all targets, so 64 bits stay a call.
            "mul_hi" if self.ty.int_bits()? <= 32 => {
                self.high_product(self.take()?, builtin.signed)?
            }
            "mad_hi" if self.ty.int_bits()? <= 32 => {
                let [a, b, c] = self.take()?;
                builder.add(self.high_product([a, b], builtin.signed)?, c)
            }
            // Not OpenCL's: the twins of `mul_hi` on targets that have integers of 128 bits.
            "mul_hi_wide" => self.high_product(self.take()?, builtin.signed)?,
            name @ ("add_sat" | "sub_sat") if self.ty.int_bits()? >= 32 => {
                let sign = if builtin.signed { 's' } else { 'u' };
                let name = format!("llvm.{sign}{}", name.replace('_', "."));
                self.intrinsic(&name, &self.take::<2>()?)
            }
            name if builtin.signed => self.bound(name, "llvm.smin", "llvm.smax")?,
            name => self.bound(name, "llvm.umin", "llvm.umax")?,
        })
    }

    /// The upper half of the product of two scalars.
    fn high_product(&self, factors: [Value<'ctx>; 2], signed: bool) -> Option<Value<'ctx>> {
        let (builder, bits) = (self.builder, self.ty.int_bits()?);
        let wide = match bits {
            ..=32 => builder.ir().int(64),
            64 => builder.ir().int(128),
            _ => return None,
        };
        let (extend, shift) = match signed {
            true => (Opcode::SExt, Opcode::AShr),
            false => (Opcode::ZExt, Opcode::LShr),
        };
        let [a, b] = factors.map(|it| builder.cast(extend, it, wide));
        let high = builder.binary(shift, builder.mul(a, b), wide.constant(bits.into()));
        Some(builder.resize(high, self.ty))
    }
}

/// Whether any or all lanes have their top bit set.
fn test_signs<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    all: bool,
) -> Option<Value<'ctx>> {
    let [value] = call.arguments()[..] else {
        return None;
    };
    value.ty().scalar().int_bits().and(call.ty().int_bits())?;
    let joined = (0..lane_count(value.ty()))
        .map(|index| lane(builder, value, index))
        .reduce(|a, b| builder.binary(if all { Opcode::And } else { Opcode::Or }, a, b))?;
    let is_set = builder.compare(IntPredicate::SLT, joined, joined.ty().zero());
    Some(builder.resize(is_set, call.ty()))
}

/// `isnormal` of halves, which libraries lack and which cannot be asked of a wider float.
fn is_normal_half<'ctx>(builder: &Builder<'_, 'ctx>, call: Value<'ctx>) -> Option<Value<'ctx>> {
    const EXPONENT: u64 = 0x7c00;
    let (ir, ty) = (builder.ir(), call.ty());
    let [value] = call.arguments()[..] else {
        return None;
    };
    if value.ty() != shaped_like(ir.half(), ty) || ty.scalar().int_bits().is_none() {
        return None;
    }
    let bits = builder.cast(Opcode::BitCast, value, shaped_like(ir.int(16), ty));
    let [none, all] =
        [0, EXPONENT].map(|it| from_lanes(builder, bits.ty(), |_| ir.int(16).constant(it)));
    let exponent = builder.and(bits, all);
    let [not_small, finite] = [none, all].map(|it| builder.compare(IntPredicate::NE, exponent, it));
    let is_normal = builder.and(not_small, finite);
    // True is 1 for a scalar, and -1 in a vector.
    Some(if ty.scalar() == ty {
        builder.resize(is_normal, ty)
    } else {
        builder.resize_signed(is_normal, ty)
    })
}

/// `convert_T`. Floats that do not fit an integer would become poison, so those conversions stay
/// calls, as do those of integers to `float` and `double` that do not round to nearest.
fn convert<'ctx>(
    builder: &Builder<'_, 'ctx>,
    call: Value<'ctx>,
    to: &str,
    signed: bool,
) -> Option<Value<'ctx>> {
    let [value] = call.arguments()[..] else {
        return None;
    };
    let (from, ty) = (value.ty().scalar(), call.ty());
    if lane_count(value.ty()) != lane_count(ty) {
        return None;
    }
    let size = |ty| builder.module().layout().size(ty);
    let opcode = match (from.int_bits(), ty.scalar().int_bits()) {
        (Some(..=64), Some(bits @ ..=64)) => {
            let value = if to.contains("_sat") {
                saturate(builder, value, signed, bits, !to.starts_with('u'))
            } else {
                value
            };
            return Some(if signed {
                builder.resize_signed(value, ty)
            } else {
                builder.resize(value, ty)
            });
        }
        _ if !ty.scalar().is_float() => return None,
        (None, _) if from.is_float() && size(from) <= size(ty.scalar()) => Opcode::FPExt,
        (None, _) if let Some(toward) = Toward::in_name(to) => {
            return from.is_float().then(|| toward.narrow(builder, value, ty));
        }
        _ if let Some(toward) = Toward::in_name(to) => {
            // A float holds every integer that is not beyond the halves.
            let opcode = if signed {
                Opcode::SIToFP
            } else {
                Opcode::UIToFP
            };
            let float = || builder.cast(opcode, value, shaped_like(builder.ir().float(), ty));
            return (ty.scalar() == builder.ir().half())
                .then(|| toward.narrow(builder, float(), ty));
        }
        (Some(_), _) if signed => Opcode::SIToFP,
        (Some(_), _) => Opcode::UIToFP,
        _ if !from.is_float() => return None,
        _ => Opcode::FPTrunc,
    };
    Some(builder.cast(opcode, value, ty))
}

/// Clamps an integer to what one of `bits` bits can hold.
fn saturate<'ctx>(
    builder: &Builder<'_, 'ctx>,
    mut value: Value<'ctx>,
    signed: bool,
    bits: u32,
    to_signed: bool,
) -> Value<'ctx> {
    let limits = |bits: u32, signed: bool| {
        let end = 1i128 << (bits - u32::from(signed));
        (if signed { -end } else { 0 }, end - 1)
    };
    let ty = value.ty();
    let (least, most) = limits(ty.scalar().int_bits().unwrap_or(64), signed);
    let (low, high) = limits(bits, to_signed);
    let min = if signed { "llvm.smin" } else { "llvm.umin" };
    for (binds, name, bound) in [(low > least, "llvm.smax", low), (high < most, min, high)] {
        if binds {
            let bound = from_lanes(builder, ty, |_| ty.scalar().constant(bound as u64));
            value = builder.call_intrinsic(name, &[ty], &[value, bound]);
        }
    }
    value
}
