//! Respelling operations as the calls that LLVM 22's SPIR-V backend translates rightly.

use fusion_core::backend::{from_lanes, lane, replace_call, shaped_like};
use fusion_core::opencl;
use fusion_llvm::{
    AtomicOrdering, AtomicRMWBinOp, Builder, IntPredicate, Module, Opcode, TypeKind, Value,
};

use crate::arch::{SCOPE_NAMES, semantics};
use crate::builtins;
use crate::lower::{self, mangle};

pub(crate) fn for_backend(module: &Module) {
    for function in module.definitions() {
        for instruction in function.instructions() {
            let builder = &module.build_before(instruction);
            let spelled = if instruction.is_atomic() {
                spell_atomic(builder, instruction)
            } else {
                spell_call(builder, instruction)
            };
            if let Some(value) = spelled {
                replace_call(instruction, value);
            }
        }
    }
}

/// The intrinsics and builtins for which the backend selects nothing, or something invalid.
fn spell_call<'ctx>(builder: &Builder<'_, 'ctx>, call: Value<'ctx>) -> Option<Value<'ctx>> {
    let (ir, symbol) = (builder.ir(), opencl::declared_symbol(call)?);
    let name = match symbol.strip_prefix("llvm.") {
        Some(rest) => rest.split('.').next()?.to_owned(),
        None => builtins::builtin(&symbol)?.name,
    };
    let (ty, mut arguments) = (call.ty(), call.arguments());
    match (&*name, &arguments[..]) {
        ("printf", _) => {
            point_at_text(builder, call);
            return None;
        }
        ("sub_group_barrier", [_]) if ty.is_void() => {
            const SUBGROUP: u32 = 3;
            let bits = semantics::SEQUENTIAL | semantics::LOCAL | semantics::GLOBAL;
            let arguments = [SUBGROUP, SUBGROUP, bits].map(|number| ir.i32(number));
            return Some(lower::call(
                builder,
                "ControlBarrier",
                "jjj",
                ty,
                &arguments,
            ));
        }
        ("ldexp", &[_, exponent]) => {
            let each = shaped_like(exponent.ty().scalar(), ty);
            arguments[1] = from_lanes(builder, each, |index| lane(builder, exponent, index));
        }
        ("exp10", _) => {}
        _ => return None,
    }
    let types: Option<String> = arguments.iter().map(|it| mangle(it.ty())).collect();
    Some(lower::call(
        builder,
        &format!("ocl_{name}"),
        &types?,
        ty,
        &arguments,
    ))
}

/// `printf` takes pointers to characters, where the backend would pass pointers to whole arrays.
fn point_at_text<'ctx>(builder: &Builder<'_, 'ctx>, call: Value<'ctx>) {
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
