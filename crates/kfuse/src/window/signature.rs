//! What the kernels of a window take, and which bytes of that they load.

use fusion_frontend::{Backend, Program};
use fusion_llvm::{Context, Function, Layout, Opcode, Place, Type, TypeKind, Value};
use fusion_plan::args::Parameter;
use fusion_plan::{Launch, Plan, SourceKind, Step};

use crate::{Compiler, Emit, Error, ErrorKind, Options, pipeline};

/// Leaves only the real uses of a kernel's parameters.
const PASSES: &str = "cgscc(inline,function(sroa,instsimplify,early-cse)),\
                      function(instcombine<no-verify-fixpoint>,adce)";

/// One parameter of a kernel.
#[derive(Clone)]
pub(super) struct Taken {
    pub parameter: Parameter,
    /// Whether the kernel may load each byte. `None` if it may load them all.
    pub loaded: Option<Vec<bool>>,
    /// Whether bytes between its fields may hold data, as those of a union's other members do.
    pub has_union: bool,
}

/// A kernel's parameters, or why no window can hold the kernel, as the rest of a sentence.
pub(super) type Signature = Result<Vec<Taken>, String>;

/// One for each of the plan's launches.
pub(super) fn of_launches(
    compiler: &Compiler,
    plan: &Plan,
    options: &Options,
) -> Result<Vec<Signature>, Error> {
    let error = match together(compiler, plan, options) {
        Err(error) if error.kind() == ErrorKind::Input => error,
        outcome => return outcome,
    };
    // Some source cannot be read. The kernels of the others can still be in windows.
    let mut found = Vec::new();
    for launch in plan.launches() {
        let (mut alone, mut launch) = (Plan::default(), launch.clone());
        let source = launch
            .source
            .take()
            .map_or(plan.sources.len() - 1, |id| id.0);
        alone.sources = vec![plan.sources[source].clone()];
        alone.steps = vec![Step::Launch(launch)];
        match together(compiler, &alone, options) {
            Err(error) if error.kind() == ErrorKind::Input => {
                found.push(Err(format!(
                    "is in a program that kfuse cannot read: {error}"
                )));
            }
            outcome => found.extend(outcome?),
        }
    }
    match found.iter().any(Result::is_err) {
        true => Ok(found),
        false => Err(error),
    }
}

fn together(compiler: &Compiler, plan: &Plan, options: &Options) -> Result<Vec<Signature>, Error> {
    let (Backend { target, arch }, translations, _) =
        pipeline::translate(plan, options, Some(Emit::Llvm), compiler.translations())?;
    let context = Context::new();
    let program = Program::link_for(plan, &context, &translations, target, &arch)?;
    let module = program.module();
    // A kernel past the limits would take the inliner all the memory there is.
    for launch in plan.launches() {
        if let Some(problem) = program.kernel(launch)?.passed_limit() {
            return Err(Error::new(ErrorKind::Input, problem));
        }
    }
    let passes = module.run_passes(PASSES, Some(&target.machine(&arch)?));
    passes.map_err(fusion_core::Error::from)?;

    let stateful = pipeline::all_that_reaches(pipeline::state(module, target));
    let prints = |it: &Function| it.is_declaration() && it.name().contains("printf");
    let printers = module.functions().into_iter().filter(prints);
    let printing = pipeline::all_that_reaches(printers.map(Function::value).collect());
    let signature = |kernel: Function, launch: &Launch| {
        let mut parameters = fusion_schedule::parameters(kernel, module.layout(), target.spaces());
        if (launch.source).is_some_and(|id| plan.sources[id.0].kind == SourceKind::Ptx) {
            parameters.iter_mut().for_each(join_bytes);
        }
        if stateful.contains(&kernel.value()) {
            Err("uses a program-scope variable, which fused code would not share".into())
        } else if printing.contains(&kernel.value()) {
            Err("prints".into())
        } else if parameters.contains(&Parameter::Handle) {
            Err("takes an image, a sampler, a pipe or a queue".into())
        } else {
            let parameters = parameters.into_iter().enumerate();
            let layout = module.layout();
            Ok((parameters.map(|(index, it)| taken(kernel, index, it, layout))).collect())
        }
    };
    let of_launch = |launch| Ok(signature(program.kernel(launch)?, launch));
    plan.launches().map(of_launch).collect()
}

/// PTX states a struct as so many bytes. Taken as the widest integers that fit, it can hold pointers.
fn join_bytes(parameter: &mut Parameter) {
    if let Parameter::Aggregate { bytes, fields } = parameter
        && fields.iter().all(|it| it.1 == Parameter::Integer(1))
    {
        fields.clear();
        let mut at = 0;
        while at < *bytes {
            let size = 1 << (*bytes - at).ilog2().min(3);
            let field = match size {
                8 => Parameter::Word,
                _ => Parameter::Integer(size),
            };
            fields.push((at, field));
            at += size;
        }
    }
}

fn taken(kernel: Function, index: usize, parameter: Parameter, layout: Layout) -> Taken {
    let (value, attributes) = (
        kernel.params()[index],
        kernel.attributes(Place::Param(index)),
    );
    let held = ["byval", "byref"].iter();
    let held = held
        .filter_map(|name| attributes.get(name)?.as_type())
        .next();
    let loaded = match held {
        Some(ty) => loaded_bytes(value, layout.size(ty), layout),
        None => value.users().is_empty().then(Vec::new),
    };
    Taken {
        parameter,
        loaded,
        has_union: has_union(held.unwrap_or(value.ty())),
    }
}

/// `None` if the pointer has any use but loads and copies at fixed places.
fn loaded_bytes(start: Value, size: u64, layout: Layout) -> Option<Vec<bool>> {
    let (mut loaded, mut open) = (vec![false; size as usize], vec![(start, 0u64)]);
    while let Some((pointer, at)) = open.pop() {
        for user in pointer.users() {
            let is_copy = |it: Function| it.name().starts_with("llvm.memcpy");
            let length = match user.opcode()? {
                Opcode::Load => layout.store_size(user.ty()),
                Opcode::Call
                    if user.callee().is_some_and(is_copy) && user.operand(0) != pointer =>
                {
                    user.operand(2).as_unsigned()?
                }
                Opcode::BitCast | Opcode::AddrSpaceCast => {
                    open.push((user, at));
                    continue;
                }
                Opcode::GetElementPtr => {
                    let (mut offset, indices) = user.element_offsets(layout);
                    for (index, step) in indices {
                        offset = offset.wrapping_add(step.wrapping_mul(index.as_signed()? as u64));
                    }
                    open.push((user, at.wrapping_add(offset)));
                    continue;
                }
                _ => return None,
            };
            (loaded.get_mut(at as usize..at.checked_add(length)? as usize)?).fill(true);
        }
    }
    Some(loaded)
}

/// LLVM lays a union out as one of its members, and only the type's name tells it from a struct.
fn has_union(ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Array(element, _) => has_union(element),
        TypeKind::Struct(members) => {
            let text = ty.to_string();
            let name = text.trim_start_matches(['%', '"']);
            let is_struct = ["struct.", "class.", "{", "<{"]
                .iter()
                .any(|it| name.starts_with(it));
            !is_struct || members.into_iter().any(has_union)
        }
        _ => false,
    }
}
