//! Asking a device for no more than the code needs.
//!
//! Every OpenCL device with 64-bit addresses has Int8, Int16, Int64, Linkage, Vector16 and
//! Float16Buffer. Float16, Float64, GenericPointer and all extensions are optional.

use fusion_core::Error;
use fusion_core::backend::{call_named, listed, outside_calls, replace_call};
use fusion_core::opencl::declared_symbol;
use fusion_llvm::{CallingConvention, Function, Module, Opcode, Type, TypeKind, Value};

use crate::arch::{Arch, SPACES};
use crate::{binary, builtins, halves};

const OP_EXTENSION: u32 = 10;
const OP_CAPABILITY: u32 = 17;
const FLOAT16: u32 = 9;
const FLOAT64: u32 = 10;

/// SPIR-V has had its decorations since version 1.4, but the backend declares it all the same.
pub(crate) const WRAP_EXTENSION: &str = "SPV_KHR_no_integer_wrap_decoration";

/// The functions whose last argument points at a second result.
const SECOND_RESULTS: &str = "fract frexp lgamma_r modf remquo sincos";

/// Gives these their pointers in named address spaces. kfuse compiles OpenCL C with the generic
/// address space, and clang then picks that overload for every pointer.
pub(crate) fn avoid_generic_pointers<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    for call in outside_calls(function) {
        if let Some(replacement) = with_named_space(module, call) {
            let generic = call.arguments().pop();
            replace_call(call, replacement);
            if let Some(unused) = generic.filter(|it| it.is_instruction() && it.users().is_empty())
            {
                unused.erase();
            }
        }
    }
}

fn with_named_space<'ctx>(module: &Module<'ctx>, call: Value<'ctx>) -> Option<Value<'ctx>> {
    let (symbol, mut arguments) = (declared_symbol(call)?, call.arguments());
    builtins::builtin(&symbol).filter(|it| listed(SECOND_RESULTS, &it.name))?;
    let pointer = arguments.last_mut()?;
    let generic = halves::qualifier(*pointer)?;
    if pointer.ty().address_space() != Some(SPACES.generic)
        || pointer.opcode() != Some(Opcode::AddrSpaceCast)
    {
        return None;
    }
    *pointer = pointer.operand(0);
    let (before, after) = symbol.split_once(&generic)?;
    let symbol = format!("{before}{}{after}", halves::qualifier(*pointer)?);
    let (builder, convention) = (module.build_before(call), CallingConvention::SPIR_FUNCTION);
    Some(call_named(
        &builder,
        &symbol,
        convention,
        call.ty(),
        &arguments,
    ))
}

/// Whether any value is a half or holds one. Pointing at halves needs only Float16Buffer.
pub(crate) fn has_half_values(module: &Module) -> bool {
    let in_function = |function: Function| {
        let instructions = function.instructions();
        let operands = instructions.iter().flat_map(|it| it.operands());
        let mut values = operands
            .chain(function.params())
            .chain(function.instructions());
        values.any(|it| holds_half(it.ty()))
    };
    let mut initializers = module
        .globals()
        .into_iter()
        .filter_map(|it| it.initializer());
    module.definitions().into_iter().any(in_function)
        || initializers.any(|it| holds_half(it.ty()) && !it.is_undefined())
}

fn holds_half(ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Half => true,
        TypeKind::Vector(element, _) | TypeKind::Array(element, _) => holds_half(element),
        TypeKind::Struct(fields) => fields.into_iter().any(holds_half),
        _ => false,
    }
}

/// Removes what the backend declares without need, and refuses what the architecture lacks.
pub(crate) fn trim(words: &[u32], arch: &Arch, has_halves: bool) -> Result<Vec<u32>, Error> {
    let lacks = |ty: &str, extension: &str| {
        Error::Unsupported(format!(
            "the kernels compute with `{ty}`, but `{arch}` is for a device without {extension}"
        ))
    };
    let mut kept: Vec<_> = words.iter().copied().take(binary::HEADER).collect();
    for (opcode, operands) in binary::instructions(words) {
        match (opcode, operands) {
            (OP_CAPABILITY, [FLOAT16]) if !has_halves => {}
            (OP_CAPABILITY, [FLOAT16]) if !arch.has_fp16 => {
                return Err(lacks("half", "cl_khr_fp16"));
            }
            (OP_CAPABILITY, [FLOAT64]) if !arch.has_fp64 => {
                return Err(lacks("double", "cl_khr_fp64"));
            }
            (OP_EXTENSION, name) if binary::string(name) == WRAP_EXTENSION => {}
            _ => {
                kept.push((operands.len() as u32 + 1) << 16 | opcode);
                kept.extend(operands);
            }
        }
    }
    Ok(kept)
}
