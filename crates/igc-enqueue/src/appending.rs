//! Step 3: giving each entry a parameter, and deciding what each call passes for it.

use fusion_llvm::{Metadata, Opcode};

use crate::commit::Forward;
use crate::entry::{BINDLESS_OFFSET, BUFFER_OFFSET, CONSTANT_BASE, GLOBAL_BASE};
use crate::metadata::as_integer;
use crate::program::{Body, BodyId, Call, Program};
use crate::{Error, Options, Step, forwarding};

/// The global and constant address spaces.
const BUFFER_SPACES: [u32; 2] = [1, 2];

pub fn run<'ctx>(
    program: &mut Program<'_, 'ctx>,
    options: Options,
) -> Result<Vec<Forward<'ctx>>, Error> {
    for id in program.ids() {
        if program[id].on_stack {
            let body = &mut program[id];
            body.list.truncate(body.settled);
        } else if program[id].is_kernel {
            add_offsets(program, id, options);
        }
        program[id].appended = program[id].list.len();
    }
    let mut forwards = Vec::new();
    for body in (program.bodies.iter()).filter(|body| body.appended > body.settled) {
        check_uses(body)?;
        for &call in &body.calls {
            forwards.push(forward(program, call)?);
        }
    }
    Ok(forwards)
}

/// Adds the entries that compiler options ask for, one for each of a kernel's buffers.
fn add_offsets(program: &mut Program, id: BodyId, options: Options) {
    let (tree, numbering) = (&program.store.tree, program.store.numbering);
    let body = &program[id];
    let mut entries = Vec::new();
    if options.buffer_offsets || tree.option("HasBufferOffsetArg") == Some(true) {
        let positions = buffers(program, body).into_iter();
        entries.extend(positions.map(|position| (&BUFFER_OFFSET, position)));
    }
    if tree.option("UseBindlessMode") == Some(true)
        && tree.option("UseLegacyBindlessMode") == Some(false)
    {
        // A pulled pointer is read from memory by the kernel itself, so it cannot be bindless.
        let pulled = tree.vector(body.function, "pulledArgs");
        let mut positions = buffers(program, body);
        positions.retain(|&position| {
            !pulled
                .iter()
                .any(|&n| as_integer(n) == Some(position as i64))
        });
        let bases = [&CONSTANT_BASE, &GLOBAL_BASE].map(|kind| kind.entry(numbering, None));
        let implicit = (body.explicit_params().len()..).zip(&body.list);
        positions.extend(
            implicit.filter_map(|(position, entry)| bases.contains(entry).then_some(position)),
        );
        entries.extend(
            positions
                .into_iter()
                .map(|position| (&BINDLESS_OFFSET, position)),
        );
    }
    for (kind, position) in entries {
        program[id].add(kind.entry(numbering, Some(position as u32)));
    }
}

/// The positions of the global and constant pointers that are not images or samplers.
fn buffers<'ctx>(program: &Program<'_, 'ctx>, body: &Body<'ctx>) -> Vec<usize> {
    let mut types = program
        .store
        .tree
        .vector(body.function, "m_OpenCLArgBaseTypes");
    if types.is_empty() {
        let attached = body.function.value().metadata("kernel_arg_base_type");
        types = attached.and_then(Metadata::operands).unwrap_or_default();
    }
    let is_opaque = |position: usize| {
        let name = types
            .get(position)
            .and_then(|name| name.as_ref()?.as_string());
        name.is_some_and(|name| {
            name == "sampler_t" || name.starts_with("image") && name.ends_with("_t")
        })
    };
    (body.explicit_params().into_iter().enumerate())
        .filter(|(_, param)| {
            param
                .ty()
                .address_space()
                .is_some_and(|space| BUFFER_SPACES.contains(&space))
        })
        .map(|(position, _)| position)
        .filter(|&position| !is_opaque(position))
        .collect()
}

/// Checks that every call of a function can be given more arguments.
fn check_uses(body: &Body) -> Result<(), Error> {
    body.require_fixed_arity()?;
    let function = body.function;
    // A kernel's address goes to the runtime, which knows its implicit arguments.
    if !body.is_kernel {
        forwarding::require_only_called(function)?;
    }
    let odd_call = function.value().users().into_iter().find(|user| {
        user.is(Opcode::Invoke)
            || user.callee() == Some(function) && user.called_type() != function.ty()
    });
    odd_call.map_or(Ok(()), |call| Err(forwarding::indirect_use(function, call)))
}

fn forward<'ctx>(program: &Program<'_, 'ctx>, call: Call<'ctx>) -> Result<Forward<'ctx>, Error> {
    let (caller, callee) = (&program[call.caller], &program[call.callee]);
    caller.require_listed()?;
    let mut entries = Vec::new();
    for &entry in &callee.list[callee.settled..] {
        let wanted = forwarding::translate(program, call, entry)?;
        entries.push(caller.position(wanted).ok_or_else(|| Error::MissingStep {
            function: caller.function.name(),
            problem: format!(
                "does not list {wanted}, which its callee {:?} needs",
                callee.function
            ),
            step: Step::Propagation,
        })?);
    }
    Ok(Forward { call, entries })
}
