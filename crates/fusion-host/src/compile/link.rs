//! Joining a plan's sources into one module, and finding the kernels that it launches.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use fusion_llvm::{Context, Function, Linkage, Module, Value};
use fusion_plan::symbol::{Name, best_fits, no_such_kernel};
use fusion_plan::{Launch, Plan, Source, SourceKind};
use fusion_runtime::DeviceError;

use super::{numbered_launches, symbols};
use crate::run::Mapping;
use crate::{Dialect, bad_launch, dialects};

pub(super) struct Linked<'ctx> {
    /// Only the launched kernels are external.
    pub module: Module<'ctx>,
    pub dialect: &'static Dialect,
    pub functions: Vec<Function<'ctx>>,
    /// From a launch's number to its place in `functions`.
    pub launched: HashMap<usize, usize>,
}

pub(super) fn link<'ctx>(
    context: &'ctx Context,
    plan: &Plan,
    buffers: &[Mapping],
) -> Result<Linked<'ctx>, DeviceError> {
    let modules = plan
        .sources
        .iter()
        .map(|source| read(context, source))
        .collect::<Result<Vec<_>, _>>()?;
    let dialect = common_dialect(&plan.sources, &modules)?;

    let (mut chosen, mut launched, mut known) = (Vec::new(), HashMap::new(), HashMap::new());
    for (number, launch) in numbered_launches(plan) {
        let place = match known.entry((&launch.kernel, launch.source)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => {
                let kernel = find_kernel(plan, &modules, launch)
                    .map_err(|problem| bad_launch(number, &launch.kernel, problem))?;
                let place = chosen.iter().position(|&other| other == kernel);
                *unknown.insert(place.unwrap_or_else(|| {
                    chosen.push(kernel);
                    chosen.len() - 1
                }))
            }
        };
        launched.insert(number, place);
    }

    symbols::place(plan, &modules, buffers).map_err(DeviceError::BadPlan)?;
    modules.iter().for_each(dialect.prepare);
    // A definition is its source's own, unless another source needs it.
    let needed: HashSet<_> = modules
        .iter()
        .flat_map(declarations)
        .map(Value::name)
        .collect();
    for module in &modules {
        module.strip_debug_info();
        module.erase_named_metadata("llvm.module.flags");
        module
            .globals()
            .into_iter()
            .filter(|global| global.name().starts_with("llvm."))
            .for_each(|list| list.erase());
        module.set_triple(&modules[0].triple());
        internalize(module, |symbol| needed.contains(&symbol.name()));
    }
    let mut symbols = Vec::new();
    for (index, kernel) in chosen.iter().enumerate() {
        if kernel.linkage() == Linkage::Internal {
            kernel.value().set_name(&format!("launched.{index}"));
        }
        kernel.set_linkage(Linkage::External);
        symbols.push(kernel.name());
    }
    let mut modules = modules.into_iter();
    let module = modules
        .next()
        .unwrap_or_else(|| Module::new(context, "no sources"));
    modules
        .try_for_each(|other| module.link(other))
        .map_err(|error| DeviceError::BadPlan(error.to_string()))?;
    let functions: Vec<_> = symbols
        .iter()
        .map(|symbol| module.function(symbol).expect("an external definition"))
        .collect();
    internalize(&module, |symbol| {
        symbol
            .as_function()
            .is_some_and(|function| functions.contains(&function))
    });
    Ok(Linked {
        module,
        dialect,
        functions,
        launched,
    })
}

fn read<'ctx>(context: &'ctx Context, source: &Source) -> Result<Module<'ctx>, DeviceError> {
    let refuse =
        |problem: String| DeviceError::BadPlan(format!("source `{}`: {problem}", source.name));
    if !matches!(source.kind, SourceKind::LlvmText | SourceKind::Bitcode) {
        return Err(refuse(format!(
            "the host device runs LLVM IR, not .{} files",
            source.kind.extension()
        )));
    }
    let bytes = source.bytes().map_err(|error| refuse(error.to_string()))?;
    let module =
        Module::parse(context, &source.name, &bytes).map_err(|error| refuse(error.to_string()))?;
    if module.layout().pointer_size(1) != 8 {
        return Err(refuse(format!(
            "`{}` has 32-bit pointers, and the host device runs only 64-bit code",
            module.triple()
        )));
    }
    Ok(module)
}

fn common_dialect(sources: &[Source], modules: &[Module]) -> Result<&'static Dialect, DeviceError> {
    let mut found: Option<(&Dialect, &str)> = None;
    for (source, module) in sources.iter().zip(modules) {
        let dialect = Dialect::of_triple(&module.triple()).ok_or_else(|| {
            let known: Vec<_> = dialects().map(|dialect| dialect.name).collect();
            let (name, triple, known) = (&source.name, module.triple(), known.join(", "));
            DeviceError::BadPlan(format!("source `{name}` is for the triple `{triple}`, but the host device knows only {known}"))
        })?;
        let (first, first_source) = *found.get_or_insert((dialect, &source.name));
        if first.name != dialect.name {
            let (one, other, name) = (first.name, dialect.name, &source.name);
            return Err(DeviceError::BadPlan(format!(
                "source `{first_source}` is for {one}, but `{name}` is for {other}"
            )));
        }
    }
    // Without sources, any will do.
    Ok(found
        .map(|(dialect, _)| dialect)
        .or(dialects().next())
        .expect("the built-in dialects"))
}

fn declarations<'ctx>(module: &Module<'ctx>) -> impl Iterator<Item = Value<'ctx>> + use<'ctx> {
    let functions = module
        .functions()
        .into_iter()
        .filter(|function| function.is_declaration())
        .map(Function::value);
    functions.chain(
        module
            .globals()
            .into_iter()
            .filter(|global| global.initializer().is_none())
            .map(|global| global.value()),
    )
}

fn internalize<'ctx>(module: &Module<'ctx>, keep: impl Fn(Value<'ctx>) -> bool) {
    for function in module
        .definitions()
        .into_iter()
        .filter(|function| !keep(function.value()))
    {
        function.set_linkage(Linkage::Internal);
    }
    for global in module
        .globals()
        .into_iter()
        .filter(|global| global.initializer().is_some() && !keep(global.value()))
    {
        global.set_linkage(Linkage::Internal);
    }
}

fn find_kernel<'ctx>(
    plan: &Plan,
    modules: &[Module<'ctx>],
    launch: &Launch,
) -> Result<Function<'ctx>, String> {
    let sources = || {
        modules
            .iter()
            .enumerate()
            .filter(|(index, _)| launch.source.is_none_or(|source| source.0 == *index))
    };
    // A third party's target may have no calling convention for kernels.
    let is_kernel = |function: &Function| function.convention().is_kernel();
    let by_symbol = |(source, module): (usize, &Module<'ctx>)| {
        let function = module
            .function(&launch.kernel)
            .filter(|function| !function.is_declaration())?;
        (is_kernel(&function) || !module.definitions().iter().any(is_kernel))
            .then_some((source, function))
    };
    let kernels = || {
        sources().flat_map(|(source, module)| {
            module
                .definitions()
                .into_iter()
                .filter(is_kernel)
                .map(move |function| (source, function))
        })
    };
    let mut found: Vec<_> = sources().filter_map(by_symbol).collect();
    if found.is_empty() {
        found = best_fits(kernels(), |(_, kernel)| {
            Name::of(&kernel.name()).fit(&launch.kernel)
        });
    }
    match found[..] {
        [(_, only)] => Ok(only),
        [] => Err(no_such_kernel(
            &launch.kernel,
            kernels().map(|(_, kernel)| kernel.name()),
        )),
        _ => {
            let describe = |(source, function): &(usize, Function)| {
                format!(
                    "`{}` in `{}`",
                    Name::of(&function.name()).whole(),
                    plan.sources[*source].name
                )
            };
            let names: Vec<_> = found.iter().map(describe).collect();
            Err(format!(
                "the name fits {}; spell it out, or pick one with `source`",
                names.join(" and ")
            ))
        }
    }
}
