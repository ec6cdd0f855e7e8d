//! An integer expression over the indices of loops, with all else in it worked out.
//!
//! A loop may have 2^60 rounds, so what holds "in every round" is not found by trying them. The
//! operators are applied to intervals, and only a box of rounds that leaves a doubt is cut in two.

use std::fmt::{self, Display};
use std::sync::Arc;

use crate::error::Result;
use crate::{Error, limits};

/// How many boxes of rounds one question may look at.
const MOST_BOXES: usize = 1 << 22;

/// An expression. Lists of rounds or counts have an entry for each loop around it, outermost first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// An integer.
    Number(i128),
    /// The round of a loop, from 0.
    Index {
        /// How many loops lie between the step and that loop.
        outward: usize,
        /// What the plan calls it.
        name: Arc<str>,
    },
    /// An operation, of which at least one operand has an index.
    Apply(Operator, Box<[Self; 2]>),
}

/// An operator or a function of two integers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Operator {
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    CeilDiv,
    RoundUp,
}

impl Operator {
    /// Those that stand between their operands, from the loosest to the tightest, as in C.
    pub(crate) const INFIX: [&[Self]; 3] = [
        &[Self::ShiftLeft, Self::ShiftRight],
        &[Self::Add, Self::Subtract],
        &[Self::Multiply, Self::Divide, Self::Remainder],
    ];

    pub(crate) const FUNCTIONS: [Self; 4] = [Self::Min, Self::Max, Self::CeilDiv, Self::RoundUp];

    pub(crate) fn spelling(self) -> &'static str {
        match self {
            Self::ShiftLeft => "<<",
            Self::ShiftRight => ">>",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
            Self::Min => "min",
            Self::Max => "max",
            Self::CeilDiv => "ceil_div",
            Self::RoundUp => "round_up",
        }
    }

    /// Its place in [`Self::INFIX`].
    fn tightness(self) -> Option<usize> {
        Self::INFIX.iter().position(|level| level.contains(&self))
    }

    fn divides(self) -> bool {
        matches!(
            self,
            Self::Divide | Self::Remainder | Self::CeilDiv | Self::RoundUp
        )
    }

    fn checked(self, a: i128, b: i128) -> Option<i128> {
        let ceil_div = || Some(a.checked_div(b)? + i128::from(a % b != 0 && (a < 0) == (b < 0)));
        let is_amount = (0..127).contains(&b);
        match self {
            Self::ShiftLeft => a.checked_mul(is_amount.then(|| 1 << b)?),
            Self::ShiftRight => is_amount.then(|| a >> b),
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
            Self::Remainder => a.checked_rem(b),
            Self::Min => Some(a.min(b)),
            Self::Max => Some(a.max(b)),
            Self::CeilDiv => ceil_div(),
            Self::RoundUp => ceil_div()?.checked_mul(b),
        }
    }

    fn apply(self, a: i128, b: i128) -> Result<i128> {
        self.checked(a, b).ok_or_else(|| {
            Error::invalid(match self {
                _ if b == 0 && self.divides() => format!("the expression divides {a} by zero"),
                Self::ShiftLeft | Self::ShiftRight if b < 0 => {
                    format!("the expression shifts {a} by {b}")
                }
                _ => format!(
                    "the expression overflows at `{}` of {a} and {b}",
                    self.spelling()
                ),
            })
        })
    }

    /// Bounds on the result for operands within bounds, or `None` if it may have no result.
    fn bounds(self, a: [i128; 2], b: [i128; 2]) -> Option<[i128; 2]> {
        if self.divides() && b[0] <= 0 && 0 <= b[1] {
            return None;
        }
        let is_point = a[0] == a[1] && b[0] == b[1];
        match self {
            Self::Remainder if !is_point => {
                Self::Divide.bounds(a, b)?;
                let most = b[0].checked_abs()?.max(b[1].checked_abs()?) - 1;
                Some([a[0].clamp(-most, 0), a[1].clamp(0, most)])
            }
            Self::RoundUp => Self::Multiply.bounds(Self::CeilDiv.bounds(a, b)?, b),
            // The others rise or fall steadily with each operand.
            _ => [[0, 0], [0, 1], [1, 0], [1, 1]].into_iter().try_fold(
                [i128::MAX, i128::MIN],
                |[low, high], [left, right]| {
                    let corner = self.checked(a[left], b[right])?;
                    Some([low.min(corner), high.max(corner)])
                },
            ),
        }
    }
}

impl Term {
    /// The operation, or its result if both operands are numbers.
    pub(crate) fn apply(operator: Operator, left: Self, right: Self) -> Result<Self> {
        if let (Self::Number(a), Self::Number(b)) = (&left, &right) {
            return operator.apply(*a, *b).map(Self::Number);
        }
        if left.operations() + right.operations() >= limits::INDEX_OPERATIONS {
            return Err(Error::limit(format!(
                "the expression has more than {} operations on indices",
                limits::INDEX_OPERATIONS
            )));
        }
        Ok(Self::Apply(operator, Box::new([left, right])))
    }

    fn operations(&self) -> usize {
        match self {
            Self::Apply(_, operands) => 1 + operands.iter().map(Self::operations).sum::<usize>(),
            _ => 0,
        }
    }

    /// How far out each loop lies whose index it has, with the name, outermost first.
    pub fn indices(&self) -> Vec<(usize, &str)> {
        let (mut found, mut open) = (Vec::new(), vec![self]);
        while let Some(term) = open.pop() {
            match term {
                Self::Number(_) => {}
                Self::Index { outward, name } => found.push((*outward, &**name)),
                Self::Apply(_, operands) => open.extend(operands.iter()),
            }
        }
        found.sort_unstable_by(|one, other| other.cmp(one));
        found.dedup_by_key(|index| index.0);
        found
    }

    /// With each index replaced, given how far out its loop lies and its name.
    pub fn substituted(&self, by: &impl Fn(usize, &Arc<str>) -> Self) -> Result<Self> {
        match self {
            Self::Number(_) => Ok(self.clone()),
            Self::Index { outward, name } => Ok(by(*outward, name)),
            Self::Apply(operator, operands) => Self::apply(
                *operator,
                operands[0].substituted(by)?,
                operands[1].substituted(by)?,
            ),
        }
    }

    /// Its value in one round.
    pub fn value(&self, rounds: &[u64]) -> Result<i128> {
        match self {
            Self::Number(number) => Ok(*number),
            Self::Index { outward, name } => match rounds.iter().rev().nth(*outward) {
                Some(&round) => Ok(round.into()),
                None => Err(outside_its_loop(name)),
            },
            Self::Apply(operator, operands) => {
                operator.apply(operands[0].value(rounds)?, operands[1].value(rounds)?)
            }
        }
    }

    /// Bounds on its values in loops of these counts, if intervals can tell.
    pub fn bounds(&self, counts: &[u64]) -> Option<[i128; 2]> {
        self.bounds_within(&all_rounds(counts)?)
    }

    /// `rounds` has the first and the last round of each loop.
    fn bounds_within(&self, rounds: &[[u64; 2]]) -> Option<[i128; 2]> {
        match self {
            Self::Number(number) => Some([*number; 2]),
            Self::Index { outward, .. } => Some(rounds.iter().rev().nth(*outward)?.map(Into::into)),
            Self::Apply(operator, operands) => operator.bounds(
                operands[0].bounds_within(rounds)?,
                operands[1].bounds_within(rounds)?,
            ),
        }
    }

    /// The first round in which it has no value, or one that `accepts` refuses. What that accepts
    /// must be an interval.
    pub fn first_refused(
        &self,
        counts: &[u64],
        accepts: impl Fn(i128) -> bool,
    ) -> Result<Option<Vec<u64>>> {
        let place = |(outward, name): (usize, &str)| {
            (counts.len().checked_sub(outward + 1)).ok_or_else(|| outside_its_loop(name))
        };
        let loops: Vec<_> = self
            .indices()
            .into_iter()
            .map(place)
            .collect::<Result<_>>()?;
        let mut open = Vec::from_iter(all_rounds(counts));
        for _ in 0..MOST_BOXES {
            let Some(mut earlier) = open.pop() else {
                return Ok(None);
            };
            let bounds = self.bounds_within(&earlier);
            if bounds.is_some_and(|ends| ends.into_iter().all(&accepts)) {
                continue;
            }
            let Some(&cut) = loops.iter().find(|&&it| earlier[it][0] < earlier[it][1]) else {
                return Ok(Some(earlier.iter().map(|ends| ends[0]).collect()));
            };
            let (middle, mut later) = (earlier[cut][0].midpoint(earlier[cut][1]), earlier.clone());
            (earlier[cut][1], later[cut][0]) = (middle, middle + 1);
            open.extend([later, earlier]);
        }
        let message = format!("`{self}` has too many rounds to check one by one");
        Err(Error::limit(message).with_help("use each index only once in it"))
    }

    /// Such as `in round i = 3, j = 0`.
    pub fn in_round(&self, rounds: &[u64]) -> String {
        let values = self.indices().into_iter().filter_map(|(outward, name)| {
            Some(format!("{name} = {}", rounds.iter().rev().nth(outward)?))
        });
        format!("in round {}", values.collect::<Vec<_>>().join(", "))
    }

    /// A number that divides all its values, or 0 if they are all 0.
    pub fn divisor(&self) -> u128 {
        let (operator, [mut a, mut b]) = match self {
            Self::Number(number) => return number.unsigned_abs(),
            Self::Index { .. } => return 1,
            Self::Apply(operator, operands) => (operator, operands.each_ref().map(Self::divisor)),
        };
        match operator {
            Operator::Multiply => a.checked_mul(b).unwrap_or(a),
            Operator::ShiftLeft => a,
            Operator::RoundUp => b,
            Operator::ShiftRight | Operator::Divide | Operator::CeilDiv => 1,
            _ => {
                while b != 0 {
                    (a, b) = (b, a % b);
                }
                a
            }
        }
    }

    /// Writes it in parentheses if its operator is looser than `least`.
    fn write(&self, f: &mut fmt::Formatter<'_>, least: usize) -> fmt::Result {
        let (operator, [left, right]) = match self {
            Self::Number(number) => return number.fmt(f),
            Self::Index { name, .. } => return f.write_str(name),
            Self::Apply(operator, operands) => (operator, &**operands),
        };
        match operator.tightness() {
            None => write!(f, "{}({left}, {right})", operator.spelling()),
            Some(own) if own < least => write!(f, "({self})"),
            Some(own) => {
                left.write(f, own)?;
                write!(f, " {} ", operator.spelling())?;
                right.write(f, own + 1)
            }
        }
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}

/// The first and the last round of each loop, unless one has none.
fn all_rounds(counts: &[u64]) -> Option<Vec<[u64; 2]>> {
    let ends = |count: &u64| Some([0, count.checked_sub(1)?]);
    counts.iter().map(ends).collect()
}

fn outside_its_loop(name: &str) -> Error {
    Error::invalid(format!("the index `{name}` is used outside its loop"))
}
