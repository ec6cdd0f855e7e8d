//! Points at which work-items wait for each other.

/// One such point in the code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Meeting {
    pub scope: Scope,
    pub operation: Operation,
}

/// Who takes part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Group,
    /// The lanes of a sub-group that come this way.
    Subgroup,
    /// The lanes of a sub-group that a mask names.
    Mask,
}

/// What each member gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    /// Nothing.
    Wait,
    /// The value of the member that its argument names, or 0 if that one is absent.
    Shuffle,
    /// The value of the lowest member.
    First,
    /// A bit for each member whose value is not 0.
    Ballot,
    /// A bit for each member with the same value.
    Match,
    /// A sum or the like, over its cluster if the argument is a cluster size.
    Combine(Combiner, Span, Numbers),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Combiner {
    Add,
    Multiply,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// Whose values are combined: everyone's, or those up to a member, with or without its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Span {
    All,
    Inclusive,
    Exclusive,
}

/// What the 64 bits of a value stand for, and the width that it had in the kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Numbers {
    Unsigned,
    Signed(u32),
    /// Widened to `f64`.
    Float(u32),
}
