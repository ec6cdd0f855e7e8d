//! The builtins that LLVM has exact operations for, so that it can fold and analyse them.

use fusion_llvm::{Builder, FastMath, IntPredicate, Opcode, Type, Value};

use super::Builtin;
use crate::backend::{from_lanes, lane, lane_count};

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
            name if builtin.signed => self.bound(name, "llvm.smin", "llvm.smax")?,
            name => self.bound(name, "llvm.umin", "llvm.umax")?,
        })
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

/// `convert_T`, without saturation or a rounding mode. Floats that do not fit an integer would
/// become poison, so those conversions stay calls.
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
    if to.contains('_') || lane_count(value.ty()) != lane_count(ty) {
        return None;
    }
    let size = |ty| builder.module().layout().size(ty);
    let opcode = match (from.int_bits(), ty.scalar().int_bits()) {
        (Some(_), Some(_)) if signed => return Some(builder.resize_signed(value, ty)),
        (Some(_), Some(_)) => return Some(builder.resize(value, ty)),
        _ if !ty.scalar().is_float() => return None,
        (Some(_), _) if signed => Opcode::SIToFP,
        (Some(_), _) => Opcode::UIToFP,
        _ if !from.is_float() => return None,
        _ if size(from) < size(ty.scalar()) => Opcode::FPExt,
        _ => Opcode::FPTrunc,
    };
    Some(builder.cast(opcode, value, ty))
}
