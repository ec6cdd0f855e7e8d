//! Bounds on PTX, well above real use, so that a mistake is refused quickly.

/// The size of a module in bytes.
pub const TEXT_BYTES: usize = 256 << 20;

/// Levels of braces in a function, and of brackets and signs in an operand.
pub const NESTING: usize = 64;

/// The size of a variable in global or constant memory, in bytes.
pub const VARIABLE_BYTES: u64 = 1 << 32;

/// The size of a parameter, or of a variable in local or shared memory, in bytes.
pub const FRAME_BYTES: u64 = 1 << 20;

/// An alignment, in bytes.
pub const ALIGNMENT: u64 = 1 << 16;
