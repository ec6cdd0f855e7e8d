//! Turns kernel sources into LLVM IR for kfuse.
//!
//! This crate is a part of `kfuse`, and its interface may change in any release. Depend on `kfuse`.
//!
//! [`choose_backend`] says which target a plan's sources are for, [`translate`] turns one source
//! into IR, and a [`Program`] links all of them into one module and finds its kernels by name.
//! Whatever could end the process on bad input runs in a child: clang, the first reading of
//! bitcode, and the SPIR-V translator.

mod backend;
mod binary;
mod clang;
mod error;
mod excerpt;
mod headers;
mod inputs;
mod link;
mod nvidia;
mod options;
mod parallel;
mod program;
mod ptx;
mod signature;
mod template;
mod translate;
mod unloaded;
mod variables;

pub use backend::{Backend, choose_and_translate, choose_backend, target_named};
#[doc(hidden)]
pub use backend::{Demands, choose_and_translate_for};
pub use binary::is_bitcode;
pub use error::Error;
pub use inputs::Inputs;
pub use program::{Kernel, Program};
pub use template::plan_template;
pub use translate::{Task, Translation, translate};
#[doc(hidden)]
pub use unloaded::{Loads, without_unloaded};
#[doc(hidden)]
pub use variables::sources_to_translate;

/// The outside programs that the front ends use, and whether they are there.
pub fn tools() -> Vec<fusion_core::Tool> {
    vec![
        clang::tool(),
        binary::bitcode_reader(),
        binary::spirv_translator(),
        headers::sdk(fusion_core::Language::Cuda),
        headers::sdk(fusion_core::Language::Hip),
    ]
}
