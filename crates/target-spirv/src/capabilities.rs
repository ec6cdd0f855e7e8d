//! Asking a device for no more than the code needs.
//!
//! Every OpenCL device with 64-bit addresses has Int8, Int16, Int64, Linkage, Vector16 and
//! Float16Buffer. Float16, Float64, GenericPointer and all extensions are optional.

use fusion_core::Error;
use fusion_core::backend::{call_named, listed, outside_calls, replace_call, starts_with_any};
use fusion_core::opencl::{declared_symbol, subgroup_size};
use fusion_llvm::{Builder, CallingConvention, Function, Module, Opcode, Type, TypeKind, Value};
use fusion_spirv::{Binary, op};

use crate::arch::{Arch, SPACES};
use crate::{builtins, halves};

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
            let mut generic = call.arguments().pop();
            replace_call(call, replacement);
            while let Some(unused) =
                generic.filter(|it| it.is_instruction() && it.users().is_empty())
            {
                generic = unused.is(Opcode::GetElementPtr).then(|| unused.operand(0));
                unused.erase();
            }
        }
    }
}

fn with_named_space<'ctx>(module: &Module<'ctx>, call: Value<'ctx>) -> Option<Value<'ctx>> {
    let (symbol, mut arguments) = (declared_symbol(call)?, call.arguments());
    builtins::builtin(&symbol).filter(|it| listed(SECOND_RESULTS, &it.name))?;
    let pointer = arguments.last_mut()?;
    let is_generic = pointer.ty().address_space() == Some(SPACES.generic);
    let (before, after) = symbol
        .split_once(&halves::qualifier(*pointer)?)
        .filter(|_| is_generic)?;
    let builder = &module.build_before(call);
    *pointer = in_named_space(builder, *pointer)?;
    let symbol = format!("{before}{}{after}", halves::qualifier(*pointer)?);
    let convention = CallingConvention::SPIR_FUNCTION;
    Some(call_named(
        builder,
        &symbol,
        convention,
        call.ty(),
        &arguments,
    ))
}

/// The same address as a generic pointer's, in the space that it was cast from.
fn in_named_space<'ctx>(builder: &Builder<'_, 'ctx>, pointer: Value<'ctx>) -> Option<Value<'ctx>> {
    match pointer.opcode()? {
        Opcode::AddrSpaceCast => Some(pointer.operand(0)),
        Opcode::GetElementPtr => {
            let (base, ty) = (
                in_named_space(builder, pointer.operand(0))?,
                pointer.source_element_type(),
            );
            Some(builder.element_pointer(
                ty,
                base,
                &pointer.operands()[1..],
                pointer.is_in_bounds(),
            ))
        }
        _ => None,
    }
}

/// Fails if the kernels need a later version, on which the backend would abort or say nothing.
pub(crate) fn refuse_newer(module: &Module, arch: &Arch) -> Result<(), Error> {
    const NON_UNIFORM: &str = "
        GroupNonUniform sub_group_ballot sub_group_broadcast_first sub_group_clustered_
        sub_group_elect sub_group_inverse_ballot sub_group_non_uniform_ sub_group_shuffle";
    let refuse = |what: &str, version: &str| match arch.reaches(version) {
        true => Ok(()),
        false => Err(Error::Unsupported(format!(
            "{what} needs the SPIR-V version {version}, but the architecture is `{arch}`"
        ))),
    };
    for function in module.functions() {
        if subgroup_size(function).is_some() {
            refuse("a stated sub-group size", "v1.1")?;
        }
        let symbol = function.name();
        let name = builtins::instruction(&symbol).map(str::to_owned);
        let name = name.or_else(|| Some(builtins::builtin(&symbol)?.name));
        if let Some(name) =
            name.filter(|it| function.is_declaration() && starts_with_any(NON_UNIFORM, it))
        {
            refuse(&format!("`{name}`"), "v1.3")?;
        }
    }
    Ok(())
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
pub(crate) fn trim(binary: &Binary, arch: &Arch, has_halves: bool) -> Result<Binary, Error> {
    let lacks = |ty: &str, extension: &str| {
        Error::Unsupported(format!(
            "the kernels compute with `{ty}`, but `{arch}` is for a device without {extension}"
        ))
    };
    let mut kept = binary.header();
    for (opcode, operands) in binary.instructions() {
        match (opcode, operands) {
            (op::CAPABILITY, [FLOAT16]) if !has_halves => {}
            (op::CAPABILITY, [FLOAT16]) if arch.fp16 == Some(false) => {
                return Err(lacks("half", "cl_khr_fp16"));
            }
            (op::CAPABILITY, [FLOAT64]) if arch.fp64 == Some(false) => {
                return Err(lacks("double", "cl_khr_fp64"));
            }
            (op::EXTENSION, name) if fusion_spirv::string(name) == WRAP_EXTENSION => {}
            _ => kept.push(opcode, operands),
        }
    }
    Ok(kept)
}
