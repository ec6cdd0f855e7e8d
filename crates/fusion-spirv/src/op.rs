//! The opcodes that kfuse looks at. `TYPE_INT` is the specification's `OpTypeInt`, and so on.

#![allow(missing_docs)]

pub const UNDEF: u32 = 1;
pub const EXTENSION: u32 = 10;
pub const MEMORY_MODEL: u32 = 14;
pub const ENTRY_POINT: u32 = 15;
pub const CAPABILITY: u32 = 17;
pub const TYPE_INT: u32 = 21;
pub const TYPE_FLOAT: u32 = 22;
pub const TYPE_VECTOR: u32 = 23;
pub const TYPE_ARRAY: u32 = 28;
pub const TYPE_STRUCT: u32 = 30;
pub const TYPE_POINTER: u32 = 32;
pub const CONSTANT_TRUE: u32 = 41;
pub const CONSTANT: u32 = 43;
pub const CONSTANT_COMPOSITE: u32 = 44;
pub const SPEC_CONSTANT_TRUE: u32 = 48;
pub const SPEC_CONSTANT_FALSE: u32 = 49;
pub const SPEC_CONSTANT: u32 = 50;
pub const SPEC_CONSTANT_COMPOSITE: u32 = 51;
pub const SPEC_CONSTANT_OP: u32 = 52;
pub const FUNCTION: u32 = 54;
pub const FUNCTION_PARAMETER: u32 = 55;
pub const FUNCTION_END: u32 = 56;
pub const FUNCTION_CALL: u32 = 57;
pub const VARIABLE: u32 = 59;
pub const IN_BOUNDS_PTR_ACCESS_CHAIN: u32 = 70;
pub const DECORATE: u32 = 71;
pub const BITCAST: u32 = 124;
