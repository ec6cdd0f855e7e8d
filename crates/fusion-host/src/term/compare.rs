//! Comparing terms, and choosing between them.

use fusion_llvm::{FloatPredicate, IntPredicate};

use super::{Operand, Term};

impl<'a> Term<'a> {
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
}
