//! Intrinsics, as the plain instructions that they stand for.

use fusion_core::backend::{from_lanes, lane, shaped_like, starts_with_any};
use fusion_llvm::{Builder, FloatPredicate, IntPredicate, Opcode, Value};

use super::give_fields;
use super::integers::is_odd;

/// Hints, for which the backend needs extensions or emits invalid code.
const HINTS: &str = "
    llvm.assume llvm.lifetime. llvm.experimental.noalias.scope.decl llvm.invariant.end
    llvm.prefetch llvm.sideeffect llvm.donothing";

/// The longest `memmove` that is done in registers.
const MOST_MOVED: u64 = 4096;

pub(super) fn expand<'ctx>(builder: &Builder<'_, 'ctx>, call: Value<'ctx>) -> Option<Value<'ctx>> {
    let symbol = call.callee().filter(|callee| callee.is_intrinsic())?.name();
    if starts_with_any(HINTS, &symbol) {
        return Some(call);
    }
    let (name, rest) = symbol.strip_prefix("llvm.")?.split_once('.')?;
    let (ty, arguments) = (call.ty(), call.arguments());
    if let ("scmp" | "ucmp", &[a, b]) = (name, &arguments[..]) {
        let [above, below] = [(a, b), (b, a)].map(|(a, b)| {
            let predicate = if name == "scmp" {
                IntPredicate::SGT
            } else {
                IntPredicate::UGT
            };
            builder.resize(builder.compare(predicate, a, b), ty)
        });
        return Some(builder.sub(above, below));
    }
    if let Some(bits @ ..64) = ty.int_bits().filter(|_| is_odd(ty)) {
        return expand_odd(builder, (name, rest), bits, &arguments);
    }
    let intrinsic = |name: &str| builder.call_intrinsic(name, &[ty], &arguments);
    Some(match (name, &arguments[..]) {
        ("canonicalize", &[value]) => builder.binary(Opcode::FMul, value, ty.float_constant(1.0)),
        ("expect" | "arithmetic", &[value, ..]) => value,
        // Intel's CPU driver takes `min` of values that all items share to differ between them, and
        // gathers what it indexes. A clamped row of a stencil then takes four times as long.
        ("smin" | "smax" | "umin" | "umax", &[a, b]) if ty.int_bits() > Some(1) => {
            let predicate = match name {
                "smin" => IntPredicate::SLT,
                "smax" => IntPredicate::SGT,
                "umin" => IntPredicate::ULT,
                _ => IntPredicate::UGT,
            };
            builder.select(builder.compare(predicate, a, b), a, b)
        }
        ("minimumnum", _) => intrinsic("llvm.minnum"),
        ("maximumnum", _) => intrinsic("llvm.maxnum"),
        ("minimum", &[a, b]) => exact_bound(builder, intrinsic("llvm.minnum"), Opcode::Or, a, b),
        ("maximum", &[a, b]) => exact_bound(builder, intrinsic("llvm.maxnum"), Opcode::And, a, b),
        ("sshl" | "ushl", &[value, by]) => shift_saturating(builder, name == "sshl", value, by)?,
        ("lrint" | "llrint", &[value]) => {
            let rounded = builder.call_intrinsic("llvm.rint", &[value.ty()], &arguments);
            builder.cast(Opcode::FPToSI, rounded, ty)
        }
        ("sincos", &[angle]) => {
            let both = ["llvm.sin", "llvm.cos"]
                .map(|it| builder.call_intrinsic(it, &[angle.ty()], &arguments));
            give_fields(builder, call, &both)
        }
        ("powi", &[base, power]) if ty.scalar() != ty => from_lanes(builder, ty, |index| {
            let arguments = [lane(builder, base, index), power];
            builder.call_intrinsic("llvm.powi", &[ty.scalar(), power.ty()], &arguments)
        }),
        ("bitreverse", &[value]) => reverse_bits(builder, value)?,
        (_, &[a, b]) if rest.starts_with("with.overflow") => {
            give_fields(builder, call, &with_overflow(builder, name, a, b)?)
        }
        ("memmove", &[to, from, length, _]) => {
            move_bytes(
                builder,
                to,
                from,
                length.as_unsigned().filter(|&it| it <= MOST_MOVED)?,
            );
            call
        }
        _ => return None,
    })
}

/// The idioms that LLVM finds in the low bits of an integer, whatever their number.
fn expand_odd<'ctx>(
    builder: &Builder<'_, 'ctx>,
    (name, rest): (&str, &str),
    bits: u32,
    arguments: &[Value<'ctx>],
) -> Option<Value<'ctx>> {
    let (ir, a) = (builder.ir(), *arguments.first()?);
    let (ty, spare) = (a.ty(), ir.i64(u64::from(64 - bits)));
    let wide = || builder.resize(a, ir.int(64));
    let on_word =
        |name, arguments: &[Value<'ctx>]| builder.call_intrinsic(name, &[ir.int(64)], arguments);
    let is_below = |predicate, left, right| builder.compare(predicate, left, right);
    let (zero_is_defined, number) = (ir.int(1).zero(), |number: u32| ty.constant(number.into()));
    let result = match (name, arguments) {
        ("bitreverse", _) => builder.binary(Opcode::LShr, reverse_bits(builder, wide())?, spare),
        ("bswap", _) => builder.binary(Opcode::LShr, on_word("llvm.bswap", &[wide()]), spare),
        ("ctlz", _) => builder.sub(on_word("llvm.ctlz", &[wide(), zero_is_defined]), spare),
        ("cttz", _) => {
            let ended = builder.binary(Opcode::Or, wide(), ir.i64(1 << bits));
            on_word("llvm.cttz", &[ended, zero_is_defined])
        }
        ("abs", _) => builder.select(
            is_below(IntPredicate::SLT, a, ty.zero()),
            builder.sub(ty.zero(), a),
            a,
        ),
        ("usub", &[_, b]) if rest.starts_with("sat") => builder.select(
            is_below(IntPredicate::ULT, a, b),
            ty.zero(),
            builder.sub(a, b),
        ),
        ("uadd", &[_, b]) if rest.starts_with("sat") => {
            let sum = builder.add(a, b);
            builder.select(
                is_below(IntPredicate::ULT, sum, a),
                ty.constant(u64::MAX >> (64 - bits)),
                sum,
            )
        }
        ("fshl" | "fshr", &[_, b, by]) => {
            // The far side moves in two steps, since a shift by the whole width is poison.
            let near = builder.binary(Opcode::URem, by, number(bits));
            let far = builder.sub(number(bits - 1), near);
            let shift = |opcode, value, steps: &[Value<'ctx>]| {
                steps
                    .iter()
                    .fold(value, |value, &by| builder.binary(opcode, value, by))
            };
            let (one_step, two_steps) = (&[near][..], &[number(1), far][..]);
            let (up, down) = if name == "fshl" {
                (one_step, two_steps)
            } else {
                (two_steps, one_step)
            };
            builder.binary(
                Opcode::Or,
                shift(Opcode::Shl, a, up),
                shift(Opcode::LShr, b, down),
            )
        }
        _ => return None,
    };
    Some(builder.resize(result, ty))
}

/// Makes `usual` give NaN for a NaN, and order the zeros: of two equal values, `join` picks the sign.
fn exact_bound<'ctx>(
    builder: &Builder<'_, 'ctx>,
    usual: Value<'ctx>,
    join: Opcode,
    a: Value<'ctx>,
    b: Value<'ctx>,
) -> Value<'ctx> {
    let ty = a.ty();
    let bytes = builder.module().layout().size(ty.scalar());
    let bits = shaped_like(builder.ir().int(bytes as u32 * 8), ty);
    let [a_bits, b_bits] = [a, b].map(|value| builder.cast(Opcode::BitCast, value, bits));
    let tie = builder.cast(Opcode::BitCast, builder.binary(join, a_bits, b_bits), ty);
    let ordered = builder.select(
        builder.compare_floats(FloatPredicate::OEQ, a, b),
        tie,
        usual,
    );
    let has_nan = builder.compare_floats(FloatPredicate::UNO, a, b);
    builder.select(has_nan, ty.float_constant(f64::NAN), ordered)
}

/// Swaps neighbouring bits, then pairs, and so on.
fn reverse_bits<'ctx>(builder: &Builder<'_, 'ctx>, value: Value<'ctx>) -> Option<Value<'ctx>> {
    let ty = value.ty();
    let bits = (ty.scalar().int_bits()).filter(|bits| bits.is_power_of_two() && *bits <= 64)?;
    let constant = |number| from_lanes(builder, ty, |_| ty.scalar().constant(number));
    Some((0..bits.ilog2()).fold(value, |value, step| {
        let (width, low) = (
            constant(1 << step),
            constant(u64::MAX / ((1 << (1 << step)) + 1)),
        );
        let up = builder.binary(Opcode::Shl, builder.and(value, low), width);
        let down = builder.and(builder.binary(Opcode::LShr, value, width), low);
        builder.binary(Opcode::Or, up, down)
    }))
}

/// A shift has lost bits if the shift back does not restore them.
fn shift_saturating<'ctx>(
    builder: &Builder<'_, 'ctx>,
    signed: bool,
    value: Value<'ctx>,
    by: Value<'ctx>,
) -> Option<Value<'ctx>> {
    let ty = value.ty();
    let bits = ty.scalar().int_bits().filter(|&it| it <= 64)?;
    let constant = |number| from_lanes(builder, ty, |_| ty.scalar().constant(number));
    let (back, limit) = if signed {
        let (least, is_negative) = (
            1 << (bits - 1),
            builder.compare(IntPredicate::SLT, value, ty.zero()),
        );
        (
            Opcode::AShr,
            builder.select(is_negative, constant(least), constant(least - 1)),
        )
    } else {
        (Opcode::LShr, constant(u64::MAX))
    };
    let shifted = builder.binary(Opcode::Shl, value, by);
    let fits = builder.compare(IntPredicate::EQ, builder.binary(back, shifted, by), value);
    Some(builder.select(fits, shifted, limit))
}

/// A wrapped result and whether it has wrapped. Drivers lack some of SPIR-V's instructions for this.
fn with_overflow<'ctx>(
    builder: &Builder<'_, 'ctx>,
    name: &str,
    a: Value<'ctx>,
    b: Value<'ctx>,
) -> Option<[Value<'ctx>; 2]> {
    let is_below = |left, right| builder.compare(IntPredicate::ULT, left, right);
    Some(match name {
        "sadd" | "ssub" => signed_overflow(builder, name == "sadd", a, b),
        "uadd" => {
            let sum = builder.add(a, b);
            [sum, is_below(sum, a)]
        }
        "usub" => [builder.sub(a, b), is_below(a, b)],
        "smul" | "umul" => {
            let bits = a.ty().scalar().int_bits()?;
            let wide = shaped_like(builder.ir().int(2 * bits), a.ty());
            let widen = |value| match name {
                "smul" => builder.resize_signed(value, wide),
                _ => builder.resize(value, wide),
            };
            let (product, exact) = (builder.mul(a, b), builder.mul(widen(a), widen(b)));
            [
                product,
                builder.compare(IntPredicate::NE, widen(product), exact),
            ]
        }
        _ => return None,
    })
}

/// The result moves below `a` exactly when it should, unless it has wrapped.
fn signed_overflow<'ctx>(
    builder: &Builder<'_, 'ctx>,
    adds: bool,
    a: Value<'ctx>,
    b: Value<'ctx>,
) -> [Value<'ctx>; 2] {
    let (result, lowers) = if adds {
        (builder.add(a, b), IntPredicate::SLT)
    } else {
        (builder.sub(a, b), IntPredicate::SGT)
    };
    let should_fall = builder.compare(lowers, b, b.ty().zero());
    let fell = builder.compare(IntPredicate::SLT, result, a);
    [result, builder.binary(Opcode::Xor, should_fall, fell)]
}

/// SPIR-V's copy may not overlap, so everything is read first.
fn move_bytes<'ctx>(builder: &Builder<'_, 'ctx>, to: Value<'ctx>, from: Value<'ctx>, length: u64) {
    let ir = builder.ir();
    let at = |start, byte| builder.byte_offset(start, ir.i64(byte));
    let bytes: Vec<_> = (0..length)
        .map(|byte| builder.load(ir.int(8), at(from, byte), 1))
        .collect();
    for (byte, value) in (0..).zip(bytes) {
        builder.store(value, at(to, byte), 1);
    }
}
