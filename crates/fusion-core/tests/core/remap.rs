//! Both mappings against plain enumeration.

use fusion_core::neutral::Query;
use fusion_core::{Axis, Mapping, NdRange, Remapper, WorkItem};
use proptest::prelude::*;

/// The points of a shape, x fastest.
fn points(shape: [u64; 3]) -> Vec<[u64; 3]> {
    let mut points = Vec::new();
    for z in 0..shape[2] {
        for y in 0..shape[1] {
            points.extend((0..shape[0]).map(|x| [x, y, z]));
        }
    }
    points
}

/// The positions of a range's items, group by group.
fn by_groups(range: NdRange) -> Vec<[u64; 3]> {
    let (local, groups) = (range.local().unwrap(), range.groups().unwrap());
    let items = |group: [u64; 3]| {
        points(local)
            .into_iter()
            .map(move |item| [0, 1, 2].map(|i| group[i] * local[i] + item[i]))
    };
    points(groups).into_iter().flat_map(items).collect()
}

/// A range whose groups have twelve items, in any shape.
fn range(most_groups: u64) -> impl Strategy<Value = NdRange> {
    let shapes = vec![
        vec![12],
        vec![12, 1],
        vec![3, 4],
        vec![1, 12],
        vec![2, 3, 2],
        vec![3, 1, 4],
        vec![3, 4, 1],
    ];
    (
        prop::sample::select(shapes),
        [1..=most_groups, 1..=most_groups, 1..=most_groups],
        [0..3u64, 0..3u64, 0..3u64],
    )
        .prop_map(|(local, groups, offset)| {
            let global: Vec<_> = local
                .iter()
                .zip(groups)
                .map(|(local, groups)| local * groups)
                .collect();
            NdRange::new(&global, Some(&local), &offset[..local.len()]).unwrap()
        })
}

/// Checks that `players[first + n]` plays `played[n]`, and that nobody else is active.
fn check(remapper: Remapper, players: &[[u64; 3]], played: &[[u64; 3]], first: usize) {
    let (source, local) = (remapper.source(), remapper.source().local().unwrap());
    assert_eq!(
        remapper.is_complete(),
        first + played.len() <= players.len()
    );
    for (n, &position) in players.iter().enumerate() {
        let item = WorkItem {
            range: remapper.fused(),
            position,
        };
        let active = remapper
            .guard(&item)
            .is_none_or(|guard| (guard.start..guard.end).contains(&guard.id));
        let expected = n.checked_sub(first).and_then(|n| played.get(n));
        assert_eq!(active, expected.is_some(), "{position:?}");
        let Some(expected) = expected else { continue };
        for axis in Axis::ALL {
            let i = axis.index();
            let answers = [
                (Query::GlobalId, expected[i] + source.offset()[i]),
                (Query::LocalId, expected[i] % local[i]),
                (Query::GroupId, expected[i] / local[i]),
                (Query::GlobalSize, source.global()[i]),
                (Query::LocalSize, local[i]),
                (Query::GroupCount, source.global()[i] / local[i]),
                (Query::GlobalOffset, source.offset()[i]),
                (Query::Dimensions, source.dimensions() as u64),
            ];
            for (query, answer) in answers {
                assert_eq!(
                    remapper.answer(&item, query, axis),
                    Some(answer),
                    "{query:?} {axis:?} at {position:?}"
                );
            }
        }
    }
}

proptest! {
    #[test]
    fn items_keep_their_linear_id(source in range(3), fused in range(4), first in prop_oneof![Just(0), 0..40usize]) {
        let remapper = Remapper::new(source, fused, Mapping::Items, first as u64).unwrap();
        check(remapper, &points(fused.global()), &points(source.global()), first);
    }

    #[test]
    fn groups_keep_their_linear_ids(source in range(3), fused in range(4), first in prop_oneof![Just(0), 0..4usize]) {
        let remapper = Remapper::new(source, fused, Mapping::Groups, first as u64).unwrap();
        check(remapper, &by_groups(fused), &by_groups(source), first * 12);
    }
}

#[test]
fn groups_of_different_sizes_cannot_be_kept() {
    let range = |local| NdRange::new(&[64], local, &[]).unwrap();
    assert!(Remapper::new(range(Some(&[8])), range(Some(&[16])), Mapping::Groups, 0).is_none());
    assert!(Remapper::new(range(None), range(None), Mapping::Groups, 0).is_none());
}

#[test]
fn a_free_group_size_has_no_answer() {
    let range = NdRange::new(&[64], None, &[]).unwrap();
    let remapper = Remapper::new(range, range, Mapping::Items, 0).unwrap();
    assert_eq!(
        remapper.answer(
            &WorkItem {
                range,
                position: [5, 0, 0]
            },
            Query::LocalId,
            Axis::X
        ),
        None
    );
}
