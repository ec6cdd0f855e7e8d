//! Runs of launches whose sizes and indices fit each other, as chance alone seldom has them.
//!
//! A motif takes random launches and sets only what a move of the scheduler needs: the ranges, the
//! loops, and the accesses that link them. Their guards, other accesses and style stay random, and
//! so make the near misses in which the move would be wrong.

use fusion_plan::ElementType;
use proptest::bool::weighted as chance;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::code::Cell;
use super::index::{Block, Map};
use super::recipe::{
    Access, Condition, Fresh, Guard, Launch, Origin, Pause, Role, Section, Step, Twist, Write,
    launch, maybe, pause, step,
};
use super::shape::{Shape, Size, Sweep};

/// How often an access that a motif leaves random departs from the one before.
const UNREST: f64 = 0.15;

#[derive(Clone, Debug)]
pub struct Motif {
    kind: Kind,
    parts: [Part; 4],
    /// Of the arrays that link the launches.
    element: ElementType,
    /// A launch that the motif's own do not see, and its place among them.
    bystander: Option<(Launch, usize)>,
    tail: Vec<Step>,
}

#[derive(Clone, Debug)]
enum Kind {
    /// A host, between this many element-wise producers and consumers.
    Around(Host, usize, usize),
    /// A reduction, a launch that reads each of its results in many items, and the same reduction.
    Broadcast(Sweep),
    /// Two grid-stride loops over the same elements, in these numbers of rounds.
    Loops {
        rounds: [i64; 2],
        is_to_scalar: bool,
    },
    /// A stencil over rows that are padded, and that its producer fills further out.
    Padded { width: i64, radius: i64 },
    /// One item computes a value that all items of the next launch read.
    Scalar { is_guarded: bool },
    /// Element-wise launches, of which some work on vectors of this many lanes, and perhaps a sum.
    Vectors {
        lanes: u64,
        /// `None` is a launch on single elements.
        writes: Vec<Option<Write>>,
        sum: Option<Sweep>,
    },
    /// A launch that reads the columns of a square matrix, and one that takes its results.
    Columns,
}

/// A launch that does not simply give each element to one item.
#[derive(Clone, Debug)]
struct Host {
    sweep: Sweep,
    width: Width,
    /// How it reorders what it reads, and what it writes.
    maps: [Option<Map>; 2],
    /// What it does between its loads and its stores.
    pause: Option<Pause>,
}

/// How many elements a host touches at one position.
#[derive(Clone, Copy, Debug)]
enum Width {
    One,
    Vector(u64),
    /// Two accesses, the second this many elements further on. Only 1 touches each element once.
    Pair(i64),
}

/// One launch, and how it may differ from what would fit.
#[derive(Clone, Debug)]
struct Part {
    launch: Launch,
    shape: Shape,
    /// Items beyond those that are needed, or else missing.
    excess: i64,
    /// Whether a guard turns the excess away.
    is_bounded: bool,
    /// What it writes, unless that is a new array.
    target: Option<Origin>,
    role: Role,
}

pub fn motif() -> impl Strategy<Value = Motif> {
    use ElementType::*;
    let length = || select(&[2, 3, 4, 8][..]);
    let reduction = prop_oneof![
        length().prop_map(Sweep::Row),
        length().prop_map(Sweep::Column),
        (1..4i64).prop_map(Sweep::GroupRow),
    ];
    let guests = select(&[(1, 0), (0, 1), (0, 1), (1, 1), (2, 0), (0, 2), (2, 1)][..]);
    let blend = any::<bool>().prop_map(|is_spelt_out| Write::Blend { is_spelt_out });
    let vectors = (
        select(&[2, 4, 8][..]),
        vec(maybe(0.65, blend), 1..4),
        maybe(
            0.4,
            (2..5i64).prop_map(|rounds| Sweep::GridStride(rounds, 0)),
        ),
    );
    let kind = prop_oneof![
        12 => (host(), guests).prop_map(|(host, (before, after))| Kind::Around(host, before, after)),
        3 => reduction.prop_map(Kind::Broadcast),
        2 => ([2..5i64, 1..5i64], chance(0.6))
            .prop_map(|(rounds, is_to_scalar)| Kind::Loops { rounds, is_to_scalar }),
        3 => (select(&[3, 6, 8, 16][..]), 1..3i64)
            .prop_map(|(width, radius)| Kind::Padded { width, radius }),
        1 => any::<bool>().prop_map(|is_guarded| Kind::Scalar { is_guarded }),
        4 => vectors.prop_map(|(lanes, writes, sum)| Kind::Vectors { lanes, writes, sum }),
        2 => Just(Kind::Columns),
    ];
    let element = select(&[U32, U32, F32, U8, U16, F64][..]);
    let bystander = maybe(0.25, (launch(UNREST), 0..4usize));
    let tail = prop_oneof![3 => Just(Vec::new()), 1 => vec(step(UNREST), 1..3)];
    let parts = proptest::array::uniform4(part().boxed());
    (bystander, tail, kind, parts, element).prop_map(|(bystander, tail, kind, parts, element)| {
        Motif {
            kind,
            parts,
            element,
            bystander,
            tail,
        }
    })
}

fn host() -> impl Strategy<Value = Host> {
    let length = || 2..5i64;
    let sweep = prop_oneof![
        5 => Just(Sweep::Single),
        6 => (length(), 0..3i64).prop_map(|(rounds, short)| Sweep::GridStride(rounds, short)),
        3 => length().prop_map(Sweep::Row),
        2 => length().prop_map(Sweep::GroupRow),
        2 => Just(Sweep::GridStrideToScalar),
        4 => Sweep::looping(),
    ];
    let width = prop_oneof![
        6 => Just(Width::One),
        2 => select(&[2, 4][..]).prop_map(Width::Vector),
        2 => select(&[1, 1, 1, 0, 2, 3][..]).prop_map(Width::Pair),
    ];
    let map = || {
        let transpose = select(&[2, 4][..]).prop_map(|it| Map::Transpose(Block::Of(it)));
        maybe(0.5, prop_oneof![Just(Map::Mirror), transpose, Map::any()])
    };
    (sweep, width, [map(), map()], maybe(0.4, pause())).prop_map(|(sweep, width, maps, pause)| {
        Host {
            sweep,
            width,
            maps,
            pause,
        }
    })
}

fn part() -> impl Strategy<Value = Part> {
    let excess = select(&[0, 0, 0, 0, 0, 0, 0, -1, -2, 1, 3][..]);
    // In place, or over what an earlier launch reads.
    let target = maybe(0.15, select(&[0, 0, 1, 2, 3][..]).prop_map(Origin::Read));
    let role = select(&[Role::Intermediate, Role::Intermediate, Role::Result][..]);
    let fit = (excess, chance(0.5), target, role);
    (launch(UNREST), Shape::any(), fit, chance(0.25)).prop_map(
        |(mut launch, mut shape, (excess, is_bounded, target, role), is_wild)| {
            launch.more.clear();
            if !is_wild {
                (shape.offset, launch.observes, launch.first.stencil) = (None, None, None);
                let Section { reads, writes, .. } = &mut launch.first;
                reads.truncate(1);
                reads.retain(|it| matches!(it.origin, Origin::Fresh(_)));
                writes.truncate(1);
                writes[0].1 = Write::Store;
            }
            Part {
                launch,
                shape,
                excess,
                is_bounded,
                target,
                role,
            }
        },
    )
}

impl Motif {
    /// Its steps, in a plan whose usual range has `groups` groups of `group` items.
    pub fn steps(&self, group: u64, groups: u64) -> Vec<Step> {
        let sizes = Sizes { group, groups };
        let launches = match self.kind {
            Kind::Around(ref host, before, after) => self.around(sizes, host, before, after),
            Kind::Broadcast(sweep) => self.broadcast(sizes, sweep),
            Kind::Loops {
                rounds,
                is_to_scalar,
            } => self.loops(sizes, rounds, is_to_scalar),
            Kind::Padded { width, radius } => self.padded(sizes, width, radius),
            Kind::Scalar { is_guarded } => self.scalar(sizes, is_guarded),
            Kind::Vectors {
                lanes,
                ref writes,
                sum,
            } => self.vectors(sizes, lanes, writes, sum),
            Kind::Columns => self.columns(sizes),
        };
        let mut steps: Vec<_> = launches.into_iter().map(Step::Launch).collect();
        if let Some((launch, place)) = &self.bystander {
            steps.insert(*place.min(&steps.len()), Step::Aside(launch.clone()));
        }
        steps.extend(self.tail.iter().cloned());
        steps
    }

    fn around(&self, sizes: Sizes, host: &Host, before: usize, after: usize) -> Vec<Launch> {
        let (own, guests) = (&self.parts[0], &self.parts[1..]);
        let positions = match host.sweep {
            Sweep::GridStride(rounds, short) => rounds * sizes.items() - short,
            sweep => sweep.extent(sizes.items()),
        };
        let (lanes, spacing) = match host.width {
            Width::One => (1, 1),
            Width::Vector(lanes) => (lanes, 1),
            Width::Pair(_) => (1, 2),
        };
        let guest = |part: &Part, positions: i64| {
            let mut launch = self.elementwise(part, sizes, positions * lanes as i64 * spacing);
            if matches!(host.sweep, Sweep::GridStrideToScalar) && part.is_bounded {
                launch.first.guard = Some((Condition::BelowScalar, Guard::Return));
            }
            launch
        };
        let mut launches: Vec<_> = (guests[..before].iter())
            .map(|part| guest(part, positions))
            .collect();

        let range = match host.sweep {
            // The scalar starts as the usual number of items, which would make one round.
            Sweep::GridStrideToScalar => Sizes {
                groups: sizes.groups.div_ceil(3),
                ..sizes
            },
            _ => sizes,
        };
        let mut launch = self.linked(own, range, host.sweep);
        let section = &mut launch.first;
        // What a producer feeds is mostly a reduction, and a consumer needs all elements.
        section.reduces = after == 0 && !section.steps_pointers;
        let cell = Cell {
            lanes,
            element: self.element,
        };
        let [read, write] = host.maps.map(|map| {
            let spread = (spacing > 1).then_some(Map::Multiply(spacing));
            Some(Twist::Layout(cell, map.into_iter().chain(spread).collect()))
        });
        (section.reads[0].twist, last_write(section).twist) = (read, write);
        if let Width::Pair(distance) = host.width {
            let second = |origin| Access::to(origin, Some(Twist::View(distance)));
            section.reads.insert(1, second(Origin::Read(0)));
            (section.writes).push((second(Origin::Written(0)), Write::Store));
        }
        if let Some(pause) = &host.pause {
            let sweep = if after == 0 {
                Sweep::PerGroup
            } else {
                host.sweep
            };
            store_after(&mut launch, pause.clone(), sweep);
        }
        launches.push(launch);

        for (index, part) in guests[before..][..after].iter().enumerate() {
            let mut launch = guest(part, positions);
            if index == 0 {
                launch.first.reads[0].origin = Origin::Written(spacing as usize - 1);
            }
            launches.push(launch);
        }
        launches
    }

    fn broadcast(&self, sizes: Sizes, sweep: Sweep) -> Vec<Launch> {
        let reduction = |part| {
            let mut launch = self.linked(part, sizes, sweep);
            launch.first.reduces = true;
            launch.first.reads.truncate(1);
            if matches!(sweep, Sweep::GroupRow(_)) {
                let is_parameter = part.is_bounded;
                store_after(&mut launch, Pause::Sum { is_parameter }, Sweep::PerGroup);
            }
            launch
        };
        let map = match sweep {
            Sweep::Column(_) => Map::Remainder(Block::Of(sizes.items())),
            Sweep::GroupRow(length) => Map::Divide(Block::Of(length * sizes.group as i64)),
            _ => Map::Divide(Block::Of(sweep.extent(1))),
        };
        let mut middle = self.elementwise(&self.parts[1], sizes, sweep.extent(sizes.items()));
        middle.first.reads[0].twist = self.layout([map]);
        // The first reduction's input.
        (middle.first.reads).insert(1, Access::to(Origin::Read(1), None));
        vec![reduction(&self.parts[0]), middle, reduction(&self.parts[2])]
    }

    fn loops(&self, sizes: Sizes, rounds: [i64; 2], is_to_scalar: bool) -> Vec<Launch> {
        let launch = |(part, rounds): (&Part, i64)| {
            let items = (sizes.items() + rounds - 1) / rounds;
            let sweep = match is_to_scalar {
                true => Sweep::GridStrideToScalar,
                false => Sweep::GridStride(rounds, items * rounds - sizes.items()),
            };
            let mut launch = self.linked(part, sizes.holding(items), sweep);
            launch.first.reduces = false;
            launch
        };
        self.parts.iter().zip(rounds).map(launch).collect()
    }

    fn padded(&self, sizes: Sizes, width: i64, radius: i64) -> Vec<Launch> {
        let (rows, outer) = (sizes.groups as i64 + 1, width + 2 * radius);
        let pitch = outer + sizes.group as i64 % 3;
        let rows_of = |width| Map::Pad { width, pitch };
        let mut producer = self.elementwise(&self.parts[0], sizes, (rows + 1) * outer);
        last_write(&mut producer.first).twist = self.layout([rows_of(outer)]);
        let mut stencil = self.elementwise(&self.parts[1], sizes, rows * width);
        // A step too far reads the padding, which the producer leaves as it was.
        let right = 2 * radius + i64::from(self.parts[2].excess > 0);
        let neighbours = [0, right, radius + pitch].map(|by| {
            Access::to(
                Origin::Written(0),
                self.layout([rows_of(width), Map::Add(by)]),
            )
        });
        stencil.first.reads.splice(..1, neighbours);
        last_write(&mut stencil.first).twist = self.layout([rows_of(width)]);
        vec![producer, stencil]
    }

    fn scalar(&self, sizes: Sizes, is_guarded: bool) -> Vec<Launch> {
        let items = if is_guarded { sizes.items() } else { 1 };
        let mut producer = self.linked(&self.parts[0], sizes.holding(items), Sweep::Single);
        if is_guarded {
            producer.first.guard = Some((Condition::Short(items - 1), Guard::Skip));
        }
        let mut consumer = self.elementwise(&self.parts[1], sizes, 8 * sizes.items());
        consumer.first.reads[0].twist = self.layout([Map::Fixed(0)]);
        vec![producer, consumer]
    }

    fn vectors(
        &self,
        sizes: Sizes,
        lanes: u64,
        writes: &[Option<Write>],
        sum: Option<Sweep>,
    ) -> Vec<Launch> {
        let positions = sum.map_or(sizes.items(), |it| it.extent(sizes.items()));
        let cell = Cell {
            lanes,
            element: self.element,
        };
        let launch = |(part, write): (&Part, &Option<Write>)| {
            let Some(write) = *write else {
                return self.elementwise(part, sizes, positions * lanes as i64);
            };
            let mut launch = self.elementwise(part, sizes, positions);
            let twist = Some(Twist::Layout(cell, Vec::new()));
            let Section { reads, writes, .. } = &mut launch.first;
            reads[0].twist.clone_from(&twist);
            let last = writes.last_mut().expect("a random section writes");
            (last.0.twist, last.1) = (twist, write);
            launch
        };
        let mut launches: Vec<_> = self.parts.iter().zip(writes).map(launch).collect();
        launches.extend(sum.map(|sweep| {
            let range = sizes.holding(sizes.items() * lanes as i64);
            let mut launch = self.linked(&self.parts[3], range, sweep);
            launch.first.reduces = true;
            launch
        }));
        launches
    }

    fn columns(&self, sizes: Sizes) -> Vec<Launch> {
        // The least side at which a column's elements lie in different cache lines.
        const SIDE: i64 = 16;
        let mut launches = [0, 1].map(|it| self.elementwise(&self.parts[it], sizes, SIDE * SIDE));
        launches[0].first.reads[0].twist = self.layout([Map::Transpose(Block::Of(SIDE))]);
        launches.into()
    }

    /// A launch with about one item for each element.
    fn elementwise(&self, part: &Part, sizes: Sizes, elements: i64) -> Launch {
        let range = sizes.holding((elements + part.excess).max(1));
        let mut launch = self.linked(part, range, Sweep::Single);
        if part.is_bounded && part.excess > 0 {
            launch.first.guard = Some((Condition::Short(part.excess), Guard::Return));
        }
        launch
    }

    /// A launch whose first read is of the array written last, and whose last write is the next's.
    fn linked(&self, part: &Part, Sizes { group, groups }: Sizes, sweep: Sweep) -> Launch {
        let mut launch = part.launch.clone();
        launch.shape = Some(Shape {
            size: Size::Exactly { group, groups },
            ..part.shape.clone()
        });
        let section = &mut launch.first;
        section.sweep = Some(sweep);
        let mut link = Access::to(Origin::Written(0), self.layout([]));
        link.route = section.reads.first().map_or(link.route, |it| it.route);
        section.reads.insert(0, link);

        let write = last_write(section);
        write.origin = part.target.clone().unwrap_or(Origin::Fresh(Fresh {
            role: part.role,
            cell: Cell::scalar(self.element),
            maps: Vec::new(),
            margin: 0,
        }));
        write.twist = self.layout([]);
        launch
    }

    fn layout(&self, maps: impl Into<Vec<Map>>) -> Option<Twist> {
        Some(Twist::Layout(Cell::scalar(self.element), maps.into()))
    }
}

fn last_write(section: &mut Section) -> &mut Access {
    &mut (section.writes.last_mut().expect("a random section writes")).0
}

/// Moves a launch's stores behind a pause, into a section of their own.
fn store_after(launch: &mut Launch, pause: Pause, sweep: Sweep) {
    let stores = Section {
        reads: Vec::new(),
        writes: std::mem::take(&mut launch.first.writes),
        sweep: Some(sweep),
        guard: None,
        ..launch.first.clone()
    };
    launch.first.reduces = true;
    launch.more = vec![(pause, stores)];
}

#[derive(Clone, Copy)]
struct Sizes {
    group: u64,
    groups: u64,
}

impl Sizes {
    fn items(self) -> i64 {
        (self.group * self.groups) as i64
    }

    /// Exactly this many items, in groups of this size if they fill them.
    fn holding(self, items: i64) -> Self {
        let items = items as u64;
        let group = Some(self.group).filter(|&it| items.is_multiple_of(it));
        let group = group.unwrap_or(1);
        Self {
            group,
            groups: items / group,
        }
    }
}
