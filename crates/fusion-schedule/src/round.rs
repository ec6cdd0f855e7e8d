//! What the rounds of a `repeat` tell their launches.
//!
//! A body is scheduled once, so a number that depends on an index is to the proofs what a run-time
//! scalar is, but with known bounds. Its id follows those of the plan's scalars.

use fusion_llvm::{Attributes, Function, Place};
use fusion_plan::{ElementType, Formula};
use fusion_prove::Interval;

/// The attribute that holds the bounds of a parameter.
const BOUNDS: &str = "kfuse-bounds";

/// A number that whoever runs the fused plan works out in each round.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct RoundValue {
    /// It has a type, and counts only the loops that the fused plan keeps.
    pub formula: Formula,
    /// Of an `i64`, if they are known.
    pub bounds: Option<[i128; 2]>,
    /// Its value at each [`Sample`].
    pub samples: [i128; 3],
}

/// One round of all the loops around a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sample {
    First,
    Middle,
    Last,
}

impl Sample {
    pub(crate) const ALL: [Self; 3] = [Self::First, Self::Middle, Self::Last];

    /// That round of a loop that has some.
    pub(crate) fn of(self, count: u64) -> u64 {
        [0, count / 2, count - 1][self as usize]
    }
}

impl RoundValue {
    pub(crate) fn ty(&self) -> ElementType {
        self.formula.ty.unwrap_or(ElementType::I64)
    }
}

/// Tells the summaries of a function that a parameter is within bounds.
pub(crate) fn state_bounds(parameter: Attributes, bounds: Option<[i128; 2]>) {
    if let Some([low, high]) = bounds {
        parameter.set_string(BOUNDS, &format!("{low} {high}"));
    }
}

pub(crate) fn stated_bounds(parameter: Attributes) -> Option<Interval> {
    let text = parameter.string(BOUNDS)?;
    let (low, high) = text.split_once(' ')?;
    Some(Interval::new(low.parse().ok()?, high.parse().ok()?))
}

pub(crate) fn forget_bounds(function: Function) {
    for index in 0..function.params().len() {
        function.attributes(Place::Param(index)).remove(BOUNDS);
    }
}
