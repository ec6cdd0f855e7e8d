//! Rewrites what optimizers produce and LLVM 22's SPIR-V backend rejects or gets wrong.
//!
//! It widens an `i33` to an `i64` and forgets to wrap, stores an `i24` as four bytes, emits vectors
//! of five lanes, and treats `llvm.minimum` as `fmin`. All that is done here stays plain LLVM IR.

mod integers;
mod intrinsics;
mod limbs;
mod phis;

use std::collections::HashSet;

use fusion_core::Error;
use fusion_core::backend::{from_lanes, replace_call, shaped_like};
use fusion_llvm::{Builder, CallingConvention, Function, Module, Opcode, Type, TypeKind, Value};

pub(crate) fn legalize(module: &Module) -> Result<(), Error> {
    for function in module.functions() {
        if !function.convention().is_kernel() && !function.is_intrinsic() {
            function.set_convention(CallingConvention::SPIR_FUNCTION);
        }
    }
    for function in module.definitions() {
        phis::split(module, function)?;
        for instruction in function.instructions() {
            if let Some(value) = rewrite(&module.build_before(instruction), instruction) {
                replace_call(instruction, value);
            }
        }
        if find_type(function, integers::is_odd).is_some() {
            integers::split(module, function);
        }
        if find_type(function, is_odd_vector).is_some() {
            module.run_function_passes(
                function,
                "scalarizer<load-store>,instsimplify,adce",
                None,
            )?;
            integers::split(module, function);
        }
        if let Some(found) = find_type(function, |ty| is_odd_vector(ty) || integers::is_odd(ty)) {
            return Err(Error::Unsupported(format!(
                "SPIR-V has no type for `{found}` in `{}`",
                function.name()
            )));
        }
        mask_truncations(module, function);
        if function
            .instructions()
            .into_iter()
            .any(repeats_pointer_edge)
        {
            module.run_function_passes(function, "break-crit-edges", None)?;
        }
    }
    Ok(())
}

/// The backend casts each incoming pointer of a phi anew, so two cases of one `switch` would disagree.
fn repeats_pointer_edge(phi: Value) -> bool {
    let mut seen = HashSet::new();
    phi.is(Opcode::Phi)
        && phi.ty().address_space().is_some()
        && !phi
            .incoming()
            .into_iter()
            .all(|(_, from)| seen.insert(from))
}

/// An instruction that makes or takes a value of such a type.
fn find_type<'ctx>(function: Function<'ctx>, wanted: fn(Type) -> bool) -> Option<Value<'ctx>> {
    function.instructions().into_iter().find(|&instruction| {
        wanted(instruction.ty()) || instruction.operands().iter().any(|it| wanted(it.ty()))
    })
}

fn is_odd_vector(ty: Type) -> bool {
    matches!(ty.kind(), TypeKind::Vector(lane, lanes)
        if !matches!(lanes, 2 | 3 | 4 | 8 | 16)
            || integers::is_odd(lane)
            || lane.address_space().is_some())
}

fn rewrite<'ctx>(builder: &Builder<'_, 'ctx>, instruction: Value<'ctx>) -> Option<Value<'ctx>> {
    let (ir, ty) = (builder.ir(), instruction.ty());
    let is_bool = |value: Value| value.ty().int_bits() == Some(1);
    let operand = |index| instruction.operand(index);
    let are_bools = || operand(0).ty().scalar() == ir.int(1);
    let widen = |index| builder.resize_signed(operand(index), shaped_like(ir.int(32), ty));
    match instruction.opcode()? {
        Opcode::Call => intrinsics::expand(builder, instruction),
        Opcode::Freeze => Some(thaw(operand(0))),
        // A Boolean has no size in memory.
        Opcode::Load if is_bool(instruction) => {
            Some(builder.resize(builder.load(ir.int(8), operand(0), 1), ty))
        }
        Opcode::Store if is_bool(operand(0)) => {
            Some(builder.store(builder.resize(operand(0), ir.int(8)), operand(1), 1))
        }
        // The backend takes `true` for 1 even where it is signed, and has no arithmetic on it.
        Opcode::SIToFP if are_bools() => Some(builder.cast(Opcode::SIToFP, widen(0), ty)),
        Opcode::ICmp if are_bools() => {
            Some(builder.compare(instruction.int_predicate(), widen(0), widen(1)))
        }
        Opcode::Add | Opcode::Sub if are_bools() => {
            Some(builder.binary(Opcode::Xor, operand(0), operand(1)))
        }
        // Without its flag, the driver could not tell that it is a sum, or see an index's stride.
        Opcode::Or if instruction.is_disjoint() && !are_bools() => {
            let sum = builder.add(operand(0), operand(1));
            sum.set_no_wrap(true, true);
            Some(sum)
        }
        Opcode::Mul if are_bools() => Some(builder.and(operand(0), operand(1))),
        Opcode::Switch if are_bools() => Some(switch_on(
            builder,
            instruction,
            builder.resize(operand(0), ir.int(32)),
        )),
        Opcode::BitCast => integers::regroup_lanes(builder, operand(0), ty),
        Opcode::Select if field_count(ty).is_some() => {
            Some(select_fields(builder, operand(0), operand(1), operand(2)))
        }
        _ => None,
    }
}

/// A copy of a `switch`, on a zero-extended selector.
fn switch_on<'ctx>(
    builder: &Builder<'_, 'ctx>,
    switch: Value<'ctx>,
    selector: Value<'ctx>,
) -> Value<'ctx> {
    let blocks = switch.block().successors();
    let constants = switch
        .switch_cases()
        .into_iter()
        .map(|it| builder.resize(it, selector.ty()));
    let cases: Vec<_> = constants.zip(blocks[1..].iter().copied()).collect();
    builder.switch(selector, blocks[0], &cases)
}

/// The backend turns `zext (trunc x)` into a mask of `x`, and forgets to narrow an `x` that is
/// wider than the result. It does so for `zext (sext x)` too, and for a vector it makes the mask a scalar.
fn mask_truncations<'ctx>(module: &Module<'ctx>, function: Function<'ctx>) {
    for extension in function
        .instructions()
        .into_iter()
        .filter(|it| it.is(Opcode::ZExt))
    {
        let (ty, narrow) = (extension.ty(), extension.operand(0));
        let mut wide = narrow;
        while wide.is(Opcode::Trunc) {
            wide = wide.operand(0);
        }
        let bits = |ty: Type| ty.scalar().int_bits().unwrap_or(64);
        let builder = &module.build_before(extension);
        let is_vector = ty != ty.scalar();
        let widened = if is_vector && narrow.is(Opcode::SExt) {
            Some(builder.resize_signed(narrow.operand(0), ty))
        } else {
            let is_misread = bits(wide.ty()) > bits(ty) || is_vector && wide != narrow;
            is_misread.then(|| builder.resize(wide, ty))
        };
        if let Some(widened) = widened {
            let mask = ty.scalar().constant((1 << bits(narrow.ty())) - 1);
            let masked = builder.and(widened, from_lanes(builder, ty, |_| mask));
            extension.replace_and_erase(masked);
        }
    }
}

/// SPIR-V has no `freeze`, but its arithmetic gives no poison unless it promises not to wrap.
fn thaw(value: Value) -> Value {
    let (mut work, mut seen) = (vec![value], HashSet::new());
    while let Some(step) = work.pop() {
        if step.is_instruction() && !step.is(Opcode::Load) && seen.insert(step) {
            step.set_no_wrap(false, false);
            work.extend(step.operands());
        }
    }
    if value.is_undefined() {
        value.ty().zero()
    } else {
        value
    }
}

fn field_count(ty: Type) -> Option<u32> {
    match ty.kind() {
        TypeKind::Struct(fields) => Some(fields.len() as u32),
        TypeKind::Array(_, length) => length.try_into().ok(),
        _ => None,
    }
}

fn select_fields<'ctx>(
    builder: &Builder<'_, 'ctx>,
    condition: Value<'ctx>,
    then: Value<'ctx>,
    otherwise: Value<'ctx>,
) -> Value<'ctx> {
    let Some(count) = field_count(then.ty()) else {
        return builder.select(condition, then, otherwise);
    };
    (0..count).fold(then.ty().poison(), |chosen, field| {
        let [then, otherwise] = [then, otherwise].map(|it| builder.extract_field(it, field));
        builder.insert_field(
            chosen,
            select_fields(builder, condition, then, otherwise),
            field,
        )
    })
}

/// The struct of `fields` that is to replace `old`. Those who take it apart get the fields at once.
pub(crate) fn give_fields<'ctx>(
    builder: &Builder<'_, 'ctx>,
    old: Value<'ctx>,
    fields: &[Value<'ctx>],
) -> Value<'ctx> {
    let mut whole = old.ty().poison();
    for user in old
        .users()
        .into_iter()
        .filter(|user| user.is(Opcode::ExtractValue))
    {
        user.replace_uses_with(fields[user.indices()[0] as usize]);
        user.set_operand(0, whole);
    }
    if !old.users().is_empty() {
        for (index, &field) in fields.iter().enumerate() {
            whole = builder.insert_field(whole, field, index as u32);
        }
    }
    whole
}
