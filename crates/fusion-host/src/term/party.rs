//! Barriers, shuffles, votes and reductions.

use super::{Call, Term};
use crate::abi::{Combiner, Meeting, Numbers, Operation, Scope, Service, Span};

/// The work-items that take part in a collective operation.
#[derive(Clone, Copy)]
pub(crate) struct Party<'a> {
    scope: Scope,
    mask: Term<'a>,
}

impl<'a> Party<'a> {
    /// The group, or the lanes of the sub-group that reach this point together.
    pub(crate) fn of(call: &'a Call<'a>, scope: Scope) -> Self {
        Self {
            scope,
            mask: call.int(64, u64::MAX),
        }
    }

    pub(crate) fn wait(self) -> Term<'a> {
        self.meet(Operation::Wait, self.mask, self.mask)
    }

    /// The lanes of the sub-group whose bits are set, wherever they are.
    pub(crate) fn masked(mask: Term<'a>) -> Self {
        Self {
            scope: Scope::Mask,
            mask,
        }
    }

    /// Hands in 64 bits, waits for the others, and gives this item's 64 bits of the outcome.
    pub(crate) fn meet(
        self,
        operation: Operation,
        value: Term<'a>,
        argument: Term<'a>,
    ) -> Term<'a> {
        let call = value.call;
        let number = call.int(
            32,
            call.add_meeting(Meeting {
                scope: self.scope,
                operation,
            }) as u64,
        );
        call.service(Service::Meet, &[number, number, value, argument, self.mask])
    }

    /// The `value` of the member with the id `from`.
    pub(crate) fn shuffle(self, value: Term<'a>, from: Term<'a>) -> Term<'a> {
        self.pass(Operation::Shuffle, value, from)
    }

    /// The `value` of the lowest member.
    pub(crate) fn first(self, value: Term<'a>) -> Term<'a> {
        self.pass(Operation::First, value, value.call.int(64, 0))
    }

    fn pass(self, operation: Operation, value: Term<'a>, from: Term<'a>) -> Term<'a> {
        value.map(|lane| {
            self.meet(operation, lane.bits().signed(false), from)
                .bits_as(lane.ty())
        })
    }

    /// A bit for each lane whose `predicate` is not zero.
    pub(crate) fn ballot(self, predicate: Term<'a>) -> Term<'a> {
        self.meet(
            Operation::Ballot,
            predicate.differs(0),
            predicate.call.int(64, 0),
        )
    }

    /// A bit for each member.
    pub(crate) fn members(self) -> Term<'a> {
        self.ballot(self.mask.call.int(1, 1))
    }

    /// How many members have a `predicate` that is not zero.
    pub(crate) fn count(self, predicate: Term<'a>) -> Term<'a> {
        self.combine(Combiner::Add, Span::All, predicate.differs(0).int(32), None)
    }

    pub(crate) fn any(self, predicate: Term<'a>) -> Term<'a> {
        self.count(predicate).differs(0)
    }

    pub(crate) fn all(self, predicate: Term<'a>) -> Term<'a> {
        self.count(predicate.is(0)).is(0)
    }

    /// A bit for each lane with the same `value`.
    pub(crate) fn matching(self, value: Term<'a>) -> Term<'a> {
        self.meet(
            Operation::Match,
            value.bits().signed(false),
            value.call.int(64, 0),
        )
    }

    /// A reduction or scan, within runs of `cluster` lanes if that is given.
    pub(crate) fn combine(
        self,
        combiner: Combiner,
        span: Span,
        value: Term<'a>,
        cluster: Option<Term<'a>>,
    ) -> Term<'a> {
        let (call, cluster) = (value.call, cluster.unwrap_or(value.call.int(64, 0)));
        value.map(|lane| {
            if lane.is_float() {
                let operation = Operation::Combine(combiner, span, Numbers::Float(lane.width()));
                self.meet(operation, lane.double().bits(), cluster)
                    .bits_as(call.ir().double())
                    .to(lane.ty())
            } else {
                let numbers = if lane.is_signed {
                    Numbers::Signed(lane.width())
                } else {
                    Numbers::Unsigned
                };
                self.meet(Operation::Combine(combiner, span, numbers), lane, cluster)
                    .to(lane.ty())
            }
        })
    }
}

impl<'a> Call<'a> {
    /// Waits for the whole group.
    pub fn barrier(&'a self) -> Term<'a> {
        Party::of(self, Scope::Group).wait()
    }
}
