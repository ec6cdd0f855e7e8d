//! Writing the code that stands in for a builtin.
//!
//! A [`Call`] is one use of a builtin, and a [`Term`] is a value in its stand-in. Arithmetic on
//! terms is written like arithmetic, and emits the instructions: `call.arg(0) * 2 + 1`. The two
//! types refer to each other, so both are declared here, and each file adds one kind of operation.

mod arithmetic;
mod call;
mod compare;
mod convert;
mod item;
mod lanes;
mod memory;
mod party;

use std::cell::{Cell, RefCell};

use fusion_llvm::{Builder, Type, TypeKind, Value};

pub use item::Query;
pub(crate) use party::Party;

use crate::abi::Meeting;

/// A call of a function without a body, a piece of inline assembly, or a read of a variable without
/// a definition. A [`Dialect`](crate::Dialect) answers with the [`Term`] that takes its place.
pub struct Call<'a> {
    pub(crate) builder: &'a Builder<'a, 'a>,
    name: &'a str,
    /// The call that is replaced, if it is one.
    pub(crate) instruction: Option<Value<'a>>,
    arguments: Vec<Value<'a>>,
    result: Type<'a>,
    meetings: &'a RefCell<Vec<Meeting>>,
    misfit: Cell<bool>,
}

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
}
