//! Rust's operators on terms, and the operations that LLVM has as intrinsics.

use std::ops;

use fusion_llvm::Opcode;

use super::{Operand, Term};

impl<'a> Term<'a> {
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
