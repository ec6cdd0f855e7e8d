//! Joins separately written modules, which may use one name for different things.

use std::collections::{HashMap, HashSet};

use fusion_llvm::{Function, Linkage, Metadata, Module, Type, Value};

/// Module-level facts that can be stated only once. The first module's hold.
const STATED_ONCE: &[&str] = &[
    "llvm.errno.tbaa",
    "nvvmir.version",
    "opencl.ocl.version",
    "opencl.spir.version",
    "spirv.Generator",
    "spirv.MemoryModel",
    "spirv.Source",
];

const FLAGS: &str = "llvm.module.flags";

/// A function, variable or alias of one module.
struct Symbol<'ctx> {
    module: usize,
    value: Value<'ctx>,
    role: Role,
    /// What a declaration must agree on with the definition.
    signature: Type<'ctx>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Declaration,
    /// A definition that other modules do not see.
    Hidden,
    /// A definition that gives way to an ordinary one, such as an inline function's.
    Weak,
    Exported,
}

/// Why the module at an index cannot be joined.
pub(crate) type Refusal = (usize, String);

/// Makes sure that no two modules define one name, and that every declaration which some other
/// module satisfies leads to that definition. `kernels` survive linking even if nothing calls them.
pub(crate) fn separate(modules: &[Module], kernels: &[Function]) -> Result<(), Refusal> {
    let mut by_name: HashMap<String, Vec<Symbol>> = HashMap::new();
    let mut order = Vec::new();
    for (index, module) in modules.iter().enumerate() {
        for symbol in symbols(index, module) {
            let name = symbol.value.name();
            let twins = by_name.entry(name.clone()).or_default();
            if twins.len() == 1 && !name.is_empty() {
                order.push(name);
            }
            twins.push(symbol);
        }
    }
    let mut taken: HashSet<_> = by_name.keys().cloned().collect();
    for name in order {
        let twins = &by_name[&name];
        align_declarations(twins);
        let keeper = keeper(&name, twins)?;
        for twin in twins
            .iter()
            .filter(|twin| twin.role != Role::Declaration && Some(twin.value) != keeper)
        {
            let mut fresh = format!("{name}_{}", twin.module);
            while !taken.insert(fresh.clone()) {
                fresh.push('_');
            }
            twin.value.set_name(&fresh);
        }
    }
    // The linker drops a definition that is not external unless it has already seen a use.
    let exported = by_name
        .values()
        .flatten()
        .filter(|symbol| symbol.role == Role::Weak);
    for value in exported
        .map(|symbol| symbol.value)
        .chain(kernels.iter().map(|kernel| kernel.value()))
    {
        if let Some(function) = value.as_function() {
            function.set_linkage(Linkage::External);
        } else if let Some(global) = value.as_global() {
            global.set_linkage(Linkage::External);
        }
    }
    Ok(())
}

/// Lists a module's symbols, and takes them out of comdats, by which the linker would merge them.
fn symbols<'ctx>(index: usize, module: &Module<'ctx>) -> Vec<Symbol<'ctx>> {
    let mut symbols = Vec::new();
    let mut add = |value: Value<'ctx>, defined: bool, linkage: Linkage, signature| {
        let role = match linkage {
            _ if !defined => Role::Declaration,
            Linkage::Appending => return,
            Linkage::Internal | Linkage::Private => Role::Hidden,
            Linkage::External => Role::Exported,
            _ => Role::Weak,
        };
        symbols.push(Symbol {
            module: index,
            value,
            role,
            signature,
        });
    };
    for function in module
        .functions()
        .into_iter()
        .filter(|function| !function.is_intrinsic())
    {
        function.set_linkage(function.linkage());
        add(
            function.value(),
            !function.is_declaration(),
            function.linkage(),
            function.ty(),
        );
    }
    for global in module.globals() {
        // What has no initial value is a group's local memory, which no other source can mean.
        let local = global.initializer().is_some_and(Value::is_undefined);
        global.set_linkage(if local {
            Linkage::Internal
        } else {
            global.linkage()
        });
        add(
            global.value(),
            global.initializer().is_some(),
            global.linkage(),
            global.value().ty(),
        );
    }
    for alias in module.aliases() {
        let signature = alias
            .aliasee()
            .as_function()
            .map_or(alias.value().ty(), Function::ty);
        add(alias.value(), true, alias.linkage(), signature);
        if !matches!(alias.linkage(), Linkage::Internal | Linkage::Private) {
            alias.set_linkage(Linkage::External);
        }
    }
    symbols
}

/// Gives the declarations of one variable the strictest of their alignments, since the linker keeps
/// the first. For dynamic shared memory, nothing else states it.
fn align_declarations(twins: &[Symbol]) {
    let declared = twins.iter().filter(|twin| twin.role == Role::Declaration);
    let variables = declared.filter_map(|twin| Some(twin.value.as_global()?.value()));
    if let Some(strictest @ 1..) = variables.clone().map(Value::alignment).max() {
        variables.for_each(|variable| variable.set_alignment(strictest));
    }
}

/// The definition that keeps a name which several modules use.
fn keeper<'ctx>(name: &str, twins: &[Symbol<'ctx>]) -> Result<Option<Value<'ctx>>, Refusal> {
    let with = |role| twins.iter().filter(move |twin| twin.role == role);
    let Some(keeper) = with(Role::Exported).chain(with(Role::Weak)).next() else {
        let undeclared = with(Role::Declaration).next().is_none();
        return Ok(undeclared.then_some(twins[0].value));
    };
    for user in with(Role::Declaration).filter(|twin| !twin.value.users().is_empty()) {
        if with(Role::Exported).count() > 1 {
            let problem =
                format!("it uses `{name}`, which more than one of the other sources define");
            return Err((user.module, problem));
        }
        if !agree(user.signature, keeper.signature) {
            let (declared, defined) = (user.signature, keeper.signature);
            let problem = format!(
                "it declares `{name}` as `{declared}`, but another source defines it as `{defined}`"
            );
            return Err((user.module, problem));
        }
    }
    Ok(Some(keeper.value))
}

/// Whether two types are the same but for the names of structs, which differ between modules.
fn agree(one: Type, other: Type) -> bool {
    use fusion_llvm::TypeKind::{Array, Function, Struct};
    let all = |ones: &[Type], others: &[Type]| {
        ones.len() == others.len()
            && ones
                .iter()
                .zip(others)
                .all(|(one, other)| agree(*one, *other))
    };
    match (one.kind(), other.kind()) {
        (Function(result, ones), Function(other_result, others)) => {
            agree(result, other_result) && all(&ones, &others)
        }
        (Struct(ones), Struct(others)) => all(&ones, &others),
        (Array(one, length), Array(other, other_length)) => {
            length == other_length && agree(one, other)
        }
        (one, other) => one == other,
    }
}

/// Links modules that have been through [`separate`], and leaves no alias.
pub(crate) fn join(modules: Vec<Module>) -> Result<Option<Module>, Refusal> {
    let flags = merged_flags(&modules);
    for module in &modules {
        module.erase_named_metadata(FLAGS);
        // These only keep unused code alive.
        let keep_lists = ["llvm.used", "llvm.compiler.used", "llvm.global.annotations"];
        keep_lists
            .iter()
            .filter_map(|name| module.global(name))
            .for_each(|list| list.erase());
    }
    let mut modules = modules.into_iter().enumerate();
    let Some((_, whole)) = modules.next() else {
        return Ok(None);
    };
    for (index, module) in modules {
        for name in STATED_ONCE
            .iter()
            .filter(|name| !whole.named_metadata(name).is_empty())
        {
            module.erase_named_metadata(name);
        }
        whole
            .link(module)
            .map_err(|error| (index, error.to_string()))?;
    }
    flags
        .into_iter()
        .for_each(|flag| whole.add_named_metadata(FLAGS, flag));
    whole
        .aliases()
        .into_iter()
        .for_each(|alias| alias.dissolve());
    Ok(Some(whole))
}

/// One flag for each key. Of two numbers the higher, which is the newer version, holds; but
/// denormals are flushed only if every module that says anything allows it.
fn merged_flags<'ctx>(modules: &[Module<'ctx>]) -> Vec<Metadata<'ctx>> {
    let mut kept: Vec<(String, Option<u64>, Metadata)> = Vec::new();
    for flag in modules
        .iter()
        .flat_map(|module| module.named_metadata(FLAGS))
    {
        let Some([_, key, value]) = flag
            .items()
            .and_then(|items| <[_; 3]>::try_from(items).ok())
        else {
            continue;
        };
        let (key, number) = (key.as_string().unwrap_or_default(), value.as_unsigned());
        match kept.iter_mut().find(|(other, ..)| *other == key) {
            Some(old) if old.1 != number && (number > old.1) != key.ends_with("ftz") => {
                *old = (key, number, flag)
            }
            Some(_) => {}
            None => kept.push((key, number, flag)),
        }
    }
    kept.into_iter().map(|(.., flag)| flag).collect()
}
