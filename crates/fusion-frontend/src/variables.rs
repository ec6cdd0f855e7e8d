//! The program-scope variables that a plan's buffers may be.

use std::borrow::Cow;

use fusion_llvm::{Global, Linkage, Module, Value};
use fusion_plan::variable::{self, Kind, Variable};
use fusion_plan::{Plan, Source, SourceId, SourceKind};

use crate::Error;

/// The macro that [`crate::clang`] expands before the text of OpenCL C.
pub(crate) const OPENING_MACRO: &str = "__KFUSE_OPENING";

/// The plan's sources, as they are to be translated.
///
/// Clang puts the values of OpenCL's `constant` variables into the code, unless they are weak.
pub fn sources_to_translate(plan: &Plan) -> Cow<'_, [Source]> {
    let mut sources = Cow::Borrowed(&plan.sources[..]);
    for (index, source) in plan.sources.iter().enumerate() {
        let is_name = |name: &&str| name.chars().all(|it| it.is_alphanumeric() || it == '_');
        let pragmas: Vec<_> = (plan.buffers.iter())
            .filter(|buffer| buffer.source.is_none_or(|it| it.0 == index))
            .filter_map(|buffer| buffer.symbol.as_deref().filter(is_name))
            .map(|name| format!("_Pragma(\"weak {name}\")"))
            .collect();
        if source.kind == SourceKind::OpenCl && !pragmas.is_empty() {
            let option = format!("-D{OPENING_MACRO}={}", pragmas.concat());
            sources.to_mut()[index].options.push(option);
        }
    }
    sources
}

/// The variables of some modules, as they are before linking renames or drops any.
pub(crate) fn list<'ctx>(modules: &[Module<'ctx>]) -> (Vec<Variable>, Vec<Global<'ctx>>) {
    let sources = (0..).map(SourceId).zip(modules);
    let all = sources.flat_map(|(source, module)| {
        let named = (module.globals().into_iter()).filter(|it| it.linkage() != Linkage::Private);
        named.map(move |global| {
            let contents = global.initializer();
            let kind = match contents {
                _ if contents.is_some_and(Value::is_undefined) => Kind::Local,
                _ if global.is_final() => Kind::Fixed,
                Some(_) => Kind::Defined,
                None => Kind::Declared,
            };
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

/// Takes from each variable that is a buffer all that lets LLVM assume its contents or delete it.
/// The result names each by its one exact symbol. `linked` has those of `variables` in `module`.
pub(crate) fn bind<'p>(
    plan: &'p Plan,
    module: &Module,
    variables: &[Variable],
    linked: &[String],
) -> Result<Cow<'p, Plan>, Error> {
    let mut variables = variables.to_vec();
    for variable in &mut variables {
        // Clang calls a `static __constant__` final if the same file does not set it, but has not
        // used that yet.
        let kind = plan.sources.get(variable.source.0).map(|it| it.kind);
        if variable.kind == Kind::Fixed && matches!(kind, Some(SourceKind::Cuda | SourceKind::Hip))
        {
            variable.kind = Kind::Defined;
        }
    }
    let mut bound = Cow::Borrowed(plan);
    for (id, index) in variable::find(plan, &variables).map_err(fusion_core::Error::BadInput)? {
        let buffer = &mut bound.to_mut().buffers[id.0];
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
