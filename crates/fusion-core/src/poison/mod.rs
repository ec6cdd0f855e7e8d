//! Takes poison and undefined behaviour out of a kernel before it meets other kernels.
//!
//! LLVM may assume that a sum marked `nsw` does not overflow and that nothing is divided by zero.
//! Real kernels do both, and get some ordinary bits, since their compiler cannot see the values.
//! Fusion shows it the values: arguments become constants, and one launch's stores reach the next
//! launch's loads. It would then delete stores, or whole earlier stages. So first:
//!
//! | Step | Turns | Into |
//! |---|---|---|
//! | [`forget_claims`] | `noundef`, `!range`, `nofpclass` | nothing |
//! | [`forget_assumptions`] | `llvm.assume`, `unreachable` | nothing, a return |
//! | [`drop_flags`] | `add nsw`, `fmul nnan` | `add`, `fmul` |
//! | [`define_operations`] | `a / b`, `a << b`, `undef` | forms that have a result for all operands |
//! | [`wrap_conversions`] | `fptosi` | a call that the optimizer knows nothing about |

mod claims;
mod conversions;
mod flags;
mod operations;

pub use claims::{forget_assumptions, forget_claims};
pub use conversions::{fold_conversions, is_conversion, unwrap_conversions, wrap_conversions};
pub use flags::{NoWrap, drop_flags};
pub use operations::{IntegerEdges, Shift, ZeroDivisor, define_operations};
