//! One compilation, from sources to code. Only the sources' translations may come from a cache.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Instant, SystemTime};

use fusion_core::Target;
use fusion_frontend::{
    Backend, Program, Task, Translation, choose_and_translate_for, sources_to_translate,
};
use fusion_llvm::{Context, Module, Value};
use fusion_plan::{Launch, Plan, Source, SourceKind, Step};
use fusion_schedule::{Compiled, Unrolled};

use crate::cache::{Code, Entry, Headers, Store, Translated};
use crate::{Emit, Error, Options, Timings};

type Cache<'a> = Option<&'a Store<Translated>>;

/// The headers of each source, if a cache has recorded all of them.
type Recorded = Option<Vec<Arc<Headers>>>;

pub(crate) fn compile(
    plan: &Plan,
    options: &Options,
    cache: Cache,
) -> Result<(Entry, Timings), Error> {
    let mut mark = Instant::now();
    let mut lap = || std::mem::replace(&mut mark, Instant::now()).elapsed();

    plan.validate()?;
    let (Backend { target, arch }, translations, headers) =
        translate(plan, options, Some(options.emit), cache)?;
    let context = Context::new();
    let program = Program::link_for(plan, &context, &translations, target, &arch)?;
    let has_state = has_state(plan, &program, target);
    let load = lap();

    let mut choices = fusion_schedule::Options::new(target, &arch);
    choices.profile = options.profile_for(target, &arch);
    choices.fuse = !options.unfused;
    choices.fast_math = options.fast_math;
    let compiled = schedule(&program, plan, &choices)?;
    let unrolled = Unrolled::new(plan, &compiled).and_then(|unrolled| {
        let program = Program::link_for(plan, &context, &translations, target, &arch).ok()?;
        let mut choices = choices;
        choices.unrolled = &unrolled.starts;
        let other = schedule(&program, &unrolled.plan, &choices).ok()?;
        Unrolled::pays(&other, &compiled).then_some((program, other))
    });
    let (program, compiled) = unrolled.unwrap_or((program, compiled));
    let fuse = lap();

    let module = program.into_module();
    let ir = module.to_string();
    let native = match options.emit {
        Emit::Native => Some(Code::new(target.extension(), &target.emit(module, &arch)?)),
        Emit::Llvm => None,
    };
    let emit = lap();

    let (plan, report) = (compiled.plan, compiled.report);
    let entry = Entry::new(plan, ir.as_bytes(), native, report, headers, has_state);
    Ok((entry, Timings { load, fuse, emit }))
}

/// Leaves the fused kernels in the program's module.
fn schedule(
    program: &Program,
    plan: &Plan,
    choices: &fusion_schedule::Options,
) -> Result<Compiled, Error> {
    let plan = program.bind_symbols(plan)?;
    let find_kernel = |launch: &Launch| program.kernel(launch).map_err(|error| error.to_string());
    Ok(fusion_schedule::compile(
        program.module(),
        &plan,
        &find_kernel,
        choices,
    )?)
}

/// Whether a launch can reach a program-scope variable that is not constant.
fn has_state(plan: &Plan, program: &Program, target: &dyn Target) -> bool {
    let reaching = all_that_reaches(state(program.module(), target));
    let mut kernels = plan.launches().filter_map(|it| program.kernel(it).ok());
    !reaching.is_empty() && kernels.any(|kernel| reaching.contains(&kernel.value()))
}

/// The program-scope variables that are not constant.
pub(crate) fn state<'ctx>(module: &Module<'ctx>, target: &dyn Target) -> Vec<Value<'ctx>> {
    let variables = module.globals().into_iter().filter(|it| {
        it.address_space() == target.spaces().global
            && it.initializer().is_some()
            && !it.is_constant()
    });
    variables.map(|it| it.value()).collect()
}

/// These variables or functions, and all that use them, however indirectly.
pub(crate) fn all_that_reaches(mut open: Vec<Value>) -> HashSet<Value> {
    let mut reaching = HashSet::new();
    while let Some(value) = open.pop() {
        if value.is_instruction() {
            open.push(value.block().function().value());
        } else if reaching.insert(value) {
            open.extend(value.users());
        }
    }
    reaching
}

/// Chooses the backend and turns the sources into IR. For native code the generator starts first,
/// since that takes it longer than all that comes before its turn. Without `emit`, the IR is to run
/// as it is.
pub(crate) fn translate(
    plan: &Plan,
    options: &Options,
    emit: Option<Emit>,
    cache: Cache,
) -> Result<(Backend, Vec<Translation>, Recorded), Error> {
    let start_generator = |target: &dyn Target, arch: &str| {
        if emit == Some(Emit::Native) {
            target.expect_emit(arch);
        }
    };
    let (started, recorded) = (SystemTime::now(), Mutex::new(Vec::new()));
    let lock = || recorded.lock().unwrap_or_else(PoisonError::into_inner);
    let run = |task: Task| -> Result<Translation, Error> {
        let mut task = task;
        (task.plan, task.is_literal) = (Some(plan), emit.is_none());
        let (translation, headers) = match cache {
            Some(cache) => cache.translate(task, started)?,
            None => (task.run()?, None),
        };
        lock().push(headers);
        Ok(translation)
    };
    let sources = sources_to_translate(plan);
    let (backend, translations) =
        choose_and_translate_for(&sources, options.demands(plan), start_generator, run)?;
    let headers = lock().drain(..).collect();
    Ok((backend, translations, headers))
}

/// The same plan over one source of bitcode, on which nothing of the fusing pipeline has run.
pub(crate) fn to_bitcode(plan: &Plan, options: &Options, cache: Cache) -> Result<Plan, Error> {
    let (Backend { target, arch }, translations, _) = translate(plan, options, None, cache)?;
    let context = Context::new();
    let program = Program::as_written(&context, &translations)?;
    if program.module().triple().is_empty() {
        target.machine(&arch)?.adopt(program.module());
    }
    target.state_arch(program.module(), &arch)?;
    let mut plan = program.bind_symbols(plan)?.into_owned();
    name_linked_kernels(&mut plan.steps, &program)?;
    let bitcode = program.module().to_bitcode();
    plan.sources = vec![Source::from_memory("linked", SourceKind::Bitcode, bitcode)];
    Ok(plan)
}

fn name_linked_kernels(steps: &mut [Step], program: &Program) -> Result<(), Error> {
    for step in steps {
        match step {
            Step::Launch(launch) => {
                let kernel = program.kernel(launch);
                let kernel = kernel.map_err(|error| Error::from(error).at(launch.span.clone()))?;
                launch.kernel = kernel.name();
                launch.source = None;
            }
            Step::Repeat { body, .. } => name_linked_kernels(body, program)?,
            _ => {}
        }
    }
    Ok(())
}
