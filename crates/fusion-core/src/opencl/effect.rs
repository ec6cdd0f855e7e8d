//! What each builtin does, by its name.

use fusion_llvm::{TypeKind, Value};

use super::{Builtin, SAMPLER, declared_symbol};
use crate::backend::{lane_count, listed, starts_with_any, through_pointers};
use crate::{Effect, SubGroupQuery};

const PURE: &str = "
    acos acosh acospi asin asinh asinpi atan atan2 atan2pi atanh atanpi cbrt ceil copysign cos cosh
    cospi divide erf erfc exp exp10 exp2 expm1 fabs fdim floor fma fmax fmin fmod hypot ilogb ldexp
    lgamma log log10 log1p log2 logb mad maxmag minmag nan nextafter pow pown powr recip remainder
    rint rootn round rsqrt sin sinh sinpi sqrt tan tanh tanpi tgamma trunc
    abs abs_diff add_sat clamp clz ctz hadd mad24 mad_hi mad_sat max min mul24 mul_low24 mul_hi
    mul_hi_wide popcount rhadd rotate sub_sat upsample
    bit_reverse bitfield_extract_signed bitfield_extract_unsigned bitfield_insert dot_acc_sat
    degrees mix radians sign smoothstep step
    cross distance dot fast_distance fast_length fast_normalize length normalize
    all any bitselect isequal isfinite isgreater isgreaterequal isinf isless islessequal
    islessgreater isnan isnormal isnotequal isordered isunordered select signbit shuffle shuffle2";

/// They write one more result of the first argument's type through a pointer.
const WRITE_FLOAT: &str = "fract modf sincos";

/// They write one `int` for each lane through a pointer.
const WRITE_INT: &str = "frexp lgamma_r remquo";

/// Only those that order images are left.
const FENCES: &str = "mem_fence read_mem_fence write_mem_fence atomic_work_item_fence";

const SUBGROUP: &str = "
    sub_group_ intel_sub_group_shuffle get_sub_group_ get_max_sub_group_size get_num_sub_groups
    get_enqueued_num_sub_groups";

const GROUP: &str = "
    work_group_all work_group_any work_group_broadcast work_group_reduce_ work_group_scan_";

impl Builtin {
    /// What a call of this function does, if [`Builtin::raise`] has left it.
    pub fn effect(&self, call: Value) -> Effect {
        let name = &*self.name;
        let plain = (name.strip_prefix("native_").or(name.strip_prefix("half_"))).unwrap_or(name);
        let arguments = call.arguments();
        // Pipes and images share some of these names, and a user's own overload may take pointers.
        let only_numbers = arguments.iter().all(|argument| {
            let lane = argument.ty().scalar();
            lane.is_float() || lane.int_bits().is_some()
        });
        let second_result = |lane_bytes: u64| {
            let lanes = lane_count(call.ty()).next_power_of_two();
            through_pointers(call, Some(lane_bytes * u64::from(lanes)), false, true)
        };
        match name {
            "printf" => Effect::Print,
            // A sampler does nothing until an image is read with it.
            SAMPLER => Effect::Pure,
            "prefetch" => through_pointers(call, Some(0), false, false),
            _ if listed(WRITE_INT, name) => second_result(4),
            _ if listed(WRITE_FLOAT, name) => second_result(match call.ty().scalar().kind() {
                TypeKind::Half => 2,
                TypeKind::Float => 4,
                _ => 8,
            }),
            _ if !only_numbers => Effect::Unknown,
            _ if listed(PURE, plain) || is_conversion(name) => Effect::Pure,
            _ if listed(FENCES, name) => Effect::Fence,
            _ if starts_with_any(SUBGROUP, name) => Effect::SubGroup,
            _ if starts_with_any(GROUP, name) => Effect::WorkGroup,
            _ => Effect::Unknown,
        }
    }
}

/// What a call of one of OpenCL C's functions asks about sub-groups.
pub fn subgroup_query(call: Value) -> Option<SubGroupQuery> {
    Some(
        match &*Builtin::from_symbol(&declared_symbol(call)?)?.name {
            "get_sub_group_local_id" => SubGroupQuery::Lane,
            "get_sub_group_id" => SubGroupQuery::Id,
            "get_sub_group_size" => SubGroupQuery::Size,
            "get_max_sub_group_size" => SubGroupQuery::LargestSize,
            "get_num_sub_groups" | "get_enqueued_num_sub_groups" => SubGroupQuery::Count,
            _ => return None,
        },
    )
}

fn is_conversion(name: &str) -> bool {
    name.strip_prefix("convert_").is_some_and(|to| {
        let mut words = to.trim_start_matches('u').split('_');
        let ty = words.next().unwrap_or_default();
        let ty = ty.trim_end_matches(|letter: char| letter.is_ascii_digit());
        listed("char short int long half float double", ty)
            && words.all(|word| listed("sat rte rtz rtp rtn", word))
    })
}
