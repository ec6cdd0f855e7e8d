//! One source of any kind to LLVM IR.

use std::borrow::Cow;
use std::path::PathBuf;

use fusion_core::{Language, Target};
use fusion_llvm::{Context, Module};
use fusion_plan::{Content, Source, SourceKind};

use crate::{Error, binary, clang};

/// A source as LLVM IR, still as it was written.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Translation {
    /// IR text, or bitcode that this version of LLVM wrote.
    pub ir: Vec<u8>,
    /// The files that the source included, but for the compiler's and the system's own.
    pub includes: Vec<PathBuf>,
    /// What a launch's `source` key calls it.
    pub(crate) name: String,
    /// What messages call it.
    pub(crate) label: String,
}

impl Translation {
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

    pub(crate) fn error(&self, problem: impl ToString) -> Error {
        Error::Source {
            name: self.label.clone(),
            problem: problem.to_string(),
        }
    }
}

/// Turns a source into IR. `target` and `arch` matter only to sources that clang compiles.
pub fn translate(source: &Source, target: &dyn Target, arch: &str) -> Result<Translation, Error> {
    let Some(language) = language(source.kind) else {
        return translate_compiled(source);
    };
    let (ir, includes) = clang::compile(source, &read(source)?, language, target, arch)?;
    Ok(translation(source, ir, includes))
}

/// Turns a source that some compiler has already made into IR.
pub(crate) fn translate_compiled(source: &Source) -> Result<Translation, Error> {
    if matches!(source.kind, SourceKind::Ptx | SourceKind::Hsaco) {
        return Err(Error::in_source(
            source,
            "PTX and AMDGCN code objects can be run on their own device but not fused; \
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
        // LLVM goes by the first bytes, whatever the file is called.
        _ if binary::is_bitcode(&bytes) => binary::read_bitcode(source, &bytes)?,
        SourceKind::Bitcode => return Err(Error::in_source(source, "it is not LLVM bitcode")),
        _ => without_mark(&bytes).to_vec(),
    };
    Ok(translation(source, ir, Vec::new()))
}

fn translation(source: &Source, ir: Vec<u8>, includes: Vec<PathBuf>) -> Translation {
    Translation {
        ir,
        includes,
        name: source.name.clone(),
        label: label(source),
    }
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
