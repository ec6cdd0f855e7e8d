//! Step 4: finding the parameter that stands for each builtin call.

use crate::commit::Resolved;
use crate::program::{Body, Program};
use crate::{Error, Step, builtins, signature};

pub fn run<'ctx>(program: &Program<'_, 'ctx>) -> Result<Vec<Resolved<'ctx>>, Error> {
    let mut resolved = Vec::new();
    for request in builtins::requests(program)? {
        let (body, wanted) = (&program[request.body], request.entry);
        body.require_listed()?;
        let missing = |step, problem| {
            let function = body.function.name();
            if body.on_stack {
                let builtin = request.builtin.clone();
                return Error::StackCall { function, builtin };
            }
            Error::MissingStep {
                function,
                problem,
                step,
            }
        };
        let entry = body.position(wanted).ok_or_else(|| {
            let problem = format!(
                "calls {}, but its implicit arguments lack {wanted}, the ID {}",
                request.builtin, wanted.id
            );
            missing(Step::Analysis, problem)
        })?;
        let appended = appended(program, body);
        if entry >= appended {
            let ty = request.call.ty();
            let problem = format!("lists {wanted}, but has no {ty} parameter for it");
            return Err(missing(Step::Appending, problem));
        }
        resolved.push(Resolved {
            call: request.call,
            body: request.body,
            from_end: appended - entry,
        });
    }
    Ok(resolved)
}

/// How many entries have a parameter. Another tool may have appended them under other names.
fn appended<'ctx>(program: &Program<'_, 'ctx>, body: &Body<'ctx>) -> usize {
    let foreign = body.appended < body.list.len() && !body.recorded && body.list == body.old_list;
    if foreign && signature::fits_by_position(program, body) {
        body.list.len()
    } else {
        body.appended
    }
}
