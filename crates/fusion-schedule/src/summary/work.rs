//! A rough measure of computation.

use fusion_core::{neutral, poison};
use fusion_llvm::{Function, Opcode, Value};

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
        Some(Opcode::Load | Opcode::Store) => 3,
        Some(
            Opcode::FDiv | Opcode::FRem | Opcode::UDiv | Opcode::SDiv | Opcode::URem | Opcode::SRem,
        ) => 8,
        Some(Opcode::Call) if neutral::as_query(instruction).is_some() => 0,
        Some(Opcode::Call) if poison::is_conversion(instruction) => 1,
        Some(Opcode::Call) => {
            let name = instruction.callee().map(Function::name).unwrap_or_default();
            if ["fma", "min", "max", "abs", "clamp"]
                .iter()
                .any(|cheap| name.contains(cheap))
            {
                1
            } else {
                48
            }
        }
        _ => 1,
    }
}
