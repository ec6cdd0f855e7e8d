//! Code that keeps a faulty kernel from taking the process with it.

use fusion_llvm::{Module, Opcode, Value};

use super::flow::{self, Flow};
use super::{edges, insert_before};
use crate::abi::Service;
use crate::dialect::Dialect;
use crate::term::Term;

pub(super) fn add(module: &Module, dialect: &Dialect, check_accesses: bool, watch_clock: bool) {
    for function in module.definitions() {
        for instruction in function.instructions() {
            match instruction.opcode() {
                Some(Opcode::Unreachable) => insert_before(module, instruction, |call, _| {
                    call.service(Service::Unreachable, &[]);
                }),
                Some(Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem) => {
                    edges::guard_division(module, instruction, dialect)
                }
                _ if check_accesses => check_access(module, instruction),
                _ => {}
            }
        }
        if watch_clock {
            for (header, _) in Flow::of(function).loops {
                module
                    .build_before(flow::start(header))
                    .call(Service::Tick.declare(module), &[]);
            }
        }
    }
}

fn check_access(module: &Module, instruction: Value) {
    if let Some((pointer, ty)) = instruction.memory_operand() {
        if is_own_variable(instruction.operand(pointer)) {
            return;
        }
        let size = module.layout().store_size(ty);
        insert_before(module, instruction, |call, access| {
            for (write, other) in [(false, Opcode::Store), (true, Opcode::Load)] {
                if !access.value.is(other) {
                    admit(
                        call.term(access.value.operand(pointer)),
                        call.int(64, size),
                        write,
                    );
                }
            }
        });
    } else if let Some(name) = instruction
        .callee()
        .map(|callee| callee.name())
        .filter(|name| name.starts_with("llvm.mem"))
    {
        insert_before(module, instruction, |call, access| {
            let [to, from, length] = [0, 1, 2].map(|index| call.term(access.value.operand(index)));
            if !name.starts_with("llvm.memset") {
                admit(from, length, false);
            }
            admit(to, length, true);
        });
    }
}

/// Whether a pointer is a fixed place in a private variable or in the work-item's state.
fn is_own_variable(mut pointer: Value) -> bool {
    while pointer.is(Opcode::AddrSpaceCast)
        || (pointer.is(Opcode::GetElementPtr)
            && pointer.operands()[1..]
                .iter()
                .all(|index| index.is_constant()))
    {
        pointer = pointer.operand(0);
    }
    let is_state = |name: String| {
        [Service::State, Service::GroupState]
            .iter()
            .any(|state| state.symbol() == name)
    };
    pointer.is(Opcode::Alloca)
        || pointer
            .callee()
            .is_some_and(|callee| is_state(callee.name()))
}

fn admit<'a>(pointer: Term<'a>, length: Term<'a>, write: bool) {
    let (call, mut origin) = (pointer.call, pointer.value);
    while origin.is(Opcode::GetElementPtr) || origin.is(Opcode::AddrSpaceCast) {
        origin = origin.operand(0);
    }
    call.service(
        Service::Admit,
        &[
            pointer,
            length,
            call.term(origin),
            call.int(32, write.into()),
        ],
    );
}
