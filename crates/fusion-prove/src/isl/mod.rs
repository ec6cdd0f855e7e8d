//! A thin binding to isl, the integer set library.
//!
//! All work happens in a [`Query`], which is started with a [`Budget`]. That counts isl's operations
//! and not time, so the answers are the same on every machine.
//!
//! ```text
//! isl.query(Budget::Whole, |query| {
//!     query.parse("{ [x] -> [3x + 1] : 0 <= x < 100 }").greatest(0)       // Some(298)
//! })
//! ```
//!
//! isl passes failure along as a null pointer, so operations chain freely and only the final
//! question answers `None`. Running out of the budget is such a failure.

#![allow(unsafe_code)]

macro_rules! isl {
    ($call:expr) => {
        // SAFETY: every pointer is null, which isl accepts, or a live object of one context. An
        // argument that isl takes over is a fresh copy or a fresh result.
        unsafe { $call }
    };
}

mod matrices;
mod relation;
mod sys;
mod system;

use std::cell::Cell;
use std::rc::Rc;

pub(crate) use self::relation::{Relation, Stored};
pub(crate) use self::system::System;

/// How much work a query is worth.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Budget {
    /// For an answer that decides a fusion.
    Whole,
    /// For one that seldom does.
    Small,
}

/// What each [`Budget`] allows, in isl's operations: its allocations and pivots.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    pub whole: u32,
    pub small: u32,
}

impl Default for Allowance {
    /// Ordinary queries take a few thousand operations, and those that go on get dearer with each.
    fn default() -> Self {
        Self {
            whole: 60_000,
            small: 8_000,
        }
    }
}

/// After this many queries have spent a whole budget, the rest get the small one.
const MOST_SPENT: u32 = 16;

/// An isl context. Relations keep it alive.
struct Context(*mut sys::Ctx);

impl Drop for Context {
    fn drop(&mut self) {
        isl!(sys::isl_ctx_free(self.0));
    }
}

/// Runs queries, one at a time.
pub(crate) struct Isl {
    context: Rc<Context>,
    allowance: Allowance,
    /// The queries that have spent a whole budget.
    spent: Cell<u32>,
    is_busy: Cell<bool>,
    /// Whether any query has failed.
    #[cfg(test)]
    pub has_run_out: Cell<bool>,
}

impl Isl {
    pub(crate) fn new(allowance: Allowance) -> Self {
        let raw = isl!(sys::isl_ctx_alloc());
        assert!(!raw.is_null(), "out of memory");
        isl!(sys::isl_options_set_on_error(raw, sys::ON_ERROR_CONTINUE));
        Self {
            context: Rc::new(Context(raw)),
            allowance,
            spent: Cell::new(0),
            is_busy: Cell::new(false),
            #[cfg(test)]
            has_run_out: Cell::new(false),
        }
    }

    /// Does `work` within a budget. It must start no other query, since isl has only one count.
    pub(crate) fn query<T>(&self, budget: Budget, work: impl FnOnce(&Query) -> T) -> T {
        assert!(!self.is_busy.replace(true), "a query within a query");
        let is_whole = budget == Budget::Whole && self.spent.get() < MOST_SPENT;
        let Allowance { whole, small } = self.allowance;
        let operations = if is_whole { whole } else { small };
        let query = Query(self.context.clone());
        isl!(sys::isl_ctx_set_max_operations(
            query.context(),
            operations.into()
        ));
        isl!(sys::isl_ctx_reset_operations(query.context()));
        isl!(sys::isl_ctx_reset_error(query.context()));
        let result = work(&query);
        self.spent
            .update(|spent| spent + u32::from(is_whole && query.has_failed()));
        #[cfg(test)]
        self.has_run_out
            .update(|before| before || query.has_failed());
        self.is_busy.set(false);
        result
    }
}

/// Operations that share one budget.
pub(crate) struct Query(Rc<Context>);

impl Query {
    fn context(&self) -> *mut sys::Ctx {
        self.0.0
    }

    /// isl can swallow a failure in a step that only simplifies, so distrust whatever follows one.
    fn has_failed(&self) -> bool {
        isl!(sys::isl_ctx_last_error(self.context())) != 0
    }

    fn answer(&self, sys::Bool(answer): sys::Bool) -> Option<bool> {
        (answer >= 0 && !self.has_failed()).then_some(answer != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIGHT: Allowance = Allowance {
        whole: 60_000,
        small: 5,
    };

    fn extremes(query: &Query) -> Option<(i64, i64)> {
        let stride = query.parse("{ [x] -> [b] : 0 <= x < 100 and b = 3x + 1 }");
        stride.least(0).zip(stride.greatest(0))
    }

    #[test]
    fn a_spent_budget_is_no_answer_and_the_next_query_has_one() {
        let isl = Isl::new(TIGHT);
        assert_eq!(isl.query(Budget::Small, extremes), None);
        assert_eq!(isl.query(Budget::Whole, extremes), Some((1, 298)));
    }

    #[test]
    fn after_many_spent_budgets_only_the_small_one_is_left() {
        let isl = Isl::new(TIGHT);
        for _ in 0..MOST_SPENT {
            assert!(isl.query(Budget::Whole, extremes).is_some());
            isl.query(Budget::Whole, |query| while extremes(query).is_some() {});
        }
        assert_eq!(isl.query(Budget::Whole, extremes), None);
    }
}
