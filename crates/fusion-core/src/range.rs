//! The index space of a launch.

/// One dimension of a range. `X` varies fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Axis {
    X,
    Y,
    Z,
}

impl Axis {
    /// All three, fastest first.
    pub const ALL: [Self; 3] = [Self::X, Self::Y, Self::Z];

    /// 0, 1 or 2.
    pub fn index(self) -> usize {
        self as usize
    }

    /// `x`, `y` or `z`.
    pub fn name(self) -> &'static str {
        ["x", "y", "z"][self.index()]
    }
}

/// Why sizes do not make a range.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RangeError {
    /// Not one, two or three dimensions, or lists of different lengths.
    #[error("a range has one to three dimensions, and as many group sizes and offsets")]
    Dimensions,
    /// A size is 0.
    #[error("the range is empty")]
    Empty,
    /// The number of work-items, or an id, passes [`NdRange::MOST_ITEMS`].
    #[error("the range is too large: ids and the number of work-items must stay below 2^62")]
    TooLarge,
    /// The groups would not all be whole.
    #[error("the group size {local} does not divide the global size {global}")]
    Uneven {
        /// The global size in some dimension.
        global: u64,
        /// The group size in that dimension.
        local: u64,
    },
}

/// A valid ND-range, x first. Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NdRange {
    dimensions: usize,
    global: [u64; 3],
    local: Option<[u64; 3]>,
    offset: [u64; 3],
}

impl NdRange {
    /// The bound on ids and on the number of work-items, so that sums of them cannot wrap.
    pub const MOST_ITEMS: u64 = 1 << 62;

    /// A range from its sizes. `offset` may be empty, and `None` leaves the group size free.
    pub fn new(global: &[u64], local: Option<&[u64]>, offset: &[u64]) -> Result<Self, RangeError> {
        let dimensions = global.len();
        if !(1..=3).contains(&dimensions)
            || local.is_some_and(|local| local.len() != dimensions)
            || ![0, dimensions].contains(&offset.len())
        {
            return Err(RangeError::Dimensions);
        }
        let pad = |sizes: &[u64], unused| {
            [0, 1, 2].map(|index| sizes.get(index).copied().unwrap_or(unused))
        };
        let range = Self {
            dimensions,
            global: pad(global, 1),
            local: local.map(|local| pad(local, 1)),
            offset: pad(offset, 0),
        };
        if global.contains(&0) || local.is_some_and(|local| local.contains(&0)) {
            return Err(RangeError::Empty);
        }
        let items = global
            .iter()
            .fold(1u64, |product, &size| product.saturating_mul(size));
        if items > Self::MOST_ITEMS
            || global
                .iter()
                .zip(offset)
                .any(|(size, first)| size.saturating_add(*first) > Self::MOST_ITEMS)
        {
            return Err(RangeError::TooLarge);
        }
        match global
            .iter()
            .zip(local.unwrap_or_default())
            .find(|(global, local)| !global.is_multiple_of(**local))
        {
            Some((&global, &local)) => Err(RangeError::Uneven { global, local }),
            None => Ok(range),
        }
    }

    /// 1, 2 or 3.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// Work-items in each dimension.
    pub fn global(&self) -> [u64; 3] {
        self.global
    }

    /// The size of a group, unless it is free.
    pub fn local(&self) -> Option<[u64; 3]> {
        self.local
    }

    /// The first global id in each dimension.
    pub fn offset(&self) -> [u64; 3] {
        self.offset
    }

    /// Groups in each dimension, unless the group size is free.
    pub fn groups(&self) -> Option<[u64; 3]> {
        self.local
            .map(|local| [0, 1, 2].map(|index| self.global[index] / local[index]))
    }

    /// The number of work-items.
    pub fn items(&self) -> u64 {
        self.global.iter().product()
    }

    /// The number of work-items in a group, unless that is free.
    pub fn group_items(&self) -> Option<u64> {
        self.local.map(|local| local.iter().product())
    }

    /// The same work-items with the group size left free.
    pub fn without_groups(self) -> Self {
        Self {
            local: None,
            ..self
        }
    }

    /// The same sizes with ids from 0.
    pub fn without_offset(self) -> Self {
        Self {
            offset: [0; 3],
            ..self
        }
    }
}

impl std::fmt::Display for NdRange {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let list = |sizes: [u64; 3], between| {
            sizes[..self.dimensions]
                .iter()
                .map(u64::to_string)
                .collect::<Vec<_>>()
                .join(between)
        };
        f.write_str(&list(self.global, "x"))?;
        if let Some(local) = self.local {
            write!(f, " in groups of {}", list(local, "x"))?;
        }
        if self.offset != [0; 3] {
            write!(f, " from ({})", list(self.offset, ", "))?;
        }
        Ok(())
    }
}
