//! The random choices behind a plan of OpenCL C kernels.
//!
//! As in the other fuzzer, a recipe speaks relatively, so that it makes sense whatever shrinking
//! takes away, and the first alternative of each choice is the simplest.

use fusion_plan::ElementType::{self, *};
use proptest::bool::weighted as chance;
use proptest::collection::vec;
use proptest::option::weighted as maybe;
use proptest::prelude::*;
use proptest::sample::select;

use super::language::{MODES, Mode};
use super::operation::{Conversion, Family, Rounding};
use super::shape::{SHAPES, Shape};

#[derive(Clone, Debug)]
pub struct Recipe {
    pub launches: Vec<Launch>,
    /// The type of the first input.
    pub element: ElementType,
    /// The length of every buffer. A long one does not fit in one group.
    pub length: usize,
    /// Seeds the contents of the buffers.
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub struct Launch {
    /// The formula starts from the buffer that was written this many launches ago.
    pub input: usize,
    pub terms: Vec<Term>,
    pub shape: &'static Shape,
    /// Picks the operation that the shape combines values with.
    pub join: usize,
    pub lanes: usize,
    /// Stores the second operand where the result exceeds the first, in place of storing the result.
    pub guard: Option<[Operand; 2]>,
    pub output: Output,
    pub mode: &'static Mode,
    /// Another source has the same kernel, which is never launched.
    pub twin: Option<&'static Mode>,
}

/// The next operation on the formula's value.
#[derive(Clone, Debug)]
pub enum Term {
    Expression {
        family: Family,
        pick: usize,
        others: [Operand; 3],
        /// The value so far is the second operand.
        is_swapped: bool,
    },
    Convert(Conversion),
    Reinterpret,
}

/// A number is given as a pick among the edge values of its type.
#[derive(Clone, Copy, Debug)]
pub enum Operand {
    /// One of the buffers of the right type, counted from the newest, or else a new one.
    Buffer(usize),
    Literal(usize),
    /// An argument that the plan fixes.
    Constant(usize),
    /// A run-time scalar.
    Scalar(usize),
    /// A temporary that a `fill` sets.
    Filled(usize),
    /// A temporary that a `copy` sets from such a buffer.
    Copied(usize),
    /// An earlier value of the formula.
    Earlier(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Output {
    /// It is a result after all if no later launch reads it.
    Temporary,
    Result,
    /// One of the buffers of the right type, counted from the newest.
    Over(usize),
}

pub fn recipe() -> impl Strategy<Value = Recipe> {
    let length = prop_oneof![7 => Just(64), 1 => Just(1088)];
    (
        vec(launch(), 1..7),
        element(),
        length,
        any::<u64>().no_shrink(),
    )
        .prop_map(|(launches, element, length, seed)| Recipe {
            launches,
            element,
            length,
            seed,
        })
}

fn launch() -> impl Strategy<Value = Launch> {
    let input = prop_oneof![4 => Just(0), 1 => 1..4usize];
    let shape = prop_oneof![2 => Just(0), 1 => 1..SHAPES.len()].prop_map(|index| &SHAPES[index]);
    let lanes = select(&[1, 1, 1, 1, 1, 1, 2, 4][..]);
    let output = prop_oneof![
        5 => Just(Output::Temporary),
        4 => Just(Output::Result),
        1 => (0..3usize).prop_map(Output::Over),
    ];
    let any_mode = || (0..MODES.len()).prop_map(|index| &MODES[index]);
    let mode = prop_oneof![1 => Just(&MODES[1]), 2 => any_mode()];
    let twin = maybe(0.3, prop_oneof![2 => Just(&MODES[0]), 1 => any_mode()]);
    let body = (shape, 0..20usize, lanes, output);
    (input, formula(), body, mode, twin).prop_map(
        |(input, (terms, guard), (shape, join, lanes, output), mode, twin)| Launch {
            input,
            terms,
            shape,
            join,
            lanes,
            guard,
            output,
            mode,
            twin,
        },
    )
}

/// The terms, and the guard of the store.
fn formula() -> impl Strategy<Value = (Vec<Term>, Option<[Operand; 2]>)> {
    let guard = |probability| maybe(probability, [operand(), operand()]);
    // A wrong assumption shows best where a result that may be undefined is tested at once, and
    // the plan alone says that it is undefined. The first edge value is zero.
    let zero = || select(&[Operand::Constant(0), Operand::Filled(0)][..]);
    let partial = || {
        let second = prop_oneof![2 => operand(), 1 => zero()];
        expression(Just(Family::Partial), second)
    };
    let tested = (partial(), expression(Just(Family::Test), operand()));
    prop_oneof![
        6 => (vec(term(), 1..4), guard(0.15)),
        1 => (vec(partial(), 1), guard(0.8)),
        1 => (tested.prop_map(|(first, test)| vec![first, test]), guard(0.2)),
    ]
}

fn expression(
    family: impl Strategy<Value = Family>,
    second: impl Strategy<Value = Operand>,
) -> impl Strategy<Value = Term> {
    let others = (second, operand(), operand()).prop_map(<[_; 3]>::from);
    (family, 0..720usize, others, chance(0.3)).prop_map(|(family, pick, others, is_swapped)| {
        Term::Expression {
            family,
            pick,
            others,
            is_swapped,
        }
    })
}

fn term() -> impl Strategy<Value = Term> {
    use Family::*;
    let family = prop_oneof![
        5 => Just(Join),
        2 => Just(Partial),
        6 => Just(Other),
        1 => Just(Comparison),
        1 => Just(Test),
    ];
    let roundings = &[Rounding::Even, Rounding::Zero, Rounding::Up, Rounding::Down][..];
    let conversion = (element(), chance(0.4), maybe(0.35, select(roundings))).prop_map(
        |(to, saturates, rounding)| {
            Term::Convert(Conversion {
                to,
                saturates,
                rounding,
            })
        },
    );
    prop_oneof![24 => expression(family, operand()), 6 => conversion, 1 => Just(Term::Reinterpret)]
}

fn operand() -> impl Strategy<Value = Operand> {
    let edge = || prop_oneof![0..5usize, 0..48usize];
    prop_oneof![
        8 => (0..4usize).prop_map(Operand::Buffer),
        3 => edge().prop_map(Operand::Literal),
        3 => edge().prop_map(Operand::Constant),
        2 => edge().prop_map(Operand::Scalar),
        2 => edge().prop_map(Operand::Filled),
        1 => (0..3usize).prop_map(Operand::Copied),
        1 => (0..3usize).prop_map(Operand::Earlier),
    ]
}

fn element() -> impl Strategy<Value = ElementType> {
    let often = select(&[I32, F32, F32, F64][..]);
    prop_oneof![3 => often, 2 => select(&[U32, I64, U64, I16, U16, I8, U8][..])]
}
