//! The modifiers that this device implements for each PTX instruction. One with any other is refused.
//!
//! Orders, scopes and cache operators need no code: every atomic and fence here is sequentially
//! consistent, and there is one coherent memory.

const ROUNDING: &str = "rn rz rm rp";
const ORDERS: &str = "relaxed acquire release acq_rel sc cta cluster gpu sys";
const SPACES: &str = "global shared shared::cta local const";
const CACHES: &str = "
    weak volatile ca cg cs lu cv nc wb wt L1::evict_normal L1::evict_unchanged L1::evict_first
    L1::evict_last L1::no_allocate L2::evict_normal L2::evict_first L2::evict_last L2::64B L2::128B L2::256B";
const RELATIONS: &str = "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan";

/// Opcodes, and the modifiers that they take besides types.
#[rustfmt::skip]
const TABLE: &[(&str, &[&str])] = &[
    ("mov selp activemask dp4a rem and or xor not shl shr bfe bfi lop3 clz popc brev sad copysign cnot", &[]),
    ("prmt", &["f4e b4e rc8 ecl ecr rc16"]),
    ("bfind", &["shiftamt"]),
    ("bmsk szext", &["wrap clamp"]),
    ("mul24 mad24 dp2a", &["lo hi"]),
    ("slct", &["ftz"]),
    ("testp", &["finite infinite number notanumber normal subnormal"]),
    ("trap nanosleep floor ceil trunc round saturate", &["ftz"]),
    ("add sub", &[ROUNDING, "ftz sat cc"]),
    ("mul mad", &[ROUNDING, "ftz sat lo hi wide cc"]),
    ("addc subc madc", &["lo hi cc"]),
    ("fma", &[ROUNDING, "ftz sat relu"]),
    ("div rcp sqrt", &[ROUNDING, "ftz approx full"]),
    ("rsqrt sin cos lg2 ex2 tanh", &["ftz approx"]),
    ("abs fabs neg", &["ftz"]),
    ("min max fmin fmax", &["ftz NaN nan xorsign abs relu"]),
    ("set setp", &[RELATIONS, "ftz and or xor"]),
    ("shf", &["l r wrap clamp"]),
    ("cvt", &[ROUNDING, "rna rni rzi rmi rpi ftz sat satfinite relu tf32 e4m3x2 e5m2x2"]),
    ("cvta", &[SPACES, "to"]),
    ("ld ldu st", &[SPACES, ORDERS, CACHES, "v2 v4"]),
    ("atom red", &[SPACES, ORDERS, "noftz v2 v4 add and or xor inc dec min max exch cas"]),
    ("prefetch prefetchu", &[SPACES, CACHES, "L1 L2"]),
    ("cp", &["async ca cg shared shared::cta global L2::cache_hint L2::64B L2::128B L2::256B", "commit_group wait_group wait_all"]),
    ("createpolicy", &[CACHES, "fractional range global L2::evict_unchanged"]),
    ("griddepcontrol", &["wait launch_dependents"]),
    ("membar fence", &[ORDERS, "gl"]),
    ("bar barrier", &["cta warp sync aligned"]),
    ("vote", &["sync all any uni ballot"]),
    ("shfl", &["sync up down bfly idx"]),
];

/// Whether `opcode` is implemented with all of these modifiers.
pub(crate) fn are_known<'a>(opcode: &str, mut modifiers: impl Iterator<Item = &'a str>) -> bool {
    let has = |list: &str, word| list.split_whitespace().any(|known| known == word);
    let row = TABLE.iter().find(|(opcodes, _)| has(opcodes, opcode));
    row.is_some_and(|(_, lists)| {
        modifiers.all(|word| {
            lists
                .iter()
                .any(|it| it.split_whitespace().any(|it| it == word))
        })
    })
}

/// Whether an instruction's name, such as `add.rn.f32`, has this modifier.
pub(crate) fn has(name: &str, modifier: &str) -> bool {
    name.split('.').any(|word| word == modifier)
}
