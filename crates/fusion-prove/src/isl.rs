//! A thin binding to isl, the integer set library.
//!
//! isl passes failure along as a null pointer, so operations chain freely and only the final
//! question answers `None`. Running out of the operation budget is such a failure.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CString, c_char, c_int, c_long, c_uint, c_ulong, c_void};
use std::rc::Rc;

use crate::formula::{Column, Formula, Row, System};

type Raw = *mut c_void;

#[link(name = "isl")]
unsafe extern "C" {
    fn isl_ctx_alloc() -> Raw;
    fn isl_ctx_free(context: Raw);
    fn isl_options_set_on_error(context: Raw, action: c_int) -> c_int;
    fn isl_ctx_set_max_operations(context: Raw, operations: c_ulong);
    fn isl_ctx_get_max_operations(context: Raw) -> c_ulong;
    fn isl_ctx_reset_operations(context: Raw);
    fn isl_ctx_reset_error(context: Raw);
    fn isl_ctx_last_error(context: Raw) -> c_int;
    fn isl_map_read_from_str(context: Raw, text: *const c_char) -> Raw;
    fn isl_space_alloc(context: Raw, params: c_uint, inputs: c_uint, outputs: c_uint) -> Raw;
    fn isl_space_set_dim_name(
        space: Raw,
        kind: c_int,
        position: c_uint,
        name: *const c_char,
    ) -> Raw;
    fn isl_mat_alloc(context: Raw, rows: c_uint, columns: c_uint) -> Raw;
    fn isl_mat_set_element_si(matrix: Raw, row: c_int, column: c_int, number: c_int) -> Raw;
    fn isl_mat_set_element_val(matrix: Raw, row: c_int, column: c_int, value: Raw) -> Raw;
    fn isl_val_read_from_str(context: Raw, text: *const c_char) -> Raw;
    fn isl_basic_map_from_constraint_matrices(
        space: Raw,
        equalities: Raw,
        inequalities: Raw,
        first: c_int,
        second: c_int,
        third: c_int,
        fourth: c_int,
        fifth: c_int,
    ) -> Raw;
    fn isl_map_from_basic_map(map: Raw) -> Raw;
    fn isl_map_empty(space: Raw) -> Raw;
    fn isl_map_project_out(map: Raw, kind: c_int, first: c_uint, count: c_uint) -> Raw;
    fn isl_map_copy(map: Raw) -> Raw;
    fn isl_map_free(map: Raw) -> Raw;
    fn isl_map_reverse(map: Raw) -> Raw;
    fn isl_map_apply_range(first: Raw, second: Raw) -> Raw;
    fn isl_map_intersect(left: Raw, right: Raw) -> Raw;
    fn isl_map_union(left: Raw, right: Raw) -> Raw;
    fn isl_map_subtract(left: Raw, right: Raw) -> Raw;
    fn isl_map_deltas(map: Raw) -> Raw;
    fn isl_map_range(map: Raw) -> Raw;
    fn isl_map_from_range(set: Raw) -> Raw;
    fn isl_map_is_empty(map: Raw) -> c_int;
    fn isl_map_is_subset(left: Raw, right: Raw) -> c_int;
    fn isl_set_dim_min_val(set: Raw, position: c_int) -> Raw;
    fn isl_set_dim_max_val(set: Raw, position: c_int) -> Raw;
    fn isl_val_is_int(value: Raw) -> c_int;
    fn isl_val_cmp_si(value: Raw, number: c_long) -> c_int;
    fn isl_val_get_num_si(value: Raw) -> c_long;
    fn isl_val_free(value: Raw) -> Raw;
}

macro_rules! isl {
    ($call:expr) => {
        // SAFETY: every pointer is null, which isl accepts, or a live object of one context. An
        // argument that isl takes over is a fresh copy or a fresh result.
        unsafe { $call }
    };
}

const ON_ERROR_CONTINUE: c_int = 1;

/// Of `enum isl_dim_type`.
mod kind {
    use std::ffi::c_int;

    pub(crate) const CONSTANT: c_int = 0;
    pub(crate) const PARAMETER: c_int = 1;
    pub(crate) const INPUT: c_int = 2;
    pub(crate) const OUTPUT: c_int = 3;
    pub(crate) const QUOTIENT: c_int = 4;
}

/// Allocations and pivots for one question. Ordinary ones take a few thousand, and those that go
/// on get dearer with each.
const BUDGET: c_ulong = 60_000;

/// The same for a question whose answer seldom decides a fusion.
const SIDE_BUDGET: c_ulong = 8_000;

/// After this many questions have spent their budget, the rest get the small one.
const MOST_SPENT: u32 = 16;

/// With the number of questions that have spent the whole budget.
struct Context(Raw, Cell<u32>);

impl Drop for Context {
    fn drop(&mut self) {
        isl!(isl_ctx_free(self.0));
    }
}

/// An isl context. Relations keep it alive.
#[derive(Clone)]
pub(crate) struct Isl(Rc<Context>);

impl Isl {
    pub(crate) fn new() -> Self {
        let raw = isl!(isl_ctx_alloc());
        assert!(!raw.is_null(), "out of memory");
        isl!(isl_options_set_on_error(raw, ON_ERROR_CONTINUE));
        Self(Rc::new(Context(raw, Cell::new(0))))
    }

    /// Starts a question, with a whole budget.
    pub(crate) fn begin(&self) {
        self.begin_with(if self.0.1.get() < MOST_SPENT {
            BUDGET
        } else {
            SIDE_BUDGET
        });
    }

    /// Starts a question that is not worth much time.
    pub(crate) fn begin_side_question(&self) {
        self.begin_with(SIDE_BUDGET);
    }

    fn begin_with(&self, budget: c_ulong) {
        let was_whole = isl!(isl_ctx_get_max_operations(self.0.0)) == BUDGET;
        self.0
            .1
            .update(|spent| spent + u32::from(was_whole && self.has_failed()));
        isl!(isl_ctx_set_max_operations(self.0.0, budget));
        isl!(isl_ctx_reset_operations(self.0.0));
        isl!(isl_ctx_reset_error(self.0.0));
    }

    /// A relation in isl's notation.
    pub(crate) fn relation(&self, text: &str) -> Relation {
        let text = CString::new(text).unwrap_or_default();
        self.own(isl!(isl_map_read_from_str(self.0.0, text.as_ptr())))
    }

    /// `[x, y, z] -> [b]`. Matrices are several times as quick as isl's parser.
    pub(crate) fn relate(&self, system: &System) -> Relation {
        let all = self.conjunction(system, &system.constraints);
        let hidden = system.hidden.len() as c_uint;
        self.own(isl!(isl_map_project_out(
            all.copy(),
            kind::OUTPUT,
            1,
            hidden
        )))
    }

    /// A fresh space whose outputs are the byte and then the hidden variables.
    fn space(&self, system: &System) -> Raw {
        let (params, outputs) = (
            system.scalars.len() as c_uint,
            1 + system.hidden.len() as c_uint,
        );
        let space = isl!(isl_space_alloc(self.0.0, params, 3, outputs));
        (0..)
            .zip(&system.scalars)
            .fold(space, |space, (position, var)| {
                let name = CString::new(format!("{var:?}")).unwrap_or_default();
                isl!(isl_space_set_dim_name(
                    space,
                    kind::PARAMETER,
                    position,
                    name.as_ptr()
                ))
            })
    }

    fn conjunction(&self, system: &System, parts: &[Formula]) -> Relation {
        let (mut equalities, mut inequalities, mut choices) = (Vec::new(), Vec::new(), Vec::new());
        let mut work: Vec<_> = parts.iter().collect();
        while let Some(part) = work.pop() {
            match part {
                Formula::Zero(row) => equalities.push(row),
                Formula::NotNegative(row) => inequalities.push(row),
                Formula::All(parts) => work.extend(parts),
                Formula::Any(parts) => choices.push(parts),
            }
        }
        let (equalities, inequalities) = (
            self.matrix(system, &equalities),
            self.matrix(system, &inequalities),
        );
        let plain = self.own(isl!(isl_map_from_basic_map(
            isl_basic_map_from_constraint_matrices(
                self.space(system),
                equalities,
                inequalities,
                kind::CONSTANT,
                kind::PARAMETER,
                kind::INPUT,
                kind::OUTPUT,
                kind::QUOTIENT,
            )
        )));
        choices.into_iter().fold(plain, |all, parts| {
            let none = self.own(isl!(isl_map_empty(self.space(system))));
            all.intersection(&parts.iter().fold(none, |any, part| {
                any.union(&self.conjunction(system, std::slice::from_ref(part)))
            }))
        })
    }

    /// A fresh matrix with a column for the constant, and then one for each of the space's.
    fn matrix(&self, system: &System, rows: &[&Row]) -> Raw {
        let ids = 1 + system.scalars.len();
        let mut numbers = vec![0i128; ids + 4 + system.hidden.len()];
        let mut matrix = isl!(isl_mat_alloc(
            self.0.0,
            rows.len() as c_uint,
            numbers.len() as c_uint
        ));
        for (at, row) in (0..).zip(rows) {
            numbers.fill(0);
            numbers[0] = row.constant;
            for &(column, factor) in &row.terms {
                numbers[match column {
                    Column::Scalar(index) => 1 + index,
                    Column::Id(axis) => ids + axis,
                    Column::Byte => ids + 3,
                    Column::Hidden(index) => ids + 4 + index,
                }] += factor;
            }
            for (column, &number) in (0..).zip(&numbers) {
                matrix = if let Ok(small) = c_int::try_from(number) {
                    isl!(isl_mat_set_element_si(matrix, at, column, small))
                } else {
                    let text = CString::new(number.to_string()).unwrap_or_default();
                    let value = isl!(isl_val_read_from_str(self.0.0, text.as_ptr()));
                    isl!(isl_mat_set_element_val(matrix, at, column, value))
                };
            }
        }
        matrix
    }

    /// isl can swallow a failure in a step that only simplifies, so distrust whatever follows one.
    fn has_failed(&self) -> bool {
        isl!(isl_ctx_last_error(self.0.0)) != 0
    }

    fn own(&self, mut raw: Raw) -> Relation {
        if self.has_failed() {
            raw = isl!(isl_map_free(raw));
        }
        Relation {
            raw,
            isl: self.clone(),
        }
    }

    fn answer(&self, answer: c_int) -> Option<bool> {
        (answer >= 0 && !self.has_failed()).then_some(answer != 0)
    }
}

/// A relation between integer tuples, or the failure to compute one.
pub(crate) struct Relation {
    raw: Raw,
    isl: Isl,
}

impl Drop for Relation {
    fn drop(&mut self) {
        isl!(isl_map_free(self.raw));
    }
}

impl Clone for Relation {
    fn clone(&self) -> Self {
        self.isl.own(self.copy())
    }
}

impl Relation {
    fn copy(&self) -> Raw {
        isl!(isl_map_copy(self.raw))
    }

    pub(crate) fn reversed(&self) -> Self {
        self.isl.own(isl!(isl_map_reverse(self.copy())))
    }

    /// This relation and then `next`.
    pub(crate) fn then(&self, next: &Self) -> Self {
        self.isl
            .own(isl!(isl_map_apply_range(self.copy(), next.copy())))
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        self.isl
            .own(isl!(isl_map_intersect(self.copy(), other.copy())))
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        self.isl.own(isl!(isl_map_union(self.copy(), other.copy())))
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        self.isl
            .own(isl!(isl_map_subtract(self.copy(), other.copy())))
    }

    /// From the empty tuple to everything that this relation leads to.
    pub(crate) fn image(&self) -> Self {
        self.isl
            .own(isl!(isl_map_from_range(isl_map_range(self.copy()))))
    }

    /// From the empty tuple to each output less its input.
    pub(crate) fn differences(&self) -> Self {
        self.isl
            .own(isl!(isl_map_from_range(isl_map_deltas(self.copy()))))
    }

    pub(crate) fn is_empty(&self) -> Option<bool> {
        self.isl.answer(isl!(isl_map_is_empty(self.raw)))
    }

    pub(crate) fn is_subset(&self, other: &Self) -> Option<bool> {
        self.isl
            .answer(isl!(isl_map_is_subset(self.raw, other.raw)))
    }

    /// The least value of one output, over all values of the parameters.
    pub(crate) fn least(&self, output: u8) -> Option<i64> {
        self.number(isl!(isl_set_dim_min_val(
            isl_map_range(self.copy()),
            output.into()
        )))
    }

    /// The greatest value of one output, over all values of the parameters.
    pub(crate) fn greatest(&self, output: u8) -> Option<i64> {
        self.number(isl!(isl_set_dim_max_val(
            isl_map_range(self.copy()),
            output.into()
        )))
    }

    fn number(&self, value: Raw) -> Option<i64> {
        let fits = self.isl.answer(isl!(isl_val_is_int(value))) == Some(true)
            && isl!(isl_val_cmp_si(value, c_long::MAX)) < 0
            && isl!(isl_val_cmp_si(value, c_long::MIN)) > 0;
        let number = fits.then(|| isl!(isl_val_get_num_si(value)));
        isl!(isl_val_free(value));
        number
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spent_budget_is_no_answer_and_the_next_question_has_one() {
        let isl = Isl::new();
        let stride = isl.relation("{ [x] -> [b] : 0 <= x < 100 and b = 3x + 1 }");
        isl.begin_with(5);
        assert_eq!(stride.then(&stride.reversed()).is_empty(), None);
        isl.begin();
        assert_eq!((stride.least(0), stride.greatest(0)), (Some(1), Some(298)));
    }
}
