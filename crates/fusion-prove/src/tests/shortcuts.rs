//! What is decided without isl: simplifications, intervals, guards and strides.

use std::collections::BTreeSet;

use super::check;
use super::model::{COUNTERS, Domain, Expr, OPAQUE, Point, SCALAR, Test, extremes};
use super::translate::{VARS, holds, is_within, value};
use crate::{Condition, Footprint, FootprintId, Interval, Prover, Var};

#[test]
fn expressions_keep_their_values_and_stay_within_their_bounds() {
    check(3000, &["constant", "tight", "loose"], |mut random| {
        let (expr, domain) = (random.expr(4), &random.domain);
        let affine = domain.affine(&expr);
        let (bounds, step, points) = (affine.interval(), affine.step() as i64, domain.points());
        for point in &points {
            let exact = expr.at(point);
            assert_eq!(value(&affine, point), exact);
            assert!(is_within(exact, bounds));
            assert!(step == 0 || (exact - expr.at(&points[0])) % step == 0);
            assert!(
                (2..5)
                    .all(|divisor| exact % divisor == 0 || !affine.is_multiple_of(divisor.into()))
            );
        }
        let (low, high) = extremes(points.iter().map(|point| expr.at(point))).unwrap();
        let is_tight = bounds == Interval::new(low.into(), high.into());
        assert!(is_tight || !affine.is_linear());
        match step {
            0 => "constant",
            _ if is_tight => "tight",
            _ => "loose",
        }
    });
}

#[test]
fn conditions_keep_their_truth() {
    check(
        3000,
        &["true", "false", "comparison", "compound"],
        |mut random| {
            let (first, second) = (random.test(3), random.test(2));
            // A part beside itself or its own negation, which the constructors look for.
            let negation = Test::Not(first.clone().into());
            let pair = Box::new([
                random.pick(&[&first, &negation, &second, &second]).clone(),
                first,
            ]);
            let test = if random.one_in(2) {
                Test::And(pair)
            } else {
                Test::Or(pair)
            };
            let condition = random.domain.condition(&test);
            let (certain, loose) = (condition.certain(), condition.without(&Var::is_counter));
            assert!(!certain.mentions(&Var::is_opaque) && !loose.mentions(&Var::is_counter));
            for point in &random.domain.points() {
                let exact = test.at(point);
                assert_eq!(holds(&condition, point), exact);
                assert!(holds(&certain, point) <= exact && exact <= holds(&loose, point));
            }
            match condition {
                Condition::True => "true",
                Condition::False => "false",
                Condition::NotNegative(_) | Condition::Zero(_) => "comparison",
                Condition::All(_) | Condition::Any(_) => "compound",
            }
        },
    );
}

#[test]
fn substitution_is_composition() {
    check(1500, &["changed"], |mut random| {
        let (expr, test, inner) = (random.expr(3), random.test(2), random.expr(2));
        let domain = &random.domain;
        let (size, outer) = (domain.size(0), domain.affine(&expr));
        let x = domain.affine(&inner).modulo(size.into());
        let replace = |var, _| (var == VARS[0]).then(|| x.clone());
        let affine = outer.substituted(&replace);
        let condition = domain.condition(&test).substituted(&replace);
        for point in &domain.points() {
            let mut moved = *point;
            moved[0] = inner.at(point).rem_euclid(size);
            assert_eq!(value(&affine, point), expr.at(&moved));
            assert_eq!(holds(&condition, point), test.at(&moved));
        }
        if affine == outer { "same" } else { "changed" }
    });
}

/// What one of the crate's footprints touches, with ids from `first` on.
fn touches(footprint: &Footprint, domain: &Domain, first: [i128; 3]) -> BTreeSet<(i64, Point)> {
    let mut domain = domain.clone();
    for (ids, size) in domain.0.iter_mut().zip(footprint.shape) {
        *ids = 0..=size as i64 - 1;
    }
    let made = domain
        .points()
        .into_iter()
        .filter(|point| holds(&footprint.when, point));
    made.flat_map(|mut point| {
        let (start, length) = (
            value(&footprint.offset, &point),
            value(&footprint.length, &point),
        );
        (0..3).for_each(|axis| point[axis] += first[axis] as i64);
        (start..start + length).map(move |byte| (byte, point))
    })
    .collect()
}

#[test]
fn what_is_certain_happens_and_what_happens_is_possible() {
    check(
        1500,
        &["less is certain", "more is possible", "exact"],
        |mut random| {
            let access = random.access();
            let (footprint, exact) = (access.footprint(), BTreeSet::from_iter(access.reaches()));
            let [certain, possible] = [footprint.certain(), footprint.possible()]
                .map(|part| touches(&part, &access.domain, [0; 3]));
            assert!(certain.iter().all(|&touch| access.is_sure(touch)));
            assert!(exact.is_subset(&possible));
            assert!(access.domain.varies(OPAQUE) || certain == possible);
            match exact {
                _ if exact != possible => "more is possible",
                _ if exact != certain => "less is certain",
                _ => "exact",
            }
        },
    );
}

#[test]
fn guards_on_ids_tighten_the_shape_and_lose_nothing() {
    check(1500, &["moved", "cut", "whole"], |mut random| {
        let mut access = random.access();
        // Guards such as `3x < 17`, which need rounding.
        let x = Expr::Unknown(0).times(random.pick(&[-3, -1, 1, 2]));
        let guard = Test::Less(x, Expr::Number(random.between(-12, 12)));
        access.when = Test::And([access.when, guard].into());
        let (footprint, exact) = (access.footprint(), BTreeSet::from_iter(access.reaches()));
        let (ids, tight) = (footprint.ids(), footprint.tightened());
        assert_eq!(
            touches(&tight, &access.domain, ids.map(|ids| ids.low)),
            exact
        );
        for (byte, point) in exact {
            assert!((0..3).all(|axis| is_within(point[axis], ids[axis])));
            assert!(
                [&footprint, &tight]
                    .iter()
                    .all(|each| is_within(byte, each.rough_bounds()))
            );
        }
        match ids[0].low {
            _ if tight.shape == footprint.shape => "whole",
            0 => "cut",
            _ => "moved",
        }
    });
}

#[test]
fn a_tiling_touches_each_byte_once() {
    check(3000, &["plain", "digits", "none"], |mut random| {
        let mut access = random.access();
        access.when = Test::Always;
        let footprint = access.footprint();
        let Some(count) = footprint.tiling() else {
            return "none";
        };
        // A variable that the offset ignores only repeats the access.
        let mut touches = access.reaches();
        for unknown in [COUNTERS[0], COUNTERS[1], SCALAR, OPAQUE] {
            if !footprint.offset.mentions(&|var| var == VARS[unknown]) {
                touches.retain(|(_, point)| point[unknown] == 0);
            }
        }
        let bytes: BTreeSet<_> = touches.iter().map(|(byte, _)| byte).collect();
        assert_eq!([bytes.len(), touches.len()], [count as usize; 2]);
        if footprint.offset.is_linear() {
            "plain"
        } else {
            "digits"
        }
    });
}

#[test]
fn accesses_with_other_residues_never_meet() {
    check(3000, &["apart", "may meet"], |mut random| {
        let first = random.access();
        let mut second = random.like(&first);
        if random.one_in(2) {
            second.offset = second.offset.plus(Expr::Number(random.between(-8, 8)));
        }
        let [one, other] = [&first, &second].map(|it| it.footprint().residues());
        assert_eq!(one.may_meet(other), other.may_meet(one));
        if one.may_meet(other) {
            return "may meet";
        }
        let [one, other] = [first, second]
            .map(|it| BTreeSet::from_iter(it.reaches().into_iter().map(|(byte, _)| byte)));
        assert!(one.is_disjoint(&other));
        "apart"
    });
}

#[test]
fn coalescing_keeps_the_bytes_of_each_item() {
    check(1000, &["fewer", "as many"], |mut random| {
        let (access, prover) = (random.access(), Prover::default());
        let (mut all, mut end) = (Vec::new(), 0);
        for _ in 0..random.between(2, 5) {
            let mut field = access.footprint();
            let (gap, length) = (random.pick(&[0, 0, 0, 1, -1]), random.between(0, 3));
            (field.offset, field.length) =
                (field.offset.shifted(end + gap), i128::from(length).into());
            if random.one_in(5) {
                let test = random.test(1);
                field.when = random.domain.condition(&test);
            }
            end += gap + i128::from(length);
            all.push(prover.intern(field));
        }
        let bytes = |ids: &[FootprintId]| {
            let each = |&id| touches(&prover.footprint(id), &access.domain, [0; 3]);
            BTreeSet::from_iter(ids.iter().flat_map(each))
        };
        let fewer = prover.coalesced(&all);
        assert_eq!(bytes(&fewer), bytes(&all));
        if fewer.len() < all.len() {
            "fewer"
        } else {
            "as many"
        }
    });
}
