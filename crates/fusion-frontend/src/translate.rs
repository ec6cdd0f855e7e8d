//! One source of any kind to LLVM IR.

use std::borrow::Cow;

use fusion_core::{Language, Target};
use fusion_llvm::{Context, Module};
use fusion_plan::{Content, Plan, Source, SourceKind};

use crate::{Error, Inputs, binary, clang, ptx};

/// A source as LLVM IR, still as it was written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Translation {
    /// IR text, or bitcode that this version of LLVM wrote.
    pub ir: Vec<u8>,
    /// What else was read to make it.
    pub inputs: Inputs,
    /// Whether clang made it, from a source that kfuse gave it.
    pub(crate) is_from_clang: bool,
    /// What a launch's `source` key calls it.
    pub(crate) name: String,
    /// What messages call it.
    pub(crate) label: String,
}

impl Translation {
    /// The translation of a source into `ir`, which an earlier [`Task`] gave. It lists no inputs.
    pub fn new(source: &Source, ir: Vec<u8>) -> Self {
        Self {
            ir,
            inputs: Inputs::default(),
            is_from_clang: language(source.kind).is_some(),
            name: source.name.clone(),
            label: label(source),
        }
    }

    /// Reads and verifies the IR.
    pub fn parse<'ctx>(&self, context: &'ctx Context) -> Result<Module<'ctx>, Error> {
        Module::parse(context, &self.label, &self.ir).map_err(|error| {
            let message = error.to_string();
            self.error(match message.strip_prefix(&self.label) {
                Some(place) => format!("line {}", place.trim_start_matches(':')),
                None => message,
            })
        })
    }

    /// The same source's, with other IR.
    pub(crate) fn with_ir(&self, ir: Vec<u8>) -> Self {
        Self {
            ir,
            inputs: self.inputs.clone(),
            is_from_clang: self.is_from_clang,
            name: self.name.clone(),
            label: self.label.clone(),
        }
    }

    pub(crate) fn error(&self, problem: impl ToString) -> Error {
        Error::Source {
            name: self.label.clone(),
            problem: problem.to_string(),
        }
    }
}

/// One source to turn into IR.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Task<'a> {
    /// The source.
    pub source: &'a Source,
    /// The target and the architecture that clang compiles it for. Other sources need none.
    pub backend: Option<(&'a dyn Target, &'a str)>,
    /// The plan that the IR is for, if it need serve no other. Of PTX, only that much is raised.
    pub plan: Option<&'a Plan>,
    /// Whether PTX is to keep its arithmetic as assembly, for a device that interprets that.
    pub is_literal: bool,
}

impl<'a> Task<'a> {
    pub(crate) fn new(source: &'a Source, target: &'a dyn Target, arch: &'a str) -> Self {
        let backend = language(source.kind).map(|_| (target, arch));
        Self {
            backend,
            ..Self::of_compiled(source)
        }
    }

    pub(crate) fn of_compiled(source: &'a Source) -> Self {
        Self {
            source,
            backend: None,
            plan: None,
            is_literal: false,
        }
    }

    /// Whether it takes a child, and not just the reading of a file.
    pub fn is_slow(&self) -> bool {
        !matches!(self.source.kind, SourceKind::LlvmText | SourceKind::Ptx)
    }

    /// Does it.
    pub fn run(self) -> Result<Translation, Error> {
        match self.backend {
            Some((target, arch)) => translate(self.source, target, arch),
            None => translate_compiled(self),
        }
    }
}

/// Turns a source into IR. `target` and `arch` matter only to sources that clang compiles.
pub fn translate(source: &Source, target: &dyn Target, arch: &str) -> Result<Translation, Error> {
    let Some(language) = language(source.kind) else {
        return translate_compiled(Task::of_compiled(source));
    };
    let (ir, inputs) = clang::compile(source, &read(source)?, language, target, arch)?;
    Ok(Translation {
        inputs,
        ..Translation::new(source, ir)
    })
}

/// Turns a source that some compiler has already made into IR.
fn translate_compiled(task: Task) -> Result<Translation, Error> {
    let source = task.source;
    if source.kind == SourceKind::Hsaco {
        return Err(Error::in_source(
            source,
            "AMDGCN code objects can be run on their own device but not fused; \
             give the kernels as source, LLVM IR or SPIR-V",
        ));
    }
    if let Some(option) = source.options.first() {
        let problem = format!("it is compiled already, so the option `{option}` can do nothing");
        return Err(Error::in_source(source, problem));
    }
    let bytes = read(source)?;
    let ir = match source.kind {
        SourceKind::SpirV => binary::read_spirv(source, &bytes)?,
        SourceKind::Ptx => ptx::raise(source, &bytes, task.plan, task.is_literal)?,
        // LLVM goes by the first bytes, whatever the file is called.
        _ if binary::is_bitcode(&bytes) => binary::read_bitcode(source, &bytes)?,
        SourceKind::Bitcode => return Err(Error::in_source(source, "it is not LLVM bitcode")),
        _ => without_mark(&bytes).to_vec(),
    };
    Ok(Translation::new(source, ir))
}

/// The language of a source that clang compiles.
pub(crate) fn language(kind: SourceKind) -> Option<Language> {
    match kind {
        SourceKind::OpenCl => Some(Language::OpenCl),
        SourceKind::Cuda => Some(Language::Cuda),
        SourceKind::Hip => Some(Language::Hip),
        _ => None,
    }
}

/// What messages call a source.
pub(crate) fn label(source: &Source) -> String {
    match &source.content {
        Content::File(path) => path.display().to_string(),
        Content::Memory(_) => source.name.clone(),
    }
}

/// Text without its byte-order mark.
pub(crate) fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

pub(crate) fn read(source: &Source) -> Result<Vec<u8>, Error> {
    let bytes = source.bytes().map(Cow::into_owned);
    bytes.map_err(|error| fusion_core::Error::BadInput(error.to_string()).into())
}
