//! Finding and checking the calls of the seven builtins.

use std::collections::HashMap;

use fusion_llvm::Value;

use crate::entry::{Entry, KINDS, Kind, Number};
use crate::program::{BodyId, Program};
use crate::{Error, forwarding};

const PREFIX: &str = "__builtin_IB_get_";

/// One call of a builtin.
pub struct Request<'ctx> {
    pub call: Value<'ctx>,
    pub builtin: String,
    pub body: BodyId,
    /// What it asks for.
    pub entry: Entry,
}

/// All calls of builtins, in the module's order. A function that the module defines is no builtin.
pub fn requests<'ctx>(program: &Program<'_, 'ctx>) -> Result<Vec<Request<'ctx>>, Error> {
    let mut builtins = HashMap::new();
    for &kind in KINDS {
        if let Some(builtin) = kind.builtin
            && let Some(function) = program.module.function(&format!("{PREFIX}{builtin}"))
            && function.is_declaration()
        {
            forwarding::require_only_called(function)?;
            builtins.insert(function, kind);
        }
    }
    let mut requests = Vec::new();
    for body in program.ids() {
        for call in program[body].function.instructions() {
            let found = call
                .callee()
                .and_then(|callee| builtins.get_key_value(&callee));
            let Some((callee, &kind)) = found else {
                continue;
            };
            let number = number(call, kind).map_err(|problem| Error::Builtin {
                function: program[body].function.name(),
                builtin: callee.name(),
                problem,
            })?;
            requests.push(Request {
                call,
                builtin: callee.name(),
                body,
                entry: kind.entry(program.store.numbering, number),
            });
        }
    }
    Ok(requests)
}

/// Checks a call's types, and gives its operand if it takes one.
fn number(call: Value, kind: &Kind) -> Result<Option<u32>, String> {
    let ty = kind.ty(call.ir());
    if call.ty() != ty {
        return Err(format!("must return {ty}, not {}", call.ty()));
    }
    let arguments = call.arguments();
    let expected = usize::from(kind.number != Number::None);
    if arguments.len() != expected {
        let noun = ["no operand", "one operand"][expected];
        return Err(format!("takes {noun}, but has {}", arguments.len()));
    }
    let Some(&operand) = arguments.first() else {
        return Ok(None);
    };
    let constant = (operand.as_signed())
        .filter(|_| operand.ty().int_bits() == Some(32))
        .ok_or_else(|| format!("needs a constant i32 operand, not `{operand}`"))?;
    u32::try_from(constant)
        .map(Some)
        .map_err(|_| format!("needs an operand that is not negative, but has {constant}"))
}
