//! What the caller, the device and the sources each say about the architecture to compile for.
//!
//! The front end gathers an [`ArchRequest`] without understanding it, and the target answers with
//! an [`ArchChoice`] that honours all of it, or with an error that names who disagrees.

use crate::{Error, Language};

/// All that bears on the choice of an architecture.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ArchRequest<'a> {
    /// The one that the caller names. It overrides those that the sources name.
    pub stated: Option<&'a str>,
    /// The version of AMD's code objects that the caller names.
    pub code_object_version: Option<u32>,
    /// That of the device which is to run the code.
    pub device: Option<&'a str>,
    pub sources: &'a [SourceArch<'a>],
}

/// What one source says about its architecture.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct SourceArch<'a> {
    /// What messages call the source.
    pub name: &'a str,
    /// Its language, if clang is yet to compile it.
    pub language: Option<Language>,
    /// The architectures that it names, any of which will do. They may be another target's.
    pub archs: &'a [String],
    /// Its options that start with `-m`, in order.
    pub options: &'a [String],
    /// Its IR, if it is compiled already.
    pub ir: Option<&'a [u8]>,
}

/// The answer to an [`ArchRequest`].
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct ArchChoice {
    /// The architecture of the output.
    pub arch: String,
    /// The one for which clang compiles each source.
    pub sources: Vec<String>,
}

impl ArchRequest<'_> {
    /// One architecture for the output and for every source.
    pub fn all_for(&self, arch: impl ToString) -> ArchChoice {
        ArchChoice {
            arch: arch.to_string(),
            sources: vec![arch.to_string(); self.sources.len()],
        }
    }

    /// Fails if the caller names a code object version, for a target that has none.
    pub fn refuse_code_object_version(&self, target: &str) -> Result<(), Error> {
        match self.code_object_version {
            None => Ok(()),
            Some(_) => Err(Error::BadInput(format!(
                "a code object version is for the amdgcn target, not for {target}"
            ))),
        }
    }
}
