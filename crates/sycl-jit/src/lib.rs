//! The interface of Intel's SYCL kernel-fusion JIT, on kfuse's fusing mechanism.
//!
//! A [`Request`] travels as `sycl.kernel.*` metadata on a stub, which [`add_stubs`] writes.
//! [`fuse_kernels`], [`internalize`] and [`propagate_constants`] then do what the metadata says.
//! They prove nothing about dependences: the caller vouches for those. Only kfuse's plans are proved.
//!
//! Linking this crate registers the three as passes, along with `print-sycl-module-info`. The
//! backend of a module's triple must be linked too.

mod constants;
mod fusion;
mod info;
mod inline;
mod internalize;
mod pass;
mod prune;
mod range;
mod request;
mod signature;
mod stub;

use fusion_core::{Error, Target};
use fusion_llvm::Module;

pub use constants::propagate_constants;
pub use fusion::fuse_kernels;
pub use info::{ArgumentKind, KernelInfo, module_info, set_module_info};
pub use internalize::internalize;
pub use prune::add_stubs;
pub use range::sycl_range;
pub use request::{Launch, Parameter, Promotion, Request};
pub use stub::read_stubs;

/// What a pass left undone and why, one line each.
pub type Warnings = Vec<String>;

fn target_of(module: &Module) -> Result<&'static dyn Target, Error> {
    let triple = module.triple();
    let mut targets = fusion_core::targets().into_iter();
    targets
        .find(|target| target.accepts(&triple))
        .ok_or_else(|| Error::BadInput(format!("no backend of this build takes `{triple}`")))
}
