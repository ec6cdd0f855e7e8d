//! Cuts a range into *pieces*, boxes of items in which each [lookup](crate::lookup) stays in one run.
//!
//! A multi-tensor kernel finds its buffer, its chunk and its length in tables, by its group's id.
//! Over the whole range that is a choice among hundreds of values. In the groups of one tensor it is
//! a plain address, so the function is evaluated again for each piece:
//!
//! ```text
//! p[tensor[group]][256 * chunk[group] + lane]      tensor = 0 0 0 1 1     chunk = 0 1 2 0 1
//! is p0[x] where x < 768, and p1[x - 768] where x >= 768
//! ```

use std::collections::HashSet;

use fusion_core::neutral;
use fusion_llvm::{Function, Value};
use fusion_prove::{Affine, Condition, Dim, Footprint, Interval, Var};

use super::lookups::window;
use super::values::{Values, width};
use crate::compilation::Compilation;
use crate::lookup;

/// Each costs an evaluation of the function, and a use for each access.
const MOST_PIECES: usize = 512;

#[derive(Default)]
pub(super) struct Pieces<'ctx> {
    /// The function's values in each piece. Together the pieces are the range.
    pub values: Vec<Values<'ctx>>,
    /// What is computed from lookups, and so may be better known piece by piece.
    pub looked_up: HashSet<Value<'ctx>>,
}

impl<'ctx> Pieces<'ctx> {
    /// It has none if no lookup is worth cutting the range for.
    pub(super) fn new(
        cx: &Compilation<'_, 'ctx>,
        function: Function<'ctx>,
        whole: &mut Values<'ctx>,
    ) -> Self {
        let mut lookups = function.instructions();
        lookups.retain(|&it| width(it).is_some() && neutral::as_lookup(it).is_some());
        let Some(mut boxes) = cut(whole, &lookups, MOST_PIECES) else {
            return Self::default();
        };
        let mut values = Vec::new();
        boxes.reverse();
        while let Some(ids) = boxes.pop() {
            let mut piece = Values::in_box(cx, function, whole.range, ids);
            match cut(
                &mut piece,
                &lookups,
                MOST_PIECES - values.len() - boxes.len(),
            ) {
                Some(parts) => boxes.extend(parts.into_iter().rev()),
                None => values.push(piece),
            }
        }
        let mut looked_up = HashSet::new();
        while let Some(value) = lookups.pop() {
            if value.memory_operand().is_none() && looked_up.insert(value) {
                lookups.extend(value.users());
            }
        }
        Self { values, looked_up }
    }
}

/// Two to `most` boxes, in each of which the first lookup that allows it stays in one run.
fn cut<'ctx>(
    values: &mut Values<'ctx>,
    lookups: &[Value<'ctx>],
    most: usize,
) -> Option<Vec<[Interval; 3]>> {
    lookups.iter().find_map(|&call| {
        let (index, entries) = neutral::as_lookup(call)?;
        let index = values.number_at(index, values.flow.position(call.block())?, true)?;
        let runs = lookup::runs(&entries, window(&index, entries.len()));
        let is_only = |dim: &Dim| !index.mentions(&|var| var != Var::Id(*dim));
        let dim = Dim::ALL
            .into_iter()
            .find(is_only)
            .filter(|_| runs.len() > 1)?;
        let is_in_one_run = |low, high| {
            let id = Affine::var(Var::Id(dim), Interval::new(low, high));
            let window = window(&index.substituted(&|_, _| Some(id.clone())), entries.len());
            let run = runs.iter().find(|run| run.last >= *window.start());
            run.is_some_and(|run| run.last >= *window.end())
        };
        let (mut boxes, Interval { mut low, high: end }) = (Vec::new(), values.ids[dim.index()]);
        while low <= end {
            // An index that comes back to a run would cut the range to shreds.
            if boxes.len() == most.min(runs.len()) {
                return None;
            }
            let (mut high, mut beyond) = (low, end + 1);
            while high + 1 < beyond {
                let middle = high.midpoint(beyond);
                *if is_in_one_run(low, middle) {
                    &mut high
                } else {
                    &mut beyond
                } = middle;
            }
            let mut ids = values.ids;
            ids[dim.index()] = Interval::new(low, high);
            boxes.push(ids);
            low = high + 1;
        }
        (boxes.len() > 1).then_some(boxes)
    })
}

/// A footprint that holds in one piece, as one over the whole range that no other item touches.
pub(super) fn confined(piece: &Values, footprint: &Footprint) -> Footprint {
    let id = |dim: Dim| {
        let last = i128::from(footprint.shape[dim.index()]) - 1;
        Affine::var(Var::Id(dim), Interval::new(0, last))
    };
    let bounds = Dim::ALL.into_iter().zip(piece.ids).flat_map(|(dim, ids)| {
        [
            Condition::at_least(&id(dim), &ids.low.into()),
            Condition::at_least(&ids.high.into(), &id(dim)),
        ]
    });
    let widened = footprint.substituted(&|var, _| match var {
        Var::Id(dim) => Some(id(dim)),
        _ => None,
    });
    Footprint {
        when: Condition::all(bounds).and(widened.when.clone()),
        ..widened
    }
}
