//! A launch's range, and the positions that each of its work-items visits.

use fusion_core::NdRange;
use proptest::prelude::*;
use proptest::sample::select;

use crate::random::items::factors;

/// A range in terms of the plan's usual group size and number of groups.
#[derive(Clone, Debug)]
pub struct Shape {
    pub size: Size,
    pub dimensions: usize,
    /// Whether the launch states its group size even if the kernel does not look at it.
    pub states_group: bool,
    pub offset: Option<[u64; 3]>,
    pub numbering: Numbering,
    /// Picks among the ways to factor the sizes into dimensions.
    pub factoring: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Size {
    Usual,
    SmallerGroups,
    LargerGroups,
    FewerGroups,
    MoreGroups,
    OneGroup,
    OneItemPerGroup,
    OneItemShort,
    Exactly { group: u64, groups: u64 },
}

/// How a work-item gets its number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Numbering {
    /// Global ids, x fastest.
    Global,
    /// The same less the offset.
    FromZero,
    /// `blockIdx * blockDim + threadIdx`
    Blocks,
    /// Global ids, x slowest.
    Transposed,
    /// All of one group, then all of the next.
    ByGroup,
}

/// The positions that a work-item visits.
#[derive(Clone, Copy, Debug)]
pub enum Sweep {
    /// Only its own number.
    Single,
    /// From its number in steps of the whole range, for this many rounds less a few positions.
    GridStride(i64, i64),
    /// The same up to a run-time scalar.
    GridStrideToScalar,
    /// A row of its own.
    Row(i64),
    RowBackwards(i64),
    /// A part of its row that depends on its number.
    Triangle(i64),
    /// A part of its row that depends on a run-time scalar.
    RowToScalar(i64),
    /// A block of its own, in two loops.
    Nested {
        rows: i64,
        columns: i64,
        by_columns: bool,
    },
    /// A column of its own.
    Column(i64),
    /// Its share of a row that belongs to the group.
    GroupRow(i64),
    /// The group's number, for the first item of each group only.
    PerGroup,
    /// Its number and the next few, which other items visit too.
    Window(i64),
    /// The first few, as all items do.
    Prefix(i64),
}

impl Shape {
    pub fn any() -> impl Strategy<Value = Self> {
        use {Numbering::*, Size::*};
        let others = &[
            SmallerGroups,
            LargerGroups,
            FewerGroups,
            MoreGroups,
            OneGroup,
            OneItemPerGroup,
            OneItemShort,
        ];
        let size = prop_oneof![Just(Usual), select(&others[..])];
        let numbering = &[
            Global, Global, Global, FromZero, Blocks, Blocks, Transposed, ByGroup,
        ];
        (
            size,
            select(&[1, 1, 1, 1, 2, 2, 3][..]),
            proptest::bool::weighted(0.6),
            proptest::option::weighted(0.15, [0..6u64, 0..3u64, 0..2u64]),
            select(&numbering[..]),
            0..6usize,
        )
            .prop_map(
                |(size, dimensions, states_group, offset, numbering, factoring)| Self {
                    size,
                    dimensions,
                    states_group,
                    offset,
                    numbering,
                    factoring,
                },
            )
    }

    /// The range, with its group size.
    pub fn range(&self, group: u64, groups: u64) -> NdRange {
        let (group, groups) = match self.size {
            Size::Usual => (group, groups),
            Size::SmallerGroups => (group / 2, groups * 2),
            Size::LargerGroups => (group * 2, groups.div_ceil(2)),
            Size::FewerGroups => (group, groups.div_ceil(2)),
            Size::MoreGroups => (group, groups + 1),
            Size::OneGroup => (group, 1),
            Size::OneItemPerGroup => (1, groups),
            Size::OneItemShort => (1, group * groups - 1),
            Size::Exactly { group, groups } => (group, groups),
        };
        let [local, counts] =
            [group, groups].map(|size| factors(size, self.dimensions, self.factoring));
        let global: Vec<_> = local.iter().zip(counts).map(|(a, b)| a * b).collect();
        let offset = self.offset.unwrap_or_default();
        NdRange::new(&global, Some(&local), &offset[..self.dimensions])
            .expect("whole groups make a valid range")
    }
}

impl Sweep {
    pub fn any() -> impl Strategy<Value = Self> {
        prop_oneof![28 => Just(Self::Single), 21 => Self::looping()]
    }

    /// Any but [`Self::Single`].
    pub fn looping() -> impl Strategy<Value = Self> {
        let length = || select(&[2, 3, 4, 4, 9][..]);
        prop_oneof![
            3 => (1..4i64, 0..3i64).prop_map(|(rounds, short)| Self::GridStride(rounds, short)),
            2 => Just(Self::GridStrideToScalar),
            3 => length().prop_map(Self::Row),
            1 => length().prop_map(Self::RowBackwards),
            1 => length().prop_map(Self::Triangle),
            1 => length().prop_map(Self::RowToScalar),
            3 => (2..4i64, 2..4i64, any::<bool>())
                .prop_map(|(rows, columns, by_columns)| Self::Nested { rows, columns, by_columns }),
            1 => length().prop_map(Self::Column),
            2 => length().prop_map(Self::GroupRow),
            2 => Just(Self::PerGroup),
            1 => length().prop_map(Self::Window),
            1 => length().prop_map(Self::Prefix),
        ]
    }

    /// About how many positions all items visit together.
    pub fn extent(self, items: i64) -> i64 {
        match self {
            Self::Single
            | Self::PerGroup
            | Self::GridStrideToScalar
            | Self::Window(_)
            | Self::Prefix(_) => items,
            Self::Nested { rows, columns, .. } => items * rows * columns,
            Self::GridStride(length, _)
            | Self::Row(length)
            | Self::RowBackwards(length)
            | Self::Triangle(length)
            | Self::RowToScalar(length)
            | Self::Column(length)
            | Self::GroupRow(length) => items * length,
        }
    }

    /// Whether items visit the same positions, so that they cannot write there.
    pub fn overlaps(self) -> bool {
        matches!(self, Self::Window(_) | Self::Prefix(_))
    }
}
