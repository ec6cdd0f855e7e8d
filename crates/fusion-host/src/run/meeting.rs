//! What work-items compute when they meet.

use crate::abi::{Combiner, Meeting, Numbers, Operation, Span};

/// A work-item at a meeting.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub meeting: Meeting,
    /// Tells the meetings of a kernel apart. Later code has higher positions.
    pub position: u32,
    pub value: u64,
    pub argument: u64,
    pub mask: u64,
}

impl Arrival {
    /// What the member `id` gets. The members are in the order of their ids.
    pub fn outcome(&self, id: usize, members: &[(usize, Arrival)]) -> u64 {
        let bits = |wanted: &dyn Fn(u64) -> bool| {
            members
                .iter()
                .filter(|(_, member)| wanted(member.value))
                .fold(0, |bits, (id, _)| bits | 1 << (id % 64))
        };
        match self.meeting.operation {
            Operation::Wait => 0,
            Operation::Shuffle => members
                .binary_search_by_key(&self.argument, |(id, _)| *id as u64)
                .map_or(0, |at| members[at].1.value),
            Operation::First => members[0].1.value,
            Operation::Ballot => bits(&|value| value != 0),
            Operation::Match => bits(&|value| value == self.value),
            Operation::Combine(combiner, span, numbers) => {
                let cluster = |id: usize| (id as u64).checked_div(self.argument);
                let counts = |other: usize| match span {
                    Span::All => cluster(other) == cluster(id),
                    Span::Inclusive => other <= id,
                    Span::Exclusive => other < id,
                };
                let values = members
                    .iter()
                    .filter(|(other, _)| counts(*other))
                    .map(|(_, member)| member.value);
                values
                    .reduce(|x, y| combiner.apply(numbers, x, y))
                    .unwrap_or_else(|| combiner.identity(numbers))
            }
        }
    }
}

impl Combiner {
    fn apply(self, numbers: Numbers, x: u64, y: u64) -> u64 {
        match (self, numbers) {
            (Self::And, _) => x & y,
            (Self::Or, _) => x | y,
            (Self::Xor, _) => x ^ y,
            (_, Numbers::Float(width)) => {
                let (x, y) = (f64::from_bits(x), f64::from_bits(y));
                let exact = match self {
                    Self::Add => x + y,
                    Self::Multiply => x * y,
                    Self::Min => x.min(y),
                    _ => x.max(y),
                };
                match width {
                    16 => half::f16::from_f64(exact).to_f64(),
                    32 => f64::from(exact as f32),
                    _ => exact,
                }
                .to_bits()
            }
            (Self::Add, _) => x.wrapping_add(y),
            (Self::Multiply, _) => x.wrapping_mul(y),
            (Self::Min, Numbers::Unsigned) => x.min(y),
            (Self::Max, Numbers::Unsigned) => x.max(y),
            (Self::Min, Numbers::Signed(_)) => (x as i64).min(y as i64) as u64,
            (Self::Max, Numbers::Signed(_)) => (x as i64).max(y as i64) as u64,
        }
    }

    fn identity(self, numbers: Numbers) -> u64 {
        match (self, numbers) {
            (Self::Multiply, Numbers::Float(_)) => 1f64.to_bits(),
            (Self::Min, Numbers::Float(_)) => f64::INFINITY.to_bits(),
            (Self::Max, Numbers::Float(_)) => f64::NEG_INFINITY.to_bits(),
            (Self::Min, Numbers::Signed(width)) => !(u64::MAX << (width.min(64) - 1)),
            (Self::Max, Numbers::Signed(width)) => u64::MAX << (width.min(64) - 1),
            (Self::Multiply, _) => 1,
            (Self::Min | Self::And, _) => u64::MAX,
            _ => 0,
        }
    }
}
