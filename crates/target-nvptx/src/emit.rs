//! Generating PTX.

use fusion_core::Error;
use fusion_core::backend::{self, Standby, call_named, undefined};
use fusion_llvm::{CallingConvention, Function, Machine, Module, Opcode, Output, Value};

use crate::arch::{self, SPACES};
use crate::version::Version;
use crate::{atomics, math, plain, stores};

pub(crate) static LLC: Standby = Standby::llc();

/// What the driver supplies when it loads a module.
const SYSTEM_CALLS: &str = "vprintf malloc free __assertfail";

fn arguments(arch: &str, version: Version) -> Vec<String> {
    vec![
        format!("-mtriple={}", arch::TRIPLE),
        format!("-mattr={}", version.feature()),
        format!("-mcpu={arch}"),
    ]
}

pub(crate) fn expect(arch: &str) {
    if let Ok(version) = Version::of_arch(arch) {
        LLC.expect(&arguments(arch, version));
    }
}

pub(crate) fn emit(module: &Module, machine: &Machine, arch: &str) -> Result<Vec<u8>, Error> {
    let contracts = backend::allows_contraction(module);
    complete(module, machine, arch)?;
    let version = Version::of_module(module, arch)?;
    let code = if plain::is_plain(module) {
        generate_here(module, arch, version)?
    } else {
        generate_in_child(&module.to_bitcode(), arch, version)?
    };
    let ptx = version.state_in(&String::from_utf8_lossy(&code), arch);
    let ptx = stores::truncate_first(&ptx);
    Ok(if contracts { ptx } else { round_products(ptx) }.into_bytes())
}

/// Supplies what `llc` lacks or would get wrong.
pub(crate) fn complete(module: &Module, machine: &Machine, arch: &str) -> Result<(), Error> {
    backend::refuse_constant_casts(module, SPACES)?;
    lower_printf(module)?;
    math::link(module, machine, arch)?;
    let missing = undefined(module).into_iter().map(Function::name);
    backend::refuse_undefined(
        "nvptx",
        missing.filter(|it| !backend::listed(SYSTEM_CALLS, it)),
    )?;
    atomics::lower(module, arch)
}

/// Gives what `llc` would, for a module that is [plain](plain::is_plain).
pub(crate) fn generate_here(
    module: &Module,
    arch: &str,
    version: Version,
) -> Result<Vec<u8>, Error> {
    let machine = Machine::like_llc(arch::TRIPLE, arch, &version.feature())?;
    Ok(machine.emit(module, Output::Assembly)?)
}

/// Runs `llc` with the lowest version, from `least` on, that has all of a module's intrinsics.
/// Only `llc` knows which that is.
pub(crate) fn generate_in_child(
    bitcode: &[u8],
    arch: &str,
    least: Version,
) -> Result<Vec<u8>, Error> {
    let run = |version| LLC.run(&arguments(arch, version), bitcode);
    match run(least) {
        Err(Error::Tool { problem, .. })
            if problem.contains("Cannot select") || problem.contains("PTX") =>
        {
            let newest = run(Version::NEWEST)?;
            Ok((least.later().find_map(|it| run(it).ok())).unwrap_or(newest))
        }
        result => result,
    }
}

/// `ptxas` may fuse a product that states no rounding into a sum. LLVM always states it, but the
/// inline assembly in CUDA's headers for `half` does not.
fn round_products(mut ptx: String) -> String {
    for rest in ["f16", "bf16", "f32", "f64", "ftz.f"] {
        ptx = ptx.replace(&format!("mul.{rest}"), &format!("mul.rn.{rest}"));
    }
    ptx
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
