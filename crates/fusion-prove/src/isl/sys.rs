//! isl's C interface, as far as it is used.

use std::ffi::{c_char, c_int, c_long, c_uint, c_ulong};
use std::marker::{PhantomData, PhantomPinned};

macro_rules! opaque {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[repr(C)]
        pub(super) struct $name([u8; 0], PhantomData<(*mut u8, PhantomPinned)>);
    )*};
}

opaque! {
    /// Owns every other object, and counts operations.
    Ctx,
    /// The names and numbers of a relation's unknowns.
    Space,
    /// A matrix of integers.
    Mat,
    /// A rational number of any size, an infinity or no number.
    Val,
    /// A relation whose constraints all hold.
    BasicMap,
    /// A union of those.
    Map,
    /// The same for tuples, in place of pairs of them.
    Set,
}

/// `enum isl_dim_type`: a kind of unknown.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum DimType {
    Constant,
    Parameter,
    Input,
    Output,
    Quotient,
}

/// `isl_bool`: 1, 0, or -1 for a failure.
#[repr(transparent)]
pub(super) struct Bool(pub c_int);

pub(super) const ON_ERROR_CONTINUE: c_int = 1;

#[link(name = "isl")]
unsafe extern "C" {
    pub(super) fn isl_ctx_alloc() -> *mut Ctx;
    pub(super) fn isl_ctx_free(context: *mut Ctx);
    pub(super) fn isl_options_set_on_error(context: *mut Ctx, action: c_int) -> c_int;
    pub(super) fn isl_ctx_set_max_operations(context: *mut Ctx, operations: c_ulong);
    pub(super) fn isl_ctx_reset_operations(context: *mut Ctx);
    pub(super) fn isl_ctx_reset_error(context: *mut Ctx);
    pub(super) fn isl_ctx_last_error(context: *mut Ctx) -> c_int;

    pub(super) fn isl_space_alloc(
        context: *mut Ctx,
        params: c_uint,
        inputs: c_uint,
        outputs: c_uint,
    ) -> *mut Space;
    pub(super) fn isl_space_set_dim_name(
        space: *mut Space,
        kind: DimType,
        position: c_uint,
        name: *const c_char,
    ) -> *mut Space;

    pub(super) fn isl_mat_alloc(context: *mut Ctx, rows: c_uint, columns: c_uint) -> *mut Mat;
    pub(super) fn isl_mat_set_element_si(
        matrix: *mut Mat,
        row: c_int,
        column: c_int,
        number: c_int,
    ) -> *mut Mat;
    pub(super) fn isl_mat_set_element_val(
        matrix: *mut Mat,
        row: c_int,
        column: c_int,
        value: *mut Val,
    ) -> *mut Mat;

    pub(super) fn isl_val_read_from_str(context: *mut Ctx, text: *const c_char) -> *mut Val;
    pub(super) fn isl_val_is_int(value: *mut Val) -> Bool;
    pub(super) fn isl_val_cmp_si(value: *mut Val, number: c_long) -> c_int;
    pub(super) fn isl_val_get_num_si(value: *mut Val) -> c_long;
    pub(super) fn isl_val_free(value: *mut Val) -> *mut Val;

    pub(super) fn isl_basic_map_from_constraint_matrices(
        space: *mut Space,
        equalities: *mut Mat,
        inequalities: *mut Mat,
        first: DimType,
        second: DimType,
        third: DimType,
        fourth: DimType,
        fifth: DimType,
    ) -> *mut BasicMap;

    pub(super) fn isl_map_read_from_str(context: *mut Ctx, text: *const c_char) -> *mut Map;
    pub(super) fn isl_map_from_basic_map(map: *mut BasicMap) -> *mut Map;
    pub(super) fn isl_map_from_range(set: *mut Set) -> *mut Map;
    pub(super) fn isl_map_empty(space: *mut Space) -> *mut Map;
    pub(super) fn isl_map_copy(map: *mut Map) -> *mut Map;
    pub(super) fn isl_map_free(map: *mut Map) -> *mut Map;
    pub(super) fn isl_map_project_out(
        map: *mut Map,
        kind: DimType,
        first: c_uint,
        count: c_uint,
    ) -> *mut Map;
    pub(super) fn isl_map_reverse(map: *mut Map) -> *mut Map;
    pub(super) fn isl_map_apply_range(first: *mut Map, second: *mut Map) -> *mut Map;
    pub(super) fn isl_map_intersect(left: *mut Map, right: *mut Map) -> *mut Map;
    pub(super) fn isl_map_union(left: *mut Map, right: *mut Map) -> *mut Map;
    pub(super) fn isl_map_subtract(left: *mut Map, right: *mut Map) -> *mut Map;
    pub(super) fn isl_map_deltas(map: *mut Map) -> *mut Set;
    pub(super) fn isl_map_range(map: *mut Map) -> *mut Set;
    pub(super) fn isl_map_is_empty(map: *mut Map) -> Bool;
    pub(super) fn isl_map_is_subset(left: *mut Map, right: *mut Map) -> Bool;

    pub(super) fn isl_set_dim_min_val(set: *mut Set, position: c_int) -> *mut Val;
    pub(super) fn isl_set_dim_max_val(set: *mut Set, position: c_int) -> *mut Val;
}
