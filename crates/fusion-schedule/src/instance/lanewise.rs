//! Finds the one formula by which all lanes of a vector are computed, if there is one.
//!
//! Code may work on whole vectors, or take them apart and spell out each lane:
//!
//! ```c
//! y = a * x + y;
//! y.s0 = a * x.s0 + y.s0;  y.s1 = a * x.s1 + y.s1;
//! ```
//!
//! Either way, each lane is `fma(a, own(x), own(y))`, where `own` is that same lane of a load.
//! Formulas are numbered as they are met, so equal ones have equal ids.

use std::collections::{HashMap, HashSet};

use fusion_core::backend::{call_named, lane_count, mark_pure};
use fusion_core::{Effect, effect_of, opencl};
use fusion_llvm::{Builder, FastMath, FloatPredicate, Function, IntPredicate, Opcode, Type, Value};
use index_vec::IndexVec;

use crate::compilation::Compilation;

/// The longest chain of instructions that is followed.
const DEEPEST: usize = 256;

/// The intrinsics that work lane by lane, and are overloaded on their result alone.
const INTRINSICS: &str = "
    abs bitreverse bswap ceil copysign ctlz ctpop cttz fabs floor fma fshl fshr maxnum minnum
    nearbyint rint round roundeven sadd.sat smax smin sqrt ssub.sat trunc uadd.sat umax umin usub.sat";

index_vec::define_index_type! {
    pub(super) struct FormulaId = u32;
}

#[derive(Clone, PartialEq)]
enum Formula<'ctx> {
    /// A scalar that all lanes have alike.
    Common(Value<'ctx>),
    /// The lane's own element of a load.
    Own(Value<'ctx>),
    Apply(Operation<'ctx>, Vec<FormulaId>),
}

/// What an instruction does to one lane. Flags that could make poison are left out.
#[derive(Clone, PartialEq)]
struct Operation<'ctx> {
    kind: Kind<'ctx>,
    ty: Type<'ctx>,
    fast_math: Option<FastMath>,
    /// The error that `!fpmath` allows.
    accuracy: Option<Value<'ctx>>,
}

#[derive(Clone, PartialEq)]
enum Kind<'ctx> {
    Binary(Opcode),
    Cast(Opcode),
    Compare(IntPredicate),
    CompareFloats(FloatPredicate),
    Negate,
    Freeze,
    Select,
    Intrinsic(Function<'ctx>),
    Builtin(String, fusion_llvm::CallingConvention),
}

/// The formulas of one function.
pub(super) struct Formulas<'f, 'a, 'ctx> {
    cx: &'f Compilation<'a, 'ctx>,
    lanes: u32,
    /// The vectors, and the scalars that are computed from them.
    by_lane: HashSet<Value<'ctx>>,
    formulas: IndexVec<FormulaId, Formula<'ctx>>,
    /// The formula of an element of a value, as a lane sees it.
    known: HashMap<(Value<'ctx>, u32, u32), FormulaId>,
}

impl<'f, 'a, 'ctx> Formulas<'f, 'a, 'ctx> {
    pub(super) fn new(cx: &'f Compilation<'a, 'ctx>, function: Function<'ctx>, lanes: u32) -> Self {
        let (mut by_lane, mut work) = (HashSet::new(), function.instructions());
        work.retain(|&it| is_vector(it));
        while let Some(value) = work.pop() {
            if by_lane.insert(value) {
                work.extend(value.users());
            }
        }
        Self {
            cx,
            lanes,
            by_lane,
            formulas: IndexVec::new(),
            known: HashMap::new(),
        }
    }

    /// The formula that all lanes of a vector have.
    pub(super) fn of(&mut self, vector: Value<'ctx>) -> Option<FormulaId> {
        let first = self.element(vector, 0, 0, 0)?;
        let is_alike = (1..self.lanes).all(|it| self.element(vector, it, it, 0) == Some(first));
        is_alike.then_some(first)
    }

    /// The formula of an element of a value, which may use only `lane` of each load. A scalar stands
    /// for all its elements.
    fn element(
        &mut self,
        value: Value<'ctx>,
        index: u32,
        lane: u32,
        depth: usize,
    ) -> Option<FormulaId> {
        let index = if is_vector(value) { index } else { 0 };
        if let Some(&known) = self.known.get(&(value, index, lane)) {
            return Some(known);
        }
        if depth > DEEPEST || index >= lane_count(value.ty()) {
            return None;
        }
        let position = |operand| u32::try_from(value.operand(operand).as_unsigned()?).ok();
        let (operand, depth) = (|index| value.operand(index), depth + 1);
        let id = match value.opcode().filter(|_| value.is_instruction()) {
            None if is_vector(value) => self.number(Formula::Common(value.element(index)?)),
            _ if !self.by_lane.contains(&value) => self.number(Formula::Common(value)),
            Some(Opcode::Load) => {
                let is_own = index == lane && lane_count(value.ty()) == self.lanes;
                self.number(is_own.then_some(Formula::Own(value))?)
            }
            Some(Opcode::ExtractElement) => self.element(operand(0), position(1)?, lane, depth)?,
            Some(Opcode::InsertElement) => {
                let from = operand(usize::from(position(2)? == index));
                self.element(from, index, lane, depth)?
            }
            Some(Opcode::ShuffleVector) => {
                let taken = value.shuffle_mask()[index as usize]?;
                let width = lane_count(operand(0).ty());
                let from = operand(usize::from(taken >= width));
                self.element(from, taken % width, lane, depth)?
            }
            _ => {
                let (operation, inputs) = Operation::of(self.cx, value)?;
                let inputs = (inputs.into_iter()).map(|it| self.element(it, index, lane, depth));
                let inputs = inputs.collect::<Option<_>>()?;
                self.number(Formula::Apply(operation, inputs))
            }
        };
        self.known.insert((value, index, lane), id);
        Some(id)
    }

    fn number(&mut self, formula: Formula<'ctx>) -> FormulaId {
        // LLVM orders the two operands as it likes, and not always alike in all lanes.
        let swapped = match &formula {
            Formula::Apply(operation, inputs) if operation.commutes() => Some(Formula::Apply(
                operation.clone(),
                vec![inputs[1], inputs[0]],
            )),
            _ => None,
        };
        let known = (self.formulas).position(|it| *it == formula || Some(it) == swapped.as_ref());
        known.unwrap_or_else(|| self.formulas.push(formula))
    }

    /// Computes a formula at the builder's place, which its vector must dominate. `own` gives the
    /// lane's element of a load, and `written` holds what has been computed at this place.
    pub(super) fn write(
        &self,
        builder: &Builder<'_, 'ctx>,
        id: FormulaId,
        own: &mut impl FnMut(Value<'ctx>) -> Value<'ctx>,
        written: &mut HashMap<FormulaId, Value<'ctx>>,
    ) -> Value<'ctx> {
        if let Some(&value) = written.get(&id) {
            return value;
        }
        let value = match &self.formulas[id] {
            Formula::Common(value) => *value,
            Formula::Own(load) => own(*load),
            Formula::Apply(operation, inputs) => {
                let inputs = inputs
                    .iter()
                    .map(|&it| self.write(builder, it, own, written));
                operation.write(builder, &inputs.collect::<Vec<_>>())
            }
        };
        written.insert(id, value);
        value
    }
}

impl<'ctx> Operation<'ctx> {
    /// The operation and its inputs, if each lane of the result depends on just that lane of those.
    fn of(
        cx: &Compilation<'_, 'ctx>,
        instruction: Value<'ctx>,
    ) -> Option<(Self, Vec<Value<'ctx>>)> {
        use Opcode::*;
        let (ty, mut inputs) = (instruction.ty(), instruction.operands());
        let kind = match instruction.opcode()? {
            opcode @ (Add | Sub | Mul | UDiv | SDiv | URem | SRem | Shl | LShr | AShr | And
            | Or | Xor | FAdd | FSub | FMul | FDiv | FRem) => Kind::Binary(opcode),
            opcode @ (Trunc | ZExt | SExt | FPTrunc | FPExt | SIToFP | UIToFP | BitCast)
                if lane_count(inputs[0].ty()) == lane_count(ty) =>
            {
                Kind::Cast(opcode)
            }
            ICmp => Kind::Compare(instruction.int_predicate()),
            FCmp => Kind::CompareFloats(instruction.float_predicate()),
            FNeg => Kind::Negate,
            Freeze => Kind::Freeze,
            Select => Kind::Select,
            Call if effect_of(cx.target, instruction) == Some(Effect::Pure) => {
                inputs = instruction.arguments();
                Kind::of_call(cx, instruction)?
            }
            _ => return None,
        };
        let accuracy = instruction.metadata("fpmath").and_then(|it| it.items());
        let operation = Self {
            kind,
            ty: ty.scalar(),
            fast_math: instruction.fast_math(),
            accuracy: accuracy.and_then(|it| it.first()?.as_value()),
        };
        Some((operation, inputs))
    }

    fn commutes(&self) -> bool {
        use Opcode::*;
        matches!(
            self.kind,
            Kind::Binary(Add | Mul | And | Or | Xor | FAdd | FMul)
        )
    }

    fn write(&self, builder: &Builder<'_, 'ctx>, inputs: &[Value<'ctx>]) -> Value<'ctx> {
        let value = match self.kind {
            Kind::Binary(opcode) => builder.binary(opcode, inputs[0], inputs[1]),
            Kind::Cast(opcode) => builder.cast(opcode, inputs[0], self.ty),
            Kind::Compare(predicate) => builder.compare(predicate, inputs[0], inputs[1]),
            Kind::CompareFloats(predicate) => {
                builder.compare_floats(predicate, inputs[0], inputs[1])
            }
            Kind::Negate => builder.negate_float(inputs[0]),
            Kind::Freeze => builder.freeze(inputs[0]),
            Kind::Select => builder.select(inputs[0], inputs[1], inputs[2]),
            Kind::Intrinsic(callee) => builder.call(callee, inputs),
            Kind::Builtin(ref symbol, convention) => {
                let call = call_named(builder, symbol, convention, self.ty, inputs);
                mark_pure(call);
                call
            }
        };
        // The builder may have folded it.
        if value.is_instruction() && !inputs.contains(&value) {
            if let Some(flags) = self.fast_math {
                value.set_fast_math(flags);
            }
            if let Some(error) = self.accuracy {
                let node = builder.ir().metadata_node([error.to_metadata()]);
                value.set_metadata("fpmath", Some(node));
            }
        }
        value
    }
}

impl<'ctx> Kind<'ctx> {
    /// For the call of a pure function.
    fn of_call(cx: &Compilation<'_, 'ctx>, call: Value<'ctx>) -> Option<Self> {
        let (callee, ty) = (call.callee()?, call.ty());
        let name = callee.name();
        if callee.is_intrinsic() {
            let (name, _) = name.rsplit_once('.')?;
            let mut known = INTRINSICS.split_whitespace();
            (known.any(|it| name.strip_prefix("llvm.") == Some(it)))
                .then(|| Self::Intrinsic(cx.module.intrinsic(name, &[ty.scalar()])))
        } else if is_vector(call) || call.arguments().into_iter().any(is_vector) {
            let symbol = opencl::symbol_for_lane(call)?;
            Some(Self::Builtin(symbol, callee.convention()))
        } else {
            Some(Self::Builtin(name, callee.convention()))
        }
    }
}

pub(super) fn is_vector(value: Value) -> bool {
    value.ty().scalar() != value.ty()
}
