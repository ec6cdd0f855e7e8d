//! Giving each meeting a position, by which lanes that took different ways come together again.
//!
//! A sub-group lets the lanes at the lowest position go first. Positions rise along every path, and
//! through a whole loop before what follows it. Lanes wait for each other before each round of a
//! loop, at a position after its body, so that none gets a round ahead.

use fusion_llvm::{Function, Module, Value};

use super::flow::{self, Flow};
use crate::abi::{Meeting, Operation, Scope, Service};

pub(super) fn number_meetings(module: &Module, meetings: &mut Vec<Meeting>) {
    let Some(meet) = module.function(Service::Meet.symbol()) else {
        return;
    };
    meetings.push(Meeting {
        scope: Scope::Subgroup,
        operation: Operation::Wait,
    });
    let calls = module
        .definitions()
        .into_iter()
        .flat_map(|function| in_order(module, function, meet, meetings));
    for (position, call) in (0..).zip(calls) {
        call.set_operand(1, module.ir().i32(position));
    }
}

/// The meetings of a function. The last of `meetings` is the one to add to loops.
fn in_order<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    meet: Function<'ctx>,
    meetings: &[Meeting],
) -> Vec<Value<'ctx>> {
    let calls: Vec<_> = function
        .instructions()
        .into_iter()
        .filter(|instruction| instruction.callee() == Some(meet))
        .collect();
    // Merged calls choose their number as they run.
    let converges = |call: &Value| {
        call.operand(0)
            .as_unsigned()
            .is_none_or(|number| meetings[number as usize].scope == Scope::Subgroup)
    };
    if !calls.iter().any(converges) {
        return calls;
    }
    let flow = Flow::of(function);
    let loops: Vec<_> = flow
        .loops
        .iter()
        .map(|(header, latches)| (*header, flow.body(*header, latches)))
        .collect();
    let key = |block, last| -> Vec<_> {
        loops
            .iter()
            .filter(|(_, body)| body.contains(&block))
            .map(|(header, _)| flow.rank[header])
            .chain([last])
            .collect()
    };
    let mut keyed: Vec<_> = calls
        .iter()
        .map(|&call| {
            (
                key(
                    call.block(),
                    flow.rank.get(&call.block()).copied().unwrap_or_default(),
                ),
                call,
            )
        })
        .collect();
    for (header, body) in &loops {
        if calls
            .iter()
            .any(|call| converges(call) && body.contains(&call.block()))
        {
            let (number, zero) = (
                module.ir().i32(meetings.len() as u32 - 1),
                module.ir().i64(0),
            );
            let wait = module
                .build_before(flow::start(*header))
                .call(meet, &[number, number, zero, zero, zero]);
            keyed.push((key(*header, usize::MAX), wait));
        }
    }
    keyed.sort_by(|(one, _), (other, _)| one.cmp(other));
    keyed.into_iter().map(|(_, call)| call).collect()
}
