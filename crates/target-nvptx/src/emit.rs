//! Linking math and generating PTX.
//!
//! libdevice is preferred wherever it has a function, since it uses the hardware's own
//! instructions. libclc has the rest of OpenCL C, and stands in for libdevice if that is absent.

use std::env;
use std::path::{Path, PathBuf};

use fusion_core::backend::{self, Standby, call_named, undefined};
use fusion_core::opencl::{self, Precision};
use fusion_core::{Error, Tool};
use fusion_llvm::{CallingConvention, Function, Machine, Module, Opcode, Value};

use crate::arch::{self, SPACES};
use crate::builtins::builtin;
use crate::raise::answer_reflection;

pub(crate) static LLC: Standby = Standby::llc();

/// What the driver supplies when it loads a module.
const SYSTEM_CALLS: &str = "vprintf malloc free __assertfail";

/// Unlike the `nvidiacl` flavour, this one needs nothing from libdevice.
pub(crate) fn libclc() -> Tool {
    backend::libclc("libclc-nvptx", "nvptx64--.bc")
}

pub(crate) fn libdevice() -> Tool {
    let named = ["CUDA_PATH", "CUDA_HOME"]
        .into_iter()
        .filter_map(env::var_os);
    let ptxas = Tool::program("ptxas", "")
        .path
        .and_then(|it| it.canonicalize().ok());
    let beside_ptxas = ptxas.and_then(|it| Some(it.ancestors().nth(2)?.to_owned()));
    let downloaded = std::iter::once_with(Tool::download_prefixes)
        .flatten()
        .flat_map(|prefix| {
            let pythons = Tool::folders_in(&prefix.join("lib")).into_iter();
            pythons
                .map(|it| it.join("site-packages/nvidia/cuda_nvcc"))
                .chain([prefix])
        });
    let toolkits = (named.map(PathBuf::from).chain(beside_ptxas))
        .chain(["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"].map(PathBuf::from))
        .chain(downloaded);
    let files = toolkits.map(|toolkit| toolkit.join("nvvm/libdevice/libdevice.10.bc"));
    Tool::among(
        "libdevice",
        "CUDA's math functions, and faster math for OpenCL C",
        files,
    )
}

fn arguments(arch: &str) -> Result<Vec<String>, Error> {
    Ok(vec![
        format!("-mtriple={}", arch::TRIPLE),
        format!("-mattr={}", arch::features(arch)?),
        format!("-mcpu={arch}"),
    ])
}

pub(crate) fn expect(arch: &str) {
    if let Ok(arguments) = arguments(arch) {
        LLC.expect(&arguments);
    }
}

pub(crate) fn emit(module: &Module, machine: &Machine, arch: &str) -> Result<Vec<u8>, Error> {
    let contracts = backend::allows_contraction(module);
    backend::refuse_constant_casts(module, SPACES)?;
    lower_printf(module)?;
    link_math(module, machine, arch)?;
    let missing = undefined(module).into_iter().map(Function::name);
    backend::refuse_undefined(
        "nvptx",
        missing.filter(|it| !backend::listed(SYSTEM_CALLS, it)),
    )?;
    let code = LLC.run(&arguments(arch)?, &module.to_bitcode())?;
    Ok(if contracts {
        code
    } else {
        round_products(&code)
    })
}

/// `ptxas` may fuse a product that states no rounding into a sum. LLVM always states it, but the
/// inline assembly in CUDA's headers for `half` does not.
fn round_products(code: &[u8]) -> Vec<u8> {
    let mut text = String::from_utf8_lossy(code).into_owned();
    for rest in ["f16", "bf16", "f32", "f64", "ftz.f"] {
        text = text.replace(&format!("mul.{rest}"), &format!("mul.rn.{rest}"));
    }
    text.into_bytes()
}

fn link_math(module: &Module, machine: &Machine, arch: &str) -> Result<(), Error> {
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
            if is_native(call, name) || is_own && has_libdevice {
                None
            } else if has_libdevice {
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

/// Whether the backend expands an intrinsic well by itself.
fn is_native(call: Value, name: &str) -> bool {
    name == "round" && call.callee().is_some_and(Function::is_intrinsic)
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

/// OpenCL's `printf` as the driver's `vprintf`, which takes its arguments in a struct.
fn lower_printf(module: &Module) -> Result<(), Error> {
    let ir = module.ir();
    let printf = module.function("printf").filter(|it| it.is_declaration());
    for call in printf.into_iter().flat_map(Function::calls) {
        let builder = &module.build_before(call);
        let is_scalar = |value: Value<'_>| value.ty().scalar() == value.ty();
        if !call.arguments().into_iter().all(is_scalar) {
            return Err(Error::Unsupported(
                "CUDA's `printf` cannot print vectors".to_owned(),
            ));
        }
        let values = call.arguments().into_iter().map(|value| match value.ty() {
            ty if ty.address_space().is_some() => builder.to_space(value, SPACES.generic),
            ty if ty.is_float() => builder.cast(Opcode::FPExt, value, ir.double()),
            _ => value,
        });
        let values: Vec<_> = values.collect();
        let Some((&format, values)) = values.split_first().filter(|_| call.ty() == ir.int(32))
        else {
            continue;
        };
        let ty = ir.structure(&values.iter().map(|it| it.ty()).collect::<Vec<_>>());
        let slot = module
            .build_at_start(call.block().function().entry())
            .alloca(ty, 8);
        for (index, &value) in values.iter().enumerate() {
            let field = builder.element_pointer(ty, slot, &[ir.i32(0), ir.i32(index as u32)], true);
            builder.store(value, field, module.layout().alignment(value.ty()));
        }
        let count = call_named(
            builder,
            "vprintf",
            CallingConvention::C,
            call.ty(),
            &[format, slot],
        );
        // OpenCL's gives 0 or -1, where this gives the number of arguments or less than 0.
        call.replace_and_erase(builder.binary(Opcode::AShr, count, ir.i32(31)));
    }
    Ok(())
}
