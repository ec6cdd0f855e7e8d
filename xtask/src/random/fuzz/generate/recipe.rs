//! The random choices behind a plan.
//!
//! A recipe speaks relatively ("the array written last", "the same range as before"), so every
//! recipe makes sense, and still does when shrinking takes parts away. In each choice the first
//! alternative is the simplest, which is the one that shrinking moves towards.

use fusion_core::neutral::{Fences, Query};
use fusion_plan::ElementType;
use proptest::bool::weighted as chance;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::code::{Atomic, Cell};
use super::index::Map;
use super::motif::motif;
use super::shape::{Shape, Sweep};

#[derive(Clone, Debug)]
pub struct Recipe {
    pub steps: Vec<Step>,
    /// The usual group size and number of groups. Ranges are stated in terms of them.
    pub group: u64,
    pub groups: u64,
    /// What the first launch inherits.
    pub shape: Shape,
    pub sweep: Sweep,
}

#[derive(Clone, Debug)]
pub enum Step {
    Launch(Launch),
    /// A launch that later steps inherit nothing from.
    Aside(Launch),
    /// The last launch again, on the arrays that its choices mean by now.
    Again,
    Fill(Origin, u8),
    Copy(Origin, Origin),
    Repeat(u64, Vec<Step>),
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub first: Section,
    pub more: Vec<(Pause, Section)>,
    /// `None` is the same as before.
    pub shape: Option<Shape>,
    /// Whether indices are `int` rather than `size_t`.
    pub is_narrow: bool,
    pub has_helper: bool,
    /// Whether to state `noalias`, `readonly` and `!tbaa` where they are true of this launch alone.
    pub is_annotated: bool,
    /// A query whose answer goes into the result.
    pub observes: Option<(Query, usize)>,
    pub salt: i64,
}

/// Reads, then writes, at each position of a sweep.
#[derive(Clone, Debug)]
pub struct Section {
    pub reads: Vec<Access>,
    pub writes: Vec<(Access, Write)>,
    pub guard: Option<(Condition, Guard)>,
    /// `None` is the same as before.
    pub sweep: Option<Sweep>,
    /// Reads the first array at this many neighbours on each side too.
    pub stencil: Option<i64>,
    /// Whether to write once, after the loop.
    pub reduces: bool,
    /// Whether one round's value goes into the next.
    pub carries: bool,
    /// Whether the loop steps pointers, and ends by comparing one.
    pub steps_pointers: bool,
}

/// What a group does between two sections.
#[derive(Clone, Debug)]
pub enum Pause {
    Nothing,
    Barrier(Fences),
    /// Each item takes another's value through local memory.
    Exchange {
        map: Map,
        is_parameter: bool,
    },
    /// All take the group's sum, from a loop with barriers in it.
    Sum {
        is_parameter: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Access {
    pub origin: Origin,
    /// How it departs from the earlier access that `origin` names.
    pub twist: Option<Twist>,
    pub route: Route,
}

impl Access {
    pub fn to(origin: Origin, twist: Option<Twist>) -> Self {
        Self {
            origin,
            twist,
            route: Route::Plain,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Origin {
    /// The same memory as an earlier write, counted backwards.
    Written(usize),
    /// Likewise for a read.
    Read(usize),
    Fresh(Fresh),
}

#[derive(Clone, Debug)]
pub struct Fresh {
    pub role: Role,
    pub cell: Cell,
    pub maps: Vec<Map>,
    /// Cells before the view starts.
    pub margin: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Result,
    /// A temporary if a later step reads it, and otherwise a result.
    Intermediate,
    /// A temporary even if that makes its stores dead.
    Temporary,
    /// A slot of the plan's pool.
    Pooled {
        is_temporary: bool,
    },
    /// A program-scope variable.
    Global,
}

#[derive(Clone, Debug)]
pub enum Twist {
    /// One more map, before the others.
    Map(Map),
    /// No maps.
    Straight,
    /// This cell and these maps, whatever was there.
    Layout(Cell, Vec<Map>),
    /// The view moves by this many cells.
    View(i64),
    Cell(Cell),
    /// Data from another array picks among this many cells, or among all.
    Gather(Option<u64>, Origin),
    /// A condition picks between this memory and another.
    Either(Box<Condition>, Origin),
}

/// How the kernel gets from its parameter to the address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Plain,
    /// Through a parameter of its own, even if another is for the same view.
    Alias,
    /// The whole buffer, and the view's start as a number of bytes.
    ByteOffset,
    Integer,
    Generic,
    /// In a struct that is passed by value.
    Field,
    /// The constant address space, if the launch leaves the array alone.
    Constant,
}

#[derive(Clone, Copy, Debug)]
pub enum Write {
    Store,
    /// Lane by lane, from the section's reads of as many lanes.
    Blend {
        is_spelt_out: bool,
    },
    Atomic(Atomic),
    /// `memmove` from the section's read, if it has just one.
    Move,
    /// `memset`
    Clear,
}

#[derive(Clone, Debug)]
pub enum Condition {
    /// All but this many of the last positions.
    Short(i64),
    /// Below the run-time scalar that starts as the usual number of items.
    BelowScalar,
    From(i64),
    /// Neither end, tested by one unsigned comparison.
    Interior,
    /// The position has this remainder.
    Every(i64, i64),
    /// The run-time scalar that starts as 0 is, or is not, still 0.
    ScalarIsZero(bool),
    /// The first item of each group.
    Leader,
    /// Not the last column of the range.
    Column,
    Data(Origin),
}

/// What happens where a condition does not hold.
#[derive(Clone, Copy, Debug)]
pub enum Guard {
    Skip,
    /// Reads are made, but writes are not.
    SkipWrites,
    /// Reads are left out, but writes are made.
    SkipReads,
    /// Another branch writes other values.
    Else,
    Return,
    Break,
}

pub fn recipe() -> impl Strategy<Value = Recipe> {
    // How often an access departs from the one before. Departures are what makes hazards.
    let steps = prop_oneof![
        2 => vec(step(0.05), 3..6),
        6 => vec(step(0.45), 3..5),
        2 => vec(step(0.25), 4..9),
    ];
    let group = select(&[4, 2, 8, 8, 6, 16, 32][..]);
    let groups = select(&[2, 1, 3, 4, 4, 6, 9][..]);
    let free = (steps, group, groups);
    // A motif has several elements for each of these items.
    let (group, groups) = (
        select(&[4, 2, 8, 8, 6, 16][..]),
        select(&[2, 1, 3, 4, 5][..]),
    );
    let fitted = (motif(), group, groups)
        .prop_map(|(motif, group, groups)| (motif.steps(group, groups), group, groups));
    (
        prop_oneof![3 => free, 2 => fitted],
        Shape::any(),
        Sweep::any(),
    )
        .prop_map(|((steps, group, groups), shape, sweep)| Recipe {
            steps,
            group,
            groups,
            shape,
            sweep,
        })
}

pub fn maybe<S: Strategy>(
    probability: f64,
    strategy: S,
) -> impl Strategy<Value = Option<S::Value>> {
    proptest::option::weighted(probability, strategy)
}

pub fn step(unrest: f64) -> impl Strategy<Value = Step> {
    let plain = prop_oneof![
        20 => launch(unrest).prop_map(Step::Launch),
        2 => Just(Step::Again),
        1 => (target(), 0..4u8).prop_map(|(origin, value)| Step::Fill(origin, value)),
        1 => (source(), target()).prop_map(|(from, to)| Step::Copy(from, to)),
    ]
    .boxed();
    prop_oneof![
        20 => plain.clone(),
        1 => (0..4u64, vec(plain, 1..4)).prop_map(|(count, body)| Step::Repeat(count, body)),
    ]
}

pub fn launch(unrest: f64) -> impl Strategy<Value = Launch> {
    let more = prop_oneof![5 => Just(Vec::new()), 1 => vec((pause(), section(unrest)), 1..3)];
    let observes = maybe(0.1, (select(&Query::ALL[..]), 0..3usize));
    let style = (chance(0.4), chance(0.1), chance(0.4));
    let shape = maybe(0.1 + unrest / 2.0, Shape::any());
    (more, section(unrest), shape, style, observes, 1..100i64).prop_map(
        |(more, first, shape, (is_narrow, has_helper, is_annotated), observes, salt)| Launch {
            first,
            more,
            shape,
            is_narrow,
            has_helper,
            is_annotated,
            observes,
            salt,
        },
    )
}

pub fn pause() -> impl Strategy<Value = Pause> {
    prop_oneof![
        2 => Just(Pause::Nothing),
        2 => (1..4u64).prop_map(|flags| Pause::Barrier(Fences::from_flags(flags))),
        3 => (Map::any(), chance(0.3))
            .prop_map(|(map, is_parameter)| Pause::Exchange { map, is_parameter }),
        2 => chance(0.3).prop_map(|is_parameter| Pause::Sum { is_parameter }),
    ]
}

fn section(unrest: f64) -> impl Strategy<Value = Section> {
    let write = prop_oneof![
        30 => Just(Write::Store),
        3 => select(&[Atomic::Add, Atomic::AddBuiltin, Atomic::Xor, Atomic::Max][..])
            .prop_map(Write::Atomic),
        1 => Just(Write::Move),
        1 => Just(Write::Clear),
    ];
    let write = (access(target(), Map::one_to_one(), unrest / 2.0), write).boxed();
    let writes = (maybe(0.2, write.clone()), write)
        .prop_map(|(second, first)| [first].into_iter().chain(second).collect());
    let read = access(source(), Map::any(), unrest).boxed();
    let reads = prop_oneof![1 => Just(Vec::new()), 12 => vec(read, 1..3)];
    let guard = select(
        &[
            Guard::Skip,
            Guard::Skip,
            Guard::SkipWrites,
            Guard::SkipReads,
            Guard::Else,
            Guard::Return,
            Guard::Return,
            Guard::Break,
        ][..],
    );
    (
        maybe(0.25, (condition(), guard)),
        reads,
        writes,
        maybe(0.05 + unrest / 3.0, Sweep::any()),
        maybe(unrest / 3.0, 1..3i64),
        (chance(0.2), chance(0.3), chance(0.25)),
    )
        .prop_map(
            |(guard, reads, writes, sweep, stencil, (reduces, carries, steps_pointers))| Section {
                reads,
                writes,
                guard,
                sweep,
                stencil,
                reduces,
                carries,
                steps_pointers,
            },
        )
}

fn condition() -> impl Strategy<Value = Condition> {
    prop_oneof![
        3 => (0..6i64).prop_map(Condition::Short),
        4 => Just(Condition::BelowScalar),
        2 => (1..4i64).prop_map(Condition::From),
        1 => Just(Condition::Interior),
        2 => (2..4i64, 0..2i64).prop_map(|(period, phase)| Condition::Every(period, phase)),
        2 => any::<bool>().prop_map(Condition::ScalarIsZero),
        1 => Just(Condition::Leader),
        1 => Just(Condition::Column),
        4 => source().prop_map(Condition::Data),
    ]
}

fn access(
    origin: impl Strategy<Value = Origin>,
    map: impl Strategy<Value = Map> + 'static,
    unrest: f64,
) -> impl Strategy<Value = Access> {
    let twist = prop_oneof![
        14 => map.prop_map(Twist::Map),
        1 => Just(Twist::Straight),
        2 => select(&[1, -1, 2, 8, 64][..]).prop_map(Twist::View),
        3 => cell().prop_map(Twist::Cell),
        2 => (maybe(0.5, 2..5u64), source()).prop_map(|(among, by)| Twist::Gather(among, by)),
        2 => (condition(), source()).prop_map(|(test, other)| Twist::Either(test.into(), other)),
    ];
    let route = prop_oneof![
        16 => Just(Route::Plain),
        3 => Just(Route::Alias),
        2 => Just(Route::ByteOffset),
        1 => Just(Route::Integer),
        2 => Just(Route::Generic),
        1 => Just(Route::Field),
        1 => Just(Route::Constant),
    ];
    (maybe(unrest, twist), origin, route).prop_map(|(twist, origin, route)| Access {
        origin,
        twist,
        route,
    })
}

/// What to read: mostly the latest result.
fn source() -> impl Strategy<Value = Origin> {
    prop_oneof![
        10 => Just(Origin::Written(0)),
        3 => (1..4usize).prop_map(Origin::Written),
        1 => (0..3usize).prop_map(Origin::Read),
        4 => fresh(Map::any()),
    ]
}

/// What to write: mostly something new, or else in place, over an input, or over a result.
fn target() -> impl Strategy<Value = Origin> {
    prop_oneof![
        12 => fresh(Map::one_to_one()),
        2 => Just(Origin::Read(0)),
        3 => (1..5usize).prop_map(Origin::Read),
        2 => (0..3usize).prop_map(Origin::Written),
    ]
}

fn fresh(map: impl Strategy<Value = Map> + 'static) -> impl Strategy<Value = Origin> {
    let role = prop_oneof![
        6 => Just(Role::Result),
        20 => Just(Role::Intermediate),
        2 => Just(Role::Temporary),
        5 => chance(0.7).prop_map(|is_temporary| Role::Pooled { is_temporary }),
        1 => Just(Role::Global),
    ];
    let maps = prop_oneof![3 => Just(Vec::new()), 1 => vec(map, 1..3)];
    (maps, role, cell(), select(&[0, 0, 0, 0, 3, 4][..])).prop_map(|(maps, role, cell, margin)| {
        Origin::Fresh(Fresh {
            role,
            cell,
            maps,
            margin,
        })
    })
}

fn cell() -> impl Strategy<Value = Cell> {
    use ElementType::*;
    let element = select(&[U32, U32, U32, F32, F32, U8, U16, U64, F64][..]);
    let lanes = select(&[1, 1, 1, 1, 1, 1, 2, 4][..]);
    (element, lanes).prop_map(|(element, lanes)| Cell { element, lanes })
}
