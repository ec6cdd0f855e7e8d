//! What an expression or a condition can be, over all items and all values of its other variables.

use super::Prover;
use crate::isl::{Budget, Query, Relation, System};
use crate::{Affine, Condition, Footprint, Interval};

impl Prover {
    /// The least and the greatest value of an expression, for the items of `shape` for which `when`
    /// holds. `None` if there is no such item, too.
    pub fn bounds(&self, shape: [u64; 3], when: &Condition, value: &Affine) -> Option<Interval> {
        self.query(Budget::Whole, |query| {
            let values = values(query, shape, when, value);
            Some(Interval::new(
                values.least(0)?.into(),
                values.greatest(0)?.into(),
            ))
        })
    }

    /// Whether a condition is proved to hold for no item of `shape`.
    pub fn is_never(&self, shape: [u64; 3], condition: &Condition) -> bool {
        *condition == Condition::False
            || self.query(Budget::Whole, |query| {
                values(query, shape, condition, &0.into()).is_empty() == Some(true)
            })
    }

    /// Whether the items for which `key` is equal are proved to agree on a condition.
    pub fn is_uniform(&self, shape: [u64; 3], condition: &Condition, key: &Affine) -> bool {
        let holds = self.query(Budget::Whole, |query| {
            values(query, shape, condition, key).image().store()
        });
        self.query(Budget::Whole, |query| {
            let fails = values(query, shape, &condition.not(), key).image();
            query.load(&holds).intersection(&fails).is_empty() == Some(true)
        })
    }
}

/// From the items of `shape` for which `when` holds to the values of an expression.
pub(super) fn values<'query>(
    query: &'query Query,
    shape: [u64; 3],
    when: &Condition,
    value: &Affine,
) -> Relation<'query> {
    let footprint = Footprint {
        when: when.clone(),
        offset: value.clone(),
        ..Footprint::anywhere(shape, 0)
    };
    query.relate(&System::new(&footprint, false))
}
