//! Safe handles over the parts of LLVM that kfuse needs. All raw LLVM calls live here.
//!
//! inkwell owns contexts and target machines. Its typed values panic on types that GPU
//! code contains, such as images, so foreign IR is walked through the untyped handles below.
//!
//! A handle is a `Copy` pointer that cannot outlive its [`Context`]. As in inkwell, it must not be
//! used after the thing it points at is erased, whether directly or by a pass. A method that needs
//! a certain kind of value checks the kind, and panics if the caller got it wrong.

#![allow(unsafe_code)]

/// Calls LLVM's C API.
macro_rules! llvm {
    ($($function:ident)::+ ($($argument:expr),* $(,)?)) => {{
        // SAFETY: handles are live by the crate's contract, each wrapper checks the kinds that the
        // function needs, and slices and strings outlive the call.
        unsafe { inkwell::llvm_sys::$($function)::+($($argument),*) }
    }};
}

mod alias;
mod assembly;
mod attribute;
mod builder;
mod clone;
mod context;
mod flow;
mod function;
mod instruction;
mod jit;
mod limits;
mod machine;
mod metadata;
mod module;
mod poison;
mod rewrite;
mod text;
mod types;
mod value;

pub use alias::Alias;
pub use attribute::{Attribute, Attributes, Place};
pub use builder::Builder;
pub use clone::FunctionCopy;
pub use context::{Context, Error, Ir, version};
pub use function::{Block, CallingConvention, Function};
pub use inkwell::module::Linkage;
pub use inkwell::values::InstructionOpcode as Opcode;
pub use inkwell::{
    AtomicOrdering, AtomicRMWBinOp, FloatPredicate, IntPredicate, OptimizationLevel,
};
pub use instruction::{FastMath, SourceLine};
pub use jit::Jit;
pub use machine::{Machine, Output};
pub use metadata::{Metadata, MetadataKey};
pub use module::{Global, Module};
pub use rewrite::Argument;
pub use types::{Layout, Type, TypeKind};
pub use value::Value;
