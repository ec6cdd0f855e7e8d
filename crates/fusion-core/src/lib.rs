//! Targets, passes, ND-ranges, index remapping and the fusing mechanism of kfuse.
//!
//! Nothing here names a vendor. A [`Target`] *raises* its own index queries and barriers to the
//! calls of [`neutral`], the core works on those, and the target *lowers* them again.

mod arch;
pub mod backend;
mod effect;
mod error;
mod fuse;
pub mod neutral;
pub mod opencl;
pub mod optimize;
mod pass;
#[doc(hidden)]
pub mod poison;
mod profile;
mod promote;
mod queries;
mod range;
mod remap;
mod request;
mod requirements;
pub mod seams;
mod target;
mod tool;

#[doc(hidden)]
pub use arch::{ArchChoice, ArchRequest, SourceArch};
pub use error::Error;
pub use fuse::fuse;
pub use fusion_llvm as llvm;
pub use pass::{Pass, PassFlag, PassOptions, PassOutput, PassRegistration, passes};
pub use profile::Processor;
pub use range::{Axis, NdRange, RangeError};
pub use remap::{Arithmetic, Guard, Mapping, Remapper, WorkItem};
pub use request::{
    Argument, Loop, Owner, ParamId, Promotion, Request, Scratch, ScratchId, Slot, Stage, Tile,
};
pub use target::{
    Effect, Language, Limits, Spaces, SubGroupQuery, Target, TargetRegistration, Touch, Tuning,
    targets,
};
pub use tool::{Child, Tool};

// Shared with kfuse's other crates, and no promise to anyone else.
#[doc(hidden)]
pub use {
    effect::effect_of,
    fuse::{Adapter, check_remappable, fuse_with},
    profile::Profile,
    promote::{as_block_access, can_set_pointer, offset_from, set_pointer},
    queries::{Answer, IrArithmetic, remap_queries, rewrite_queries},
    requirements::{Requirements, Treatment},
};
