//! One use of a builtin, and what the device offers to stand in for it.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;

use fusion_llvm::{AtomicOrdering, Builder, Ir, Type, TypeKind, Value};

use super::{Party, Term};
use crate::run::{Meeting, Scope, Service, State};

/// What a work-item can ask about its place in each dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Query {
    /// Its id in the range, offset included.
    GlobalId,
    /// Its id in its group.
    LocalId,
    /// Its group's id.
    GroupId,
    /// The work-items in the range.
    GlobalSize,
    /// The work-items in a group.
    LocalSize,
    /// The groups in the range.
    GroupCount,
    /// The first global id.
    Offset,
}

/// A call of a function without a body, a piece of inline assembly, or a read of a variable without
/// a definition. A [`Dialect`](super::Dialect) answers with the [`Term`] that takes its place.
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

    /// An id or size in one dimension, as an `i64`. Past the third, ids are 0 and sizes 1.
    pub fn index(&'a self, query: Query, dimension: u64) -> Term<'a> {
        let (state, offset, past) = match query {
            Query::GlobalId => (Service::State, offset_of!(State, global_id), 0),
            Query::GlobalSize => (Service::State, offset_of!(State, range.global), 1),
            Query::Offset => (Service::State, offset_of!(State, range.offset), 0),
            Query::LocalId => (Service::GroupState, offset_of!(State, local_id), 0),
            Query::GroupId => (Service::GroupState, offset_of!(State, group_id), 0),
            Query::LocalSize => (Service::GroupState, offset_of!(State, range.local), 1),
            Query::GroupCount => (Service::GroupState, offset_of!(State, range.groups), 1),
        };
        if dimension < 3 {
            self.field(state, offset + 8 * dimension as usize)
        } else {
            self.int(64, past)
        }
    }

    /// [`Call::index`] in a dimension that may not be known until the kernel runs.
    pub fn index_at(&'a self, query: Query, dimension: Term<'a>) -> Term<'a> {
        match dimension.constant() {
            Some(dimension) => self.index(query, dimension),
            None => (0..3).fold(self.index(query, 3), |found, d: u64| {
                found.unless(dimension.is(d), self.index(query, d))
            }),
        }
    }

    /// How many dimensions the launch states.
    pub fn dimensions(&'a self) -> Term<'a> {
        self.field(Service::State, offset_of!(State, range.dimensions))
    }

    /// The size of a full sub-group or warp.
    pub fn subgroup_size(&'a self) -> Term<'a> {
        self.field(Service::State, offset_of!(State, range.subgroup))
    }

    /// Waits for the whole group.
    pub fn barrier(&'a self) -> Term<'a> {
        Party::of(self, Scope::Group).wait()
    }

    /// A pointer into the bytes that [`Dialect::with_packet`](super::Dialect::with_packet) lays out.
    pub fn packet(&'a self, offset: usize) -> Term<'a> {
        self.place(Service::GroupState, offset_of!(State, packet) + offset)
    }

    /// The OpenCL C function of this name, such as `exp` or `popcount`, on the call's arguments.
    pub fn library(&'a self, name: &str) -> Option<Term<'a>> {
        crate::library::apply(self, name, &self.args())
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

    /// A vector of these lanes, or the only lane itself.
    pub(crate) fn vector(&'a self, lanes: impl IntoIterator<Item = Term<'a>>) -> Term<'a> {
        let lanes: Vec<_> = lanes.into_iter().collect();
        match lanes[..] {
            [only] => only,
            [first, ..] if first.ty().is_float() || first.ty().int_bits().is_some() => {
                let empty = first.ty().vector(lanes.len() as u32).poison();
                first.with((0..).zip(&lanes).fold(empty, |vector, (index, lane)| {
                    self.builder.insert_lane(
                        vector,
                        lane.to(first.ty()).value,
                        self.ir().i32(index),
                    )
                }))
            }
            _ => self.misfit(self.result),
        }
    }

    /// The call's result, for one that is a struct.
    pub(crate) fn structure(&'a self, fields: &[Term<'a>]) -> Term<'a> {
        match self.result.kind() {
            TypeKind::Struct(types) if types.len() == fields.len() => {
                let fields = (0..).zip(fields.iter().zip(types));
                self.term(
                    fields.fold(self.result.poison(), |all, (index, (field, ty))| {
                        self.builder.insert_field(all, field.to(ty).value, index)
                    }),
                )
            }
            _ => self.misfit(self.result),
        }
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

    fn place(&'a self, state: Service, offset: usize) -> Term<'a> {
        self.service(state, &[])
            .step(self.ir().int(8), self.int(64, offset as u64))
    }

    fn field(&'a self, state: Service, offset: usize) -> Term<'a> {
        self.term(
            self.builder
                .load(self.ir().int(64), self.place(state, offset).value, 8),
        )
    }

    /// The start of the group's local memory.
    pub(crate) fn local_memory(&'a self) -> Term<'a> {
        self.place(Service::GroupState, offset_of!(State, local_memory))
            .load(self.ir().pointer(0))
    }

    /// The address with these low 32 bits that is nearest to `anchor`.
    pub(crate) fn nearest_address(&'a self, anchor: Term<'a>, low: Term<'a>) -> Term<'a> {
        anchor.int(64) + (low.int(32) - anchor).signed(true)
    }

    /// Flattens three ids, with x fastest.
    pub(crate) fn linear(&'a self, id: impl Fn(u64) -> Term<'a>, size: Query) -> Term<'a> {
        (id(2) * self.index(size, 1) + id(1)) * self.index(size, 0) + id(0)
    }

    pub(crate) fn global_linear_id(&'a self) -> Term<'a> {
        self.linear(
            |d| self.index(Query::GlobalId, d) - self.index(Query::Offset, d),
            Query::GlobalSize,
        )
    }

    pub(crate) fn local_linear_id(&'a self) -> Term<'a> {
        self.linear(|d| self.index(Query::LocalId, d), Query::LocalSize)
    }

    pub(crate) fn group_items(&'a self) -> Term<'a> {
        self.index(Query::LocalSize, 0)
            * self.index(Query::LocalSize, 1)
            * self.index(Query::LocalSize, 2)
    }

    /// The work-item's place in its sub-group.
    pub(crate) fn lane(&'a self) -> Term<'a> {
        self.local_linear_id() % self.subgroup_size()
    }

    pub(crate) fn subgroup_id(&'a self) -> Term<'a> {
        self.local_linear_id() / self.subgroup_size()
    }

    pub(crate) fn subgroup_count(&'a self) -> Term<'a> {
        (self.group_items() + self.subgroup_size() - 1) / self.subgroup_size()
    }

    /// The size of this sub-group, which is less than full at the end of some groups.
    pub(crate) fn subgroup_items(&'a self) -> Term<'a> {
        (self.group_items() - self.subgroup_id() * self.subgroup_size()).min(self.subgroup_size())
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
