//! The ids at which a kernel's conditions change among neighbours along x.

use fusion_prove::{Affine, Atom, Condition, Dim, Var};

const X: Var = Var::Id(Dim::X);

/// A border between the items below an id and the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cut {
    pub dim: Dim,
    pub id: i128,
}

/// Adds each id that decides a choice of `value` otherwise than the id before it. Returns whether
/// those choices are all that `value` depends on x by.
pub(super) fn of_value(value: &Affine, cuts: &mut Vec<Cut>) -> bool {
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

fn of_condition(condition: &Condition, cuts: &mut Vec<Cut>) -> bool {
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
fn of_sign(value: &Affine, cuts: &mut Vec<Cut>) -> bool {
    let slope = value.coefficient(X);
    if let Some(start) = value.without(|var| var == X).as_constant()
        && slope != 0
    {
        cuts.push(crossing(Dim::X, slope, start));
        return true;
    }
    if slope != 0 {
        between_rows(value, cuts);
    }
    of_value(value, cuts)
}

/// Where a sum of several ids is tested, such as a linear id, its sign changes only in a band of
/// rows or planes. Adds the borders of that band.
fn between_rows(value: &Affine, cuts: &mut Vec<Cut>) {
    let moves = |(atom, _): &(Atom, _)| match atom {
        Atom::Var(Var::Id(dim), ids) if *dim != Dim::X && ids.width() > 0 => Some(*dim),
        _ => None,
    };
    let slowest = value
        .terms()
        .iter()
        .filter_map(moves)
        .max_by_key(|dim| dim.index());
    if let Some(dim) = slowest
        && value.is_linear()
        && !value.mentions(&|var| !matches!(var, Var::Id(_)))
    {
        let rest = value.without(|var| var == Var::Id(dim)).interval();
        let slope = value.coefficient(Var::Id(dim));
        cuts.extend([rest.low, rest.high].map(|start| crossing(dim, slope, start)));
    }
}

/// Where `start + slope * id >= 0` changes.
fn crossing(dim: Dim, slope: i128, start: i128) -> Cut {
    let id = if slope > 0 {
        -start.div_euclid(slope)
    } else {
        start.div_euclid(-slope) + 1
    };
    Cut { dim, id }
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
            for x in (1..=40).filter(|&id| !cuts.contains(&Cut { dim: Dim::X, id })) {
                prop_assert_eq!(holds(x), holds(x - 1));
            }
        }
    }

    #[test]
    fn a_linear_id_is_cut_around_its_row() {
        let id = |dim, last| Affine::var(Var::Id(dim), Interval::new(0, last));
        let linear = id(Dim::X, 99).plus(&id(Dim::Y, 49).times(100));
        for (end, rows) in [(250, [2, 3]), (300, [3, 3])] {
            let mut cuts = Vec::new();
            assert!(!of_condition(
                &Condition::less(&linear, &end.into()),
                &mut cuts
            ));
            cuts.sort_by_key(|cut| cut.id);
            assert_eq!(cuts, rows.map(|id| Cut { dim: Dim::Y, id }));
        }
    }
}
