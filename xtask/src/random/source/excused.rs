//! Operands for which the driver's own build is no oracle, so that the result counts as open.
//!
//! Each was seen with Intel's CPU driver 2026.22, on kernels that kfuse had not touched.

use fusion_plan::ElementType::U32;
use fusion_plan::Number;

use super::language::{Mode, Type};
use super::operation::Operation;

pub fn is_excused(mode: &Mode, operation: Operation, ty: Type, point: [Number; 4]) -> bool {
    let [x, y, ..] = point.map(Number::to_f64);
    match operation {
        // OpenCL C wants 0. With AVX-512 the driver gives the greatest `uint`.
        Operation::Convert(how) => how.saturates && how.to == U32 && x.is_nan(),
        // It flushes the low parts of the squares, and loses digits of a result that is normal.
        Operation::Expression(text, _) if text.starts_with("hypot") => {
            let larger = x.abs().max(y.abs());
            mode.flushes_denormals && larger != 0.0 && larger.powi(4) < ty.least_normal()
        }
        // It compares a denormal as zero, and may then return that one as it is.
        Operation::Expression(text, _) if text.starts_with("fmin") || text.starts_with("fmax") => {
            let larger = x.abs().max(y.abs());
            mode.flushes_denormals && larger != 0.0 && larger < ty.least_normal()
        }
        // The overflow is undefined, and LLVM sets the sign bit where hardware would flip it. With the
        // greatest value, it infers that an operand which is not negative is zero.
        Operation::Expression("$a + $b", _) if ty.element.is_signed() && !ty.element.is_float() => {
            let has = |limit| point[..2].contains(&Number::Int(limit));
            let (least, greatest) = ty.limits();
            x.max(y) < 0.0 && has(least) || x.min(y) > 0.0 && has(greatest)
        }
        _ => false,
    }
}
