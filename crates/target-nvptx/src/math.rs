//! Choosing and linking math functions.
//!
//! libdevice is preferred, since it uses the hardware's own instructions. libclc has the rest of
//! OpenCL C, and stands in for libdevice if that is absent or promises less than OpenCL does.

use std::path::Path;

use fusion_core::backend::{self, undefined};
use fusion_core::opencl::{self, Precision};
use fusion_core::{Error, Tool};
use fusion_llvm::{Function, Machine, Module, Value};

use crate::builtins::builtin;
use crate::raise::answer_reflection;
use crate::toolkit;

/// Where libdevice misses OpenCL's bounds. Its `powi` multiplies, so the error grows with the
/// power, and its `remquo` gives three bits of the quotient, not seven.
const LOOSE: &str = "pown remquo";

/// Unlike the `nvidiacl` flavour, this one needs nothing from libdevice.
pub(crate) fn libclc() -> Tool {
    backend::libclc("libclc-nvptx", "nvptx64--.bc")
}

pub(crate) fn libdevice() -> Tool {
    let files = toolkit::folders().map(|toolkit| toolkit.join("nvvm/libdevice/libdevice.10.bc"));
    Tool::among(
        "libdevice",
        "CUDA's math functions, and faster math for OpenCL C",
        files,
    )
}

pub(crate) fn link(module: &Module, machine: &Machine, arch: &str) -> Result<(), Error> {
    let libdevice = libdevice();
    let has_libdevice = libdevice.path.is_some();
    let wants = |start: &str| {
        undefined(module)
            .iter()
            .any(|it| it.name().starts_with(start))
    };
    let mut linked = false;
    opencl::widen_halves(module);
    // libclc's own functions call intrinsics that need a library in turn.
    for _ in 0..2 {
        opencl::respell_math(module, builtin, |call, name, precision| {
            let is_own = call
                .callee()
                .is_some_and(|it| it.name().starts_with("__nv_"));
            // `llvm.powi` promises no more than libdevice does.
            let is_strict = backend::listed(LOOSE, name) && !is_intrinsic(call);
            if name == "round" && is_intrinsic(call) || is_own && has_libdevice {
                None
            } else if has_libdevice && !is_strict {
                Some(libdevice_symbol(name, precision))
            } else {
                Some(opencl::symbol(
                    name.trim_start_matches("native_"),
                    precision,
                ))
            }
        });
        if wants("_Z") {
            let libclc = libclc();
            opencl::link_math(module, machine, libclc.require("install libclc-22")?)?;
            linked = true;
        }
    }
    if wants("__nv_") {
        link_libdevice(module, machine, libdevice.require(LIBDEVICE_ADVICE)?, arch)?;
        linked = true;
    }
    if linked {
        backend::inline_libraries(module, machine)?;
    }
    Ok(())
}

const LIBDEVICE_ADVICE: &str = "install the CUDA toolkit and set CUDA_PATH to it (the Python \
    package nvidia-cuda-nvcc-cu12 is enough: its folder is nvidia/cuda_nvcc)";

fn link_libdevice(
    module: &Module,
    machine: &Machine,
    path: &Path,
    arch: &str,
) -> Result<(), Error> {
    backend::link_library(module, machine, path, |_| true)?;
    answer_reflection(module, arch);
    Ok(())
}

fn is_intrinsic(call: Value) -> bool {
    call.callee().is_some_and(Function::is_intrinsic)
}

fn libdevice_symbol(name: &str, precision: Precision) -> String {
    let plain = match name.trim_start_matches("native_") {
        "pown" => "powi",
        plain => plain,
    };
    let is_fast = name.starts_with("native_") && !backend::listed("exp2 rsqrt", plain);
    match precision {
        Precision::Single if is_fast => format!("__nv_fast_{plain}f"),
        Precision::Single => format!("__nv_{plain}f"),
        Precision::Double => format!("__nv_{plain}"),
    }
}
