//! The ids along x at which a kernel's conditions change.

use fusion_prove::{Affine, Atom, Condition, Dim, Var};

const X: Var = Var::Id(Dim::X);

/// Adds each id that decides a choice of `value` otherwise than the id before it. Returns whether
/// those choices are all that `value` depends on x by.
pub(super) fn of_value(value: &Affine, cuts: &mut Vec<i128>) -> bool {
    let mut is_all = true;
    for (atom, _) in value.terms() {
        is_all &= match atom {
            Atom::Choice(choice, _) => {
                of_condition(&choice.0, cuts)
                    & of_value(&choice.1, cuts)
                    & of_value(&choice.2, cuts)
            }
            // A sum that wraps once.
            Atom::Floor(inner, divisor, interval) if interval.width() == 1 => {
                of_sign(&inner.shifted(-interval.high * divisor), cuts)
            }
            _ => !may_depend_on_x(&Affine::from_term(atom)),
        };
    }
    is_all
}

fn of_condition(condition: &Condition, cuts: &mut Vec<i128>) -> bool {
    match condition {
        Condition::True | Condition::False => true,
        Condition::All(parts) | Condition::Any(parts) => {
            let understood = parts.iter().filter(|part| of_condition(part, cuts));
            understood.count() == parts.len()
        }
        Condition::NotNegative(value) => of_sign(value, cuts),
        Condition::Zero(value) => of_sign(value, cuts) & of_sign(&value.times(-1), cuts),
    }
}

/// For `value >= 0`.
fn of_sign(value: &Affine, cuts: &mut Vec<i128>) -> bool {
    let slope = value.coefficient(X);
    match value.without(|var| var == X).as_constant() {
        Some(start) if slope > 0 => cuts.push(-start.div_euclid(slope)),
        Some(start) if slope < 0 => cuts.push(start.div_euclid(-slope) + 1),
        _ => return of_value(value, cuts),
    }
    true
}

/// What is not understood may come from x too.
fn may_depend_on_x(value: &Affine) -> bool {
    value.mentions(&|var| matches!(var, X | Var::Opaque(_) | Var::Counter(_)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use fusion_prove::Interval;

    proptest! {
        #[test]
        fn a_condition_changes_only_at_its_cuts(slope in -5..6i128, start in -60..60i128, is_equality: bool) {
            let value = Affine::var(X, Interval::new(0, 40)).times(slope).shifted(start);
            let condition = if is_equality { Condition::equal } else { Condition::at_least }(&value, &0.into());
            let mut cuts = Vec::new();
            prop_assert!(of_condition(&condition, &mut cuts));
            let holds = |x: i128| condition.substituted(&|_, _| Some(x.into()));
            for x in (1..=40).filter(|x| !cuts.contains(x)) {
                prop_assert_eq!(holds(x), holds(x - 1));
            }
        }
    }
}
