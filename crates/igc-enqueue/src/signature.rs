//! Telling which entries of a list already have a parameter.
//!
//! Intel's metadata does not say. Appending gives each parameter its kind's name, so the signature
//! usually shows it. Where the signature would mislead, as when a parameter of the source is called
//! `imageWidth`, the count is recorded in the module.

use std::collections::HashMap;

use fusion_llvm::{Function, Module, Value};

use crate::Error;
use crate::entry::Entry;
use crate::metadata::{as_function, as_integer};
use crate::program::{Body, Program};

/// Nodes of the shape `!{ptr @function, i32 count}`.
const RECORDS: &str = "kfuse.implicit.params";

fn malformed(problem: String) -> Error {
    Error::Metadata {
        name: RECORDS,
        problem,
    }
}

pub fn read_records<'ctx>(module: &Module<'ctx>) -> Result<HashMap<Function<'ctx>, i64>, Error> {
    let mut records = HashMap::new();
    for node in module.named_metadata(RECORDS) {
        let shape = || malformed("a node is not a function and an i32".into());
        let [function, count] = node.operands().ok_or_else(shape)?[..] else {
            return Err(shape());
        };
        let count = as_integer(count).ok_or_else(shape)?;
        let function = as_function(function).map_err(|_| shape())?;
        records.extend(function.map(|function| (function, count)));
    }
    Ok(records)
}

/// Records the counts that the signatures of a finished program do not show.
pub fn write_records(program: &Program) {
    let (module, ir) = (program.module, program.module.ir());
    let misleads = |body: &&Body| {
        count_named(body.function, &body.list) != body.appended
            || body.appended < body.list.len()
                && (body.recorded || body.list != body.old_list)
                && fits_by_position(program, body)
    };
    let records: Vec<_> = (program.bodies.iter().filter(misleads))
        .map(|body| [body.function.value(), ir.i32(body.appended as u32)])
        .map(|operands| ir.metadata_node(operands.map(Value::to_metadata)))
        .collect();
    if records != module.named_metadata(RECORDS) {
        module.erase_named_metadata(RECORDS);
        for record in records {
            module.add_named_metadata(RECORDS, record);
        }
    }
}

/// How many entries of `list`, from the first, are the last parameters of `function`.
pub fn settled<'ctx>(
    function: Function<'ctx>,
    list: &[Entry],
    records: &HashMap<Function<'ctx>, i64>,
) -> Result<usize, Error> {
    let Some(&count) = records.get(&function) else {
        return Ok(count_named(function, list));
    };
    let params = function.params();
    let fits = |&count: &usize| count <= list.len() && end_with(&params, &list[..count], has_type);
    usize::try_from(count).ok().filter(fits).ok_or_else(|| {
        malformed(format!(
            "{function:?} does not have {count} implicit parameters"
        ))
    })
}

fn count_named(function: Function, list: &[Entry]) -> usize {
    let is_named_for = |param: Value, entry: Entry| {
        let name = param.name();
        let counter = name.strip_prefix(entry.kind.name);
        counter.is_some_and(|counter| counter.bytes().all(|byte| byte.is_ascii_digit()))
            && has_type(param, entry)
    };
    let params = function.params();
    (1..=list.len())
        .rfind(|&count| end_with(&params, &list[..count], is_named_for))
        .unwrap_or(0)
}

/// Whether the last parameters can stand for the whole list although they are named otherwise:
/// their types are right, and those for builtins are only passed on as implicit arguments.
pub fn fits_by_position<'ctx>(program: &Program<'_, 'ctx>, body: &Body<'ctx>) -> bool {
    let only_passed_on = |param: Value<'ctx>| {
        param.users().into_iter().all(|user| {
            let Some(callee) = user.callee().and_then(|callee| program.id(callee)) else {
                return false;
            };
            let arguments = user.arguments();
            let explicit = arguments.len().saturating_sub(program[callee].list.len());
            !arguments[..explicit].contains(&param)
        })
    };
    end_with(&body.function.params(), &body.list, |param, entry| {
        has_type(param, entry) && (entry.kind.builtin.is_none() || only_passed_on(param))
    })
}

fn has_type(param: Value, entry: Entry) -> bool {
    param.ty() == entry.kind.ty(param.ir())
}

fn end_with<'ctx>(
    params: &[Value<'ctx>],
    entries: &[Entry],
    matches: impl Fn(Value<'ctx>, Entry) -> bool,
) -> bool {
    params
        .len()
        .checked_sub(entries.len())
        .is_some_and(|start| {
            (params[start..].iter().zip(entries)).all(|(&param, &entry)| matches(param, entry))
        })
}
