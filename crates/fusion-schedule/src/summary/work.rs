//! A rough measure of what an item computes, for the cost model.

use fusion_core::backend::{listed, starts_with_any};
use fusion_core::{NdRange, neutral, poison};
use fusion_llvm::{Function, Opcode, Value};
use fusion_prove::{Dim, Var};

use super::Summary;
use super::values::{Rounds, Values};
use crate::compilation::Compilation;

/// What stands for the rounds of a loop that ends on data.
const SOME_ROUNDS: u64 = 16;

/// Words in the names of functions that are about one instruction.
const CHEAP: [&str; 18] = [
    "fma", "min", "max", "abs", "clamp", "floor", "ceil", "trunc", "rint", "copysign", "convert_",
    "select", "ctpop", "ctlz", "cttz", "fsh", ".sat.", "barrier",
];

/// Words in the names of builtins that a CPU's driver runs lane by lane under a guard.
const UNMASKED: [&str; 3] = ["convert_", "vload", "vstore"];

pub(super) fn usual_rounds(cx: &Compilation, range: NdRange, rounds: &Rounds) -> u64 {
    let most = rounds.highest as u64 + 1;
    if rounds.started.mentions(&Var::is_opaque) {
        most.min(SOME_ROUNDS)
    } else if rounds.started.mentions(&Var::is_uniform) {
        // A run-time bound is usually the length of a buffer, which the items share out.
        most.min(
            (cx.largest_buffer / 4)
                .div_ceil(range.items())
                .max(SOME_ROUNDS),
        )
    } else if rounds.last.as_constant().is_some() {
        most
    } else {
        // The bound of one that differs from item to item may be far too high.
        most.min(cx.largest_buffer.max(SOME_ROUNDS))
    }
}

/// Fills in a summary's counts.
pub(super) fn count<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    values: &Values<'ctx>,
    barriers: &[Value<'ctx>],
    summary: &mut Summary,
) {
    let flow = &values.flow;
    let size = |ty| cx.module.layout().size(ty);
    for (position, block) in flow.blocks.iter_enumerated() {
        let times = summary.usual_rounds(flow.loops_around(position));
        let is_header = flow.headed_by(position).is_some();
        summary.rounds = summary
            .rounds
            .saturating_add(if is_header { times } else { 0 });
        let instructions = block.instructions();
        let scalars = instructions
            .iter()
            .filter(|&&it| lacks_mask(cx, it))
            .count() as u64;
        let by_lane = |var| matches!(var, Var::Id(Dim::X) | Var::Opaque(_));
        if scalars > 0 && values.condition(position).mentions(&by_lane) {
            summary.guarded_scalars =
                (summary.guarded_scalars).saturating_add(scalars.saturating_mul(times));
        }
        for instruction in instructions {
            summary.work = summary
                .work
                .saturating_add(work(instruction).saturating_mul(times));
            summary.private_bytes =
                summary
                    .private_bytes
                    .saturating_add(match instruction.opcode() {
                        Some(Opcode::Alloca) => size(instruction.allocated_type()),
                        Some(Opcode::Phi) if is_header && instruction.ty().is_sized() => {
                            size(instruction.ty())
                        }
                        _ => 0,
                    });
        }
    }
    for position in barriers.iter().filter_map(|it| flow.position(it.block())) {
        summary.barriers = summary
            .barriers
            .saturating_add(summary.usual_rounds(flow.loops_around(position)));
    }
}

/// Whether a CPU's driver has no vector form of it that takes a mask.
fn lacks_mask<'ctx>(cx: &Compilation<'_, 'ctx>, instruction: Value<'ctx>) -> bool {
    match instruction.opcode() {
        Some(Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem) => {
            // The others become shifts.
            !(instruction.operand(1).as_unsigned()).is_some_and(|it| it.is_power_of_two())
        }
        // Before AVX-512, masks are only for elements of 32 and 64 bits.
        Some(Opcode::Load | Opcode::Store) => {
            (instruction.memory_operand()).is_some_and(|(_, ty)| cx.module.layout().size(ty) < 4)
        }
        Some(Opcode::Call) => (instruction.callee().map(Function::name))
            .is_some_and(|name| UNMASKED.iter().any(|word| name.contains(word))),
        _ => false,
    }
}

/// What an instruction costs, in simple operations.
pub(crate) fn work(instruction: Value) -> u64 {
    match instruction.opcode() {
        Some(
            Opcode::Phi
            | Opcode::Br
            | Opcode::Return
            | Opcode::GetElementPtr
            | Opcode::SExt
            | Opcode::ZExt
            | Opcode::Trunc
            | Opcode::Freeze
            | Opcode::AddrSpaceCast,
        ) => 0,
        Some(Opcode::Load | Opcode::Store) => 2,
        Some(
            Opcode::FDiv | Opcode::FRem | Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem,
        ) => 8,
        Some(Opcode::Call) if neutral::as_query(instruction).is_some() => 0,
        Some(Opcode::Call) if neutral::as_lookup(instruction).is_some() => 8,
        Some(Opcode::Call) if poison::is_conversion(instruction) => 1,
        Some(Opcode::Call) if let Some((text, _)) = instruction.inline_assembly() => {
            let names = text.split(';').filter_map(|it| {
                it.trim_start_matches(['{', ' ', '\t', '\n'])
                    .split_whitespace()
                    .next()
            });
            names.map(ptx_work).sum()
        }
        Some(Opcode::Call) if let Some(name) = nvvm_name(instruction) => ptx_work(&name),
        Some(Opcode::Call) => {
            let name = instruction.callee().map(Function::name).unwrap_or_default();
            if CHEAP.iter().any(|cheap| name.contains(cheap)) {
                1
            } else if name.contains("sqrt") || name.contains("native_") || name.contains("approx") {
                8
            } else {
                48
            }
        }
        _ => 1,
    }
}

/// The name of an intrinsic that is one instruction of PTX on registers, without its prefix.
fn nvvm_name(call: Value) -> Option<String> {
    let name = call.callee()?.name();
    let name = name.strip_prefix("llvm.nvvm.")?;
    starts_with_any("add. mul. div. rcp. prmt", name).then(|| name.to_owned())
}

/// What an instruction of PTX costs, by its opcode.
fn ptx_work(name: &str) -> u64 {
    const SIMPLE: &str = "abs add and bfe bfi copysign cvt fma lop3 mad max min mov mul neg not or prmt \
        selp set setp shf shl shr sub testp xor";
    const SLOW: &str = "cos div ex2 lg2 rcp rsqrt sin sqrt tanh";
    match name.split('.').next() {
        Some("" | "}") | None => 0,
        Some(opcode) if listed(SIMPLE, opcode) => 1,
        Some(opcode) if listed(SLOW, opcode) => 8,
        Some(_) => 48,
    }
}
