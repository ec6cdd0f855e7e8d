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
use super::shape::{CHAINS, SHAPES, Shape};
use crate::random::hardware::Hardware;

#[derive(Clone, Debug)]
pub struct Recipe {
    pub launches: Vec<Launch>,
    /// The type of the first input.
    pub element: ElementType,
    /// The length of every buffer. A long one does not fit in one group.
    pub length: usize,
    /// Seeds the contents of the buffers.
    pub seed: u64,
    pub hardware: Hardware,
}

#[derive(Clone, Debug)]
pub struct Launch {
    /// The formula starts from the buffer that was written this many launches ago, or else from
    /// the newest that is not wholly open.
    pub input: Option<usize>,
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

/// Every other case starts with a chain. Chains and devices take turns, so that a short run has all.
pub fn recipe(number: u64) -> impl Strategy<Value = Recipe> {
    let hardware = Hardware::in_turn(number);
    let chain = match number % 2 {
        0 => &[],
        _ => CHAINS[number as usize / 2 % CHAINS.len()],
    };
    let count = if chain.is_empty() {
        1..7
    } else {
        chain.len()..chain.len() + 3
    };
    let length = prop_oneof![7 => Just(64), 1 => Just(1088)];
    (
        vec(launch(), count),
        element(),
        length,
        any::<u64>().no_shrink(),
    )
        .prop_map(move |(launches, element, length, seed)| Recipe {
            launches: chained(launches, chain),
            hardware,
            element,
            length,
            seed,
        })
}

/// Gives the first launches the shapes of a chain, each reading what the one before wrote.
fn chained(mut launches: Vec<Launch>, chain: &[&str]) -> Vec<Launch> {
    let Launch { lanes, mode, .. } = launches[0];
    for (launch, &name) in launches.iter_mut().zip(chain) {
        let shape = SHAPES.iter().find(|shape| shape.name == name);
        launch.shape = shape.expect("chains name shapes");
        (launch.input, launch.mode) = (Some(0), mode);
        // A map fits vectors of any width, and the others only their own.
        if name != "map" {
            launch.lanes = lanes;
        }
        launch.guard = launch.guard.filter(|_| launch.lanes == 1);
    }
    launches
}

fn launch() -> impl Strategy<Value = Launch> {
    let input = maybe(0.35, 0..3usize);
    let shape = prop_oneof![2 => Just(0), 1 => 1..SHAPES.len()].prop_map(|index| &SHAPES[index]);
    let lanes = select(&[1, 1, 1, 1, 1, 1, 2, 4][..]);
    let output = prop_oneof![
        5 => Just(Output::Temporary),
        4 => Just(Output::Result),
        1 => (0..3usize).prop_map(Output::Over),
    ];
    let mode = prop_oneof![1 => Just(&MODES[1]), 2 => mode()];
    let body = (shape, 0..20usize, lanes, output);
    (input, formula(), body, mode).prop_map(
        |(input, (terms, guard, twin), (shape, join, lanes, output), mode)| Launch {
            input,
            terms,
            shape,
            join,
            lanes: if guard.is_some() { 1 } else { lanes },
            guard,
            output,
            mode,
            twin,
        },
    )
}

fn mode() -> impl Strategy<Value = &'static Mode> {
    (0..MODES.len()).prop_map(|index| &MODES[index])
}

/// The terms, the guard of the store, and the source of a twin.
fn formula() -> impl Strategy<Value = (Vec<Term>, Option<[Operand; 2]>, Option<&'static Mode>)> {
    let guard = |probability| maybe(probability, [operand(), operand()]);
    let twin = || maybe(0.1, mode());
    let cast = |types: &'static [ElementType]| {
        select(types).prop_map(|to| {
            Term::Convert(Conversion {
                to,
                saturates: true,
                rounding: None,
            })
        })
    };
    // Chance alone seldom tests an undefined result at once, which is where a wrong assumption
    // shows. So one form branches on a quotient whose divisor the plan may make zero (the first
    // edge value), and one looks for NaN in a function that a fast source calls too.
    let zero = prop_oneof![4 => Just(Operand::Filled(0)), 1 => Just(Operand::Constant(0))];
    let quotient = (
        cast(&[I32, U32, I64, U8]),
        expression(
            Just(Family::Partial),
            prop_oneof![1 => operand(), 4 => zero],
        ),
    );
    let test = (
        cast(&[F32, F32, F64]),
        expression(Just(Family::Partial), operand()),
        expression(Just(Family::Test), operand()),
    );
    prop_oneof![
        10 => (vec(term(), 1..4), guard(0.15), twin()),
        1 => (quotient.prop_map(|it| <[_; 2]>::from(it).into()), guard(0.9), twin()),
        1 => (test.prop_map(|it| <[_; 3]>::from(it).into()), guard(0.1), maybe(0.9, Just(&MODES[0]))),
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
        3 => Just(Partial),
        6 => Just(Other),
        1 => Just(Comparison),
        1 => Just(Relational),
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
