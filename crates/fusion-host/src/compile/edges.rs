//! Gives arithmetic the result that a GPU gives where LLVM leaves it open, and x86 differs or traps.

use fusion_llvm::{Module, Opcode, Value};

use super::insert_before;
use crate::Dialect;

/// Defines shifts, conversions and `bool`s in the sources' own code.
pub(super) fn define(module: &Module, dialect: &Dialect) {
    let functions = module.definitions().into_iter();
    for instruction in functions.flat_map(|function| function.instructions()) {
        match instruction.opcode() {
            Some(Opcode::Shl | Opcode::LShr | Opcode::AShr) => shift(module, instruction, dialect),
            Some(Opcode::FPToSI | Opcode::FPToUI) => saturate(module, instruction),
            Some(Opcode::Trunc) if reads_bool(instruction) => {
                insert_before(module, instruction, |call, truth| {
                    let byte = call.term(truth.value.operand(0));
                    truth.value.replace_and_erase(byte.differs(0).value);
                });
            }
            _ => {}
        }
    }
}

/// Clang's way to load a `bool`, which would take 2 for false.
fn reads_bool(truncation: Value) -> bool {
    let byte = truncation.operand(0);
    truncation.ty().int_bits() == Some(1)
        && byte.is(Opcode::Load)
        && byte.metadata("range").is_some()
}

fn shift(module: &Module, instruction: Value, dialect: &Dialect) {
    let bits = u64::from(instruction.ty().scalar().int_bits().unwrap_or(1));
    if (instruction.operand(1).as_unsigned()).is_some_and(|amount| amount < bits) {
        return;
    }
    insert_before(module, instruction, |call, shift| {
        let amount = call.term(shift.value.operand(1));
        if !dialect.has_ptx_edges && bits.is_power_of_two() {
            return (shift.value)
                .set_operand(1, amount.map(|it| it & (bits - 1)).to(shift.ty()).value);
        }
        let clamped = amount.map(|it| it.min(bits - 1)).to(shift.ty());
        shift.value.set_operand(1, clamped.value);
        if !shift.value.is(Opcode::AShr) {
            let lanes = call
                .term(shift.value.operand(0))
                .lanes()
                .zip(amount.lanes());
            let shifted = call.vector(lanes.map(|(x, by)| x.unless(by.at_least(bits), 0)));
            shift.value.set_operand(0, shifted.to(shift.ty()).value);
        }
    });
}

/// Hardware converts to 32 bits or more, and a narrower result is cut from that.
fn saturate(module: &Module, instruction: Value) {
    insert_before(module, instruction, |call, conversion| {
        let (ty, is_signed) = (conversion.ty(), conversion.value.is(Opcode::FPToSI));
        let wide = call.ir().int(ty.scalar().int_bits().unwrap_or(0).max(32));
        let lanes = call.term(conversion.value.operand(0));
        let converted = lanes.map(|it| it.signed(is_signed).to(wide).to(ty.scalar()));
        conversion.value.replace_and_erase(converted.to(ty).value);
    });
}

/// On a GPU, dividing by zero or overflowing gives some number, and does not trap.
pub(super) fn guard_division(module: &Module, division: Value, dialect: &Dialect) {
    if (division.operand(1).as_signed()).is_some_and(|divisor| divisor != 0 && divisor != -1) {
        return;
    }
    insert_before(module, division, |call, division| {
        let [dividend, divisor] = [0, 1].map(|index| call.term(division.value.operand(index)));
        let signed = division.value.is(Opcode::SDiv) || division.value.is(Opcode::SRem);
        let safe = call.vector(dividend.lanes().zip(divisor.lanes()).map(|(x, y)| {
            let lowest = x.number(1) << u64::from(x.width() - 1);
            y.unless(
                if signed {
                    y.is(0) | (y.is(-1) & x.is(lowest))
                } else {
                    y.is(0)
                },
                1,
            )
        }));
        division.value.set_operand(1, safe.to(divisor.ty()).value);
        if dialect.has_ptx_edges {
            let lanes =
                (call.term(call.builder().copy(division.value)).lanes()).zip(divisor.lanes());
            let result = call.vector(lanes.map(|(result, y)| result.unless(y.is(0), -1)));
            division
                .value
                .replace_and_erase(result.to(divisor.ty()).value);
        }
    });
}
