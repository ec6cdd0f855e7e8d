//! Loads, stores and atomics through a term that is a pointer.

use fusion_llvm::{AtomicOrdering, AtomicRMWBinOp, Type};

use super::{Operand, Term};

impl<'a> Term<'a> {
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
