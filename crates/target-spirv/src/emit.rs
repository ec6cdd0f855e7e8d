//! Generating the binary module.
//!
//! LLVM 22's backend is reliable once per process, so each module gets a fresh `llc`.

use fusion_core::backend::{self, Standby, lane_count, replace_call};
use fusion_core::{Effect, Error};
use fusion_llvm::{
    AtomicOrdering, AtomicRMWBinOp, Builder, IntPredicate, Module, Opcode, Type, TypeKind, Value,
};

use crate::arch::{self, SCOPE_NAMES, semantics};
use crate::{builtins, lower};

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
    for function in module.definitions() {
        for instruction in function.instructions() {
            let builder = &module.build_before(instruction);
            let spelled = if instruction.is_atomic() {
                spell_atomic(builder, instruction)
            } else {
                point_at_text(builder, instruction);
                spell_math(builder, instruction)
            };
            if let Some(value) = spelled {
                replace_call(instruction, value);
            }
        }
    }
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

fn mangle(ty: Type) -> Option<String> {
    let lane = match ty.scalar().kind() {
        TypeKind::Int(32) => "i",
        TypeKind::Int(64) => "l",
        TypeKind::Half => "Dh",
        TypeKind::Float => "f",
        TypeKind::Double => "d",
        _ => return None,
    };
    Some(match lane_count(ty) {
        1 => lane.to_owned(),
        lanes => format!("Dv{lanes}_{lane}"),
    })
}

/// The intrinsics that have an extended instruction which the backend does not select.
fn spell_math<'ctx>(builder: &Builder<'_, 'ctx>, call: Value<'ctx>) -> Option<Value<'ctx>> {
    let symbol = call.callee()?.name();
    let name = symbol.strip_prefix("llvm.")?.split('.').next()?;
    let arguments = backend::listed("exp10 ldexp", name).then(|| call.arguments())?;
    let types: Option<String> = arguments.iter().map(|it| mangle(it.ty())).collect();
    Some(lower::call(
        builder,
        &format!("ocl_{name}"),
        &types?,
        call.ty(),
        &arguments,
    ))
}

/// `printf` takes pointers to characters, where the backend would pass pointers to whole arrays.
fn point_at_text<'ctx>(builder: &Builder<'_, 'ctx>, call: Value<'ctx>) {
    let callee = call
        .callee()
        .and_then(|callee| builtins::builtin(&callee.name()));
    if callee.is_none_or(|callee| callee.name != "printf") {
        return;
    }
    let (zero, one) = (builder.ir().i64(0), builder.ir().i64(1));
    for (index, text) in call.arguments().into_iter().enumerate() {
        if let Some(array) = text.as_global().map(|global| global.content_type())
            && matches!(array.kind(), TypeKind::Array(..))
        {
            // As a constant, or with zeros from the start, the step would be folded away.
            let first =
                builder.instruction_for(builder.element_pointer(array, text, &[zero, one], true));
            first.set_operand(2, zero);
            call.set_operand(index, first);
        }
    }
}

/// The backend makes atomic loads and stores plain, and has its other atomics and its fences order
/// no kind of memory. It takes these calls as they are.
fn spell_atomic<'ctx>(builder: &Builder<'_, 'ctx>, access: Value<'ctx>) -> Option<Value<'ctx>> {
    let ir = builder.ir();
    let scope = SCOPE_NAMES
        .iter()
        .position(|name| access.has_sync_scope(name));
    let scope = ir.i32(scope.unwrap_or(0) as u32);
    let ordered = |order| ir.i32(order | semantics::LOCAL | semantics::GLOBAL);
    let bits = match access.ordering() {
        AtomicOrdering::Acquire => ordered(semantics::ACQUIRE),
        AtomicOrdering::Release => ordered(semantics::RELEASE),
        AtomicOrdering::AcquireRelease => ordered(semantics::ACQUIRE_RELEASE),
        AtomicOrdering::SequentiallyConsistent => ordered(semantics::SEQUENTIAL),
        _ => ir.i32(0),
    };
    let Some((index, ty)) = access.memory_operand() else {
        return Some(lower::call(
            builder,
            "MemoryBarrier",
            "jj",
            ir.void(),
            &[scope, bits],
        ));
    };
    let (pointer, letter) = (access.operand(index), mangle(ty)?);
    let space = pointer.ty().address_space()?;
    let call = |name: &str, result, operands: &[Value<'ctx>]| {
        let rest: Option<String> = operands.iter().map(|it| mangle(it.ty())).collect();
        let types = format!("PU3AS{space}{letter}ii{}", rest?);
        let arguments = [&[pointer, scope, bits], operands].concat();
        Some(lower::call(
            builder,
            &format!("Atomic{name}"),
            &types,
            result,
            &arguments,
        ))
    };
    match access.opcode()? {
        Opcode::Load => call("Load", ty, &[]),
        Opcode::Store => call("Store", ir.void(), &[access.operand(0)]),
        Opcode::AtomicRMW => match access.atomic_operation() {
            AtomicRMWBinOp::FSub => call("FAddEXT", ty, &[builder.negate_float(access.operand(1))]),
            operation => call(update_name(operation)?, ty, &[access.operand(1)]),
        },
        _ => {
            let expected = access.operand(1);
            let unequal = match access.ordering() {
                AtomicOrdering::Monotonic | AtomicOrdering::Release => ir.i32(0),
                _ => ordered(semantics::ACQUIRE),
            };
            let old = call(
                "CompareExchange",
                ty,
                &[unequal, access.operand(2), expected],
            )?;
            let fields = [old, builder.compare(IntPredicate::EQ, old, expected)];
            Some(crate::legalize::give_fields(builder, access, &fields))
        }
    }
}

fn update_name(operation: AtomicRMWBinOp) -> Option<&'static str> {
    use AtomicRMWBinOp as Op;
    Some(match operation {
        Op::Xchg => "Exchange",
        Op::Add => "IAdd",
        Op::Sub => "ISub",
        Op::And => "And",
        Op::Or => "Or",
        Op::Xor => "Xor",
        Op::Max => "SMax",
        Op::Min => "SMin",
        Op::UMax => "UMax",
        Op::UMin => "UMin",
        Op::FAdd => "FAddEXT",
        Op::FMax => "FMaxEXT",
        Op::FMin => "FMinEXT",
        _ => return None,
    })
}
