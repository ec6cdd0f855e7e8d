//! The ways in which programs share out a matrix's elements among work-items.

use std::fmt;

use fastrand::Rng;

/// A launch's range.
pub struct Grid {
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
}

impl Grid {
    /// Exactly these items, in groups that the driver picks.
    pub fn free(global: impl Into<Vec<u64>>) -> Self {
        Self {
            global: global.into(),
            local: None,
        }
    }

    /// At least these items, in whole groups.
    pub fn grouped<const N: usize>(items: [u64; N], local: [u64; N]) -> Self {
        let sizes = items.iter().zip(local);
        Self {
            global: sizes.map(|(n, group)| n.next_multiple_of(group)).collect(),
            local: Some(local.into()),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Cover {
    /// An item for each element, in free groups.
    Flat,
    /// The same in groups of this size, with a guard.
    FlatGroups(u64),
    Plane,
    PlaneGroups([u64; 2]),
    /// Rows are stacked in planes of 16.
    Volume,
    /// So many groups of 256 stride over the elements.
    Strided(u64),
    /// So many items each take one run of elements.
    Chunks(u64),
    /// An item walks a row.
    Rows,
    /// A group of this size strides over a row.
    RowGroups(u64),
}

impl Cover {
    pub fn any(random: &mut Rng) -> Self {
        let size = random.usize(..3);
        match random.u8(..16) {
            0..3 => Self::Flat,
            3..6 => Self::FlatGroups([64, 128, 256][size]),
            6..8 => Self::Plane,
            8..10 => Self::PlaneGroups([[16, 16], [32, 8], [64, 4]][size]),
            10 => Self::Volume,
            11..13 => Self::Strided([8, 128, 1024][size]),
            13 => Self::Chunks([2, 8, 256][size]),
            14 => Self::Rows,
            _ => Self::RowGroups([32, 64, 256][size]),
        }
    }

    /// The range and the body of a kernel that runs `statement` for each element `i`, in row `r`
    /// and column `c`.
    pub fn code(self, [rows, columns]: [u64; 2], statement: &str) -> (Grid, String) {
        const BY_INDEX: &str = "int r = i / cols, c = i % cols;";
        const BY_PLACE: &str = "int i = r * cols + c;";
        let elements = rows * columns;
        let (grid, head, indices) = match self {
            Self::Flat => (
                Grid::free([elements]),
                "int i = get_global_id(0);\n",
                BY_INDEX,
            ),
            Self::FlatGroups(group) => (
                Grid::grouped([elements], [group]),
                "int i = get_global_id(0);\nif (i < rows * cols) ",
                BY_INDEX,
            ),
            Self::Plane => (
                Grid::free([columns, rows]),
                "int c = get_global_id(0), r = get_global_id(1);\n",
                BY_PLACE,
            ),
            Self::PlaneGroups(group) => (
                Grid::grouped([columns, rows], group),
                "int c = get_global_id(0), r = get_global_id(1);\nif (c < cols && r < rows) ",
                BY_PLACE,
            ),
            Self::Volume => (
                Grid::grouped([columns, 16, rows.div_ceil(16)], [32, 4, 1]),
                "int c = get_global_id(0), r = get_global_id(2) * 16 + get_global_id(1);\n\
                 if (c < cols && r < rows) ",
                BY_PLACE,
            ),
            Self::Strided(groups) => (
                Grid::grouped([groups * 256], [256]),
                "for (int i = get_global_id(0); i < rows * cols; i += get_global_size(0)) ",
                BY_INDEX,
            ),
            Self::Chunks(items) => (
                Grid::free([items]),
                "int size = (rows * cols - 1) / get_global_size(0) + 1;\n\
                 int start = get_global_id(0) * size, end = min(start + size, rows * cols);\n\
                 for (int i = start; i < end; i++) ",
                BY_INDEX,
            ),
            Self::Rows => (
                Grid::free([rows]),
                "int r = get_global_id(0);\nfor (int c = 0; c < cols; c++) ",
                BY_PLACE,
            ),
            Self::RowGroups(group) => (
                Grid::grouped([rows * group], [group]),
                "int r = get_group_id(0);\n\
                 for (int c = get_local_id(0); c < cols; c += get_local_size(0)) ",
                BY_PLACE,
            ),
        };
        let statement = statement.replace('\n', "\n    ");
        let body = format!("{head}{{\n    {indices}\n    {statement}\n}}");
        (grid, body)
    }
}

impl fmt::Display for Cover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flat => write!(f, "1D"),
            Self::FlatGroups(group) => write!(f, "1D by {group}"),
            Self::Plane => write!(f, "2D"),
            Self::PlaneGroups([x, y]) => write!(f, "2D by {x}×{y}"),
            Self::Volume => write!(f, "3D"),
            Self::Strided(groups) => write!(f, "grid-stride of {groups} groups"),
            Self::Chunks(items) => write!(f, "{items} chunks"),
            Self::Rows => write!(f, "row loop"),
            Self::RowGroups(group) => write!(f, "row loop by {group}"),
        }
    }
}
