//! Bounds on a plan, well above real use, so that a mistake is refused quickly.

/// The size of a plan file in bytes.
pub const FILE_BYTES: u64 = 32 << 20;

/// The size of a source file in bytes.
pub const SOURCE_BYTES: u64 = 1 << 30;

/// Steps in a plan, counting each entry of a loop once.
pub const STEPS: usize = 100_000;

/// Levels of `repeat` inside `repeat`, or of `fields` inside `fields`.
pub const NESTING: usize = 16;

/// Levels of parentheses, calls and constants defined through later constants.
pub const EXPRESSION_DEPTH: usize = 100;

/// Operations in one expression that depend on the index of a loop.
pub const INDEX_OPERATIONS: usize = 64;

/// The size of one buffer in bytes.
pub const BUFFER_BYTES: u64 = 1 << 40;

/// Extents in a buffer's shape.
pub const RANK: usize = 32;

/// Local memory in bytes, for one argument or for `shared`.
pub const LOCAL_BYTES: u64 = 1 << 30;

/// Work-items in a launch, and the bound on their ids.
pub const WORK_ITEMS: u64 = 1 << 62;

/// The length of a name in bytes.
pub const NAME_BYTES: usize = 200;
