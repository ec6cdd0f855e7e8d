//! The program-scope variables that a plan's buffers may be.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashSet;

use fusion_llvm::{Global, Linkage, Module};
use fusion_plan::variable::{self, Kind, Variable};
use fusion_plan::{Plan, Source, SourceId, SourceKind};

use crate::{Error, Translation};

/// The macro that [`crate::clang`] expands before the text of OpenCL C.
pub(crate) const OPENING_MACRO: &str = "__KFUSE_OPENING";

/// With this option, [`crate::clang`] has the types of variables described.
pub(crate) const DESCRIBE: &str = "-D__KFUSE_DESCRIBE_VARIABLES";

/// The plan's sources, as they are to be translated.
///
/// Clang puts the values of OpenCL's `constant` variables into the code, unless they are weak. It
/// does so for C++'s `const` ones in any case, and only debug information tells which those are.
pub fn sources_to_translate(plan: &Plan) -> Cow<'_, [Source]> {
    let mut sources = Cow::Borrowed(&plan.sources[..]);
    let has_symbols = plan.buffers.iter().any(|it| it.symbol.is_some());
    for (index, source) in plan.sources.iter().enumerate() {
        let is_name = |name: &&str| name.chars().all(|it| it.is_alphanumeric() || it == '_');
        let pragmas: Vec<_> = (plan.buffers.iter())
            .filter(|buffer| buffer.source.is_none_or(|it| it.0 == index))
            .filter_map(|buffer| buffer.symbol.as_deref().filter(is_name))
            .map(|name| format!("_Pragma(\"weak {name}\")"))
            .collect();
        let option = match source.kind {
            SourceKind::OpenCl if !pragmas.is_empty() => {
                format!("-D{OPENING_MACRO}={}", pragmas.concat())
            }
            SourceKind::Cuda | SourceKind::Hip if has_symbols => DESCRIBE.to_owned(),
            _ => continue,
        };
        sources.to_mut()[index].options.push(option);
    }
    sources
}

/// The variables of some modules, as they are before linking renames or drops any.
pub(crate) fn list<'ctx>(
    modules: &[Module<'ctx>],
    translations: &[Translation],
) -> (Vec<Variable>, Vec<Global<'ctx>>) {
    let sources = (0..).map(SourceId).zip(modules);
    let all = sources.flat_map(|(source, module)| {
        let named = (module.globals().into_iter()).filter(|it| it.linkage() != Linkage::Private);
        named.map(move |global| {
            let kind = kind(global, translations[source.0].is_from_clang);
            let variable = Variable {
                source,
                symbol: global.name(),
                bytes: module.layout().size(global.content_type()),
                kind,
            };
            (variable, global)
        })
    });
    all.unzip()
}

fn kind(global: Global, is_from_clang: bool) -> Kind {
    let Some(contents) = global.initializer() else {
        return Kind::Declared;
    };
    let is_weak = global.linkage() == Linkage::WeakAny;
    let is_fixed = match global.is_declared_const() {
        Some(true) => true,
        // Clang calls a `static __constant__` final if its file does not set it, but has not used
        // that yet. It calls an exported `const` one settable, and has used its value.
        Some(false) if is_from_clang => false,
        None if is_from_clang => global.is_constant() && !is_weak,
        _ => global.is_final(),
    };
    match is_fixed {
        _ if contents.is_undefined() => Kind::Local,
        true => Kind::Fixed,
        false => Kind::Defined,
    }
}

/// Takes from each variable that is a buffer all that lets LLVM assume its contents or delete it.
/// The result names each by its one exact symbol. `linked` has those of `variables` in `module`.
pub(crate) fn bind<'p>(
    plan: &'p Plan,
    module: &Module,
    variables: &[Variable],
    linked: &[String],
) -> Result<Cow<'p, Plan>, Error> {
    let mut bound = Cow::Borrowed(plan);
    let assembly = LazyCell::new(|| assembly(module));
    for (id, index) in variable::find(plan, variables).map_err(fusion_core::Error::BadInput)? {
        let buffer = &mut bound.to_mut().buffers[id.0];
        let symbol = &variables[index].symbol;
        if assembly.iter().any(|text| mentions(text, symbol)) {
            return Err(Error::from(fusion_core::Error::BadInput(format!(
                "buffer `{}`: inline assembly names the variable `{symbol}` in its text, where no \
                 buffer can take its place; give the assembly its address as an operand",
                buffer.name
            ))));
        }
        buffer.source = None;
        // The linker drops a variable that nothing uses.
        buffer.symbol = module.global(&linked[index]).map(|global| {
            global.value().set_name(&format!("buffer.{}", id.0));
            global.set_initializer(global.content_type().zero());
            global.set_constant(false);
            global.set_linkage(Linkage::External);
            global.name()
        });
    }
    Ok(bound)
}

/// The texts of all inline assembly.
fn assembly(module: &Module) -> HashSet<String> {
    let code = (module.definitions().into_iter()).flat_map(|it| it.instructions());
    code.filter_map(|it| Some(it.inline_assembly()?.0))
        .collect()
}

/// Whether assembly has a symbol as a word. Registers and modifiers are other words.
fn mentions(assembly: &str, symbol: &str) -> bool {
    let mut words = assembly.split(|it: char| !it.is_alphanumeric() && !"_$%.".contains(it));
    words.any(|word| word == symbol)
}
