//! Answers the questions about where a generic pointer points, such as `to_global` and `__isShared`.
//!
//! Once a kernel is inlined, its pointers lead back to buffers, local arrays and private variables.
//! So `to_global(c ? buffer : tile)` is `c ? buffer : null`, and the proofs can follow it. No such
//! question may be left for the device, since a temporary that leaves global memory has no address.

use std::collections::{HashMap, HashSet};

use fusion_core::neutral;
use fusion_llvm::{Function, IntPredicate, Opcode, Value};

use crate::compilation::Compilation;

/// Returns whether it answered any. One about a pointer from memory stays, and is not understood.
pub(super) fn fold<'ctx>(cx: &Compilation<'_, 'ctx>, function: Function<'ctx>) -> bool {
    let mut has_changed = false;
    // An answer may lead to the next question.
    loop {
        let mut calls = function.instructions();
        calls.retain(|it| it.is(Opcode::Call));
        let answered = calls.into_iter().filter_map(|call| answer(cx, call));
        if answered.count() == 0 {
            return has_changed;
        }
        has_changed = true;
    }
}

fn answer<'ctx>(cx: &Compilation<'_, 'ctx>, call: Value<'ctx>) -> Option<()> {
    let space = cx.target.asked_space(call)?;
    let pointer = *call.arguments().first()?;
    pointer.ty().address_space()?;
    let origins = origins(cx, pointer)?;
    let may_be_null = origins.values().any(Option::is_none);
    let result_space = call.ty().address_space();
    // Devices differ on where null points, but its cast is null either way.
    if result_space.is_none() && (may_be_null || call.ty().int_bits() != Some(1)) {
        return None;
    }
    let truth = |holds: bool| cx.module.ir().int(1).constant(holds.into());
    let is_there = if origins.values().flatten().all(|&own| own == space) {
        truth(true)
    } else {
        let known = (origins.iter()).map(|(&origin, &own)| (origin, truth(own == Some(space))));
        is_there(cx, pointer, &mut known.collect())
    };
    let Some(result_space) = result_space else {
        call.replace_and_erase(is_there);
        return Some(());
    };
    let builder = cx.module.build_before(call);
    if !may_be_null {
        // Targets differ on the null of local memory, so LLVM would not fold these.
        for test in call.users().into_iter().filter(|&it| is_null_test(it)) {
            let answer = builder.compare(test.int_predicate(), is_there, truth(false));
            test.replace_and_erase(answer);
        }
    }
    let chosen = match is_there.as_unsigned() {
        Some(0) => pointer.ty().zero(),
        Some(_) => pointer,
        None => builder.select(is_there, pointer, pointer.ty().zero()),
    };
    call.replace_and_erase(builder.to_space(chosen, result_space));
    Some(())
}

fn is_null_test(user: Value) -> bool {
    let is_null =
        |it: Value| it.is_zero() || it.is(Opcode::AddrSpaceCast) && it.operand(0).is_zero();
    user.is(Opcode::ICmp)
        && matches!(user.int_predicate(), IntPredicate::EQ | IntPredicate::NE)
        && user.operands().into_iter().any(is_null)
}

/// The pointers of which this one is a copy, or a step away.
fn sources(pointer: Value) -> Vec<Value> {
    match pointer.opcode() {
        Some(Opcode::GetElementPtr | Opcode::AddrSpaceCast | Opcode::Freeze) => {
            vec![pointer.operand(0)]
        }
        // Front ends keep the pointers in aggregates as integers too.
        Some(Opcode::IntToPtr) if pointer.operand(0).is(Opcode::PtrToInt) => {
            vec![pointer.operand(0).operand(0)]
        }
        Some(Opcode::Select) => pointer.operands().split_off(1),
        Some(Opcode::Phi) => pointer.operands(),
        _ => neutral::as_lookup(pointer).map_or(Vec::new(), |(_, entries)| entries),
    }
}

/// All that a pointer can start from, each with its address space, or `None` for null.
fn origins<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    pointer: Value<'ctx>,
) -> Option<HashMap<Value<'ctx>, Option<u32>>> {
    let spaces = cx.target.spaces();
    let (mut origins, mut seen, mut work) = (HashMap::new(), HashSet::new(), vec![pointer]);
    while let Some(value) = work.pop() {
        let from = sources(value);
        if !from.is_empty() {
            work.extend(from.into_iter().filter(|&it| seen.insert(it)));
            continue;
        }
        let space = value.ty().address_space()?;
        let is_named = value.is_parameter() || value.as_global().is_some();
        let own = match value {
            _ if value.is_zero() => None,
            _ if value.is(Opcode::Alloca) => Some(spaces.private),
            _ if is_named && [spaces.global, spaces.local].contains(&space) => Some(space),
            _ => return None,
        };
        origins.insert(value, own);
    }
    Some(origins)
}

/// The answer for a pointer, chosen among those that are `known` just as the pointer is.
fn is_there<'ctx>(
    cx: &Compilation<'_, 'ctx>,
    mut pointer: Value<'ctx>,
    known: &mut HashMap<Value<'ctx>, Value<'ctx>>,
) -> Value<'ctx> {
    while let (false, &[only]) = (pointer.is(Opcode::Phi), &sources(pointer)[..]) {
        pointer = only;
    }
    if let Some(&answer) = known.get(&pointer) {
        return answer;
    }
    if pointer.is(Opcode::Phi) {
        let phi = cx.module.build_before(pointer).phi(cx.module.ir().int(1));
        known.insert(pointer, phi);
        for (value, from) in pointer.incoming() {
            phi.add_incoming(is_there(cx, value, known), from);
        }
        return phi;
    }
    let answers = sources(pointer)
        .into_iter()
        .map(|it| is_there(cx, it, known));
    let answers: Vec<_> = answers.collect();
    let builder = cx.module.build_before(pointer);
    let answer = match neutral::as_lookup(pointer) {
        Some((index, _)) => neutral::lookup(&builder, index, &answers),
        None => builder.select(pointer.operand(0), answers[0], answers[1]),
    };
    known.insert(pointer, answer);
    answer
}
