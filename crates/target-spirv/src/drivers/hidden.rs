//! A zero that a driver cannot fold.

use fusion_llvm::{Builder, Opcode, Type, Value};

use crate::lower::call;

/// No size has a bit set from here on.
const SIZE_BITS: u64 = 48;

/// The top bits of the range's size. They are zero in any launch that can end, and unlike an id's,
/// no earlier test tells the driver so.
pub(super) fn zero<'ctx>(builder: &Builder<'_, 'ctx>, ty: Type<'ctx>) -> Value<'ctx> {
    let ir = builder.ir();
    let size = call(builder, "BuiltInGlobalSize", "i", ir.int(64), &[ir.i32(0)]);
    builder.resize(builder.binary(Opcode::LShr, size, ir.i64(SIZE_BITS)), ty)
}
