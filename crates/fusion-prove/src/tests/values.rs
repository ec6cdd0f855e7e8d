//! The questions about expressions and conditions, and the answers of a prover with no budget.

use std::collections::BTreeSet;

use super::model::{Expr, SCALAR, Test, extremes};
use super::{check, check_question, judge};
use crate::{Condition, Interval, Prover, Scope};

#[test]
fn bounds() {
    check_question(400, &["none", "some"], |random, prover| {
        let (when, expr, domain) = (random.test(2), random.expr(3), &random.domain);
        let points = domain.points().into_iter().filter(|point| when.at(point));
        let exact = extremes(points.map(|point| expr.at(&point)));
        let bounds = prover.bounds(
            domain.shape(),
            &domain.condition(&when),
            &domain.affine(&expr),
        );
        if !prover.has_run_out() || bounds.is_some() {
            assert_eq!(
                bounds,
                exact.map(|(low, high)| Interval::new(low.into(), high.into()))
            );
        }
        bounds.map_or("none", |_| "some")
    });
}

#[test]
fn is_never() {
    check_question(600, &["yes", "no"], |random, prover| {
        let (test, domain) = (
            Test::And([random.test(2), random.test(2)].into()),
            &random.domain,
        );
        judge(
            prover.is_never(domain.shape(), &domain.condition(&test)),
            !domain.points().iter().any(|point| test.at(point)),
            !prover.has_run_out(),
        )
    });
}

#[test]
fn is_uniform() {
    check_question(500, &["yes", "no"], |random, prover| {
        let (test, key, domain) = (random.test(2), random.expr(1), &random.domain);
        let keys = |wanted: bool| -> BTreeSet<_> {
            let points = domain
                .points()
                .into_iter()
                .filter(|point| test.at(point) == wanted);
            points
                .map(|point| (point[SCALAR], key.at(&point)))
                .collect()
        };
        judge(
            prover.is_uniform(
                domain.shape(),
                &domain.condition(&test),
                &domain.affine(&key),
            ),
            keys(true).is_disjoint(&keys(false)),
            !prover.has_run_out(),
        )
    });
}

#[test]
fn a_spent_budget_gives_the_safe_answer() {
    check(50, &["asked"], |mut random| {
        // Overlapping neighbours, which no shortcut settles.
        let mut access = random.access();
        (access.offset, access.length) = (Expr::Unknown(0), Expr::Number(2));
        (access.when, access.limit) = (Test::Always, 1);
        let (prover, write) = (Prover::with_budget(1), access.footprint());
        access.length = Expr::Number(3);
        let (shape, unit, x) = (write.shape, random.unit(), write.offset.clone());
        let never = Condition::equal(&x.times(2), &1.into());
        let [read, write] = [access.footprint(), write].map(|each| prover.intern(each));
        assert_eq!(prover.hull(write), 0..1);
        assert_eq!(prover.filled(&[write]), None);
        assert_eq!(prover.stray_byte(write), None);
        assert!(prover.scope(read, write, Some(unit)) >= Scope::Grid);
        assert_eq!(prover.tile(&[write], unit, None), None);
        assert_eq!(prover.bounds(shape, &Condition::True, &x), None);
        assert_eq!(prover.is_written(read, &[write]), None);
        assert!(!prover.is_covered(read, &[write], &[write], unit));
        assert!(!prover.meet_only_when_equal(read, write, &[]));
        assert!(!prover.is_never(shape, &never));
        assert!(!prover.is_uniform(shape, &never, &x));
        "asked"
    });
}
