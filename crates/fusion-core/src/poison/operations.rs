//! Gives a result to the operations that LLVM leaves open for some operands.
//!
//! Each is rewritten with selects and masks, which fold away once the operand is a constant or is
//! known to be in range. So an index keeps its form.

use fusion_llvm::{Builder, Function, IntPredicate, Module, Opcode, Type, TypeKind, Value};

use crate::backend::lane_count;

/// What a target's hardware gives where LLVM gives poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IntegerEdges {
    /// For a shift by the width or more.
    pub shift: Shift,
    /// For a division by zero.
    pub zero_divisor: ZeroDivisor,
}

/// How a shift treats an amount that is too large.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shift {
    /// It looks at the amount's low bits.
    #[default]
    Masks,
    /// It shifts all bits out.
    Clamps,
}

/// What a divisor of zero does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ZeroDivisor {
    /// The same as a divisor of one.
    #[default]
    ActsAsOne,
    /// The quotient and the remainder have all bits set.
    GivesAllOnes,
}

/// Rewrites divisions, shifts and lane indices, and gives uninitialized numbers a value.
pub fn define_operations<'ctx>(
    module: &Module<'ctx>,
    function: Function<'ctx>,
    edges: IntegerEdges,
) {
    use Opcode::*;
    for instruction in function.instructions() {
        define_operands(instruction);
        let builder = || module.build_before(instruction);
        match instruction.opcode() {
            Some(UDiv | URem | SDiv | SRem) => divide(&builder(), instruction, edges.zero_divisor),
            Some(Shl | LShr | AShr) => shift(&builder(), instruction, edges.shift),
            Some(ExtractElement | InsertElement) => bound_lane(&builder(), instruction),
            Some(ShuffleVector) => fill_stored_lanes(&builder(), instruction),
            Some(Load) if may_be_uninitialized(instruction) => {
                let builder = builder();
                instruction.replace_and_erase(builder.freeze(builder.copy(instruction)));
            }
            Some(Call) => define_intrinsic(module, instruction),
            _ => {}
        }
    }
}

/// A number, in each lane if the type is a vector.
fn splat(ty: Type, bits: u64) -> Value {
    let lane = ty.scalar().constant(bits);
    match ty.kind() {
        TypeKind::Vector(_, lanes) => ty.aggregate(&vec![lane; lanes as usize]),
        _ => lane,
    }
}

fn divide<'ctx>(builder: &Builder<'_, 'ctx>, division: Value<'ctx>, by_zero: ZeroDivisor) {
    let (dividend, divisor, ty) = (division.operand(0), division.operand(1), division.ty());
    let is_signed = division.is(Opcode::SDiv) || division.is(Opcode::SRem);
    if (divisor.as_signed()).is_some_and(|it| it != 0 && (it != -1 || !is_signed)) {
        return;
    }
    let (zero, one) = (ty.zero(), splat(ty, 1));
    let minus_one = builder.sub(zero, one);
    let is_zero = builder.compare(IntPredicate::EQ, divisor, zero);
    // The lowest number overflows when it is divided by -1, so that becomes a negation.
    let negates = is_signed.then(|| builder.compare(IntPredicate::EQ, divisor, minus_one));
    let is_edge = negates.map_or(is_zero, |it| builder.binary(Opcode::Or, is_zero, it));
    let safe = builder.select(is_edge, one, divisor);
    let mut result = builder.copy(division);
    result.set_operand(1, safe);
    if let Some(negates) = negates.filter(|_| division.is(Opcode::SDiv)) {
        result = builder.select(negates, builder.sub(zero, dividend), result);
    }
    if by_zero == ZeroDivisor::GivesAllOnes {
        result = builder.select(is_zero, minus_one, result);
    }
    division.replace_and_erase(result);
}

fn shift<'ctx>(builder: &Builder<'_, 'ctx>, shift: Value<'ctx>, too_far: Shift) {
    let (amount, ty) = (shift.operand(1), shift.ty());
    let bits = u64::from(ty.scalar().int_bits().unwrap_or(1));
    let is_small = |it: Value| it.as_unsigned().is_some_and(|it| it < bits);
    // OpenCL C masks the amount itself.
    if is_small(amount) || (amount.is(Opcode::And) && is_small(amount.operand(1))) {
        return;
    }
    let last = splat(ty, bits - 1);
    if too_far == Shift::Masks && bits.is_power_of_two() {
        shift.set_operand(1, builder.and(amount, last));
    } else if shift.is(Opcode::AShr) {
        shift.set_operand(
            1,
            builder.call_intrinsic("llvm.umin", &[ty], &[amount, last]),
        );
    } else {
        // NVPTX's backend makes one instruction of this.
        let fits = builder.compare(IntPredicate::ULE, amount, last);
        shift.replace_and_erase(builder.select(fits, builder.copy(shift), ty.zero()));
    }
}

/// Keeps the index of a vector's lane in range.
fn bound_lane<'ctx>(builder: &Builder<'_, 'ctx>, access: Value<'ctx>) {
    let position = access.operand_count() - 1;
    let (index, lanes) = (access.operand(position), lane_count(access.operand(0).ty()));
    let is_narrow = index.ty().int_bits() <= Some(lanes.ilog2());
    if !is_narrow && index.as_unsigned().is_none_or(|it| it >= lanes.into()) {
        let lanes = index.ty().constant(lanes.into());
        access.set_operand(position, builder.binary(Opcode::URem, index, lanes));
    }
}

fn define_intrinsic<'ctx>(module: &Module<'ctx>, call: Value<'ctx>) {
    let callee = call.callee().filter(|callee| callee.is_intrinsic());
    let name = callee.map(Function::name).unwrap_or_default();
    match name.split('.').nth(1) {
        // Their second argument says whether zero, or the lowest number, gives poison.
        Some("ctlz" | "cttz" | "abs") => call.set_operand(1, call.operand(1).ty().zero()),
        Some("sshl" | "ushl") => {
            let (builder, ty) = (module.build_before(call), call.ty());
            let last = splat(ty, u64::from(ty.scalar().int_bits().unwrap_or(1)) - 1);
            let amount = builder.call_intrinsic("llvm.umin", &[ty], &[call.operand(1), last]);
            call.set_operand(1, amount);
        }
        _ => {}
    }
}

/// Makes `undef` and `poison` numbers zero. The `poison` that a vector is built on stays.
fn define_operands(instruction: Value) {
    let builds_vector = matches!(
        instruction.opcode(),
        Some(Opcode::InsertElement | Opcode::ShuffleVector)
    );
    for (index, operand) in instruction.operands().into_iter().enumerate() {
        let ty = operand.ty();
        if !operand.is_constant() || !is_number(ty.scalar()) {
            continue;
        }
        if operand.is_undefined() {
            if !(builds_vector && ty != ty.scalar() && operand == ty.poison()) {
                instruction.set_operand(index, ty.zero());
            }
        } else if let TypeKind::Vector(lane, count) = ty.kind() {
            let defined = |it: Value<'_>| !it.is_undefined();
            let lanes = (0..count).map(|index| {
                let element = operand.element(index)?;
                Some(if defined(element) {
                    element
                } else {
                    lane.zero()
                })
            });
            if let Some(lanes) = lanes.collect::<Option<Vec<_>>>() {
                instruction.set_operand(index, ty.aggregate(&lanes));
            }
        }
    }
}

fn is_number(ty: Type) -> bool {
    ty.is_float() || ty.int_bits().is_some()
}

/// A `float3` is stored as four lanes, of which the last is poison. This repeats the first there.
fn fill_stored_lanes<'ctx>(builder: &Builder<'_, 'ctx>, shuffle: Value<'ctx>) {
    let is_stored = shuffle.users().iter().any(|user| user.is(Opcode::Store));
    let mask = shuffle.shuffle_mask();
    if is_stored && mask.contains(&None) {
        let mask: Vec<_> = mask.into_iter().map(|lane| lane.unwrap_or(0)).collect();
        shuffle.replace_and_erase(builder.shuffle(shuffle.operand(0), shuffle.operand(1), &mask));
    }
}

/// Whether a load takes a number from a private array. Once its loops are unrolled, an element
/// that nobody has written is `undef`.
fn may_be_uninitialized(load: Value) -> bool {
    let mut pointer = load.operand(0);
    while pointer.is(Opcode::GetElementPtr) || pointer.is(Opcode::AddrSpaceCast) {
        pointer = pointer.operand(0);
    }
    pointer.is(Opcode::Alloca)
        && matches!(pointer.allocated_type().kind(), TypeKind::Array(..))
        && is_number(load.ty().scalar())
}
