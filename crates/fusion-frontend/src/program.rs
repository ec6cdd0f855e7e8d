//! All of a plan's sources as one module, and its kernels by name.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::OnceLock;

use fusion_core::Target;
use fusion_llvm::{Context, Function, Global, Module};
use fusion_plan::symbol::{Name, best_fits};
use fusion_plan::variable::Variable;
use fusion_plan::{Launch, Plan, Source, SourceId};

use crate::{Error, Task, Translation, excerpt, link, parallel, variables};

/// Linked sources.
pub struct Program<'ctx> {
    module: Module<'ctx>,
    kernels: Vec<Kernel>,
    variables: Vec<Variable>,
    /// The symbol of each in the linked module.
    linked_variables: Vec<String>,
    source_names: Vec<String>,
    includes: Vec<PathBuf>,
}

/// A kernel of a [`Program`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Kernel {
    /// The source that defines it.
    pub source: SourceId,
    /// Its symbol there.
    pub symbol: String,
    /// Its symbol in the linked module, which differs if another source uses the same one.
    pub linked: String,
    name: OnceLock<Name>,
}

impl Kernel {
    pub(crate) fn name(&self) -> &Name {
        self.name.get_or_init(|| Name::of(&self.symbol))
    }
}

impl<'ctx> Program<'ctx> {
    /// Translates sources, readies them for a target and links them.
    pub fn load(
        context: &'ctx Context,
        sources: &[Source],
        target: &dyn Target,
        arch: &str,
    ) -> Result<Self, Error> {
        let tasks = sources.iter().map(|source| Task::new(source, target, arch));
        let tasks: Vec<_> = tasks.collect();
        let translations = parallel::try_map(&tasks, Task::is_slow, |task| task.run())?;
        Self::link(context, &translations, target, arch)
    }

    /// Readies the translations of a plan's sources, in order, for a target and links them.
    pub fn link(
        context: &'ctx Context,
        translations: &[Translation],
        target: &dyn Target,
        arch: &str,
    ) -> Result<Self, Error> {
        let prepare = |translation: &Translation| {
            let module = translation.parse(context)?;
            let triple = module.triple();
            if !triple.is_empty() && !target.accepts(&triple) {
                return Err(translation.error(format!(
                    "it is for `{triple}`, which the target {} does not take",
                    target.name()
                )));
            }
            target
                .prepare(&module, arch)
                .map_err(|error| match Error::from(error) {
                    error if error.is_bad_input() => translation.error(error),
                    error => error,
                })?;
            Ok(module)
        };
        let modules = translations.iter().map(prepare).collect::<Result<_, _>>()?;
        let program = Self::join(context, translations, modules, &|function| {
            target.is_kernel(function)
        })?;
        if translations.is_empty() {
            target.prepare(&program.module, arch)?;
        }
        Ok(program)
    }

    /// Like [`Program::link`], but it may leave out, unread, what the plan's launches cannot reach.
    pub fn link_for(
        plan: &Plan,
        context: &'ctx Context,
        translations: &[Translation],
        target: &dyn Target,
        arch: &str,
    ) -> Result<Self, Error> {
        let excerpts = excerpt::take(translations, plan)?;
        let translations = excerpts.as_deref().unwrap_or(translations);
        Self::link(context, translations, target, arch)
    }

    /// Links translations that no target has touched. Kernels are told by their calling convention.
    pub fn as_written(context: &'ctx Context, translations: &[Translation]) -> Result<Self, Error> {
        let modules = translations
            .iter()
            .map(|translation| translation.parse(context))
            .collect::<Result<_, _>>()?;
        Self::join(context, translations, modules, &|function| {
            function.convention().is_kernel()
        })
    }

    fn join(
        context: &'ctx Context,
        translations: &[Translation],
        modules: Vec<Module<'ctx>>,
        is_kernel: &dyn Fn(Function) -> bool,
    ) -> Result<Self, Error> {
        let refused = |(index, problem): link::Refusal| translations[index].error(problem);
        let mut found = Vec::new();
        for (index, module) in modules.iter().enumerate() {
            let own = module
                .definitions()
                .into_iter()
                .map(|function| (function.name(), function));
            let aliases = module
                .aliases()
                .into_iter()
                .filter_map(|alias| Some((alias.value().name(), alias.aliasee().as_function()?)));
            let kernels = own
                .chain(aliases)
                .filter(|(name, function)| !name.is_empty() && is_kernel(*function));
            found.extend(kernels.map(|(symbol, function)| (SourceId(index), symbol, function)));
        }
        let functions: Vec<_> = found.iter().map(|(.., function)| *function).collect();
        let (variables, globals) = variables::list(&modules, translations);
        for (module, translation) in modules.iter().zip(translations) {
            let is_described = |it: Global| it.is_declared_const().is_some();
            if translation.is_from_clang && module.globals().into_iter().any(is_described) {
                // So that the code is the same as without the descriptions.
                let stripped = module.run_passes("strip-nonlinetable-debuginfo", None);
                stripped.map_err(|error| translation.error(error))?;
            }
        }
        link::separate(&modules, &functions).map_err(refused)?;
        let kernels = found.into_iter().map(|(source, symbol, function)| Kernel {
            source,
            symbol,
            linked: function.name(),
            name: OnceLock::new(),
        });
        Ok(Self {
            kernels: kernels.collect(),
            variables,
            linked_variables: globals.iter().map(|it| it.name()).collect(),
            module: link::join(modules)
                .map_err(refused)?
                .unwrap_or_else(|| Module::new(context, "empty")),
            source_names: translations
                .iter()
                .map(|translation| translation.name.clone())
                .collect(),
            includes: translations
                .iter()
                .flat_map(|translation| translation.inputs.files.clone())
                .collect(),
        })
    }

    /// The linked module.
    pub fn module(&self) -> &Module<'ctx> {
        &self.module
    }

    /// Gives up the linked module.
    pub fn into_module(self) -> Module<'ctx> {
        self.module
    }

    /// The files that the sources included.
    pub fn includes(&self) -> &[PathBuf] {
        &self.includes
    }

    /// The kernels, in the order of their sources.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The kernel that a launch names, by its symbol or an unambiguous demangled name.
    pub fn kernel(&self, launch: &Launch) -> Result<Function<'ctx>, Error> {
        let wanted = &launch.kernel;
        match self.matches(wanted, launch.source)[..] {
            [kernel] => self.module.function(&kernel.linked).ok_or_else(|| {
                Error::Kernel(format!(
                    "the kernel `{wanted}` has been removed from the module"
                ))
            }),
            [] => Err(Error::Kernel(self.explain_missing(launch))),
            ref several => Err(Error::Kernel(self.explain_ambiguous(wanted, several))),
        }
    }

    /// Readies the variables that the plan's buffers are, once. The plan that it gives names each
    /// by its symbol in the linked module.
    pub fn bind_symbols<'p>(&self, plan: &'p Plan) -> Result<Cow<'p, Plan>, Error> {
        variables::bind(plan, &self.module, &self.variables, &self.linked_variables)
    }

    /// The kernels that a name fits best.
    pub(crate) fn matches(&self, wanted: &str, source: Option<SourceId>) -> Vec<&Kernel> {
        let exact: Vec<_> = self
            .kernels_in(source)
            .filter(|kernel| kernel.symbol == wanted)
            .collect();
        if !exact.is_empty() {
            return exact;
        }
        best_fits(self.kernels_in(source), |kernel| kernel.name().fit(wanted))
    }

    fn kernels_in(&self, source: Option<SourceId>) -> impl Iterator<Item = &Kernel> {
        self.kernels
            .iter()
            .filter(move |kernel| source.is_none_or(|source| kernel.source == source))
    }

    fn explain_missing(&self, launch: &Launch) -> String {
        let wanted = &launch.kernel;
        let place = launch
            .source
            .and_then(|source| self.source_names.get(source.0));
        let place = place.map_or(String::new(), |name| format!(" in the source `{name}`"));
        let names = || self.kernels_in(launch.source).map(Kernel::name);
        let bare = wanted.split(['<', '(']).next().unwrap_or_default().trim();
        let instances = self.matches(bare, launch.source);
        let spellings = names().flat_map(|name| [name.bare(), name.qualified.as_str()]);
        let symbols = self
            .kernels_in(launch.source)
            .map(|kernel| kernel.symbol.as_str());
        let advice = if let Some(other) = self.matches(wanted, None).first() {
            format!("the source `{}` has one", self.source_names[other.source.0])
        } else if !instances.is_empty() {
            format!(
                "there is only {}",
                list(instances.iter().map(|kernel| kernel.name().whole()))
            )
        } else if self
            .module
            .definitions()
            .iter()
            .any(|function| Name::of(&function.name()).fit(wanted).is_some())
        {
            "there is a function of that name, but it is not a kernel".to_owned()
        } else if let Some(nearest) = fusion_plan::nearest(wanted, spellings.chain(symbols)) {
            format!("did you mean `{nearest}`?")
        } else if names().next().is_none() {
            "there are no kernels at all".to_owned()
        } else {
            format!(
                "the kernels are {}",
                list(names().map(|name| name.qualified.clone()))
            )
        };
        format!("there is no kernel `{wanted}`{place}; {advice}")
    }

    fn explain_ambiguous(&self, wanted: &str, kernels: &[&Kernel]) -> String {
        let mut sources: Vec<_> = kernels.iter().map(|kernel| kernel.source).collect();
        sources.dedup();
        if sources.len() > 1 {
            let names = list(
                sources
                    .iter()
                    .map(|source| self.source_names[source.0].clone()),
            );
            return format!(
                "the sources {names} each have a kernel `{wanted}`; pick one with `source = \"NAME\"`"
            );
        }
        let names = list(kernels.iter().map(|kernel| kernel.name().whole()));
        format!("`{wanted}` could mean any of {names}; write the name in full")
    }
}

/// The first few names, quoted.
fn list(mut names: impl Iterator<Item = String>) -> String {
    let mut shown: Vec<_> = names
        .by_ref()
        .take(8)
        .map(|name| format!("`{name}`"))
        .collect();
    match names.count() {
        0 => {}
        more => shown.push(format!("and {more} more")),
    }
    shown.join(", ")
}
