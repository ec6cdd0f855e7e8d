//! Reading inline PTX, whose attributes cannot be trusted.

use fusion_core::Effect;
use fusion_core::backend::{listed, starts_with_any};

/// Instructions that compute registers from registers.
const ARITHMETIC: &str = "
    abs add and bfe bfi bfind bmsk brev clz cnot copysign cos cvt cvta div dp2a dp4a ex2 fma fns lg2
    lop3 mad mad24 max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad selp set setp shf
    shl shr sin slct sqrt sub szext tanh testp xor vabsdiff vabsdiff2 vabsdiff4 vadd vadd2
    vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vset vset2 vset4 vshl vshr vsub vsub2
    vsub4";

const WARP: &str = "activemask elect match mma movmatrix redux shfl vote";

/// Registers that are the same in every launch that is not cooperative. The SDK's cooperative groups
/// read them whenever they name a block or the grid.
const CONSTANTS: &str = "envreg1 envreg2 reserved_smem_offset_1";

/// One instruction or declaration, such as `ld.global.f32 $0, [$1]`.
struct Statement<'a> {
    /// The opcode and its modifiers.
    words: Vec<&'a str>,
    operands: &'a str,
    is_guarded: bool,
}

fn statements(text: &str) -> Vec<Statement<'_>> {
    let is_gap = |letter: char| letter.is_whitespace() || matches!(letter, '{' | '}');
    let all = text.split(';').map(|it| it.trim_start_matches(is_gap));
    let parsed = all.filter(|it| !it.is_empty()).map(|statement| {
        let guarded = statement
            .strip_prefix('@')
            .and_then(|it| it.split_once(char::is_whitespace));
        let statement = guarded.map_or(statement, |(_, rest)| rest.trim_start());
        let end = statement.find(|letter| is_gap(letter) || matches!(letter, '[' | '$'));
        let (opcode, operands) = statement.split_at(end.unwrap_or(statement.len()));
        Statement {
            words: opcode.split('.').collect(),
            operands: operands.trim(),
            is_guarded: guarded.is_some(),
        }
    });
    parsed.collect()
}

/// The names after each `%` in some text.
fn registers(text: &str) -> impl Iterator<Item = &str> {
    let is_end = |letter: char| !letter.is_ascii_alphanumeric() && letter != '_';
    (text.split('%').skip(1)).filter_map(move |rest| rest.split(is_end).next())
}

pub(crate) fn effect(text: &str, constraints: &str) -> Effect {
    // A comment could hide where an instruction starts.
    if text.contains("//") || text.contains("/*") || text.contains('[') || constraints.contains('*')
    {
        return Effect::Unknown;
    }
    let mut declared = Vec::new();
    // Such a clobber keeps the compiler from moving accesses across the assembly.
    let mut fences = constraints.contains("~{memory}");
    let mut uses_warp = false;
    for statement in statements(text) {
        match statement.words[..] {
            ["", "reg", ..] => declared.extend(registers(statement.operands)),
            ["membar", _] | ["fence", "sc" | "acq_rel", "cta" | "gpu" | "sys"] => fences = true,
            ["bar", "warp", "sync"] => uses_warp = true,
            [opcode, ..] if listed(WARP, opcode) => uses_warp = true,
            // A carry outlives its assembly.
            [opcode, ..] if listed(ARITHMETIC, opcode) && !statement.words.contains(&"cc") => {}
            _ => return Effect::Unknown,
        }
        for name in registers(statement.operands).filter(|name| !declared.contains(name)) {
            if listed(CONSTANTS, name) {
                continue;
            }
            if !starts_with_any("laneid lanemask_ warpid", name) {
                return Effect::Unknown;
            }
            uses_warp = true;
        }
    }
    match (uses_warp, fences) {
        (true, _) => Effect::SubGroup,
        (_, true) => Effect::Fence,
        _ => Effect::Pure,
    }
}

/// Assembly of one instruction that LLVM has a way to say.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Known<'a> {
    /// Operand 0 gets this special register, such as `tid.x`.
    Register(&'a str),
    Barrier,
    Access(Access),
}

/// A load or store of global or generic memory. Operands count outputs first.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub(crate) stores: bool,
    pub(crate) volatile: bool,
    /// Bits in one lane in memory, and whether a load extends its sign.
    pub(crate) bits: u32,
    pub(crate) signed: bool,
    pub(crate) lanes: Vec<usize>,
    pub(crate) address: usize,
    pub(crate) offset: i64,
}

pub(crate) fn known(text: &str) -> Option<Known<'_>> {
    let [statement] = &statements(text)[..] else {
        return None;
    };
    match (&statement.words[..], statement.operands) {
        _ if statement.is_guarded => None,
        (["bar", "sync"] | ["barrier", "sync", "aligned"], "0") => Some(Known::Barrier),
        (["mov", "u32" | "b32" | "s32"], operands) => {
            let (to, from) = operands.split_once(',')?;
            operand_number(to).filter(|&number| number == 0)?;
            Some(Known::Register(from.trim().strip_prefix('%')?))
        }
        ([opcode @ ("ld" | "ldu" | "st"), modifiers @ .., ty], operands) => {
            access(*opcode == "st", modifiers, ty, operands).map(Known::Access)
        }
        _ => None,
    }
}

fn access(stores: bool, modifiers: &[&str], ty: &str, operands: &str) -> Option<Access> {
    let is_hint = |word: &&str| {
        listed("global weak volatile ca cg cs lu cv nc wb wt v2 v4", word)
            || starts_with_any("L1:: L2::evict L2::64B L2::128B L2::256B", word)
    };
    let bits = ty.strip_prefix(['b', 'u', 's', 'f'])?.parse().ok()?;
    if !modifiers.iter().all(is_hint) || !matches!(bits, 8 | 16 | 32 | 64) {
        return None;
    }
    let (before, rest) = operands.split_once('[')?;
    let (address, after) = rest.split_once(']')?;
    let (values, other) = if stores {
        (after, before)
    } else {
        (before, after)
    };
    let values =
        values.trim_matches(|it: char| it.is_whitespace() || matches!(it, ',' | '{' | '}'));
    let lanes: Vec<_> = values
        .split(',')
        .map(operand_number)
        .collect::<Option<_>>()?;
    let (address, offset) = address.split_once('+').unwrap_or((address, "0"));
    // PTX reads a leading zero as octal.
    let offset = Some(offset.trim()).filter(|it| *it == "0" || !it.starts_with('0'))?;
    let count = modifiers
        .iter()
        .find_map(|word| word.strip_prefix('v')?.parse().ok());
    (other.trim().is_empty() && lanes.len() == count.unwrap_or(1)).then_some(Access {
        stores,
        volatile: modifiers.iter().any(|word| listed("volatile cv", word)),
        bits,
        signed: ty.starts_with('s'),
        lanes,
        address: operand_number(address)?,
        offset: offset.parse().ok()?,
    })
}

/// The number in `$1`, `${1}` or `${1:r}`.
fn operand_number(text: &str) -> Option<usize> {
    let inside = text.trim().strip_prefix('$')?.trim_matches(['{', '}']);
    inside.split(':').next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_register_arithmetic_is_pure() {
        for (text, expected) in [
            ("{  cvt.rn.f16.f32 $0, $1;}\n", Effect::Pure),
            (
                "{.reg .pred %p; setp.eq.f16 %p, $1, $2; @%p mov.b16 $0, 1;}",
                Effect::Pure,
            ),
            (
                "{.reg .f16 low,high; mov.b32 {low,high}, $1; mov.b16 $0, low;}",
                Effect::Pure,
            ),
            (
                "{.reg .u64 at; mov.u64 at, %reserved_smem_offset_1; cvta.shared.u64 $0, at;}",
                Effect::Pure,
            ),
            ("mov.u32 $0, %envreg2;", Effect::Pure),
            ("mov.u32 $0, %envreg3;", Effect::Unknown),
            ("mov.u32 $0, %laneid;", Effect::SubGroup),
            ("shfl.sync.bfly.b32 $0, $1, 1, 31, -1;", Effect::SubGroup),
            ("membar.gl;", Effect::Fence),
            ("mov.u32 $0, %cluster_ctaid.x;", Effect::Unknown),
            ("add.u32 $0, $1, 1; exit;", Effect::Unknown),
            ("add.cc.u32 $0, $1, $2;", Effect::Unknown),
            ("ld.shared.f32 $0, [$1];", Effect::Unknown),
            ("mov.u32 $0, 0; // why\n trap;", Effect::Unknown),
        ] {
            assert_eq!(effect(text, "=r,r"), expected, "{text}");
        }
    }

    #[test]
    fn accesses_that_order_or_are_guarded_stay_assembly() {
        for text in [
            "ld.acquire.gpu.u32 $0, [$1];",
            "@p ld.global.u32 $0, [$1];",
            "ld.shared.u32 $0, [$1];",
            "ld.global.L2::cache_hint.u32 $0, [$1], $2;",
            "ld.global.u32 $0, [$1]; ld.global.u32 $0, [$1];",
        ] {
            assert_eq!(known(text), None, "{text}");
        }
    }
}
