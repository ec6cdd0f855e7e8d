//! Writing the model back to the module, which cannot fail.

use fusion_llvm::{Argument, Value};

use crate::program::{BodyId, Call, Program};
use crate::signature;

/// What the steps have decided about instructions.
#[derive(Default)]
pub struct Edits<'ctx> {
    pub calls: Vec<Forward<'ctx>>,
    pub builtins: Vec<Resolved<'ctx>>,
}

/// A call that gains arguments.
pub struct Forward<'ctx> {
    pub call: Call<'ctx>,
    /// For each new argument, the position in the caller's list of the entry to pass.
    pub entries: Vec<usize>,
}

/// A builtin call and the parameter that replaces it.
pub struct Resolved<'ctx> {
    pub call: Value<'ctx>,
    pub body: BodyId,
    /// 1 for the last parameter.
    pub from_end: usize,
}

pub fn apply<'ctx>(mut program: Program<'_, 'ctx>, edits: Edits<'ctx>) {
    let module = program.module;
    let lists: Vec<_> = (program.bodies.iter())
        .filter(|body| body.list != body.old_list)
        .map(|body| (body.function, &body.list[..]))
        .collect();
    program.store.write(module, &lists);

    append_params(&mut program);
    for Forward { call, entries } in edits.calls {
        let caller = &program[call.caller];
        let params = caller.function.params();
        let implicit = &params[params.len() - caller.appended..];
        let kept = (0..call.instruction.arguments().len()).map(Argument::Kept);
        let added = entries
            .into_iter()
            .map(|entry| Argument::New(implicit[entry]));
        let arguments: Vec<_> = kept.chain(added).collect();
        module.replace_call(call.instruction, program[call.callee].function, &arguments);
    }
    for resolved in edits.builtins {
        let params = program[resolved.body].function.params();
        let param = params[params.len() - resolved.from_end];
        resolved.call.replace_and_erase(param);
    }
    signature::write_records(&program);
}

fn append_params(program: &mut Program) {
    let module = program.module;
    let functions: Vec<_> = (module.functions().into_iter())
        .map(|function| (function, program.id(function)))
        .collect();
    // A function can only be recreated at the end of the module, so all later ones follow it there.
    let mut moving = false;
    for (old, id) in functions {
        let added = id.map_or(&[][..], |id| {
            let body = &program[id];
            &body.list[body.settled..body.appended]
        });
        moving |= !added.is_empty();
        if moving {
            let types: Vec<_> = added
                .iter()
                .map(|entry| entry.kind.ty(module.ir()))
                .collect();
            let new = module.recreate_function(old, &types);
            let params = new.params();
            for (param, entry) in params[params.len() - added.len()..].iter().zip(added) {
                param.set_name(entry.kind.name);
            }
            if let Some(id) = id {
                program[id].function = new;
            }
        }
    }
    program.index_functions();
}
