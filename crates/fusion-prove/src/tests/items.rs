//! The questions about which items and rounds touch the same bytes.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::model::{Access, COUNTERS, OPAQUE, Test, all_meetings, extremes, uses};
use super::translate::{VARS, value};
use super::{check_question, judge};
use crate::{Extent, LoopId, Prover, Scope};

#[test]
fn scope() {
    let outcomes = [
        "item at once",
        "none by isl",
        "item by isl",
        "group by isl",
        "grid at once",
        "grid by isl",
    ];
    check_question(600, &outcomes, |random, prover| {
        let first = random.access();
        let second = random.like(&first);
        let group = (!random.one_in(4)).then(|| random.unit());
        let (left, right) = (first.may(), second.may());
        let within = |unit: [u64; 3]| {
            all_meetings(&left, &right, |one, other| {
                (0..3).all(|axis| one[axis] as u64 / unit[axis] == other[axis] as u64 / unit[axis])
            })
        };
        let exact = match group {
            _ if all_meetings(&left, &right, |_, _| false) => Scope::None,
            _ if within([1; 3]) => Scope::Item,
            Some(group) if within(group) => Scope::Group,
            _ => Scope::Grid,
        };
        let scope = prover.scope(
            prover.intern_access(&first),
            prover.intern_access(&second),
            group,
        );
        assert!(scope >= exact);
        let is_exact = prover.has_used_isl() || scope == Scope::Grid;
        if is_exact && !prover.has_run_out() && !random.domain.varies(OPAQUE) {
            assert_eq!(scope, exact);
        }
        ["none", "item", "group", "grid", "unknown"][scope as usize]
    });
}

#[test]
fn is_covered() {
    let outcomes = ["yes at once", "yes by isl", "no by isl"];
    check_question(500, &outcomes, |random, prover| {
        let (read, unit) = (random.access(), random.unit());
        let (own, shared) = (random.some_like(&read, 0), random.some_like(&read, 0));
        let by_item = uses(own.iter().flat_map(Access::must), [1; 3]);
        let mut rest = read.may();
        rest.retain(|&touch| !uses([touch], [1; 3]).is_subset(&by_item));
        let (own_ids, shared_ids) = (prover.intern_all(&own), prover.intern_all(&shared));
        judge(
            prover.is_covered(prover.intern_access(&read), &own_ids, &shared_ids, unit),
            uses(rest, unit).is_subset(&uses(shared.iter().flat_map(Access::must), unit)),
            !prover.has_run_out() && random.domain.is_plain(),
        )
    });
}

#[test]
fn tile() {
    check_question(200, &["none", "one row", "rows"], |random, prover| {
        let first = random.access();
        let (accesses, unit) = (random.some_like(&first, 1), random.unit());
        let pitch = (!random.one_in(3)).then(|| random.between(2, 12));
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for (byte, scalar, unit) in uses(accesses.iter().flat_map(Access::may), unit) {
            let place = pitch.map_or([0, byte], |pitch| [byte / pitch, byte % pitch]);
            places.entry((scalar, unit)).or_default().push(place);
        }
        let [rows, width] = [0, 1].map(|axis| {
            let spans = places
                .values()
                .filter_map(|all| extremes(all.iter().map(|place| place[axis])));
            spans.map(|(low, high)| (high - low + 1) as u64).max()
        });
        let tile = prover.tile(
            &prover.intern_all(&accesses),
            unit,
            pitch.map(|pitch| pitch as u64),
        );
        assert!(tile.is_none_or(|tile| Some(tile.rows) >= rows && Some(tile.width) >= width));
        if !prover.has_run_out() && !random.domain.varies(OPAQUE) {
            assert_eq!(
                tile,
                rows.zip(width).map(|(rows, width)| Extent { rows, width })
            );
        }
        tile.map_or(
            "none",
            |tile| if tile.rows == 1 { "one row" } else { "rows" },
        )
    });
}

#[test]
fn last_item() {
    let outcomes = ["all at once", "fewer at once", "fewer by isl", "none"];
    check_question(1000, &outcomes, |random, prover| {
        let access = random.access();
        let exact = access.may().iter().map(|(_, point)| point[0] as u64).max();
        let last = prover.last_item(prover.intern_access(&access));
        assert!(last.is_none() || last >= exact);
        if !prover.has_run_out() && prover.has_used_isl() && !random.domain.varies(OPAQUE) {
            assert_eq!(last, exact);
        }
        last.map_or("none", |last| {
            if last + 1 < random.domain.shape()[0] {
                "fewer"
            } else {
                "all"
            }
        })
    });
}

#[test]
fn meet_only_when_equal() {
    let outcomes = ["yes at once", "yes by isl", "no by isl"];
    check_question(800, &outcomes, |random, prover| {
        let first = random.access();
        let second = random.like(&first);
        let mut counters = COUNTERS.to_vec();
        counters.retain(|&counter| random.domain.varies(counter) && !random.one_in(3));
        let loops: Vec<_> = counters
            .iter()
            .map(|counter| LoopId::new(counter - COUNTERS[0]))
            .collect();
        let is_true = all_meetings(&first.may(), &second.may(), |one, other| {
            one[..3] == other[..3]
                && counters
                    .iter()
                    .all(|&counter| one[counter] == other[counter])
        });
        judge(
            prover.meet_only_when_equal(
                prover.intern_access(&first),
                prover.intern_access(&second),
                &loops,
            ),
            is_true,
            !prover.has_run_out() && !random.domain.varies(OPAQUE),
        )
    });
}

/// Whether an inverse is found. One that is must lead every item back to itself.
fn is_inverted(access: &Access, prover: &Prover) -> bool {
    let Some(inverse) = prover.inverse(prover.intern_access(access)) else {
        return false;
    };
    assert!(
        !inverse
            .ids
            .iter()
            .any(|id| id.mentions(&|var| var != VARS[0]))
    );
    for point in access
        .domain
        .points()
        .iter()
        .filter(|point| access.when.at(point))
    {
        let (bytes, stride) = (
            access.offset.at(point) - inverse.start as i64,
            inverse.stride as i64,
        );
        assert!((1..=stride).contains(&access.length.at(point)));
        assert!(bytes % stride == 0 && (0..inverse.elements as i64).contains(&(bytes / stride)));
        let element = [bytes / stride, 0, 0, 0, 0, 0, 0];
        assert_eq!(
            inverse.ids.each_ref().map(|id| value(id, &element)),
            point[..3]
        );
    }
    true
}

#[test]
fn an_inverse_is_never_wrong() {
    let outcomes = ["yes at once", "yes by isl", "no at once", "no by isl"];
    check_question(1000, &outcomes, |random, prover| {
        if is_inverted(&random.access(), prover) {
            "yes"
        } else {
            "no"
        }
    });
}

#[test]
fn digits_with_strides_that_clear_each_other_are_inverted() {
    let misses = Cell::new(0);
    check_question(500, &["yes at once", "yes by isl"], |random, prover| {
        let access = random.one_to_one();
        if is_inverted(&access, prover) {
            return "yes";
        }
        if !prover.has_run_out() && !access.reaches().is_empty() {
            // Only the offset's divisions cut digits, so a guard on another digit narrows nothing.
            assert!(!matches!(access.when, Test::Always));
            misses.update(|misses| misses + 1);
        }
        "no"
    });
    assert!(misses.get() <= 4);
}

#[test]
fn width() {
    check_question(
        600,
        &["tight at once", "tight by isl", "loose"],
        |random, prover| {
            let first = random.access();
            let accesses = [random.some_like(&first, 0), vec![first]].concat();
            let unit = if random.one_in(4) {
                [1; 3]
            } else {
                random.unit()
            };
            let Some(width) = prover.width(&prover.intern_all(&accesses), unit) else {
                return "open";
            };
            let mut by_unit = std::collections::BTreeMap::<_, Vec<_>>::new();
            for (byte, scalar, unit) in uses(accesses.iter().flat_map(Access::may), unit) {
                by_unit.entry((scalar, unit)).or_default().push(byte);
            }
            let spans = by_unit.into_values().filter_map(extremes);
            let widest = spans
                .map(|(low, high)| (high - low + 1) as u64)
                .max()
                .unwrap_or(0);
            assert!(widest <= width);
            if widest == width { "tight" } else { "loose" }
        },
    );
}
