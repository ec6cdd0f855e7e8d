//! The work-items of a range by plain enumeration, apart from kfuse's own equations.

use fusion_core::NdRange;
use fusion_core::neutral::Query;

/// A work-item. Where the group size is free, each item is a group of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Item {
    pub group: [u64; 3],
    pub local: [u64; 3],
}

/// All items, group by group.
pub fn items(range: &NdRange) -> impl Iterator<Item = Item> + use<> {
    let size = group_size(range);
    points(group_count(range))
        .flat_map(move |group| points(size).map(move |local| Item { group, local }))
}

/// All points of a box, x fastest.
pub fn points([width, height, depth]: [u64; 3]) -> impl Iterator<Item = [u64; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

/// The position of a point in the order of [`points`].
pub fn rank([x, y, z]: [u64; 3], [width, height, _]: [u64; 3]) -> u64 {
    (z * height + y) * width + x
}

/// The inverse of [`rank`].
pub fn unrank(rank: u64, [width, height, _]: [u64; 3]) -> [u64; 3] {
    [rank % width, rank / width % height, rank / width / height]
}

pub fn group_size(range: &NdRange) -> [u64; 3] {
    range.local().unwrap_or([1; 3])
}

pub fn group_count(range: &NdRange) -> [u64; 3] {
    range.groups().unwrap_or(range.global())
}

impl Item {
    /// The item with this global id, which includes the range's offset.
    pub fn with_id(range: &NdRange, id: [u64; 3]) -> Self {
        let (size, offset) = (group_size(range), range.offset());
        Self {
            group: [0, 1, 2].map(|axis| (id[axis] - offset[axis]) / size[axis]),
            local: [0, 1, 2].map(|axis| (id[axis] - offset[axis]) % size[axis]),
        }
    }

    /// The item with this linear id.
    pub fn numbered(range: &NdRange, number: u64) -> Self {
        Self::with_id(&range.without_offset(), unrank(number, range.global()))
    }

    /// What OpenCL says that the item is told, along each axis.
    pub fn answer(self, range: &NdRange, query: Query) -> [u64; 3] {
        match query {
            Query::GlobalId => {
                let (position, offset) = (self.position(range), range.offset());
                [0, 1, 2].map(|axis| offset[axis] + position[axis])
            }
            Query::LocalId => self.local,
            Query::GroupId => self.group,
            Query::GlobalSize => range.global(),
            Query::LocalSize => group_size(range),
            Query::GroupCount => group_count(range),
            Query::GlobalOffset => range.offset(),
            Query::Dimensions => [range.dimensions() as u64; 3],
        }
    }

    fn position(self, range: &NdRange) -> [u64; 3] {
        let size = group_size(range);
        [0, 1, 2].map(|axis| self.group[axis] * size[axis] + self.local[axis])
    }

    /// Its linear id in the range.
    pub fn number(self, range: &NdRange) -> u64 {
        rank(self.position(range), range.global())
    }

    pub fn group_number(self, range: &NdRange) -> u64 {
        rank(self.group, group_count(range))
    }

    pub fn local_number(self, range: &NdRange) -> u64 {
        rank(self.local, group_size(range))
    }
}

/// The `pick`th of some ways to write a number as a product of `count` factors.
pub fn factors(mut number: u64, count: usize, pick: usize) -> Vec<u64> {
    let mut factors = Vec::new();
    for _ in 1..count {
        let divisors: Vec<_> = (1..=number).filter(|&d| number.is_multiple_of(d)).collect();
        let factor = divisors[(1 + pick) % divisors.len()];
        factors.push(factor);
        number /= factor;
    }
    factors.push(number);
    factors
}
