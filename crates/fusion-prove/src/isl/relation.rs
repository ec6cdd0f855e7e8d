//! Relations between integer tuples, and what a query can do with them.

use std::ffi::{CString, c_long};
use std::rc::Rc;

use super::sys::{self, Map, Set, Val};
use super::{Context, Query};

/// A relation, or the failure to compute one, kept from one query to the next.
pub(crate) struct Stored {
    map: *mut Map,
    context: Rc<Context>,
}

impl Stored {
    fn copy(&self) -> *mut Map {
        isl!(sys::isl_map_copy(self.map))
    }
}

impl Clone for Stored {
    fn clone(&self) -> Self {
        Self {
            map: self.copy(),
            context: self.context.clone(),
        }
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        isl!(sys::isl_map_free(self.map));
    }
}

/// A relation, or the failure to compute one, within the query that pays for its operations.
pub(crate) struct Relation<'query> {
    stored: Stored,
    query: &'query Query,
}

impl Query {
    /// A relation in isl's notation.
    pub(crate) fn parse(&self, text: &str) -> Relation<'_> {
        let text = CString::new(text).unwrap_or_default();
        self.own(isl!(sys::isl_map_read_from_str(
            self.context(),
            text.as_ptr()
        )))
    }

    /// A relation from an earlier query. This costs nothing.
    pub(crate) fn load(&self, stored: &Stored) -> Relation<'_> {
        assert!(Rc::ptr_eq(&self.0, &stored.context), "another context");
        self.own(stored.copy())
    }

    pub(super) fn own(&self, mut map: *mut Map) -> Relation<'_> {
        if self.has_failed() {
            map = isl!(sys::isl_map_free(map));
        }
        let context = self.0.clone();
        Relation {
            stored: Stored { map, context },
            query: self,
        }
    }
}

impl Relation<'_> {
    pub(crate) fn store(self) -> Stored {
        self.stored
    }

    pub(super) fn copy(&self) -> *mut Map {
        self.stored.copy()
    }

    pub(crate) fn reversed(&self) -> Self {
        self.query.own(isl!(sys::isl_map_reverse(self.copy())))
    }

    /// This relation and then `next`.
    pub(crate) fn then(&self, next: &Self) -> Self {
        self.query
            .own(isl!(sys::isl_map_apply_range(self.copy(), next.copy())))
    }

    pub(crate) fn intersection(&self, other: &Self) -> Self {
        self.query
            .own(isl!(sys::isl_map_intersect(self.copy(), other.copy())))
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        self.query
            .own(isl!(sys::isl_map_union(self.copy(), other.copy())))
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        self.query
            .own(isl!(sys::isl_map_subtract(self.copy(), other.copy())))
    }

    /// From the empty tuple to everything that this relation leads to.
    pub(crate) fn image(&self) -> Self {
        self.query
            .own(isl!(sys::isl_map_from_range(self.outputs())))
    }

    /// From the empty tuple to each output less its input.
    pub(crate) fn differences(&self) -> Self {
        let differences = isl!(sys::isl_map_deltas(self.copy()));
        self.query.own(isl!(sys::isl_map_from_range(differences)))
    }

    pub(crate) fn is_empty(&self) -> Option<bool> {
        self.query
            .answer(isl!(sys::isl_map_is_empty(self.stored.map)))
    }

    /// Whether it is a part of `other`, for all values of the parameters.
    pub(crate) fn is_subset(&self, other: &Self) -> Option<bool> {
        let answer = isl!(sys::isl_map_is_subset(self.stored.map, other.stored.map));
        self.query.answer(answer)
    }

    /// The least value of one output, over all values of the parameters.
    pub(crate) fn least(&self, output: u8) -> Option<i64> {
        self.number(isl!(sys::isl_set_dim_min_val(
            self.outputs(),
            output.into()
        )))
    }

    /// The greatest value of one output, over all values of the parameters.
    pub(crate) fn greatest(&self, output: u8) -> Option<i64> {
        self.number(isl!(sys::isl_set_dim_max_val(
            self.outputs(),
            output.into()
        )))
    }

    /// A fresh set.
    fn outputs(&self) -> *mut Set {
        isl!(sys::isl_map_range(self.copy()))
    }

    /// Takes over a fresh value.
    fn number(&self, value: *mut Val) -> Option<i64> {
        let fits = self.query.answer(isl!(sys::isl_val_is_int(value))) == Some(true)
            && isl!(sys::isl_val_cmp_si(value, c_long::MAX)) < 0
            && isl!(sys::isl_val_cmp_si(value, c_long::MIN)) > 0;
        let number = fits.then(|| isl!(sys::isl_val_get_num_si(value)));
        isl!(sys::isl_val_free(value));
        number
    }
}
