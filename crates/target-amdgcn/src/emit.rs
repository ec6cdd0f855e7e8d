//! Linking math, and generating and linking the code object.
//!
//! OpenCL C's math comes from libclc. HIP's comes from ROCm's device libraries, and libclc stands
//! in for what it can if those are absent.

use std::env;
use std::path::PathBuf;

use fusion_core::backend::{self, Standby, listed, undefined};
use fusion_core::opencl::{self, Precision};
use fusion_core::{Error, Tool};
use fusion_llvm::{Function, Machine, Module, Value};

use crate::builtins::builtin;
use crate::id::Id;
use crate::raise::define_controls;
use crate::{arch, printf};

pub(crate) static LLC: Standby = Standby::llc();
pub(crate) static LLD: Standby = Standby::new("ld.lld", "linking AMD code objects", "lld-22");

pub(crate) fn libclc() -> Tool {
    backend::libclc("libclc-amdgcn", "amdgcn-amd-amdhsa.bc")
}

/// The folder of `ocml.bc` and `ockl.bc`.
pub(crate) fn device_libraries() -> Tool {
    let named = ["ROCM_PATH", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(env::var_os);
    let prefixes = (named.map(PathBuf::from).chain(["/opt/rocm".into()]))
        .chain(fusion_tools::llvm_prefixes())
        .chain(fusion_tools::download_prefixes());
    let folders =
        prefixes.flat_map(|it| [it.join("amdgcn/bitcode"), it.join("lib/amdgcn/bitcode")]);
    Tool::among(
        "rocm-device-libs",
        "HIP's math functions, and the SDK's printf",
        folders,
    )
}

fn llc_arguments(id: &Id) -> Vec<String> {
    vec![
        format!("-mtriple={}", arch::TRIPLE),
        format!("-mcpu={}", id.processor),
        format!("-mattr={}", id.llvm_features()),
        "-filetype=obj".to_owned(),
    ]
}

fn lld_arguments() -> [String; 6] {
    [
        "-shared",
        "--no-undefined",
        "--threads=1",
        "/dev/stdin",
        "-o",
        "-",
    ]
    .map(String::from)
}

pub(crate) fn expect(id: &Id) {
    LLC.expect(&llc_arguments(id));
    LLD.expect(&lld_arguments());
}

pub(crate) fn emit(module: &Module, machine: &Machine, id: &Id) -> Result<Vec<u8>, Error> {
    LLD.expect(&lld_arguments());
    let printed = printf::lower(module, machine)?;
    if link_math(module, machine)? || printed {
        define_controls(module, id);
        backend::inline_libraries(module, machine)?;
    }
    backend::refuse_undefined("amdgcn", undefined(module).into_iter().map(Function::name))?;
    // A hidden declaration becomes a symbol even if nothing uses it.
    backend::prune(module);
    // Otherwise every kernel asks the runtime for every input that there is.
    module.run_passes("amdgpu-attributor", Some(machine))?;
    let object = LLC.run(&llc_arguments(id), &module.to_bitcode())?;
    LLD.run(&lld_arguments(), &object)
}

fn wants(module: &Module, start: &str) -> bool {
    undefined(module)
        .iter()
        .any(|function| function.name().starts_with(start))
}

/// Whether it linked anything.
fn link_math(module: &Module, machine: &Machine) -> Result<bool, Error> {
    let rocm = device_libraries();
    opencl::respell_math(module, builtin, |call, name, precision| {
        let is_own = call
            .callee()
            .is_some_and(|it| it.name().starts_with("__ocml_"));
        let plain = name.trim_start_matches("native_");
        match precision {
            _ if is_own && rocm.path.is_some() => None,
            // The backend expands these as precisely as a library would, or as loosely as asked.
            Precision::Single if listed(NATIVE, name) => {
                (!is_intrinsic(call)).then(|| format!("llvm.{plain}.f32"))
            }
            _ if listed("round ldexp", name) && is_intrinsic(call) => None,
            _ => Some(opencl::symbol(plain, precision)),
        }
    });
    let mut linked = false;
    if wants(module, "_Z") {
        opencl::link_math(module, machine, libclc().require("install libclc-22")?)?;
        linked = true;
    }
    for (start, file) in [("__ocml_", "ocml.bc"), ("__ockl_", "ockl.bc")] {
        if wants(module, start) {
            let folder = rocm.require("install ROCm's device libraries and set ROCM_PATH")?;
            backend::link_library(module, machine, &folder.join(file), |_| true)?;
            linked = true;
        }
    }
    Ok(linked)
}

const NATIVE: &str = "
    exp exp2 exp10 log log2 log10 native_exp native_exp2 native_exp10 native_log native_log2
    native_log10 native_sin native_cos";

fn is_intrinsic(call: Value) -> bool {
    call.callee().is_some_and(Function::is_intrinsic)
}
