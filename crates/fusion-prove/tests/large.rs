//! Accesses of the sizes that real programs have, which isl must settle within its budget.

use fusion_prove::{Affine, Condition, Dim, Footprint, Interval, LoopId, Prover, Var};

fn ids(shape: [u64; 3]) -> [Affine; 3] {
    Dim::ALL.map(|dim| {
        let last = i128::from(shape[dim.index()]) - 1;
        Affine::var(Var::Id(dim), Interval::new(0, last))
    })
}

fn counter(id: usize, rounds: i128) -> Affine {
    Affine::var(Var::Counter(LoopId::new(id)), Interval::new(0, rounds - 1))
}

fn sum(terms: &[(&Affine, i128)]) -> Affine {
    let add = |sum: Affine, (term, factor): &(&Affine, i128)| sum.plus(&term.times(*factor));
    terms.iter().fold(Affine::default(), add)
}

fn within(value: &Affine, low: i128, end: i128) -> Condition {
    Condition::at_least(value, &low.into()).and(Condition::less(value, &end.into()))
}

/// An access to the float at `index`.
fn floats(shape: [u64; 3], when: Condition, index: &Affine) -> Footprint {
    Footprint {
        shape,
        when,
        offset: index.times(4),
        length: 4.into(),
        limit: Footprint::NO_LIMIT,
    }
}

fn at(value: &Affine, item: [i128; 3]) -> i128 {
    let id = |var, _| match var {
        Var::Id(dim) => Some(item[dim.index()].into()),
        _ => None,
    };
    value.substituted(&id).as_constant().unwrap()
}

/// One-to-one accesses, each with a name and an item that makes it.
fn one_to_one() -> Vec<(&'static str, Footprint, [i128; 3])> {
    let (w, h) = (3841, 1923);
    let (line, plane) = ([(w * h + 253) as u64, 1, 1], [3856, 1936, 1]);
    let ([i, ..], [x, y, _]) = (ids(line), ids(plane));
    let (row, column) = (i.floor(w), i.modulo(w));
    let (late, flat) = (i.shifted(-77), sum(&[(&x, 1), (&y, 3856)]));
    let on_line = |name, when: Condition, index: Affine| {
        let when = when.and(within(&i, 0, w * h));
        (name, floats(line, when, &index), [1_280_000, 0, 0])
    };
    let on_plane = |name, when, index: Affine| (name, floats(plane, when, &index), [1234, 567, 0]);
    let always = || Condition::True;
    vec![
        on_line("padded", always(), i.plus(&row)),
        on_line(
            "halo",
            always(),
            sum(&[(&row.shifted(2), w + 4), (&column.shifted(2), 1)]),
        ),
        on_line("transposed", always(), sum(&[(&column, h), (&row, 1)])),
        on_line("reversed", always(), i.times(-1).shifted(w * h - 1)),
        on_line(
            "three digits",
            always(),
            sum(&[
                (&column, 1),
                (&row.modulo(30), w + 2),
                (&row.floor(30), 32 * (w + 2)),
            ]),
        ),
        on_line(
            "group and lane",
            always(),
            sum(&[(&i.floor(256), 1024), (&i.modulo(256), 2)]),
        ),
        on_line(
            "first lane",
            Condition::equal(&i.modulo(256), &0.into()),
            i.floor(256),
        ),
        on_line(
            "less a constant",
            within(&late, 0, w * (h - 1)),
            sum(&[(&late.modulo(w), h - 1), (&late.floor(w), 1)]),
        ),
        on_line(
            "compact",
            within(&column, 1, w - 1).and(within(&row, 1, h - 1)),
            sum(&[(&row.shifted(-1), w - 2), (&column.shifted(-1), 1)]),
        ),
        on_line(
            "one item",
            Condition::equal(&i, &1_280_000.into()),
            3.into(),
        ),
        on_plane("rows", within(&x, 0, w), sum(&[(&x, 1), (&y, w)])),
        on_plane("flat id", always(), flat.plus(&flat.floor(1000))),
        on_plane(
            "swapped groups",
            always(),
            sum(&[
                (&x.floor(16), 16 * 1936),
                (&y.modulo(16), 1936),
                (&y.floor(16), 16),
                (&x.modulo(16), 1),
            ]),
        ),
        ("a range of 1", floats([1; 3], always(), &5.into()), [0; 3]),
    ]
}

#[test]
fn index_maps_are_inverted() {
    for (name, footprint, item) in one_to_one() {
        let prover = Prover::default();
        let offset = at(&footprint.offset, item);
        let inverse = prover.inverse(prover.intern(footprint)).expect(name);
        let element = (offset - inverse.start) / inverse.stride;
        let found = inverse.ids.each_ref().map(|id| at(id, [element, 0, 0]));
        assert_eq!(found, item, "{name}");
    }
}

#[test]
fn a_plain_sum_is_inverted_by_plain_division() {
    let (prover, shape) = (Prover::default(), [112, 50, 1]);
    let [x, y, _] = ids(shape);
    let index = sum(&[(&x, 2), (&y, 200)]).shifted(3);
    let id = prover.intern(floats(shape, within(&x, 1, 100), &index));
    let (inverse, [element, ..]) = (prover.inverse(id).unwrap(), ids([5000, 1, 1]));
    assert_eq!(
        (inverse.start, inverse.stride, inverse.elements),
        (12, 8, 5000)
    );
    assert_eq!(
        inverse.ids,
        [element.modulo(100), element.floor(100), 0.into()]
    );
}

/// Accesses in loops that touch each element below a few million once, with their counters.
fn partners() -> Vec<(&'static str, Footprint, Vec<LoopId>)> {
    let loops = |count| (0..count).map(LoopId::new).collect();
    let (grid, pair, tiles) = ([540_672, 1, 1], [2, 1, 1], [512, 256, 1]);
    let strided = sum(&[(&ids(grid)[0], 1), (&counter(0, 1 << 31), 540_672)]);
    let chunked = sum(&[(&ids(pair)[0], 3_000_000), (&counter(0, 1 << 31), 1)]);
    let [x, y, _] = ids(tiles);
    let [column, row] = [(x, 0), (y, 1)].map(|(id, index)| {
        sum(&[
            (&id.floor(16), 64),
            (&id.modulo(16), 1),
            (&counter(index, 4), 16),
        ])
    });
    let in_chunk = within(&counter(0, 1 << 31), 0, 3_000_000);
    let in_matrix = within(&column, 0, 2001).and(within(&row, 0, 1003));
    vec![
        (
            "grid-stride",
            floats(grid, within(&strided, 0, 7_000_000), &strided),
            loops(1),
        ),
        ("chunks", floats(pair, in_chunk, &chunked), loops(1)),
        (
            "register tiles",
            floats(tiles, Condition::True, &sum(&[(&row, 2048), (&column, 1)])),
            loops(2),
        ),
        (
            "ragged register tiles",
            floats(tiles, in_matrix, &sum(&[(&row, 2001), (&column, 1)])),
            loops(2),
        ),
    ]
}

#[test]
fn loops_touch_each_element_in_one_round() {
    for (name, footprint, counters) in partners() {
        let prover = Prover::default();
        let next = Footprint {
            offset: footprint.offset.shifted(4),
            ..footprint.clone()
        };
        let [id, next] = [footprint, next].map(|footprint| prover.intern(footprint));
        assert!(prover.meet_only_when_equal(id, id, &counters), "{name}");
        assert!(!prover.meet_only_when_equal(id, next, &counters), "{name}");
    }
}

#[test]
fn an_access_under_a_partners_index_map_stays_one_to_one() {
    let mut failed = Vec::new();
    for (partner_name, partner, counters) in partners() {
        for (name, footprint, _) in one_to_one() {
            let prover = Prover::default();
            let inverse = prover.inverse(prover.intern(footprint.clone())).unwrap();
            let element = partner.offset.shifted(-inverse.start).floor(inverse.stride);
            let item = inverse
                .ids
                .each_ref()
                .map(|id| id.substituted(&|_, _| Some(element.clone())));
            // The launch's other access is to the element of its flat id.
            let [width, height, _] = footprint.shape.map(i128::from);
            let moved = footprint.substituted(&|var, _| match var {
                Var::Id(dim) => Some(item[dim.index()].clone()),
                _ => None,
            });
            let runs = Condition::all([
                partner.when.clone(),
                moved.when,
                within(&element, 0, inverse.elements.into()),
                within(&item[0], 0, width),
                within(&item[1], 0, height),
                Condition::equal(&moved.offset, &partner.offset),
            ]);
            let flat = sum(&[(&item[0], 1), (&item[1], width)]);
            let id = prover.intern(floats(partner.shape, runs, &flat));
            if !prover.meet_only_when_equal(id, id, &counters) {
                failed.push((name, partner_name));
            }
        }
    }
    assert_eq!(failed, []);
}
