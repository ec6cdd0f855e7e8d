//! Targets, passes, ND-ranges, index remapping and the fusing mechanism of kfuse.
//!
//! Nothing here names a vendor. A [`Target`] *raises* its own index queries and barriers to the
//! calls of [`neutral`], the core works on those, and the target *lowers* them again.

mod error;
pub mod neutral;
mod pass;
mod range;
mod target;
mod tool;

pub use error::Error;
pub use pass::{Pass, PassFlag, PassOptions, PassOutput, PassRegistration, passes};
pub use range::{Axis, NdRange, RangeError};
pub use target::{Effect, Language, Limits, Spaces, Target, TargetRegistration, Touch, targets};
pub use tool::{Child, Tool};
