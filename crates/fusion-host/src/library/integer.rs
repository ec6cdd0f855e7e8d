//! Integer functions.

use super::Formula;
use crate::term::Term;

pub(super) const FUNCTIONS: &[(&str, Formula)] = &[
    ("abs", |x, _, _| x.abs()),
    ("abs_diff", |x, y, _| x.max(y) - x.min(y)),
    ("add_sat", |x, y, _| {
        x.int_intrinsic(
            if x.is_signed {
                "llvm.sadd.sat"
            } else {
                "llvm.uadd.sat"
            },
            &[y],
        )
    }),
    ("sub_sat", |x, y, _| {
        x.int_intrinsic(
            if x.is_signed {
                "llvm.ssub.sat"
            } else {
                "llvm.usub.sat"
            },
            &[y],
        )
    }),
    ("hadd", |x, y, _| (x & y) + ((x ^ y) >> 1)),
    ("rhadd", |x, y, _| (x | y) - ((x ^ y) >> 1)),
    ("min", |x, y, _| x.min(y)),
    ("max", |x, y, _| x.max(y)),
    ("clamp", |x, low, high| x.max(low).min(high)),
    ("clz", |x, _, _| count_zeros("llvm.ctlz", x)),
    ("ctz", |x, _, _| count_zeros("llvm.cttz", x)),
    ("popcount", |x, _, _| x.int_intrinsic("llvm.ctpop", &[])),
    ("bit_reverse", |x, _, _| {
        x.int_intrinsic("llvm.bitreverse", &[])
    }),
    ("rotate", |x, y, _| x.int_intrinsic("llvm.fshl", &[x, y])),
    ("mul_hi", |x, y, _| high_product(x, y)),
    ("mad_hi", |x, y, z| high_product(x, y) + z),
    ("mad_sat", |x, y, z| {
        super::convert(wide(x) * y + z, x.ty(), x.is_signed, true, None)
    }),
    ("mul24", |x, y, _| low_24(x) * low_24(y)),
    ("mad24", |x, y, z| low_24(x) * low_24(y) + z),
    ("sad", |x, y, z| x.max(y) - x.min(y) + z),
    ("bitfield_extract_signed", |x, start, length| {
        bit_field(x.signed(true), start, length)
    }),
    ("bitfield_extract_unsigned", |x, start, length| {
        bit_field(x.signed(false), start, length)
    }),
    ("upsample", |high, low, _| {
        (wide(high) << u64::from(high.width())) | low.signed(false)
    }),
    ("nan", |code, _, _| {
        code.number(0)
            .bits_as(code.call.result().scalar())
            .number(f64::NAN)
    }),
];

/// `length` bits from bit `start` on, extended as `x` is signed or not.
pub(crate) fn bit_field<'a>(x: Term<'a>, start: Term<'a>, length: Term<'a>) -> Term<'a> {
    let bits = x.number(u64::from(x.width()));
    let shifted = (wide(x) >> start.signed(false).min(bits)).to(x.ty());
    let spare = bits - length.signed(false).min(bits);
    ((shifted << spare) >> spare).unless(length.is(0), 0)
}

/// The dot product of the four bytes of `x` and `y`, added to `sum`.
pub(crate) fn packed_dot<'a>(x: Term<'a>, y: Term<'a>, sum: Term<'a>) -> Term<'a> {
    let bytes = |x: Term<'a>| x.bits_as(x.call.ir().int(8).vector(4)).lanes();
    bytes(x)
        .zip(bytes(y))
        .fold(sum, |sum, (x, y)| sum + x.int(32) * y.int(32))
}

fn wide(x: Term<'_>) -> Term<'_> {
    x.int(2 * x.width())
}

fn high_product<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    ((wide(x) * y) >> u64::from(x.width())).to(x.ty())
}

fn low_24(x: Term<'_>) -> Term<'_> {
    (x << 8) >> 8
}

fn count_zeros<'a>(intrinsic: &str, x: Term<'a>) -> Term<'a> {
    let (x, zero_is_poison) = (x.bits(), x.call.int(1, 0).value);
    x.with(
        x.call
            .builder
            .call_intrinsic(intrinsic, &[x.ty()], &[x.value, zero_is_poison]),
    )
}
