//! One use of a builtin: its name and arguments, and the place where its stand-in is built.

use std::cell::{Cell, RefCell};

use fusion_llvm::{AtomicOrdering, Builder, Ir, Type, Value};

use super::{Call, Term};
use crate::abi::{Meeting, Service};

impl<'a> Call<'a> {
    pub(crate) fn new(
        builder: &'a Builder<'a, 'a>,
        name: &'a str,
        arguments: Vec<Value<'a>>,
        result: Type<'a>,
        meetings: &'a RefCell<Vec<Meeting>>,
    ) -> Self {
        Self {
            builder,
            name,
            instruction: None,
            arguments,
            result,
            meetings,
            misfit: Cell::new(false),
        }
    }

    /// The symbol, or the text of the assembly.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// The constraints of inline assembly.
    pub fn constraints(&self) -> String {
        self.instruction
            .and_then(Value::inline_assembly)
            .unwrap_or_default()
            .1
    }

    /// Where new instructions go.
    pub fn builder(&self) -> &'a Builder<'a, 'a> {
        self.builder
    }

    /// One argument, from 0.
    pub fn arg(&'a self, index: usize) -> Term<'a> {
        self.arguments
            .get(index)
            .map_or_else(|| self.misfit(self.ir().int(32)), |&value| self.term(value))
    }

    /// The type to give back. An answer of another numeric type is converted.
    pub fn result(&self) -> Type<'a> {
        self.result
    }

    /// Any value as a term.
    pub fn term(&'a self, value: Value<'a>) -> Term<'a> {
        Term {
            call: self,
            value,
            is_signed: false,
        }
    }

    /// An integer constant.
    pub fn int(&'a self, bits: u32, number: u64) -> Term<'a> {
        self.term(self.ir().int(bits).constant(number))
    }

    /// The answer for a builtin that does nothing: zero, if it has a result.
    pub fn nothing(&'a self) -> Term<'a> {
        if self.result.is_sized() {
            self.term(self.result.zero())
        } else {
            self.int(32, 0)
        }
    }

    pub(crate) fn ir(&self) -> Ir<'a> {
        self.builder.ir()
    }

    pub(crate) fn args(&'a self) -> Vec<Term<'a>> {
        self.arguments
            .iter()
            .map(|&value| self.term(value))
            .collect()
    }

    pub(crate) fn last_arg(&'a self) -> Term<'a> {
        self.arg(self.arguments.len().wrapping_sub(1))
    }

    /// Notes that the types are not those of the builtin, and gives a value to carry on with.
    pub(crate) fn misfit(&'a self, ty: Type<'a>) -> Term<'a> {
        self.misfit.set(true);
        self.term(if ty.is_sized() {
            ty.poison()
        } else {
            self.ir().i32(0)
        })
    }

    pub(crate) fn fits(&self) -> bool {
        !self.misfit.get()
    }

    /// Memory that lasts as long as the calling function.
    pub(crate) fn scratch(&'a self, bytes: u64) -> Term<'a> {
        let builder = self
            .builder
            .module()
            .build_at_start(self.builder.block().function().entry());
        self.term(builder.alloca(self.ir().int(8).array(bytes), 8))
    }

    pub(crate) fn service(&'a self, service: Service, arguments: &[Term<'a>]) -> Term<'a> {
        let function = service.declare(self.builder.module());
        let arguments: Vec<_> = arguments
            .iter()
            .zip(function.params())
            .map(|(term, param)| term.to(param.ty()).value)
            .collect();
        self.term(self.builder.call(function, &arguments))
    }

    /// The address with these low 32 bits that is nearest to `anchor`.
    pub(crate) fn nearest_address(&'a self, anchor: Term<'a>, low: Term<'a>) -> Term<'a> {
        anchor.int(64) + (low.int(32) - anchor).signed(true)
    }

    pub(crate) fn fence(&'a self) -> Term<'a> {
        self.builder
            .fence(AtomicOrdering::SequentiallyConsistent, "");
        self.nothing()
    }

    pub(crate) fn add_meeting(&self, meeting: Meeting) -> usize {
        let mut meetings = self.meetings.borrow_mut();
        meetings.push(meeting);
        meetings.len() - 1
    }
}
