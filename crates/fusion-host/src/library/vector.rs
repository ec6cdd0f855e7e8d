//! Functions that work across the lanes of a vector, or choose between values of any type.

use super::Formula;
use crate::term::{Call, Term};

pub(super) const SELECTIONS: &[(&str, Formula)] = &[("bitselect", |x, y, mask| {
    ((x.bits() & !mask.bits()) | (y.bits() & mask.bits())).bits_as(x.ty())
})];

pub(super) fn apply<'a>(call: &'a Call<'a>, name: &str, args: &[Term<'a>]) -> Option<Term<'a>> {
    let x = args[0];
    Some(match (name, &args[1..]) {
        ("dot", &[y]) => dot(x, y),
        ("cross", &[y]) => call.vector((0..x.lane_count()).map(|lane| {
            let (next, last) = ((lane + 1) % 3, (lane + 2) % 3);
            if lane < 3 {
                x.lane(next) * y.lane(last) - x.lane(last) * y.lane(next)
            } else {
                x.lane(0).number(0.0)
            }
        })),
        ("length", []) => length(x),
        ("distance", &[y]) => length(x - y),
        ("normalize", []) => normalize(x),
        ("any", []) => x
            .lanes()
            .map(Term::sign_bit)
            .reduce(|any, lane| any | lane)?,
        ("all", []) => x
            .lanes()
            .map(Term::sign_bit)
            .reduce(|all, lane| all & lane)?,
        ("select", &[y, choice]) if x.lane_count() == 1 => choice.choose(y, x),
        ("select", &[y, choice]) => super::lanewise(&[x, y, choice], |[x, y, choice]| {
            choice.sign_bit().choose(y, x)
        }),
        ("bitfield_insert", &[y, start, length]) => super::lanewise(&[x, y], |[x, y, _]| {
            let mask = super::bit_field(x.number(-1).signed(false), x.number(0), length) << start;
            ((x & !mask) | ((y << start) & mask)).unless(length.is(0), x)
        }),
        ("shuffle", &[mask]) => mask.map(|index| pick(x, index)),
        ("shuffle2", &[y, mask]) => mask.map(|index| {
            (index & u64::from(x.lane_count())).choose(pick(y, index), pick(x, index))
        }),
        _ => return None,
    })
}

fn pick<'a>(vector: Term<'a>, index: Term<'a>) -> Term<'a> {
    vector.lane_at(index & u64::from(vector.lane_count() - 1))
}

fn dot<'a>(x: Term<'a>, y: Term<'a>) -> Term<'a> {
    (1..x.lane_count()).fold(x.lane(0) * y.lane(0), |sum, lane| {
        x.lane(lane).fma(y.lane(lane), sum)
    })
}

/// The vector in `double`, times a power of two that keeps its squares in range, and that power.
fn scaled(x: Term<'_>) -> (Term<'_>, Term<'_>) {
    let wide = x.map(Term::double);
    let (one, square) = (wide.lane(0).number(1.0), dot(wide, wide));
    if x.lane(0).width() < 64 {
        return (wide, one);
    }
    let scale = one
        .unless(square.above(1e300), 2f64.powi(-600))
        .unless(square.below(1e-290), 2f64.powi(600));
    (wide * scale, scale)
}

fn length(x: Term<'_>) -> Term<'_> {
    let (wide, scale) = scaled(x);
    (dot(wide, wide).sqrt() / scale).to(x.ty().scalar())
}

fn normalize(x: Term<'_>) -> Term<'_> {
    // With an infinite lane, only the infinite lanes count.
    let infinite = x
        .lanes()
        .fold(x.call.int(1, 0), |any, lane| any | lane.is_infinite());
    let (wide, _) = scaled(x.map(|lane| {
        lane.unless(
            infinite,
            (lane * 0.0).unless(lane.is_infinite(), lane.number(1.0).copy_sign(lane)),
        )
    }));
    let length = dot(wide, wide).sqrt();
    (wide / length.unless(length.is(0.0), 1.0)).to(x.ty())
}
