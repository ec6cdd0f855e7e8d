//! Generating the binary module.
//!
//! LLVM 22's backend is reliable once per process, so each module gets a fresh `llc`.

use fusion_core::backend::{self, Standby};
use fusion_core::{Effect, Error};
use fusion_llvm::{Module, Value};
use fusion_spirv::{Binary, op};

use crate::arch::{self, Arch};
use crate::capabilities::{self, WRAP_EXTENSION};
use crate::{builtins, drivers, initializers, spell};

pub(crate) static LLC: Standby = Standby::llc();

/// A module declares only those of these that it uses.
const EXTENSIONS: &str = "+SPV_EXT_shader_atomic_float_add,+SPV_EXT_shader_atomic_float16_add,\
    +SPV_EXT_shader_atomic_float_min_max,+SPV_INTEL_subgroups,+SPV_KHR_float_controls";

fn arguments(arch: &Arch) -> Vec<String> {
    let mut extensions = EXTENSIONS.to_owned();
    // The decorations are only hints, and not worth an extension.
    if arch.reaches("v1.4") {
        extensions += &format!(",+{WRAP_EXTENSION}");
    }
    vec![
        format!("-mtriple={}", arch.triple()),
        format!("--spirv-ext={extensions}"),
        // The driver optimizes. LLVM's passes for real machines would only hide the indices from it.
        "-O0".to_owned(),
        "-filetype=obj".to_owned(),
    ]
}

pub(crate) fn expect(arch: &Arch) {
    LLC.expect(&arguments(arch));
}

pub(crate) fn emit(module: &Module, arch: &Arch) -> Result<Vec<u8>, Error> {
    backend::refuse_constant_casts(module, arch::SPACES)?;
    capabilities::refuse_newer(module, arch)?;
    drivers::avoid_faults(module);
    spell::for_backend(module);
    let holds_pointers = initializers::prepare(module)?;
    let code = LLC.run(&arguments(arch), &module.to_bitcode())?;
    let mut binary = Binary::read(&code).map_err(|error| Error::Tool {
        name: LLC.tool().name,
        problem: format!("wrote a module that cannot be read: {error}"),
    })?;
    // What the backend does not know becomes an import. Drivers resolve only OpenCL C's own.
    let unknown = imports(&binary).filter(|symbol| {
        let calls = module.function(symbol).map(|function| function.calls());
        let is_unknown = |&call: &Value| builtins::effect(call) == Effect::Unknown;
        calls.map_or(module.global(symbol).is_some(), |calls| {
            calls.iter().any(is_unknown)
        })
    });
    backend::refuse_undefined("spirv", unknown)?;
    if holds_pointers {
        binary = initializers::mend(&binary)?;
    }
    Ok(capabilities::trim(&binary, arch, capabilities::has_half_values(module))?.to_bytes())
}

/// The names that a module's `LinkageAttributes` decorations import.
fn imports(binary: &Binary) -> impl Iterator<Item = String> {
    const LINKAGE: u32 = 41;
    const IMPORT: u32 = 1;
    binary
        .instructions()
        .filter_map(|instruction| match instruction {
            (op::DECORATE, [_, LINKAGE, name @ .., IMPORT]) => Some(fusion_spirv::string(name)),
            _ => None,
        })
}
