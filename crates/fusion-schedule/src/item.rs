//! The core's equations for ids, written as the prover's expressions.

use fusion_core::neutral::Query;
use fusion_core::{Arithmetic, Axis, NdRange, Remapper};
use fusion_prove::{Affine, Atom, Condition, Dim, Footprint, Interval, Var};

/// The work-item's id along an axis, as an unknown.
pub(crate) const fn id_along(axis: Axis) -> Var {
    Var::Id(match axis {
        Axis::X => Dim::X,
        Axis::Y => Dim::Y,
        Axis::Z => Dim::Z,
    })
}

pub(crate) fn axis_of(dim: Dim) -> Axis {
    Axis::ALL[dim.index()]
}

/// The term of a sum that is the group's id along an axis, where groups have this `size`.
pub(crate) fn group_term(sum: &Affine, axis: Axis, size: u64) -> Option<(Atom, i128)> {
    let is_group = |atom: &Atom| {
        matches!(atom, Atom::Floor(id, divisor, _) if *divisor == size.into()
            && id.constant_term() == 0
            && matches!(id.terms(), [(Atom::Var(along, _), 1)] if *along == id_along(axis)))
    };
    sum.terms().iter().find(|term| is_group(&term.0)).cloned()
}

/// The arithmetic of any work-item of a launch that has no offset.
pub(crate) struct AnyItem(pub NdRange);

impl AnyItem {
    pub(crate) fn id(&self, axis: Axis) -> Affine {
        Affine::var(
            id_along(axis),
            Interval::new(0, i128::from(self.0.global()[axis.index()]) - 1),
        )
    }
}

impl Arithmetic for AnyItem {
    type Value = Affine;

    fn constant(&self, number: u64) -> Affine {
        Affine::from(i128::from(number))
    }
    fn add(&self, left: Affine, right: Affine) -> Affine {
        left.plus(&right)
    }
    fn subtract(&self, value: Affine, number: u64) -> Affine {
        value.shifted(-i128::from(number))
    }
    fn multiply(&self, value: Affine, number: u64) -> Affine {
        value.times(number.into())
    }
    fn divide(&self, value: Affine, number: u64) -> Affine {
        value.floor(number.into())
    }
    fn remainder(&self, value: Affine, number: u64) -> Affine {
        value.modulo(number.into())
    }

    fn fused_id(&self, query: Query, axis: Axis) -> Affine {
        let local = self.0.local().map_or(1, |local| local[axis.index()]);
        match query {
            Query::LocalId => self.remainder(self.id(axis), local),
            Query::GroupId => self.divide(self.id(axis), local),
            _ => self.id(axis),
        }
    }
}

/// The same bytes, by the items of the fused launch that play the footprint's items.
pub(crate) fn remapped(footprint: &Footprint, remapper: &Remapper) -> Footprint {
    let item = AnyItem(remapper.fused());
    let mut moved = footprint.substituted(&|var, _| match var {
        Var::Id(dim) => Some(remapper.position(&item, axis_of(dim))),
        _ => None,
    });
    if let Some(guard) = remapper.guard(&item) {
        let [start, end] = [guard.start, guard.end].map(|bound| Affine::from(i128::from(bound)));
        moved.when = Condition::all([
            moved.when,
            Condition::at_least(&guard.id, &start),
            Condition::less(&guard.id, &end),
        ]);
    }
    Footprint {
        shape: remapper.fused().global(),
        ..moved
    }
}
