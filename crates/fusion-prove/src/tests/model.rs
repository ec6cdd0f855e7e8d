//! Accesses as plain trees, and what they touch by enumeration. It uses nothing of the crate.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// A value for each unknown: three ids, two counters, a run-time scalar and an opaque value.
pub type Point = [i64; 7];
pub const COUNTERS: [usize; 2] = [3, 4];
pub const SCALAR: usize = 5;
pub const OPAQUE: usize = 6;

#[derive(Clone, Debug)]
pub enum Expr {
    Number(i64),
    Unknown(usize),
    Times(Box<Self>, i64),
    Quotient(Box<Self>, i64),
    Remainder(Box<Self>, i64),
    Sum(Box<[Self; 2]>),
    Min(Box<[Self; 2]>),
    Max(Box<[Self; 2]>),
    Select(Box<(Test, Self, Self)>),
}

#[derive(Clone, Debug)]
pub enum Test {
    Always,
    Less(Expr, Expr),
    Equal(Expr, Expr),
    Not(Box<Self>),
    And(Box<[Self; 2]>),
    Or(Box<[Self; 2]>),
}

impl Expr {
    pub fn plus(self, other: Self) -> Self {
        Self::Sum([self, other].into())
    }

    pub fn times(self, factor: i64) -> Self {
        Self::Times(self.into(), factor)
    }

    /// With a number in place of one unknown.
    fn with(&self, unknown: usize, number: i64) -> Self {
        let with = |value: &Self| value.with(unknown, number);
        match self {
            Self::Unknown(each) if *each == unknown => Self::Number(number),
            Self::Number(_) | Self::Unknown(_) => self.clone(),
            Self::Times(value, factor) => with(value).times(*factor),
            Self::Quotient(value, divisor) => Self::Quotient(with(value).into(), *divisor),
            Self::Remainder(value, divisor) => Self::Remainder(with(value).into(), *divisor),
            Self::Sum(both) => Self::Sum(both.each_ref().map(with).into()),
            Self::Min(both) => Self::Min(both.each_ref().map(with).into()),
            Self::Max(both) => Self::Max(both.each_ref().map(with).into()),
            Self::Select(it) => {
                Self::Select((it.0.with(unknown, number), with(&it.1), with(&it.2)).into())
            }
        }
    }

    pub fn at(&self, point: &Point) -> i64 {
        match self {
            Self::Number(number) => *number,
            Self::Unknown(unknown) => point[*unknown],
            Self::Times(value, factor) => value.at(point) * factor,
            Self::Quotient(value, divisor) => value.at(point).div_euclid(*divisor),
            Self::Remainder(value, divisor) => value.at(point).rem_euclid(*divisor),
            Self::Sum(both) => both[0].at(point) + both[1].at(point),
            Self::Min(both) => both[0].at(point).min(both[1].at(point)),
            Self::Max(both) => both[0].at(point).max(both[1].at(point)),
            Self::Select(select) if select.0.at(point) => select.1.at(point),
            Self::Select(select) => select.2.at(point),
        }
    }
}

impl Test {
    fn with(&self, unknown: usize, number: i64) -> Self {
        let value = |value: &Expr| value.with(unknown, number);
        let with = |test: &Self| test.with(unknown, number);
        match self {
            Self::Always => Self::Always,
            Self::Less(left, right) => Self::Less(value(left), value(right)),
            Self::Equal(left, right) => Self::Equal(value(left), value(right)),
            Self::Not(test) => Self::Not(with(test).into()),
            Self::And(both) => Self::And(both.each_ref().map(with).into()),
            Self::Or(both) => Self::Or(both.each_ref().map(with).into()),
        }
    }

    pub fn at(&self, point: &Point) -> bool {
        match self {
            Self::Always => true,
            Self::Less(left, right) => left.at(point) < right.at(point),
            Self::Equal(left, right) => left.at(point) == right.at(point),
            Self::Not(test) => !test.at(point),
            Self::And(both) => both.iter().all(|test| test.at(point)),
            Self::Or(both) => both.iter().any(|test| test.at(point)),
        }
    }
}

/// The values that each unknown takes.
#[derive(Clone, Debug)]
pub struct Domain(pub [RangeInclusive<i64>; 7]);

impl Domain {
    pub fn points(&self) -> Vec<Point> {
        let mut points = vec![Point::default()];
        for (unknown, values) in self.0.iter().enumerate() {
            for mut point in std::mem::take(&mut points) {
                for value in values.clone() {
                    point[unknown] = value;
                    points.push(point);
                }
            }
        }
        points
    }

    pub fn size(&self, unknown: usize) -> i64 {
        self.0[unknown].clone().count() as i64
    }

    pub fn varies(&self, unknown: usize) -> bool {
        self.size(unknown) > 1
    }

    /// Whether it has only ids and counters, so that what may happen must.
    pub fn is_plain(&self) -> bool {
        !self.varies(SCALAR) && !self.varies(OPAQUE)
    }
}

#[derive(Clone, Debug)]
pub struct Access {
    pub domain: Domain,
    pub when: Test,
    pub offset: Expr,
    pub length: Expr,
    pub limit: i64,
}

/// A byte, and the point at which it is touched.
pub type Touch = (i64, Point);

impl Access {
    /// A copy for each value of a counter.
    pub fn unrolled(&self, counter: usize) -> Vec<Self> {
        let copy = |round| Self {
            when: self.when.with(counter, round),
            offset: self.offset.with(counter, round),
            length: self.length.with(counter, round),
            ..self.clone()
        };
        self.domain.0[counter].clone().map(copy).collect()
    }

    fn touches_at(&self, byte: i64, point: &Point) -> bool {
        self.when.at(point) && (0..self.length.at(point)).contains(&(byte - self.offset.at(point)))
    }

    /// All that it may touch, within the buffer or not.
    pub fn reaches(&self) -> Vec<Touch> {
        let made = self
            .domain
            .points()
            .into_iter()
            .filter(|point| self.when.at(point));
        made.flat_map(|point| {
            let start = self.offset.at(&point);
            (start..start + self.length.at(&point)).map(move |byte| (byte, point))
        })
        .collect()
    }

    /// What it may touch within the buffer.
    pub fn may(&self) -> Vec<Touch> {
        let mut touches = self.reaches();
        touches.retain(|(byte, _)| (0..self.limit).contains(byte));
        touches
    }

    /// Whether a touch happens whatever the opaque value is.
    pub fn is_sure(&self, (byte, mut point): Touch) -> bool {
        self.domain.0[OPAQUE].clone().all(|value| {
            point[OPAQUE] = value;
            self.touches_at(byte, &point)
        })
    }

    /// What it must touch within the buffer.
    pub fn must(&self) -> Vec<Touch> {
        let mut touches = self.may();
        touches.retain(|&touch| self.is_sure(touch));
        touches
    }
}

/// A byte, the scalar's value, and the unit of items that touches the byte.
pub type Use = (i64, i64, [i64; 3]);

/// A unit that holds all items.
pub const GRID: [u64; 3] = [1000; 3];

pub fn uses(touches: impl IntoIterator<Item = Touch>, unit: [u64; 3]) -> BTreeSet<Use> {
    let used = |(byte, point): Touch| {
        (
            byte,
            point[SCALAR],
            [0, 1, 2].map(|axis| point[axis] / unit[axis] as i64),
        )
    };
    touches.into_iter().map(used).collect()
}

/// Whether `accept` holds for all points at which the two touch one byte, given the same scalar.
pub fn all_meetings(
    left: &[Touch],
    right: &[Touch],
    accept: impl Fn(&Point, &Point) -> bool,
) -> bool {
    let mut right = right.to_vec();
    right.sort_unstable();
    left.iter().all(|(byte, one)| {
        right[right.partition_point(|(each, _)| each < byte)..]
            .iter()
            .take_while(|(each, _)| each == byte)
            .all(|(_, other)| one[SCALAR] != other[SCALAR] || accept(one, other))
    })
}

/// The least and the greatest.
pub fn extremes(values: impl IntoIterator<Item = i64>) -> Option<(i64, i64)> {
    let values = values.into_iter().map(|value| (value, value));
    values.reduce(|(low, high), (value, _)| (low.min(value), high.max(value)))
}
