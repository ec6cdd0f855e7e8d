//! What each kernel of `kernels.cl` takes, and how it touches memory.

pub const SOURCE: &str = include_str!("kernels.cl");

#[derive(Debug, PartialEq, Eq)]
pub struct Kernel {
    pub name: &'static str,
    pub parameters: &'static [Parameter],
    pub pattern: Pattern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    Out,
    First,
    Second,
    /// The second input, or null.
    Optional,
    Integer,
    Float,
    /// The number of elements.
    Length,
    /// Local memory, of a word for each item.
    Tile,
    /// A struct with padding.
    Record,
    Vector,
    /// A struct with padding, which holds the output and the first input as USM pointers.
    Pointers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Each item reads and writes its own element.
    ElementWise,
    /// Each item writes its own element, and reads those of others.
    Gather,
    /// Like `ElementWise`, but its result depends on its group.
    Grouped,
    /// Like `Grouped`, for groups of 64 only.
    Fixed,
    /// Like `ElementWise`, but the result depends on what the output held.
    Update,
    /// Items add to elements that the data choose.
    Scatter,
}

use Parameter::*;

pub const AFFINE: Kernel = kernel("affine", &[Out, First, Integer], Pattern::ElementWise);
pub const MIRROR: Kernel = kernel("mirror", &[Out, First, Tile], Pattern::Grouped);
pub const FIXED: Kernel = kernel("fixed", &[Out, First], Pattern::Fixed);
pub const INDIRECT: Kernel = kernel("indirect", &[Pointers], Pattern::ElementWise);

pub static ALL: [Kernel; 15] = [
    AFFINE,
    MIRROR,
    FIXED,
    kernel("combine", &[Out, First, Second], Pattern::ElementWise),
    kernel("scale", &[Out, First, Float, Float], Pattern::ElementWise),
    kernel("iota", &[Out, Integer], Pattern::ElementWise),
    kernel("accumulate", &[Out, First], Pattern::Update),
    kernel("reverse", &[Out, First, Length], Pattern::Gather),
    kernel("neighbours", &[Out, First, Length], Pattern::Gather),
    kernel("record", &[Out, First, Record], Pattern::ElementWise),
    // Constant memory may not be written while the kernel runs.
    kernel("spread", &[Out, First, Vector], Pattern::Gather),
    kernel("optional", &[Out, First, Optional], Pattern::ElementWise),
    kernel("sparse", &[Out, First], Pattern::Update),
    kernel("histogram", &[Out, First], Pattern::Scatter),
    INDIRECT,
];

const fn kernel(name: &'static str, parameters: &'static [Parameter], pattern: Pattern) -> Kernel {
    Kernel {
        name,
        parameters,
        pattern,
    }
}

impl Kernel {
    pub fn takes(&self, parameter: Parameter) -> bool {
        self.parameters.contains(&parameter)
    }

    /// Whether its output may be one of its inputs.
    pub fn runs_in_place(&self) -> bool {
        !matches!(self.pattern, Pattern::Gather | Pattern::Scatter)
    }

    pub fn reads_output(&self) -> bool {
        matches!(self.pattern, Pattern::Update | Pattern::Scatter)
    }
}

/// Where a kernel's program comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Source,
    /// The same source, with options that change its results.
    OtherOptions,
    /// The binary of `Source`.
    Binary,
    Il,
}

impl Origin {
    pub fn options(self) -> &'static str {
        match self {
            Self::Source | Self::Binary => "-DSALT=1",
            Self::OtherOptions => "-DSALT=2 -cl-std=CL2.0",
            Self::Il => "",
        }
    }
}
