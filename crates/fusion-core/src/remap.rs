//! The equations that tell a work-item of a fused launch which item of a source launch it plays.
//!
//! They are written once, over [`Arithmetic`], and serve integers in tests, IR in code generation
//! and symbolic indices in proofs.

use crate::neutral::Query;
use crate::{Axis, NdRange};

/// Unsigned arithmetic on ids. No operation wraps for an item that is active.
pub trait Arithmetic {
    /// A number.
    type Value: Clone;

    /// A constant.
    fn constant(&self, number: u64) -> Self::Value;
    /// `left + right`
    fn add(&self, left: Self::Value, right: Self::Value) -> Self::Value;
    /// `value - number`
    fn subtract(&self, value: Self::Value, number: u64) -> Self::Value;
    /// `value * number`
    fn multiply(&self, value: Self::Value, number: u64) -> Self::Value;
    /// `value / number`, rounded down.
    fn divide(&self, value: Self::Value, number: u64) -> Self::Value;
    /// `value % number`
    fn remainder(&self, value: Self::Value, number: u64) -> Self::Value;
    /// The answer in the fused launch to a query for the global, local or group id.
    fn fused_id(&self, query: Query, axis: Axis) -> Self::Value;
}

/// What a source work-item keeps in the fused launch. In both, x varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mapping {
    /// Its linear work-item id. Group mates may part.
    Items,
    /// Its linear group id and its linear local id, so group mates stay together.
    Groups,
}

/// The work-items of a fused launch that play a source launch: those with `start <= id < end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guard<V> {
    /// An id of the fused item or its group.
    pub id: V,
    /// The first that is active.
    pub start: u64,
    /// The first that is not.
    pub end: u64,
}

/// Lays a source launch over a fused one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Remapper {
    source: NdRange,
    fused: NdRange,
    mapping: Mapping,
    first: u64,
}

impl Remapper {
    /// Source item or group `n` is played by fused item or group `first + n`, counting linearly.
    /// One that lies beyond the fused range is not played: see [`Remapper::is_complete`].
    ///
    /// `None` if [`Mapping::Groups`] is asked of groups that are free or differ in their number of
    /// items, or if `first` is out of all range.
    pub fn new(source: NdRange, fused: NdRange, mapping: Mapping, first: u64) -> Option<Self> {
        let groups_match =
            source.group_items().is_some() && source.group_items() == fused.group_items();
        (first <= NdRange::MOST_ITEMS && (mapping == Mapping::Items || groups_match)).then_some(
            Self {
                source,
                fused,
                mapping,
                first,
            },
        )
    }

    /// The launch that is played.
    pub fn source(&self) -> NdRange {
        self.source
    }

    /// The launch that plays it.
    pub fn fused(&self) -> NdRange {
        self.fused
    }

    /// What source items keep.
    pub fn mapping(&self) -> Mapping {
        self.mapping
    }

    /// The fused item or group that plays the source's first.
    pub fn first(&self) -> u64 {
        self.first
    }

    /// Whether every source item is played.
    pub fn is_complete(&self) -> bool {
        let (from, to) = self.outer_shapes();
        self.first + product(&to) <= product(&from)
    }

    /// Whether every query has the same answer in both launches.
    pub fn is_identity(&self) -> bool {
        self.source == self.fused && self.first == 0
    }

    /// Which fused items are active, or `None` if all are. Under [`Mapping::Groups`] a group is
    /// active as a whole.
    pub fn guard<A: Arithmetic>(&self, math: &A) -> Option<Guard<A::Value>> {
        let (from, to) = self.outer_shapes();
        let shared = shared_axes(from, to, self.first);
        let end = self.first + product(&to[shared..]);
        (self.first != 0 || end < product(&from[shared..])).then(|| {
            let id = linear(math, shared, from, &|axis| self.outer_id(math, axis));
            Guard {
                id,
                start: self.first,
                end,
            }
        })
    }

    /// What an active item is told by a query. `None` if it asks about groups that the source
    /// leaves free.
    pub fn answer<A: Arithmetic>(&self, math: &A, query: Query, axis: Axis) -> Option<A::Value> {
        let (source, index) = (&self.source, axis.index());
        Some(match query {
            Query::Dimensions => math.constant(source.dimensions() as u64),
            Query::GlobalSize => math.constant(source.global()[index]),
            Query::GlobalOffset => math.constant(source.offset()[index]),
            Query::LocalSize => math.constant(source.local()?[index]),
            Query::GroupCount => math.constant(source.groups()?[index]),
            Query::GlobalId => match source.offset()[index] {
                0 => self.position(math, axis),
                offset => math.add(self.position(math, axis), math.constant(offset)),
            },
            Query::LocalId if self.mapping == Mapping::Groups => reshape(
                math,
                self.fused.local()?,
                source.local()?,
                0,
                axis,
                &|axis| math.fused_id(Query::LocalId, axis),
            ),
            Query::GroupId if self.mapping == Mapping::Groups => self.outer(math, axis),
            Query::LocalId => math.remainder(self.position(math, axis), source.local()?[index]),
            Query::GroupId => math.divide(self.position(math, axis), source.local()?[index]),
        })
    }

    /// The source's global id without its offset.
    pub fn position<A: Arithmetic>(&self, math: &A, axis: Axis) -> A::Value {
        let (Mapping::Groups, Some(local), Some(fused_local)) =
            (self.mapping, self.source.local(), self.fused.local())
        else {
            return self.outer(math, axis);
        };
        let (from, to) = self.outer_shapes();
        let index = axis.index();
        if local == fused_local
            && self.first == 0
            && keeps_axis(from, to, axis)
            && to[index] * local[index] > 1
        {
            // Vectorizers and range analyses know the global id better than its parts.
            return self.fused_position(math, axis);
        }
        let within = reshape(math, fused_local, local, 0, axis, &|axis| {
            math.fused_id(Query::LocalId, axis)
        });
        math.add(math.multiply(self.outer(math, axis), local[index]), within)
    }

    /// The shapes of the fused and the source launch, in the units that keep their linear id.
    fn outer_shapes(&self) -> ([u64; 3], [u64; 3]) {
        match (self.mapping, self.fused.groups(), self.source.groups()) {
            (Mapping::Groups, Some(from), Some(to)) => (from, to),
            _ => (self.fused.global(), self.source.global()),
        }
    }

    fn outer_id<A: Arithmetic>(&self, math: &A, axis: Axis) -> A::Value {
        match self.mapping {
            Mapping::Items => self.fused_position(math, axis),
            Mapping::Groups => math.fused_id(Query::GroupId, axis),
        }
    }

    fn fused_position<A: Arithmetic>(&self, math: &A, axis: Axis) -> A::Value {
        match self.fused.offset()[axis.index()] {
            0 => math.fused_id(Query::GlobalId, axis),
            offset => math.subtract(math.fused_id(Query::GlobalId, axis), offset),
        }
    }

    fn outer<A: Arithmetic>(&self, math: &A, axis: Axis) -> A::Value {
        let (from, to) = self.outer_shapes();
        reshape(math, from, to, self.first, axis, &|axis| {
            self.outer_id(math, axis)
        })
    }
}

fn product(sizes: &[u64]) -> u64 {
    sizes.iter().product()
}

/// How many of the fastest axes two shapes have in common. Ids along those need no arithmetic.
fn shared_axes(from: [u64; 3], to: [u64; 3], first: u64) -> usize {
    if first == 0 {
        (0..3).take_while(|&index| from[index] == to[index]).count()
    } else {
        0
    }
}

/// Whether an id along `axis` is the same in both shapes, for the points that both have.
fn keeps_axis(from: [u64; 3], to: [u64; 3], axis: Axis) -> bool {
    let (index, shared) = (axis.index(), shared_axes(from, to, 0));
    index < shared
        || (index == shared && product(&from[index + 1..]) == 1 && product(&to[index + 1..]) == 1)
}

/// The linear id within the axes from `skipped` on.
fn linear<A: Arithmetic>(
    math: &A,
    skipped: usize,
    shape: [u64; 3],
    id: &dyn Fn(Axis) -> A::Value,
) -> A::Value {
    let terms = Axis::ALL
        .into_iter()
        .skip(skipped)
        .filter(|axis| shape[axis.index()] > 1)
        .map(|axis| match product(&shape[skipped..axis.index()]) {
            1 => id(axis),
            stride => math.multiply(id(axis), stride),
        });
    terms
        .reduce(|sum, term| math.add(sum, term))
        .unwrap_or_else(|| math.constant(0))
}

/// One coordinate in shape `to` of the point whose linear id in shape `from` is greater by `first`.
fn reshape<A: Arithmetic>(
    math: &A,
    from: [u64; 3],
    to: [u64; 3],
    first: u64,
    axis: Axis,
    id: &dyn Fn(Axis) -> A::Value,
) -> A::Value {
    let (index, shared) = (axis.index(), shared_axes(from, to, first));
    if to[index] == 1 {
        return math.constant(0);
    }
    if index < shared {
        return id(axis);
    }
    let mut value = linear(math, shared, from, id);
    if first != 0 {
        value = math.subtract(value, first);
    }
    if let stride @ 2.. = product(&to[shared..index]) {
        value = math.divide(value, stride);
    }
    // The guard already keeps the slowest coordinate in range.
    if product(&to[index + 1..]) > 1 {
        math.remainder(value, to[index])
    } else {
        value
    }
}

/// The arithmetic of one work-item of a fused launch, on plain integers.
#[derive(Clone, Copy, Debug)]
pub struct WorkItem {
    /// The fused launch.
    pub range: NdRange,
    /// The item's global id, without the offset.
    pub position: [u64; 3],
}

impl Arithmetic for WorkItem {
    type Value = u64;

    fn constant(&self, number: u64) -> u64 {
        number
    }
    fn add(&self, left: u64, right: u64) -> u64 {
        left.wrapping_add(right)
    }
    fn subtract(&self, value: u64, number: u64) -> u64 {
        value.wrapping_sub(number)
    }
    fn multiply(&self, value: u64, number: u64) -> u64 {
        value.wrapping_mul(number)
    }
    fn divide(&self, value: u64, number: u64) -> u64 {
        value / number
    }
    fn remainder(&self, value: u64, number: u64) -> u64 {
        value % number
    }

    fn fused_id(&self, query: Query, axis: Axis) -> u64 {
        let (position, local) = (
            self.position[axis.index()],
            self.range.local().map_or(1, |local| local[axis.index()]),
        );
        match query {
            Query::LocalId => position % local,
            Query::GroupId => position / local,
            _ => position + self.range.offset()[axis.index()],
        }
    }
}
