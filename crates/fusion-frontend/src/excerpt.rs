//! The part of each source that a plan's launches can reach.
//!
//! A library's file may hold hundreds of instances of its kernels, and just to read them all takes
//! a third as long as compiling them. So the bitcode is opened without its functions' bodies and
//! linked into an empty module, which reads a `linkonce` function only if something uses it.

use std::collections::HashSet;

use fusion_llvm::{Context, Function, Linkage, Module};
use fusion_plan::Plan;
use fusion_plan::symbol::Name;

use crate::{Error, Translation};

/// To leave out fewer kernels than this saves nothing.
const WORTHWHILE: usize = 8;

/// The translations without the functions that no launch reaches, or `None` to use them whole.
pub(crate) fn take(
    translations: &[Translation],
    plan: &Plan,
) -> Result<Option<Vec<Translation>>, Error> {
    // Other compilers list their kernels in metadata, which would then have holes.
    if !translations.iter().all(|it| it.is_from_clang) {
        return Ok(None);
    }
    let context = Context::new();
    let open = |it: &Translation| Module::open_bitcode(&context, &it.ir).map_err(|e| it.error(e));
    let modules = translations.iter().map(open);
    let modules = modules.collect::<Result<Vec<_>, _>>()?;
    let Some(mut needed) = launched(&modules, plan) else {
        return Ok(None);
    };
    // What one source declares, another may define.
    let functions = modules.iter().flat_map(Module::functions);
    needed.extend(
        functions
            .filter(|it| it.is_declaration())
            .map(Function::name),
    );

    let excerpt = |(module, whole): (Module, &Translation)| {
        let ir = reached(module, &needed).map_err(|error| whole.error(error))?;
        Ok(whole.with_ir(ir))
    };
    let excerpts = modules.into_iter().zip(translations).map(excerpt);
    excerpts.collect::<Result<_, _>>().map(Some)
}

/// The symbols of all kernels that some launch could mean. `None` if few others are left, or if a
/// launch finds none, since the message for that tells what else there is.
fn launched(modules: &[Module], plan: &Plan) -> Option<HashSet<String>> {
    let mut kernels = Vec::new();
    for (index, module) in modules.iter().enumerate() {
        let own = module.definitions().into_iter();
        kernels.extend((own.filter(|it| it.convention().is_kernel())).map(|it| (index, it.name())));
    }
    (kernels.len() > WORTHWHILE).then_some(())?;
    let names: Vec<_> = kernels.iter().map(|(_, symbol)| Name::of(symbol)).collect();
    let launches: HashSet<_> = plan.launches().map(|it| (&it.kernel, it.source)).collect();
    let mut symbols = HashSet::new();
    for (wanted, source) in launches {
        let fitting = (kernels.iter().zip(&names))
            .filter(|((_, symbol), name)| symbol == wanted || name.fit(wanted).is_some())
            .map(|(kernel, _)| kernel);
        let mut is_found = false;
        for (index, symbol) in fitting {
            is_found |= source.is_none_or(|it| it.0 == *index);
            symbols.insert(symbol.clone());
        }
        is_found.then_some(())?;
    }
    (kernels.len() >= symbols.len() + WORTHWHILE).then_some(symbols)
}

/// The bitcode of the `needed` functions, the variables, and all that those use.
fn reached(module: Module, needed: &HashSet<String>) -> Result<Vec<u8>, fusion_llvm::Error> {
    let mut linkages = Vec::new();
    for function in module.definitions() {
        let (name, own) = (function.name(), function.linkage());
        let for_now = match own {
            Linkage::AvailableExternally => continue,
            _ if needed.contains(&name) => Linkage::External,
            Linkage::Internal | Linkage::Private => continue,
            _ => Linkage::LinkOnceODR,
        };
        function.set_linkage(for_now);
        linkages.push((name, own));
    }
    // A plan may name a variable that none of its kernels uses. Local memory has no initial value.
    for global in module.globals() {
        let own = global.linkage();
        if global.initializer().is_some_and(|it| !it.is_undefined())
            && matches!(own, Linkage::Internal | Linkage::LinkOnceODR)
        {
            global.set_linkage(Linkage::External);
            linkages.push((global.name(), own));
        }
    }
    let excerpt = Module::new(module.context(), "excerpt");
    excerpt.link(module)?;
    for (name, linkage) in linkages {
        if let Some(function) = excerpt.function(&name) {
            function.set_linkage(linkage);
        } else if let Some(global) = excerpt.global(&name) {
            global.set_linkage(linkage);
        }
    }
    Ok(excerpt.to_bitcode())
}
