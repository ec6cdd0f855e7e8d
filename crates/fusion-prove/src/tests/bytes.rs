//! The questions about which bytes a launch touches.

use std::ops::Range;

use super::model::{Access, COUNTERS, GRID, OPAQUE, SCALAR, extremes, uses};
use super::{check_question, judge};

fn exact_hull(accesses: &[Access]) -> Range<u64> {
    let bytes = accesses.iter().flat_map(Access::may).map(|(byte, _)| byte);
    extremes(bytes).map_or(0..0, |(low, high)| low as u64..high as u64 + 1)
}

#[test]
fn hull() {
    let outcomes = [
        "tight at once",
        "loose at once",
        "empty at once",
        "tight by isl",
    ];
    check_question(1000, &outcomes, |random, prover| {
        let access = random.access();
        let hull = prover.hull(prover.intern_access(&access));
        assert!(hull.end <= access.limit as u64);
        let exact = exact_hull(&[access]);
        assert!(exact.clone().all(|byte| hull.contains(&byte)));
        if !prover.has_run_out() && prover.has_used_isl() && !random.domain.varies(OPAQUE) {
            assert_eq!(hull, exact);
        }
        match hull {
            _ if hull.is_empty() => "empty",
            _ if hull == exact => "tight",
            _ => "loose",
        }
    });
}

#[test]
fn filled() {
    let outcomes = ["yes at once", "no at once", "yes by isl", "no by isl"];
    check_question(800, &outcomes, |random, prover| {
        let mut writes = vec![random.access()];
        if random.one_in(2) {
            writes.push(random.like(&writes[0]));
        }
        let filled = prover.filled(&prover.intern_all(&writes));
        let (hull, written) = (
            exact_hull(&writes),
            uses(writes.iter().flat_map(Access::must), GRID),
        );
        let is_written = |byte| {
            let mut scalars = random.domain.0[SCALAR].clone();
            scalars.all(|scalar| written.contains(&(byte as i64, scalar, [0; 3])))
        };
        assert!(
            filled
                .as_ref()
                .is_none_or(|range| *range == hull || (range.is_empty() && hull.is_empty()))
        );
        // It may give up where a hull is loose, a write seems to stray, or isl would take long.
        let is_simple = |write: &Access| {
            let (hull, footprint) = (prover.hull(prover.intern_access(write)), write.footprint());
            !hull.is_empty()
                && hull == exact_hull(std::slice::from_ref(write))
                && footprint.buffer().contains(footprint.rough_bounds())
                && footprint.is_light()
        };
        let owed =
            !prover.has_run_out() && random.domain.is_plain() && writes.iter().all(is_simple);
        judge(filled.is_some(), hull.into_iter().all(is_written), owed)
    });
}

#[test]
fn is_written() {
    let outcomes = ["yes at once", "yes by isl", "no by isl"];
    check_question(600, &outcomes, |random, prover| {
        let first = random.access();
        let read = random.like(&first);
        let writes = [vec![first.clone()], random.some_like(&first, 0)].concat();
        let writes = &writes[..random.between(1, writes.len() as i64) as usize];
        let needed = uses(read.may(), GRID);
        let answer = prover.is_written(prover.intern_access(&read), &prover.intern_all(writes));
        assert!(answer.is_some() || prover.has_run_out());
        judge(
            answer == Some(true),
            needed.is_subset(&uses(writes.iter().flat_map(Access::must), GRID)),
            answer.is_some() && random.domain.is_plain() && !needed.is_empty(),
        )
    });
}

/// The writes are one store with its loops unrolled, and some copies have guards of their own.
#[test]
fn a_guessed_writer_is_never_wrong() {
    let outcomes = [
        "yes of one",
        "yes of copies",
        "no of one",
        "no of copies",
        "open",
    ];
    check_question(1500, &outcomes, |random, prover| {
        let store = random.access();
        let (read, mut writes) = (random.like(&store), vec![store]);
        for counter in COUNTERS {
            if !random.one_in(4) {
                writes = writes.iter().flat_map(|it| it.unrolled(counter)).collect();
            }
        }
        if random.one_in(4) {
            let copy = random.between(0, writes.len() as i64 - 1) as usize;
            writes[copy] = random.like(&writes[copy]);
        }
        let certain = |write: &Access| prover.intern(write.footprint().certain());
        let ids: Vec<_> = writes.iter().map(certain).collect();
        let Some(answer) = prover.by_guess(prover.intern_access(&read), &ids) else {
            return "open";
        };
        let written = uses(writes.iter().flat_map(Access::must), GRID);
        let is_true = uses(read.may(), GRID).is_subset(&written);
        judge(answer, is_true, !random.domain.varies(OPAQUE));
        match (answer, writes.len()) {
            (true, 1) => "yes of one",
            (true, _) => "yes of copies",
            (false, 1) => "no of one",
            (false, _) => "no of copies",
        }
    });
}

#[test]
fn stray_byte() {
    let outcomes = ["no at once", "no by isl", "yes by isl"];
    check_question(1000, &outcomes, |random, prover| {
        let mut access = random.access();
        access.limit = (access.limit - random.between(0, 2)).max(1);
        let mut strays = access.reaches();
        strays.retain(|&touch| !(0..access.limit).contains(&touch.0) && access.is_sure(touch));
        let strays = uses(strays, GRID);
        let found = prover.stray_byte(prover.intern_access(&access));
        if let Some(byte) = found {
            let mut scalars = random.domain.0[SCALAR].clone();
            assert!(scalars.all(|scalar| strays.contains(&(byte, scalar, [0; 3]))));
        }
        judge(
            found.is_some(),
            !strays.is_empty(),
            !prover.has_run_out() && random.domain.is_plain(),
        )
    });
}
