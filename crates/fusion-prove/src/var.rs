//! The unknowns of expressions.

/// A dimension of a launch's range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Dim {
    /// The one that varies fastest.
    X,
    /// The second.
    Y,
    /// The slowest.
    Z,
}

impl Dim {
    /// All three, the fastest first.
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];

    /// Its place in a list of sizes.
    pub fn index(self) -> usize {
        self as usize
    }

    /// `x`, `y` or `z`.
    pub fn name(self) -> &'static str {
        ["x", "y", "z"][self.index()]
    }
}

index_vec::define_index_type! {
    /// A loop of one kernel. Outer loops come before their inner ones.
    pub struct LoopId = u32;
}

/// A value of one kernel that is not understood. Later ones have greater ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct OpaqueId(pub usize);

/// An unknown of an expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Var {
    /// The work-item's global id, from 0.
    Id(Dim),
    /// The rounds that a loop has completed.
    Counter(LoopId),
    /// The number in the kernel's parameter at this position.
    Param(usize),
    /// The plan's run-time scalar of this number. It takes the place of each parameter that it is
    /// given to, so that the footprints of different launches can be compared.
    Scalar(usize),
    /// A value that is not understood, such as one read from memory.
    Opaque(OpaqueId),
    /// The address in the pointer parameter at this position. It may be added to, and nothing else.
    Base(usize),
}

impl Var {
    /// Whether it is one number for the whole launch, which is only known at run time.
    pub fn is_uniform(self) -> bool {
        matches!(self, Self::Param(_) | Self::Scalar(_))
    }

    /// Whether it is a loop's counter.
    pub fn is_counter(self) -> bool {
        matches!(self, Self::Counter(_))
    }

    /// Whether it is a value that is not understood.
    pub fn is_opaque(self) -> bool {
        matches!(self, Self::Opaque(_))
    }
}
