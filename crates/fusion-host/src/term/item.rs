//! What a work-item knows of its place, read from the state that the runner keeps for it.

use std::mem::offset_of;

use super::{Call, Term};
use crate::abi::{Service, State};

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

impl<'a> Call<'a> {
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

    /// A pointer into the bytes that [`Dialect::with_packet`](crate::Dialect::with_packet) lays out.
    pub fn packet(&'a self, offset: usize) -> Term<'a> {
        self.place(Service::GroupState, offset_of!(State, packet) + offset)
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
}
