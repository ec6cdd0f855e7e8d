//! Loading, from a source's bytes to a kernel in the linked module.

mod backend;
mod compiled;
mod link;
mod opencl;
mod template;

use fusion_frontend::{Backend, Error, Program, choose_backend};
use fusion_llvm::Context;
use fusion_plan::{Source, SourceKind};
use {target_amdgcn as _, target_nvptx as _, target_spirv as _};

fn load<'ctx>(context: &'ctx Context, sources: &[Source]) -> Result<Program<'ctx>, Error> {
    let Backend { target, arch } = choose_backend(sources, None, None)?;
    Program::load(context, sources, target, &arch)
}

/// The message for sources that are at fault.
fn refusal(sources: &[Source]) -> String {
    let error = load(&Context::new(), sources).err().expect("an error");
    assert!(error.is_bad_input(), "{error}");
    error.to_string()
}

fn opencl(name: &str, text: &str) -> Source {
    Source::from_memory(name, SourceKind::OpenCl, text)
}

fn nvptx(name: &str, text: &str) -> Source {
    let text = format!("target triple = \"nvptx64-nvidia-cuda\"\n{text}");
    Source::from_memory(name, SourceKind::LlvmText, text)
}

fn example(path: &str) -> Source {
    Source::from_file(format!(
        "{}/../../examples/{path}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}
