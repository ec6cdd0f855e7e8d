//! The intrinsics that have a bindless twin, and how their names are spelled.

use fusion_llvm::{Type, TypeKind};

use self::Slot::{Operand as Op, Result as R};
use crate::kernels::Resource;

const GENX: &str = "llvm.genx.";
const INTERNAL: &str = "llvm.vc.internal.";

/// A type that is part of an intrinsic's name.
#[derive(Clone, Copy)]
pub enum Slot {
    Result,
    Operand(usize),
}

/// What the intrinsics of one generation have in common.
pub struct Family {
    /// What stands before and after a row's stem in the stateful name.
    old: (&'static str, &'static str),
    /// The same for the bindless name.
    new: (&'static str, &'static str),
    /// Whose switch turns the rewrite on.
    pub resource: Resource,
    /// Whether the twin reads its handle from a predefined variable, and not from its operand.
    pub through_variable: bool,
    /// Whether a twin takes 64-bit state pointers.
    pub has_64bit_twin: bool,
    /// Whether a call keeps its `tail` marker. Intel's tests demand that image accesses lose it.
    pub keeps_tail: bool,
}

const DATAPORT: Family = Family {
    old: (GENX, ""),
    new: (GENX, ".predef.surface"),
    resource: Resource::Buffer,
    through_variable: true,
    has_64bit_twin: false,
    keeps_tail: true,
};
const LSC: Family = Family {
    old: (GENX, ".bti"),
    new: (GENX, ".bindless"),
    through_variable: false,
    ..DATAPORT
};
const IMAGE: Family = Family {
    new: (INTERNAL, ".predef.surface"),
    resource: Resource::Image,
    keeps_tail: false,
    ..DATAPORT
};
const SAMPLE: Family = Family {
    old: (INTERNAL, ".bti"),
    has_64bit_twin: true,
    ..IMAGE
};
const INTERNAL_LSC: Family = Family {
    old: (INTERNAL, ".bti"),
    new: (INTERNAL, ".bss"),
    has_64bit_twin: true,
    ..LSC
};
const BLOCK_2D: Family = Family {
    resource: Resource::Image,
    ..INTERNAL_LSC
};
const TYPED_QUAD: Family = Family {
    old: (INTERNAL, ""),
    ..BLOCK_2D
};

// Attributes of declarations. Intel's compiler added `willreturn` along with the later families.
const PLAIN: &str = "nounwind";
const READS: &str = "nounwind memory(read)";
const WRITES: &str = "nounwind memory(write)";
const RETURNS: &str = "nounwind willreturn";
const LOADS: &str = "nounwind willreturn memory(read)";
const STORES: &str = "nounwind willreturn memory(write)";
pub const PURE: &str = "nounwind willreturn memory(none)";

/// Intrinsics that are rewritten alike.
pub struct Row {
    pub family: &'static Family,
    stems: &'static [&'static str],
    /// The operand that names the surface.
    pub surface: usize,
    /// The operand that names the sampler.
    pub sampler: Option<usize>,
    /// The operand that says how wide addresses are, which the 64-bit twin changes.
    pub address_size: Option<usize>,
    /// The types in the twin's name. With none, the old name's types stay.
    pub overloads: &'static [Slot],
    /// The attributes of the twin's declaration.
    pub attributes: &'static str,
}

const fn row(
    family: &'static Family,
    stems: &'static [&'static str],
    surface: usize,
    overloads: &'static [Slot],
    attributes: &'static str,
) -> Row {
    Row {
        family,
        stems,
        surface,
        sampler: None,
        address_size: None,
        overloads,
        attributes,
    }
}

const fn internal_lsc(
    stems: &'static [&'static str],
    size: usize,
    attributes: &'static str,
) -> Row {
    Row {
        address_size: Some(size),
        ..row(&INTERNAL_LSC, stems, 5, &[], attributes)
    }
}

#[rustfmt::skip]
static ROWS: &[Row] = &[
    row(&DATAPORT, &[
        "dword.atomic2.add", "dword.atomic2.sub", "dword.atomic2.min", "dword.atomic2.max",
        "dword.atomic2.xchg", "dword.atomic2.and", "dword.atomic2.or", "dword.atomic2.xor",
        "dword.atomic2.imin", "dword.atomic2.imax", "dword.atomic2.fmin", "dword.atomic2.fmax",
        "dword.atomic2.fadd", "dword.atomic2.fsub", "dword.atomic2.inc", "dword.atomic2.dec",
        "dword.atomic2.cmpxchg", "dword.atomic2.fcmpwr",
    ], 1, &[R, Op(0), Op(1), Op(2)], PLAIN),
    row(&DATAPORT, &["gather.masked.scaled2", "gather4.masked.scaled2"], 2, &[R, Op(2), Op(4), Op(5)], READS),
    row(&DATAPORT, &["scatter.scaled", "scatter4.scaled"], 3, &[Op(0), Op(3), Op(5), Op(6)], PLAIN),
    row(&DATAPORT, &["oword.ld", "oword.ld.unaligned"], 1, &[R, Op(1)], READS),
    row(&DATAPORT, &["oword.st"], 0, &[Op(0), Op(2)], PLAIN),

    row(&LSC, &["lsc.load", "lsc.load.quad"], 11, &[R, Op(0), Op(10)], READS),
    row(&LSC, &["lsc.prefetch"], 11, &[Op(0), Op(10)], PLAIN),
    row(&LSC, &["lsc.store", "lsc.store.quad"], 12, &[Op(0), Op(10), Op(11)], PLAIN),
    row(&LSC, &["lsc.xatomic"], 13, &[R, Op(0), Op(10)], PLAIN),

    row(&IMAGE, &["media.ld"], 1, &[R, Op(1)], LOADS),
    row(&IMAGE, &["media.st"], 1, &[Op(1), Op(6)], STORES),
    row(&IMAGE, &["gather4.typed"], 2, &[R, Op(1), Op(2), Op(3)], LOADS),
    row(&IMAGE, &["scatter4.typed"], 2, &[Op(1), Op(2), Op(3), Op(6)], STORES),
    row(&IMAGE, &[
        "typed.atomic.add", "typed.atomic.sub", "typed.atomic.min", "typed.atomic.max",
        "typed.atomic.xchg", "typed.atomic.and", "typed.atomic.or", "typed.atomic.xor",
        "typed.atomic.imin", "typed.atomic.imax",
    ], 1, &[R, Op(0), Op(1), Op(3)], PLAIN),
    row(&IMAGE, &["typed.atomic.inc", "typed.atomic.dec"], 1, &[R, Op(0), Op(1), Op(2)], PLAIN),
    row(&IMAGE, &["typed.atomic.cmpxchg"], 1, &[R, Op(0), Op(1), Op(4)], PLAIN),
    row(&SAMPLE, &["sampler.load"], 4, &[R, Op(0), Op(4), Op(6)], LOADS),
    Row { sampler: Some(5), ..row(&SAMPLE, &["sample"], 4, &[R, Op(0), Op(4), Op(5), Op(7)], LOADS) },

    internal_lsc(&["lsc.load", "lsc.load.quad"], 1, LOADS),
    internal_lsc(&["lsc.store", "lsc.store.quad"], 1, STORES),
    internal_lsc(&["lsc.prefetch", "lsc.prefetch.quad"], 1, RETURNS),
    internal_lsc(&["lsc.atomic"], 2, PLAIN),
    row(&BLOCK_2D, &["lsc.load.2d.tgm"], 1, &[], LOADS),
    row(&BLOCK_2D, &["lsc.store.2d.tgm"], 1, &[], STORES),
    row(&TYPED_QUAD, &["lsc.load.quad.tgm"], 3, &[], LOADS),
    row(&TYPED_QUAD, &["lsc.store.quad.tgm"], 3, &[], STORES),
    row(&TYPED_QUAD, &["lsc.prefetch.quad.tgm"], 3, &[], RETURNS),
];

/// A predefined variable that holds the handle for the access that follows.
pub struct Variable {
    pub name: &'static str,
    /// The intrinsic that sets it, and that intrinsic's attributes.
    pub writer: (&'static str, &'static str),
}

pub const SURFACE_VARIABLE: Variable = Variable {
    name: "llvm.vc.predef.var.bss",
    writer: ("llvm.genx.write.predef.surface.p0", WRITES),
};
pub const SAMPLER_VARIABLE: Variable = Variable {
    name: "llvm.vc.predef.var.bindless.sampler",
    writer: ("llvm.vc.internal.write.predef.sampler.p0", STORES),
};

/// Reads part of a vector: vector, vertical stride, width, stride, byte offset, parent width.
pub const READ_REGION: &str = "llvm.genx.rdregioni";

/// Intrinsics that only move data, and how many of their first operands reach the result.
const MOVES: [(&str, usize); 7] = [
    (READ_REGION, 1),
    ("llvm.genx.wrregioni", 2),
    ("llvm.genx.wrconstregion", 2),
    ("llvm.genx.convert", 1),
    ("llvm.genx.constanti", 1),
    ("llvm.genx.rdregionf", 1),
    ("llvm.genx.wrregionf", 2),
];

/// Parts of the names of intrinsics that are bindless already.
const BINDLESS_WORDS: [&str; 4] = ["predef", "bindless", "bss", "surf"];

/// Parts of the names of intrinsics that take no surface.
const SURFACELESS_WORDS: [&str; 6] = ["stateless", "svm", "ugm", "slm", "vstore", "output"];

/// What a callee's name says about its use of surfaces.
pub enum Callee<'name> {
    /// A stateful intrinsic with a bindless twin.
    Stateful(Intrinsic<'name>),
    /// Another of Intel's intrinsics, which may take a binding table index in any operand.
    Unlisted,
    /// It takes no binding table index.
    Harmless,
}

/// A name that matched a row.
#[derive(Clone, Copy)]
pub struct Intrinsic<'name> {
    pub row: &'static Row,
    stem: &'static str,
    /// The types at the end of the name, with their dots.
    pub suffix: &'name str,
}

impl<'name> Callee<'name> {
    pub fn named(name: &'name str) -> Self {
        let has_word = |words: &[&str]| name.split('.').any(|word| words.contains(&word));
        if !(name.starts_with(GENX) || name.starts_with(INTERNAL)) || has_word(&BINDLESS_WORDS) {
            return Self::Harmless;
        }
        let stems = (ROWS.iter()).flat_map(|row| row.stems.iter().map(move |&stem| (row, stem)));
        let longest = stems
            .filter_map(|(row, stem)| {
                let (before, after) = row.family.old;
                let suffix = suffix_after(name.strip_prefix(before)?.strip_prefix(stem)?, after)?;
                Some(Intrinsic { row, stem, suffix })
            })
            .min_by_key(|intrinsic| intrinsic.suffix.len());
        match longest {
            Some(intrinsic) => Self::Stateful(intrinsic),
            None if has_word(&SURFACELESS_WORDS) || moved_operands(name).is_some() => {
                Self::Harmless
            }
            None => Self::Unlisted,
        }
    }
}

impl Intrinsic<'_> {
    /// The twin's name without its types.
    pub fn twin(self) -> String {
        let (before, after) = self.row.family.new;
        format!("{before}{}{after}", self.stem)
    }

    /// The whole name of the twin that takes 64-bit state pointers.
    pub fn twin_64bit(self) -> String {
        format!("{INTERNAL}{}.surf{}", self.stem, self.suffix)
    }
}

/// What follows `base` in `name`, if that is nothing or starts with a dot.
pub fn suffix_after<'name>(name: &'name str, base: &str) -> Option<&'name str> {
    name.strip_prefix(base)
        .filter(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// For an intrinsic that only moves data, how many of its first operands reach the result.
pub fn moved_operands(name: &str) -> Option<usize> {
    let found = (MOVES.iter()).find(|(base, _)| suffix_after(name, base).is_some());
    found.map(|&(_, count)| count)
}

/// A type as it is spelled in an intrinsic's name.
pub fn mangle(ty: Type) -> Option<String> {
    Some(match ty.kind() {
        TypeKind::Int(bits) => format!("i{bits}"),
        TypeKind::Half => "f16".into(),
        TypeKind::BFloat => "bf16".into(),
        TypeKind::Float => "f32".into(),
        TypeKind::Double => "f64".into(),
        TypeKind::Pointer(space) => format!("p{space}"),
        TypeKind::Vector(lane, lanes) => format!("v{lanes}{}", mangle(lane)?),
        _ => return None,
    })
}
