//! An instruction's words, sorted into its types and its other modifiers.

use super::Outcome;
use super::ir::Ty;
use crate::{Instruction, Operand};

/// A type that holds one number or truth. Packed types such as `f16x2` count as modifiers, so an
/// instruction with one matches no form that is raised.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Type {
    pub ty: Ty,
    pub is_signed: bool,
}

impl Type {
    fn named(word: &str) -> Option<Self> {
        let ty = match word {
            "pred" => Ty::Int(1),
            "b8" | "u8" | "s8" => Ty::Int(8),
            "b16" | "u16" | "s16" => Ty::Int(16),
            "b32" | "u32" | "s32" => Ty::Int(32),
            "b64" | "u64" | "s64" => Ty::Int(64),
            "b128" => Ty::Int(128),
            "f16" => Ty::Float(16),
            "f32" => Ty::Float(32),
            "f64" => Ty::Float(64),
            _ => return None,
        };
        let is_signed = word.starts_with('s');
        Some(Self { ty, is_signed })
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self.ty, Ty::Float(_))
    }

    /// The first of two words if it is signed.
    pub(super) fn pick(self, signed: &'static str, unsigned: &'static str) -> &'static str {
        if self.is_signed { signed } else { unsigned }
    }
}

pub(super) struct Form<'a> {
    pub instruction: &'a Instruction<'a>,
    pub opcode: &'a str,
    pub modifiers: Vec<&'a str>,
    pub types: Vec<Type>,
}

impl<'a> Form<'a> {
    pub(super) fn of(instruction: &'a Instruction<'a>) -> Self {
        let (mut modifiers, mut types) = (Vec::new(), Vec::new());
        for &word in &instruction.words[1..] {
            match Type::named(word) {
                Some(ty) => types.push(ty),
                None => modifiers.push(word),
            }
        }
        Self {
            instruction,
            opcode: instruction.opcode(),
            modifiers,
            types,
        }
    }

    /// Its type, if it has just one.
    pub(super) fn only_type(&self) -> Option<Type> {
        self.types
            .first()
            .copied()
            .filter(|_| self.types.len() == 1)
    }

    pub(super) fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    /// Its modifiers but for some, wherever those stand.
    pub(super) fn without(&self, others: &[&str]) -> Vec<&'a str> {
        let all = self.modifiers.iter().copied();
        all.filter(|it| !others.contains(it)).collect()
    }

    pub(super) fn operands<const N: usize>(&self) -> Outcome<&'a [Operand<'a>; N]> {
        let operands = &self.instruction.operands[..];
        operands.try_into().map_err(|_| self.miscounted(N))
    }

    pub(super) fn miscounted(&self, wanted: usize) -> String {
        let (name, given) = (
            self.instruction.words.join("."),
            self.instruction.operands.len(),
        );
        format!("`{name}` takes {wanted} operands, not {given}")
    }
}
