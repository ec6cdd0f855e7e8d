//! Bounds on an integer.

/// The integers from `low` to `high`, both included. Arithmetic saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Interval {
    /// The least.
    pub low: i128,
    /// The greatest.
    pub high: i128,
}

impl Interval {
    /// It is empty if `high` is below `low`.
    pub fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    /// One integer.
    pub(crate) fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    /// What an integer of `bits` bits can be.
    pub fn of_width(bits: u32, signed: bool) -> Self {
        let low = if signed { -(1 << (bits - 1)) } else { 0 };
        Self::new(low, low + (1 << bits) - 1)
    }

    /// Bounds on a sum.
    pub fn plus(self, other: Self) -> Self {
        Self::new(
            self.low.saturating_add(other.low),
            self.high.saturating_add(other.high),
        )
    }

    /// Bounds on a multiple.
    pub fn times(self, factor: i128) -> Self {
        let (left, right) = (
            self.low.saturating_mul(factor),
            self.high.saturating_mul(factor),
        );
        Self::new(left.min(right), left.max(right))
    }

    /// The smallest interval that holds both.
    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// What lies in both.
    pub(crate) fn intersection(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high))
    }

    /// Whether both ends of `other` lie within it.
    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    /// `high - low`: 0 for one integer, and negative for none.
    pub fn width(self) -> i128 {
        self.high.saturating_sub(self.low)
    }
}
