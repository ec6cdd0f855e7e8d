//! Suits a kernel to a CPU's driver, which runs neighbours along x as the lanes of one vector.

pub(crate) mod conflicts;
pub(crate) mod rows;
pub(crate) mod tiles;
pub(crate) mod unwrap;
