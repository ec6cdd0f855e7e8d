//! Exact integer expressions and conditions over work-item ids, loop counters and scalars.

mod affine;
mod condition;
mod display;
mod interval;

pub(crate) use affine::{Affine, Atom, Var, gcd};
pub(crate) use condition::Condition;
pub(crate) use interval::Interval;

use fusion_core::neutral::Query;
use fusion_core::{Arithmetic, Axis, NdRange};

/// The arithmetic of any work-item of a launch that has no offset.
pub(crate) struct AnyItem(pub NdRange);

impl AnyItem {
    pub(crate) fn id(&self, axis: Axis) -> Affine {
        Affine::var(
            Var::Id(axis),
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
