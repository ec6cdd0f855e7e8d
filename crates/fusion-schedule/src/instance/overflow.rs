//! Puts back the `nsw` and `nuw` flags that are safe, once an instance's range and constants are known.
//!
//! [`fusion_core::poison`] drops them from all arithmetic that is more than a part of an address.
//! An index that is also compared with a bound needs them for speed, and a loop's counter for its
//! proof. So a flag returns where the operands' ranges show that it holds, and on the step of a
//! counter that ends its loop, which would otherwise run on without end.

use fusion_core::poison::NoWrap;
use fusion_core::{Error, NdRange};
use fusion_llvm::{Function, Opcode, Value};
use fusion_prove::Interval;

use crate::compilation::Compilation;
use crate::summary::{Flow, Values};

pub(super) fn restore_flags<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    function: Function<'ctx>,
    range: NdRange,
) -> Result<(), Error> {
    let mut flow = Flow::new(function);
    if !flow.is_structured {
        (cx.module).run_function_passes(function, "loop-simplify", Some(&cx.machine))?;
        flow = Flow::new(function);
    }
    let (steps, others): (Vec<_>, Vec<_>) = NoWrap::take_dropped(function)
        .into_iter()
        .partition(|&(instruction, _)| steps_counter(&flow, instruction));
    steps.into_iter().for_each(|(step, flag)| flag.set(step));
    if !others.is_empty() {
        let mut values = Values::new(cx, function, range);
        for (instruction, flag) in others {
            if holds(&mut values, instruction, flag) == Some(true) {
                flag.set(instruction);
            }
        }
    }
    Ok(())
}

/// Whether it adds the same amount in each round to a variable that a loop's exit compares.
fn steps_counter<'ctx>(flow: &Flow<'ctx>, step: Value<'ctx>) -> bool {
    let block = |value: Value<'ctx>| flow.position(value.is_instruction().then(|| value.block())?);
    let sides = if step.is(Opcode::Add) { 0..2 } else { 0..1 };
    let is_sum = step.is(Opcode::Add) || step.is(Opcode::Sub);
    sides.filter(|_| is_sum).any(|side| {
        let (counter, amount) = (step.operand(side), step.operand(1 - side));
        let Some(id) = block(counter).and_then(|header| flow.headed_by(header)) else {
            return false;
        };
        let is_exit = |branch: Value<'ctx>| {
            block(branch).is_some_and(|at| {
                flow.contains(id, at)
                    && flow.successors[at].iter().any(|&to| !flow.contains(id, to))
            })
        };
        counter.is(Opcode::Phi)
            && counter.operands().contains(&step)
            && is_invariant(amount, &|value| {
                block(value).is_some_and(|at| flow.contains(id, at))
            })
            && [counter, step]
                .into_iter()
                .any(|it| decides(it, &is_exit, 0))
    })
}

/// Nothing is hoisted yet, so a stride such as `blockDim.x * gridDim.x` is still in its loop.
fn is_invariant<'ctx>(value: Value<'ctx>, is_inside: &dyn Fn(Value<'ctx>) -> bool) -> bool {
    use Opcode::*;
    let (mut work, mut budget) = (vec![value], 0..32);
    while let Some(value) = work.pop() {
        match value.opcode() {
            _ if budget.next().is_none() => return false,
            _ if !is_inside(value) || fusion_core::neutral::as_query(value).is_some() => {}
            Some(Add | Sub | Mul | Shl | Trunc | ZExt | SExt) => work.extend(value.operands()),
            _ => return false,
        }
    }
    true
}

/// Whether a value leads to the condition of such a branch by comparisons and logic alone.
fn decides<'ctx>(value: Value<'ctx>, is_exit: &dyn Fn(Value<'ctx>) -> bool, depth: usize) -> bool {
    const DEEPEST: usize = 5;
    value.users().into_iter().any(|user| match user.opcode() {
        Some(Opcode::Br) => is_exit(user),
        _ if depth == DEEPEST => false,
        Some(Opcode::SExt | Opcode::ZExt) => decides(user, is_exit, depth + 1),
        _ => user.ty().int_bits() == Some(1) && decides(user, is_exit, depth + 1),
    })
}

/// Whether the exact result fits its type in every work-item.
fn holds<'ctx>(values: &mut Values<'ctx>, instruction: Value<'ctx>, flag: NoWrap) -> Option<bool> {
    let (bits, is_signed) = (instruction.ty().int_bits()?, flag == NoWrap::Signed);
    let at = values.flow.position(instruction.block())?;
    let left = values.number_at(instruction.operand(0), at, is_signed)?;
    let right = values.number_at(instruction.operand(1), at, is_signed)?;
    let result = match instruction.opcode()? {
        Opcode::Add => left.plus(&right).interval(),
        Opcode::Sub => left.minus(&right).interval(),
        Opcode::Mul => {
            let (left, right) = (left.interval(), right.interval());
            left.times(right.low).hull(left.times(right.high))
        }
        _ => {
            let amount = right.as_constant()?;
            left.interval()
                .times((0..bits.into()).contains(&amount).then(|| 1 << amount)?)
        }
    };
    Some(Interval::of_width(bits, is_signed).contains(result))
}
