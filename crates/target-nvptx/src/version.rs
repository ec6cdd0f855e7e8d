//! The version that a PTX module states: the lowest that serves, since a driver refuses any that is
//! newer than itself.
//!
//! It must cover the architecture, what the sources were compiled for, the intrinsics that `llc`
//! selects, and every instruction in the text, which includes inline assembly.

use fusion_core::Error;
use fusion_core::backend::listed;
use fusion_llvm::{Function, Module, Place};
use fusion_ptx::{Instruction, StatementKind};

use crate::arch;

/// A version of PTX, as 81 for 8.1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Version(u32);

/// The versions that LLVM knows, from the lowest that an architecture gets.
const KNOWN: [u32; 10] = [80, 81, 82, 83, 84, 85, 86, 87, 88, 90];

/// Module metadata with the versions that sources ask for.
const ASKED: &str = "kfuse.ptx.version";

/// What each version added, from the ISA's release notes. A row is an opcode and the modifiers that
/// together need the version. `a|b` is either, and `!a` is the lack of one.
#[rustfmt::skip]
const ADDED: &[(u32, &[&str])] = &[
    (81, &[
        "atom|red v2|v4|v8", "st|red async", "multimem", "fma oob", "cvt satfinite f16|bf16|f16x2|bf16x2|tf32 f32",
        "sured min|max u64|s64|b64",
    ]),
    (82, &["ld|st mmio", "lop3 and|or", "wgmma sp"]),
    (83, &[
        "ld|ldu|st|mov|atom b128", "tensormap", "fence proxy tensormap::generic",
        "ld|st|cvta|isspacep param::entry|param::func",
    ]),
    (84, &["ld|st|atom b128 sys", "mma e4m3|e5m2", "wgmma s8 u8"]),
    (85, &["mma sp::ordered_metadata"]),
    (86, &[
        "tcgen05", "clusterlaunchcontrol", "st bulk", "fence acquire|release !proxy",
        "fence sync_restrict::shared::cta|sync_restrict::shared::cluster", "add|sub|mul|fma f32x2",
        "add|sub|fma f32 f16|bf16", "cvt e2m1x2|e2m3x2|e3m2x2|ue8m0x2", "cvt rn|rz satfinite tf32", "redux f32",
        "ldmatrix|stmatrix b8|b8x16", "multimem e4m3|e5m2|e4m3x2|e5m2x2|e4m3x4|e5m2x4|acc::f16",
        "cp bulk shared::cta global mbarrier::complete_tx::bytes",
        "cp bulk cp_mask|tile::gather4|tile::scatter4|im2col::w|im2col::w::128|cta_group::1|cta_group::2",
    ]),
    (87, &[
        "cvt rs", "mma e4m3|e5m2 f16|m16n8k16", "mma kind::f8f6f4|block_scale", "st|red async mmio|release|global",
        "tcgen05 kind::mxf4nvf4",
    ]),
    (88, &[
        "ld|st v8 b32|s32|u32|f32", "ld|st v4 b64|s64|u64|f64", "tcgen05 ld red", "tcgen05 block16|block32",
    ]),
];

impl Version {
    pub(crate) const NEWEST: Self = Self(KNOWN[KNOWN.len() - 1]);

    pub(crate) fn of_arch(arch: &str) -> Result<Self, Error> {
        Ok(Self::in_features(arch::features(arch)?).unwrap_or(Self::NEWEST))
    }

    /// The lowest in a list such as `+ptx81,+sm_90`. kfuse gives clang the newest as well, so that
    /// it offers every builtin.
    fn in_features(features: &str) -> Option<Self> {
        let numbers = features.split(',').filter_map(|it| it.strip_prefix("+ptx"));
        numbers.filter_map(|it| it.parse().ok()).min().map(Self)
    }

    /// The architecture's, or a later one that a source asks for.
    pub(crate) fn of_module(module: &Module, arch: &str) -> Result<Self, Error> {
        let asked = module.named_metadata(ASKED).into_iter();
        let asked = asked.filter_map(|it| it.items()?.first()?.as_unsigned()?.try_into().ok());
        Ok(asked.map(Self).fold(Self::of_arch(arch)?, Self::max))
    }

    /// LLVM's feature for it.
    pub(crate) fn feature(self) -> String {
        format!("+ptx{}", self.0.min(Self::NEWEST.0))
    }

    pub(crate) fn later(self) -> impl Iterator<Item = Self> {
        KNOWN.into_iter().map(Self).filter(move |&it| it > self)
    }

    /// Raises the version that `ptx` states to this one, and to what its instructions need.
    pub(crate) fn state_in(self, ptx: &str, arch: &str) -> String {
        // What cannot be read is the driver's to refuse.
        let functions = fusion_ptx::parse(ptx).map(|it| it.functions);
        let statements = functions.iter().flatten().flat_map(|it| &it.body).flatten();
        let needs = statements.filter_map(|it| match &it.kind {
            StatementKind::Instruction(instruction) => Some(needed(instruction, arch)),
            _ => None,
        });
        let Some((before, rest)) = ptx.split_once("\n.version ") else {
            return ptx.to_owned();
        };
        let (stated, rest) = rest.split_once('\n').unwrap_or((rest, ""));
        let stated = stated.replace('.', "").parse().map_or(self, Self);
        let Self(number) = needs.fold(self.max(stated), Self::max);
        format!("{before}\n.version {}.{}\n{rest}", number / 10, number % 10)
    }
}

/// Notes what a source's functions were compiled for, before their features are dropped.
pub(crate) fn remember(module: &Module) {
    let of_function = |function: Function| {
        Version::in_features(&(function.attributes(Place::Function)).string("target-features")?)
    };
    let asked = module.definitions().into_iter().filter_map(of_function);
    if let Some(Version(number)) = asked.max().filter(|it| it.0 > KNOWN[0]) {
        let ir = module.ir();
        module.add_named_metadata(ASKED, ir.metadata_node([ir.i32(number).to_metadata()]));
    }
}

fn needed(instruction: &Instruction, arch: &str) -> Version {
    let opcode = instruction.opcode();
    let has = |choices: &str| choices.split('|').any(|word| instruction.has(word));
    let matches = |row: &&str| {
        let mut parts = row.split(' ');
        (parts.next()).is_some_and(|opcodes| opcodes.split('|').any(|it| it == opcode))
            && parts.all(|part| {
                part.strip_prefix('!')
                    .map_or_else(|| has(part), |it| !has(it))
            })
    };
    let row = (ADDED.iter().rev()).find(|(_, rows)| rows.iter().any(matches));
    let by_more_than_words = match opcode {
        _ if listed("min max", opcode) && instruction.operands.len() == 4 => 88,
        "cvt" if arch == "sm_89" && has("e4m3x2|e5m2x2") => 81,
        "mov" if instruction.names().any(|it| it == "%aggr_smem_size") => 81,
        _ => 0,
    };
    Version(row.map_or(0, |row| row.0).max(by_more_than_words))
}
