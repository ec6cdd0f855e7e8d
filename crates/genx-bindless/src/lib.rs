//! Promotes stateful surface accesses of Intel GPU kernels to bindless ones.
//!
//! A stateful access names its surface by an index into the binding table, which has 239 slots. A
//! bindless one carries the offset of the surface's state. [`promote`] relabels kernel parameters
//! in `!genx.kernels`, so that the runtime passes offsets, and rewrites the intrinsics that use
//! them. No signature changes. The design is that of `GenXPromoteStatefulToBindless` in Intel's
//! graphics compiler.
//!
//! Linking this crate registers the pass `genx-bindless`.
//!
//! ```
//! use fusion_llvm::{Context, Module};
//!
//! let source = "
//!     declare <8 x i32> @llvm.genx.oword.ld.v8i32(i32, i32, i32)
//!     define <8 x i32> @first_row(i32 %buffer) {
//!       %row = call <8 x i32> @llvm.genx.oword.ld.v8i32(i32 0, i32 %buffer, i32 0)
//!       ret <8 x i32> %row
//!     }";
//! let context = Context::new();
//! let module = Module::parse(&context, "example", source.as_bytes())?;
//! let mut options = genx_bindless::Options::default();
//! options.buffers = true;
//! assert_eq!(genx_bindless::promote(&module, options)?.accesses, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod intrinsics;
mod kernels;
mod origin;
mod pass;
mod plan;
mod rewrite;

use fusion_llvm::Module;

use crate::kernels::Kernels;

/// What becomes bindless. With everything off, nothing changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Buffers.
    pub buffers: bool,
    /// Images and samplers.
    pub images: bool,
    /// All three, as 64-bit state pointers. Xe3P GPUs have this mode.
    pub efficient_64bit: bool,
}

/// What [`promote`] changed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Promoted {
    /// Kernel parameters that were relabelled.
    pub parameters: usize,
    /// Calls of intrinsics that were rewritten.
    pub accesses: usize,
}

/// Why a module cannot be promoted.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A node of `!genx.kernels` does not have the expected shape.
    #[error("node {index} of !genx.kernels {problem}")]
    Metadata {
        /// Its position in the list, from 0.
        index: usize,
        /// What is wrong with it.
        problem: String,
    },
    /// A call does not have the operands of the intrinsic that it names.
    #[error("in @{function}, the call of {intrinsic} {problem}")]
    Call {
        /// Where the call is.
        function: String,
        /// What it calls.
        intrinsic: String,
        /// What is wrong with it.
        problem: String,
    },
    /// An access would read a bindless parameter as a binding table index.
    #[error(
        "in @{function}, {intrinsic} would stay stateful while {parameter} becomes bindless: {reason}"
    )]
    StaysStateful {
        /// Where the access is.
        function: String,
        /// What it calls.
        intrinsic: String,
        /// The kernel parameter that reaches it.
        parameter: String,
        /// Why the access is not rewritten.
        reason: &'static str,
    },
    /// One access is given both binding table indices and bindless handles.
    #[error(
        "in @{function}, {intrinsic} can be neither stateful nor bindless: it is given {index}, \
         which is a binding table index, and also {handle}"
    )]
    Mixed {
        /// Where the access is.
        function: String,
        /// What it calls.
        intrinsic: String,
        /// The constant or stateful parameter that reaches it.
        index: String,
        /// The bindless value that reaches it.
        handle: String,
    },
    /// The module uses a name that the pass needs for something else.
    #[error("the module already has @{name}, but not as {expected}")]
    NameTaken {
        /// The symbol.
        name: String,
        /// What the pass needs it to be.
        expected: String,
    },
}

/// Makes the surfaces that `options` names bindless. After an error the module is as it was.
pub fn promote(module: &Module, options: Options) -> Result<Promoted, Error> {
    if options == Options::default() {
        return Ok(Promoted::default());
    }
    let kernels = Kernels::read(module, options)?;
    let rewrites = plan::rewrites(module, &kernels, options)?;
    let accesses = rewrites.len();
    rewrite::apply(module, rewrites);
    Ok(Promoted {
        parameters: kernels.relabel(module),
        accesses,
    })
}
