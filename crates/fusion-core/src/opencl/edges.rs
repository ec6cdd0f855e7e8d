//! The special values that OpenCL C prescribes and the math libraries miss.
//!
//! libclc 22 loses the sign of some zeros, flushes subnormal floats in `remquo` and `rootn`, and
//! overflows inside `remquo` of a huge number and a power with a huge exponent.

use fusion_llvm::{
    Builder, CallingConvention, FloatPredicate, IntPredicate, Module, Opcode, TypeKind, Value,
};

use super::split_mangled;
use crate::backend::{call_named, from_lanes, listed, shaped_like, undefined};

/// Wraps each call of such a function in the code that mends it.
pub(super) fn mend(module: &Module) {
    for function in undefined(module) {
        let symbol = function.name();
        let Some((name, types)) = split_mangled(&symbol) else {
            continue;
        };
        if !listed(
            "asinpi atanpi fract pow powr remquo rootn sincos tanpi",
            name,
        ) {
            continue;
        }
        for call in function.calls() {
            let builder = &module.build_before(call);
            let is_own_type = |x: &Value| x.ty() == call.ty() && x.ty().scalar().is_float();
            if call.arguments().first().is_some_and(is_own_type)
                && let Some(mended) = (Call { builder, call }).mend(name, types)
            {
                call.replace_and_erase(mended);
            }
        }
    }
}

struct Call<'a, 'ctx> {
    builder: &'a Builder<'a, 'ctx>,
    call: Value<'ctx>,
}

impl<'ctx> Call<'_, 'ctx> {
    fn mend(&self, name: &str, types: &str) -> Option<Value<'ctx>> {
        use FloatPredicate::{OEQ, OGE, OLT};
        let (builder, ty) = (self.builder, self.call.ty());
        let test = |predicate, x, number| builder.compare_floats(predicate, x, self.number(number));
        let original = || builder.copy(self.call);
        Some(
            match (name, &self.call.arguments()[..], ty.scalar().kind()) {
                ("asinpi" | "atanpi" | "sincos", &[x, ..], _) => {
                    builder.select(test(OEQ, x, 0.0), x, original())
                }
                ("fract", &[x, _], _) => {
                    let is_infinite = test(OEQ, self.intrinsic("fabs", &[x]), f64::INFINITY);
                    let is_signed = builder.binary(Opcode::Or, test(OEQ, x, 0.0), is_infinite);
                    let zero = self.intrinsic("copysign", &[self.number(0.0), x]);
                    builder.select(is_signed, zero, original())
                }
                ("tanpi", &[x], _) => {
                    let half = builder.binary(Opcode::FMul, x, self.number(0.5));
                    let rest = builder.binary(Opcode::FSub, half, self.intrinsic("floor", &[half]));
                    let zero =
                        self.intrinsic("copysign", &[self.number(0.0), builder.negate_float(x)]);
                    let is_whole = builder.compare_floats(OEQ, x, self.intrinsic("floor", &[x]));
                    builder.select(
                        builder.and(is_whole, test(OEQ, rest, 0.5)),
                        zero,
                        original(),
                    )
                }
                ("rootn", &[x, n], TypeKind::Float)
                    if n.ty() == shaped_like(builder.ir().int(32), ty) =>
                {
                    let is = |number: i32| {
                        let number = from_lanes(builder, n.ty(), |_| {
                            builder.ir().i32(number.cast_unsigned())
                        });
                        builder.compare(IntPredicate::EQ, n, number)
                    };
                    let inverse = builder.binary(Opcode::FDiv, self.number(1.0), x);
                    builder.select(is(1), x, builder.select(is(-1), inverse, original()))
                }
                // The remainder of two floats is a float, so nothing is rounded.
                ("remquo", &[x, y, quotient], TypeKind::Float) if y.ty() == ty => {
                    let wide = shaped_like(builder.ir().double(), ty);
                    let [x, y] = [x, y].map(|it| builder.cast(Opcode::FPExt, it, wide));
                    let symbol = format!("_Z6remquo{}", types.replace('f', "d"));
                    let result = call_named(
                        builder,
                        &symbol,
                        CallingConvention::C,
                        wide,
                        &[x, y, quotient],
                    );
                    builder.cast(Opcode::FPTrunc, result, ty)
                }
                // Taking out multiples of 128 y, or halving both, keeps the quotient's low seven bits.
                ("remquo", &[x, y, _], TypeKind::Double) if y.ty() == ty => {
                    let times = |x, y| builder.binary(Opcode::FMul, x, y);
                    let x = builder.binary(Opcode::FRem, x, times(y, self.number(128.0)));
                    let is_huge = test(OGE, self.intrinsic("fabs", &[x]), 2f64.powi(1023));
                    let [down, up] = [0.5, 2.0]
                        .map(|it| builder.select(is_huge, self.number(it), self.number(1.0)));
                    times(self.with(times(x, down), times(y, down)), up)
                }
                // From here on an exponent is even, and the result is 0, 1 or infinite.
                ("pow" | "powr", &[x, y], TypeKind::Double) if y.ty() == ty => {
                    let (limit, size) = (2f64.powi(70), self.intrinsic("fabs", &[y]));
                    let is_huge =
                        builder.and(test(OGE, size, limit), test(OLT, size, f64::INFINITY));
                    let less = self.intrinsic("copysign", &[self.number(limit), y]);
                    let y = builder.select(is_huge, less, y);
                    let magnitude = if name == "pow" {
                        self.intrinsic("fabs", &[x])
                    } else {
                        x
                    };
                    let x = builder.select(test(OGE, size, 2f64.powi(53)), magnitude, x);
                    self.with(x, y)
                }
                _ => return None,
            },
        )
    }

    /// The same call with two other arguments in front.
    fn with(&self, x: Value<'ctx>, y: Value<'ctx>) -> Value<'ctx> {
        let call = self.builder.copy(self.call);
        call.set_operand(0, x);
        call.set_operand(1, y);
        call
    }

    fn number(&self, number: f64) -> Value<'ctx> {
        let ty = self.call.ty();
        from_lanes(self.builder, ty, |_| ty.scalar().float_constant(number))
    }

    fn intrinsic(&self, name: &str, arguments: &[Value<'ctx>]) -> Value<'ctx> {
        (self.builder).call_intrinsic(&format!("llvm.{name}"), &[self.call.ty()], arguments)
    }
}
