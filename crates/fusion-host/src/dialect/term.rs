//! Arithmetic on IR values, written like arithmetic.

use std::ops;

use fusion_llvm::{
    AtomicOrdering, AtomicRMWBinOp, FloatPredicate, IntPredicate, Opcode, Type, TypeKind, Value,
};

use super::Call;

/// A value in the code that stands in for a builtin.
///
/// Operators emit instructions. The right side is converted to the type of the left, and an integer
/// is unsigned unless [`Term::signed`] says otherwise. Types that make no sense for an operation
/// never panic: they make the call an error.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub(crate) call: &'a Call<'a>,
    pub(crate) value: Value<'a>,
    pub(crate) is_signed: bool,
}

/// The right side of an operation: a [`Term`] or a number.
pub trait Operand<'a> {
    /// This operand with the type of `other`.
    fn like(self, other: Term<'a>) -> Term<'a>;
}

impl<'a> Operand<'a> for Term<'a> {
    fn like(self, other: Self) -> Self {
        self.to(other.ty()).signed(other.is_signed)
    }
}

impl<'a> Operand<'a> for u64 {
    fn like(self, other: Term<'a>) -> Term<'a> {
        other.call.int(64, self).signed(true).like(other)
    }
}

impl<'a> Operand<'a> for i32 {
    fn like(self, other: Term<'a>) -> Term<'a> {
        (i64::from(self) as u64).like(other)
    }
}

impl<'a> Operand<'a> for f64 {
    fn like(self, other: Term<'a>) -> Term<'a> {
        other
            .call
            .term(other.call.ir().double().float_constant(self))
            .like(other)
    }
}

/// The width of a number or a vector of numbers.
pub(crate) fn width(ty: Type) -> Option<u32> {
    match ty.kind() {
        TypeKind::Int(bits) => Some(bits),
        TypeKind::Half | TypeKind::BFloat => Some(16),
        TypeKind::Float => Some(32),
        TypeKind::Double => Some(64),
        TypeKind::Vector(lane, lanes) => Some(width(lane)? * lanes),
        _ => None,
    }
}

impl<'a> Term<'a> {
    /// The value in the IR.
    pub fn value(self) -> Value<'a> {
        self.value
    }

    /// Its type.
    pub fn ty(self) -> Type<'a> {
        self.value.ty()
    }

    /// The same bits, taken as signed or not.
    pub fn signed(self, is_signed: bool) -> Self {
        Self { is_signed, ..self }
    }

    /// Converts a number as C does, to nearest where it rounds. A scalar fills a vector.
    pub fn to(self, ty: Type<'a>) -> Self {
        let (from, call) = (self.ty(), self.call);
        let pick = |signed, unsigned| if self.is_signed { signed } else { unsigned };
        let opcode = match (from.kind(), ty.kind()) {
            _ if from == ty => return self,
            (_, TypeKind::Vector(lane, lanes)) => {
                return call.vector((0..lanes).map(|index| self.lane(index).to(lane)));
            }
            (TypeKind::Int(from), TypeKind::Int(to)) if from > to => Opcode::Trunc,
            (TypeKind::Int(_), TypeKind::Int(_)) => pick(Opcode::SExt, Opcode::ZExt),
            (TypeKind::Int(_), _) if ty.is_float() => pick(Opcode::SIToFP, Opcode::UIToFP),
            (_, TypeKind::Int(_)) if from.is_float() => {
                let name = if self.is_signed {
                    "llvm.fptosi.sat"
                } else {
                    "llvm.fptoui.sat"
                };
                let wide = self.at_least_float();
                return self.with(call.builder.call_intrinsic(
                    name,
                    &[ty, wide.ty()],
                    &[wide.value],
                ));
            }
            _ if from.is_float() && ty.is_float() => match width(from).cmp(&width(ty)) {
                std::cmp::Ordering::Less => Opcode::FPExt,
                std::cmp::Ordering::Equal => return self.at_least_float().to(ty),
                std::cmp::Ordering::Greater => Opcode::FPTrunc,
            },
            (TypeKind::Pointer(_), TypeKind::Pointer(_)) => Opcode::AddrSpaceCast,
            (TypeKind::Pointer(_), TypeKind::Int(_)) => Opcode::PtrToInt,
            (TypeKind::Int(_), TypeKind::Pointer(_)) => Opcode::IntToPtr,
            _ => return call.misfit(ty),
        };
        self.with(call.builder.cast(opcode, self.value, ty))
    }

    pub(crate) fn with(self, value: Value<'a>) -> Self {
        Self { value, ..self }
    }

    pub(crate) fn is_float(self) -> bool {
        self.ty().scalar().is_float()
    }

    pub(crate) fn width(self) -> u32 {
        width(self.ty()).unwrap_or(64)
    }

    pub(crate) fn constant(self) -> Option<u64> {
        self.value.as_unsigned()
    }

    /// A number of this type.
    pub(crate) fn number(self, number: impl Operand<'a>) -> Self {
        number.like(self)
    }

    pub(crate) fn int(self, bits: u32) -> Self {
        self.to(self.call.ir().int(bits))
    }

    pub(crate) fn double(self) -> Self {
        self.to(self.call.ir().double())
    }

    pub(crate) fn float(self) -> Self {
        self.to(self.call.ir().float())
    }

    /// Widens `half` and `bfloat`, in which processors do not compute.
    pub(crate) fn at_least_float(self) -> Self {
        if self.ty().is_float() && self.width() == 16 {
            self.float()
        } else {
            self
        }
    }

    pub(crate) fn pointer(self) -> Self {
        if self.ty().address_space().is_some() {
            self
        } else {
            self.to(self.call.ir().pointer(0))
        }
    }

    /// The same bits as another type. They are cut or padded with zeros to fit.
    pub(crate) fn bits_as(self, ty: Type<'a>) -> Self {
        let cast =
            |term: Self, ty| term.with(self.call.builder.cast(Opcode::BitCast, term.value, ty));
        let own = match width(self.ty()) {
            Some(bits) => cast(self, self.call.ir().int(bits)),
            None => self.int(64),
        };
        match width(ty) {
            Some(bits) => cast(own.signed(false).int(bits), ty).signed(self.is_signed),
            None => own.to(ty),
        }
    }

    /// Its bits as an integer.
    pub(crate) fn bits(self) -> Self {
        self.bits_as(self.call.ir().int(self.width()))
    }

    pub(crate) fn lane_count(self) -> u32 {
        match self.ty().kind() {
            TypeKind::Vector(_, lanes) => lanes,
            _ => 1,
        }
    }

    /// One lane of a vector. Every lane of a scalar is the scalar.
    pub(crate) fn lane(self, index: u32) -> Self {
        self.lane_at(self.call.int(32, index.into()))
    }

    pub(crate) fn lane_at(self, index: Self) -> Self {
        match self.ty().kind() {
            TypeKind::Vector(..) => self.with(
                self.call
                    .builder
                    .extract_lane(self.value, index.int(32).value),
            ),
            _ => self,
        }
    }

    pub(crate) fn lanes(self) -> impl Iterator<Item = Self> {
        (0..self.lane_count()).map(move |index| self.lane(index))
    }

    /// Applies `operation` to each lane.
    pub(crate) fn map(self, operation: impl FnMut(Self) -> Self) -> Self {
        self.call.vector(self.lanes().map(operation))
    }

    fn binary(
        self,
        other: impl Operand<'a>,
        unsigned: Opcode,
        signed: Opcode,
        float: Option<Opcode>,
    ) -> Self {
        let opcode = match self.ty().scalar().int_bits() {
            Some(_) => Some(if self.is_signed { signed } else { unsigned }),
            None => float.filter(|_| self.is_float()),
        };
        match opcode {
            Some(opcode) => self.with(self.call.builder.binary(
                opcode,
                self.value,
                other.like(self).value,
            )),
            None => self.call.misfit(self.ty()),
        }
    }

    fn compare(
        self,
        other: impl Operand<'a>,
        unsigned: IntPredicate,
        signed: IntPredicate,
        float: FloatPredicate,
    ) -> Self {
        let (builder, other) = (self.call.builder, other.like(self).value);
        if self.ty().is_float() {
            self.call
                .term(builder.compare_floats(float, self.value, other))
        } else if self.ty().int_bits().is_some() {
            self.call.term(builder.compare(
                if self.is_signed { signed } else { unsigned },
                self.value,
                other,
            ))
        } else {
            self.call.misfit(self.call.ir().int(1))
        }
    }

    pub(crate) fn is(self, other: impl Operand<'a>) -> Self {
        self.compare(
            other,
            IntPredicate::EQ,
            IntPredicate::EQ,
            FloatPredicate::OEQ,
        )
    }

    pub(crate) fn differs(self, other: impl Operand<'a>) -> Self {
        self.compare(
            other,
            IntPredicate::NE,
            IntPredicate::NE,
            FloatPredicate::UNE,
        )
    }

    pub(crate) fn below(self, other: impl Operand<'a>) -> Self {
        self.compare(
            other,
            IntPredicate::ULT,
            IntPredicate::SLT,
            FloatPredicate::OLT,
        )
    }

    pub(crate) fn at_most(self, other: impl Operand<'a>) -> Self {
        self.compare(
            other,
            IntPredicate::ULE,
            IntPredicate::SLE,
            FloatPredicate::OLE,
        )
    }

    pub(crate) fn above(self, other: impl Operand<'a>) -> Self {
        other.like(self).below(self)
    }

    pub(crate) fn at_least(self, other: impl Operand<'a>) -> Self {
        other.like(self).at_most(self)
    }

    pub(crate) fn is_nan(self) -> Self {
        self.differs(self)
    }

    pub(crate) fn is_infinite(self) -> Self {
        self.abs().is(f64::INFINITY)
    }

    /// Whether the highest bit is set.
    pub(crate) fn sign_bit(self) -> Self {
        self.bits().signed(true).below(0)
    }

    /// `then` if this is not zero.
    pub(crate) fn choose(self, then: Self, otherwise: impl Operand<'a>) -> Self {
        let condition = self.differs(0).value;
        let condition = if self.ty().int_bits() == Some(1) {
            self.value
        } else {
            condition
        };
        then.with(
            self.call
                .builder
                .select(condition, then.value, otherwise.like(then).value),
        )
    }

    /// `instead` where `condition` holds.
    pub(crate) fn unless(self, condition: Self, instead: impl Operand<'a>) -> Self {
        condition.choose(instead.like(self), self)
    }

    /// The lesser. A number beats NaN, and -0 is less than +0 whichever comes first.
    pub(crate) fn min(self, other: impl Operand<'a>) -> Self {
        let other = other.like(self);
        if self.is_float() {
            (self.below(other) | other.is_nan() | (self.is(other) & self.sign_bit()))
                .choose(self, other)
        } else {
            self.below(other).choose(self, other)
        }
    }

    pub(crate) fn max(self, other: impl Operand<'a>) -> Self {
        let other = other.like(self);
        if self.is_float() {
            -(-self).min(-other)
        } else {
            self.above(other).choose(self, other)
        }
    }

    pub(crate) fn abs(self) -> Self {
        if self.is_float() {
            self.float_intrinsic("llvm.fabs", &[])
        } else {
            self.unless(self.below(0), -self)
        }
    }

    pub(crate) fn copy_sign(self, sign: Self) -> Self {
        self.float_intrinsic("llvm.copysign", &[sign])
    }

    pub(crate) fn fma(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Self {
        self.float_intrinsic("llvm.fma", &[factor.like(self), addend.like(self)])
    }

    pub(crate) fn sqrt(self) -> Self {
        self.float_intrinsic("llvm.sqrt", &[])
    }

    pub(crate) fn floor(self) -> Self {
        self.float_intrinsic("llvm.floor", &[])
    }

    pub(crate) fn nearest(self) -> Self {
        self.float_intrinsic("llvm.roundeven", &[])
    }

    /// An intrinsic whose operands and result all have this floating-point type.
    pub(crate) fn float_intrinsic(self, name: &str, more: &[Self]) -> Self {
        if self.is_float() {
            self.uniform_intrinsic(name, more)
        } else {
            self.call.misfit(self.ty())
        }
    }

    /// An intrinsic whose operands and result all have this integer type.
    pub(crate) fn int_intrinsic(self, name: &str, more: &[Self]) -> Self {
        if self.ty().int_bits().is_some() {
            self.uniform_intrinsic(name, more)
        } else {
            self.call.misfit(self.ty())
        }
    }

    fn uniform_intrinsic(self, name: &str, more: &[Self]) -> Self {
        let arguments: Vec<_> = [self]
            .iter()
            .chain(more)
            .map(|term| term.like(self).value)
            .collect();
        self.with(
            self.call
                .builder
                .call_intrinsic(name, &[self.ty()], &arguments),
        )
    }

    /// This pointer, moved by `count` elements of `ty`.
    pub(crate) fn step(self, ty: Type<'a>, count: Self) -> Self {
        if !ty.is_sized() {
            return self.call.misfit(self.ty());
        }
        self.with(self.call.builder.element_pointer(
            ty,
            self.pointer().value,
            &[count.int(64).value],
            false,
        ))
    }

    /// Reads through this pointer, which needs no alignment.
    pub(crate) fn load(self, ty: Type<'a>) -> Self {
        let ty = if ty.is_sized() {
            ty
        } else {
            self.call.misfit(self.call.ir().int(32)).ty()
        };
        self.with(self.call.builder.load(ty, self.pointer().value, 1))
    }

    pub(crate) fn store(self, stored: Self) -> Self {
        self.with(
            self.call
                .builder
                .store(stored.value, self.pointer().value, 1),
        )
    }

    /// Updates what this points at, and gives the old value.
    pub(crate) fn atomic(self, operation: AtomicRMWBinOp, operand: Self) -> Self {
        let ordering = AtomicOrdering::SequentiallyConsistent;
        operand.with(self.call.builder.atomic_update(
            operation,
            self.pointer().value,
            operand.value,
            ordering,
        ))
    }

    /// Gives the old value, and whether it was `expected` and so was replaced.
    pub(crate) fn compare_exchange(self, expected: Self, new: Self) -> (Self, Self) {
        let (builder, ordering) = (self.call.builder, AtomicOrdering::SequentiallyConsistent);
        let pair = builder.compare_exchange(
            self.pointer().value,
            expected.like(new).bits().value,
            new.bits().value,
            ordering,
        );
        (
            new.with(builder.extract_field(pair, 0)).bits_as(new.ty()),
            self.call.term(builder.extract_field(pair, 1)),
        )
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $unsigned:ident $signed:ident $float:expr;)*) => {$(
        impl<'a, O: Operand<'a>> ops::$trait<O> for Term<'a> {
            type Output = Self;

            fn $method(self, other: O) -> Self {
                self.binary(other, Opcode::$unsigned, Opcode::$signed, $float)
            }
        }
    )*};
}

operators! {
    Add add: Add Add Some(Opcode::FAdd);
    Sub sub: Sub Sub Some(Opcode::FSub);
    Mul mul: Mul Mul Some(Opcode::FMul);
    Div div: UDiv SDiv Some(Opcode::FDiv);
    Rem rem: URem SRem Some(Opcode::FRem);
    BitAnd bitand: And And None;
    BitOr bitor: Or Or None;
    BitXor bitxor: Xor Xor None;
    Shl shl: Shl Shl None;
    Shr shr: LShr AShr None;
}

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.is_float() {
            self.with(self.call.builder.negate_float(self.value))
        } else {
            self.number(0) - self
        }
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}
