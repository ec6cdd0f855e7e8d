//! What is concluded from a condition: at a glance, and by isl.

use super::generate::Generator;
use super::model::{Expr, Test};
use super::translate::{holds, value};
use super::{check, check_question};
use crate::{Affine, Condition};

/// Facts, and an expression with a choice that they often make.
fn facts_and_choice(random: &mut Generator) -> (Test, Expr) {
    let (tested, bound) = (random.expr(1), random.between(0, 6));
    let below = |bound| Test::Less(tested.clone(), Expr::Number(bound));
    let test = random.pick(&[below(bound), Test::Not(below(bound).into())]);
    let choice = Expr::Select((test, random.expr(1), Expr::Number(random.between(-2, 2))).into());
    let fact = match random.between(0, 3) {
        0 => Test::Less(Expr::Number(random.between(-2, 2)), choice.clone()),
        1 => Test::Not(below(bound + random.between(-1, 1)).into()),
        _ => below(bound + random.between(-1, 1)),
    };
    let expr = match random.between(0, 3) {
        0 => Expr::Quotient(choice.into(), random.between(2, 9)),
        1 => choice.times(-3).plus(random.expr(2)),
        _ => choice,
    };
    (Test::And([fact, random.test(1)].into()), expr)
}

fn compare(random: &Generator, (facts, expr): &(Test, Expr), found: &Affine) -> &'static str {
    for point in random.domain.points().iter().filter(|it| facts.at(it)) {
        assert_eq!(value(found, point), expr.at(point), "{found}");
    }
    if *found == random.domain.affine(expr) {
        "same"
    } else {
        "changed"
    }
}

#[test]
fn what_is_implied_holds() {
    check(3000, &["implied", "open"], |mut random| {
        let (tested, bound) = (random.expr(1), random.between(0, 6));
        let mut near = || {
            let below = Test::Less(tested.clone(), Expr::Number(bound + random.between(-1, 1)));
            let pair = Box::new([below.clone(), random.test(1)]);
            random.pick(&[
                Test::And(pair.clone()),
                Test::Or(pair),
                Test::Not(below.clone().into()),
                below,
            ])
        };
        let (facts, claim) = (near(), near());
        let [known, claimed] = [&facts, &claim].map(|it| random.domain.condition(it));
        if claimed == Condition::True || !known.implies(&claimed) {
            return "open";
        }
        assert!((random.domain.points().iter()).all(|it| facts.at(it) <= claim.at(it)));
        "implied"
    });
}

#[test]
fn a_comparison_is_multiplied_out() {
    check(1500, &["multiplied", "same"], |mut random| {
        let left = Expr::Quotient(random.expr(2).into(), random.between(2, 5));
        let (left, right) = (left.times(random.pick(&[1, -1, 2])), random.expr(1));
        let [one, other] = [&left, &right].map(|it| random.domain.affine(it));
        let found = Condition::at_least_undivided(&one, &other);
        for point in &random.domain.points() {
            assert_eq!(holds(&found, point), left.at(point) >= right.at(point));
        }
        if found == Condition::at_least(&one, &other) {
            "same"
        } else {
            "multiplied"
        }
    });
}

#[test]
fn given() {
    check(3000, &["same", "changed"], |mut random| {
        let case = facts_and_choice(&mut random);
        let found = (random.domain.affine(&case.1)).given(&random.domain.condition(&case.0));
        compare(&random, &case, &found)
    });
}

#[test]
fn simplified() {
    check_question(400, &["same", "changed"], |random, prover| {
        let (case, domain) = (facts_and_choice(random), &random.domain);
        let (facts, value) = (domain.condition(&case.0), domain.affine(&case.1));
        let found = prover.simplified(domain.shape(), &facts, &value);
        assert!(found.is_some() || prover.has_run_out());
        found.map_or("open", |found| compare(random, &case, &found))
    });
}
