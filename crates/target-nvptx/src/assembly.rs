//! Reading inline PTX, whose attributes cannot be trusted.

use fusion_core::backend::{listed, starts_with_any};
use fusion_core::{Effect, Touch};
use fusion_ptx::Effect as Own;

use crate::access::{self, Access};
use crate::syntax::{Code, Part, address, operand_number};

/// Registers that are the same in every launch that is not cooperative. The SDK's cooperative groups
/// read them whenever they name a block or the grid.
const CONSTANTS: &str = "envreg1 envreg2 reserved_smem_offset_1";

pub(crate) fn effect(text: &str, constraints: &str) -> Effect {
    let code = Code::new(text);
    if let Some(argument) = prefetched(&code).filter(|_| matches!(constraints, "l" | "l,~{memory}"))
    {
        return Effect::Memory(vec![Touch {
            argument,
            bytes: Some(0),
            reads: false,
            writes: false,
        }]);
    }
    if let Some(touch) = updated(&code, constraints) {
        return Effect::Memory(vec![touch]);
    }
    if text.contains('[') || constraints.contains('*') || !code.is_balanced() {
        return Effect::Unknown;
    }
    // Such a clobber keeps the compiler from moving accesses across the assembly.
    let mut fences = constraints.contains("~{memory}");
    let mut uses_warp = false;
    for part in code.parts() {
        match part.words() {
            _ if only_computes(&part) => {}
            ["membar", _] | ["fence", "sc" | "acq_rel", "cta" | "gpu" | "sys"] => fences = true,
            ["bar", "warp", "sync"] => uses_warp = true,
            _ if part
                .instruction()
                .is_some_and(|it| it.effect() == Own::Warp) =>
            {
                uses_warp = true
            }
            _ => return Effect::Unknown,
        }
    }
    for name in code.free_names() {
        match name.strip_prefix('%') {
            Some(name) if listed(CONSTANTS, name) => {}
            Some(name) if starts_with_any("laneid lanemask_ warpid", name) => uses_warp = true,
            _ => return Effect::Unknown,
        }
    }
    match (uses_warp, fences) {
        (true, _) => Effect::SubGroup,
        (_, true) => Effect::Fence,
        _ => Effect::Pure,
    }
}

/// Whether a statement declares registers, or computes some from others.
pub(crate) fn only_computes(part: &Part) -> bool {
    part.space() == Some("reg")
        || part
            .instruction()
            .is_some_and(|it| it.effect() == Own::None)
}

/// The operand with the address, if the assembly is one prefetch of the first.
fn prefetched(code: &Code) -> Option<usize> {
    // A tensor map must stay where it is, in constant memory or among the parameters.
    let prefetch = (code.only_instruction())
        .filter(|it| matches!(it.opcode(), "prefetch" | "prefetchu") && !it.has("tensormap"))?;
    match &prefetch.operands[..] {
        [only] => address(only).map(|it| it.0).filter(|&it| it == 0),
        _ => None,
    }
}

/// The bytes that the assembly updates, if it is one atomic sum, minimum or maximum of floats.
/// PTX has those for vectors and packed halves, and LLVM has not.
fn updated(code: &Code, constraints: &str) -> Option<Touch> {
    const PLAIN: &str = "global add min max noftz relaxed acquire release acq_rel cta gpu sys";
    let atomic = (code.only_instruction()).filter(|_| !constraints.contains('*'))?;
    let place = ["red", "atom"]
        .iter()
        .position(|it| *it == atomic.opcode())?;
    let (mut lanes, mut lane_bytes) = (1, None);
    for &word in &atomic.words[1..] {
        match word {
            "v2" | "v4" | "v8" => lanes = word[1..].parse().ok()?,
            "f16" | "bf16" => lane_bytes = Some(2),
            "f32" | "f16x2" | "bf16x2" => lane_bytes = Some(4),
            _ => listed(PLAIN, word).then_some(())?,
        }
    }
    let (number, offset) = address(atomic.operands.get(place)?)?;
    let outputs = constraints.split(',').filter(|it| it.starts_with('='));
    let inputs = constraints
        .split(',')
        .filter(|it| !it.starts_with(['=', '~']));
    let argument = (number.checked_sub(outputs.count())).filter(|&it| it < inputs.count())?;
    // A touch starts at its argument.
    let bytes = lanes * lane_bytes?;
    code.free_names().is_empty().then_some(Touch {
        argument,
        bytes: u64::try_from(offset).ok().map(|it| it + bytes),
        reads: true,
        writes: true,
    })
}

/// Assembly of one instruction that LLVM has a way to say.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Known<'a> {
    /// Operand 0 gets this special register, such as `tid.x`.
    Register(&'a str),
    Barrier,
    Access(Access),
}

pub(crate) fn known(code: &Code) -> Option<Known<'_>> {
    let instruction = code.only_instruction()?;
    match (&instruction.words[..], &instruction.operands[..]) {
        (["bar", "sync"] | ["barrier", "sync", "aligned"], [id]) if id.integer() == Some(0) => {
            Some(Known::Barrier)
        }
        (["mov", "u32" | "b32" | "s32"], [to, from]) => {
            operand_number(to.name()?).filter(|&number| number == 0)?;
            Some(Known::Register(from.name()?.strip_prefix('%')?))
        }
        ([opcode @ ("ld" | "ldu" | "st"), modifiers @ .., ty], operands) => {
            access::parse(opcode, modifiers, ty, operands).map(Known::Access)
        }
        _ => None,
    }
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
            ("selp.u32 ${0:r}, 1, 0, elsewhere;", Effect::Unknown),
            (
                "{ .reg .b32 t<2>; mov.b32 t1, ${1}; /* ; */ }",
                Effect::Pure,
            ),
            ("{ .reg .pred p;", Effect::Unknown),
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
            "ld.global.L1::novel.u32 $0, [$1];",
            "st.mmio.relaxed.sys.u32 [$0], $1;",
            "ld.global.L2::cache_hint.u32 $0, [$1], $2;",
            "ld.global.u32 $0, [$1]; ld.global.u32 $0, [$1];",
        ] {
            assert_eq!(known(&Code::new(text)), None, "{text}");
        }
    }
}
