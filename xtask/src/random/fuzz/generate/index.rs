//! Index expressions, as chains of maps from a position to a position.

use fusion_plan::ScalarId;
use proptest::prelude::*;
use proptest::sample::select;

use super::code::{Comparison, Int, Operator};
use super::{SHIFT, STRIDE};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Map {
    Add(i64),
    Multiply(i64),
    Xor(i64),
    ShiftLeft(i64),
    /// From the last position to the first.
    Mirror,
    /// The same within each block.
    MirrorIn(Block),
    /// Further on, around the end of all positions.
    Rotate(i64),
    /// The same within each block.
    RotateIn(Block, i64),
    /// From rows of that length to columns.
    Transpose(Block),
    /// From rows of `width` to rows that start `pitch` apart.
    Pad {
        width: i64,
        pitch: i64,
    },
    /// A sum that wraps around in a narrow type.
    Narrow {
        bits: u32,
        is_signed: bool,
        addend: i64,
    },
    /// A product that wraps around in a byte.
    Hash(i64),
    /// A sum of unsigned 32-bit numbers, as optimized code spells it in 64 bits.
    MaskedAdd(i64),
    AddScalar,
    MultiplyScalar,
    /// Moves only the positions whose second bit is set.
    SwapSome,

    // These send several positions to one.
    /// Further on, but not past either end.
    Clamp(i64),
    Divide(Block),
    Remainder(Block),
    /// Divides a number that may be negative, and so rounds towards 0.
    DivideSigned(i64),
    RemainderSigned(i64),
    ShiftRight(i64),
    ShiftRightSigned(i64),
    And(i64),
    Or(i64),
    AtMost(Block),
    AtLeast(i64),
    Square,
    Fixed(i64),
}

/// The length of a run of positions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Block {
    /// The plan's usual group size.
    Group,
    Of(i64),
}

impl Map {
    /// Maps that mostly keep positions apart, as a store needs.
    pub fn one_to_one() -> impl Strategy<Value = Self> {
        let narrow = (select(&[8, 8, 8, 16, 32][..]), any::<bool>(), -9..6i64);
        prop_oneof![
            4 => (1..6i64).prop_map(Self::Add),
            2 => (2..4i64).prop_map(Self::Multiply),
            3 => select(&[1, 2, 3, 5, 8, 17][..]).prop_map(Self::Xor),
            1 => (1..3i64).prop_map(Self::ShiftLeft),
            2 => Just(Self::Mirror),
            4 => Block::any().prop_map(Self::MirrorIn),
            2 => (1..9i64).prop_map(Self::Rotate),
            4 => (Block::any(), 1..4i64).prop_map(|(block, by)| Self::RotateIn(block, by)),
            2 => Block::any().prop_map(Self::Transpose),
            1 => (3..9i64).prop_map(|width| Self::Pad { width, pitch: 8 }),
            4 => narrow.prop_map(|(bits, is_signed, near)| Self::Narrow {
                bits,
                is_signed,
                // Only a byte's whole range fits in a small buffer.
                addend: if bits == 8 { near } else { near.abs() },
            }),
            1 => select(&[3, 37, 129, 255][..]).prop_map(Self::Hash),
            1 => (-1..3i64).prop_map(Self::MaskedAdd),
            3 => Just(Self::AddScalar),
            1 => Just(Self::MultiplyScalar),
            1 => Just(Self::SwapSome),
            1 => (-3..0i64).prop_map(Self::Add),
        ]
    }

    pub fn any() -> impl Strategy<Value = Self> {
        prop_oneof![
            24 => Self::one_to_one(),
            3 => (-2..3i64).prop_map(Self::Clamp),
            2 => Block::any().prop_map(Self::Divide),
            2 => Block::any().prop_map(Self::Remainder),
            1 => (2..5i64).prop_map(Self::DivideSigned),
            1 => (2..9i64).prop_map(Self::RemainderSigned),
            1 => (1..4i64).prop_map(Self::ShiftRight),
            1 => (1..3i64).prop_map(Self::ShiftRightSigned),
            2 => select(&[-2, -4, -8, 7, 15, 21, -3][..]).prop_map(Self::And),
            1 => (1..8i64).prop_map(Self::Or),
            1 => Block::any().prop_map(Self::AtMost),
            1 => (1..4i64).prop_map(Self::AtLeast),
            1 => Just(Self::Square),
            1 => (0..4i64).prop_map(Self::Fixed),
        ]
    }

    /// By how much the result grows when the position grows by one, if that is fixed.
    pub fn slope(self) -> Option<i64> {
        match self {
            Self::Add(_) | Self::AddScalar => Some(1),
            Self::Multiply(factor) => Some(factor),
            Self::ShiftLeft(places) => Some(1 << places),
            Self::Mirror => Some(-1),
            _ => None,
        }
    }

    /// `extent` is the number of positions, and `group` the plan's usual group size.
    pub fn apply(
        self,
        at: &Int,
        extent: i64,
        group: i64,
        scalar: impl FnOnce(ScalarId) -> Int,
    ) -> Int {
        use Operator::*;
        let number = |value| Int::constant(at.bits, value);
        let block_start = |length: i64| at.apply(Divide, length).times(length);
        match self {
            Self::Add(addend) => at.plus(addend),
            Self::Multiply(factor) => at.times(factor),
            Self::Xor(mask) => at.apply(Xor, mask),
            Self::ShiftLeft(places) => at.apply(ShiftLeft, places),
            Self::Mirror => number(extent - 1).minus(at.clone()),
            Self::MirrorIn(block) => {
                let length = block.length(group);
                (block_start(length).plus(length - 1)).minus(at.apply(Remainder, length))
            }
            Self::Rotate(by) => at.plus(by).apply(Remainder, extent),
            Self::RotateIn(block, by) => {
                let length = block.length(group);
                block_start(length).plus(at.plus(by).apply(Remainder, length))
            }
            Self::Transpose(block) => {
                let length = block.length(group);
                let column = at.minus(block_start(length));
                (column.times((extent + length - 1) / length)).plus(at.apply(Divide, length))
            }
            Self::Pad { width, pitch } => {
                (at.apply(Divide, width).times(pitch)).plus(at.apply(Remainder, width))
            }
            Self::Narrow {
                bits,
                is_signed: false,
                addend,
            } => {
                let sum = at.apply(Add, (1 << bits) + addend);
                sum.resize(bits).resize(at.bits)
            }
            Self::Narrow { bits, addend, .. } => {
                let half = 1 << (bits - 1);
                let sum = at.clone().resize(bits).apply(Add, half + addend);
                sum.sign_extend(at.bits).apply(Add, half)
            }
            Self::Hash(factor) => (at.clone().resize(8).apply(Multiply, factor)).resize(at.bits),
            Self::MaskedAdd(addend) => {
                (at.apply(Add, addend & 0xffff_ffff)).apply(And, 0xffff_ffff)
            }
            Self::AddScalar => at.plus(scalar(SHIFT)),
            Self::MultiplyScalar => at.times(scalar(STRIDE)),
            Self::SwapSome => {
                let stays = at.apply(And, 2).is(Comparison::Equal, 0);
                stays.select(at.clone(), at.apply(Xor, 1))
            }
            Self::Clamp(by) => at.plus(by).apply(Max, 0).apply(Min, extent - 1),
            Self::Divide(block) => at.apply(Divide, block.length(group)),
            Self::Remainder(block) => at.apply(Remainder, block.length(group)),
            Self::DivideSigned(by) => at.minus(2 * by).apply(DivideSigned, by).plus(2),
            Self::RemainderSigned(by) => at.minus(by + 1).apply(RemainderSigned, by).plus(by),
            Self::ShiftRight(places) => at.apply(ShiftRight, places),
            Self::ShiftRightSigned(places) => at.minus(3).apply(ShiftRightSigned, places).plus(2),
            Self::And(mask) => at.apply(And, mask),
            Self::Or(mask) => at.apply(Or, mask),
            Self::AtMost(block) => at.apply(MinUnsigned, block.length(group)),
            Self::AtLeast(least) => at.apply(Max, least),
            Self::Square => at.apply(Multiply, at.clone()).apply(Remainder, extent),
            Self::Fixed(position) => number(position),
        }
    }
}

impl Block {
    fn any() -> impl Strategy<Value = Self> {
        prop_oneof![
            Just(Self::Group),
            select(&[2, 3, 4, 8, 16][..]).prop_map(Self::Of)
        ]
    }

    fn length(self, group: i64) -> i64 {
        match self {
            Self::Group => group,
            Self::Of(length) => length,
        }
    }
}
