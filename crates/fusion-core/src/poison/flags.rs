//! Flags such as `nsw`, `exact` and `nnan`, which make a result poison where they do not hold.
//!
//! Arithmetic that only computes addresses keeps its flags, since a launch stays inside its
//! buffers, and since vectorizers need them. All other flags go.

use std::collections::HashSet;

use fusion_llvm::{Function, Opcode, Value};

/// A flag that says that a sum, difference, product or shift does not overflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoWrap {
    /// `nsw`
    Signed,
    /// `nuw`
    Unsigned,
}

impl NoWrap {
    /// The metadata that stands in for a dropped flag. Unlike the flag, it promises nothing.
    fn marker(self) -> &'static str {
        match self {
            Self::Signed => "kfuse.nsw",
            Self::Unsigned => "kfuse.nuw",
        }
    }

    /// Each flag that [`drop_flags`] took from an instruction of a function, which is then forgotten.
    /// Whoever can prove one may put it back.
    pub fn take_dropped(function: Function) -> Vec<(Value, Self)> {
        let keys =
            [Self::Signed, Self::Unsigned].map(|it| (it, function.ir().metadata_key(it.marker())));
        let mut dropped = Vec::new();
        for instruction in function
            .instructions()
            .into_iter()
            .filter(|&it| can_wrap(it))
        {
            for (key, _) in instruction.all_metadata() {
                if let Some(&(flag, _)) = keys.iter().find(|it| it.1 == key) {
                    instruction.attach(key, None);
                    dropped.push((instruction, flag));
                }
            }
        }
        dropped
    }

    /// Gives an instruction the flag.
    pub fn set(self, instruction: Value) {
        instruction.set_no_wrap(
            self == Self::Signed || instruction.has_no_signed_wrap(),
            self == Self::Unsigned || instruction.has_no_unsigned_wrap(),
        );
    }
}

fn can_wrap(instruction: Value) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), Some(Add | Sub | Mul | Shl))
}

/// Drops the flags of all that is not an address, or purely a part of one.
pub fn drop_flags(function: Function) {
    let marker = function.ir().metadata_node([None; 0]);
    let observed = observed(function);
    for instruction in function.instructions() {
        let is_address = instruction.is(Opcode::GetElementPtr)
            || (instruction.ty().int_bits().is_some() && !observed.contains(&instruction));
        if is_address || !instruction.has_poison_flags() {
            continue;
        }
        let had = [
            (NoWrap::Signed, instruction.has_no_signed_wrap()),
            (NoWrap::Unsigned, instruction.has_no_unsigned_wrap()),
        ];
        for (flag, _) in had.into_iter().filter(|it| it.1) {
            instruction.set_metadata(flag.marker(), Some(marker));
        }
        instruction.drop_poison_flags();
    }
}

/// The values that matter otherwise than as terms of an address.
fn observed(function: Function) -> HashSet<Value> {
    let mut work = Vec::new();
    for user in function.instructions() {
        if !user.is(Opcode::GetElementPtr) {
            let terms = terms(user);
            let others = (0..user.operand_count()).filter(|index| !terms.contains(index));
            work.extend(others.map(|index| user.operand(index)));
        }
    }
    let mut observed = HashSet::new();
    while let Some(value) = work.pop() {
        if value.is_instruction() && observed.insert(value) {
            work.extend(terms(value).map(|index| value.operand(index)));
        }
    }
    observed
}

/// The operands whose overflow would show in full in an integer result. A mask, a remainder or a
/// truncation has none: it can make a valid index of a hash that overflowed.
fn terms(instruction: Value) -> std::ops::Range<usize> {
    match instruction.opcode() {
        _ if instruction.ty().int_bits().is_none_or(|bits| bits == 1) => 0..0,
        Some(Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Phi) => {
            0..instruction.operand_count()
        }
        Some(Opcode::Or) if instruction.is_disjoint() => 0..2,
        Some(Opcode::Shl | Opcode::SExt | Opcode::ZExt) => 0..1,
        Some(Opcode::Select) => 1..3,
        _ => 0..0,
    }
}
