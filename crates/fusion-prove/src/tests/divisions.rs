//! Nested quotients, and the longer spellings of a division.

use super::check;
use super::generate::Generator;
use super::model::{Expr, Test, extremes};
use super::translate::{is_within, value};
use crate::{Affine, Dim, Interval, Var};

fn quotient(value: Expr, divisor: i64) -> Expr {
    Expr::Quotient(value.into(), divisor)
}

/// Checks an expression against what it stands for, and gives its least and greatest value.
fn compare(random: &Generator, affine: &Affine, expr: &Expr) -> (i64, i64) {
    let (points, bounds) = (random.domain.points(), affine.interval());
    let values = points.iter().map(|point| {
        let exact = expr.at(point);
        assert_eq!(value(affine, point), exact, "{affine}");
        assert!(is_within(exact, bounds), "{affine}");
        exact
    });
    extremes(values).unwrap()
}

/// Gives the first id this many values, and the other unknowns one.
fn only_x(random: &mut Generator, count: i64) {
    random.domain.0.fill(0..=0);
    random.domain.0[0] = 0..=count - 1;
}

#[test]
fn permuted_digits_have_exact_bounds() {
    check(600, &["upwards", "downwards"], |mut random| {
        let radices: Vec<_> = (0..random.between(2, 4))
            .map(|_| random.between(2, 6))
            .collect();
        let (mut place, is_upwards) = (radices.iter().product(), random.one_in(2));
        only_x(&mut random, place);
        let (mut rest, mut sum) = (Expr::Unknown(0), Expr::Number(0));
        for radix in radices {
            place /= radix;
            let divisor = if is_upwards { radix } else { place };
            let high = quotient(rest.clone(), divisor);
            let low = Expr::Remainder(rest.into(), divisor);
            let digit;
            (digit, rest) = if is_upwards { (low, high) } else { (high, low) };
            sum = sum.plus(digit.times(random.between(-40, 40)));
        }
        let affine = random.domain.affine(&sum);
        let (low, high) = compare(&random, &affine, &sum);
        assert_eq!(
            affine.interval(),
            Interval::new(low.into(), high.into()),
            "{affine}"
        );
        if is_upwards { "upwards" } else { "downwards" }
    });
}

#[test]
fn sums_of_any_quotients_stay_within_their_bounds() {
    check(1500, &["narrowed", "plain"], |mut random| {
        let mut parts = vec![
            random
                .expr(1)
                .times(random.pick(&[1, 1, -1, 3]))
                .plus(random.expr(0)),
        ];
        let mut sum = parts[0].clone().times(random.between(-2, 2));
        for _ in 0..random.between(1, 4) {
            let part = random
                .pick(&parts)
                .plus(Expr::Number(random.pick(&[0, 0, 1, -4])));
            let divisor = random.pick(&[2, 3, 4, 6, 8]);
            parts.push(match random.one_in(2) {
                true => quotient(part, divisor),
                false => Expr::Remainder(part.into(), divisor),
            });
            sum = sum.plus(
                parts[parts.len() - 1]
                    .clone()
                    .times(random.pick(&[1, -1, 2, -5])),
            );
        }
        let affine = random.domain.affine(&sum);
        compare(&random, &affine, &sum);
        if affine.interval() == affine.interval_by_terms() {
            "plain"
        } else {
            "narrowed"
        }
    });
}

/// The quotient in one of the ways to spell it, for words of `bits` bits, with a multiplier that is
/// `error` too great.
fn by_multiplier(way: i64, n: &Expr, divisor: i64, bits: u32, error: i64) -> Expr {
    let shift = (divisor as u64).next_power_of_two().ilog2();
    let whole = ((1 << (bits + shift)) + divisor - 1) / divisor + error;
    let high = quotient(n.clone().times(whole - (1 << bits)), 1 << bits);
    match way {
        0 => quotient(n.clone().times(whole), 1 << (bits + shift)),
        1 => quotient(high.plus(n.clone()), 1 << shift),
        _ => {
            let half = quotient(n.clone().plus(high.clone().times(-1)), 2);
            quotient(half.plus(high), 1 << (shift - 1))
        }
    }
}

#[test]
fn a_multiplier_is_never_taken_for_a_division_that_it_is_not() {
    check(3000, &["right, found", "wrong, left"], |mut random| {
        let count = random.between(2, 150);
        random.domain.0[0] = 0..=count;
        random.domain.0[2..].fill(0..=0);
        let depth = random.between(0, 2) as u32;
        let (n, divisor) = (random.expr(depth), random.between(2, 24));
        let (way, bits) = (random.between(0, 2), random.pick(&[4, 6, 8, 12]));
        let expr = by_multiplier(way, &n, divisor, bits, random.pick(&[0, 0, 0, 1, -1, 3]));
        let affine = random.domain.affine(&expr);
        let found = affine.as_division().unwrap_or(affine);
        compare(&random, &found, &expr);
        let plain = quotient(n, divisor);
        let is_right = (random.domain.points().iter()).all(|it| expr.at(it) == plain.at(it));
        match (is_right, found == random.domain.affine(&plain)) {
            (true, true) => "right, found",
            (true, false) => "right, left",
            _ => "wrong, left",
        }
    });
}

#[test]
fn the_usual_multipliers_are_found_at_full_width() {
    let x = Affine::var(Var::Id(Dim::X), Interval::new(0, (1 << 29) - 1));
    let y = Affine::var(Var::Id(Dim::Y), Interval::new(0, 999));
    let plainest = |value: Affine| value.as_division().unwrap_or(value);
    let short = Affine::var(Var::Id(Dim::X), Interval::new(0, 4095));
    let rows = short.plus(&y.times(4096));
    for n in [
        x.clone(),
        x.times(4),
        x.floor(7),
        x.modulo(100_000),
        x.shifted(77),
        rows,
    ] {
        for divisor in (3..50).chain([768, 1000, 3072, 4097, 11_008]) {
            let shift = (divisor as u128).next_power_of_two().ilog2();
            // A power of two leaves only plain shifts.
            if divisor == 1 << shift {
                continue;
            }
            let multiplier = (((1i128 << shift) - divisor) << 32) / divisor + 1;
            let high = plainest(n.times(multiplier).floor(1 << 32));
            let half = n.minus(&high).floor(2);
            for shifted in [n.minus(&high), half.plus(&high)] {
                assert!(shifted.interval().low >= 0, "{shifted} may wrap");
            }
            let spellings = [
                n.times(multiplier + (1 << 32)).floor(1 << (32 + shift)),
                high.plus(&n).floor(1 << shift),
                half.plus(&high).floor(1 << (shift - 1)),
            ];
            for (way, spelling) in spellings.into_iter().enumerate() {
                let (found, wanted) = (plainest(spelling), n.floor(divisor));
                assert!(found == wanted, "{found} for {wanted}, in way {way}");
            }
        }
    }
}

#[test]
fn a_quotient_and_a_test_of_its_remainder_add_up() {
    check(1500, &["joined", "left"], |mut random| {
        let (n, divisor) = (random.expr(1), random.between(2, 6));
        let rest = Expr::Remainder(n.clone().into(), random.pick(&[divisor, divisor, 3]));
        let rest = rest
            .times(random.pick(&[1, 1, -1, 2]))
            .plus(random.expr(0).times(random.pick(&[0, 0, 0, 1])));
        let test = Test::Less(Expr::Number(random.between(-1, 2)), rest);
        let [then, otherwise] = random
            .pick(&[[1, 0], [1, 0], [0, 1], [3, -2]])
            .map(Expr::Number);
        let expr = quotient(n, divisor).plus(Expr::Select((test, then, otherwise).into()));
        let joined = random.domain.affine(&expr).as_rounded_quotient();
        joined.map_or("left", |joined| {
            compare(&random, &joined, &expr);
            "joined"
        })
    });
}
