//! Generating the binary module.
//!
//! LLVM 22's backend is reliable once per process, so each module gets a fresh `llc`.

use fusion_core::backend::{self, Standby};
use fusion_core::{Effect, Error};
use fusion_llvm::{Module, Value};

use crate::{arch, builtins, gathers, spell};

pub(crate) static LLC: Standby = Standby::llc();

/// A module declares only those of these that it uses.
const EXTENSIONS: &str = "+SPV_EXT_shader_atomic_float_add,+SPV_EXT_shader_atomic_float16_add,\
    +SPV_EXT_shader_atomic_float_min_max,+SPV_INTEL_subgroups,+SPV_KHR_no_integer_wrap_decoration";

fn arguments(arch: &str) -> Result<Vec<String>, Error> {
    Ok(vec![
        format!("-mtriple={}", arch::triple(arch)?),
        format!("--spirv-ext={EXTENSIONS}"),
        // The driver optimizes. LLVM's passes for real machines would only hide the indices from it.
        "-O0".to_owned(),
        "-filetype=obj".to_owned(),
    ])
}

pub(crate) fn expect(arch: &str) {
    if let Ok(arguments) = arguments(arch) {
        LLC.expect(&arguments);
    }
}

pub(crate) fn emit(module: &Module, arch: &str) -> Result<Vec<u8>, Error> {
    gathers::widen(module);
    spell::for_backend(module);
    let code = LLC.run(&arguments(arch)?, &module.to_bitcode())?;
    // What the backend does not know becomes an import. Drivers resolve only OpenCL C's own.
    let unknown = imports(&code).into_iter().filter(|symbol| {
        let calls = module.function(symbol).map(|function| function.calls());
        let is_unknown = |&call: &Value| builtins::effect(call) == Effect::Unknown;
        calls.map_or(module.global(symbol).is_some(), |calls| {
            calls.iter().any(is_unknown)
        })
    });
    backend::refuse_undefined("spirv", unknown)?;
    Ok(code)
}

/// The names that a module's `LinkageAttributes` decorations import.
fn imports(code: &[u8]) -> Vec<String> {
    const DECORATE: u32 = 71;
    const LINKAGE: u32 = 41;
    const IMPORT: u32 = 1;
    let words: Vec<_> = (code.as_chunks().0.iter())
        .map(|&word| u32::from_le_bytes(word))
        .collect();
    let (mut rest, mut names) = (words.get(5..).unwrap_or_default(), Vec::new());
    while let Some((instruction, after)) =
        (rest.first()).and_then(|first| rest.split_at_checked((first >> 16).max(1) as usize))
    {
        if let [first, _, LINKAGE, name @ .., IMPORT] = instruction
            && first & 0xffff == DECORATE
        {
            let bytes: Vec<_> = name.iter().flat_map(|word| word.to_le_bytes()).collect();
            names.push(
                String::from_utf8_lossy(&bytes)
                    .trim_end_matches('\0')
                    .to_owned(),
            );
        }
        rest = after;
    }
    names
}
