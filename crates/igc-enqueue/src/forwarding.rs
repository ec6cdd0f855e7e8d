//! What a caller has to pass for each implicit argument of its callee.

use std::collections::HashSet;

use fusion_llvm::{Function, Opcode, Value};

use crate::Error;
use crate::entry::{Entry, Number};
use crate::program::{Call, Program};

/// The caller's entry that stands for one of the callee's.
pub fn translate(program: &Program, call: Call, entry: Entry) -> Result<Entry, Error> {
    let caller = &program[call.caller];
    let refuse = |problem: String| Error::Forwarding {
        caller: caller.function.name(),
        callee: program[call.callee].function.name(),
        argument: entry.to_string(),
        problem,
    };
    let position = match (entry.kind.number, entry.number) {
        (Number::Piece, _) => {
            return Err(refuse(
                "only the runtime can split a struct into pieces".into(),
            ));
        }
        (Number::Param | Number::Buffer, Some(position)) => position as usize,
        _ => return Ok(entry),
    };
    let operand = *(call.instruction.arguments().get(position))
        .ok_or_else(|| refuse(format!("the call has no operand {position}")))?;
    let source = only_source(operand);
    let params = caller.explicit_params();
    let position = (params.iter().position(|&param| Some(param) == source)).ok_or_else(|| {
        refuse(format!(
            "operand {position}, `{operand}`, does not trace back to one parameter of the caller"
        ))
    })?;
    Ok(Entry {
        number: Some(position as u32),
        ..entry
    })
}

/// The one value that `start` is a copy of, through casts, choices and local variables.
fn only_source(start: Value) -> Option<Value> {
    let (mut work, mut seen, mut sources) = (vec![start], HashSet::new(), Vec::new());
    while let Some(value) = work.pop() {
        if !seen.insert(value) || value.is_undefined() {
            continue;
        }
        match value.opcode() {
            Some(
                Opcode::BitCast
                | Opcode::AddrSpaceCast
                | Opcode::PtrToInt
                | Opcode::IntToPtr
                | Opcode::ZExt
                | Opcode::SExt
                | Opcode::Trunc
                | Opcode::Freeze
                | Opcode::Phi,
            ) => work.extend(value.operands()),
            Some(Opcode::Select) => work.extend(&value.operands()[1..]),
            Some(Opcode::Load) => work.extend(stored_values(value)?),
            _ => sources.push(value),
        }
    }
    sources.pop().filter(|_| sources.is_empty())
}

/// All that a load can give, if it reads a local variable that is only loaded and stored whole.
fn stored_values(load: Value) -> Option<Vec<Value>> {
    let variable = Some(load.operand(0)).filter(|pointer| pointer.is(Opcode::Alloca))?;
    let mut values = Vec::new();
    for user in variable.users() {
        let is_marker =
            (user.callee()).is_some_and(|callee| callee.name().starts_with("llvm.lifetime."));
        if user.is(Opcode::Store)
            && user.operand(0) != variable
            && user.operand(0).ty() == load.ty()
        {
            values.push(user.operand(0));
        } else if !user.is(Opcode::Load) && !is_marker {
            return None;
        }
    }
    Some(values)
}

/// Checks that nothing takes a function's address, apart from LLVM's own lists such as `llvm.used`.
pub fn require_only_called(function: Function) -> Result<(), Error> {
    let address = function.value();
    let (mut work, mut seen) = (vec![address], HashSet::new());
    while let Some(used) = work.pop() {
        for user in used.users() {
            let harmless = if user.is_instruction() {
                user.callee() == Some(function) && !user.arguments().contains(&used)
            } else if user.name().is_empty() && user.as_global().is_none() {
                work.extend(seen.insert(user).then_some(user));
                true
            } else {
                user.name().starts_with("llvm.")
            };
            if !harmless {
                return Err(indirect_use(function, user));
            }
        }
    }
    Ok(())
}

pub fn indirect_use(function: Function, user: Value) -> Error {
    Error::IndirectUse {
        function: function.name(),
        user: if user.is_instruction() {
            format!("`{user}` in {:?}", user.block().function())
        } else {
            format!("@{}", user.name())
        },
    }
}
