//! Replaces a quotient by a plainer one that is equal wherever the guards around it hold.
//!
//! A player finds its item by dividing its element's number, which its caller has just put together
//! from the same digits. With rows of 1,024 that are padded to 1,025, `(x + x / 1024 - 1) / 1025` is
//! `x / 1024` behind `x % 1024 > 0`. Only once that is known do neighbours read neighbouring bytes.

use fusion_core::NdRange;
use fusion_llvm::{Function, Opcode, Value};
use fusion_prove::{Affine, Atom, Var};

use super::indices::{self, Writer};
use crate::compilation::Compilation;
use crate::summary::Values;

/// Each takes a few questions to isl.
const MOST_QUOTIENTS: usize = 64;
const MOST_CANDIDATES: usize = 5;

pub(super) fn simplify<'ctx>(cx: &Compilation<'_, 'ctx>, function: Function<'ctx>, range: NdRange) {
    let mut values = Values::new(cx, function, range);
    let (mut candidates, mut found) = (Vec::new(), Vec::new());
    let divisions = values.instructions().into_iter().filter(|it| divides(it.1));
    for (block, division) in divisions.take(MOST_QUOTIENTS) {
        let Some(dividend) = values.number_at(division.operand(0), block, true) else {
            continue;
        };
        list_digits(&dividend, &mut candidates);
        let (quotient, when) = (
            values.of(division),
            values.condition(block).without(&Var::is_opaque),
        );
        if quotient.is_linear() || is_digit(&dividend) {
            list_digits(&quotient, &mut candidates);
            continue;
        }
        let is_remainder = division.is(Opcode::URem) || division.is(Opcode::SRem);
        let divisor = division.operand(1).as_unsigned().map_or(1, i128::from);
        let plainer = candidates
            .iter()
            .take(MOST_CANDIDATES)
            .find_map(|candidate: &Affine| {
                let guess = if is_remainder {
                    dividend.minus(&candidate.times(divisor))
                } else {
                    candidate.clone()
                };
                let gap = quotient.minus(&guess);
                let gap = (!gap.has_opaque() && gap.as_constant().is_none()).then_some(gap)?;
                let gap = cx
                    .prover
                    .bounds(range.global(), &when, &gap)
                    .filter(|it| it.width() == 0)?;
                Some(guess.shifted(gap.low))
            });
        match plainer {
            Some(plainer) => found.push((division, plainer)),
            None => list_digits(&quotient, &mut candidates),
        }
    }
    let changes = !found.is_empty();
    for (division, plainer) in found {
        let builder = cx.module.build_before(division);
        if let Some(value) = Writer::new(&builder, range).affine(&plainer) {
            division.replace_and_erase(builder.resize(value, division.ty()));
        }
    }
    if changes {
        indices::simplify(cx, function, range);
    }
}

/// Whether it divides by a constant, and may leave a remainder.
fn divides(instruction: Value) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), Some(UDiv | URem | SDiv | SRem))
        && instruction.ty().int_bits().is_some_and(|bits| bits <= 64)
        && instruction
            .operand(1)
            .as_signed()
            .is_some_and(|divisor| divisor > 1)
}

/// Whether it is an id, or the quotient of one.
fn is_digit(value: &Affine) -> bool {
    match value.terms() {
        [(Atom::Var(Var::Id(_), _), 1)] => value.constant_term() == 0,
        [(Atom::Floor(inner, ..), 1)] => value.constant_term() == 0 && is_digit(inner),
        _ => false,
    }
}

/// Adds the digits among the terms of a value, the quotients first.
fn list_digits(value: &Affine, digits: &mut Vec<Affine>) {
    for (atom, _) in value.terms() {
        let term = Affine::from_term(atom);
        if is_digit(&term) && !digits.contains(&term) {
            digits.insert(if term.is_linear() { digits.len() } else { 0 }, term);
        }
    }
}
